/*
 * An ELF file: its headers, symbols, CFI and probes, and walks that take its bytes for a stack.
 * Then the same file as the local one of a binary, a module or the kernel: its lines, code and
 * patch sites.
 */
#include "libcommon/elf/sections.h"
#include "libcommon/unwind/unwind.h"
#include "record/probe_sites.h"
#include "report/symbols/catalog.h"
#include "report/symbols/placement.h"
#include "tests/fuzz/fuzz.h"

enum {
	WALKS = 16,
	MAX_FRAMES = 32,
	FUNCTIONS = 12,
	PLACES_PER_FUNCTION = 8,
	CODE_SIZE = 64,
	MAX_SECTIONS = 64,
};

#define LOAD_ADDR UINT64_C(0x400000)
#define KERNEL_ADDR UINT64_C(0xffffffff9a000000)
#define MODULE_ADDR (KERNEL_ADDR + 0x1000000)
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

static void walk_functions(struct binary *binary, const uint8_t *data, size_t size)
{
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
}

static void find_probes(struct binary *binary)
{
	const struct probe_query queries[] = { { "p", "n" },
					       { "p", "other" },
					       { NULL, "h", 9 },
					       { NULL, "g", 0, true },
					       { NULL, NULL, binary_layout(binary)->entry_vaddr } };
	for (size_t i = 0; i < ARRAY_SIZE(queries); i++) {
		AUTO_VEC probe_site_vec sites = { 0 };
		if (!error_discard(probe_sites_find(binary, &queries[i], &sites)) && !sites.len)
			abort();
	}
}

/* Mostly what the file looks like, but a recording can claim anything of it. */
static enum object_kind choose_kind(struct binary *binary, struct dice *dice)
{
	static const enum object_kind kinds[] = { OBJECT_BINARY, OBJECT_MODULE, OBJECT_KERNEL };
	if (!dice_roll(dice, 8))
		return DICE_PICK(dice, kinds);
	if (binary_layout(binary)->type == ET_REL)
		return OBJECT_MODULE;
	uint64_t text_vaddr;
	placement_find_symbols(binary, (const char *const[]){ "_stext" }, 1, &text_vaddr);
	return text_vaddr ? OBJECT_KERNEL : OBJECT_BINARY;
}

/* Adds the object as a recording would describe it. */
static struct image *add_image(struct catalog *catalog, struct binary *binary, struct dice *dice)
{
	struct object_info info = { choose_kind(binary, dice), .path = "input" };
	binary_describe(binary, &info);
	const bool is_bare = !dice_roll(dice, 8);
	if (is_bare || info.kind != OBJECT_BINARY)
		info.segment_count = 0;
	if (info.kind != OBJECT_BINARY) {
		info.runtime_addr = info.kind == OBJECT_KERNEL ? KERNEL_ADDR : MODULE_ADDR;
		info.size = MIB;
	}
	struct module_section sections[MAX_SECTIONS];
	if (info.kind == OBJECT_MODULE && !is_bare) {
		const struct binary_layout *layout = binary_layout(binary);
		info.sections = sections;
		info.section_count = MIN(layout->sections.len, MAX_SECTIONS);
		for (size_t i = 0; i < info.section_count; i++)
			sections[i] = (struct module_section){ layout->sections.data[i].name,
							       MODULE_ADDR + 4096 * i };
	}
	return catalog_add(catalog, 0, &info, NULL);
}

static void look_up(struct image *image, uint64_t addr)
{
	const struct source_line *chain;
	const size_t depth = image_find_lines(image, addr, &chain);
	/* Texts point into the file, where they may lack their end. */
	for (size_t i = 0; i < depth; i++)
		if (strlen(chain[i].function) + strlen(chain[i].file) > 1024 * MIB)
			abort();
	image_patch_kind(image, addr, 5);
}

static void read_function(struct image *image, const struct symbol *symbol)
{
	for (uint64_t i = 0; i < PLACES_PER_FUNCTION; i++)
		look_up(image, symbol->start + symbol->size * i / PLACES_PER_FUNCTION);
	uint8_t bytes[CODE_SIZE], unsure[CODE_SIZE];
	image_read_original(image, symbol->start, MIN(symbol->size, CODE_SIZE), bytes, unsure);
	struct image_function function;
	AUTO_BUFFER struct buffer code = { 0 };
	if (image_find_function(image, symbol->start, 0, &function) && function.size <= 4096)
		image_read_code(image, &function, &code);
}

/* Takes over the binary. */
static void read_as_local_file(struct binary *binary, const uint8_t *data, size_t size)
{
	/* libdw reads it by its path. The root keeps the search away from this machine's files. */
	scratch_write("input", data, size);
	AUTO_FREE char *path = xasprintf("%s/input", scratch_folder());
	const struct catalog_options options = { .symfs = "/dev/null", .no_debuginfod = true };
	struct catalog *catalog = catalog_create(&options);
	struct dice dice = { hashmap_hash_bytes(data, size, 0) };
	struct image *image = add_image(catalog, binary, &dice);
	image_adopt_binary(image, binary, path);
	if (image_info(image)->kind == OBJECT_KERNEL) {
		image_add_code(image, KERNEL_ADDR, data, size);
	} else if (image_info(image)->kind == OBJECT_MODULE) {
		/* The seeds import g. */
		const struct object_info kernel = { OBJECT_KERNEL, .path = "" };
		image_add_symbol(catalog_add(catalog, 0, &kernel, NULL),
				 &(struct symbol){ KERNEL_ADDR, 16, "g" });
	}
	look_up(image, image_info(image)->runtime_addr ?: image_info(image)->entry_vaddr);
	const struct symtab *symtab = image_symbols(image);
	size_t left = FUNCTIONS;
	for (size_t i = 0; i < symtab->symbols.len && left; i++) {
		if (symtab->symbols.data[i].kind != SYMBOL_FUNCTION)
			continue;
		read_function(image, &symtab->symbols.data[i]);
		left--;
	}
	catalog_destroy(catalog);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct binary *binary;
	if (error_discard(binary_open_memory(data, size, &binary)))
		return 0;
	walk_functions(binary, data, size);
	find_probes(binary);
	read_as_local_file(binary, data, size);
	return 0;
}
