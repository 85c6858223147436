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
	       unwind_table_is_thread_base(frame->region.table, walk_offset(frame),
					   &walk->result->decoded);
}

void walk_join_kernel_chain(struct walk *walk, struct walk_frame *frame)
{
	const struct abi *abi = walk->abi;
	const uint64_t fp = frame->registers.values[abi->fp];
	uint64_t word;
	/* What the copy holds has been judged already. An interrupted function may lack a record.
	 */
	if (!registers_know(&frame->registers, abi->fp) ||
	    (stack_copy_read(&walk->stack, fp, &word) &&
	     stack_copy_read(&walk->stack, fp + abi->word_size, &word)) ||
	    (!frame->is_return && frame->rule.kind != RULE_FROM_FP && frame->rule.cfa_offset &&
	     !(frame->rule.flags & RULE_SWITCHES_STACKS)))
		return;
	for (size_t index = find_in_chain(walk, fp);
	     index && index < walk->state->fp_chain_len && walk_keeps_frame_record(walk, frame);
	     index++) {
		frame->follows_gap = walk_hides_caller(walk, frame);
		frame->registers.pc = chain_at(walk->state, index);
		frame->is_return = true;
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
	const int64_t record = (int64_t)rule.cfa_offset + rule.return_offset - abi->word_size;
	return !rule.return_offset ||
	       walk->sampled_fp != walk->stack.runtime_addr + (uint64_t)record;
}

void unwind_mend_fp_chain(struct unwinder *unwinder, const struct user_state *state,
			  const struct unwind_space *space, struct unwind_result *result)
{
	struct walk walk;
	struct walk_frame frame;
	if (!result->count || result->count == result->max ||
	    !walk_init(&walk, unwinder, state, space, result, &frame))
		return;
	/* With a precise event, the chain starts a little later than the registers say. */
	walk.is_careful = frame.registers.pc != chain_at(state, 0);
	frame.registers.pc = chain_at(state, 0);
	if (!walk_locate(&walk, &frame, METHOD_BEST) || !lacks_record(&walk, &frame))
		return;
	const bool is_general = frame.rule.kind == RULE_GENERAL;
	const bool is_found = walk_step(&walk, &frame, false) == STEP_TAKEN;
	const struct registers *registers = &frame.registers;
	const struct abi *abi = walk.abi;
	/* A frame that is realigned has a record, but one that no compact rule describes. */
	if (is_general && (!is_found || walk.sampled_fp < registers->values[abi->sp]))
		return;
	/* A leaf that uses the register for something else has sent the kernel astray. */
	if (is_found && registers_know(registers, abi->fp) &&
	    registers->values[abi->fp] != walk.sampled_fp)
		result->count = 1;
	memmove(result->frames + 2, result->frames + 1,
		(result->count++ - 1) * sizeof(*result->frames));
	result->frames[1] = is_found ? walk_raw_frame(&frame) : walk_unknown_frame(&walk);
}
