#include "libcommon/elf/go_module.h"

#define MAX_SECTION_SIZE (256 * MIB)
#define MAX_TABLE_HEADER 256
#define MAX_CANDIDATES 64

/* The record's words. A slice takes three: its address, length and capacity. */
enum word {
	TABLE = 0,
	NAMES = 1,
	UNITS = 4,
	FUNCTIONS = 13,
	LOWEST_PC = 20,
	HIGHEST_PC = 21,
	TEXT = 22,
	FUNCTION_DATA_1_18 = 38,
	FUNCTION_DATA_1_20 = 40,
	WORD_COUNT = 48,
};

const struct section *go_module_table_section(const struct binary *binary)
{
	return binary_find_section(binary, ".gopclntab")
		       ?: binary_find_section(binary, ".data.rel.ro.gopclntab");
}

bool go_module_is_expected(const struct binary *binary)
{
	return go_module_table_section(binary) || binary_find_section(binary, ".go.buildinfo");
}

static uint64_t word_at(struct cursor record, size_t word_size, enum word word)
{
	cursor_bytes(&record, word * word_size);
	return cursor_uint(&record, word_size);
}

static bool looks_like_record(struct cursor record, size_t size)
{
	const uint64_t header = word_at(record, size, NAMES) - word_at(record, size, TABLE);
	return header && header <= MAX_TABLE_HEADER &&
	       word_at(record, size, NAMES + 1) == word_at(record, size, NAMES + 2) &&
	       word_at(record, size, UNITS) > word_at(record, size, NAMES) &&
	       word_at(record, size, FUNCTIONS) > word_at(record, size, UNITS) &&
	       word_at(record, size, TEXT) <= word_at(record, size, LOWEST_PC) &&
	       word_at(record, size, LOWEST_PC) < word_at(record, size, HIGHEST_PC);
}

/*
 * Fields come and go before this one. Since Go 1.26 it is the first of them to point into the
 * table's section, and until then it has a fixed place.
 */
static uint64_t find_function_data(const struct binary *binary, struct cursor record,
				   uint32_t magic)
{
	const size_t size = binary_layout(binary)->word_size;
	const struct section *table = go_module_table_section(binary);
	if (magic == GO_MAGIC_1_18)
		return word_at(record, size, FUNCTION_DATA_1_18);
	if (!table || !binary_find_section(binary, ".go.module"))
		return word_at(record, size, FUNCTION_DATA_1_20);
	for (enum word word = FUNCTION_DATA_1_18; word < WORD_COUNT; word++)
		if (word_at(record, size, word) - table->elf_vaddr < table->size)
			return word_at(record, size, word);
	return 0;
}

static bool search(struct binary *binary, const struct buffer *bytes, struct go_module *ret)
{
	const size_t size = binary_layout(binary)->word_size;
	unsigned candidates = 0;
	for (struct cursor at = cursor_make(bytes->data, bytes->len);
	     cursor_left(&at) && candidates < MAX_CANDIDATES; cursor_bytes(&at, size)) {
		if (!looks_like_record(at, size))
			continue;
		candidates++;
		const uint64_t table = word_at(at, size, TABLE);
		uint32_t magic;
		if (!binary_read(binary, table, &magic, sizeof(magic)) ||
		    (magic != GO_MAGIC_1_18 && magic != GO_MAGIC_1_20))
			continue;
		*ret = (struct go_module){
			.table_vaddr = table,
			.table_size = word_at(at, size, FUNCTIONS) +
				      word_at(at, size, FUNCTIONS + 1) - table,
			.text_vaddr = word_at(at, size, TEXT),
			.inline_trees_vaddr = find_function_data(binary, at, magic),
		};
		return true;
	}
	return false;
}

/* In position-independent programs, only the loader puts the right addresses in place. */
static void relocate(struct binary *binary, uint64_t elf_vaddr, struct buffer *bytes)
{
	const struct binary_layout *layout = binary_layout(binary);
	const struct section *section =
		binary_find_section(binary, ".rela.dyn") ?: binary_find_section(binary, ".rela");
	const uint32_t relative =
		layout->arch == ARCH_ARM64 ? R_AARCH64_RELATIVE : R_X86_64_RELATIVE;
	AUTO_BUFFER struct buffer entries = { 0 };
	if (!section ||
	    error_discard(binary_read_section(binary, section, MAX_SECTION_SIZE, &entries)))
		return;
	for (struct cursor cursor = cursor_make(entries.data, entries.len); cursor_left(&cursor);) {
		const struct elf_relocation entry = elf_read_relocation(layout, true, &cursor);
		const uint64_t within = entry.offset - elf_vaddr;
		if (entry.type == relative && within < bytes->len &&
		    bytes->len - within >= layout->word_size)
			memcpy(bytes->data + within, &entry.addend, layout->word_size);
	}
}

bool go_module_find(struct binary *binary, struct go_module *ret)
{
	const struct section *section = binary_find_section(binary, ".go.module")
						?: binary_find_section(binary, ".noptrdata");
	AUTO_BUFFER struct buffer bytes = { 0 };
	if (!section ||
	    error_discard(binary_read_section(binary, section, MAX_SECTION_SIZE, &bytes)))
		return false;
	if (binary_layout(binary)->type == ET_DYN)
		relocate(binary, section->elf_vaddr, &bytes);
	return search(binary, &bytes, ret);
}
