/* Packing objects with their symbols and code. */
#include "report/pack/packer.h"

static void put_object(struct packer *packer, uint32_t object)
{
	struct object_info info = *image_info(catalog_image(packer->plan.catalog, object));
	info.path = redact_object_path(packer->redactor, &packer->profile->objects.data[object]);
	AUTO_VEC VEC(struct module_section) sections = { 0 };
	if (packer_rebases(packer, object)) {
		for (size_t i = 0; i < info.section_count; i++) {
			struct module_section section = info.sections[i];
			if (rebase_section_addr(&packer->rebase, object, section.runtime_addr,
						&section.runtime_addr))
				vec_push(&sections, section);
		}
		info.sections = sections.data;
		info.section_count = sections.len;
		info.runtime_addr = packer->rebase.bases.data[object];
		info.entry_vaddr = info.segment_count = 0;
		/* Counted from a start of 0, a size would be an address. */
		info.size = info.runtime_addr ? MIN(info.size, UINT32_MAX) : 0;
	}
	packer->objects.data[object] = writer_put_object(packer->writer, &info);
}

struct poke_copier {
	struct packer *packer;
	const struct plan_item *item;
	const struct buffer *code;
	bool only_checks;
	bool is_clean;
};

static void copy_poke(void *context, const struct text_poke *poke)
{
	struct poke_copier *copier = context;
	struct packer *packer = copier->packer;
	const struct plan_item *item = copier->item;
	/* Each function gets its own part of a change that spans several. */
	const uint64_t skipped =
		poke->runtime_addr < item->code.start ? item->code.start - poke->runtime_addr : 0;
	const uint64_t addr = poke->runtime_addr + skipped, offset = addr - item->code.start;
	if (skipped >= poke->size || offset >= item->code.size)
		return;
	struct text_poke part = *poke;
	part.size = (uint32_t)MIN(poke->size - skipped, item->code.size - offset);
	part.runtime_addr = item->packed_start + offset;
	AUTO_FREE uint8_t *old_bytes = xmemdup(poke->old_bytes + skipped, part.size);
	AUTO_FREE uint8_t *new_bytes = xmemdup(poke->new_bytes + skipped, part.size);
	part.old_bytes = old_bytes;
	part.new_bytes = new_bytes;
	if (packer_rebases(packer, item->object))
		copier->is_clean &=
			rebase_starts_instruction(&packer->rebase, item, copier->code, offset) &&
			rebase_code(&packer->rebase, item, addr, old_bytes, part.size) &&
			rebase_code(&packer->rebase, item, addr, new_bytes, part.size);
	if (!copier->only_checks)
		writer_put_poke(packer->writer, packer->objects.data[item->object], &part);
}

static void put_code(struct packer *packer, const struct plan_item *item, struct buffer *code)
{
	struct poke_copier copier = { packer, item, code, .only_checks = true, .is_clean = true };
	if (packer_rebases(packer, item->object)) {
		plan_for_each_poke(&packer->plan, item, copy_poke, &copier);
		if (!copier.is_clean ||
		    !rebase_code(&packer->rebase, item, item->code.start, code->data, code->len)) {
			packer->result.unclean_functions++;
			return;
		}
	}
	writer_put_code(packer->writer, packer->objects.data[item->object],
			packer->plan.profile->objects.data[item->object].arch, item->packed_start,
			code->data, code->len);
	copier.only_checks = false;
	plan_for_each_poke(&packer->plan, item, copy_poke, &copier);
}

static void put_item(struct packer *packer, const struct plan_item *item, struct buffer *code)
{
	const uint32_t object = packer->objects.data[item->object];
	const bool is_jit = item->code.jit_symbol != NO_ID;
	const char *name =
		redact_function(packer->redactor, packer->profile->objects.data[item->object].kind,
				item->code.name);
	plan_read_code(&packer->plan, item, code);
	if (is_jit) {
		struct jit_symbol symbol = *image_jit_symbol(
			catalog_image(packer->plan.catalog, item->object), item->code.jit_symbol);
		symbol.name = name;
		symbol.cfi_size = 0; /* a packed recording has no raw stacks */
		symbol.code = code->len && code->len == symbol.size ? code->data : NULL;
		writer_put_jit_symbol(packer->writer, object, &symbol);
		return;
	}
	if (item->code.size)
		writer_put_symbol(packer->writer, object,
				  &(struct symbol){ item->packed_start, item->code.size, name,
						    .kind = item->kind });
	if (code->len)
		put_code(packer, item, code);
}

/* Those that the plan's code has used. A union stays whole, or it would look decided. */
static void put_types(struct packer *packer)
{
	const struct type_table *table = catalog_types(packer->plan.catalog, 0);
	AUTO_VEC VEC(struct type_member) members = { 0 };
	vec_for_each(known, &table->types) {
		if (!known->is_used)
			continue;
		struct kernel_type type = known->type;
		members.len = 0;
		for (size_t i = 0; i < type.member_count; i++)
			if (type.kind != TYPE_STRUCT || known->member_is_used[i])
				vec_push(&members, type.members[i]);
		type.members = members.data;
		type.member_count = members.len;
		writer_put_type(packer->writer, &type);
	}
	vec_for_each(symbol, &table->symbols)
		if (symbol->is_used && packer->plan.object_kept[symbol->image])
			writer_put_symbol_type(packer->writer, packer->objects.data[symbol->image],
					       symbol->name, symbol->type);
}

/* JIT symbols must keep the order in which they were made. */
static int compare_items(const void *left, const void *right)
{
	const struct plan_item *a = left, *b = right;
	return COMPARE(a->object, b->object)
		       ?: COMPARE(a->code.jit_symbol, b->code.jit_symbol)
		       ?: COMPARE(a->code.start, b->code.start) ?: COMPARE(a->code.size, b->code.size);
}

void packer_put_objects(struct packer *packer)
{
	const struct plan *plan = &packer->plan;
	vec_resize(&packer->objects, packer->profile->objects.len);
	for (uint32_t object = 0; object < packer->objects.len; object++)
		if (plan->object_kept[object])
			put_object(packer, object);
	AUTO_VEC VEC(struct plan_item) sorted = { 0 };
	vec_for_each(item, &plan->items)
		vec_push(&sorted, *item);
	vec_sort(&sorted, compare_items);
	AUTO_BUFFER struct buffer code = { 0 };
	for (size_t i = 0; i < sorted.len; i++) {
		progress_update(packer->options->progress, "packing code: %zu%%",
				100 * i / sorted.len);
		put_item(packer, &sorted.data[i], &code);
	}
	put_types(packer);
}
