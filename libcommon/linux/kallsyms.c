#include "libcommon/linux/kallsyms.h"

#include "libcommon/base/strpool.h"
#include "libcommon/base/text.h"
#include "libcommon/linux/lines.h"

/* The smallest page, and so the most that surely follows a symbol in its own allocation. */
#define PAGE_BYTES UINT64_C(4096)
/* A longer gap to the next symbol is no function or variable, but a hole. */
#define MAX_SYMBOL_SIZE (UINT64_C(1) << 20)

enum {
	MAX_NAME_SIZE = 1024,
	SHORT_LINE_SIZE = 32,
};

enum mark {
	MARK_TEXT,
	MARK_TEXT_END,
	MARK_BOOT_TEXT,
	MARK_BOOT_TEXT_END,
	MARK_SCHED_TEXT,
	MARK_SCHED_TEXT_END,
	MARK_DATA,
	MARK_SEALED_DATA,
	MARK_SEALED_DATA_END,
	MARK_PER_CPU,
	MARK_PER_CPU_END,
	MARK_FIRST_OF_PATCHES,
	MARK_COUNT = MARK_FIRST_OF_PATCHES + 8,
};

static const char *const mark_names[MARK_COUNT] = {
	"_stext",
	"_etext",
	"_sinittext",
	"_einittext",
	"__sched_text_start",
	"__sched_text_end",
	"_sdata",
	"__start_ro_after_init",
	"__end_ro_after_init",
	"__per_cpu_start",
	"__per_cpu_end",
	"__start_mcount_loc",
	"__stop_mcount_loc",
	"__start___jump_table",
	"__stop___jump_table",
	"__start_static_call_sites",
	"__stop_static_call_sites",
	"__static_call_text_start",
	"__static_call_text_end",
};

struct entry {
	uint64_t addr;
	const char *name;
	uint16_t name_len;
	char type;
	uint32_t unit;
};

struct parser {
	VEC(struct entry) entries;
	kernel_unit_vec units;
	struct strpool module_names;
	struct hashmap unit_by_module;
	uint64_t marks[MARK_COUNT]; /* 0 for those that the kernel lacks */
};

static struct kernel_unit *create_empty(enum object_kind kind, struct span name)
{
	struct kernel_unit *unit = xcalloc(1, sizeof(*unit));
	unit->kind = kind;
	unit->name = xstrndup(name.text, name.len);
	return unit;
}

struct kernel_unit *kernel_unit_create(enum object_kind kind, const char *name,
				       uint64_t runtime_addr, uint64_t size)
{
	struct kernel_unit *unit = create_empty(kind, (struct span){ name, strlen(name) });
	symtab_add(&unit->symtab,
		   &(struct symbol){ .start = runtime_addr, .size = size, .name = name });
	symtab_freeze(&unit->symtab);
	address_space_map(&unit->text,
			  (struct mapping){ runtime_addr, runtime_addr + size, runtime_addr, 0 });
	return unit;
}

void kernel_unit_destroy(struct kernel_unit *unit)
{
	if (!unit)
		return;
	free(unit->name);
	vec_deinit(&unit->bounds);
	symtab_deinit(&unit->symtab);
	address_space_deinit(&unit->text);
	free(unit);
}

void kernel_unit_describe(const struct kernel_unit *unit, struct object_info *info)
{
	info->kind = unit->kind;
	info->path = unit->name;
	info->runtime_addr = info->size = 0;
	if (unit->bounds.len) {
		info->sections = unit->bounds.data;
		info->section_count = unit->bounds.len;
	}
	/* The largest range: a module that is still starting has a second one, for its init code.
	 */
	vec_for_each(range, &unit->text.mappings) {
		if (range->end - range->start > info->size) {
			info->runtime_addr = range->start;
			info->size = range->end - range->start;
		}
	}
}

bool kallsyms_is_padding(const char *name)
{
	return text_starts_with(name, "__pfx_") || text_starts_with(name, "__cfi_");
}

static uint32_t unit_for(struct parser *parser, struct span name, struct span tag)
{
	const uint32_t fresh = (uint32_t)parser->units.len;
	if (tag.len < 3 || tag.text[0] != '[')
		return 0;
	const struct span owner = { tag.text + 1, tag.len - 2 };
	const bool is_bpf = span_equals(owner, "bpf");
	if (is_bpf || span_starts_with(owner, "__builtin__")) {
		vec_push(&parser->units,
			 create_empty(is_bpf ? OBJECT_BPF : OBJECT_TRAMPOLINE, name));
		return fresh;
	}
	const str_id module = strpool_add_len(&parser->module_names, owner.text, owner.len);
	const uint32_t unit = hashmap_intern(&parser->unit_by_module, module, fresh);
	if (unit == fresh)
		vec_push(&parser->units, create_empty(OBJECT_MODULE, owner));
	return unit;
}

