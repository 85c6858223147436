/* Uses the chain of frame pointers that the kernel follows with each sample. */
#include "libcommon/unwind/walk.h"

static uint64_t chain_at(const struct user_state *state, size_t index)
{
	uint64_t word;
	memcpy(&word, state->fp_chain + index * sizeof(word), sizeof(word));
	return word;
}

/* Retraces the kernel's walk through the copy. The index of the word that it read at fp, or 0. */
static size_t find_in_chain(const struct walk *walk, uint64_t fp)
{
	const struct abi *abi = walk->abi;
	uint64_t at = walk->sampled_fp;
	for (size_t index = 1; index < walk->state->fp_chain_len; index++) {
		uint64_t pc;
		if (at == fp)
			return index;
		if (!stack_copy_read(&walk->stack, at + abi->word_size, &pc) ||
		    (pc ^ chain_at(walk->state, index)) & walk->least_code_mask ||
		    !stack_copy_read(&walk->stack, at, &at))
			return 0;
	}
	return 0;
}

static bool is_root(struct walk *walk, const struct walk_frame *frame)
{
	if (frame->rule.kind == RULE_ROOT || walk_is_unmarked_root(frame))
		return true;
	/* The C library's first frames keep no record, and only its own start-up lies beyond. */
	return frame->region.table && !walk_keeps_frame_record(walk, frame) &&
	       unwind_table_is_thread_base(frame->region.table, walk_offset(frame), &walk->inquiry);
}

/* Where a frame of this rule has its record, if it has one, counted from its stack pointer. */
static uint64_t record_offset(const struct abi *abi, struct rule rule)
{
	return (uint64_t)((int64_t)rule.cfa_offset + rule.return_offset - abi->word_size);
}

/* An interrupted function may be in its prologue, or use the register for something else. */
static bool may_have_lost_record(const struct walk *walk, const struct walk_frame *frame)
{
	const struct abi *abi = walk->abi;
	const struct rule rule = frame->rule;
	const uint64_t *values = frame->registers.values;
	if (frame->is_return || rule.kind == RULE_FROM_FP || !rule.cfa_offset ||
	    rule.flags & RULE_SWITCHES_STACKS || walk_hides_caller(walk, frame))
		return false;
	return rule.kind != RULE_GO ||
	       values[abi->fp] != values[abi->sp] + record_offset(abi, rule);
}

/*
 * Where C calls Go, newer versions chain two records in one frame, and the inner has no return
 * address. The next link is believed if its call leads to this frame.
 */
static bool has_empty_record(struct walk *walk, const struct walk_frame *frame, size_t index)
{
	const struct walk_region *region = &frame->region;
	if (frame->rule.kind != RULE_GO || index + 1 >= walk->state->fp_chain_len ||
	    chain_at(walk->state, index) - region->start < region->size)
		return false;
	struct walk_frame other = { .registers.pc = chain_at(walk->state, index),
				    .is_return = true };
	const uint64_t next = chain_at(walk->state, index + 1);
	return !walk_locate(walk, &other, METHOD_BEST) && next - region->start < region->size &&
	       unwind_table_call_reach(region->table, next + region->to_offset, walk_offset(frame),
				       &walk->inquiry);
}

void walk_join_kernel_chain(struct walk *walk, struct walk_frame *frame)
{
	const struct abi *abi = walk->abi;
	const uint64_t fp = frame->registers.values[abi->fp];
	uint64_t word;
	/* What the copy holds has been judged already. */
	if (!registers_know(&frame->registers, abi->fp) ||
	    (stack_copy_read(&walk->stack, fp, &word) &&
	     stack_copy_read(&walk->stack, fp + abi->word_size, &word)) ||
	    may_have_lost_record(walk, frame))
		return;
	for (size_t index = find_in_chain(walk, fp);
	     index && index < walk->state->fp_chain_len && walk_keeps_frame_record(walk, frame);
	     index++) {
		index += has_empty_record(walk, frame, index);
		frame->follows_gap = walk_hides_caller(walk, frame);
		frame->registers.pc = chain_at(walk->state, index);
		frame->registers.values[abi->sp] = 0;
		frame->is_return = !(frame->rule.flags & RULE_IS_INJECTED);
		if (!walk_locate(walk, frame, METHOD_BEST) || !walk_add_frame(walk, frame))
			return;
		if (is_root(walk, frame)) {
			walk->result->end = END_COMPLETE;
			return;
		}
	}
}

void unwind_fp_chain(const struct user_state *state, const struct unwind_space *space,
		     struct unwind_result *result)
{
	struct unwind_region region = { 0 };
	const struct mapping *mapping = &region.mapping;
	result->count = 0;
	result->end = state->fp_chain_len ? END_FRAME_POINTER : END_NO_STACK;
	for (size_t i = 0; i < state->fp_chain_len; i++) {
		const bool is_return = i > 0;
		/* The kernel has stripped the signatures. */
		const uint64_t pc = chain_at(state, i);
		if (pc - is_return - mapping->start >= mapping->end - mapping->start &&
		    !space->find(space->context, pc - is_return, &region)) {
			if (is_return)
				return;
			region.mapping = (struct mapping){ pc, pc, pc, space->unknown_object };
		}
		if (result->count == result->max) {
			result->end = END_DEPTH_LIMIT;
			return;
		}
		result->frames[result->count++] =
			(struct raw_frame){ pc - mapping->start + mapping->offset, mapping->object,
					    is_return };
	}
}

