#include "report/pack/plan.h"

#include "libcommon/base/facts.h"
#include "report/annotate/pointers.h"
#include "report/annotate/subject.h"
#include "report/model/field.h"

enum {
	MAX_CODE_SIZE = 16 << 20,
};

/* The item's index, or NO_ID and the key to file it under. */
static uint32_t locate(const struct plan *plan, uint32_t object, const struct image_function *code,
		       uint64_t *key)
{
	*key = hashmap_key(code->start, hashmap_pair(code->jit_symbol, object));
	for (;; *key += HASHMAP_NEXT_KEY) {
		const uint32_t index = hashmap_get(&plan->item_by_hash, *key);
		if (index == NO_ID)
			return NO_ID;
		const struct plan_item *item = &plan->items.data[index];
		if (item->object == object && item->code.start == code->start &&
		    item->code.size == code->size && item->code.jit_symbol == code->jit_symbol)
			return index;
	}
}

static uint32_t add_item(struct plan *plan, struct plan_item item)
{
	uint64_t key;
	uint32_t index = locate(plan, item.object, &item.code, &key);
	if (index == NO_ID) {
		index = (uint32_t)plan->items.len;
		item.packed_start = item.code.start;
		vec_push(&plan->items, item);
		hashmap_put(&plan->item_by_hash, key, index);
		plan->object_kept[item.object] = true;
	}
	struct plan_item *known = &plan->items.data[index];
	known->need = MAX(known->need, item.need);
	known->time_ns = MIN(known->time_ns, item.time_ns);
	return index;
}

static struct plan_item item_of_symbol(uint32_t object, const struct symbol *symbol, enum need need,
				       uint64_t time_ns)
{
	return (struct plan_item){ .object = object,
				   .code = { symbol->start, symbol->size, symbol->name, NO_ID },
				   .kind = symbol->kind,
				   .need = need,
				   .time_ns = time_ns };
}

static void add_frame(struct plan *plan, uint32_t frame, enum need need, uint64_t time_ns)
{
	const struct profile *profile = plan->profile;
	const uint32_t index = profile->frames.data[frame].function;
	const struct profile_function *function = &profile->functions.data[index];
	plan->frame_kept[frame] = true;
	plan->item_by_function[index] =
		add_item(plan, (struct plan_item){
				       .object = function->object,
				       .code = { function->start, function->size,
						 profile_text(profile, function->raw_name),
						 function->jit_symbol },
				       .need = need,
				       .time_ns = time_ns,
			       });
}

/* `needs` has for each stack what its frame has been added with. */
static void add_stack(struct plan *plan, uint8_t *needs, uint32_t stack, enum need need,
		      uint64_t time_ns)
{
	const struct profile_stack *stacks = plan->profile->stacks.data;
	for (; !profile_stack_is_root(stack = profile_physical_stack(plan->profile, stack)) &&
	       needs[stack] < need;
	     stack = stacks[stack].parent, need = NEED_CODE) {
		needs[stack] = (uint8_t)need;
		add_frame(plan, stacks[stack].frame, need, time_ns);
	}
}

static void add_innermost(struct plan *plan, uint32_t stack, uint32_t depth, uint64_t time_ns)
{
	const struct profile_stack *stacks = plan->profile->stacks.data;
	for (uint32_t i = 0; i < depth; i++, stack = stacks[stack].parent) {
		stack = profile_physical_stack(plan->profile, stack);
		add_frame(plan, stacks[stack].frame, i ? NEED_CODE : NEED_LINES, time_ns);
	}
}

static void add_stacks(struct plan *plan)
{
	const struct profile *profile = plan->profile;
	AUTO_FREE uint8_t *needs = xcalloc(profile->stacks.len, 1);
	selection_for_each(sample, plan->selection) {
		const uint64_t time_ns = profile->samples.time_ns[sample];
		const uint32_t depth = plan_cut_depth(plan, sample);
		if (depth)
			add_innermost(plan, profile->samples.stack[sample], depth, time_ns);
		else
			add_stack(plan, needs, profile->samples.stack[sample], NEED_LINES, time_ns);
		const struct field_cell cell = field_cell_at(profile, sample, 0);
		for (uint64_t left = field_cell_stacks(cell); left; left &= left - 1)
			add_stack(plan, needs, (uint32_t)cell.row[1 + __builtin_ctzll(left)],
				  NEED_LINES, time_ns);
		const struct branch_list branches = field_branches(profile, sample);
		for (size_t i = 0; i < branches.len; i++)
			add_stack(plan, needs, branches.data[i].stack, NEED_CODE, time_ns);
	}
}

str_id plan_family_of(struct strpool *families, const char *name)
{
	return strpool_add_len(families, name, symtab_cold_parent_length(name) ?: strlen(name));
}

