/* The one stack walker. It knows nothing of files, processes or names. */
#pragma once

#include "libcommon/unwind/abi.h"
#include "libcommon/unwind/sampled_state.h"
#include "libcommon/unwind/table.h"

/* What is mapped at a user address. */
struct unwind_region {
	struct mapping mapping;
	enum object_kind kind;
	/* NULL for JIT code, and for a binary that could not be read. */
	struct unwind_table *table;
};

struct unwind_result;

struct unwind_space {
	/* False if no executable mapping holds the address. */
	bool (*find)(void *context, uint64_t runtime_addr, struct unwind_region *ret);
	void *context;
	/* The object for a sampled address that no mapping holds. */
	uint32_t unknown_object;
	/*
	 * For a region of a runtime, which knows its own frames: adds them, from that of the
	 * registers on. With END_NO_USER the registers are then those of a native caller, and
	 * anything else ends the stack. NULL where no region is a runtime's.
	 */
	enum stack_end (*cross)(void *context, const struct stack_copy *stack,
				struct registers *registers, bool is_return,
				struct unwind_result *result);
};

/* The caller sets `frames` and `max`, which is at least 1. Frames are written leaf first. */
struct unwind_result {
	struct raw_frame *frames;
	size_t max;
	size_t count;
	enum stack_end end;
	/* With END_NO_STACK: the bytes past the copy's end that the next step needed, or 0. */
	uint64_t missing_size;
	/* Optional, and as long as `frames`: each one's stack pointer, or 0 if that is not known.
	 */
	uint64_t *stack_pointers;
	uint64_t decoded; /* goes up by the instructions that had to be analysed */
};

/* One thread's scratch state and its cache of rules. Tables may be destroyed between walks. */
struct unwinder;

struct unwinder *unwinder_create(void);
void unwinder_destroy(struct unwinder *unwinder);
/* Brings its rules back into the CPU's cache. That pays before a few dozen walks or more. */
void unwinder_prefetch(const struct unwinder *unwinder);

/*
 * Walks a user stack: by .eh_frame, then .debug_frame, then the instructions, then frame pointers,
 * chosen per frame. A word that is not provably a return address ends the stack and is never a
 * frame. Of the registers, the state needs only the stack pointer and the IP.
 */
void unwind_stack(struct unwinder *unwinder, const struct user_state *state,
		  const struct unwind_space *space, struct unwind_result *result);

/*
 * The same walk, but it takes no lock, changes no table and reads no code, so any number of threads
 * can make it while nobody makes another kind. False, with a result that means nothing, if it needs
 * an analysis of instructions that has not been made yet.
 */
bool unwind_stack_read_only(struct unwinder *unwinder, const struct user_state *state,
			    const struct unwind_space *space, struct unwind_result *result);

/* The same walk without its short cuts, for tests that hold those to the general way. */
void unwind_stack_slowly(struct unwinder *unwinder, const struct user_state *state,
			 const struct unwind_space *space, struct unwind_result *result);

/* Takes state->fp_chain alone, up to its first word that is not in executable memory. */
void unwind_fp_chain(const struct user_state *state, const struct unwind_space *space,
		     struct unwind_result *result);

/*
 * A function that has no frame record hides its caller from the chain. This puts that caller into
 * the result of unwind_fp_chain(), or an unknown frame if it cannot be found, as only the leaf's
 * can. It ends the chain at a function that uses the register for something else.
 */
void unwind_mend_fp_chain(struct unwinder *unwinder, const struct user_state *state,
			  const struct unwind_space *space, struct unwind_result *result);
