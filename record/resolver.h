/* Turns a sample into an observation: its thread, and its addresses as frames. For the main thread.
 */
#pragma once

#include "record/kernel/kernel.h"
#include "record/observation.h"
#include "record/user/tracker.h"

struct resolver_options {
	struct tracker *tracker;
	struct kernel *kernel;
	enum call_graph call_graph;
	bool embeds_code;
	uint32_t max_chain; /* the kernel's limit on a callchain */
};

struct resolver;

struct resolver *resolver_create(const struct resolver_options *options);
void resolver_destroy(struct resolver *resolver);
/* A hint that about so many samples come now, after the workload has had the caches. */
void resolver_expect(const struct resolver *resolver, size_t samples);

/* The thread that a record of this origin is about. */
struct task *resolver_find_task(struct resolver *resolver, const struct perf_origin *origin);
/*
 * Fills all of *ret but period and event. With `shed`, the sample's stack copy was dropped. The
 * result borrows from the sample, and from the resolver until the next call.
 */
void resolver_observe(struct resolver *resolver, struct task *task,
		      const struct perf_sample *sample, bool shed, struct observation *ret);
