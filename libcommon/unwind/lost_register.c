/*
 * Steps for a state that has only the stack pointer and the IP, as /proc gives for a blocked
 * thread. The walk then misses the frame pointer until some frame has saved it, and the link
 * register if the leaf has not.
 *
 * Where the frame has one size on every path, the instructions tell the frame pointer. Otherwise
 * each word of the stack is tried as the return address. Earlier calls have left such words, with
 * whole chains of records, in whatever the frame has not written, and the outer frames have theirs.
 * So a word is taken only if it leads to the root by calls that fit, and no other word might.
 */
#include "libcommon/unwind/walk.h"

enum {
	/* Words tried and steps taken from them, in one walk. */
	MAX_SEARCH_STEPS = 1 << 16,
};

enum verdict {
	VERDICT_REFUTED,
	VERDICT_OPEN,
	VERDICT_CONFIRMED,
};

/* What follows from taking one word for the return address. */
struct candidate {
	enum verdict verdict;
	struct walk_frame caller;
	bool is_named;	  /* its call names the function that it must lead to */
	bool is_measured; /* and the instructions put that function's return address just here */
	bool casts_doubt; /* even if refuted, on the later ones that are not named */
	/* The last frame before the C library's caller of main or of the thread's routine. */
	struct walk_frame routine;
};

static bool charge_step(struct walk *walk)
{
	walk->result->decoded++;
	return ++walk->search_steps < MAX_SEARCH_STEPS;
}

static uint64_t code_offset(const struct walk_frame *frame)
{
	return walk_offset(frame) - frame->is_return;
}

static uint64_t code_offset_from(const struct walk_frame *from, const struct walk_frame *frame)
{
	return from->region.table == frame->region.table ? code_offset(frame) : IN_OTHER_BINARY;
}

/* Whether the caller's call can have led to the callee's function. */
static enum call_lead lead_of(struct walk *walk, struct walk_frame caller,
			      const struct walk_frame *callee)
{
	if (!caller.is_return || callee->rule.flags & RULE_IS_SIGNAL_FRAME)
		return LEAD_POSSIBLE;
	if (!walk_locate(walk, &caller, METHOD_CHECKED))
		return LEAD_NONE;
	if (caller.rule.call != CALL_DIRECT)
		return caller.rule.call == CALL_MISSING ? LEAD_NONE : LEAD_POSSIBLE;
	return unwind_table_call_lead(caller.region.table, walk_offset(&caller),
				      code_offset_from(&caller, callee), &walk->result->decoded);
}

static bool is_thread_base(struct walk *walk, const struct walk_frame *frame)
{
	return frame->is_return && frame->region.table &&
	       unwind_table_is_thread_base(frame->region.table, walk_offset(frame),
					   &walk->result->decoded);
}

/* Sets the frame pointer, if the frame has a record at a fixed distance from the stack pointer. */
static bool measure_frame(struct walk *walk, struct walk_frame *frame)
{
	const struct abi *abi = walk->abi;
	uint32_t depth;
	if (!frame->region.table ||
	    !unwind_table_record_depth(frame->region.table, walk_offset(frame), frame->is_return,
				       &walk->result->decoded, &depth))
		return false;
	registers_set(&frame->registers, abi->fp, frame->registers.values[abi->sp] + depth);
	return true;
}

/* Walks on from the candidate's caller. */
static enum verdict follow(struct walk *walk, struct candidate *candidate)
{
	bool is_past_base = false;
	for (struct walk_frame frame = candidate->caller; charge_step(walk);) {
		is_past_base = is_past_base || is_thread_base(walk, &frame);
		if (!is_past_base)
			candidate->routine = frame;
		const struct walk_frame callee = frame;
		enum step step = walk_step(walk, &frame, true);
		if (step == STEP_NO_RULE)
			step = walk_is_unmarked_root(&frame) ? STEP_AT_ROOT
							     : walk_step_by_guess(walk, &frame);
		if (step == STEP_AT_ROOT)
			return VERDICT_CONFIRMED;
		if (step == STEP_NO_RULE || step == STEP_UNKNOWN_REGISTER || step == STEP_UNCHECKED)
			break;
		/* If the true chain leaves the copy, so do all that lead into it. */
		if (step != STEP_TAKEN || !lead_of(walk, frame, &callee))
			return VERDICT_REFUTED;
	}
	return VERDICT_OPEN;
}

/* `site` is where the word at `slot` returns to. That word would end the frame's own record. */
static void try_frame_pointer(struct walk *walk, const struct walk_frame *frame, uint64_t slot,
			      const struct walk_frame *site, struct candidate *ret)
{
	struct walk_frame *caller = &ret->caller;
	*caller = *frame;
	registers_set(&caller->registers, walk->abi->fp, slot - walk->abi->word_size);
	const enum step step = frame->rule.kind == RULE_NONE ? walk_leave_by_record(walk, caller)
							     : walk_step(walk, caller, true);
	if (step != STEP_TAKEN || caller->registers.pc != site->registers.pc)
		return;
	const enum call_lead lead = lead_of(walk, *site, frame);
	ret->is_named = ret->casts_doubt = lead == LEAD_CERTAIN;
	if (lead)
		ret->verdict = follow(walk, ret);
}

