/*
 * Turns a sample into an observation. The resolver does the work; this gives it the tracker's
 * objects, and adds what only the recording machine knows. For the main thread.
 */
#pragma once

#include "libcommon/resolve/resolver.h"
#include "record/runtimes/runtimes.h"
#include "record/tasks/observation.h"
#include "record/tasks/stack_holes.h"
#include "record/tasks/tracker.h"

/* What other threads have worked out for a sample's stack before its turn. */
struct early_stack {
	struct early_walk walk;
	struct stack_prefix callers;
};

/* All zeros may be passed to observer_deinit(). It must not move. */
struct observer {
	struct tracker *tracker;
	struct runtimes *runtimes;
	bool embeds_code;
	/* The caller may set `extras` and the flags here, while it works on a sample. */
	struct runtime_sample occasion;
	const struct early_stack *early; /* the caller may set it for the next sample */
	uint64_t early_count;
	bool unwinds;
	struct resolver resolver;
	struct stack_holes holes;
	u32_vec reachable;
	VEC(struct mapping) mappings;
};

void observer_init(struct observer *observer, struct tracker *tracker, struct kernel_space *kernel,
		   struct runtimes *runtimes, bool embeds_code);
void observer_deinit(struct observer *observer);

/*
 * Both fill all of *ret but period and event. The result borrows from the sample, and from the
 * observer until its next call.
 */
void observer_observe(struct observer *observer, const struct perf_sample *sample,
		      struct stack_method method, struct observation *ret);
/* As resolver_resolve_thread(). `cgroup_id` is 0 if it is not known. */
void observer_observe_thread(struct observer *observer, const struct perf_origin *origin,
			     uint64_t cgroup_id, enum stack_end end, struct observation *ret);
/* The static variable at an address of the kernel, or of the process just observed; or NULL. */
const struct symbol *observer_find_variable(struct observer *observer, uint64_t runtime_addr,
					    uint64_t *ret_offset);
