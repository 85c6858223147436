/* Works through the records, in time order: keeps the machine's state, and observes the samples. */
#pragma once

#include "record/coverage/account.h"
#include "record/lookahead.h"
#include "record/output/destination.h"
#include "record/sched/off_cpu.h"
#include "record/tasks/command_lines.h"
#include "record/tasks/event_fields.h"
#include "record/tasks/extra_list.h"
#include "record/tasks/lineage.h"

/* Borrowed until recorder_deinit(). */
struct recorder_input {
	const struct settings *settings;
	const struct stream_table *table;
	const event_spec_vec *specs;
	struct notes *notes;
	struct destination *destination;
	bool has_kcore;
	struct drain *drain;
	uint32_t cpu_count;    /* one more than the highest number */
	size_t unwind_threads; /* beside the main one */
};

/* All zeros may be passed to recorder_deinit(). For the main thread. */
struct recorder {
	struct recorder_input input;
	struct objects objects;
	struct guard guard;
	struct kernel kernel;
	struct tracker tracker;
	struct lineage lineage;
	struct account account;
	struct observer observer;
	struct runtimes runtimes;
	struct extra_list extras;
	struct event_fields fields;
	struct command_lines command_lines;
	struct lookahead *lookahead; /* or NULL */
	struct off_cpu *off_cpu;     /* or NULL */
	struct losses reported;	     /* by records in the rings */
	uint64_t lost_by_pmu;	     /* samples that never got as far as a ring */
	uint64_t merged_periods;     /* by late timers; the kernel counts them as lost */
	uint64_t first_ns;	     /* earlier samples are not wanted, */
	uint64_t end_ns;	     /* nor later ones */
	bool misses_remaps;	     /* and has said so */
};

void recorder_init(struct recorder *recorder, const struct recorder_input *input);
void recorder_deinit(struct recorder *recorder);

/* Reads the kernel's symbols and the running processes. Call it once their changes are recorded. */
void recorder_read_state(struct recorder *recorder);
/* Has what runtimes need put in place. Call it just before sampling starts. */
void recorder_prepare(struct recorder *recorder);
/* Finds the threads that are blocked already. Call it once their switches are recorded. */
void recorder_start(struct recorder *recorder, uint64_t start_ns);
void recorder_process(struct recorder *recorder, const struct queue_batch *batch);
/* Records of tasks and mappings may be missing from time_ns until now. */
void recorder_note_gap(struct recorder *recorder, uint64_t time_ns);
/* Samples were dropped before they reached the queue. */
void recorder_note_dropped(struct recorder *recorder, uint64_t time_ns, uint64_t count);
/* Reads what JITs have written, and frees what ended long enough before now_ns. */
void recorder_tidy(struct recorder *recorder, uint64_t now_ns);
/* Before a dump: writes the waits that have not ended yet, unreported pokes, and the verdict. */
void recorder_settle(struct recorder *recorder, uint64_t end_ns);
/* Likewise at the end, with the exits, and what was lost in all by the kernel's count. */
void recorder_finish(struct recorder *recorder, uint64_t end_ns, struct losses lost);
