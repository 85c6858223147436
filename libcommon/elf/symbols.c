#include "libcommon/elf/symbols.h"

#include "libcommon/base/text.h"
#include "libcommon/elf/decompress.h"
#include "libcommon/elf/gopclntab.h"

#include <strings.h>

#define MAX_MINIDEBUGINFO (128 * MIB)

/* Stands after the NUL of a name whose suffix, with one @, was not the default version's. */
#define OLD_VERSION_MARK '\1'
#define VERSION_HIDDEN 0x8000

/* True if any name was marked. */
static bool cut_version_suffixes(char *names, size_t size)
{
	bool marked = false;
	for (char *at = names; (at = memchr(at, '@', size - (size_t)(at - names))); at++) {
		if (!at[1] || strcasecmp(at, "@plt") == 0)
			continue;
		at[0] = '\0';
		at[1] = at[1] == '@' ? '\0' : OLD_VERSION_MARK;
		marked |= at[1] == OLD_VERSION_MARK;
	}
	return marked;
}

static struct error *read_table(struct binary *binary, const struct section *entries,
				const struct section *names, struct arena *arena,
				struct elf_symbols *ret)
{
	AUTO_BUFFER struct buffer text = { 0 };
	vec_reserve(&text, MIN(names->size, 16 * MIB) + 1);
	struct error *error = binary_read_section(binary, names, MAX_SYMBOL_SECTION, &text);
	error = error ?: binary_read_section(binary, entries, MAX_SYMBOL_SECTION, &ret->entries);
	if (error)
		return error;
	ret->has_marks = cut_version_suffixes(buffer_text(&text), text.len);
	ret->names = (const char *)text.data;
	ret->names_size = text.len;
	/* Symbols point into the string table, which saves copying each name. */
	arena->total_size += text.cap;
	vec_push(&arena->blocks, TAKE(text.data));
	return NULL;
}

/* Without section headers, .dynsym is found through PT_DYNAMIC. Its names follow it. */
static struct error *read_dynamic_table(struct binary *binary, struct arena *arena,
					struct elf_symbols *ret)
{
	const struct binary_layout *layout = binary_layout(binary);
	uint8_t bytes[4096];
	const size_t size = MIN(layout->dynamic.file_size, sizeof(bytes));
	if (!binary_read_file(binary, layout->dynamic.file_offset, bytes, size))
		return NULL;
	struct section entries = { .name = ".dynsym" }, names = { .name = ".dynstr" };
	uint64_t others[4] = { 0 };
	for (struct cursor cursor = cursor_make(bytes, size); cursor_left(&cursor);) {
		const uint64_t tag = cursor_uint(&cursor, layout->word_size);
		const uint64_t value = cursor_uint(&cursor, layout->word_size);
		if (tag == DT_SYMTAB)
			entries.elf_vaddr = value;
		else if (tag == DT_STRTAB)
			names.elf_vaddr = value;
		else if (tag == DT_STRSZ)
			names.size = value;
		else if (tag == DT_VERSYM || tag == DT_GNU_HASH || tag == DT_HASH)
			others[tag == DT_VERSYM ? 0 : tag == DT_HASH ? 1 : 2] = value;
	}
	others[3] = names.elf_vaddr;
	entries.size = UINT64_MAX;
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (others[i] > entries.elf_vaddr)
			entries.size = MIN(entries.size, others[i] - entries.elf_vaddr);
	const struct segment *segments = layout->segments.data;
	const size_t count = layout->segments.len;
	if (entries.size == UINT64_MAX || !entries.elf_vaddr ||
	    !segments_to_offset(segments, count, entries.elf_vaddr, &entries.file_offset) ||
	    !segments_to_offset(segments, count, names.elf_vaddr, &names.file_offset))
		return NULL;
	return read_table(binary, &entries, &names, arena, ret);
}

struct error *elf_symbols_read(struct binary *binary, uint32_t type, struct arena *arena,
			       struct elf_symbols *ret)
{
	const struct binary_layout *layout = binary_layout(binary);
	*ret = (struct elf_symbols){ 0 };
	if (!layout->sections.len && type == SHT_DYNSYM)
		return read_dynamic_table(binary, arena, ret);
	vec_for_each(section, &layout->sections) {
		if (section->type != type)
			continue;
		const struct section *names = binary_section_at(binary, section->link);
		return names ? read_table(binary, section, names, arena, ret)
			     : error_format("%.64s has no string table", section->name);
	}
	return NULL;
}

/* Assemblers and linkers leave marks of their own: $x, $d, .L42. */
static bool is_marker(const char *name)
{
	return name[0] == '$' || text_starts_with(name, ".L");
}

