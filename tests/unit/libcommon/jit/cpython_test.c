#include "libcommon/jit/cpython.h"
#include "libcommon/jit/jit_tables.h"
#include "tests/unit/unit.h"

enum {
	CODE_ADDR = 0x7000000,
	STACK_ADDR = 0x7ffd0000,
	STRIDE = 32,
	DEPTH = 4,
};

/* The instructions' lengths, with P and U where the frame is made and unmade, and C at the call. */
static const struct listing {
	enum arch arch;
	const char *instructions;
} listings[] = {
	{ ARCH_X86_64, "4P2C4U1-" },   { ARCH_X86_64, "4-4P2C4U1-" },
	{ ARCH_X86_64, "1P3-2C1U1-" }, { ARCH_X86_64, "4-1P3-2C1U1-" },
	{ ARCH_ARM64, "4P4-4C4U4-" },  { ARCH_ARM64, "4-4P4-4C4U4-4-" },
};

struct process {
	struct jit_symbols symbols;
	struct jit_tables tables;
	enum arch arch;
};

static bool find_region(void *context, uint64_t runtime_addr, struct unwind_region *ret)
{
	struct process *process = context;
	*ret = (struct unwind_region){ { CODE_ADDR, CODE_ADDR + 4096, CODE_ADDR }, OBJECT_JIT };
	if (runtime_addr - CODE_ADDR >= 4096)
		return false;
	jit_tables_narrow(&process->tables, &process->symbols, process->arch, runtime_addr, 0, ret);
	return true;
}

/* The offset just past the marked instruction, or past the last. */
static uint64_t offset_after(const struct listing *listing, char mark)
{
	uint64_t offset = 0;
	for (const char *at = listing->instructions; *at; at += 2) {
		offset += (uint64_t)(at[0] - '0');
		if (at[1] == mark)
			break;
	}
	return offset;
}

/* Trampoline 0 is stopped at `offset`. It was called by trampoline 1, that by 2, and so on. */
static void check_walk(struct process *process, const struct listing *listing, uint64_t offset)
{
	const bool is_arm = listing->arch == ARCH_ARM64;
	const bool has_frame =
		offset >= offset_after(listing, 'P') && offset < offset_after(listing, 'U');
	uint64_t stack[2 * DEPTH] = { 0 }; /* a frame is a word of no use, and the return address */
	for (uint64_t level = 1; level < DEPTH; level++)
		stack[2 * level - 1] = CODE_ADDR + level * STRIDE + offset_after(listing, 'C');
	const size_t top = has_frame ? 0 : is_arm ? 2 : 1;
	uint64_t regs[33] = { 0 };
	regs[is_arm ? 31 : 7] = STACK_ADDR + 8 * top;
	regs[is_arm ? 32 : 8] = CODE_ADDR + offset;
	regs[30] = has_frame ? 1 : stack[1];
	const struct user_state state = { listing->arch, (UINT64_C(1) << 33) - 1,
					  (const uint8_t *)regs, (const uint8_t *)(stack + top),
					  sizeof(stack) - 8 * top };
	struct raw_frame frames[2 * DEPTH];
	struct unwind_result result = { frames, ARRAY_SIZE(frames) };
	struct unwinder *unwinder = unwinder_create();
	unwind_stack(unwinder, &state, &(struct unwind_space){ find_region, process }, &result);
	unwinder_destroy(unwinder);
	ck_assert_msg(result.count == DEPTH, "%s at %d", listing->instructions, (int)offset);
	for (size_t level = 1; level < DEPTH; level++)
		ck_assert_uint_eq(frames[level].offset, stack[2 * level - 1]);
}

TEST(each_trampoline_is_left_rightly_from_each_of_its_instructions)
{
	for (size_t i = 0; i < ARRAY_SIZE(listings); i++) {
		const struct listing *listing = &listings[i];
		struct process process = { .arch = listing->arch };
		for (uint64_t level = 0; level < DEPTH; level++)
			jit_symbols_add(&process.symbols,
					&(struct jit_symbol){ CODE_ADDR + level * STRIDE,
							      offset_after(listing, 0),
							      .name = "py::f:a.py" });
		uint64_t offset = 0;
		for (const char *at = listing->instructions; *at; at += 2) {
			check_walk(&process, listing, offset);
			offset += (uint64_t)(*at - '0');
		}
		jit_tables_deinit(&process.tables);
		jit_symbols_deinit(&process.symbols);
	}
}

TEST(other_code_of_a_trampolines_size_or_name_is_not_taken_for_one)
{
	static const uint8_t other[11] = { 0x55 };
	const struct jit_symbol symbols[] = {
		{ CODE_ADDR, 11, .name = "f" },
		{ CODE_ADDR, 13, .name = "py::f" },
		{ CODE_ADDR, 11, .name = "py::f", .code = other },
	};
	AUTO_BUFFER struct buffer cfi = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++)
		ck_assert(!cpython_write_cfi(ARCH_X86_64, &symbols[i], 0x1000, &cfi));
}

TEST(memory_has_trampolines_only_if_it_is_filled_with_them)
{
	AUTO_BUFFER struct buffer memory = { 0 };
	CLEANUP(jit_symbols_deinit) struct jit_symbols found = { 0 };
	for (int i = 0; i < 100; i++) {
		if (i == 2)
			ck_assert(!cpython_find_trampolines(ARCH_X86_64, 0x1000, &memory, &found));
		buffer_put(&memory, "\xf3\x0f\x1e\xfa\x55\x48\x89\xe5\xff\xd1\x5d\xc3\0\0\0", 16);
	}
	ck_assert(cpython_find_trampolines(ARCH_X86_64, 0x1000, &memory, &found));
	ck_assert_uint_eq(found.symbols.len, 100);
	ck_assert_uint_eq(found.symbols.data[99].start, 0x1000 + 99 * 16);
	ck_assert_uint_eq(found.symbols.data[99].size, 12);
}