/* A function is annotated together with its .cold parts, whichever of them was sampled. */
static void add_families(struct plan *plan)
{
	struct strpool families = { 0 };
	struct hashmap member_by_object_and_family = { 0 };
	for (uint32_t i = 0; i < plan->items.len; i++) {
		const struct plan_item *item = &plan->items.data[i];
		const uint64_t key =
			hashmap_pair(item->object, plan_family_of(&families, item->code.name));
		const uint32_t other = hashmap_intern(&member_by_object_and_family, key, i);
		if (plan->items.data[other].need < item->need)
			hashmap_put(&member_by_object_and_family, key, i);
	}
	AUTO_BUFFER struct buffer name = { 0 };
	for (uint32_t object = 0; object < plan->profile->objects.len; object++) {
		if (!plan->object_kept[object] ||
		    object_traits[plan->profile->objects.data[object].kind].is_runtime)
			continue;
		const struct symtab *symtab = image_symbols(catalog_image(plan->catalog, object));
		vec_for_each(symbol, &symtab->symbols) {
			name.len = 0;
			buffer_put(&name, symbol->name,
				   symtab_cold_parent_length(symbol->name) ?: strlen(symbol->name));
			const uint32_t member = hashmap_get(
				&member_by_object_and_family,
				hashmap_pair(object, strpool_find(&families, buffer_text(&name))));
			if (member != NO_ID && name.len && symbol->kind == SYMBOL_FUNCTION)
				add_item(plan, item_of_symbol(object, symbol,
							      plan->items.data[member].need,
							      plan->items.data[member].time_ns));
		}
	}
	strpool_deinit(&families);
	hashmap_deinit(&member_by_object_and_family);
}

/* --diff compares the lists of modules, and `--kcore full` was asked for on purpose. */
static void add_kernel(struct plan *plan)
{
	const struct profile *profile = plan->profile;
	const bool whole = strcmp(profile_fact(profile, 0, FACT_KCORE) ?: "", "full") == 0;
	for (uint32_t object = 0; object < profile->objects.len; object++) {
		const struct profile_object *it = &profile->objects.data[object];
		if (it->kind != OBJECT_KERNEL && it->kind != OBJECT_MODULE)
			continue;
		plan->object_kept[object] = true;
		if (!whole)
			continue;
		const struct symtab *symtab = image_symbols(catalog_image(plan->catalog, object));
		vec_for_each(symbol, &symtab->symbols)
			if (symbol->kind == SYMBOL_FUNCTION)
				add_item(plan, item_of_symbol(object, symbol, NEED_CODE,
							      profile->inputs.data[0].end_ns));
	}
}

/* As annotation names an operand. */
static bool look_up_target(const struct plan *plan, const struct plan_item *from, uint64_t addr,
			   struct plan_item *ret)
{
	uint32_t object = from->object;
	if (object_traits[plan->profile->objects.data[object].kind].is_runtime)
		return false;
	const struct symbol *symbol =
		plan->profile->objects.data[object].kind == OBJECT_JIT
			? NULL
			: catalog_find_target(plan->catalog, object, addr, from->time_ns, &object);
	*ret = (struct plan_item){ .object = from->object, .time_ns = from->time_ns };
	if (symbol)
		*ret = item_of_symbol(object, symbol, NEED_NAME, from->time_ns);
	return symbol || image_find_function(catalog_image(plan->catalog, from->object), addr,
					     from->time_ns, &ret->code);
}

const struct plan_item *plan_find_target(const struct plan *plan, const struct plan_item *from,
					 uint64_t addr)
{
	struct plan_item target;
	uint64_t key;
	const uint32_t index = look_up_target(plan, from, addr, &target)
				       ? locate(plan, target.object, &target.code, &key)
				       : NO_ID;
	return index == NO_ID ? NULL : &plan->items.data[index];
}

struct target_search {
	struct plan *plan;
	struct plan_item from; /* a copy, since the items move */
};

static void add_target(const struct target_search *search, uint64_t addr)
{
	struct plan_item target;
	if (addr - search->from.code.start >= search->from.code.size &&
	    look_up_target(search->plan, &search->from, addr, &target))
		add_item(search->plan, target);
}

static void add_targets_in(const struct target_search *search, const uint8_t *bytes, size_t size,
			   uint64_t addr)
{
	struct disasm *decoder = plan_decoder(search->plan, &search->from);
	const bool in_kernel = object_kind_is_kernel(
		search->plan->profile->objects.data[search->from.object].kind);
	struct instruction instruction;
	for (size_t at = 0; decoder && at < size; at += instruction.size) {
		disasm_decode(decoder, bytes + at, size - at, addr + at, &instruction);
		if (instruction.target_kind != TARGET_NONE)
			add_target(search, instruction.target);
		for (size_t i = 0; in_kernel && i < instruction.constant_count; i++)
			if (instruction.constants[i].is_wide &&
			    instruction.constants[i].value >> 63)
				add_target(search, instruction.constants[i].value);
	}
}

static void add_poke_targets(void *context, const struct text_poke *poke)
{
	add_targets_in(context, poke->old_bytes, poke->size, poke->runtime_addr);
	add_targets_in(context, poke->new_bytes, poke->size, poke->runtime_addr);
}

static void add_variable(void *context, uint64_t addr)
{
	add_target(context, addr);
}

