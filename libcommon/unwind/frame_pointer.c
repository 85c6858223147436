/* Steps through code that has no CFI. Each is a guess, and is kept only if the stack confirms it.
 */
#include "libcommon/unwind/walk.h"

enum {
	/* A wrong guess all but never leads through this many further return addresses. */
	CONFIRMING_STEPS = 3,
	CALL_ALIGNMENT = 16,
};

static bool has_cfi(const struct walk_frame *frame)
{
	return frame->rule.kind != RULE_NONE;
}

static bool is_confirmed_by_cfi(struct walk *walk, struct walk_frame frame)
{
	for (int steps = 0; steps < CONFIRMING_STEPS; steps++) {
		const bool is_marked_root = frame.rule.kind == RULE_ROOT;
		switch (walk_step_by_cfi(walk, &frame)) {
		case STEP_TAKEN:
			continue;
		case STEP_AT_ROOT:
			return steps || is_marked_root;
		case STEP_NO_CFI:
		case STEP_OUTSIDE_COPY:
		case STEP_UNKNOWN_REGISTER:
			return steps;
		default:
			return false;
		}
	}
	return true;
}

/* For an interrupted function that has made no frame: a PLT entry, a stub, a first instruction. */
static bool leave_frameless(struct walk *walk, struct walk_frame *frame)
{
	const struct abi *abi = walk->abi;
	struct walk_frame caller = *frame;
	struct registers *registers = &caller.registers;
	if (abi->has_link_register) {
		if (!registers_know(registers, abi->return_address))
			return false;
		registers->pc = registers->values[abi->return_address] & abi->code_mask;
		registers->known &= ~(UINT64_C(1) << abi->return_address);
	} else {
		/* Once a frame is made, the stack is no longer aligned as the call left it. */
		if (!stack_copy_read(&walk->stack, registers->values[abi->sp], &registers->pc))
			return false;
		registers->values[abi->sp] += abi->word_size;
		if (registers->values[abi->sp] % CALL_ALIGNMENT)
			return false;
	}
	caller.is_return = true;
	if (!walk_locate(walk, &caller) || !is_confirmed_by_cfi(walk, caller))
		return false;
	*frame = caller;
	return true;
}

/* Code that is trusted to keep a chain of frame pointers, even from one stack to another. */
static bool keeps_frame_records(const struct walk_frame *frame)
{
	return frame->rule.kind == RULE_GO || frame->rule.flags & RULE_HAS_FRAME_RECORD ||
	       frame->region.kind == OBJECT_JIT;
}

static enum step leave_by_frame_record(struct walk *walk, struct walk_frame *frame)
{
	const struct abi *abi = walk->abi;
	const uint64_t fp = frame->registers.values[abi->fp];
	if (!registers_know(&frame->registers, abi->fp) || fp % abi->word_size ||
	    fp < frame->registers.values[abi->sp] - (abi->has_link_register ? 8 : 0))
		return STEP_NO_CFI;
	struct walk_frame caller = { .is_return = true, .region = frame->region };
	uint64_t caller_fp;
	if (!stack_copy_read(&walk->stack, fp, &caller_fp) ||
	    !stack_copy_read(&walk->stack, fp + abi->word_size, &caller.registers.pc)) {
		const bool is_just_beyond =
			fp - walk->stack.runtime_addr < walk->stack.size + 64 * KIB;
		return walk->state->stack_filled && is_just_beyond ? STEP_OUTSIDE_COPY
								   : STEP_NO_CFI;
	}
	caller.registers.pc &= abi->code_mask;
	if (!walk_locate(walk, &caller))
		return STEP_NO_CFI;
	uint64_t sp = fp + 2U * abi->word_size;
	/* On arm64 the record may lie anywhere in a frame, so only the caller's own gives its sp.
	 */
	if (abi->has_link_register && caller.rule.kind == RULE_FROM_SP && caller.rule.fp_offset)
		sp = caller_fp -
		     (uint64_t)((int64_t)caller.rule.cfa_offset + caller.rule.fp_offset);
	registers_set(&caller.registers, abi->sp, sp);
	registers_set(&caller.registers, abi->fp, caller_fp);
	const bool is_chained = caller_fp > fp && caller_fp % abi->word_size == 0;
	bool confirmed;
	if (caller.rule.kind == RULE_GO && frame->rule.kind == RULE_GO)
		confirmed = true;
	else if (has_cfi(&caller))
		confirmed = (is_chained && keeps_frame_records(&caller) &&
			     keeps_frame_records(frame)) ||
			    is_confirmed_by_cfi(walk, caller);
	else
		confirmed = is_chained || !caller_fp || caller.rule.flags & RULE_STARTS_THREAD;
	if (!confirmed || sp <= fp)
		return STEP_NO_CFI;
	/* The ABI ends a chain with a null frame pointer. */
	if (!has_cfi(&caller) && !caller_fp && caller.region.kind != OBJECT_JIT)
		caller.rule.flags |= RULE_STARTS_THREAD;
	*frame = caller;
	return STEP_TAKEN;
}

