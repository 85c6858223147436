#include "record/tasks/reachable_mappings.h"
#include "tests/unit/unit.h"

enum {
	WORDS = 200,
	PAGE = 4096
};

static bool lists(const u32_vec *indices, size_t index)
{
	vec_for_each(it, indices)
		if (*it == index)
			return true;
	return false;
}

TEST(a_sample_reaches_just_the_mappings_that_its_words_point_into_or_to_the_end_of)
{
	uint64_t seed = 1;
	for (int round = 0; round < 300; round++) {
		struct address_space space = { 0 };
		const uint64_t base = 0x7f0000000000, step = PAGE << round % 10;
		for (uint32_t i = 0; i < 150; i++) {
			const uint64_t start = base + unit_random(&seed) % 400 * step;
			address_space_map(&space, (struct mapping){ start, start + step, 0, i });
		}
		uint64_t words[WORDS];
		for (size_t i = 0; i < WORDS; i++) {
			const uint64_t dice = unit_random(&seed);
			words[i] = dice % 4 ? base + (dice >> 8) % 400 * step + dice % 3 - 1 : dice;
		}
		const uint8_t *bytes = (const uint8_t *)words;
		const struct user_state user = { .arch = ARCH_X86_64,
						 .regs_mask = 0x181,
						 .regs = bytes,
						 .fp_chain = bytes + 8 * 3,
						 .fp_chain_len = 7,
						 .stack = bytes + 8 * 10,
						 .stack_size = 8 * (WORDS - 10) };
		AUTO_VEC u32_vec reached = { 0 };
		reachable_mappings_list(&space, &user, 0, &reached);
		for (size_t index = 0; index < space.mappings.len; index++) {
			const struct mapping *mapping = &space.mappings.data[index];
			bool is_hit = false;
			for (size_t i = 0; i < WORDS; i++)
				is_hit |= words[i] >= mapping->start && words[i] <= mapping->end;
			ck_assert_int_eq(lists(&reached, index), is_hit);
		}
		for (size_t i = 1; i < reached.len; i++)
			ck_assert_uint_lt(reached.data[i - 1], reached.data[i]);
		address_space_deinit(&space);
	}
}

static bool reaches(enum arch arch, uint64_t start, uint64_t word)
{
	struct mapping mapping = { start, start + PAGE, 0, 0 };
	AUTO_VEC u32_vec reached = { 0 };
	reachable_mappings_list(
		&(struct address_space){ .mappings = { &mapping, 1 } },
		&(struct user_state){ .arch = arch, .stack = (uint8_t *)&word, .stack_size = 8 }, 0,
		&reached);
	return reached.len;
}

TEST(signed_and_four_byte_return_addresses_reach_their_mappings)
{
	ck_assert(reaches(ARCH_ARM64, 0x7f80000000, 0x002b35ff80000010));
	ck_assert(reaches(ARCH_ARM64, 0xffff80000000, 0x002bffff80000010));
	ck_assert(!reaches(ARCH_X86_64, 0x7fff80000000, 0x002b7fff80000010));
	ck_assert(reaches(ARCH_I386, 0xf7000000, 0xf700001000000001));
}

TEST(return_addresses_are_found_above_a_stack_pointer_that_is_not_aligned)
{
	struct mapping mapping = { 0x7fff80000000, 0x7fff80000000 + PAGE, 0, 0 };
	const uint64_t words[] = { UINT64_MAX, mapping.start + 16 };
	for (size_t skew = 0; skew < 8; skew++) {
		const struct user_state user = { .arch = ARCH_X86_64,
						 .stack = (const uint8_t *)words + skew,
						 .stack_size = sizeof(words) - skew };
		AUTO_VEC u32_vec reached = { 0 };
		reachable_mappings_list(&(struct address_space){ .mappings = { &mapping, 1 } },
					&user, PAGE + skew, &reached);
		ck_assert_uint_eq(reached.len, 1);
	}
}
