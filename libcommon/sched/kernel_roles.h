/* What the kernel's functions say about a wait or a waking whose stack they are in. */
#pragma once

#include "libcommon/sched/waits.h"

enum kernel_role {
	ROLE_NONE,
	ROLE_TRACING,	/* it took the sample */
	ROLE_SCHEDULER, /* every wait ends in these */
	ROLE_WAKING,	/* and every waking in these */
	ROLE_ENTRY,	/* of a system call or a kernel thread */
	ROLE_FUTEX,	/* the system call's first argument is the futex */
	ROLE_FUTEXES,	/* it is a list of them */
	ROLE_LOCK,	/* it sleeps on the lock that the last contention_begin named */
	ROLE_INTERRUPT, /* its callers only happened to run */
	ROLE_TIMER,
	ROLE_DISK,
	ROLE_NETWORK,
	KERNEL_ROLE_COUNT,
};

enum kernel_role kernel_role_of(const char *function);

/* Give it the roles of an interrupt's frames, leaf first, with INTERRUPT_OTHER for a start. */
static inline enum interrupt_kind kernel_role_refine(enum interrupt_kind so_far,
						     enum kernel_role role)
{
	if (so_far != INTERRUPT_OTHER)
		return so_far;
	return role == ROLE_TIMER     ? INTERRUPT_TIMER
	       : role == ROLE_DISK    ? INTERRUPT_DISK
	       : role == ROLE_NETWORK ? INTERRUPT_NETWORK
				      : INTERRUPT_OTHER;
}
