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
				      code_offset_from(&caller, callee), &walk->inquiry);
}

static bool is_thread_base(struct walk *walk, const struct walk_frame *frame)
{
	return frame->is_return && frame->region.table &&
	       unwind_table_is_thread_base(frame->region.table, walk_offset(frame), &walk->inquiry);
}

/* Sets the frame pointer, if the frame has a record at a fixed distance from the stack pointer. */
static bool measure_frame(struct walk *walk, struct walk_frame *frame)
{
	const struct abi *abi = walk->abi;
	uint32_t depth;
	if (!frame->region.table ||
	    !unwind_table_record_depth(frame->region.table, walk_offset(frame), frame->is_return,
				       &walk->inquiry, &depth))
		return false;
	registers_set(&frame->registers, abi->fp, frame->registers.values[abi->sp] + depth);
	return true;
}

/*
 * For a word that follows no call: whether it is the start of a function that never returns, such
 * as makecontext plants. A fiber's stack can lie within its thread's, whose frames are no callers.
 */
static bool may_end_fiber(struct walk *walk, struct walk_frame site)
{
	site.is_return = false;
	return site.region.table &&
	       unwind_table_starts_function(site.region.table, walk_offset(&site),
					    &walk->inquiry) &&
	       walk_locate(walk, &site, METHOD_TO_RETURN) && site.rule.kind == RULE_NONE;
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
		if (object_traits[frame.region.kind].is_runtime)
			return VERDICT_CONFIRMED;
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
				    code_offset_from(site, leaf), &walk->inquiry, &inner)) {
		if (!leave_leaf(walk, caller, inner - site->region.to_offset))
			return;
		if (!measure_frame(walk, caller))
			registers_set(&caller->registers, abi->fp, slot - abi->word_size);
		const int64_t return_offset = caller->rule.return_offset;
		if (walk_step(walk, caller, true) != STEP_TAKEN ||
		    caller->registers.values[abi->sp] + (uint64_t)return_offset != slot)
			return;
		ret->is_named = true;
	} else {
		if (is_direct && !unwind_table_call_lead(site->region.table, walk_offset(site),
							 IN_OTHER_BINARY, &walk->inquiry))
			return;
		registers_set(&caller->registers, abi->fp, slot - abi->word_size);
		if (walk_leave_by_record(walk, caller) != STEP_TAKEN)
			return;
	}
	caller->follows_gap = true;
	ret->verdict = follow(walk, ret);
}

/*
 * The thread's base calls through a pointer, and so rivals every candidate. But it calls only once:
 * a function that is called by name within its routine is not that routine, unless by a tail call.
 * A candidate that is not named can be a remnant of the start-up code, or of an earlier thread.
 */
static bool rules_out_base(struct walk *walk, const struct candidate *found,
			   const struct walk_frame *frame)
{
	const struct walk_frame *routine = &found->routine;
	if (frame->region.kind == OBJECT_JIT)
		return true;
	return found->is_named && routine->region.table &&
	       unwind_table_jump_lead(routine->region.table, walk_offset(routine),
				      code_offset_from(routine, frame),
				      &walk->inquiry) != LEAD_CERTAIN;
}

static bool search(struct walk *walk, struct walk_frame *frame, bool lacks_link)
{
	const unsigned word_size = walk->abi->word_size;
	struct candidate found = { 0 };
	bool is_in_doubt = false;
	uint64_t slot = frame->registers.values[walk->abi->sp] +
			(lacks_link ? (uint64_t)frame->rule.cfa_offset : word_size);
	for (uint64_t word; stack_copy_read(&walk->stack, slot, &word); slot += word_size) {
		if (!charge_step(walk))
			return false;
		struct walk_frame site = { .registers.pc = word, .is_return = true };
		if (!word || !walk_locate(walk, &site, METHOD_CHECKED))
			continue;
		if (site.rule.call == CALL_MISSING) {
			is_in_doubt = is_in_doubt || may_end_fiber(walk, site);
			continue;
		}
		const bool is_base = is_thread_base(walk, &site);
		if (is_base && found.verdict) {
			if (!rules_out_base(walk, &found, frame))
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
			if (is_base)
				break;
		}
		is_in_doubt |= next.casts_doubt;
	}
	if (found.verdict)
		*frame = found.caller;
	return found.verdict;
}

static bool returns_by_link(const struct abi *abi, struct rule rule)
{
	return abi->has_link_register && rule.kind == RULE_FROM_SP && !rule.return_offset;
}

/*
 * Not all CFI describes prologues and epilogues. A search by the rule for the function's body would
 * there miss the true caller, and take another.
 */
static void correct_leaf_rule(struct walk *walk, struct walk_frame *leaf)
{
	struct walk_frame other = *leaf;
	if (walk_locate(walk, &other, METHOD_TO_RETURN) && other.rule.kind == RULE_FROM_SP &&
	    (!other.rule.fp_offset || returns_by_link(walk->abi, leaf->rule)))
		*leaf = other;
}

enum step walk_step_without_register(struct walk *walk, struct walk_frame *frame, enum step failure)
{
	const struct abi *abi = walk->abi;
	const enum rule_kind kind = frame->rule.kind;
	const bool needs_fp = kind == RULE_NONE ? frame->region.kind == OBJECT_JIT
						: kind == RULE_FROM_FP || kind == RULE_GENERAL;
	if (needs_fp ? registers_know(&frame->registers, abi->fp)
		     : frame->is_return || !returns_by_link(abi, frame->rule))
		return failure;
	struct walk_frame moved = *frame;
	if (!frame->is_return)
		correct_leaf_rule(walk, &moved);
	const bool lacks_link = returns_by_link(abi, moved.rule);
	enum step step;
	if (lacks_link || (moved.rule.kind != RULE_FROM_SP && !measure_frame(walk, &moved))) {
		step = search(walk, &moved, lacks_link) ? STEP_TAKEN : failure;
	} else {
		step = walk_step_carefully(walk, &moved, true);
		if (step == STEP_TAKEN && !lead_of(walk, moved, frame))
			return failure;
	}
	*frame = moved;
	return step;
}
