/* An ELF file: its headers, symbols and CFI, and walks that take its bytes for a stack. */
#include "libcommon/unwind/unwind.h"
#include "tests/fuzz/fuzz.h"

enum {
	WALKS = 16,
	MAX_FRAMES = 32,
};

#define LOAD_ADDR UINT64_C(0x400000)
#define STACK_ADDR UINT64_C(0x7ffd0000)

static bool find_region(void *context, uint64_t runtime_addr, struct unwind_region *ret)
{
	*ret = (struct unwind_region){ { LOAD_ADDR, 2 * LOAD_ADDR, 0, 1 }, OBJECT_BINARY, context };
	return runtime_addr - LOAD_ADDR < LOAD_ADDR;
}

static void walk(struct unwind_table *table, enum arch arch, uint64_t file_offset,
		 const uint8_t *stack, size_t size)
{
	uint64_t regs[64];
	for (size_t i = 0; i < ARRAY_SIZE(regs); i++)
		regs[i] = STACK_ADDR + 16 * (i % 4);
	regs[arch == ARCH_ARM64 ? 31 : 7] = STACK_ADDR;
	regs[arch == ARCH_ARM64 ? 32 : 8] = LOAD_ADDR + file_offset;
	const struct user_state state = { arch, UINT64_MAX, (const uint8_t *)regs, stack, size };
	struct raw_frame frames[MAX_FRAMES];
	struct unwind_result result = { frames, MAX_FRAMES };
	struct unwinder *unwinder = unwinder_create();
	unwind_stack(unwinder, &state, &(struct unwind_space){ find_region, table }, &result);
	unwinder_destroy(unwinder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct binary *binary;
	if (error_discard(binary_open_memory(data, size, &binary)))
		return 0;
	struct object_info info = { .kind = OBJECT_BINARY };
	binary_describe(binary, &info);
	struct symtab symtab = { 0 };
	error_discard(binary_read_symbols(binary, &symtab));
	symtab_freeze(&symtab);
	struct unwind_table *table = unwind_table_load(binary);
	for (size_t i = 0; table && i < MIN(symtab.symbols.len, WALKS); i++) {
		const struct symbol *symbol = &symtab.symbols.data[i];
		const uint64_t elf_vaddr = symbol->start + symbol->size / 2;
		uint64_t start, length, file_offset;
		uint8_t byte;
		unwind_table_find_function(table, elf_vaddr, &start, &length);
		if (binary_read(binary, elf_vaddr, &byte, 1) &&
		    segments_to_offset(info.segments, info.segment_count, elf_vaddr, &file_offset))
			walk(table, info.arch, file_offset, data + size / 2, size / 2);
	}
	unwind_table_destroy(table);
	symtab_deinit(&symtab);
	binary_destroy(binary);
	return 0;
}
