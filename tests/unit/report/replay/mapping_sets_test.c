#include "libcommon/linux/address_space.h"
#include "report/replay/mapping_sets.h"
#include "tests/unit/unit.h"

enum {
	PAGE = 4096,
	PAGES = 3000,
	SETS = 60
};

TEST(each_set_answers_as_it_was_given_although_sets_share_their_memory)
{
	uint64_t seed = 7;
	struct mapping_sets sets = { 0 };
	struct address_space space = { 0 };
	static uint32_t objects[SETS][PAGES];
	for (uint32_t set = 0; set < SETS; set++) {
		for (int change = 0; change < (set == 1 ? 2000 : set ? 1 : 0); change++) {
			const uint64_t start = unit_random(&seed) % PAGES * PAGE;
			address_space_map(&space, (struct mapping){ start, start + PAGE, 0, set });
		}
		mapping_sets_add(&sets, space.mappings.data, space.mappings.len,
				 &(struct budget){ 0 });
		for (uint64_t page = 0; page < PAGES; page++) {
			const struct mapping *mapping = address_space_find(&space, page * PAGE);
			objects[set][page] = mapping ? mapping->object : NO_ID;
		}
	}
	size_t wrong = 0;
	for (uint32_t set = 0; set < SETS; set++) {
		for (uint64_t page = 0; page < PAGES; page++) {
			const struct mapping *found = mapping_sets_find(&sets, set, page * PAGE);
			wrong += (found ? found->object : NO_ID) != objects[set][page];
		}
	}
	ck_assert_uint_eq(wrong, 0);
	ck_assert_uint_lt(sets.mappings.len, SETS * space.mappings.len / 5);
	mapping_sets_deinit(&sets);
	address_space_deinit(&space);
}
