/* The state of one walk up a stack, shared by the ways of taking a step. */
#pragma once

#include "libcommon/unwind/rule.h"
#include "libcommon/unwind/unwind.h"

enum {
	RULE_CACHE_BITS = 13,
	ROW_CACHE_BITS = 7,
	WALK_REGIONS = 4,
};

struct cache_key {
	uint64_t serial; /* of the table */
	uint64_t query;
};

/* Both caches are direct-mapped, and spare the walk the tables' locks. */
struct unwinder {
	struct cached_rule {
		struct cache_key key;
		struct rule rule;
	} rules[1 << RULE_CACHE_BITS];
	struct cached_row {
		struct cache_key key;
		bool is_valid;
		struct row row;
	} rows[1 << ROW_CACHE_BITS];
};

struct walk_region {
	uint64_t start;
	uint64_t size;
	uint64_t to_offset; /* added to a runtime address */
	uint64_t serial;
	struct unwind_table *table;
	uint32_t object;
	enum object_kind kind;
};

/* The frame that a walk has reached. */
struct walk_frame {
	struct registers registers;
	bool is_return;
	bool is_on_other_stack; /* than the one that was copied */
	bool follows_gap;	/* a frame of unknown address lies between it and its callee */
	/* These three are set by walk_locate(). */
	enum rule_method method;
	struct walk_region region;
	struct rule rule;
};

struct walk {
	struct unwinder *unwinder;
	const struct abi *abi;
	const struct user_state *state;
	const struct unwind_space *space;
	struct unwind_result *result;
	struct inquiry inquiry;
	struct stack_copy stack;
	uint64_t sampled_fp;
	/* What return addresses have been found to need, and the least that they can. */
	uint64_t code_mask;
	uint64_t least_code_mask;
	/*
	 * Compact rules restore only the stack and frame pointers. The few frames that need another
	 * register start the walk again, with this many steps taken by whole rows.
	 */
	size_t whole_rows;
	bool is_careful;      /* CFI is checked too: see careful.c */
	bool lacks_registers; /* the state has no frame pointer: see lost_register.c */
	uint32_t search_steps;
	/* The last few that `space` gave. */
	struct walk_region regions[WALK_REGIONS];
	size_t regions_found;
};

enum step {
	STEP_TAKEN,
	STEP_AT_ROOT,
	STEP_NO_RULE,
	STEP_OUTSIDE_COPY,
	STEP_BELOW_COPY,
	STEP_UNKNOWN_REGISTER,
	STEP_MALFORMED,
	/* What is wrong with the return address. */
	STEP_NULL,
	STEP_UNMAPPED,
	STEP_UNCHECKED, /* it must follow a call, and the code is not at hand */
	STEP_NO_CALL,	/* the frame has moved to it nonetheless */
};

/* step.c */

/* Sets a walk up. False if the state has no registers, or those of an unknown architecture. */
bool walk_init(struct walk *walk, struct unwinder *unwinder, const struct user_state *state,
	       const struct unwind_space *space, struct unwind_result *result,
	       struct walk_frame *ret_leaf);
/*
 * Finds the region and rule for the frame's pc, which loses its signature. False if it is not in
 * executable memory.
 */
bool walk_locate(struct walk *walk, struct walk_frame *frame, enum rule_method method);
/* The row behind a located frame's rule, or NULL. Valid until the next call. */
const struct row *walk_row(struct walk *walk, const struct walk_frame *frame);
/* Moves to the caller by the frame's rule, and locates it. After a failure, the frame is stale. */
enum step walk_step(struct walk *walk, struct walk_frame *frame, bool by_whole_row);
/* Takes as many usual steps as it can, quickly. It adds the frames that it leaves. */
void walk_take_plain_steps(struct walk *walk, struct walk_frame *frame);

/* careful.c */

/* Like walk_step(), but holds CFI against the instructions. A failure leaves the frame. */
enum step walk_step_carefully(struct walk *walk, struct walk_frame *frame, bool by_whole_row);

/* frame_pointer.c */

/* Moves to the caller without a rule, if the stack bears the guess out. Else leaves the frame. */
enum step walk_step_by_guess(struct walk *walk, struct walk_frame *frame);
/* The guess that the frame pointer points to the frame's record. A failure leaves the frame. */
enum step walk_leave_by_record(struct walk *walk, struct walk_frame *frame);
/* Takes the step that holds at a function's first instruction. False unless it follows a call. */
bool walk_leave_entry(struct walk *walk, struct walk_frame *frame);
/* Whether rules lead on from a guessed frame. */
bool walk_is_confirmed(struct walk *walk, struct walk_frame frame);
/* Whether the frame pointer is known to point to this frame's own record. */
bool walk_keeps_frame_record(struct walk *walk, const struct walk_frame *frame);
/* Whether the frame record that a Go function passes on is its caller's, which is then skipped. */
bool walk_hides_caller(const struct walk *walk, const struct walk_frame *frame);
bool walk_is_unmarked_root(const struct walk_frame *frame);

/* lost_register.c */

/* Takes a step that has failed, if that was for want of the frame pointer or the link register. */
enum step walk_step_without_register(struct walk *walk, struct walk_frame *frame,
				     enum step failure);

/* kernel_chain.c */

/*
 * Adds the frame's callers from the kernel's chain, if that provably passes through the frame.
 * Sets the result's end if it learns more about it than the caller knew.
 */
void walk_join_kernel_chain(struct walk *walk, struct walk_frame *frame);

static inline uint64_t walk_offset(const struct walk_frame *frame)
{
	return frame->registers.pc + frame->region.to_offset;
}

static inline struct raw_frame walk_raw_frame(const struct walk_frame *frame)
{
	/* A signal's trampoline is returned to, but no call precedes it. */
	const bool is_trampoline = frame->rule.flags & RULE_IS_SIGNAL_FRAME;
	return (struct raw_frame){ walk_offset(frame), frame->region.object,
				   frame->is_return && !is_trampoline };
}

/* Stands for a frame that is known to be there, at an address that is not. */
static inline struct raw_frame walk_unknown_frame(const struct walk *walk)
{
	return (struct raw_frame){ 0, walk->space->unknown_object, false };
}

/* False, with the result's end set, if it has no room. */
static inline bool walk_add_frame(const struct walk *walk, const struct walk_frame *frame)
{
	struct unwind_result *result = walk->result;
	if (UNLIKELY(result->count + frame->follows_gap >= result->max)) {
		result->end = END_DEPTH_LIMIT;
		return false;
	}
	for (size_t i = 0; UNLIKELY(result->stack_pointers) && i <= frame->follows_gap; i++)
		result->stack_pointers[result->count + i] = frame->registers.values[walk->abi->sp];
	if (UNLIKELY(frame->follows_gap))
		result->frames[result->count++] = walk_unknown_frame(walk);
	result->frames[result->count++] = walk_raw_frame(frame);
	return true;
}
