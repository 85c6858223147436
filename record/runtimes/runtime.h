/*
 * What krec must know of a language runtime to put its functions into stacks. A runtime has two
 * ways of doing that, and may use both: it can walk through frames of its own, where the unwinder
 * meets its generated code, and it can rewrite the stack once that is unwound.
 *
 * To add one, write its struct runtime_class, and give it an object kind and a row in runtimes.c.
 */
#pragma once

#include "record/bpf/extras.h"
#include "record/code/binary_cache.h"
#include "record/code/routines.h"
#include "record/runtimes/process_memory.h"
#include "record/runtimes/steering.h"

/* An extra's contents. */
struct extra {
	struct extra_header header;
	const uint8_t *bytes; /* not aligned */
};

typedef VEC(struct extra) extra_vec;

/* A runtime, across all processes. */
struct runtime {
	const struct runtime_class *class;
	struct binary_cache *binaries;
	struct steering *steering;
	bool embeds_code;
	uint64_t *scripts_unix_ns; /* for FACT_SCRIPTS_UNIX_NS; it only falls */
	/* It holds the routines, and is replaced when they have grown too many. */
	struct object *object;
	size_t memory_size;  /* of what else the class would then forget */
	uint64_t learned_ns; /* when it last read something that can vanish soon */
	void *state;	     /* the class's own */

	/* Samples: all, those that lack the runtime's frames, and those with an unknown one. */
	uint64_t samples, bare_samples, unknown_samples;
};

/* The runtime's own binary, in one process. */
struct runtime_binary {
	struct object *object; /* which has a user_binary */
	uint64_t bias;	       /* from an ELF address to the runtime address */
};

/* A runtime in one process. */
struct runtime_process {
	struct runtime *runtime;
	struct process *process;
	struct process_memory *memory;
	void *state; /* the class's own */
	/* The class sets these while it works on a sample. */
	bool is_bare;
	bool has_unknown_frame;
};

struct runtime_sample {
	const struct perf_sample *sample;
	struct stack_method method;
	const extra_vec *extras;
	bool takes_bpf; /* its event can have the program */
	bool is_on_cpu; /* it is of one of the user's events, and no wait or waking */
	/* These two are for rewrite(). The pointers are those of the user frames, or NULL. */
	struct resolved_sample *resolved;
	const uint64_t *stack_pointers;
};

/* Functions are for the main thread. Those from prepare() on may be NULL. */
struct runtime_class {
	const char *title; /* "Python" */
	enum object_kind kind;
	enum runtime_choice choice;
	const char *symbol;	/* that its own binary defines, whatever that is called */
	const char *bare_cause; /* these two end the notes on the counts above */
	const char *unknown_cause;
	const char *bare_remedy; /* or NULL */

	/* Sets the process's state. False, perhaps with a note, if it cannot be supported. */
	bool (*open)(struct runtime_process *process, const struct runtime_binary *binary);
	void (*close)(struct runtime_process *process);
	/* Changes the frames of the resolved sample. */
	void (*rewrite)(struct runtime_process *process, const struct runtime_sample *sample);
	/* Whether the sample will get frames from it. Called before the sample is resolved. */
	bool (*begin)(struct runtime_process *process, const struct runtime_sample *sample);

	/* The thread is about to run the runtime's code, or is running it. `process` is NULL for a
	 * COMMAND that has yet to start. */
	void (*prepare)(struct runtime *runtime, struct runtime_process *process,
			struct task *task);
	/* Frees runtime->state. Also called when the routines are replaced. */
	void (*forget)(struct runtime *runtime);
	/* If the anonymous memory at that address is its code: narrows the mapping to that. */
	bool (*claim)(struct runtime_process *process, uint64_t runtime_addr,
		      struct mapping *mapping);
	/* As in unwind.h, for code that it has claimed. */
	enum stack_end (*cross)(struct runtime_process *process, const struct stack_copy *stack,
				struct registers *registers, bool is_return,
				struct unwind_result *result);
};

extern const struct runtime_class python_runtime, hotspot_runtime;

static inline struct routines *runtime_routines(const struct runtime *runtime)
{
	return runtime->object->routines;
}

/* A frame at an address among the runtime's routines. */
static inline struct raw_frame runtime_frame(const struct runtime *runtime, uint64_t addr,
					     bool is_return)
{
	return (struct raw_frame){ addr + is_return, runtime->object->serial, is_return };
}

/* Stands for one or more frames that could not be read. It marks the sample as having one. */
struct raw_frame runtime_unknown_frame(struct runtime_process *process, bool is_return);
/* The binary's symbol of that name, or NULL. Borrowed until the next sample. */
const struct symbol *runtime_find_symbol(struct object *object, const char *name);