/* Fills all but the name. False for a symbol that names neither code nor data. */
static bool convert(const struct binary_layout *layout, const struct elf_symbol *raw,
		    const uint64_t *section_addrs, struct symbol *ret)
{
	const bool is_function = raw->type == STT_FUNC || raw->type == STT_GNU_IFUNC;
	if (raw->section == SHN_UNDEF || raw->section >= SHN_LORESERVE ||
	    !(is_function || raw->type == STT_OBJECT || raw->type == STT_NOTYPE))
		return false;
	*ret = (struct symbol){
		.start = raw->value,
		.size = raw->size,
		.kind = is_function ? SYMBOL_FUNCTION : SYMBOL_DATA,
		.binding = raw->binding == STB_LOCAL  ? BINDING_LOCAL
			   : raw->binding == STB_WEAK ? BINDING_WEAK
						      : BINDING_GLOBAL,
	};
	if (raw->section >= layout->sections.len)
		return !layout->sections.len && raw->size <= UINT64_MAX - raw->value;
	const struct section *section = &layout->sections.data[raw->section];
	const uint64_t base = section_addrs ? section_addrs[raw->section] : section->elf_vaddr;
	const uint64_t within = raw->value - section->elf_vaddr;
	if (!(section->flags & SHF_ALLOC) || within >= section->size || (section_addrs && !base))
		return false;
	ret->start = base + within;
	if (raw->type == STT_NOTYPE && section->flags & SHF_EXECINSTR)
		ret->kind = SYMBOL_FUNCTION;
	ret->unsized = !raw->size;
	ret->size = MIN(raw->size ?: UINT64_MAX, section->size - within);
	ret->size = MIN(ret->size, UINT64_MAX - ret->start);
	return raw->size || ret->kind == SYMBOL_FUNCTION;
}

static bool is_marked_old(const struct elf_symbols *table, const char *name)
{
	const char *end = table->has_marks ? strchr(name, '\0') : NULL;
	return end && end < table->names + table->names_size && end[1] == OLD_VERSION_MARK;
}

/* The table's names must be in the symtab's arena. `versions` has 16 bits a symbol, or is empty. */
static void add_table(const struct binary_layout *layout, const struct elf_symbols *table,
		      struct cursor versions, const uint64_t *section_addrs, struct symtab *symtab)
{
	struct cursor cursor = cursor_make(table->entries.data, table->entries.len);
	const size_t count = table->entries.len / elf_symbol_size(layout);
	for (size_t i = 0; i < count; i++) {
		const struct elf_symbol raw = elf_read_symbol(layout, &cursor);
		const bool is_hidden = cursor_u16(&versions) & VERSION_HIDDEN;
		struct symbol symbol;
		if (!convert(layout, &raw, section_addrs, &symbol))
			continue;
		symbol.name = elf_symbols_name(table, &raw);
		if (!*symbol.name || (raw.type == STT_NOTYPE && is_marker(symbol.name)))
			continue;
		/* A name kept only for old programs, such as cfree, yields to its aliases. */
		if (is_hidden || is_marked_old(table, symbol.name))
			symbol.binding = BINDING_WEAK;
		vec_push(&symtab->symbols, symbol);
	}
}

struct error *binary_read_placed_symbols(struct binary *binary, const uint64_t *section_addrs,
					 struct symtab *symtab)
{
	struct elf_symbols table;
	struct error *error = elf_symbols_read(binary, SHT_SYMTAB, &symtab->names, &table);
	add_table(binary_layout(binary), &table, cursor_make(NULL, 0), section_addrs, symtab);
	buffer_deinit(&table.entries);
	return error;
}

/* .gnu_debugdata is an xz-compressed ELF file with the symbols that .dynsym lacks. */
static struct error *add_minidebuginfo(struct binary *binary, struct symtab *symtab)
{
	const struct section *section = binary_find_section(binary, ".gnu_debugdata");
	if (!section)
		return NULL;
	AUTO_BUFFER struct buffer stored = { 0 };
	AUTO_BUFFER struct buffer file = { 0 };
	struct error *error = binary_read_section(binary, section, MAX_MINIDEBUGINFO, &stored);
	if (error)
		return error;
	if (!decompress(COMPRESSION_XZ, stored.data, stored.len, MAX_MINIDEBUGINFO, &file))
		return error_format(".gnu_debugdata could not be decompressed");
	struct binary *inner = NULL;
	error = binary_open_memory(file.data, file.len, &inner);
	error = error ?: binary_read_placed_symbols(inner, NULL, symtab);
	binary_destroy(inner);
	return error ? error_prefix(error, ".gnu_debugdata") : NULL;
}

static struct error *first_of(struct error *first, struct error *second)
{
	if (!first)
		return second;
	error_destroy(second);
	return first;
}

struct error *binary_read_symbols(struct binary *binary, struct symtab *symtab)
{
	const struct binary_layout *layout = binary_layout(binary);
	struct elf_symbols full, dynamic;
	symtab->may_be_folded = true;
	struct error *error = elf_symbols_read(binary, SHT_SYMTAB, &symtab->names, &full);
	error = first_of(error, elf_symbols_read(binary, SHT_DYNSYM, &symtab->names, &dynamic));
	const struct section *section = binary_find_section(binary, ".gnu.version");
	AUTO_BUFFER struct buffer versions = { 0 };
	if (section)
		error_discard(binary_read_section(binary, section, MAX_SYMBOL_SECTION, &versions));
	add_table(layout, &full, cursor_make(NULL, 0), NULL, symtab);
	add_table(layout, &dynamic, cursor_make(versions.data, versions.len), NULL, symtab);
	plt_add_symbols(binary, &dynamic, &full, symtab);
	go_table_add_symbols(binary, symtab);
	buffer_deinit(&full.entries);
	buffer_deinit(&dynamic.entries);
	return first_of(error, add_minidebuginfo(binary, symtab));
}