static bool leave_signal_frame(struct walk *walk, struct walk_frame *frame)
{
	struct walk_frame interrupted = { .registers = frame->registers };
	if (frame->region.kind != OBJECT_VDSO || !walk->abi->leave_signal_frame ||
	    !walk->abi->leave_signal_frame(&walk->stack, &interrupted.registers) ||
	    !walk_locate(walk, &interrupted))
		return false;
	*frame = interrupted;
	return true;
}

static bool is_unmarked_root(const struct walk_frame *frame)
{
	return frame->is_return && frame->rule.flags & (RULE_STARTS_THREAD | RULE_BEFORE_FUNCTION);
}

enum step walk_step_by_guess(struct walk *walk, struct walk_frame *frame)
{
	if (leave_signal_frame(walk, frame))
		return STEP_TAKEN;
	if (is_unmarked_root(frame))
		return STEP_AT_ROOT;
	if (!frame->is_return && leave_frameless(walk, frame))
		return STEP_TAKEN;
	if (frame->rule.flags & RULE_STARTS_THREAD)
		return STEP_AT_ROOT;
	return leave_by_frame_record(walk, frame);
}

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
		    (pc ^ chain_at(walk->state, index)) & abi->code_mask ||
		    !stack_copy_read(&walk->stack, at, &at))
			return 0;
	}
	return 0;
}

void walk_join_fp_chain(struct walk *walk, struct walk_frame *frame, struct unwind_result *result)
{
	const struct abi *abi = walk->abi;
	const uint64_t fp = frame->registers.values[abi->fp];
	uint64_t word;
	/* What the copy holds has been judged already. An interrupted function may lack its record.
	 */
	if (!registers_know(&frame->registers, abi->fp) ||
	    stack_copy_read(&walk->stack, fp + abi->word_size, &word) ||
	    (!frame->is_return && frame->rule.kind != RULE_FROM_FP && frame->rule.cfa_offset))
		return;
	size_t index = find_in_chain(walk, fp);
	for (; index && index < walk->state->fp_chain_len && keeps_frame_records(frame); index++) {
		frame->registers.pc = chain_at(walk->state, index) & abi->code_mask;
		frame->is_return = true;
		if (!walk_locate(walk, frame))
			return;
		if (result->count == result->max) {
			result->end = END_DEPTH_LIMIT;
			return;
		}
		walk_add_frame(frame, result);
		if (frame->rule.kind == RULE_ROOT || is_unmarked_root(frame)) {
			result->end = END_COMPLETE;
			return;
		}
	}
}

void unwind_fp_chain(const struct user_state *state, const struct unwind_space *space,
		     struct unwind_result *result)
{
	const struct abi *abi = abi_find(state->arch);
	struct unwind_region region = { 0 };
	const struct mapping *mapping = &region.mapping;
	result->count = 0;
	result->end = state->fp_chain_len ? END_FRAME_POINTER : END_NO_STACK;
	for (size_t i = 0; i < state->fp_chain_len; i++) {
		const bool is_return = i > 0;
		const uint64_t pc = chain_at(state, i) & (abi ? abi->code_mask : UINT64_MAX);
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
