/*
 * krec without a kernel: its real broker on a thread, its real pipeline on the calling one, and
 * rings that the test fills. A stream's ID is its index. The fuzz targets use it too.
 */
#pragma once

#include "record/broker/broker.h"
#include "record/host/thread.h"
#include "record/recorder.h"
#include "record/rings/drain.h"

enum {
	RIG_CPUS = 2,
	RIG_START_NS = 1000,
	/* Where the raw data of the scheduler's tracepoints has a TID or a lock, a state, and the
	 * next TID. */
	RIG_RAW_PID = 4,
	RIG_RAW_STATE = 8,
	RIG_RAW_NEXT = 12,
};

/* Set the first four members, and the next four if their defaults will not do. */
struct rig {
	struct settings settings;
	const char *events;
	size_t ring_size;
	uint32_t stack_size;
	struct perf_features features;
	struct target target;
	uint32_t cpu_count; /* 0 for RIG_CPUS */
	size_t unwind_threads;

	struct notes notes;
	event_spec_vec specs;
	struct sampler sampler;
	struct workload workload;
	struct outputs outputs;
	int sockets[2]; /* the broker's end, and the worker's */
	struct thread broker;
	struct error *broker_error;

	struct queue *queue;
	struct queue_lane *lane;
	struct drain *drain;
	struct recorder recorder;
	struct sink_context context;
	struct destination destination;
};

/* Aborts on an error. */
void rig_require(struct error *error);
/* A ring in plain memory. */
struct ring rig_make_ring(uint32_t cpu, int fd, size_t size);
/* Writes a whole record as the kernel does. False if the ring is full. */
bool rig_produce(struct ring *ring, const void *record, size_t size);

/* The broker alone, with this thread as its client. Stopping gives the broker's error. */
void rig_start_broker(struct rig *rig);
struct error *rig_stop_broker(struct rig *rig);

/* Both halves. */
void rig_start(struct rig *rig);
/* Works through what the rings hold, taking the time to be now_ns. */
void rig_process(struct rig *rig, uint64_t now_ns);
struct recording rig_dump(struct rig *rig, uint64_t end_ns);
struct recording rig_stop(struct rig *rig, uint64_t end_ns);
