#include "report/symbols/patch_sites.h"

#include "libcommon/base/text.h"

#define MAX_TABLE_SIZE (64 * MIB)
#define MAX_SITES_AT_ONCE 256

/* How a table's entry, in its first field, gives the site. */
enum reference {
	SELF_RELATIVE_32,
	ABSOLUTE_64,
	WHOLE_RANGE, /* it is no table, but the code itself */
};

/* Where two tables list a site, the earlier row names it. */
static const struct site_table {
	enum patch_kind kind;
	enum reference reference;
	uint8_t entry_size;    /* 0 if it depends on the kernel's version */
	uint8_t length_offset; /* of the byte that has the site's length, or 0 */
	const char *section;   /* or the start of the names of several */
	/* A vmlinux merges some sections into others, and marks their bounds. */
	const char *start, *stop;
} tables[] = {
	{ PATCH_FTRACE, ABSOLUTE_64, 8, 0, "__mcount_loc", "__start_mcount_loc",
	  "__stop_mcount_loc" },
	{ PATCH_FTRACE, ABSOLUTE_64, 8, 0, "__patchable_function_entries", NULL, NULL },
	{ PATCH_STATIC_KEY, SELF_RELATIVE_32, 16, 0, "__jump_table", "__start___jump_table",
	  "__stop___jump_table" },
	{ PATCH_STATIC_CALL, SELF_RELATIVE_32, 8, 0, ".static_call_sites",
	  "__start_static_call_sites", "__stop_static_call_sites" },
	{ PATCH_STATIC_CALL, WHOLE_RANGE, 0, 0, ".static_call.text", "__static_call_text_start",
	  "__static_call_text_end" },
	{ PATCH_PARAVIRT, ABSOLUTE_64, 16, 9, ".parainstructions", NULL, NULL },
	{ PATCH_ALTERNATIVE, SELF_RELATIVE_32, 0, 0, ".altinstructions", NULL, NULL },
	{ PATCH_RETURN_THUNK, SELF_RELATIVE_32, 4, 0, ".return_sites", NULL, NULL },
	{ PATCH_RETPOLINE, SELF_RELATIVE_32, 4, 0, ".retpoline_sites", NULL, NULL },
	{ PATCH_ENDBR, SELF_RELATIVE_32, 4, 0, ".ibt_endbr_seal", NULL, NULL },
	{ PATCH_SMP_LOCK, SELF_RELATIVE_32, 4, 0, ".smp_locks", NULL, NULL },
	{ PATCH_RUNTIME_CONSTANT, SELF_RELATIVE_32, 4, 0, "runtime_", NULL, NULL },
	{ PATCH_CALL_THUNK, SELF_RELATIVE_32, 4, 0, ".call_sites", NULL, NULL },
};

/* One table's contents, and where they are. */
struct reading {
	uint32_t row;
	enum arch arch;
	struct buffer bytes;
	uint64_t runtime_addr;
	uint64_t slide; /* still to be added to absolute addresses */
};

static uint64_t site_at(const struct reading *reading, size_t offset)
{
	struct cursor entry =
		cursor_make(reading->bytes.data + offset, reading->bytes.len - offset);
	if (tables[reading->row].reference == ABSOLUTE_64)
		return cursor_u64(&entry) + reading->slide;
	return reading->runtime_addr + offset + (uint64_t)(int64_t)(int32_t)cursor_u32(&entry);
}

/* An alternative ends with its two lengths. At the right size, the second is never the greater. */
static size_t size_of_alternatives(const struct buffer *bytes)
{
	static const size_t sizes[] = { 14, 12, 13, 18 };
	size_t best = 0, best_misfits = SIZE_MAX;
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		size_t misfits = 0;
		for (size_t end = sizes[i]; end <= bytes->len; end += sizes[i])
			misfits += !bytes->data[end - 2] || bytes->data[end - 2] > 128 ||
				   bytes->data[end - 1] > bytes->data[end - 2];
		if (bytes->len % sizes[i] == 0 && misfits < best_misfits) {
			best = sizes[i];
			best_misfits = misfits;
		}
	}
	return best;
}

