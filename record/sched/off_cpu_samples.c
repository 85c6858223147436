/* What the samples of --off-cpu's streams tell of a thread: its stack, state, lock and waker. */
#include "record/sched/off_cpu_state.h"

#include "record/events/wait_streams.h"
#include "record/host/machine.h"

static uint64_t read_raw(const struct perf_sample *sample, uint32_t offset, size_t size)
{
	uint64_t value = 0;
	if (offset <= sample->raw_size && size <= sample->raw_size - offset)
		memcpy(&value, sample->raw + offset, size);
	return value;
}

static void add_sleep(struct off_cpu *off_cpu, const struct stream *stream,
		      const struct perf_sample *sample)
{
	struct followed_thread *thread = off_cpu_get(off_cpu, &sample->origin);
	if (!thread)
		return;
	const struct task *task = tasks_get(&off_cpu->options.observer->tracker->tasks,
					    sample->origin.pid, sample->origin.tid);
	thread->place = known_places_locate(sample, task->process->serial);
	if (stream->role == STREAM_PLACES)
		return;
	thread->waiter.cgroup_id = sample->cgroup_id;
	thread->looked_ns = 0;
	wait_stacks_take_wait(&off_cpu->stacks, sample, stream->method, thread->place.argument,
			      thread->contended_addr, &thread->stack);
}

static void add_state(struct off_cpu *off_cpu, const struct perf_sample *sample)
{
	const struct sched_tracepoints *sched = &off_cpu->options.table->sched;
	const uint32_t *offsets = sched->switches.offsets;
	const enum wait_state state = wait_state_of_switch(read_raw(sample, offsets[1], 4));
	if (sched_tracepoints_time_switches(sched)) {
		off_cpu_switch_between(off_cpu, &sample->origin, state,
				       (uint32_t)read_raw(sample, offsets[2], 4));
		return;
	}
	/* On a cgroup or on threads, only the target's own records tell who is in it. */
	struct followed_thread *thread = off_cpu_find(off_cpu, sample->origin.tid);
	if (!thread)
		return;
	thread->blocked_state = wait_state_is_blocked(state) ? state : WAIT_SLEEPING;
	if (machine_self()->in_pid_namespace && !thread->global_tid) {
		thread->global_tid = (uint32_t)read_raw(sample, offsets[0], 4);
		hashmap_put(&off_cpu->tid_by_global_tid, thread->global_tid, thread->waiter.tid);
	}
}

static struct followed_thread *find_woken(const struct off_cpu *off_cpu,
					  const struct perf_sample *sample)
{
	const uint32_t tid =
		(uint32_t)read_raw(sample, off_cpu->options.table->sched.waking.offsets[0], 4);
	return off_cpu_find(off_cpu, machine_self()->in_pid_namespace
					     ? hashmap_get(&off_cpu->tid_by_global_tid, tid)
					     : tid);
}

static struct waking_mark mark_of(const struct perf_sample *sample)
{
	const bool is_interrupt = read_raw(sample, WAITS_FLAGS_OFFSET, 1) & WAITS_IN_INTERRUPT;
	const bool has_tid = !is_interrupt && sample->origin.tid != NO_ID;
	return (struct waking_mark){ sample->origin.time_ns, sample->origin.cpu,
				     has_tid ? sample->origin.tid : 0, is_interrupt };
}

void off_cpu_name_waker(struct off_cpu *off_cpu, struct waker *waker)
{
	const struct task *task =
		tasks_find(&off_cpu->options.observer->tracker->tasks, waker->tid);
	const bool is_known = task && task->comm[0] &&
			      (!task->exit_ns || off_cpu->options.table->target->cpu_wide);
	const char *comm = !waker->tid ? ""
			   : is_known  ? task->comm
				       : strangers_name(&off_cpu->strangers, waker->tid);
	if (!*comm && task && waker->tid)
		comm = task->comm;
	memset(waker->comm, 0, sizeof(waker->comm));
	memcpy(waker->comm, comm, strnlen(comm, sizeof(waker->comm) - 1));
}

static void add_waking(struct off_cpu *off_cpu, const struct perf_sample *sample)
{
	const struct waking_mark mark = mark_of(sample);
	rations_count(&off_cpu->rations, mark.is_interrupt ? RATION_INTERRUPTS : RATION_STRANGERS,
		      mark.cpu, 1);
	struct followed_thread *thread = find_woken(off_cpu, sample);
	if (!thread || !thread_clock_wake(&thread->clock, mark.time_ns))
		return;
	/* A stack that is held belongs to whichever waking is nearer to it. */
	const uint64_t stacked_ns = thread->stacked_waking.time_ns;
	if (thread->waking.time_ns && stacked_ns < thread->waking.time_ns / 2 + mark.time_ns / 2)
		held_stack_clear(&thread->waker_stack);
	thread->waking = mark;
	thread->waker = (struct waker){ .tid = mark.tid, .is_interrupt = mark.is_interrupt };
	off_cpu_name_waker(off_cpu, &thread->waker);
}

static bool is_same_source(const struct waking_mark *a, const struct waking_mark *b)
{
	return a->cpu == b->cpu && a->tid == b->tid && a->is_interrupt == b->is_interrupt;
}

static void add_waker_stack(struct off_cpu *off_cpu, const struct stream *stream,
			    const struct perf_sample *sample)
{
	struct followed_thread *thread = find_woken(off_cpu, sample);
	if (!thread)
		return;
	const struct waking_mark mark = mark_of(sample);
	const bool is_recorded = !mark.is_interrupt && off_cpu_find(off_cpu, mark.tid);
	const bool is_runnable = thread->clock.left_ns && !thread_clock_is_blocked(&thread->clock);
	/* Without the target's own stream, a recorded waker's stack would seem to be whole. */
	if ((is_runnable && !is_same_source(&mark, &thread->waking)) ||
	    (is_recorded && stream->ration != RATION_TARGET))
		return;
	thread->stacked_waking = mark;
	if (is_recorded)
		wait_stacks_take_waker(&off_cpu->stacks, sample, stream->method,
				       &thread->waker_stack);
	else
		wait_stacks_take_kernel_waker(&off_cpu->stacks, sample, mark.is_interrupt,
					      &thread->waker_stack);
}

bool off_cpu_has_waker_stack(const struct followed_thread *thread)
{
	return thread->waking.time_ns && is_same_source(&thread->waking, &thread->stacked_waking);
}

void off_cpu_add_sample(struct off_cpu *off_cpu, const struct stream *stream,
			const struct perf_sample *sample)
{
	const struct sched_tracepoints *sched = &off_cpu->options.table->sched;
	struct followed_thread *thread;
	if (stream->role == STREAM_SLEEPS || stream->role == STREAM_PLACES)
		add_sleep(off_cpu, stream, sample);
	else if (stream->role == STREAM_STATES && sched->switches.id != NO_ID)
		add_state(off_cpu, sample);
	else if (stream->role == STREAM_WAKINGS && sched->waking.id != NO_ID)
		add_waking(off_cpu, sample);
	else if (stream->role == STREAM_WAKERS && sched->waking.id != NO_ID)
		add_waker_stack(off_cpu, stream, sample);
	else if (stream->role == STREAM_LOCKS &&
		 (thread = off_cpu_find(off_cpu, sample->origin.tid)))
		thread->contended_addr = read_raw(sample, sched->locks.offsets[0], 8);
}
