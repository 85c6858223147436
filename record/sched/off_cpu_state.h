/* What the files behind off_cpu.h share. */
#pragma once

#include "record/sched/blocked_thread.h"
#include "record/sched/known_places.h"
#include "record/sched/off_cpu.h"
#include "record/sched/rations.h"
#include "record/sched/short_waits.h"
#include "record/sched/strangers.h"

/* Where and when a waking was seen. Its time and its stack come in two records, in any order. */
struct waking_mark {
	uint64_t time_ns;
	uint32_t cpu;
	uint32_t tid;
	bool is_interrupt;
};

struct followed_thread {
	struct waiter waiter;
	uint32_t global_tid; /* as tracepoints give it, in a PID namespace; else 0 */
	uint64_t born_ns;
	uint64_t waits;
	struct thread_clock clock;
	struct short_waits short_waits;
	uint64_t contended_addr;
	bool is_watched;
	bool last_look_was_late;

	/* Of its time away, or of the next if it runs. */
	enum wait_state blocked_state;
	struct held_stack stack;
	struct wait_place place;
	struct waker waker;
	struct held_stack waker_stack;
	struct waking_mark waking;
	struct waking_mark stacked_waking;
	/* If /proc was asked: when. Its answer holds only if the wait lasted beyond that. */
	uint64_t looked_ns;
	enum wait_state looked_state;
	bool is_in_doubt; /* it may be running: no record has told since the start, or a loss */
	bool continues;
};

struct off_cpu {
	struct off_cpu_options options;
	struct blocked_thread_reader reader;
	struct wait_stacks stacks;
	struct known_places places;
	struct wait_writer writer;
	struct rations rations;
	struct strangers strangers;
	VEC(struct followed_thread) threads;
	struct hashmap thread_by_tid;
	struct hashmap tid_by_global_tid;
	u32_vec watched;   /* the TIDs of those that may lack a stack, or hold merged waits */
	u64_vec ring_ns;   /* by CPU, for off_cpu_see_ring() */
	u64_vec switch_ns; /* by CPU: that of the last off_cpu_switch_between() */
	uint64_t settled_ns;
	uint32_t worker_pid;
};

/* Pointers last until a thread is added or removed. */
static inline struct followed_thread *off_cpu_find(const struct off_cpu *off_cpu, uint32_t tid)
{
	const uint32_t index = hashmap_get(&off_cpu->thread_by_tid, tid);
	return index == NO_ID ? NULL : &off_cpu->threads.data[index];
}

/* As off_cpu_find(), but a thread that is recorded and has not ended is added. */
struct followed_thread *off_cpu_get(struct off_cpu *off_cpu, const struct perf_origin *origin);
/* One record for both sides of a switch. `state` is as from wait_state_of_switch(). */
void off_cpu_switch_between(struct off_cpu *off_cpu, const struct perf_origin *previous,
			    enum wait_state state, uint32_t next_tid);
void off_cpu_name_waker(struct off_cpu *off_cpu, struct waker *waker);
/* Whether the waker's stack that is held is that of the waking that counts. */
bool off_cpu_has_waker_stack(const struct followed_thread *thread);
