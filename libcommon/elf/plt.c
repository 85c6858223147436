/*
 * Names for PLT entries. Every linker lays them out in its own way, so each entry is decoded to
 * find the GOT slot that it jumps through, and named after that slot's relocation.
 */
#include "libcommon/base/hashmap.h"
#include "libcommon/elf/symbols.h"

#define MAX_PLT_SIZE (16 * MIB)
#define MAX_NAME_BYTES (64 * MIB)
#define MAX_RELOCATION_SECTIONS 8

#ifndef R_AARCH64_IRELATIVE /* musl lacks it */
#define R_AARCH64_IRELATIVE 1032
#endif

struct entry {
	uint64_t start;
	uint64_t size;
	uint64_t slot_vaddr;
};

struct plt {
	struct binary *binary;
	const struct binary_layout *layout;
	const struct elf_symbols *dynamic, *full;
	uint64_t got_vaddr;
	VEC(struct entry) entries;
	struct hashmap name_by_slot; /* indexes `names` */
	VEC(const char *) names;     /* NULL until the relocation is found */
	size_t unnamed;
	struct hashmap ifunc_by_vaddr; /* indexes `ifuncs`; filled on first need */
	VEC(const char *) ifuncs;
};

static bool skip_if(struct cursor *code, const char *bytes)
{
	const size_t len = strlen(bytes);
	return cursor_left(code) >= len && memcmp(code->data + code->pos, bytes, len) == 0 &&
	       cursor_bytes(code, len);
}

/* [endbr] [mov $index, reg] [bnd] jmp *slot */
static bool decode_x86(const struct plt *plt, struct cursor *code, struct entry *entry)
{
	const bool wide = plt->layout->word_size == 8;
	skip_if(code, wide ? "\xf3\x0f\x1e\xfa" : "\xf3\x0f\x1e\xfb");
	if (skip_if(code, wide ? "\x41\xbb" : "\xb9"))
		cursor_u32(code);
	skip_if(code, "\xf2");
	const bool from_got = !wide && skip_if(code, "\xff\xa3");
	if (!from_got && !skip_if(code, "\xff\x25"))
		return false;
	const uint32_t operand = cursor_u32(code);
	if (wide)
		entry->slot_vaddr = entry->start + code->pos + (uint64_t)(int64_t)(int32_t)operand;
	else
		entry->slot_vaddr = (uint32_t)(operand + (from_got ? plt->got_vaddr : 0));
	return !code->failed;
}

/* [bti c] adrp x16, page; ldr x17, [x16, offset] */
static bool decode_arm64(const struct plt *plt, struct cursor *code, struct entry *entry)
{
	(void)plt;
	skip_if(code, "\x5f\x24\x03\xd5");
	const uint64_t page = (entry->start + code->pos) & ~UINT64_C(0xfff);
	const uint32_t adrp = cursor_u32(code);
	const uint32_t ldr = cursor_u32(code);
	const uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
	const uint64_t sign = 1 << 20;
	entry->slot_vaddr = page + (((pages ^ sign) - sign) << 12) + (ldr >> 10 & 0xfff) * 8;
	return (adrp & 0x9f00001f) == 0x90000010 && (ldr & 0xffc003ff) == 0xf9400211;
}

static const struct plt_format {
	bool (*decode)(const struct plt *plt, struct cursor *code, struct entry *entry);
	size_t alignment;
	size_t max_entry_size;
	uint32_t irelative;
} formats[ARCH_COUNT] = {
	[ARCH_X86_64] = { decode_x86, 8, 16, R_X86_64_IRELATIVE },
	[ARCH_I386] = { decode_x86, 8, 16, R_386_IRELATIVE },
	[ARCH_ARM64] = { decode_arm64, 4, 24, R_AARCH64_IRELATIVE },
};

static void find_entries(struct plt *plt, const struct section *section)
{
	const struct plt_format *format = &formats[plt->layout->arch];
	AUTO_BUFFER struct buffer bytes = { 0 };
	if (error_discard(binary_read_section(plt->binary, section, MAX_PLT_SIZE, &bytes)))
		return;
	for (size_t at = 0; at < bytes.len; at += format->alignment) {
		struct cursor code = cursor_make(bytes.data + at, bytes.len - at);
		struct entry entry = { .start = section->elf_vaddr + at,
				       .size = MIN(format->max_entry_size, bytes.len - at) };
		if (!format->decode(plt, &code, &entry))
			continue;
		if (plt->entries.len) {
			struct entry *last = &plt->entries.data[plt->entries.len - 1];
			last->size = MIN(last->size, entry.start - last->start);
		}
		vec_push(&plt->entries, entry);
		hashmap_intern(&plt->name_by_slot, entry.slot_vaddr,
			       (uint32_t)plt->name_by_slot.len);
		at += (code.pos - 1) / format->alignment * format->alignment;
	}
}

