#include "libcommon/linux/perf_record.h"
#include "libcommon/resolve/early_walk.h"
#include "tests/unit/unit.h"

#define CODE UINT64_C(0x400000)

static bool find(void *context, uint64_t runtime_addr, struct unwind_region *ret)
{
	*ret = *(const struct unwind_region *)context;
	return runtime_addr >= ret->mapping.start && runtime_addr < ret->mapping.end;
}

static struct unwind_table *create_table(void)
{
	struct cfi_section sections[CFI_KIND_COUNT] = { 0 };
	return unwind_table_create(&(struct object_info){ .arch = ARCH_X86_64 }, sections);
}

TEST(a_walk_is_taken_only_if_its_stack_and_its_regions_are_as_they_were)
{
	static const uint64_t sp_and_ip[] = { 0x7000, CODE + 0x10 }, stack[4], other_stack[4];
	struct user_state state = { ARCH_X86_64,
				    UINT64_C(1) << perf_sp_register(ARCH_X86_64) |
					    UINT64_C(1) << perf_ip_register(ARCH_X86_64),
				    (const uint8_t *)sp_and_ip, (const uint8_t *)stack,
				    sizeof(stack) };
	struct unwind_table *table = create_table(), *other_table = create_table();
	const struct unwind_region first = { { CODE, CODE + 0x1000, 0, 7 }, OBJECT_BINARY, table };
	struct unwind_region region = first;
	const struct unwind_space space = { find, &region, 0, NULL };
	static struct raw_frame frames[STACK_MAX_DEPTH];
	struct unwind_result plain = { frames, STACK_MAX_DEPTH }, taken = plain;
	struct early_walker *walker = early_walker_create();
	struct unwinder *unwinder = unwinder_create();
	struct early_walk walk;

	/* Without CFI, the table has to be asked in the usual way first. */
	ck_assert(!early_walk_make(walker, &state, &space, &walk));
	unwind_stack(unwinder, &state, &space, &plain);
	ck_assert(early_walk_make(walker, &state, &space, &walk));
	frames[0] = (struct raw_frame){ 0 };
	ck_assert(early_walk_take(&walk, &state, &space, &taken));
	ck_assert(taken.count == plain.count && taken.end == plain.end);
	ck_assert(raw_frame_equal(frames, &(struct raw_frame){ 0x10, 7, false }));

	const struct unwind_region changed[] = {
		{ { CODE - 1, CODE + 0x1000, 0, 7 }, OBJECT_BINARY, table },
		{ { CODE, CODE + 0x800, 0, 7 }, OBJECT_BINARY, table },
		{ { CODE, CODE + 0x1000, 0x1000, 7 }, OBJECT_BINARY, table },
		{ { CODE, CODE + 0x1000, 0, 8 }, OBJECT_BINARY, table },
		{ first.mapping, OBJECT_JIT, table },
		{ first.mapping, OBJECT_BINARY, other_table },
		{ first.mapping, OBJECT_BINARY, NULL },
		{ .table = NULL },
	};
	for (size_t i = 0; i < ARRAY_SIZE(changed); i++) {
		region = changed[i];
		ck_assert_msg(!early_walk_take(&walk, &state, &space, &taken), "row %zu", i);
	}
	region = first;
	state.stack = (const uint8_t *)other_stack;
	ck_assert(!early_walk_take(&walk, &state, &space, &taken));

	region = (struct unwind_region){ 0 };
	ck_assert(early_walk_make(walker, &state, &space, &walk));
	ck_assert(early_walk_take(&walk, &state, &space, &taken));
	region = first;
	ck_assert(!early_walk_take(&walk, &state, &space, &taken));

	unwinder_destroy(unwinder);
	early_walker_destroy(walker);
	unwind_table_destroy(table);
	unwind_table_destroy(other_table);
}
