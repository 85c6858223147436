/*
 * A thread's life is a sequence of intervals without overlap or gap: it runs, or it is off the CPU
 * in one of a few states. Each interval off the CPU is a sample of the off-cpu event, which ends at
 * the sample's time and lasts for its period. This is that event's vocabulary.
 */
#pragma once

#include "libcommon/base/fields.h"

#define WAITS_EVENT "off-cpu"
/* The time between the waits, where nothing else measures it. */
#define RUNS_EVENT "on-cpu"

enum wait_state {
	WAIT_SLEEPING,
	WAIT_UNINTERRUPTIBLE,
	WAIT_STOPPED,
	WAIT_WOKEN,	/* runnable, after one of those or a fork */
	WAIT_PREEMPTED, /* runnable, and it never blocked */
	WAIT_STATE_COUNT,
};

enum interrupt_kind {
	INTERRUPT_NONE,
	INTERRUPT_TIMER,
	INTERRUPT_DISK,
	INTERRUPT_NETWORK,
	INTERRUPT_OTHER,
	INTERRUPT_UNKNOWN, /* its stack was not taken */
	INTERRUPT_KIND_COUNT,
};

enum wait_field {
	WAIT_FIELD_STATE,
	WAIT_FIELD_WAKER_TID,
	WAIT_FIELD_WAKER_COMM,
	WAIT_FIELD_WAKER_STACK,
	WAIT_FIELD_INTERRUPT,
	WAIT_FIELD_LOCK,
	WAIT_FIELD_LOCK_NAME,
	/* The sample stands for so many short waits, and its stacks are those of one like them. */
	WAIT_FIELD_MERGED,
	WAIT_FIELD_LONGEST,   /* of those, if they are several */
	WAIT_FIELD_CONTINUES, /* the thread's sample before it is an earlier part of the same wait
			       */
	WAIT_FIELD_COUNT,
};

extern const struct field wait_fields[WAIT_FIELD_COUNT];

/* The values of the fields "state" and "interrupt". */
extern const char *const wait_state_names[WAIT_STATE_COUNT];
extern const char *const interrupt_names[INTERRUPT_KIND_COUNT];

static inline bool wait_state_is_blocked(enum wait_state state)
{
	return state < WAIT_WOKEN;
}

/* Bits of a tracepoint's common_flags: it was hit in a hard or a soft interrupt. */
#define WAITS_IN_INTERRUPT 0x18
#define WAITS_FLAGS_OFFSET 2 /* of that byte, in its raw data */

/* What sched_switch's prev_state means, since Linux 4.14. WAIT_STATE_COUNT if the thread has ended.
 */
enum wait_state wait_state_of_switch(uint64_t prev_state);
