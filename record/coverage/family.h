/*
 * The CPU time of some processes and all their descendants, by the kernel's account and whether or
 * not any event sees them. The living are read from /proc. One that ends hands its time to the
 * parent that waits for it, which is how processes too brief to be seen are counted; what was
 * counted while it lived is then taken off. Time that goes to no parent in the family is missed, so
 * the sums err on the low side.
 */
#pragma once

#include "record/coverage/usage.h"
#include "record/host/descendants.h"

enum kin {
	KIN_FOLLOWED, /* krec means to sample it */
	KIN_EARLIER,  /* it, or its ancestor, was a child of the target before krec attached */
	KIN_SETID,    /* it, or its ancestor, lost its events by calling exec */
	KIN_THREAD,   /* followed, but without the rest of its process */
	KIN_COUNT,
};

struct family_member {
	uint32_t id;
	bool is_thread;
	bool has_been_read;
	struct task_usage usage;
};

/* All zeros has no members. Nothing in it is borrowed, so that a guard can abandon it. */
struct family {
	VEC(struct family_member) members; /* parents first */
	struct hashmap kin_by_pid;	   /* of the members that are processes */
	u32_vec seen;
	bool has_started;
	/* Counted already, and due to arrive as children's time: since this update and the last. */
	struct cpu_time debts[2];
	struct cpu_time reaped; /* by krec */

	/* Set these before an update. */
	bool is_reaped_by_krec;
	bool lacks_proc;

	/* Since the first update. */
	struct cpu_time used[KIN_COUNT];
	uint64_t ends[KIN_COUNT];
};

/* A member keeps its kin, unless the new one is KIN_SETID. */
void family_add(struct family *family, uint32_t id, enum kin kin);
/* Adds the descendants that are new, of that kin or else of their parents'. Returns how many run.
 */
size_t family_adopt(struct family *family, bool as_earlier);
/* Takes a struct family, and brings its sums up to date. Call it through a guard. */
void family_update(void *family);
void family_deinit(struct family *family);
