/*
 * Machine code without CFI: a byte that picks the architecture, then the code. It is walked from
 * several addresses, over a stack of pointers into the code and into the stack itself.
 */
#include "libcommon/unwind/abi.h"
#include "libcommon/unwind/unwind.h"
#include "tests/fuzz/fuzz.h"

#include <assert.h>

enum {
	WALKS = 12,
	MAX_FRAMES = 32,
	STACK_WORDS = 96,
};

#define CODE_ADDR UINT64_C(0x400000)
#define STACK_ADDR UINT64_C(0x7ffd0000)

struct program {
	const uint8_t *code;
	size_t size;
	struct unwind_table *table;
};

static bool read_code(void *context, uint64_t elf_vaddr, uint8_t *out, size_t size)
{
	const struct program *program = context;
	assert(elf_vaddr >= CODE_ADDR && elf_vaddr - CODE_ADDR + size <= program->size);
	memcpy(out, program->code + (elf_vaddr - CODE_ADDR), size);
	return true;
}

static bool find_region(void *context, uint64_t runtime_addr, struct unwind_region *ret)
{
	const struct program *program = context;
	*ret = (struct unwind_region){ { CODE_ADDR, CODE_ADDR + program->size, 0, 1 },
				       OBJECT_BINARY,
				       program->table };
	return runtime_addr - CODE_ADDR < program->size;
}

static uint64_t roll_word(struct dice *dice, const struct program *program, enum arch arch)
{
	const uint64_t alignment = arch == ARCH_ARM64 ? 4 : 1;
	const uint32_t kind = dice_roll(dice, 8);
	if (kind > 2)
		return CODE_ADDR + (dice_roll(dice, program->size) & -alignment);
	return kind ? STACK_ADDR + 8 * (uint64_t)dice_roll(dice, STACK_WORDS) : 0;
}

static void walk(struct unwinder *unwinder, struct program *program, enum arch arch,
		 struct dice *dice)
{
	const struct abi *abi = abi_find(arch);
	uint64_t regs[64], stack[STACK_WORDS], chain[4];
	for (size_t i = 0; i < ARRAY_SIZE(stack); i++)
		regs[i % ARRAY_SIZE(regs)] = chain[i % ARRAY_SIZE(chain)] = stack[i] =
			roll_word(dice, program, arch);
	regs[abi->perf_numbers[abi->sp]] = STACK_ADDR;
	chain[0] = regs[abi->perf_pc];
	const struct user_state state = {
		arch,	       UINT64_MAX,	   (const uint8_t *)regs,  (const uint8_t *)stack,
		sizeof(stack), dice_roll(dice, 2), (const uint8_t *)chain, ARRAY_SIZE(chain)
	};
	const struct unwind_space space = { find_region, program, 0 };
	struct raw_frame frames[MAX_FRAMES];
	struct unwind_result result = { frames, 1 + dice_roll(dice, MAX_FRAMES) };
	unwind_stack(unwinder, &state, &space, &result);
	assert(result.count >= 1 && result.count <= result.max && result.end < STACK_END_COUNT);
	for (size_t i = 1; i < result.count; i++)
		assert(frames[i].offset <= program->size);
	unwind_fp_chain(&state, &space, &result);
	unwind_mend_fp_chain(unwinder, &state, &space, &result);
	assert(result.count <= result.max);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct unwinder *unwinder;
	if (size < 2)
		return 0;
	unwinder = unwinder ?: unwinder_create();
	struct program program = { data + 1, size - 1 };
	const struct segment segment = { 0, CODE_ADDR, program.size, true };
	const struct object_info info = { .arch = data[0] % 2 ? ARCH_ARM64 : ARCH_X86_64,
					  .entry_vaddr = CODE_ADDR,
					  .segments = &segment,
					  .segment_count = 1 };
	struct cfi_section none[CFI_KIND_COUNT] = { 0 };
	program.table = unwind_table_create(&info, none);
	unwind_table_set_code(program.table, (struct code_reader){ read_code, &program });
	struct dice dice = { hashmap_hash_bytes(data, size, 0) };
	for (size_t i = 0; i < WALKS; i++)
		walk(unwinder, &program, info.arch, &dice);
	unwind_table_destroy(program.table);
	return 0;
}
