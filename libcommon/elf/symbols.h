/* The sources of names behind binary_read_symbols(). */
#pragma once

#include "libcommon/elf/sections.h"

#define MAX_SYMBOL_SECTION (512 * MIB)

/* A symbol table as the file has it. All zeros is an empty one. */
struct elf_symbols {
	struct buffer entries;
	const char *names; /* without version suffixes; a NUL follows the last */
	size_t names_size;
	bool has_marks; /* of names that had the suffix of an old version */
};

/* The symbol, or zeros if the index is out of range. */
static inline struct elf_symbol elf_symbols_at(const struct elf_symbols *symbols,
					       const struct binary_layout *layout, uint64_t index)
{
	struct cursor cursor = cursor_make(symbols->entries.data, symbols->entries.len);
	cursor_bytes(&cursor, index * elf_symbol_size(layout));
	return elf_read_symbol(layout, &cursor);
}

static inline const char *elf_symbols_name(const struct elf_symbols *symbols,
					   const struct elf_symbol *symbol)
{
	return symbol->name < symbols->names_size ? symbols->names + symbol->name : "";
}

/* Reads the SHT_SYMTAB or SHT_DYNSYM table, if any, with its names in the arena. Free `entries`. */
MUST_USE struct error *elf_symbols_read(struct binary *binary, uint32_t type, struct arena *arena,
					struct elf_symbols *ret);

/*
 * Adds the symbols of a relocatable file, such as a kernel module. section_addrs says for each of
 * its sections where it was loaded, or 0.
 */
MUST_USE struct error *binary_read_placed_symbols(struct binary *binary,
						  const uint64_t *section_addrs,
						  struct symtab *symtab);

/* Adds NAME@plt for each entry. `full` is .symtab, which names the ifuncs of a static program. */
void plt_add_symbols(struct binary *binary, const struct elf_symbols *dynamic,
		     const struct elf_symbols *full, struct symtab *symtab);
