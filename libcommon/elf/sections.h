/* A binary below the level of binary.h: its headers, sections, and the tables in them. */
#pragma once

#include "libcommon/base/cursor.h"
#include "libcommon/elf/binary.h"

#include <elf.h>

struct section {
	const char *name;
	uint64_t flags; /* SHF_* */
	uint64_t elf_vaddr;
	uint64_t file_offset;
	uint64_t size;
	uint64_t alignment;
	uint32_t type; /* SHT_* */
	uint32_t link;
	uint32_t info;
};

struct binary_layout {
	enum arch arch;
	uint8_t word_size; /* 4 or 8 */
	uint16_t type;	   /* ET_* */
	uint64_t entry_vaddr;
	uint64_t start; /* in the file that it was opened from */
	uint64_t size;
	struct build_id gnu_build_id;
	struct segment eh_frame_hdr; /* PT_GNU_EH_FRAME, or zeros */
	struct segment dynamic;	     /* PT_DYNAMIC, or zeros */
	VEC(struct segment) segments;
	VEC(struct section) sections; /* by their index in the file */
};

/* Borrowed until binary_destroy(), as are sections. */
const struct binary_layout *binary_layout(const struct binary *binary);
/* NULL if there is none, or if its contents were stripped. .zdebug_* counts as .debug_*. */
const struct section *binary_find_section(const struct binary *binary, const char *name);
/* NULL if the index is out of range. */
const struct section *binary_section_at(const struct binary *binary, uint64_t index);

/* Whether the file has all of these bytes. */
MUST_USE bool binary_read_file(struct binary *binary, uint64_t file_offset, void *out, size_t size);
/* Appends the contents, decompressed. More than max_size bytes is an error. */
MUST_USE struct error *binary_read_section(struct binary *binary, const struct section *section,
					   size_t max_size, struct buffer *out);

struct elf_symbol {
	uint64_t value;
	uint64_t size;
	uint32_t name; /* an offset in the string table */
	uint16_t section;
	uint8_t type;	 /* STT_* */
	uint8_t binding; /* STB_* */
};

static inline size_t elf_symbol_size(const struct binary_layout *layout)
{
	return layout->word_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static inline struct elf_symbol elf_read_symbol(const struct binary_layout *layout,
						struct cursor *cursor)
{
	struct elf_symbol symbol = { .name = cursor_u32(cursor) };
	if (layout->word_size == 4) {
		symbol.value = cursor_u32(cursor);
		symbol.size = cursor_u32(cursor);
	}
	const uint8_t info = (uint8_t)cursor_u16(cursor);
	symbol.type = ELF64_ST_TYPE(info);
	symbol.binding = ELF64_ST_BIND(info);
	symbol.section = cursor_u16(cursor);
	if (layout->word_size == 8) {
		symbol.value = cursor_u64(cursor);
		symbol.size = cursor_u64(cursor);
	}
	return symbol;
}

struct elf_relocation {
	uint64_t offset;
	uint64_t addend; /* 0 in an SHT_REL section */
	uint32_t symbol;
	uint32_t type;
};

static inline struct elf_relocation elf_read_relocation(const struct binary_layout *layout,
							bool has_addend, struct cursor *cursor)
{
	const bool wide = layout->word_size == 8;
	struct elf_relocation relocation = { 0 };
	relocation.offset = wide ? cursor_u64(cursor) : cursor_u32(cursor);
	relocation.type = wide ? cursor_u32(cursor) : cursor_u8(cursor);
	relocation.symbol = wide ? cursor_u32(cursor) : (uint32_t)cursor_uint(cursor, 3);
	if (has_addend)
		relocation.addend = wide ? cursor_u64(cursor) : cursor_u32(cursor);
	return relocation;
}
