#include "libcommon/sched/waits.h"

const struct field wait_fields[WAIT_FIELD_COUNT] = {
	[WAIT_FIELD_STATE] = { "state", FIELD_TEXT, HOLDS_MEASURE, NO_ID },
	[WAIT_FIELD_WAKER_TID] = { "waker_tid", FIELD_THREAD, HOLDS_MEASURE, NO_ID },
	[WAIT_FIELD_WAKER_COMM] = { "waker_comm", FIELD_TEXT, HOLDS_COMM, NO_ID },
	[WAIT_FIELD_WAKER_STACK] = { "waker_stack", FIELD_STACK, HOLDS_MEASURE, NO_ID },
	[WAIT_FIELD_INTERRUPT] = { "interrupt", FIELD_TEXT, HOLDS_MEASURE, NO_ID },
	[WAIT_FIELD_LOCK] = { "lock", FIELD_LOCK, HOLDS_ADDRESS, NO_ID },
	[WAIT_FIELD_LOCK_NAME] = { "lock", FIELD_ADDRESS_NAME, HOLDS_MEASURE, NO_ID },
	[WAIT_FIELD_MERGED] = { "merged", FIELD_UNSIGNED, HOLDS_MEASURE, NO_ID },
	[WAIT_FIELD_LONGEST] = { "longest", FIELD_DURATION, HOLDS_MEASURE, NO_ID },
	[WAIT_FIELD_CONTINUES] = { FIELD_CONTINUES, FIELD_UNSIGNED, HOLDS_MEASURE, NO_ID },
};

const char *const wait_state_names[WAIT_STATE_COUNT] = {
	[WAIT_SLEEPING] = "sleeping",	[WAIT_UNINTERRUPTIBLE] = "uninterruptible",
	[WAIT_STOPPED] = "stopped",	[WAIT_WOKEN] = "woken",
	[WAIT_PREEMPTED] = "preempted",
};

const char *const interrupt_names[INTERRUPT_KIND_COUNT] = {
	[INTERRUPT_NONE] = "",	     [INTERRUPT_TIMER] = "timer",
	[INTERRUPT_DISK] = "disk",   [INTERRUPT_NETWORK] = "network",
	[INTERRUPT_OTHER] = "other", [INTERRUPT_UNKNOWN] = "unknown",
};

enum wait_state wait_state_of_switch(uint64_t prev_state)
{
	enum {
		UNINTERRUPTIBLE = 0x02,
		STOPPED_OR_TRACED = 0x0c,
		DEAD_OR_ZOMBIE = 0x30,
		ANY = 0xff,
	};
	if (prev_state & DEAD_OR_ZOMBIE)
		return WAIT_STATE_COUNT;
	return !(prev_state & ANY)		? WAIT_PREEMPTED
	       : prev_state & UNINTERRUPTIBLE	? WAIT_UNINTERRUPTIBLE
	       : prev_state & STOPPED_OR_TRACED ? WAIT_STOPPED
						: WAIT_SLEEPING;
}