/* A patch may leave several instructions in the place of one. */
static size_t usual_length(enum patch_kind kind, enum arch arch)
{
	if (arch == ARCH_ARM64)
		return kind == PATCH_FTRACE ? 20 : 4;
	return kind == PATCH_RETURN_THUNK || kind == PATCH_RETPOLINE ? 5 : 1;
}

static void add_sites(const struct reading *reading, struct intervals *sites)
{
	const struct site_table *table = &tables[reading->row];
	if (table->reference == WHOLE_RANGE) {
		intervals_add(sites, reading->runtime_addr, reading->bytes.len, reading->row);
		return;
	}
	const size_t size = table->entry_size ?: size_of_alternatives(&reading->bytes);
	const size_t length_offset = table->entry_size ? table->length_offset : size - 2;
	for (size_t at = 0; size && at + size <= reading->bytes.len; at += size)
		intervals_add(sites, site_at(reading, at),
			      length_offset ? reading->bytes.data[at + length_offset]
					    : usual_length(table->kind, reading->arch),
			      reading->row);
}

/* `module` is NULL for a vmlinux. */
static void add_sections(struct binary *binary, const struct placed_module *module, uint64_t slide,
			 struct intervals *sites)
{
	const struct binary_layout *layout = binary_layout(binary);
	for (size_t i = 0; i < layout->sections.len; i++) {
		const struct section *section = &layout->sections.data[i];
		for (uint32_t row = 0; row < ARRAY_SIZE(tables); row++) {
			if (!text_starts_with(section->name, tables[row].section))
				continue;
			struct reading reading = { row, layout->arch, .slide = slide };
			error_discard(binary_read_section(binary, section, MAX_TABLE_SIZE,
							  &reading.bytes));
			reading.runtime_addr =
				module ? module->section_addrs[i] : section->elf_vaddr + slide;
			if (module)
				placed_module_relocate(module, section, &reading.bytes, NULL);
			add_sites(&reading, sites);
			buffer_deinit(&reading.bytes);
		}
	}
}

void patch_sites_of_kernel(struct binary *vmlinux, const struct object_info *kernel, uint64_t slide,
			   struct intervals *sites)
{
	const char *names[2 * ARRAY_SIZE(tables)];
	uint64_t bounds[ARRAY_SIZE(names)];
	for (size_t row = 0; row < ARRAY_SIZE(tables); row++) {
		names[2 * row] = tables[row].start;
		names[2 * row + 1] = tables[row].stop;
	}
	placement_find_symbols(vmlinux, names, ARRAY_SIZE(names), bounds);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		for (size_t j = 0; names[i] && !bounds[i] && j < kernel->section_count; j++)
			if (strcmp(kernel->sections[j].name, names[i]) == 0)
				bounds[i] = kernel->sections[j].runtime_addr - slide;
	for (uint32_t row = 0; row < ARRAY_SIZE(tables); row++) {
		const uint64_t start = bounds[2 * row], size = bounds[2 * row + 1] - start;
		struct reading reading = { row, binary_layout(vmlinux)->arch,
					   .runtime_addr = start + slide, .slide = slide };
		if (start && size <= MAX_TABLE_SIZE &&
		    binary_read(vmlinux, start, buffer_extend(&reading.bytes, size), size))
			add_sites(&reading, sites);
		buffer_deinit(&reading.bytes);
	}
	add_sections(vmlinux, NULL, slide, sites);
}

void patch_sites_of_module(const struct placed_module *module, struct intervals *sites)
{
	add_sections(module->binary, module, 0, sites);
}

enum patch_kind patch_sites_find(struct intervals *sites, uint64_t runtime_addr, size_t size)
{
	AUTO_VEC u32_vec rows = { 0 };
	intervals_find(sites, runtime_addr, size, MAX_SITES_AT_ONCE, &rows);
	vec_sort(&rows, vec_compare_u32);
	return rows.len ? tables[rows.data[0]].kind : PATCH_UNKNOWN;
}
