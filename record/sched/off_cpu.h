/*
 * Time spent blocked. The stack at which a thread leaves the CPU is held until it comes back, and
 * then becomes a sample whose period is the wait. For the main thread.
 *
 * Every switch is timed, but at high rates only one in N has its stack taken. A short wait then
 * counts about N times (see short_waits.h). A long one always counts once, with a stack from /proc
 * if it was not taken.
 */
#pragma once

#include "record/sched/blocked_thread.h"
#include "record/tasks/observer.h"

/* Borrowed until off_cpu_destroy(). */
struct off_cpu_options {
	struct observer *observer;
	struct stack_method method; /* for the stacks that /proc gives */
	struct tracker *tracker;
	const struct kernel *kernel;
	uint32_t event;
	uint32_t stack_size;
	void (*emit)(void *context, const struct observation *observation);
	void *context;
};

struct off_cpu;

struct off_cpu *off_cpu_create(const struct off_cpu_options *options);
void off_cpu_destroy(struct off_cpu *off_cpu);

/* Starts a wait at start_ns if the thread is blocked now: it may never switch at all. */
void off_cpu_add_blocked(struct off_cpu *off_cpu, struct task *task, uint64_t start_ns);
/* The stack at one switch in `period`. It comes just before that switch's record. */
void off_cpu_add_stack(struct off_cpu *off_cpu, const struct observation *observation,
		       uint64_t period);
/* The switches of threads that are not wanted still count towards the rate. */
void off_cpu_switch(struct off_cpu *off_cpu, const struct perf_sideband *record, bool is_wanted);
/* Records were lost, so a thread that seems blocked may have run. */
void off_cpu_note_loss(struct off_cpu *off_cpu, uint32_t cpu, uint64_t count);

/*
 * Call it often, with the time up to which all records have been seen. Returns the period that
 * holds the stacks to SIZING_OFF_CPU_RATE_HZ on each CPU.
 */
uint64_t off_cpu_tick(struct off_cpu *off_cpu, uint64_t now_ns);
/* Emits the part of each open wait that lies before now_ns. */
void off_cpu_settle(struct off_cpu *off_cpu, uint64_t now_ns);
