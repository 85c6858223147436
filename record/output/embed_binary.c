/* Stores the symbols, code and CFI of a user binary. */
#include "libcommon/base/radix.h"
#include "record/code/code_references.h"
#include "record/code/user_binary.h"
#include "record/output/embed_state.h"

#define MAX_FUNCTION_SIZE (4 * MIB)

enum {
	RECENT_TARGETS = 1021
};

struct pass {
	struct embed *embed;
	struct embedded *embedded;
	struct user_binary *binary;
	const struct symtab *symtab;
	VEC(struct code_range) to_read;
	const struct symbol *scanned; /* the function whose references are being followed */
	struct symbol nameless;	      /* the last function that only CFI told of */
	/* Most calls go to a few functions, so this spares most searches. */
	struct recent_target {
		uint64_t elf_vaddr;
		const struct symbol *symbol;
	} recent[RECENT_TARGETS];
};

static void want_code(struct pass *pass, const struct symbol *function, bool is_leaf)
{
	struct embed *embed = pass->embed;
	const uint32_t flags = hashmap_get(&pass->embedded->done, function->start);
	if (embed->options.settings->embed != EMBED_CODE || (flags != NO_ID && flags & DONE_CODE) ||
	    function->size > MAX_FUNCTION_SIZE ||
	    !embed_charge_code(embed, function->size, is_leaf))
		return;
	embed_claim(pass->embedded, function->start, DONE_CODE);
	vec_push(&pass->to_read, (struct code_range){ function->start, function->size });
}

static const struct symbol *find_nameless(struct pass *pass, uint64_t elf_vaddr)
{
	struct symbol *last = &pass->nameless;
	if (elf_vaddr - last->start < last->size)
		return last;
	struct unwind_table *table = user_binary_table(pass->binary);
	return table && unwind_table_find_function(table, elf_vaddr, &last->start, &last->size)
		       ? last
		       : NULL;
}

/* The function at a frame's address, unless its code is stored. Borrowed until the next call. */
static const struct symbol *find_new_function(struct pass *pass, uint64_t file_offset)
{
	const struct object_info *info = &pass->embedded->object->info;
	uint64_t elf_vaddr;
	if (!segments_to_vaddr(info->segments, info->segment_count, file_offset, &elf_vaddr))
		return NULL;
	const struct symbol *function = symtab_find(pass->symtab, elf_vaddr);
	if (!function || function->kind != SYMBOL_FUNCTION)
		function = find_nameless(pass, elf_vaddr);
	if (!function)
		return NULL;
	const uint32_t flags = hashmap_get(&pass->embedded->done, function->start);
	return flags != NO_ID && flags & DONE_CODE ? NULL : function;
}

static void add_function_at(struct pass *pass, struct wanted_addr wanted)
{
	const struct symbol *function = find_new_function(pass, wanted.addr);
	if (!function)
		return;
	embed_put_symbol(pass->embed, pass->embedded, function);
	want_code(pass, function, wanted.is_leaf);
	const struct symbol *hot = pass->embed->options.settings->embed == EMBED_CODE
					   ? references_find_hot_part(pass->symtab, function)
					   : NULL;
	if (hot) {
		embed_put_symbol(pass->embed, pass->embedded, hot);
		want_code(pass, hot, false);
	}
}

/*
 * Most frames are in functions that are stored already, and in the order of their addresses the
 * searches for those stay in the cache. The rest get the budget in the order in which they came.
 */
static void add_wanted_functions(struct pass *pass)
{
	const struct embedded *embedded = pass->embedded;
	AUTO_VEC VEC(struct place {
		uint64_t addr;
		size_t index;
	}) places = { 0 };
	vec_reserve(&places, embedded->wanted.len);
	for (size_t i = 0; i < embedded->wanted.len; i++)
		vec_push(&places, (struct place){ embedded->wanted.data[i].addr, i });
	vec_radix_sort(&places);
	AUTO_FREE bool *is_new = xcalloc(places.len, sizeof(*is_new));
	for (size_t i = 0; i < places.len; i++) {
		const struct place *place = &places.data[i];
		is_new[place->index] = i && place[-1].addr == place->addr
					       ? is_new[place[-1].index]
					       : find_new_function(pass, place->addr) != NULL;
	}
	for (size_t i = 0; i < places.len; i++)
		if (is_new[i])
			add_function_at(pass, embedded->wanted.data[i]);
}

