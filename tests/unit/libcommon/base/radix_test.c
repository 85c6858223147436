#include "libcommon/base/radix.h"
#include "tests/unit/unit.h"

struct item {
	uint64_t key;
	uint64_t order;
};

static int compare_items(const void *left, const void *right)
{
	const struct item *a = left, *b = right;
	return COMPARE(a->key, b->key) ?: COMPARE(a->order, b->order);
}

TEST(the_order_is_that_of_a_stable_qsort_whichever_bits_vary)
{
	uint64_t seed = 1;
	for (int round = 0; round < 200; round++) {
		uint64_t mask = unit_random(&seed);
		for (int i = 0; i < round % 5; i++)
			mask &= unit_random(&seed);
		AUTO_VEC VEC(struct item) ours = { 0 }, theirs = { 0 };
		for (uint64_t i = 0; i <= (uint64_t)round * 5; i++) {
			vec_push(&ours, (struct item){ unit_random(&seed) & mask, i });
			vec_push(&theirs, ours.data[i]);
		}
		vec_radix_sort(&ours);
		vec_sort(&theirs, compare_items);
		ck_assert(memcmp(ours.data, theirs.data, ours.len * sizeof(struct item)) == 0);
	}
}
