/*
 * A walk of a user stack that is made before its sample's turn, on another thread. The mappings may
 * change until then. But a walk depends only on the sample and on the regions that it is told of,
 * so it notes each of those, and is taken only if the same questions then get the same answers.
 */
#pragma once

#include "libcommon/unwind/unwind.h"

enum {
	/* Deeper stacks, and those that change binaries more often, wait for their turn. */
	EARLY_WALK_MAX_DEPTH = STACK_MAX_DEPTH / 4,
	EARLY_WALK_MAX_LOOKUPS = 64,
};

struct region_lookup {
	uint64_t runtime_addr;
	uint64_t table_serial; /* 0 if nothing is mapped there */
	struct mapping mapping;
	enum object_kind kind;
};

/* The frames and lookups are borrowed from the walker. */
struct early_walk {
	const uint8_t *stack; /* the copy that it was made on; only compared */
	const struct raw_frame *frames;
	const struct region_lookup *lookups;
	uint32_t frame_count;
	uint32_t lookup_count;
	enum stack_end end;
	uint64_t missing_size;
};

/* Makes such walks for one thread, and holds them in bounded memory. */
struct early_walker;

struct early_walker *early_walker_create(void);
void early_walker_destroy(struct early_walker *walker);
/* Ends the life of its walks. */
void early_walker_clear(struct early_walker *walker);
bool early_walker_is_full(const struct early_walker *walker);

/*
 * Only reads the tables, as unwind_stack_read_only() does. False if that is not enough, if it meets
 * a region without a table, or if the walker is full.
 */
bool early_walk_make(struct early_walker *walker, const struct user_state *state,
		     const struct unwind_space *space, struct early_walk *ret);
/*
 * Does what unwind_stack() would do, also to `space`. The state is that of the walk, unless it has
 * been given another copy of the stack. If it returns false, it has only asked `space` what
 * unwind_stack() would ask first.
 */
bool early_walk_take(const struct early_walk *walk, const struct user_state *state,
		     const struct unwind_space *space, struct unwind_result *result);
