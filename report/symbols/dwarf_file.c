#include "report/symbols/dwarf_file.h"

#include "libcommon/base/radix.h"
#include "libcommon/base/text.h"
#include "libcommon/elf/sections.h"
#include "report/symbols/dwarf_sections.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <limits.h>
#include <unistd.h>

#define MAX_NESTING 512

/* A function, or a call that was inlined. */
struct scope {
	Dwarf_Die die;
	uint32_t caller;	  /* the scope that a call lies in; NO_ID for a function */
	struct source_line place; /* a call's function, and where it is made; NULLs until needed */
	bool has_calls;
	struct intervals call_ranges; /* of the calls directly in it */
};

/* gcc defines nearly all functions at the top of a unit, and other compilers in its namespaces. */
enum thoroughness {
	SEARCHED_NOTHING,
	SEARCHED_TOP,
	SEARCHED_NAMESPACES,
	SEARCHED_EVERYTHING,
};

struct unit {
	Dwarf_Off offset;
	bool is_open, is_usable;
	Dwarf_Die die; /* of the split unit, if there is one */
	struct line_table lines;
	enum thoroughness searched;
	struct intervals function_ranges;
	VEC(Dwarf_Die) namespaces; /* at the top */
};

struct dwarf_file {
	struct image *image;
	struct dwarf_sections own, shared;
	VEC(struct unit) units;
	struct hashmap unit_by_offset;
	struct intervals unit_ranges;
	bool has_all_units;
	bool has_missed_split_unit;
	char *package; /* the .dwp that lies beside it, or NULL */
	VEC(struct scope) scopes;
	struct strpool paths;
	VEC(struct source_line) chain;
};

static void add_range(const struct dwarf_file *file, struct intervals *ranges, uint64_t start,
		      uint64_t end, uint32_t id)
{
	if (start >= file->own.for_lines.lowest_code_vaddr && start < end)
		intervals_add(ranges, start, end - start, id);
}

/* False if the entry has no code. */
static bool add_ranges(const struct dwarf_file *file, Dwarf_Die *die, struct intervals *ranges,
		       size_t id)
{
	const size_t before = ranges->items.len;
	if (!dwarf_hasattr(die, DW_AT_ranges) && !dwarf_hasattr(die, DW_AT_low_pc))
		return false;
	Dwarf_Addr base, start, end;
	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
		add_range(file, ranges, start, end, (uint32_t)id);
	return ranges->items.len > before;
}

static uint32_t intern_unit(struct dwarf_file *file, Dwarf_Off offset)
{
	const uint32_t id =
		hashmap_intern(&file->unit_by_offset, offset, (uint32_t)file->units.len);
	if (id == file->units.len)
		vec_push(&file->units, (struct unit){ .offset = offset });
	return id;
}

struct listed_range {
	uint64_t offset;
	uint64_t start;
	uint64_t size;
};

static void index_listed_units(struct dwarf_file *file)
{
	Dwarf_Aranges *list;
	size_t count;
	if (dwarf_getaranges(file->own.dwarf, &list, &count))
		return;
	/* Units are numbered in the file's order: where they share a function, the first one's was
	 * kept. */
	AUTO_VEC VEC(struct listed_range) ranges = { 0 };
	vec_resize(&ranges, count);
	for (size_t i = 0; i < count; i++)
		dwarf_getarangeinfo(dwarf_onearange(list, i), &ranges.data[i].start,
				    &ranges.data[i].size, &ranges.data[i].offset);
	vec_radix_sort(&ranges);
	vec_for_each(range, &ranges)
		add_range(file, &file->unit_ranges, range->start, range->start + range->size,
			  intern_unit(file, range->offset));
}

/* clang lists none of its units in .debug_aranges. */
static void index_other_units(struct dwarf_file *file)
{
	file->has_all_units = true;
	Dwarf_Die die;
	uint8_t type;
	for (Dwarf_CU *unit = NULL;
	     !dwarf_get_units(file->own.dwarf, unit, &unit, NULL, &type, &die, NULL);)
		if ((type == DW_UT_compile || type == DW_UT_skeleton) &&
		    hashmap_get(&file->unit_by_offset, dwarf_dieoffset(&die)) == NO_ID)
			add_ranges(file, &die, &file->unit_ranges,
				   intern_unit(file, dwarf_dieoffset(&die)));
}