static void index_ifuncs(struct plt *plt, const struct elf_symbols *table)
{
	for (size_t i = 0; i < table->entries.len / elf_symbol_size(plt->layout); i++) {
		const struct elf_symbol symbol = elf_symbols_at(table, plt->layout, i);
		if (symbol.type != STT_GNU_IFUNC)
			continue;
		const char *name = elf_symbols_name(table, &symbol);
		const uint32_t id = hashmap_intern(&plt->ifunc_by_vaddr, symbol.value,
						   (uint32_t)plt->ifuncs.len);
		if (id == plt->ifuncs.len)
			vec_push(&plt->ifuncs, name);
		/* Among aliases: the public name, and a standard one rather than its BSD twin. */
		const char **best = &plt->ifuncs.data[id];
		if (name[0] != '_' && (**best == '_' || symbol.binding == STB_GLOBAL))
			*best = name;
	}
}

static const char *name_of_ifunc(struct plt *plt, uint64_t resolver_vaddr)
{
	if (!plt->ifuncs.len) {
		vec_push(&plt->ifuncs, "");
		index_ifuncs(plt, plt->full);
		index_ifuncs(plt, plt->dynamic);
	}
	const uint32_t id = hashmap_get(&plt->ifunc_by_vaddr, resolver_vaddr);
	return plt->ifuncs.data[id == NO_ID ? 0 : id];
}

static void name_slots(struct plt *plt, const struct section *section)
{
	AUTO_BUFFER struct buffer bytes = { 0 };
	error_discard(binary_read_section(plt->binary, section, MAX_SYMBOL_SECTION, &bytes));
	const bool has_addend = section->type == SHT_RELA;
	for (struct cursor cursor = cursor_make(bytes.data, bytes.len); cursor_left(&cursor);) {
		struct elf_relocation relocation =
			elf_read_relocation(plt->layout, has_addend, &cursor);
		const bool is_ifunc = relocation.type == formats[plt->layout->arch].irelative;
		if (!is_ifunc && !relocation.symbol)
			continue;
		const uint32_t id = hashmap_get(&plt->name_by_slot, relocation.offset);
		if (id == NO_ID || plt->names.data[id])
			continue;
		if (is_ifunc && !has_addend &&
		    !binary_read(plt->binary, relocation.offset, &relocation.addend,
				 plt->layout->word_size))
			continue;
		const struct elf_symbol symbol =
			elf_symbols_at(plt->dynamic, plt->layout, relocation.symbol);
		plt->names.data[id] = is_ifunc ? name_of_ifunc(plt, relocation.addend)
					       : elf_symbols_name(plt->dynamic, &symbol);
		plt->unnamed--;
	}
}

static void add_named_entries(const struct plt *plt, struct symtab *symtab)
{
	AUTO_BUFFER struct buffer name = { 0 };
	size_t name_bytes = 0;
	vec_for_each(entry, &plt->entries) {
		const char *target =
			plt->names.data[hashmap_get(&plt->name_by_slot, entry->slot_vaddr)];
		if (!target || !*target || name_bytes > MAX_NAME_BYTES)
			continue;
		name.len = 0;
		buffer_put_text(&name, target);
		buffer_put_text(&name, "@plt");
		name_bytes += name.len;
		symtab_add(symtab, &(struct symbol){ .start = entry->start,
						     .size = entry->size,
						     .name = buffer_text(&name),
						     .binding = BINDING_GLOBAL });
	}
}

void plt_add_symbols(struct binary *binary, const struct elf_symbols *dynamic,
		     const struct elf_symbols *full, struct symtab *symtab)
{
	static const char *const sections[] = { ".plt", ".plt.got", ".plt.sec", ".plt.bnd",
						".iplt" };
	struct plt plt = { binary, binary_layout(binary), .dynamic = dynamic, .full = full };
	if (!formats[plt.layout->arch].decode)
		return;
	const struct section *got =
		binary_find_section(binary, ".got.plt") ?: binary_find_section(binary, ".got");
	plt.got_vaddr = got ? got->elf_vaddr : 0;
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		const struct section *section = binary_find_section(binary, sections[i]);
		if (section)
			find_entries(&plt, section);
	}
	plt.unnamed = plt.name_by_slot.len;
	vec_resize(&plt.names, plt.unnamed);
	/* Backwards, since .rela.plt comes last and may spare us the much larger .rela.dyn. */
	size_t budget = MAX_RELOCATION_SECTIONS;
	for (size_t i = plt.layout->sections.len; i-- && plt.unnamed && budget;) {
		const struct section *section = &plt.layout->sections.data[i];
		if ((section->type == SHT_RELA || section->type == SHT_REL) &&
		    section->flags & SHF_ALLOC) {
			name_slots(&plt, section);
			budget--;
		}
	}
	add_named_entries(&plt, symtab);
	vec_deinit(&plt.entries);
	vec_deinit(&plt.names);
	vec_deinit(&plt.ifuncs);
	hashmap_deinit(&plt.name_by_slot);
	hashmap_deinit(&plt.ifunc_by_vaddr);
}
