#include "libcommon/base/vec.h"
#include "tests/unit/unit.h"

TEST(the_upper_bound_is_that_of_a_linear_search)
{
	uint64_t seed = 1;
	AUTO_VEC VEC(struct item { uint64_t key; }) items = { 0 };
	for (uint64_t last = 1; items.len < 200; last += unit_random(&seed) % 3) {
		for (uint64_t key = 0, count = 0; key <= last + 1; key++) {
			while (count < items.len && items.data[count].key <= key)
				count++;
			ck_assert_uint_eq(vec_upper_bound(&items, key, key), count);
		}
		vec_push(&items, (struct item){ last });
	}
}
