/*
 * The half of krec that reads what other users wrote: stacks, binaries, CFI and JIT maps. It runs
 * confined, takes the records from the rings through to a recording, and asks the broker for all
 * that lies outside itself.
 */
#pragma once

#include "record/broker/sampler.h"
#include "record/recorder.h"
#include "record/rings/drain.h"
#include "record/sandbox/client.h"

/* What the worker inherits from the broker. Of the sampler, it keeps the table and its rings. */
struct worker_input {
	const struct settings *settings;
	const event_spec_vec *specs;
	struct sampler *sampler;
	struct notes *notes;
	const fact_list *machine_facts;
	bool has_kcore;
	int socket;
};

/* What the top level may read. It must not move, and lasts until the process exits. */
struct worker {
	struct worker_input input;
	struct queue *queue;
	struct queue_lane *sideband_lane;
	struct side_channel_end pace_channel;
	struct drain *drain;
	struct kernel_watch *watch;
	struct recorder recorder;
	struct sink_context sink_context;
	struct destination destination;
	uint64_t processed_ns; /* every record up to this time has been */
	uint64_t flushed_ns;
	uint64_t urgent_until_ns; /* an interpreter is starting */
	bool is_delayed;	  /* the time of -D has yet to pass */
	bool is_busy;	  /* with the samples of many CPUs, and so has no time to copy them too */
	uint64_t dump_ns; /* when a dump was asked for, or 0 */
};

enum worker_state {
	WORKER_RUNNING,
	WORKER_WANTS_DUMP,
	WORKER_DONE,
};

/* Confines this process, sets everything up, and has the broker start sampling. */
MUST_USE struct error *worker_start(struct worker *worker, const struct worker_input *input);
/* Waits a moment, and works through what has arrived. */
enum worker_state worker_step(struct worker *worker);
MUST_USE struct error *worker_dump(struct worker *worker, struct recording *ret);
MUST_USE struct error *worker_stop(struct worker *worker, struct recording *ret);