/* libdw checks where a text starts, but not that it ends. */
static const char *text_of(const struct dwarf_file *file, Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	const char *text = dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
	const bool is_cut = text && (dwarf_sections_cut_text(&file->own, text) ||
				     dwarf_sections_cut_text(&file->shared, text));
	return is_cut ? NULL : text;
}

static uint64_t number_of(Dwarf_Die *die, unsigned name, uint64_t fallback)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;
	return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) ? fallback : number;
}

static bool libdw_reads_packages(void)
{
	return strverscmp(dwfl_version(NULL), "0.191") >= 0;
}

static void warn_of_split_unit(const struct dwarf_file *file, Dwarf_Die *skeleton)
{
	struct image *image = file->image;
	const char *dwo = text_of(file, skeleton, DW_AT_dwo_name)
				  ?: text_of(file, skeleton, DW_AT_GNU_dwo_name) ?: "a .dwo file";
	if (!file->package)
		catalog_warn(image->catalog, image,
			     "put the .dwo files of that build, or their .dwp, beside the binary",
			     "%s has no source lines: %s is missing, or of another build",
			     image->info.path, dwo);
	else if (!libdw_reads_packages())
		catalog_warn(image->catalog, image,
			     "build krep with elfutils 0.191 or later, or keep the .dwo files",
			     "%s has source lines but may lack inlined frames: elfutils %s cannot "
			     "read %s",
			     image->info.path, dwfl_version(NULL), file->package);
	else
		catalog_warn(image->catalog, image,
			     "put that build's .dwp beside the file with the DWARF, under that "
			     "file's name plus .dwp",
			     "%s has source lines but may lack inlined frames: %s was not read "
			     "from %s",
			     image->info.path, dwo, file->package);
}

static void open_unit(struct dwarf_file *file, struct unit *unit)
{
	unit->is_open = true;
	Dwarf_Die die;
	uint8_t type;
	if (!dwarf_offdie(file->own.dwarf, unit->offset, &die) ||
	    dwarf_cu_info(die.cu, NULL, &type, NULL, &unit->die, NULL, NULL, NULL))
		return;
	if (type == DW_UT_skeleton && !unit->die.addr) {
		if (!file->has_missed_split_unit)
			warn_of_split_unit(file, &die);
		file->has_missed_split_unit = true;
		if (!file->package)
			return;
	}
	/* A skeleton has the lines, and with -fsplit-dwarf-inlining the inlined calls too. */
	if (type != DW_UT_skeleton || !unit->die.addr)
		unit->die = die;
	line_table_init(&unit->lines, &file->own.for_lines,
			number_of(&die, DW_AT_stmt_list, UINT64_MAX),
			text_of(file, &die, DW_AT_comp_dir));
	unit->is_usable = true;
}

static struct unit *find_unit(struct dwarf_file *file, uint64_t elf_vaddr)
{
	uint32_t id = intervals_lowest(&file->unit_ranges, elf_vaddr);
	if (id == NO_ID && !file->has_all_units) {
		index_other_units(file);
		id = intervals_lowest(&file->unit_ranges, elf_vaddr);
	}
	if (id == NO_ID)
		return NULL;
	struct unit *unit = &file->units.data[id];
	if (!unit->is_open)
		open_unit(file, unit);
	return unit->is_usable ? unit : NULL;
}

static bool may_hold_functions(int tag, enum thoroughness thoroughness)
{
	if (tag == DW_TAG_namespace || tag == DW_TAG_module)
		return true;
	return thoroughness == SEARCHED_EVERYTHING &&
	       (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
		tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
		tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type ||
		tag == DW_TAG_inlined_subroutine);
}

