/* Interned strings: equal text, equal ID. IDs are dense, and 0 is "". All zeros is an empty pool.
 */
#pragma once

#include "libcommon/base/arena.h"
#include "libcommon/base/hashmap.h"

typedef uint32_t str_id;

struct strpool {
	VEC(const char *) texts; /* by ID - 1 */
	struct hashmap by_hash;
	struct arena arena;
};

/* Interns the text, up to `len` bytes or its first NUL. */
str_id strpool_add_len(struct strpool *pool, const char *text, size_t len);
/* NULL counts as "". */
str_id strpool_add(struct strpool *pool, const char *text);
/* The text's ID, or NO_ID if it was never added. */
str_id strpool_find(const struct strpool *pool, const char *text);
void strpool_deinit(struct strpool *pool);

/* Borrowed until strpool_deinit(). */
static inline const char *strpool_get(const struct strpool *pool, str_id id)
{
	return id ? pool->texts.data[id - 1] : "";
}

/* One more than the highest ID. */
static inline size_t strpool_count(const struct strpool *pool)
{
	return pool->texts.len + 1;
}