/* Moves from the leaf to its caller, as if the link register held this address. */
static bool leave_leaf(struct walk *walk, struct walk_frame *frame, uint64_t link)
{
	registers_set(&frame->registers, walk->abi->return_address, link);
	return walk_step(walk, frame, true) == STEP_TAKEN;
}

/*
 * Likewise for the record of the leaf's caller, which is lost. If `site` names that function, any
 * of its calls to the leaf gives its frame.
 */
static void try_link_register(struct walk *walk, const struct walk_frame *leaf, uint64_t slot,
			      const struct walk_frame *site, struct candidate *ret)
{
	const struct abi *abi = walk->abi;
	struct walk_frame *caller = &ret->caller;
	uint64_t inner;
	*caller = *leaf;
	ret->casts_doubt = true;
	const bool is_direct = site->rule.call == CALL_DIRECT;
	if (is_direct &&
	    unwind_table_inner_call(site->region.table, walk_offset(site),
				    code_offset_from(site, leaf), &walk->result->decoded, &inner)) {
		if (!leave_leaf(walk, caller, inner - site->region.to_offset))
			return;
		ret->is_measured = measure_frame(walk, caller) || caller->rule.kind == RULE_FROM_SP;
		if (!ret->is_measured)
			registers_set(&caller->registers, abi->fp, slot - abi->word_size);
		const int64_t return_offset = caller->rule.return_offset;
		if (walk_step(walk, caller, true) != STEP_TAKEN ||
		    caller->registers.values[abi->sp] + (uint64_t)return_offset != slot)
			return;
		ret->is_named = true;
	} else {
		if (is_direct && !unwind_table_call_lead(site->region.table, walk_offset(site),
							 IN_OTHER_BINARY, &walk->result->decoded))
			return;
		registers_set(&caller->registers, abi->fp, slot - abi->word_size);
		if (walk_leave_by_record(walk, caller) != STEP_TAKEN)
			return;
	}
	caller->follows_gap = true;
	ret->verdict = follow(walk, ret);
}

/*
 * The thread's base makes its call only once. So it has not called this frame if it has called
 * another function, unless that one jumps here.
 */
static bool is_only_routine(struct walk *walk, const struct walk_frame *routine,
			    const struct walk_frame *frame)
{
	return !routine->region.table ||
	       unwind_table_jump_lead(routine->region.table, walk_offset(routine),
				      code_offset_from(routine, frame),
				      &walk->result->decoded) != LEAD_CERTAIN;
}

static bool search(struct walk *walk, struct walk_frame *frame, bool lacks_link)
{
	const unsigned word_size = walk->abi->word_size;
	struct candidate found = { 0 };
	bool is_in_doubt = false;
	uint64_t slot = frame->registers.values[walk->abi->sp] + word_size;
	for (uint64_t word; stack_copy_read(&walk->stack, slot, &word); slot += word_size) {
		if (!charge_step(walk))
			return false;
		struct walk_frame site = { .registers.pc = word, .is_return = true };
		if (!word || !walk_locate(walk, &site, METHOD_CHECKED) ||
		    site.rule.call == CALL_MISSING)
			continue;
		const bool is_base = is_thread_base(walk, &site);
		if (is_base && found.verdict) {
			if (!is_only_routine(walk, &found.routine, frame))
				return false;
			break;
		}
		struct candidate next = { 0 };
		(lacks_link ? try_link_register : try_frame_pointer)(walk, frame, slot, &site,
								     &next);
		if (next.verdict) {
			if (next.verdict == VERDICT_OPEN || found.verdict ||
			    (is_in_doubt && !next.is_named))
				return false;
			found = next;
			if (is_base || next.is_measured)
				break;
		}
		is_in_doubt |= next.casts_doubt;
	}
	if (found.verdict)
		*frame = found.caller;
	return found.verdict;
}

enum step walk_step_without_register(struct walk *walk, struct walk_frame *frame, enum step failure)
{
	const struct abi *abi = walk->abi;
	const struct rule rule = frame->rule;
	if (abi->has_link_register && rule.kind == RULE_FROM_SP && !rule.return_offset)
		return !frame->is_return && search(walk, frame, true) ? STEP_TAKEN : failure;
	if (registers_know(&frame->registers, abi->fp))
		return failure;
	if (rule.kind == RULE_NONE ? frame->region.kind != OBJECT_JIT
				   : rule.kind != RULE_FROM_FP && rule.kind != RULE_GENERAL)
		return failure;
	struct walk_frame caller = *frame;
	if (!measure_frame(walk, &caller))
		return search(walk, frame, false) ? STEP_TAKEN : failure;
	const enum step step = walk_step_carefully(walk, &caller, true);
	if (step == STEP_TAKEN && !lead_of(walk, caller, frame))
		return failure;
	*frame = caller;
	return step;
}
