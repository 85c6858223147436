/*
 * Steps through code that has no rule: a JIT's, a 32-bit program's, code that a recording lacks, or
 * a virtual machine's own, whose instructions follow no convention. Each is a guess, and is kept
 * only if the stack confirms it.
 */
#include "libcommon/unwind/walk.h"

enum {
	/* A wrong guess all but never leads through this many further return addresses. */
	CONFIRMING_STEPS = 3,
	CALL_ALIGNMENT = 16,
	MAX_FRAME_SEARCHED = 4096,
};

static bool has_rule(const struct walk_frame *frame)
{
	return frame->rule.kind != RULE_NONE;
}

/* Locates a guessed caller. */
static bool may_be_caller(struct walk *walk, struct walk_frame *frame)
{
	frame->is_return = true;
	return walk_locate(walk, frame, METHOD_CHECKED) &&
	       (frame->rule.call != CALL_MISSING || frame->rule.kind == RULE_ROOT);
}

bool walk_is_confirmed(struct walk *walk, struct walk_frame frame)
{
	for (int steps = 0; steps < CONFIRMING_STEPS; steps++) {
		switch (walk_step(walk, &frame, false)) {
		case STEP_TAKEN:
			continue;
		case STEP_AT_ROOT:
			return true;
		case STEP_NULL:
		case STEP_NO_RULE:
		case STEP_OUTSIDE_COPY:
		case STEP_UNKNOWN_REGISTER:
			return steps;
		default:
			return false;
		}
	}
	return true;
}

/*
 * A function that leaves the frame pointer alone passes on the record of its caller, which would
 * then be skipped. Its own return address would lie on the way there.
 */
static bool is_next_to_record(struct walk *walk, const struct walk_frame *frame)
{
	const struct abi *abi = walk->abi;
	const uint64_t sp = frame->registers.values[abi->sp], fp = frame->registers.values[abi->fp];
	if (fp - sp > MAX_FRAME_SEARCHED)
		return false;
	for (uint64_t at = sp; at < fp; at += abi->word_size) {
		struct walk_frame other = { .is_return = true, .region = frame->region };
		if (!stack_copy_read(&walk->stack, at, &other.registers.pc) ||
		    (walk_locate(walk, &other, METHOD_CHECKED) &&
		     (other.rule.call == CALL_DIRECT || other.rule.call == CALL_INDIRECT)))
			return false;
	}
	return true;
}

bool walk_leave_entry(struct walk *walk, struct walk_frame *frame)
{
	const struct abi *abi = walk->abi;
	struct registers *registers = &frame->registers;
	if (abi->has_link_register) {
		if (!registers_know(registers, abi->return_address))
			return false;
		registers->pc = registers->values[abi->return_address];
		registers->known &= ~(UINT64_C(1) << abi->return_address);
	} else {
		if (!stack_copy_read(&walk->stack, registers->values[abi->sp], &registers->pc))
			return false;
		registers->values[abi->sp] += abi->word_size;
	}
	return may_be_caller(walk, frame);
}

/* For an interrupted function that has made no frame: a PLT entry, a stub, a first instruction. */
static bool leave_frameless(struct walk *walk, struct walk_frame *frame)
{
	const struct abi *abi = walk->abi;
	const bool lacks_code = frame->rule.flags & RULE_LACKS_CODE;
	struct walk_frame caller = *frame;
	/* Once a frame is made, the stack is no longer aligned as the call left it. */
	if ((lacks_code && !abi->has_link_register &&
	     (caller.registers.values[abi->sp] + abi->word_size) % CALL_ALIGNMENT) ||
	    !walk_leave_entry(walk, &caller))
		return false;
	/* An interpreter's handlers run in the frame of the loop that has called them. */
	const bool is_handler = !lacks_code && !abi->has_link_register &&
				caller.region.table == frame->region.table &&
				is_next_to_record(walk, &caller);
	if (!is_handler && !walk_is_confirmed(walk, caller))
		return false;
	if (!lacks_code && caller.rule.call == CALL_DIRECT &&
	    (caller.region.table != frame->region.table ||
	     !unwind_table_call_reach(frame->region.table, walk_offset(&caller), walk_offset(frame),
				      &walk->inquiry)))
		return false;
	*frame = caller;
	return true;
}

bool walk_keeps_frame_record(struct walk *walk, const struct walk_frame *frame)
{
	if (frame->rule.kind == RULE_GO || frame->rule.flags & RULE_HAS_FRAME_RECORD ||
	    frame->region.kind == OBJECT_JIT)
		return true;
	/* An epilogue need not use the frame pointer that the prologue set. */
	struct walk_frame other = *frame;
	return frame->rule.flags & RULE_IS_DERIVED &&
	       walk_locate(walk, &other, METHOD_FROM_ENTRY) &&
	       other.rule.flags & RULE_HAS_FRAME_RECORD;
}

bool walk_hides_caller(const struct walk *walk, const struct walk_frame *frame)
{
	const struct abi *abi = walk->abi;
	return frame->rule.kind == RULE_GO &&
	       frame->rule.cfa_offset == (abi->has_link_register ? 0 : abi->word_size);
}

