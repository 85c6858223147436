#include "libcommon/unwind/walk.h"

enum {
	/* A wrong step all but never leads on through this many frames to the copy's end. */
	CONVINCING_DEPTH = 8
};

struct unwinder *unwinder_create(void)
{
	return xcalloc(1, sizeof(struct unwinder));
}

void unwinder_destroy(struct unwinder *unwinder)
{
	free(unwinder);
}

void unwinder_prefetch(const struct unwinder *unwinder)
{
	for (size_t offset = 0; offset < sizeof(unwinder->rules); offset += CACHE_LINE)
		__builtin_prefetch((const uint8_t *)unwinder->rules + offset, 0, 2);
}

uint64_t unwind_regs_mask(enum arch arch)
{
	const struct abi *abi = abi_find(arch);
	return abi ? abi->perf_mask : 0;
}

static enum stack_end end_of(const struct walk *walk, const struct walk_frame *frame,
			     enum step step)
{
	if (step == STEP_AT_ROOT)
		return END_COMPLETE;
	if (!walk->stack.size && step <= STEP_BELOW_COPY)
		return END_NO_STACK;
	if (frame->is_on_other_stack && step <= STEP_BELOW_COPY)
		return END_OTHER_STACK;
	switch (step) {
	case STEP_OUTSIDE_COPY:
		/* A copy that had room to spare ended at a page that was not present. */
		return walk->state->stack_filled ? END_STACK_COPY : END_NO_STACK;
	case STEP_BELOW_COPY:
		return END_BELOW_STACK;
	case STEP_NO_RULE:
		return frame->region.table || frame->region.kind == OBJECT_JIT ? END_NO_RULE
									       : END_NO_BINARY;
	case STEP_UNMAPPED:
		return END_UNMAPPED;
	default:
		return END_BAD_RULE;
	}
}

static uint64_t missing_size_of(const struct walk *walk, const struct walk_frame *frame)
{
	const struct rule rule = frame->rule;
	if (rule.kind != RULE_FROM_SP && rule.kind != RULE_FROM_FP)
		return 1;
	const unsigned base = rule.kind == RULE_FROM_FP ? walk->abi->fp : walk->abi->sp;
	return frame->registers.values[base] + (uint64_t)(int64_t)rule.cfa_offset -
	       (walk->stack.runtime_addr + walk->stack.size);
}

/* Whether a walk that believed all CFI may have been misled by some. */
static bool is_suspect(const struct walk *walk, const struct walk_frame *frame, enum step step)
{
	if (step == STEP_AT_ROOT || !walk->stack.size)
		return false;
	if (step == STEP_OUTSIDE_COPY)
		return walk->result->count < CONVINCING_DEPTH;
	return step != STEP_NO_RULE || frame->region.table;
}

/* False, with the result's end set, if the stack ends among the runtime's frames. */
static bool cross_runtime(struct walk *walk, struct walk_frame *frame)
{
	struct unwind_result *result = walk->result;
	const size_t first = result->count;
	enum stack_end end = walk->space->cross(walk->space->context, &walk->stack,
						&frame->registers, frame->is_return, result);
	for (size_t i = first; result->stack_pointers && i < result->count; i++)
		result->stack_pointers[i] = 0;
	frame->is_return = true;
	frame->follows_gap = false;
	if (end == END_NO_USER &&
	    (result->count == first || !walk_locate(walk, frame, METHOD_BEST)))
		end = END_UNMAPPED;
	result->end = end == END_STACK_COPY && !walk->state->stack_filled ? END_NO_STACK : end;
	return end == END_NO_USER;
}