static void index_functions(struct dwarf_file *file, struct unit *unit, Dwarf_Die *parent,
			    unsigned depth)
{
	Dwarf_Die die;
	for (int end = dwarf_child(parent, &die); !end; end = dwarf_siblingof(&die, &die)) {
		const int tag = dwarf_tag(&die);
		if (tag == DW_TAG_subprogram &&
		    add_ranges(file, &die, &unit->function_ranges, file->scopes.len))
			vec_push(&file->scopes, (struct scope){ die, .caller = NO_ID });
		if (depth == MAX_NESTING || !may_hold_functions(tag, unit->searched))
			continue;
		if (unit->searched == SEARCHED_TOP)
			vec_push(&unit->namespaces, die);
		else
			index_functions(file, unit, &die, depth + 1);
	}
}

static uint32_t find_function(struct dwarf_file *file, struct unit *unit, uint64_t elf_vaddr)
{
	for (;;) {
		const uint32_t id = intervals_lowest(&unit->function_ranges, elf_vaddr);
		if (id != NO_ID || unit->searched == SEARCHED_EVERYTHING)
			return id;
		if (++unit->searched != SEARCHED_NAMESPACES) {
			index_functions(file, unit, &unit->die, 0);
			continue;
		}
		vec_for_each(die, &unit->namespaces)
			index_functions(file, unit, die, 1);
	}
}

static void index_calls(struct dwarf_file *file, uint32_t caller, Dwarf_Die parent, unsigned depth)
{
	Dwarf_Die die;
	for (int end = dwarf_child(&parent, &die); !end; end = dwarf_siblingof(&die, &die)) {
		const int tag = dwarf_tag(&die);
		const bool is_block = tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
				      tag == DW_TAG_catch_block;
		if (is_block && depth < MAX_NESTING)
			index_calls(file, caller, die, depth + 1);
		else if (tag == DW_TAG_inlined_subroutine &&
			 add_ranges(file, &die, &file->scopes.data[caller].call_ranges,
				    file->scopes.len))
			vec_push(&file->scopes, (struct scope){ die, .caller = caller });
	}
}

/* The innermost scope at the address, or NO_ID. */
static uint32_t find_scope(struct dwarf_file *file, struct unit *unit, uint64_t elf_vaddr)
{
	uint32_t id = NO_ID, inner = find_function(file, unit, elf_vaddr);
	for (unsigned depth = 0; inner != NO_ID && depth < MAX_NESTING; depth++) {
		id = inner;
		if (!file->scopes.data[id].has_calls)
			index_calls(file, id, file->scopes.data[id].die, 0);
		file->scopes.data[id].has_calls = true;
		inner = intervals_highest(&file->scopes.data[id].call_ranges, elf_vaddr);
	}
	return id;
}

static void describe_call(struct dwarf_file *file, struct unit *unit, struct scope *call)
{
	Dwarf_Die *die = &call->die;
	const char *name = text_of(file, die, DW_AT_linkage_name)
				   ?: text_of(file, die, DW_AT_MIPS_linkage_name);
	call->place = (struct source_line){
		.function = name ?: text_of(file, die, DW_AT_name) ?: "",
		.file = line_table_path(&unit->lines, number_of(die, DW_AT_call_file, UINT64_MAX),
					&file->paths),
		.line = (uint32_t)number_of(die, DW_AT_call_line, 0),
	};
}

size_t dwarf_file_find_lines(struct dwarf_file *file, uint64_t elf_vaddr,
			     const struct source_line **ret_chain)
{
	struct unit *unit = find_unit(file, elf_vaddr);
	if (!unit)
		return 0;
	const struct line_row *row = line_table_find(&unit->lines, elf_vaddr);
	struct source_line level = { "", "", 0 };
	if (row)
		level = (struct source_line){
			"", line_table_path(&unit->lines, row->file, &file->paths), row->line
		};
	file->chain.len = 0;
	for (uint32_t id = find_scope(file, unit, elf_vaddr);
	     id != NO_ID && file->scopes.data[id].caller != NO_ID;) {
		struct scope *call = &file->scopes.data[id];
		if (!call->place.function)
			describe_call(file, unit, call);
		level.function = call->place.function;
		vec_push(&file->chain, level);
		level = (struct source_line){ "", call->place.file, call->place.line };
		id = call->caller;
	}
	if (row || file->chain.len)
		vec_push(&file->chain, level);
	*ret_chain = file->chain.data;
	return file->chain.len;
}