/* On arm64 the record may lie anywhere in a frame, so only the caller's own gives its sp. */
static uint64_t sp_of_caller(const struct abi *abi, struct rule caller, uint64_t fp,
			     uint64_t caller_fp)
{
	if (abi->has_link_register && caller.kind == RULE_GO)
		return caller_fp + abi->word_size;
	if (abi->has_link_register && caller.kind == RULE_FROM_SP && caller.fp_offset)
		return caller_fp - (uint64_t)((int64_t)caller.cfa_offset + caller.fp_offset);
	return fp + 2U * abi->word_size;
}

enum step walk_leave_by_record(struct walk *walk, struct walk_frame *frame)
{
	const struct abi *abi = walk->abi;
	const uint64_t fp = frame->registers.values[abi->fp];
	if (!registers_know(&frame->registers, abi->fp) || fp % abi->word_size)
		return STEP_NO_RULE;
	struct walk_frame caller = { .region = frame->region,
				     .follows_gap = walk_hides_caller(walk, frame) };
	uint64_t caller_fp;
	if (fp < frame->registers.values[abi->sp] - (abi->has_link_register ? 8 : 0) ||
	    !stack_copy_read(&walk->stack, fp, &caller_fp) ||
	    !stack_copy_read(&walk->stack, fp + abi->word_size, &caller.registers.pc)) {
		const bool is_just_beyond =
			fp - walk->stack.runtime_addr < walk->stack.size + 64 * KIB;
		frame->is_on_other_stack |= frame->rule.kind == RULE_GO;
		return walk->state->stack_filled && is_just_beyond ? STEP_OUTSIDE_COPY
								   : STEP_NO_RULE;
	}
	if (!may_be_caller(walk, &caller))
		return STEP_NO_RULE;
	const uint64_t sp = sp_of_caller(abi, caller.rule, fp, caller_fp);
	registers_set(&caller.registers, abi->sp, sp);
	registers_set(&caller.registers, abi->fp, caller_fp);
	const bool is_chained = caller_fp > fp && caller_fp % abi->word_size == 0;
	bool confirmed;
	if (caller.rule.kind == RULE_GO && frame->rule.kind == RULE_GO)
		confirmed = true;
	else if (has_rule(&caller))
		confirmed = (is_chained && (caller.rule.flags & RULE_IS_DERIVED ||
					    caller.region.kind == OBJECT_JIT)) ||
			    (is_chained && walk_keeps_frame_record(walk, &caller) &&
			     walk_keeps_frame_record(walk, frame)) ||
			    walk_is_confirmed(walk, caller);
	else
		confirmed = object_traits[caller.region.kind].is_runtime || is_chained ||
			    !caller_fp || caller.rule.flags & RULE_STARTS_THREAD;
	if (!confirmed || sp <= fp)
		return STEP_NO_RULE;
	*frame = caller;
	return STEP_TAKEN;
}

static bool leave_signal_frame(struct walk *walk, struct walk_frame *frame)
{
	struct walk_frame interrupted = { .registers = frame->registers };
	if (frame->region.kind != OBJECT_VDSO || !walk->abi->leave_signal_frame ||
	    !walk->abi->leave_signal_frame(&walk->stack, &interrupted.registers) ||
	    !walk_locate(walk, &interrupted, METHOD_BEST))
		return false;
	*frame = interrupted;
	return true;
}

bool walk_is_unmarked_root(const struct walk_frame *frame)
{
	return frame->is_return && frame->rule.flags & (RULE_STARTS_THREAD | RULE_BEFORE_FUNCTION);
}

/* Go's functions that switch stacks do so between their prologue and their epilogue. */
static enum step leave_go_switch(struct walk *walk, struct walk_frame *frame)
{
	const struct abi *abi = walk->abi;
	struct walk_frame caller = *frame;
	caller.rule.flags = 0;
	if (frame->is_return || walk_step(walk, &caller, false) != STEP_TAKEN ||
	    !may_be_caller(walk, &caller) || caller.rule.kind != RULE_GO)
		return walk_leave_by_record(walk, frame);
	/* Until the switch, the caller's record is where the frame pointer says. */
	const int64_t record =
		(int64_t)caller.rule.cfa_offset + caller.rule.return_offset - abi->word_size;
	if (caller.registers.values[abi->fp] != caller.registers.values[abi->sp] + (uint64_t)record)
		return walk_leave_by_record(walk, frame);
	*frame = caller;
	return STEP_TAKEN;
}

enum step walk_step_by_guess(struct walk *walk, struct walk_frame *frame)
{
	if (frame->rule.kind == RULE_GO)
		return leave_go_switch(walk, frame);
	if (frame->rule.call == CALL_MISSING)
		return STEP_NO_RULE;
	if (leave_signal_frame(walk, frame))
		return STEP_TAKEN;
	if (walk_is_unmarked_root(frame)) {
		/* makecontext plants the address of a function as a return address. */
		if (frame->rule.flags & RULE_BEFORE_FUNCTION)
			walk->result->frames[walk->result->count - 1].is_return = false;
		return STEP_AT_ROOT;
	}
	if (!frame->is_return && leave_frameless(walk, frame))
		return STEP_TAKEN;
	if (frame->rule.flags & RULE_STARTS_THREAD)
		return STEP_AT_ROOT;
	if (!(frame->rule.flags & RULE_LACKS_CODE) && !is_next_to_record(walk, frame))
		return STEP_NO_RULE;
	return walk_leave_by_record(walk, frame);
}
