/* Stores the symbols and captured text of the kernel, a module, a BPF program or a trampoline. */
#include "record/code/code_references.h"
#include "record/output/embed_state.h"

#define PIECE_SIZE (64 * KIB)

/* These are all stored at once, and the others where something refers to them. */
static bool is_listed(const struct embed *embed, const struct symbol *symbol)
{
	return embed->options.lists_kernel && symbol->kind == SYMBOL_FUNCTION &&
	       !kallsyms_is_padding(symbol->name);
}

static void put_unlisted(struct embed *embed, struct embedded *embedded,
			 const struct symbol *symbol)
{
	if (!is_listed(embed, symbol))
		embed_put_symbol(embed, embedded, symbol);
}

static struct typed_object typed(struct embed *embed, const struct embedded *embedded)
{
	static const struct btf none;
	const struct kernel_space *space = &embed->options.kernel->space;
	const struct object *object = embedded->object;
	const struct object *kernel =
		space->kernel ? objects_find(embed->options.objects, space->units.data[0].object)
			      : NULL;
	const struct btf *btf = &none;
	if (kernel && (object == kernel || object->info.kind == OBJECT_MODULE))
		btf = kernel_code_types(kernel->kernel, NULL);
	if (kernel && object->info.kind == OBJECT_MODULE)
		btf = kernel_code_types(object->kernel, btf);
	return (struct typed_object){ btf, object->serial, embedded->id };
}

static void want_type(struct embed *embed, struct embedded *embedded, const struct symbol *symbol,
		      bool has_code)
{
	const bool is_new = embed->types.size < TYPE_STORE_BUDGET - 2 * KIB &&
			    embed_claim(embedded, symbol->start, DONE_TYPE);
	if (is_new)
		type_store_name(&embed->types, typed(embed, embedded), symbol->name);
	if (is_new || has_code)
		type_store_want(&embed->types, typed(embed, embedded), symbol->name, has_code);
}

static void flush_types(struct embed *embed)
{
	const uint64_t max_size = embed->options.settings->max_size;
	uint64_t limit =
		max_size ? MIN(max_size / 8, (uint64_t)TYPE_STORE_BUDGET) : TYPE_STORE_BUDGET;
	if (embed->types.roots.len && limit > embed->types.size &&
	    !embed_has_room(embed, limit - embed->types.size))
		limit = 0;
	if (!type_store_flush(&embed->types, limit))
		notes_add(embed->options.notes, NOTE_DETAIL, NO_ID, "--kcore full stores all",
			  "some of the kernel's types are left out, so annotation names fewer "
			  "members");
}

struct scan {
	struct embed *embed;
	struct embedded *from;	       /* or NULL */
	const struct symbol *function; /* or NULL */
	const struct symbol *cold_part;
};

static void follow_reference(void *context, uint64_t target)
{
	struct scan *scan = context;
	const struct kernel_space *space = &scan->embed->options.kernel->space;
	const uint32_t owner = kernel_space_find(space, target);
	/* A variable lies outside all text. It is the module's own, or the kernel's. */
	const uint32_t candidates[] = { scan->from ? scan->from->object->serial : NO_ID, owner,
					space->kernel ? space->units.data[0].object : NO_ID };
	for (size_t i = 0; i < ARRAY_SIZE(candidates); i++) {
		const struct object *object =
			objects_find(scan->embed->options.objects, candidates[i]);
		const struct symbol *symbol =
			object ? symtab_find(&object->kernel->unit->symtab, target) : NULL;
		if (!symbol)
			continue;
		struct embedded *embedded = embed_get(scan->embed, object->serial);
		put_unlisted(scan->embed, embedded, symbol);
		if (scan->function && (symbol->kind == SYMBOL_DATA || symbol->start == target))
			want_type(scan->embed, embedded, symbol, false);
		if (!i && scan->function && references_is_cold_part(symbol, scan->function))
			scan->cold_part = symbol;
		return;
	}
}

