/*
 * Compares the kernel's account of CPU time with what the samples stand for, and finds the causes
 * of the difference. Each cause takes only as much as there is evidence for. What is left has an
 * unknown cause, if it is more than steal time, context switches and chance explain.
 */
#pragma once

#include "libcommon/base/clock.h"
#include "libcommon/base/cpu_gaps.h"
#include "record/coverage/usage.h"

/* The usual time between readings of the kernel's account. */
#define VERDICT_INTERVAL_NS NS_PER_S

/* The longest between the ticks that sort time into user and system, and that end throttling. */
#define VERDICT_TICK_NS (10 * NS_PER_MS)

enum {
	VERDICT_WARNING_PERCENT = 5
};

/* What the records tell. */
struct tally {
	uint64_t periods;     /* of the target's samples, idle ones left out */
	uint64_t all_periods; /* of every sample of the event */
	uint64_t lost;
	uint64_t throttles;
	uint64_t throttled_ns; /* by the wall clock, and only where the end is known */
	uint64_t births;       /* of threads and processes */
	bool has_met_bpf;      /* krec's BPF program has run on a CPU with other work of BPF's */
};

/* A stretch of a run. */
struct balance {
	uint64_t duration_ns;
	struct cpu_time charged;     /* to what krec means to sample */
	struct unseen_usage setid;   /* part of that */
	struct unseen_usage earlier; /* beside it: children from before, which -p leaves out */
	uint64_t watched_ns;	     /* while events that follow the target were running; else 0 */
	uint64_t counted;	     /* by the event, sampled or not */
	uint64_t running_ns;	     /* while the event had a counter */
	uint64_t waiting_ns;	     /* while it had none */
	struct machine_usage machine;
	struct tally tally;
};

/* How the event that measures time was opened. */
struct yardstick {
	bool is_clock;	    /* its periods are nanoseconds; else they are cycles */
	uint64_t period_ns; /* about the time that a sample stands for */
	bool is_on_threads;
	uint64_t first_threads; /* that it was opened on */
	bool is_for_machine;	/* the target is all that runs on some CPUs */
	bool omits_user;
	bool omits_kernel;
	bool omits_guests;
	bool kernel_is_refused; /* omitting it was not the user's choice */
};

struct cpu_gaps verdict_make(const struct yardstick *yardstick, const struct balance *balance);
