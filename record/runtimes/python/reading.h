/* Reads from the process itself what the BPF program has not brought. */
#pragma once

#include "libcommon/unwind/abi.h"
#include "record/bpf/python_layout.h"
#include "record/runtimes/process_memory.h"

struct python_reading {
	struct python_walk walk;
	struct python_code code;
};

/* Fills reading->code, and returns its size. 0 unless the entry's code object is still there. */
size_t python_read_code(struct python_reading *reading, struct process_memory *memory,
			const struct python_layout *layout, const struct python_entry *entry);
/* Fills reading->walk for a thread that sleeps on this stack. False if it is in no Python code. */
bool python_read_sleeper(struct python_reading *reading, struct process_memory *memory,
			 const struct python_layout *layout, const struct stack_copy *stack);