void embed_kernel_references(struct embed *embed, uint64_t addr, const uint8_t *code, size_t size)
{
	references_scan(arch_of_host(), addr, code, size, follow_reference,
			&(struct scan){ .embed = embed });
}

/* Returns the function's cold part, if the code jumps to one. */
static const struct symbol *store_range(struct embed *embed, struct embedded *embedded,
					uint64_t addr, size_t size, const struct symbol *function)
{
	vec_reserve(&embed->bytes, size);
	if (!kernel_code_read(embedded->object->kernel, addr, embed->bytes.data, size) ||
	    !embed_has_room(embed, size))
		return NULL;
	writer_put_code(embed->options.writer, embedded->id, arch_of_host(), addr,
			embed->bytes.data, size);
	if (function)
		want_type(embed, embedded, function, true);
	struct scan scan = { embed, embedded, function, NULL };
	references_scan(arch_of_host(), addr, embed->bytes.data, size, follow_reference, &scan);
	return scan.cold_part;
}

static void store_function(struct embed *embed, struct embedded *embedded,
			   const struct symbol *function)
{
	while (function && embed_claim(embedded, function->start, DONE_CODE))
		function = store_range(embed, embedded, function->start, function->size, function);
}

/* Page by page where a piece has a hole, such as a page that was freed after boot. */
static void store_all_text(struct embed *embed, struct embedded *embedded)
{
	const struct kernel_code *code = embedded->object->kernel;
	vec_for_each(range, &code->unit->text.mappings) {
		for (uint64_t at = range->start, end; at < range->end; at = end) {
			end = MIN((at | (PIECE_SIZE - 1)) + 1, range->end);
			vec_reserve(&embed->bytes, PIECE_SIZE);
			if (!kernel_code_read(code, at, embed->bytes.data, end - at))
				end = MIN((at | 4095) + 1, range->end);
			store_range(embed, embedded, at, end - at, NULL);
		}
	}
}

static void store_all_types(struct embed *embed, struct embedded *embedded)
{
	const struct typed_object object = typed(embed, embedded);
	if (!object.btf->offsets.len || !embed_has_room(embed, object.btf->bytes.len))
		return;
	type_store_put_all(&embed->types, object);
	vec_for_each(symbol, &embedded->object->kernel->unit->symtab.symbols)
		type_store_name(&embed->types, object, symbol->name);
}

void embed_flush_kernel(struct embed *embed, struct embedded *embedded)
{
	const struct symtab *symtab = &embedded->object->kernel->unit->symtab;
	const enum kcore_mode mode = embed->options.settings->kcore;
	if (!embedded->is_started) {
		vec_for_each(symbol, &symtab->symbols)
			if (is_listed(embed, symbol))
				writer_put_symbol(embed->options.writer, embedded->id, symbol);
		vec_for_each(addr, embed->options.breakpoints) {
			const struct symbol *watched = symtab_find(symtab, *addr);
			if (watched)
				put_unlisted(embed, embedded, watched);
		}
		/* For the kernel, this is before sampling starts. */
		if (mode != KCORE_NONE && embed->options.kernel->has_kcore &&
		    embedded->object->info.kind == OBJECT_KERNEL)
			typed(embed, embedded);
		if (mode == KCORE_FULL)
			store_all_text(embed, embedded);
		if (mode == KCORE_FULL && embed->options.kernel->has_kcore)
			store_all_types(embed, embedded);
	}
	vec_for_each(wanted, &embedded->wanted) {
		const struct symbol *function = symtab_find(symtab, wanted->addr);
		if (!function)
			continue;
		put_unlisted(embed, embedded, function);
		if (mode == KCORE_SAMPLED && embed->options.kernel->has_kcore) {
			store_function(embed, embedded, function);
			store_function(embed, embedded, references_find_hot_part(symtab, function));
		}
	}
	if (embed->types.size && !embed->has_current &&
	    embedded->object->info.kind == OBJECT_KERNEL) {
		embed->has_current = true;
		type_store_add_current(&embed->types, typed(embed, embedded));
	}
	flush_types(embed);
}