/* dwz moves what several debug files have in common into one more. */
static struct error *attach_shared_file(struct dwarf_file *file, const struct found_file *found)
{
	const struct section *section = binary_find_section(found->binary, ".gnu_debugaltlink");
	AUTO_BUFFER struct buffer bytes = { 0 };
	if (!section)
		return NULL;
	error_discard(binary_read_section(found->binary, section, PATH_MAX, &bytes));
	struct cursor cursor = cursor_make(bytes.data, bytes.len);
	const char *link = cursor_string(&cursor);
	struct build_id id = { .size = (uint8_t)MIN(cursor_left(&cursor), BUILD_ID_MAX) };
	memcpy(id.bytes, cursor.data + cursor.pos, id.size);
	CLEANUP(found_file_deinit)
	struct found_file shared = search_shared_debug_file(file->image, found->path, link, &id);
	if (!shared.path)
		return error_format("its shared part, %s, is missing or of another build", link);
	const struct object_info unplaced = { .kind = OBJECT_BINARY };
	struct error *error = dwarf_sections_init(&file->shared, &shared, &unplaced);
	if (file->shared.dwarf)
		dwarf_setalt(file->own.dwarf, file->shared.dwarf);
	return error;
}

/* Of FILE.debug, it may also be FILE.dwp. */
static char *find_package(const char *debug_path)
{
	AUTO_FREE char *real_path = realpath(debug_path, NULL);
	const char *path = real_path ?: debug_path;
	const size_t cuts[] = { 0, text_ends_with(path, ".debug") ? strlen(".debug") : 0 };
	for (size_t i = 0; i < ARRAY_SIZE(cuts); i++) {
		AUTO_FREE char *package =
			xasprintf("%.*s.dwp", (int)(strlen(path) - cuts[i]), path);
		if (!access(package, R_OK))
			return TAKE(package);
	}
	return NULL;
}

struct dwarf_file *dwarf_file_open(struct image *image, const struct found_file *found)
{
	if (!found->binary || !binary_find_section(found->binary, ".debug_info"))
		return NULL;
	progress_update(image->catalog->options.progress, "reading %s", text_basename(found->path));
	struct dwarf_file *file = xcalloc(1, sizeof(*file));
	file->image = image;
	file->package = find_package(found->path);
	struct error *error = dwarf_sections_init(&file->own, found, &image->info);
	if (!error && !file->own.dwarf)
		error = error_format("%s", dwarf_errmsg(-1));
	error = error ?: attach_shared_file(file, found);
	if (error) {
		catalog_warn(image->catalog, image,
			     "put whole debug files of that build under --debug-dir",
			     "%s gives no source lines: %s", found->path, error->message);
		error_destroy(error);
		dwarf_file_destroy(file);
		return NULL;
	}
	index_listed_units(file);
	return file;
}

void dwarf_file_destroy(struct dwarf_file *file)
{
	if (!file)
		return;
	vec_for_each(unit, &file->units) {
		line_table_deinit(&unit->lines);
		intervals_deinit(&unit->function_ranges);
		vec_deinit(&unit->namespaces);
	}
	vec_for_each(scope, &file->scopes)
		intervals_deinit(&scope->call_ranges);
	vec_deinit(&file->units);
	vec_deinit(&file->scopes);
	vec_deinit(&file->chain);
	hashmap_deinit(&file->unit_by_offset);
	intervals_deinit(&file->unit_ranges);
	strpool_deinit(&file->paths);
	dwarf_sections_deinit(&file->own);
	dwarf_sections_deinit(&file->shared);
	free(file->package);
	free(file);
}

bool dwarf_file_names_source(const struct dwarf_file *file, const char *path)
{
	return strpool_find(&file->paths, path) != NO_ID;
}