static void follow_reference(void *context, uint64_t target)
{
	struct pass *pass = context;
	struct recent_target *recent = &pass->recent[target % RECENT_TARGETS];
	const bool is_known = recent->symbol && recent->elf_vaddr == target;
	const struct symbol *symbol = is_known ? recent->symbol : symtab_find(pass->symtab, target);
	if (!symbol)
		return;
	*recent = (struct recent_target){ target, symbol };
	if (!is_known)
		embed_put_symbol(pass->embed, pass->embedded, symbol);
	if (pass->scanned && references_is_cold_part(symbol, pass->scanned))
		want_code(pass, symbol, false);
}

/* Reading some code can ask for more: the cold parts of its functions. */
static void store_code(struct pass *pass)
{
	struct embed *embed = pass->embed;
	const enum arch arch = pass->embedded->object->info.arch;
	while (pass->to_read.len) {
		AUTO_FREE struct code_range *ranges = pass->to_read.data;
		const size_t count = pass->to_read.len;
		memset(&pass->to_read, 0, sizeof(pass->to_read));
		user_binary_read(pass->binary, ranges, count, &embed->bytes);
		for (size_t i = 0, at = 0; i < count; at += ranges[i++].size) {
			const struct code_range range = ranges[i];
			if (!range.size || !embed_has_room(embed, range.size))
				continue;
			writer_put_code(embed->options.writer, pass->embedded->id, arch,
					range.elf_vaddr, embed->bytes.data + at, range.size);
			pass->scanned = symtab_find(pass->symtab, range.elf_vaddr);
			references_scan(arch, range.elf_vaddr, embed->bytes.data + at, range.size,
					follow_reference, pass);
		}
	}
}

static void store_for_unwinding(struct pass *pass)
{
	struct embed *embed = pass->embed;
	const struct unwind_table *table = user_binary_table(pass->binary);
	for (enum cfi_kind kind = CFI_EH_FRAME; table && kind <= CFI_DEBUG_FRAME; kind++) {
		const struct cfi_section *section = unwind_table_section(table, kind);
		if (section->bytes.len && embed_has_room(embed, section->bytes.len))
			writer_put_cfi(embed->options.writer, pass->embedded->id, kind,
				       section->elf_vaddr, section->bytes.data, section->bytes.len);
	}
	if (!pass->symtab ||
	    !embed_has_room(embed, pass->symtab->names.total_size + 8 * pass->symtab->symbols.len))
		return;
	vec_for_each(symbol, &pass->symtab->symbols)
		if (symbol->kind == SYMBOL_FUNCTION)
			embed_put_symbol(embed, pass->embedded, symbol);
}

/* krep will ask for the same code as krec did, to unwind where there is no CFI. */
static void store_analysed(struct embed *embed, struct embedded *embedded)
{
	struct user_binary *binary = embedded->object->binary;
	const size_t count = binary->analysed.len - embedded->analysed_stored;
	if (!embed->options.is_raw || embed->options.settings->embed != EMBED_CODE || !count)
		return;
	AUTO_FREE struct code_range *ranges =
		xmemdup(binary->analysed.data + embedded->analysed_stored, count * sizeof(*ranges));
	embedded->analysed_stored += count;
	qsort(ranges, count, sizeof(*ranges), vec_compare_u64);
	user_binary_read(binary, ranges, count, &embed->bytes);
	for (size_t i = 0, at = 0; i < count;) {
		struct code_range run = ranges[i++];
		while (i < count && run.size && ranges[i].elf_vaddr == run.elf_vaddr + run.size)
			run.size += ranges[i++].size;
		if (run.size && embed_has_room(embed, run.size))
			writer_put_code(embed->options.writer, embedded->id,
					embedded->object->info.arch, run.elf_vaddr,
					embed->bytes.data + at, run.size);
		at += run.size;
	}
}

void embed_flush_binary(struct embed *embed, struct embedded *embedded)
{
	const struct object *object = embedded->object;
	store_analysed(embed, embedded);
	const bool is_first_raw = embed->options.is_raw && !embedded->is_started;
	if (!is_first_raw && !embedded->wanted.len)
		return;
	struct pass pass = {
		.embed = embed, .embedded = embedded, .binary = object->binary, .nameless.name = ""
	};
	/* The vdso exists on no other machine, so it has no other way to be named. */
	if (embed->options.settings->embed != EMBED_NONE || object->info.kind == OBJECT_VDSO)
		pass.symtab = user_binary_symbols(object->binary);
	if (is_first_raw)
		store_for_unwinding(&pass);
	if (pass.symtab)
		add_wanted_functions(&pass);
	store_code(&pass);
	if (object->binary->failure)
		notes_add(embed->options.notes, NOTE_BINARY, object->serial,
			  "give krep a sound copy with --symfs", "cannot read all of %s: %s",
			  object->info.path, object->binary->failure);
}
