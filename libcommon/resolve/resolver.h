/*
 * Turns a perf sample into a thread and a stack of frames, for krec and for krep's perf.data reader
 * alike. All rules for that are here: idle and exited tasks, guests, exec, the leaf of a precise
 * event, and the limits on depth. Its user keeps the tasks and the kernel's code up to date, and
 * says what object a mapping is.
 */
#pragma once

#include "libcommon/linux/kernel_space.h"
#include "libcommon/linux/tasks.h"
#include "libcommon/resolve/early_walk.h"
#include "libcommon/resolve/stack_method.h"
#include "libcommon/unwind/unwind.h"

/* An address that a sample's stack needs to know about. */
struct resolver_query {
	struct process *process;
	uint64_t runtime_addr;
	uint64_t time_ns;
	bool needs_table;
};

/* Set the first seven members; the rest start as zeros. */
struct resolver {
	struct tasks *tasks;
	struct kernel_space *kernel;
	/*
	 * region->mapping is one of the process's. This makes it a mapping of its object, and sets
	 * the kind, and with needs_table the table that holds at that address and time.
	 */
	void (*find_object)(void *context, const struct resolver_query *query,
			    struct unwind_region *region);
	/* The symbol at that distance, in memory, from a binary's code; or NULL. For data
	 * addresses. */
	const struct symbol *(*find_symbol)(void *context, struct raw_frame code,
					    uint64_t distance);
	void *context;
	uint32_t unknown_object; /* for user addresses in no mapping */
	bool in_pid_namespace;	 /* PID 0 is then also every task outside it */

	/* These two are optional, and as in unwind.h. */
	enum stack_end (*cross)(void *context, const struct stack_copy *stack,
				struct registers *registers, bool is_return,
				struct unwind_result *result);
	uint64_t *stack_pointers;	     /* for STACK_MAX_DEPTH frames */
	const struct early_walk *early_walk; /* of the sample that comes next, or NULL */

	struct unwinder *unwinder;
	struct resolver_query query;
	struct raw_frame *frames;
	char comm[TASK_COMM_SIZE];
};

/* Pointers are borrowed until the resolver's next call. */
struct resolved_sample {
	/* The sampled one, or a stand-in for the tasks that have no ID of their own. */
	struct task *task;
	enum thread_kind kind;
	uint32_t pid;
	uint32_t tid;
	const char *comm;

	/* Leaf first; at least one, unless is_raw. There is room for STACK_MAX_DEPTH. */
	struct raw_frame *frames;
	size_t frame_count;
	size_t kernel_frame_count;
	enum stack_end end;
	/* The frames are the kernel's alone, or else a precise event's leaf, to replace the
	 * unwound. */
	bool is_raw;
	bool is_deferred; /* its user callers come in a PERF_RECORD_DEFERRED_CHAIN */
	bool is_early;	  /* its end, and its user frames after the leaf, are the early walk's */
	/* What unwinding found and what it took; `frames` and `max` mean nothing. */
	struct unwind_result unwound;
};

void resolver_deinit(struct resolver *resolver);
/* A hint that about so many samples come now, after other work has had the CPU's caches. */
void resolver_expect(const struct resolver *resolver, size_t samples);

/* Whether a record of this origin is about a task that has a PID and mappings. */
static inline bool resolver_is_of_a_process(const struct perf_origin *origin)
{
	return origin->pid && origin->pid != NO_ID && origin->tid != NO_ID;
}

void resolver_resolve(struct resolver *resolver, const struct perf_sample *sample,
		      struct stack_method method, struct resolved_sample *ret);
/* A sample of the thread whose stack is not known, for the reason that `end` gives. */
void resolver_resolve_thread(struct resolver *resolver, const struct perf_origin *origin,
			     enum stack_end end, struct resolved_sample *ret);
/* The user frames that a PERF_RECORD_DEFERRED_CHAIN brings for earlier samples. There may be none.
 */
void resolver_resolve_deferred(struct resolver *resolver, const struct perf_sideband *record,
			       enum arch arch, struct resolved_sample *ret);
/* Unwinds the raw sample that was just resolved. Its user frames follow the frame_count others. */
void resolver_unwind_raw(struct resolver *resolver, const struct perf_sample *sample,
			 struct resolved_sample *resolved);
/* An instruction of the kernel, or of the process whose sample was just resolved. */
struct raw_frame resolver_frame_at(struct resolver *resolver, uint64_t runtime_addr);
