#include "record/runtimes/python/reading.h"

#define PYTHON_FUNCTION static inline
#include "record/bpf/python_reader.h"

enum {
	LEAST_ADDRESS = 1 << 16,
	MAX_CANDIDATES = 512,
	/* In a thread's state, in all versions. */
	THREAD_PREVIOUS = 0,
	THREAD_INTERPRETER = 16,
};

struct job {
	struct python_reading *reading;
	const struct python_entry *entry;
	const struct stack_copy *stack;
	size_t offset; /* in the stack, up to which it is still to be searched */
	uint32_t candidates;
	bool succeeded;
};

static inline bool python_read(struct python_walk *walk, void *out, uint32_t size, uint64_t addr)
{
	return process_memory_read(walk->memory, addr, out, size);
}

static bool run(struct job *job, void (*work)(void *job), struct process_memory *memory,
		const struct python_layout *layout)
{
	job->reading->walk.layout = *layout;
	job->reading->walk.memory = memory;
	process_memory_run(memory, work, job);
	return job->succeeded;
}

static void read_code(void *context)
{
	struct job *job = context;
	struct python_walk *walk = &job->reading->walk;
	const uint32_t print = job->entry->print;
	walk->code_type = 0;
	job->succeeded = python_load_code(walk, job->entry->addr) &&
			 print == (print & PYTHON_PRINT_IS_WHOLE ? python_print(walk)
								 : python_rough_print(walk)) &&
			 python_copy_code(walk, &job->reading->code);
}

size_t python_read_code(struct python_reading *reading, struct process_memory *memory,
			const struct python_layout *layout, const struct python_entry *entry)
{
	const struct python_code *code = &reading->code;
	if (!run(&(struct job){ reading, .entry = entry }, read_code, memory, layout))
		return 0;
	return offsetof(struct python_code, bytes) + code->name_size + code->file_size +
	       code->lines_size;
}

static bool is_pointer(uint64_t word)
{
	return word >= LEAST_ADDRESS && word % sizeof(word) == 0 && !(word >> 56);
}

static bool holds_word(const struct stack_copy *stack, uint64_t word)
{
	return memmem(stack->bytes, stack->size, &word, sizeof(word));
}

/* A stack can also hold the state of another thread, whose frames then show no tie to it. */
static bool is_own_state(struct python_walk *walk, const struct stack_copy *stack, uint64_t state)
{
	const uint64_t previous = python_word(walk, state + THREAD_PREVIOUS);
	if ((previous && !is_pointer(previous)) ||
	    !is_pointer(python_word(walk, state + THREAD_INTERPRETER)) ||
	    !is_pointer(python_word(walk, state + walk->layout.thread_id)))
		return false;
	python_start(walk, state);
	if (walk->layout.runs == PYTHON_RUNS_OF_ONE &&
	    !(walk->frame && holds_word(stack, walk->frame)))
		return false;
	while (walk->count + 1 < PYTHON_MAX_ENTRIES && python_step(walk))
		continue;
	for (uint32_t i = 0; i < walk->count; i++)
		if (!walk->entries[i].print)
			return i && walk->entries[i].addr - stack->runtime_addr < stack->size;
	return walk->layout.runs == PYTHON_RUNS_OF_ONE && walk->count &&
	       walk->header.detail != PYTHON_END_BROKEN;
}

/* /proc does not show the thread pointer. But the outer frames all keep the thread's state. */
static void find_state(void *context)
{
	struct job *job = context;
	const struct stack_copy *stack = job->stack;
	for (; job->offset && job->candidates < MAX_CANDIDATES; job->offset -= sizeof(uint64_t)) {
		uint64_t word = 0;
		stack_copy_read(stack, stack->runtime_addr + job->offset - sizeof(word), &word);
		if (!is_pointer(word) || word - stack->runtime_addr < stack->size)
			continue;
		job->succeeded = is_own_state(&job->reading->walk, stack, word);
		if (job->succeeded)
			return;
		job->candidates++;
	}
}

bool python_read_sleeper(struct python_reading *reading, struct process_memory *memory,
			 const struct python_layout *layout, const struct stack_copy *stack)
{
	return run(
		&(struct job){ reading, .stack = stack, .offset = stack->size & -sizeof(uint64_t) },
		find_state, memory, layout);
}
