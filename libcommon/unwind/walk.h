/* The state of one walk up a stack, shared by the ways of taking a step. */
#pragma once

#include "libcommon/unwind/rule.h"
#include "libcommon/unwind/unwind.h"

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
	/* These two are set by walk_locate(). */
	struct walk_region region;
	struct rule rule;
};

enum {
	WALK_REGIONS = 4
};

struct walk {
	struct unwinder *unwinder;
	const struct abi *abi;
	const struct user_state *state;
	const struct unwind_space *space;
	struct stack_copy stack;
	uint64_t sampled_fp;
	/*
	 * Compact rules restore only the stack and frame pointers. The few frames that need another
	 * register start the walk again, with this many steps taken by whole rows.
	 */
	size_t whole_rows;
	/* The last few that `space` gave. */
	struct walk_region regions[WALK_REGIONS];
	size_t regions_found;
};

enum step {
	STEP_TAKEN,
	STEP_AT_ROOT,
	STEP_NO_CFI,
	STEP_OUTSIDE_COPY,
	STEP_UNKNOWN_REGISTER,
	STEP_UNMAPPED,
	STEP_MALFORMED,
};

/* Finds the region and rule for the frame's pc. False if it is not in executable memory. */
bool walk_locate(struct walk *walk, struct walk_frame *frame);
/* Moves to the caller by CFI, and locates it. After a failure, the frame's pc and sp are stale. */
enum step walk_step_by_cfi(struct walk *walk, struct walk_frame *frame);
/* Moves to the caller without CFI, if the stack bears the guess out. Else leaves the frame. */
enum step walk_step_by_guess(struct walk *walk, struct walk_frame *frame);
/*
 * Adds the frame's callers from the kernel's chain, if that provably passes through the frame.
 * Sets result->end if it learns more about the end than the caller knew.
 */
void walk_join_fp_chain(struct walk *walk, struct walk_frame *frame, struct unwind_result *result);

/* The result must have room. */
static inline void walk_add_frame(const struct walk_frame *frame, struct unwind_result *result)
{
	/* A signal's trampoline is returned to, but no call precedes it. */
	const bool is_trampoline = frame->rule.flags & RULE_IS_SIGNAL_FRAME;
	result->frames[result->count++] =
		(struct raw_frame){ frame->registers.pc + frame->region.to_offset,
				    frame->region.object, frame->is_return && !is_trampoline };
}
