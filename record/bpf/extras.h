/*
 * What krec's BPF program and krec itself agree on. The program runs as a sample is taken, and
 * writes *extras*: records that come just before that sample in the same ring, with what the kernel
 * does not copy by itself. Both compilers read this file, so it needs no C library.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum extra_kind {
	EXTRA_STACK, /* `size` bytes of the user stack, from `addr` */
	/* struct python_entry each, innermost first; detail: enum python_end; addr: the family's
	 * hash */
	EXTRA_PYTHON_FRAMES,
	EXTRA_PYTHON_CODE, /* a struct python_code, of the object at `addr`; detail: its print */
};

struct extra_header {
	uint16_t kind; /* enum extra_kind */
	uint16_t size; /* of what follows */
	uint32_t detail;
	uint64_t addr;
};

enum {
	EXTRA_PAGE_SIZE = 4096,
	/* A map's value for each CPU ends at 32 KB. */
	EXTRA_STACK_PAGES = 7,
	/* The kernel's own copy reaches at least this far, whatever else the sample holds. */
	EXTRA_STACK_START = 48 * 1024,
	EXTRA_MAX_STACK = 1024 * 1024,
};

/* The rings of one CPU, by their place in the program's map of outputs. */
enum extra_ring {
	EXTRA_RING_SAMPLES,
	EXTRA_RING_WAITS,
	EXTRA_RING_COUNT,
};

/*
 * Stands for a process and the children that it forks, until they call exec. Unlike a PID, it is
 * the same in every namespace, and holds from a child's first instruction.
 */
struct process_family {
	uint64_t stack_start;
	uint64_t code_end;
};

/* Fixed when the program is loaded. */
struct extra_settings {
	uint32_t stack_size;	 /* 0 if the kernel's copy is enough */
	uint32_t python_entries; /* the most to read for a sample */
};