static void parse_line(struct parser *parser, struct cursor *line, bool skip_kernel)
{
	if (skip_kernel && (!line->size || line->data[line->size - 1] != ']'))
		return;
	const uint64_t addr = lines_number(line, 16);
	const struct span type = lines_word(line), name = lines_word(line);
	/* $x, $d and .L are the assembler's marks. */
	if (line->failed || type.len != 1 || !name.len || name.len >= MAX_NAME_SIZE ||
	    name.text[0] == '$' || span_starts_with(name, ".L"))
		return;
	/* A is a constant, or the offset of a per-CPU variable. Else 0 is a hidden address. */
	if ((type.text[0] | 0x20) == 'a'
		    ? addr >= KALLSYMS_PER_CPU_LIMIT ||
			      (!addr && !span_equals(name, "fixed_percpu_data"))
		    : !addr)
		return;
	const uint32_t unit = unit_for(parser, name, lines_word(line));
	const bool may_be_mark = !unit && name.text[0] == '_' && !span_starts_with(name, "__pfx_");
	for (enum mark mark = 0; may_be_mark && mark < MARK_COUNT; mark++)
		if (name.len > 3 && name.text[3] == mark_names[mark][3] &&
		    span_equals(name, mark_names[mark]))
			parser->marks[mark] = addr;
	vec_push(&parser->entries,
		 (struct entry){ addr, name.text, (uint16_t)name.len, type.text[0], unit });
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;
	return COMPARE(a->addr, b->addr) ?: COMPARE(a->name, b->name);
}

/* The kernel's own symbols come first and in order, so sort the rest alone and merge. */
static void sort_entries(struct parser *parser)
{
	struct entry *entries = parser->entries.data;
	size_t head = MIN(parser->entries.len, (size_t)1);
	while (head < parser->entries.len && entries[head - 1].addr <= entries[head].addr)
		head++;
	size_t tail = parser->entries.len - head;
	if (!tail)
		return;
	AUTO_FREE struct entry *rest = xmemdup(entries + head, tail * sizeof(*rest));
	qsort(rest, tail, sizeof(*rest), compare_entries);
	for (size_t out = parser->entries.len; tail;)
		entries[--out] = head && entries[head - 1].addr > rest[tail - 1].addr
					 ? entries[--head]
					 : rest[--tail];
}

/* The linker's marks for the bounds of a section share their address with real functions. */
static bool is_section_mark(const char *name)
{
	if (name[0] != '_')
		return false;
	static const char *const marks[] = { "_text",
					     "_stext",
					     "_etext",
					     "_sinittext",
					     "_einittext",
					     "__indirect_thunk_start",
					     "__indirect_thunk_end" };
	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		if (name[1] == marks[i][1] && strcmp(name, marks[i]) == 0)
			return true;
	return text_ends_with(name, "text_start") || text_ends_with(name, "text_end");
}

static bool is_bound_of_data(const char *name)
{
	return name[0] == '_' &&
	       (text_starts_with_any(name, "__start_ __stop_ __end_ _sdata _edata") ||
		strcmp(name, "_end") == 0 || text_ends_with(name, "_start") ||
		text_ends_with(name, "_end") || text_ends_with(name, "_stop") ||
		text_ends_with(name, "_begin"));
}

static bool is_between(const struct parser *parser, uint64_t addr, enum mark start)
{
	return addr >= parser->marks[start] && addr < parser->marks[start + 1];
}

/*
 * kallsyms has no sizes. Every variable has a symbol, and so ends no later than the next. But among
 * constants lie strings and tables without one, so a constant is sure of only its first byte.
 */
static bool holds_all_up_to_next(const struct parser *parser, const struct entry *entry)
{
	if (entry->unit)
		return (entry->type | 0x20) != 'r';
	return (parser->marks[MARK_DATA] && entry->addr >= parser->marks[MARK_DATA]) ||
	       is_between(parser, entry->addr, MARK_SEALED_DATA) ||
	       is_between(parser, entry->addr, MARK_PER_CPU);
}