/* False if the walk must be made again, as `walk` now says. */
static bool walk_from(struct walk *walk, struct walk_frame *frame)
{
	struct unwind_result *result = walk->result;
	enum step step = STEP_TAKEN;
	for (result->count = 0; step == STEP_TAKEN;) {
		if (result->count >= walk->whole_rows)
			walk_take_plain_steps(walk, frame);
		if (UNLIKELY(!frame->region.table) &&
		    object_traits[frame->region.kind].is_runtime && walk->space->cross) {
			if (!cross_runtime(walk, frame))
				return true;
			continue;
		}
		if (!walk_add_frame(walk, frame))
			return true;
		const bool by_whole_row = result->count <= walk->whole_rows;
		step = UNLIKELY(walk->is_careful) ? walk_step_carefully(walk, frame, by_whole_row)
						  : walk_step(walk, frame, by_whole_row);
		if (LIKELY(step == STEP_TAKEN))
			continue;
		if (step == STEP_UNKNOWN_REGISTER && result->count - 1 > walk->whole_rows) {
			walk->whole_rows = MAX(result->count, 2 * walk->whole_rows);
			return false;
		}
		if (step == STEP_NO_RULE)
			step = walk_step_by_guess(walk, frame);
		if (walk->lacks_registers &&
		    (step == STEP_UNKNOWN_REGISTER || step == STEP_NO_RULE))
			step = walk_step_without_register(walk, frame, step);
	}
	if (!walk->is_careful && is_suspect(walk, frame, step)) {
		walk->is_careful = true;
		return false;
	}
	result->end = end_of(walk, frame, step);
	if (result->end == END_NO_STACK && walk->stack.size)
		result->missing_size = missing_size_of(walk, frame);
	if (step == STEP_OUTSIDE_COPY || step == STEP_BELOW_COPY || step == STEP_NO_RULE)
		walk_join_kernel_chain(walk, frame);
	return true;
}

static bool locate_signal_frame(struct walk *walk, struct walk_frame *frame)
{
	return walk_locate(walk, frame, METHOD_BEST) && frame->rule.flags & RULE_IS_SIGNAL_FRAME;
}

/* Returning from a signal takes a system call, which is its trampoline's last instruction. */
static bool locate_leaf(struct walk *walk, struct walk_frame *leaf)
{
	const struct abi *abi = walk->abi;
	const unsigned size = abi->sigreturn_size ? abi->sigreturn_size(&leaf->registers) : 0;
	if (size && !locate_signal_frame(walk, leaf)) {
		leaf->registers.pc -= size;
		if (locate_signal_frame(walk, leaf))
			return true;
		leaf->registers.pc += size;
	}
	return walk_locate(walk, leaf, METHOD_BEST);
}

enum manner {
	MANNER_USUAL,
	MANNER_SLOW,
	MANNER_READ_ONLY,
};

/* False if a table left a question unanswered. */
static bool unwind(struct unwinder *unwinder, const struct user_state *state,
		   const struct unwind_space *space, enum manner manner,
		   struct unwind_result *result)
{
	struct walk walk;
	struct walk_frame leaf, frame;
	result->missing_size = 0;
	if (!walk_init(&walk, unwinder, state, space, result, &leaf)) {
		unwind_fp_chain(state, space, result);
		if (!result->count)
			result->end = END_NO_STACK;
		return true;
	}
	walk.whole_rows = manner == MANNER_SLOW ? SIZE_MAX : 0;
	walk.inquiry.only_reads = manner == MANNER_READ_ONLY;
	const uint64_t pc = leaf.registers.pc;
	if (!locate_leaf(&walk, &leaf)) {
		result->frames[0] = (struct raw_frame){ pc, space->unknown_object, false };
		result->count = 1;
		result->end = state->stack_size ? END_UNMAPPED : END_NO_STACK;
		return !walk.inquiry.is_unanswered;
	}
	do
		frame = leaf;
	while (!walk_from(&walk, &frame) && !walk.inquiry.is_unanswered);
	return !walk.inquiry.is_unanswered;
}

void unwind_stack(struct unwinder *unwinder, const struct user_state *state,
		  const struct unwind_space *space, struct unwind_result *result)
{
	unwind(unwinder, state, space, MANNER_USUAL, result);
}

void unwind_stack_slowly(struct unwinder *unwinder, const struct user_state *state,
			 const struct unwind_space *space, struct unwind_result *result)
{
	unwind(unwinder, state, space, MANNER_SLOW, result);
}

bool unwind_stack_read_only(struct unwinder *unwinder, const struct user_state *state,
			    const struct unwind_space *space, struct unwind_result *result)
{
	return unwind(unwinder, state, space, MANNER_READ_ONLY, result);
}