uint64_t unwind_leaf_regs_mask(enum arch arch)
{
	const struct abi *abi = abi_find(arch);
	if (!abi)
		return 0;
	const uint8_t *numbers = abi->perf_numbers;
	return UINT64_C(1) << abi->perf_pc | UINT64_C(1) << numbers[abi->sp] |
	       UINT64_C(1) << numbers[abi->fp] | UINT64_C(1) << numbers[abi->return_address];
}

/* Whether the leaf's rule shows that the frame pointer is not that of its own record. */
static bool lacks_record(const struct walk *walk, const struct walk_frame *leaf)
{
	const struct abi *abi = walk->abi;
	const struct rule rule = leaf->rule;
	if ((rule.kind != RULE_FROM_SP && rule.kind != RULE_GO && rule.kind != RULE_GENERAL) ||
	    rule.flags & (RULE_SWITCHES_STACKS | RULE_IS_SIGNAL_FRAME))
		return false;
	return !rule.return_offset ||
	       walk->sampled_fp != walk->stack.runtime_addr + record_offset(abi, rule);
}

static void insert_frame(struct unwind_result *result, size_t index, struct raw_frame frame)
{
	if (result->count == result->max) {
		result->count--;
		result->end = END_DEPTH_LIMIT;
	}
	if (index > result->count)
		return;
	memmove(result->frames + index + 1, result->frames + index,
		(result->count++ - index) * sizeof(*result->frames));
	result->frames[index] = frame;
}

static void cut_chain(struct unwind_result *result, size_t count)
{
	result->count = count;
	result->end = END_FRAME_POINTER;
}

/* Without the stack, a caller that the frame at this index hides stays unknown. */
static void mend_caller(const struct walk *walk, const struct walk_frame *frame, size_t index)
{
	const struct rule rule = frame->rule;
	/* A derived rule is a guess until the stack bears it out. */
	const bool is_from_sp = rule.kind == RULE_FROM_SP && !(rule.flags & RULE_IS_DERIVED);
	if (index + 1 >= walk->result->count)
		return;
	if (rule.flags & RULE_IS_INJECTED)
		walk->result->frames[index + 1].is_return = false;
	if ((is_from_sp && !rule.fp_offset) || rule.flags & RULE_IS_SIGNAL_FRAME ||
	    walk_hides_caller(walk, frame))
		insert_frame(walk->result, index + 1, walk_unknown_frame(walk));
	/* It has saved the register, but not in a record, so it keeps something else there. */
	else if (is_from_sp && rule.return_offset != (int64_t)rule.fp_offset + walk->abi->word_size)
		cut_chain(walk->result, index + 1);
}

static void mend_leaf(struct walk *walk, struct walk_frame *frame)
{
	struct registers *registers = &frame->registers;
	const struct abi *abi = walk->abi;
	/* With a precise event, the chain starts a little later than the registers say. */
	walk->is_careful = registers->pc != chain_at(walk->state, 0);
	registers->pc = chain_at(walk->state, 0);
	if (!walk_locate(walk, frame, METHOD_BEST) || !lacks_record(walk, frame))
		return;
	const bool is_general = frame->rule.kind == RULE_GENERAL;
	const bool is_found = walk_step(walk, frame, false) == STEP_TAKEN;
	/* A frame that is realigned has a record, but one that no compact rule describes. */
	if (is_general && (!is_found || walk->sampled_fp < registers->values[abi->sp]))
		return;
	/* A leaf that uses the register for something else has sent the kernel astray. */
	if (is_found && registers_know(registers, abi->fp) &&
	    registers->values[abi->fp] != walk->sampled_fp)
		cut_chain(walk->result, 1);
	insert_frame(walk->result, 1, is_found ? walk_raw_frame(frame) : walk_unknown_frame(walk));
	if (is_found)
		mend_caller(walk, frame, 1);
}

void unwind_mend_fp_chain(struct unwinder *unwinder, const struct user_state *state,
			  const struct unwind_space *space, struct unwind_result *result)
{
	struct walk walk;
	struct walk_frame leaf;
	if (!result->count || !walk_init(&walk, unwinder, state, space, result, &leaf))
		return;
	struct walk_frame frame = { .is_return = true };
	for (size_t index = result->count - 1; index-- > 1;) {
		frame.registers.pc = chain_at(state, index);
		if (walk_locate(&walk, &frame, METHOD_BEST))
			mend_caller(&walk, &frame, index);
	}
	mend_leaf(&walk, &leaf);
}
