/*
 * Finds the language runtimes in each process, and lets them take part in its samples. A process
 * without one costs a look at its files' names, once. For the main thread.
 */
#pragma once

#include "record/runtimes/runtime.h"

enum {
	RUNTIME_COUNT = 2
};

/* Borrowed until runtimes_deinit(). */
struct runtimes_input {
	const struct settings *settings;
	struct tasks *tasks;
	struct binary_cache *binaries;
	struct steering steering; /* with its first members set */
};

/* All zeros knows of no runtime. It must not move. */
struct runtimes {
	struct runtimes_input input;
	uint32_t choices;
	uint64_t scripts_unix_ns; /* UINT64_MAX while no script has run */ /* enum runtime_choice */
	struct runtime all[RUNTIME_COUNT];
	VEC(struct host_process *) hosts; /* by a process's runtime_tag; NULL in a free slot */
	struct hashmap classes_by_serial; /* of a binary: a bit for each whose symbol it has */
	struct host_process *current;	  /* of the sample in hand */
	uint64_t *stack_pointers;
	size_t note_places[RUNTIME_COUNT][2]; /* one more than the index of each count's note */
};

void runtimes_init(struct runtimes *runtimes, const struct runtimes_input *input);
void runtimes_deinit(struct runtimes *runtimes);

/* Prepares for COMMAND, and for the processes that run already. Call it before sampling starts. */
void runtimes_start(struct runtimes *runtimes, bool (*is_sampled)(void *, const struct task *),
		    void *context);
/* Whether a file of that name may be a runtime's. If so, tell it of each mapping. */
bool runtimes_know_name(const struct runtimes *runtimes, const char *path);
void runtimes_see_mapping(struct runtimes *runtimes, const struct perf_mmap *mmap, bool is_sampled);

/* These two go around resolver_resolve(). The first may change sample->method. */
void runtimes_begin(struct runtimes *runtimes, struct process *process,
		    struct runtime_sample *sample, struct resolver *resolver);
void runtimes_rewrite(struct runtimes *runtimes, struct runtime_sample *sample,
		      struct resolved_sample *resolved);
/* Between those: gives a region of anonymous memory to the runtime whose code it is, if any. */
bool runtimes_claim(struct runtimes *runtimes, uint64_t runtime_addr, struct unwind_region *region);
/* As in unwind.h. */
enum stack_end runtimes_cross(struct runtimes *runtimes, const struct stack_copy *stack,
			      struct registers *registers, bool is_return,
			      struct unwind_result *result);

/* Whether samples should be taken up soon, since what they need may not last. */
bool runtimes_are_hurried(const struct runtimes *runtimes, uint64_t now_ns);
void runtimes_forget_process(struct runtimes *runtimes, const struct process *process);
/* Keeps memory and descriptors within bounds. Call it now and then. */
void runtimes_tidy(struct runtimes *runtimes, uint64_t now_ns);
/* Notes how many samples lack frames so far. */
void runtimes_note_counts(struct runtimes *runtimes);
