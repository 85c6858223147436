#include "libcommon/base/intervals.h"
#include "tests/unit/unit.h"

TEST(a_search_finds_what_a_scan_of_all_ranges_finds)
{
	enum {
		COUNT = 300
	};
	uint64_t seed = 1, starts[COUNT], sizes[COUNT];
	struct intervals intervals = { 0 };
	AUTO_VEC u32_vec found = { 0 };
	for (uint32_t count = 0; count < COUNT; count++) {
		starts[count] = unit_random(&seed) % 5000;
		sizes[count] = unit_random(&seed) % (count % 16 ? 20 : 2000);
		intervals_add(&intervals, starts[count], sizes[count], count);
		const uint64_t start = unit_random(&seed) % 5000, size = 1 + count % 50;
		ck_assert(intervals_find(&intervals, start, size, COUNT, &found));
		vec_sort(&found, vec_compare_u32);
		size_t seen = 0;
		for (uint32_t id = 0; id <= count; id++)
			if (sizes[id] && starts[id] < start + size &&
			    start < starts[id] + sizes[id])
				ck_assert(seen < found.len && found.data[seen++] == id);
		ck_assert_uint_eq(seen, found.len);
	}
	ck_assert(!intervals_find(&intervals, 0, UINT64_MAX, 10, &found));
	intervals_deinit(&intervals);
}