static void add_symbol(struct parser *parser, const struct entry *entry, uint64_t end)
{
	char name[MAX_NAME_SIZE];
	memcpy(name, entry->name, entry->name_len);
	name[entry->name_len] = '\0';
	const char type = (char)(entry->type | 0x20);
	const bool is_boot_code = entry->addr >= parser->marks[MARK_BOOT_TEXT] &&
				  entry->addr < parser->marks[MARK_BOOT_TEXT_END];
	const bool outside_text =
		!entry->unit && !is_boot_code &&
		(entry->addr < parser->marks[MARK_TEXT] ||
		 (parser->marks[MARK_TEXT_END] && entry->addr >= parser->marks[MARK_TEXT_END]));
	const bool is_code =
		(type == 't' || type == 'w') && !outside_text && !is_section_mark(name);
	struct symbol symbol = {
		.start = entry->addr,
		.size = end - entry->addr,
		.name = name,
		.kind = is_code ? SYMBOL_FUNCTION : SYMBOL_DATA,
		.binding = entry->type == type ? BINDING_LOCAL : BINDING_GLOBAL,
	};
	/* A system call without arguments is one function under both its __x64_ and __ia32_ names.
	 */
	if (type == 'w' || text_starts_with(name, "__ia32_"))
		symbol.binding = BINDING_WEAK;
	if (type == 'a' && !entry->unit && !is_between(parser, entry->addr, MARK_PER_CPU))
		return;
	/* A variable can have a second name, under which the compiler takes it for a constant. */
	if (!is_code && (is_bound_of_data(name) || text_starts_with(name, "const_")))
		symbol.binding = BINDING_WEAK;
	if (!is_code && (is_bound_of_data(name) || !holds_all_up_to_next(parser, entry)))
		symbol.size = 1;
	struct kernel_unit *unit = parser->units.data[entry->unit];
	symtab_add(&unit->symtab, &symbol);
	if (is_code && entry->unit)
		address_space_map(&unit->text,
				  (struct mapping){ entry->addr, end, entry->addr, 0 });
}

static void add_symbols(struct parser *parser)
{
	const struct entry *entries = parser->entries.data;
	const size_t count = parser->entries.len;
	size_t kernel_count = 0;
	for (size_t i = 0; i < count; i++)
		kernel_count += !entries[i].unit;
	vec_reserve(&parser->units.data[0]->symtab.symbols, kernel_count);
	for (size_t i = 0, next = 0; i < count; i++) {
		while (next < count && entries[next].addr <= entries[i].addr)
			next++;
		const uint64_t addr = entries[i].addr;
		uint64_t end = (addr | (PAGE_BYTES - 1)) + 1 ?: UINT64_MAX;
		if (next < count &&
		    (entries[next].addr < end || (entries[next].unit == entries[i].unit &&
						  entries[next].addr - addr <= MAX_SYMBOL_SIZE)))
			end = entries[next].addr;
		add_symbol(parser, &entries[i], end);
	}
}

static void set_kernel_text(struct parser *parser)
{
	struct kernel_unit *kernel = parser->units.data[0];
	uint64_t end = parser->marks[MARK_TEXT_END];
	if (!end)
		vec_for_each(symbol, &kernel->symtab.symbols)
			if (symbol->kind == SYMBOL_FUNCTION &&
			    (!parser->marks[MARK_BOOT_TEXT] ||
			     symbol->start < parser->marks[MARK_BOOT_TEXT]))
				end = symbol->start + symbol->size;
	if (!parser->marks[MARK_TEXT])
		return;
	kernel->sched_text.start = parser->marks[MARK_SCHED_TEXT];
	kernel->sched_text.end = parser->marks[MARK_SCHED_TEXT_END];
	for (enum mark mark = MARK_FIRST_OF_PATCHES; mark < MARK_COUNT; mark++)
		if (parser->marks[mark])
			vec_push(&kernel->bounds,
				 (struct module_section){ mark_names[mark], parser->marks[mark] });
	kernel->boot_text =
		(struct mapping){ parser->marks[MARK_BOOT_TEXT],
				  parser->marks[MARK_BOOT_TEXT] ? parser->marks[MARK_BOOT_TEXT_END]
								: 0,
				  parser->marks[MARK_BOOT_TEXT], 0 };
	address_space_map(&kernel->text, (struct mapping){ parser->marks[MARK_TEXT], end,
							   parser->marks[MARK_TEXT], 0 });
}

void kallsyms_parse(const void *text, size_t size, bool skip_kernel, kernel_unit_vec *out)
{
	struct parser parser = { 0 };
	vec_push(&parser.units, create_empty(OBJECT_KERNEL, (struct span){ "", 0 }));
	/* Growing step by step would touch twice the memory. */
	vec_reserve(&parser.entries, skip_kernel ? 0 : size / SHORT_LINE_SIZE);
	struct cursor in = cursor_make(text, size);
	for (struct cursor line; lines_next(&in, &line);)
		parse_line(&parser, &line, skip_kernel);
	sort_entries(&parser);
	add_symbols(&parser);
	vec_for_each(unit, &parser.units)
		symtab_freeze(&(*unit)->symtab);
	set_kernel_text(&parser);
	vec_for_each(unit, &parser.units) {
		if ((*unit)->text.mappings.len)
			vec_push(out, *unit);
		else
			kernel_unit_destroy(*unit);
	}
	vec_deinit(&parser.entries);
	vec_deinit(&parser.units);
	strpool_deinit(&parser.module_names);
	hashmap_deinit(&parser.unit_by_module);
}
