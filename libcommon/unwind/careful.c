/*
 * Hand-written CFI can be wrong, and reading the code around every return address would cost more
 * than unwinding does. So a walk first believes its CFI, and is made again with these steps if it
 * does not reach a frame that is marked as the root. Here every return address must follow a call,
 * and the instructions have their say.
 */
#include "libcommon/unwind/walk.h"

enum {
	CALL_ALIGNMENT = 16,
	/* How far above the stack pointer a return address is searched for. */
	MAX_SEARCHED = 4096,
};

static uint64_t sp_of(const struct walk *walk, const struct walk_frame *frame)
{
	return frame->registers.values[walk->abi->sp];
}

static enum step step_warily(struct walk *walk, struct walk_frame *frame, bool by_whole_row)
{
	const bool is_doubtful = frame->rule.flags & RULE_IS_DOUBTFUL;
	const enum step step = walk_step(walk, frame, by_whole_row);
	return is_doubtful && step != STEP_UNKNOWN_REGISTER &&
			       (step != STEP_TAKEN || !walk_is_confirmed(walk, *frame))
		       ? STEP_NO_RULE
		       : step;
}

static enum step step_by_method(struct walk *walk, const struct walk_frame *frame,
				enum rule_method method, bool by_whole_row, struct walk_frame *ret)
{
	*ret = *frame;
	return walk_locate(walk, ret, method) ? step_warily(walk, ret, by_whole_row) : STEP_NO_RULE;
}

/*
 * Whatever starts a fiber leaves it a null return address, or that of some code to end it. Both are
 * also what a wrong rule finds, so a second way of finding the frame must agree.
 */
static bool is_start_of_fiber(struct walk *walk, const struct walk_frame *frame, enum step step,
			      const struct walk_frame *caller)
{
	const bool is_derived = frame->rule.flags & RULE_IS_DERIVED;
	if (is_derived && sp_of(walk, caller) % CALL_ALIGNMENT)
		return false;
	for (enum rule_method method = is_derived ? METHOD_FROM_ENTRY : METHOD_TO_RETURN;
	     method <= METHOD_FROM_ENTRY; method++) {
		struct walk_frame other;
		const enum step other_step = step_by_method(walk, frame, method, false, &other);
		if (other_step != STEP_NO_RULE)
			return other_step == step && sp_of(walk, &other) == sp_of(walk, caller);
		if (other.rule.flags & RULE_LACKS_CODE)
			return !is_derived;
	}
	return false;
}

static bool leads_to_root(struct walk *walk, struct walk_frame frame)
{
	enum step step = STEP_TAKEN;
	for (size_t depth = 0; step == STEP_TAKEN && depth < STACK_MAX_DEPTH; depth++)
		step = walk_step(walk, &frame, true);
	return step == STEP_AT_ROOT || (step == STEP_OUTSIDE_COPY && walk->state->stack_filled);
}

/*
 * The frame's size was kept below the stack pointer, where the copy does not reach. Its end is
 * then the one place where a return address follows a call that leads here, and the walk goes on.
 */
static bool search_for_caller(struct walk *walk, struct walk_frame *frame)
{
	const struct abi *abi = walk->abi;
	const struct row *known = abi->has_link_register ? NULL : walk_row(walk, frame);
	if (!known || frame->is_return)
		return false;
	struct row row = *known;
	row.cfa.kind = LOCATION_IN_REGISTER;
	row.cfa_register = abi->sp;
	struct walk_frame found = { 0 };
	for (row.cfa_offset = CALL_ALIGNMENT - sp_of(walk, frame) % CALL_ALIGNMENT;
	     row.cfa_offset < MAX_SEARCHED; row.cfa_offset += CALL_ALIGNMENT) {
		uint64_t word;
		if (!stack_copy_read(&walk->stack,
				     sp_of(walk, frame) + row.cfa_offset - abi->word_size, &word))
			break;
		if (word - frame->region.start >= frame->region.size ||
		    !unwind_table_call_reach(frame->region.table, word + frame->region.to_offset,
					     walk_offset(frame), &walk->inquiry))
			continue;
		struct walk_frame caller = *frame;
		caller.is_return = true;
		if (row_apply(&row, abi, &walk->stack, &caller.registers) ||
		    !walk_locate(walk, &caller, METHOD_CHECKED) || !leads_to_root(walk, caller))
			continue;
		if (found.is_return)
			return false;
		found = caller;
	}
	if (found.is_return)
		*frame = found;
	return found.is_return;
}

/* The signal came from a call through a null pointer, which has left its return address. */
static enum step leave_null_callee(struct walk *walk, struct walk_frame *frame,
				   struct walk_frame callee)
{
	if (!walk_leave_entry(walk, &callee) || !walk_is_confirmed(walk, callee))
		return STEP_UNMAPPED;
	*frame = callee;
	frame->follows_gap = true;
	return STEP_TAKEN;
}

enum step walk_step_carefully(struct walk *walk, struct walk_frame *frame, bool by_whole_row)
{
	const struct rule rule = frame->rule;
	struct walk_frame caller = *frame, other;
	enum step step = step_warily(walk, &caller, by_whole_row);
	if (step == STEP_NULL && rule.flags & RULE_IS_SIGNAL_FRAME)
		return leave_null_callee(walk, frame, caller);
	const bool is_ordinary = rule.kind != RULE_NONE && rule.kind != RULE_ROOT &&
				 rule.kind != RULE_GO && !(rule.flags & RULE_IS_SIGNAL_FRAME);
	if ((step == STEP_NULL || step == STEP_NO_CALL) &&
	    (!is_ordinary || is_start_of_fiber(walk, frame, step, &caller))) {
		if (step == STEP_NULL)
			return STEP_AT_ROOT;
		caller.is_return = false;
		caller.rule = (struct rule){ .kind = RULE_ROOT };
		step = STEP_TAKEN;
	} else if (is_ordinary && (!frame->is_return || step > STEP_UNKNOWN_REGISTER)) {
		const bool is_derived = rule.flags & RULE_IS_DERIVED;
		if (step_by_method(walk, frame, is_derived ? METHOD_FROM_ENTRY : METHOD_TO_RETURN,
				   by_whole_row, &other) == STEP_TAKEN &&
		    (step != STEP_TAKEN || (sp_of(walk, &other) != sp_of(walk, &caller) &&
					    walk_is_confirmed(walk, other)))) {
			caller = other;
			step = STEP_TAKEN;
		}
	}
	if (step == STEP_TAKEN)
		*frame = caller;
	else if (step == STEP_BELOW_COPY && search_for_caller(walk, frame))
		return STEP_TAKEN;
	else if (rule.flags & RULE_IS_DERIVED && step > STEP_UNKNOWN_REGISTER)
		return STEP_NO_RULE;
	return step;
}
