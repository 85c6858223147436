#include "report/symbols/placement.h"

#include "libcommon/base/text.h"

void placement_find_symbols(struct binary *binary, const char *const *names, size_t count,
			    uint64_t *ret_values)
{
	const struct binary_layout *layout = binary_layout(binary);
	struct arena arena = { 0 };
	struct elf_symbols symbols;
	error_discard(elf_symbols_read(binary, SHT_SYMTAB, &arena, &symbols));
	memset(ret_values, 0, count * sizeof(*ret_values));
	for (size_t i = 0; i < symbols.entries.len / elf_symbol_size(layout); i++) {
		const struct elf_symbol symbol = elf_symbols_at(&symbols, layout, i);
		for (size_t j = 0; j < count; j++)
			if (names[j] && strcmp(names[j], elf_symbols_name(&symbols, &symbol)) == 0)
				ret_values[j] = symbol.value;
	}
	buffer_deinit(&symbols.entries);
	arena_deinit(&arena);
}

uint64_t *placement_of_module(const struct binary *binary, const struct object_info *info)
{
	const struct binary_layout *layout = binary_layout(binary);
	uint64_t *addrs = xcalloc(layout->sections.len + 1, sizeof(*addrs));
	bool is_first_code = true;
	for (size_t i = 0; i < layout->sections.len; i++) {
		const struct section *section = &layout->sections.data[i];
		/* Per-CPU variables are copied elsewhere. */
		if (!(section->flags & SHF_ALLOC) || !section->size ||
		    text_starts_with(section->name, ".data..percpu"))
			continue;
		for (size_t j = 0; j < info->section_count; j++)
			if (strcmp(info->sections[j].name, section->name) == 0)
				addrs[i] = info->sections[j].runtime_addr;
		/* Without a list, it is known only that the first code starts the module. */
		if (!info->section_count && is_first_code && strcmp(section->name, ".text") == 0)
			addrs[i] = info->runtime_addr;
		is_first_code &= !(section->flags & SHF_EXECINSTR);
	}
	return addrs;
}

void placed_module_init(struct placed_module *module, struct binary *binary,
			const struct object_info *info)
{
	*module = (struct placed_module){ binary,
					  .section_addrs = placement_of_module(binary, info) };
	error_discard(elf_symbols_read(binary, SHT_SYMTAB, &module->names, &module->symbols));
}

void placed_module_deinit(struct placed_module *module)
{
	free(module->section_addrs);
	buffer_deinit(&module->symbols.entries);
	arena_deinit(&module->names);
}

enum method {
	ABSOLUTE,
	RELATIVE,
	ARM64_BRANCH,
	NOT_COMPUTED,
};

static const struct relocation_type {
	enum arch arch;
	uint32_t type;
	uint8_t size;
	enum method method;
} relocation_types[] = {
	{ ARCH_X86_64, R_X86_64_32, 4, ABSOLUTE },
	{ ARCH_X86_64, R_X86_64_64, 8, ABSOLUTE },
	{ ARCH_X86_64, R_X86_64_32S, 4, ABSOLUTE },
	{ ARCH_X86_64, R_X86_64_PC32, 4, RELATIVE },
	{ ARCH_X86_64, R_X86_64_PLT32, 4, RELATIVE },
	{ ARCH_X86_64, R_X86_64_PC64, 8, RELATIVE },
	{ ARCH_ARM64, R_AARCH64_ABS32, 4, ABSOLUTE },
	{ ARCH_ARM64, R_AARCH64_ABS64, 8, ABSOLUTE },
	{ ARCH_ARM64, R_AARCH64_PREL32, 4, RELATIVE },
	{ ARCH_ARM64, R_AARCH64_PREL64, 8, RELATIVE },
	{ ARCH_ARM64, R_AARCH64_CALL26, 4, ARM64_BRANCH },
	{ ARCH_ARM64, R_AARCH64_JUMP26, 4, ARM64_BRANCH },
};

static struct relocation_type find_type(enum arch arch, uint32_t type)
{
	for (size_t i = 0; i < ARRAY_SIZE(relocation_types); i++)
		if (relocation_types[i].arch == arch && relocation_types[i].type == type)
			return relocation_types[i];
	return (struct relocation_type){ arch, type, 4, NOT_COMPUTED };
}

static enum certainty find_value(const struct placed_module *module, uint32_t index, uint64_t *ret)
{
	const struct binary_layout *layout = binary_layout(module->binary);
	const struct elf_symbol symbol = elf_symbols_at(&module->symbols, layout, index);
	if (symbol.section == SHN_UNDEF) {
		const char *name = elf_symbols_name(&module->symbols, &symbol);
		*ret = module->find_import ? module->find_import(module->context, name) : 0;
		return *ret ? BYTE_IMPORTED : BYTE_UNSURE;
	}
	const struct section *section = binary_section_at(module->binary, symbol.section);
	const uint64_t base = section ? module->section_addrs[symbol.section] : 0;
	*ret = base + symbol.value;
	return section && (base || !(section->flags & SHF_ALLOC)) ? BYTE_SURE : BYTE_UNSURE;
}

static bool write_field(struct relocation_type type, uint64_t value, uint64_t place, uint8_t *field)
{
	const uint64_t branch_reach = 1 << 27, branch_bits = (1 << 26) - 1;
	if (type.method != ABSOLUTE)
		value -= place;
	if (type.method == ARM64_BRANCH) {
		/* A farther target is reached through a veneer. */
		if (value + branch_reach >= 2 * branch_reach)
			return false;
		uint32_t instruction;
		memcpy(&instruction, field, sizeof(instruction));
		value = (instruction & ~branch_bits) | (value >> 2 & branch_bits);
	}
	if (type.method != NOT_COMPUTED)
		memcpy(field, &value, type.size);
	return type.method != NOT_COMPUTED;
}

void placed_module_relocate(const struct placed_module *module, const struct section *section,
			    struct buffer *bytes, uint8_t *certainty)
{
	const struct binary_layout *layout = binary_layout(module->binary);
	const size_t index = (size_t)(section - layout->sections.data);
	AUTO_BUFFER struct buffer table = { 0 };
	vec_for_each(other, &layout->sections)
		if (other->type == SHT_RELA && other->info == index)
			error_discard(binary_read_section(module->binary, other, MAX_SYMBOL_SECTION,
							  &table));
	for (struct cursor cursor = cursor_make(table.data, table.len); cursor_left(&cursor);) {
		const struct elf_relocation relocation = elf_read_relocation(layout, true, &cursor);
		const struct relocation_type type = find_type(layout->arch, relocation.type);
		if (!relocation.type || relocation.offset > bytes->len ||
		    type.size > bytes->len - relocation.offset)
			continue;
		uint64_t value;
		enum certainty result = find_value(module, relocation.symbol, &value);
		if (result != BYTE_UNSURE &&
		    !write_field(type, value + relocation.addend,
				 module->section_addrs[index] + relocation.offset,
				 bytes->data + relocation.offset))
			result = BYTE_UNSURE;
		if (certainty)
			memset(certainty + relocation.offset, (int)result, type.size);
	}
}
