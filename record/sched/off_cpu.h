/*
 * Follows every recorded thread through its states, and writes each interval that it spends off the
 * CPU. Every switch and waking is timed. The stack at which a thread left, and its waker's, are
 * held until it returns. At high rates only some stacks are taken (rations.h): a short wait then
 * borrows one (short_waits.h), and a long one gets its own from /proc. For the main thread.
 */
#pragma once

#include "record/code/kernel_objects.h"
#include "record/events/stream_table.h"
#include "record/tasks/lineage.h"
#include "record/tasks/observer.h"

/* Borrowed until off_cpu_destroy(). */
struct off_cpu_options {
	const struct settings *settings;
	const struct stream_table *table;
	struct observer *observer;
	const struct lineage *lineage;
	const struct kernel *kernel;
	struct notes *notes;
	uint32_t event;
	uint64_t start_ns;
	void (*emit)(void *context, const struct observation *observation);
	void (*emit_life)(void *context, const struct observed_thread *thread, uint64_t start_ns,
			  uint64_t end_ns);
	void *context;
};

struct off_cpu;

struct off_cpu *off_cpu_create(const struct off_cpu_options *options);
void off_cpu_destroy(struct off_cpu *off_cpu);

/* Follows a thread that was there before the start: it may never switch at all. */
void off_cpu_add_existing(struct off_cpu *off_cpu, const struct task *task);
/* A sample of one of the streams in wait_streams.h. */
void off_cpu_add_sample(struct off_cpu *off_cpu, const struct stream *stream,
			const struct perf_sample *sample);
void off_cpu_switch(struct off_cpu *off_cpu, const struct perf_sideband *record);
/* A record of a task, before the tracker applies it. */
void off_cpu_follow(struct off_cpu *off_cpu, const struct perf_sideband *record);
/* Such a record about anyone on the machine, which the tracker does not get. */
void off_cpu_follow_stranger(struct off_cpu *off_cpu, const struct perf_sideband *record);
/* The ring of that CPU's switches had room for a record at that time. */
void off_cpu_see_ring(struct off_cpu *off_cpu, uint32_t cpu, uint64_t time_ns);
/* Its records since then are lost, up to time_ns; so a thread that seems to wait may have run. */
void off_cpu_note_loss(struct off_cpu *off_cpu, uint32_t cpu, uint64_t time_ns, uint64_t count);

/* Call it often, with the time up to which all records have been seen. */
void off_cpu_tick(struct off_cpu *off_cpu, uint64_t now_ns);
/* Whether long waits now depend on being found soon, and so on frequent ticks. */
bool off_cpu_is_hurried(const struct off_cpu *off_cpu);
/* Writes the part of each open wait that lies before now_ns, and each thread's life so far. */
void off_cpu_settle(struct off_cpu *off_cpu, uint64_t now_ns);
