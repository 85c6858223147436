#include "libcommon/base/strpool.h"

/* The text's ID, or NO_ID and the key to file it under. Texts that collide take the next key. */
static str_id locate(const struct strpool *pool, const char *text, size_t len, uint64_t *key)
{
	if (!len)
		return 0;
	for (*key = hashmap_hash_bytes(text, len, hashmap_secret);; ++*key) {
		const str_id id = hashmap_get(&pool->by_hash, *key);
		if (id == NO_ID)
			return NO_ID;
		const char *known = strpool_get(pool, id);
		if (strncmp(known, text, len) == 0 && known[len] == '\0')
			return id;
	}
}

str_id strpool_add_len(struct strpool *pool, const char *text, size_t len)
{
	len = len ? strnlen(text, len) : 0;
	uint64_t key = 0;
	str_id id = locate(pool, text, len, &key);
	if (id == NO_ID) {
		vec_push(&pool->texts, arena_copy(&pool->arena, text, len));
		id = (str_id)pool->texts.len;
		hashmap_put(&pool->by_hash, key, id);
	}
	return id;
}

str_id strpool_add(struct strpool *pool, const char *text)
{
	return text ? strpool_add_len(pool, text, strlen(text)) : 0;
}

str_id strpool_find(const struct strpool *pool, const char *text)
{
	uint64_t key;
	return locate(pool, text, strlen(text), &key);
}

void strpool_deinit(struct strpool *pool)
{
	vec_deinit(&pool->texts);
	hashmap_deinit(&pool->by_hash);
	arena_deinit(&pool->arena);
}