/* This also marks the types that annotation will use. */
static void follow_pointers(struct target_search *search, const struct buffer *code)
{
	struct plan *plan = search->plan;
	const struct plan_item *item = &search->from;
	const struct profile_object *object = &plan->profile->objects.data[item->object];
	if ((object->kind != OBJECT_KERNEL && object->kind != OBJECT_MODULE) ||
	    symtab_cold_parent_length(item->code.name))
		return;
	struct image *image = catalog_image(plan->catalog, item->object);
	const struct symbol *cold = NULL;
	while ((cold = image_next_relative(image, item->code.name, cold)) &&
	       symtab_cold_parent_length(cold->name) != strlen(item->code.name))
		continue;
	AUTO_BUFFER struct buffer cold_code = { 0 };
	if (cold) {
		const struct plan_item part =
			item_of_symbol(item->object, cold, NEED_CODE, item->time_ns);
		plan_read_code(plan, &part, &cold_code);
	}
	const struct code_part parts[] = { { item->code.start, code->data, code->len },
					   { cold ? cold->start : 0, cold_code.data,
					     cold_code.len } };
	pointers_follow(&(struct pointer_search){ plan->catalog, item->object, object->input,
						  object->arch, plan_decoder(plan, item),
						  item->time_ns, parts, ARRAY_SIZE(parts),
						  .on_variable = add_variable, .context = search });
}

static void add_targets(struct plan *plan, struct progress *progress)
{
	AUTO_BUFFER struct buffer code = { 0 };
	for (size_t i = 0, count = plan->items.len; i < count; i++) {
		progress_update(progress, "reading code: %zu%%", 100 * i / count);
		struct target_search search = { plan, plan->items.data[i] };
		plan_read_code(plan, &search.from, &code);
		add_targets_in(&search, code.data, code.len, search.from.code.start);
		if (!code.len)
			continue;
		plan_for_each_poke(plan, &search.from, add_poke_targets, &search);
		follow_pointers(&search, &code);
	}
}

void plan_init(struct plan *plan, const struct selection *selection, struct catalog *catalog,
	       bool drops_own_code, const struct thrift *thrift, struct thrift_losses *losses,
	       struct progress *progress)
{
	const struct profile *profile = selection->profile;
	const char *embed = profile_fact(profile, 0, FACT_EMBED);
	*plan = (struct plan){
		.selection = selection,
		.profile = profile,
		.catalog = catalog,
		.drops_own_code = drops_own_code,
		.adds_local_code = !embed || strcmp(embed, "code") == 0,
		.thrift = thrift,
		.losses = losses,
		.item_by_function = xcalloc(profile->functions.len, sizeof(uint32_t)),
		.frame_kept = xcalloc(profile->frames.len, sizeof(bool)),
		.object_kept = xcalloc(profile->objects.len, sizeof(bool)),
	};
	if (thrift->min_samples && !plan_has_waits(plan))
		plan_count_samples_beneath(plan);
	add_stacks(plan);
	add_families(plan);
	add_kernel(plan);
	if (thrift->limits_code)
		plan_drop_cold_code(plan);
	type_table_forget_uses(catalog_types(catalog, 0));
	add_targets(plan, progress);
}

void plan_deinit(struct plan *plan)
{
	vec_deinit(&plan->items);
	hashmap_deinit(&plan->item_by_hash);
	free(plan->item_by_function);
	free(plan->samples_beneath);
	free(plan->frame_kept);
	free(plan->object_kept);
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++)
		disasm_destroy(plan->decoders[arch]);
}

void plan_read_code(const struct plan *plan, const struct plan_item *item, struct buffer *out)
{
	const enum object_kind kind = plan->profile->objects.data[item->object].kind;
	out->len = 0;
	if (item->need < NEED_CODE || item->code.size > MAX_CODE_SIZE ||
	    (plan->drops_own_code && plan_is_own_code(kind)))
		return;
	const enum code_origin origin =
		image_read_code(catalog_image(plan->catalog, item->object), &item->code, out);
	/* A kernel file's code would pass for what ran, and --embed was a choice about the rest. */
	if (origin == CODE_FROM_FILE && (object_kind_is_kernel(kind) || !plan->adds_local_code))
		out->len = 0;
}

struct disasm *plan_decoder(struct plan *plan, const struct plan_item *item)
{
	const enum arch arch = plan->profile->objects.data[item->object].arch;
	if (!plan->decoders[arch])
		plan->decoders[arch] = disasm_create(arch, SYNTAX_ATT);
	return plan->decoders[arch];
}

void plan_for_each_poke(const struct plan *plan, const struct plan_item *item,
			void (*visit)(void *context, const struct text_poke *poke), void *context)
{
	size_t count;
	const struct text_poke *pokes =
		image_pokes(catalog_image(plan->catalog, item->object), &count);
	for (size_t i = 0; i < count; i++)
		if (pokes[i].runtime_addr - item->code.start < item->code.size ||
		    item->code.start - pokes[i].runtime_addr < pokes[i].size)
			visit(context, &pokes[i]);
}
