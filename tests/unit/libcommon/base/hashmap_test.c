#include "libcommon/base/hashmap.h"
#include "libcommon/base/strpool.h"
#include "tests/unit/unit.h"

TEST(pairs_that_cancel_in_a_weighted_sum_get_keys_of_their_own)
{
	struct hashmap keys = { 0 };
	for (uint64_t i = 0; i < 1000; i++) {
		hashmap_put(&keys, hashmap_key(-i * 0x9e3779b97f4a7c15U, i), 0);
		hashmap_put(&keys, hashmap_key(0, i + 1), 0);
		hashmap_put(&keys, hashmap_key(i + 1, 0), 0);
	}
	ck_assert_uint_eq(keys.len, 3000);
	hashmap_deinit(&keys);
}

TEST(a_map_agrees_with_an_array_under_random_puts_and_removals)
{
	enum {
		KEYS = 3000
	};
	uint32_t expected[KEYS];
	memset(expected, 0xff, sizeof(expected));
	struct hashmap map = { 0 };
	uint64_t seed = 1;
	for (uint32_t step = 0; step < 100000; step++) {
		const uint64_t key = unit_random(&seed) % KEYS;
		if (unit_random(&seed) % 3)
			hashmap_put(&map, key << 40, expected[key] = step);
		else
			hashmap_remove(&map, key << 40), expected[key] = NO_ID;
	}
	size_t present = 0;
	for (uint64_t key = 0; key < KEYS; key++) {
		ck_assert_uint_eq(hashmap_get(&map, key << 40), expected[key]);
		present += expected[key] != NO_ID;
	}
	ck_assert_uint_eq(map.len, present);
	hashmap_deinit(&map);
}

TEST(a_pool_gives_equal_text_one_id)
{
	struct strpool pool = { 0 };
	const str_id read = strpool_add(&pool, "vfs_read");
	ck_assert_uint_eq(strpool_add_len(&pool, "vfs_readv", 8), read);
	ck_assert_uint_ne(strpool_add(&pool, "vfs_readv"), read);
	ck_assert_str_eq(strpool_get(&pool, read), "vfs_read");
	ck_assert_uint_eq(strpool_add(&pool, ""), 0);
	ck_assert_uint_eq(strpool_find(&pool, "vfs_write"), NO_ID);
	strpool_deinit(&pool);
}
