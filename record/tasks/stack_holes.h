/*
 * The kernel's copy of a stack ends at the first page that is not mapped in, and a large frame can
 * have pages that the program never touches. They would cut every sample below that frame. Reading
 * such a page once maps the shared page of zeros there, which costs the process no memory.
 */
#pragma once

#include "record/sandbox/hang_guard.h"

/* All zeros is ready for use. For the main thread. */
struct stack_holes {
	uint64_t filled_ns;
	struct filled_hole {
		uint64_t runtime_addr;
		uint64_t time_ns;
		uint32_t tid;
	} recent[61];
};

/* A sample of that time lacked these bytes of the thread's stack. Lets later ones have them. */
void stack_holes_fill(struct stack_holes *holes, struct guard *guard, uint32_t tid,
		      uint64_t runtime_addr, uint64_t size, uint64_t time_ns);
