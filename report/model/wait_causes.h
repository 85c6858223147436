/*
 * Why some waits lasted: who ended them, and what that thread was doing meanwhile. If it was
 * waiting too, the same is asked of its wait, and so on to a thread that ran, or to an interrupt. A
 * waker that stood in the same queue only passed the lock on, and is left out of the chain.
 *
 * Wakers are added up exactly; where only some of a waker's stacks were taken, those share its
 * time. Chains are followed from moments that are spread evenly over the waiting time, so their
 * shares are good to about one percent.
 */
#pragma once

#include "report/model/wait_table.h"

enum {
	CAUSE_MIN_PERCENT = 5 /* below it, a place is rare */
};

/* With neither a name nor an interrupt, nothing is known to have ended the waits. */
struct waker_share {
	str_id comm;
	bool is_thread;
	enum interrupt_kind interrupt;
	bool is_unended; /* they lasted to the end of the recording */
	bool is_fatal;	 /* they lasted until the waker ended their threads */
	uint32_t stack;	 /* of the longest of them, or NO_ID */
	uint64_t time_ns;
	uint64_t count;
	uint32_t sample; /* the longest */
	uint64_t longest_ns;
	uint64_t estimated_ns; /* of the time, that of waits whose waker had no stack taken */
};

enum cause_kind {
	CAUSE_WAITING, /* in `state` */
	CAUSE_RUNNING,
	CAUSE_UNCLEAR,	  /* merged waits, which have no exact place in time */
	CAUSE_UNRECORDED, /* a thread that was not recorded, or not at that time */
	CAUSE_INTERRUPT,
};

struct cause {
	uint32_t depth; /* 0 for a direct waker; each is followed by its own causes */
	enum cause_kind kind;
	str_id comm;
	enum wait_state state;
	enum interrupt_kind interrupt;
	struct place_in_code place; /* without names where no sample tells */
	bool is_spread;		    /* it is the sum of places that are each rare, and has none */
	str_id lock_name;
	double percent;	 /* of the waiting time */
	uint32_t sample; /* a wait or a sample of CPU time that shows it, or NO_ID */
};

struct wait_causes {
	VEC(struct waker_share) wakers; /* by falling time */
	VEC(struct cause) chain;	/* likewise among siblings */
};

/* For one of the table's paths. */
void wait_causes_init(struct wait_causes *causes, struct wait_table *table,
		      const struct wait_path *path);
void wait_causes_deinit(struct wait_causes *causes);
