/* How an event's samples get their user frames, which follows from what they carry. */
#pragma once

#include "libcommon/base/kinds.h"
#include "libcommon/linux/kernel_abi.h"

struct stack_method {
	enum user_frames {
		USER_FRAMES_LEAF,     /* the sampled instruction alone */
		USER_FRAMES_CHAIN,    /* the kernel's walk along frame pointers */
		USER_FRAMES_UNWOUND,  /* from the registers and the copy of the stack */
		USER_FRAMES_RAW,      /* none: those are kept, to be unwound elsewhere */
		USER_FRAMES_BRANCHES, /* the CPU's own stack of calls, in the branch stack */
	} user_frames;
	bool copies_stack;  /* if only a few bytes of it */
	uint32_t max_chain; /* the kernel's limit on a callchain */
};

/* `kernel_max_chain` is the limit for events that set none. It never gives USER_FRAMES_RAW. */
struct stack_method stack_method_of(const struct perf_event_attr *attr, enum arch arch,
				    uint32_t kernel_max_chain);
