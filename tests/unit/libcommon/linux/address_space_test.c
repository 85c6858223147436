#include "libcommon/linux/address_space.h"
#include "tests/unit/unit.h"

enum {
	ADDRESSES = 64
};

struct place {
	uint32_t object; /* 0 if nothing is mapped */
	uint64_t offset;
};

static void assert_same(const struct address_space *space, const struct place *model)
{
	size_t runs = 0;
	for (uint64_t addr = 0; addr < ADDRESSES; addr++) {
		const struct mapping *found = address_space_find(space, addr);
		if (!found != !model[addr].object ||
		    (found && (found->object != model[addr].object ||
			       found->offset + addr - found->start != model[addr].offset)))
			ck_abort_msg("address %u differs", (unsigned)addr);
		runs += found && !(addr && model[addr - 1].object == model[addr].object &&
				   model[addr - 1].offset + 1 == model[addr].offset);
	}
	ck_assert_uint_eq(space->mappings.len, runs);
}

TEST(mappings_split_replace_and_join_as_a_table_of_every_address_does)
{
	struct address_space space = { 0 };
	struct place model[ADDRESSES] = { 0 };
	uint64_t seed = 1;
	for (int round = 0; round < 3000; round++) {
		const uint64_t start = unit_random(&seed) % ADDRESSES;
		const uint64_t size = unit_random(&seed) % 12, end = MIN(start + size, ADDRESSES);
		const uint64_t offset = start + unit_random(&seed) % 2 * 100;
		const uint32_t object = unit_random(&seed) % 3;
		if (object)
			address_space_map(&space, (struct mapping){ start, end, offset, object });
		else
			address_space_unmap(&space, start, end);
		for (uint64_t addr = start; addr < end; addr++)
			model[addr] = (struct place){ object, offset + addr - start };
		assert_same(&space, model);
	}
	address_space_unmap_object(&space, 1);
	for (size_t addr = 0; addr < ADDRESSES; addr++)
		model[addr].object &= ~1U;
	assert_same(&space, model);
	address_space_deinit(&space);
}

TEST(a_space_has_a_mapping_only_in_full_and_at_the_same_displacement)
{
	struct address_space space = { 0 };
	address_space_map(&space, (struct mapping){ 100, 200, 0, 7 });
	ck_assert(address_space_has(&space, (struct mapping){ 150, 200, 50, 7 }));
	ck_assert(!address_space_has(&space, (struct mapping){ 150, 201, 50, 7 }));
	ck_assert(!address_space_has(&space, (struct mapping){ 150, 200, 0, 7 }));
	ck_assert(!address_space_has(&space, (struct mapping){ 150, 200, 50, 8 }));
	address_space_deinit(&space);
}
