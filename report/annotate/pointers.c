/* The walk through a function's blocks. pointer_values.c has what each instruction does. */
#include "report/annotate/pointer_values.h"

enum {
	MAX_INSTRUCTIONS = 1 << 15,
	STEPS_PER_INSTRUCTION = 8192,
};

struct block {
	uint32_t first;	 /* step */
	uint32_t origin; /* the block from which it was first reached; NO_ID until then */
	bool is_due;
	struct machine machine; /* at its start */
};

struct walk {
	struct pointer_rules rules;
	VEC(struct walked_step {
		struct pointer_step step;
		uint32_t block; /* that starts here, or NO_ID */
		bool falls_through;
	}) steps;
	struct hashmap step_by_addr;
	VEC(struct block) blocks;
};

static bool never_returns(const struct pointer_search *search, uint64_t target)
{
	uint32_t image;
	const struct symbol *callee = catalog_find_target(search->catalog, search->image, target,
							  search->time_ns, &image);
	AUTO_FREE char *word = xasprintf(" %s ", callee ? callee->name : "?");
	return strstr(
		" __stack_chk_fail panic fortify_panic __fortify_panic usercopy_abort do_exit "
		"do_group_exit "
		"make_task_dead do_task_dead kthread_exit __ubsan_handle_builtin_unreachable ",
		word);
}

static void decode(struct walk *walk, const struct code_part *part)
{
	const struct pointer_search *search = walk->rules.search;
	struct instruction instruction;
	for (size_t at = 0; at < part->size && walk->steps.len <= MAX_INSTRUCTIONS;
	     at += instruction.size) {
		disasm_decode(search->disasm, part->bytes + at, part->size - at, part->start + at,
			      &instruction);
		const enum flow flow = instruction.flow;
		const uint64_t target =
			instruction.target_kind == TARGET_CODE ? instruction.target : 0;
		const bool ends = !instruction.known || flow == FLOW_JUMP || flow == FLOW_RETURN ||
				  instruction.move.kind == MOVE_TRAP ||
				  at + instruction.size == part->size ||
				  (flow == FLOW_CALL && target && never_returns(search, target));
		hashmap_put(&walk->step_by_addr, part->start + at, (uint32_t)walk->steps.len);
		vec_push(&walk->steps,
			 (struct walked_step){ { part->start + at,
						 SOURCES_PER_STEP * (uint32_t)(walk->steps.len + 1),
						 target, instruction.move, flow },
					       NO_ID,
					       !ends });
	}
}

/* The step that a jump or a branch leads to, or NO_ID. A jump to the start is a tail call. */
static uint32_t target_of(const struct walk *walk, const struct pointer_step *step)
{
	return step->target && step->flow != FLOW_CALL &&
			       step->target != walk->rules.search->parts[0].start
		       ? hashmap_get(&walk->step_by_addr, step->target)
		       : NO_ID;
}

static void find_blocks(struct walk *walk)
{
	struct walked_step *steps = walk->steps.data;
	for (size_t i = 0; i < walk->steps.len; i++) {
		if (!i || !steps[i - 1].falls_through)
			steps[i].block = 0;
		if (target_of(walk, &steps[i].step) != NO_ID)
			steps[target_of(walk, &steps[i].step)].block = 0;
	}
	for (uint32_t i = 0; i < walk->steps.len; i++) {
		if (steps[i].block == NO_ID)
			continue;
		steps[i].block = (uint32_t)walk->blocks.len;
		vec_push(&walk->blocks, (struct block){ i, .origin = NO_ID });
	}
}

/* Code that nothing jumps to, as behind a static key that is off, has no say in the rest. */
static void enter(struct walk *walk, uint32_t step, uint32_t origin, const struct machine *machine)
{
	struct block *block = &walk->blocks.data[walk->steps.data[step].block];
	if (block->origin == NO_ID)
		*block = (struct block){ block->first, origin, true, *machine };
	else if (block->origin == origin)
		block->is_due |= pointer_values_join(&block->machine, machine);
}

static void run_block(struct walk *walk, const struct block *block)
{
	const struct pointer_search *search = walk->rules.search;
	struct buffer *text = walk->rules.text;
	struct machine machine = block->machine;
	pointer_values_resume(&walk->rules, &walk->steps.data[block->first].step, &machine);
	for (uint32_t i = block->first;; i++) {
		const struct walked_step *it = &walk->steps.data[i];
		walk->rules.names_variable = false;
		pointer_values_step(&walk->rules, &it->step, &machine);
		if (text && text->len && search->on_name && !walk->rules.is_learning)
			search->on_name(search->context, it->step.addr, buffer_text(text),
					walk->rules.names_variable);
		if (text)
			text->len = 0;
		if (!text && target_of(walk, &it->step) != NO_ID)
			enter(walk, target_of(walk, &it->step), block->origin, &machine);
		if (!text && it->falls_through && it[1].block != NO_ID)
			enter(walk, i + 1, block->origin, &machine);
		if (!it->falls_through || it[1].block != NO_ID)
			return;
	}
}

/* False if it does not come to rest. */
static bool settle(struct walk *walk, uint32_t origin)
{
	for (bool is_busy = true; is_busy;) {
		is_busy = false;
		for (size_t i = origin; i < walk->blocks.len; i++) {
			struct block *block = &walk->blocks.data[i];
			if (!walk->rules.steps)
				return false;
			walk->rules.steps--;
			if (!block->is_due)
				continue;
			block->is_due = false;
			is_busy = true;
			run_block(walk, block);
		}
	}
	return true;
}

static bool settle_all(struct walk *walk)
{
	vec_for_each(block, &walk->blocks)
		block->origin = NO_ID;
	struct machine machine;
	pointer_values_start(&walk->rules, &machine);
	for (uint32_t i = 0; i < walk->blocks.len; i++) {
		if (walk->blocks.data[i].origin != NO_ID)
			continue;
		enter(walk, walk->blocks.data[i].first, i, &machine);
		if (!settle(walk, i))
			return false;
		machine = (struct machine){ 0 };
	}
	return true;
}

void pointers_follow(const struct pointer_search *search)
{
	if (!search->disasm || (search->arch != ARCH_X86_64 && search->arch != ARCH_ARM64))
		return;
	struct walk walk = { .rules = { search,
					.types = catalog_types(search->catalog, search->input) } };
	for (size_t i = 0; i < search->part_count; i++)
		decode(&walk, &search->parts[i]);
	walk.rules.steps = STEPS_PER_INSTRUCTION * (uint64_t)walk.steps.len;
	AUTO_BUFFER struct buffer text = { 0 };
	if (walk.steps.len <= MAX_INSTRUCTIONS)
		find_blocks(&walk);
	for (int round = 0; round < 2; round++) {
		walk.rules.is_learning = !round;
		walk.rules.text = NULL;
		if (!settle_all(&walk))
			break;
		walk.rules.text = &text;
		vec_for_each(block, &walk.blocks)
			run_block(&walk, block);
	}
	vec_deinit(&walk.rules.lessons);
	hashmap_deinit(&walk.rules.lesson_by_source);
	vec_deinit(&walk.steps);
	vec_deinit(&walk.blocks);
	hashmap_deinit(&walk.step_by_addr);
}
