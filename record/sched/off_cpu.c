/* The threads that are followed, their switches, and the waits that are open. */
#include "record/sched/off_cpu_state.h"

#include "record/host/machine.h"

#include <unistd.h>

/* Open waits are written this often, so that a cut file has them. */
#define SETTLE_INTERVAL_NS (2 * NS_PER_S)
/* A wait without a stack is looked up from this age on; later, if the last one ended too soon. */
#define LOOK_AGE_NS NS_PER_MS
#define LATE_LOOK_AGE_NS (8 * NS_PER_MS)
#define LOOKS_PER_TICK_NS (10 * NS_PER_MS)
/* A thread's first waits use up no ration, or starting a large pool would cost it its stacks. */
#define FREE_WAITS 8

struct off_cpu *off_cpu_create(const struct off_cpu_options *options)
{
	struct off_cpu *off_cpu = xmalloc(sizeof(*off_cpu));
	*off_cpu = (struct off_cpu){
		.options = *options,
		.reader = { .guard = options->observer->tracker->binaries.guard,
			    .kernel = options->kernel,
			    .stack_size =
				    sizing_whole_stack(&options->table->sizing) ?: MAX_STACK_SIZE },
		.stacks.observer = options->observer,
		.writer = { .stacks = &off_cpu->stacks,
			    .event = options->event,
			    .emit = options->emit,
			    .context = options->context },
		.settled_ns = options->start_ns,
		.worker_pid = (uint32_t)getpid(),
	};
	return off_cpu;
}

static void free_thread(struct followed_thread *thread)
{
	short_waits_deinit(&thread->short_waits);
	held_stack_deinit(&thread->stack);
	held_stack_deinit(&thread->waker_stack);
}

void off_cpu_destroy(struct off_cpu *off_cpu)
{
	if (!off_cpu)
		return;
	vec_for_each(thread, &off_cpu->threads)
		free_thread(thread);
	vec_deinit(&off_cpu->threads);
	hashmap_deinit(&off_cpu->thread_by_tid);
	hashmap_deinit(&off_cpu->tid_by_global_tid);
	vec_deinit(&off_cpu->watched);
	vec_deinit(&off_cpu->ring_ns);
	vec_deinit(&off_cpu->switch_ns);
	blocked_thread_deinit(&off_cpu->reader);
	wait_writer_deinit(&off_cpu->writer);
	wait_stacks_deinit(&off_cpu->stacks);
	known_places_deinit(&off_cpu->places);
	rations_deinit(&off_cpu->rations);
	strangers_deinit(&off_cpu->strangers);
	free(off_cpu);
}

static const struct task *live_task(const struct off_cpu *off_cpu, uint32_t tid)
{
	const struct task *task = tasks_find(&off_cpu->options.observer->tracker->tasks, tid);
	return task && !task->exit_ns ? task : NULL;
}

static bool is_krec(const struct off_cpu *off_cpu, uint32_t pid)
{
	return pid == machine_self()->pid || pid == off_cpu->worker_pid;
}

static void flush(struct off_cpu *off_cpu, struct followed_thread *thread)
{
	short_waits_flush(&thread->short_waits, &off_cpu->writer, &thread->waiter);
}

static void put_life(struct off_cpu *off_cpu, const struct followed_thread *thread, uint64_t end_ns)
{
	const struct waiter *waiter = &thread->waiter;
	struct observation observation;
	observer_observe_thread(off_cpu->options.observer,
				&(struct perf_origin){ .pid = waiter->pid, .tid = waiter->tid },
				waiter->cgroup_id, END_NO_USER, &observation);
	off_cpu->options.emit_life(off_cpu->options.context, &observation.thread,
				   MIN(thread->born_ns, end_ns), end_ns);
}

/* The last thread moves into its place. */
static void remove_thread(struct off_cpu *off_cpu, struct followed_thread *thread)
{
	const uint32_t tid = thread->waiter.tid;
	hashmap_remove(&off_cpu->tid_by_global_tid, thread->global_tid);
	free_thread(thread);
	*thread = off_cpu->threads.data[--off_cpu->threads.len];
	hashmap_put(&off_cpu->thread_by_tid, thread->waiter.tid,
		    (uint32_t)(thread - off_cpu->threads.data));
	hashmap_remove(&off_cpu->thread_by_tid, tid);
}

static struct followed_thread *add_thread(struct off_cpu *off_cpu, struct waiter waiter,
					  uint64_t born_ns)
{
	if (off_cpu_find(off_cpu, waiter.tid))
		remove_thread(off_cpu, off_cpu_find(off_cpu, waiter.tid));
	hashmap_put(&off_cpu->thread_by_tid, waiter.tid, (uint32_t)off_cpu->threads.len);
	vec_push(&off_cpu->threads,
		 (struct followed_thread){ .waiter = waiter, .born_ns = born_ns });
	return &off_cpu->threads.data[off_cpu->threads.len - 1];
}

struct followed_thread *off_cpu_get(struct off_cpu *off_cpu, const struct perf_origin *origin)
{
	struct followed_thread *thread = off_cpu_find(off_cpu, origin->tid);
	if (LIKELY(thread && thread->waiter.pid == origin->pid))
		return thread;
	const struct task *task =
		tasks_find(&off_cpu->options.observer->tracker->tasks, origin->tid);
	if (!resolver_is_of_a_process(origin) || is_krec(off_cpu, origin->pid) ||
	    (task && task->exit_ns) ||
	    (off_cpu->options.table->target->filtered &&
	     !lineage_holds(off_cpu->options.lineage, origin)))
		return NULL;
	tracker_refresh(off_cpu->options.observer->tracker, origin->pid, origin->tid);
	return add_thread(off_cpu, (struct waiter){ origin->pid, origin->tid, origin->cpu, 0 },
			  origin->time_ns);
}

static void watch(struct off_cpu *off_cpu, struct followed_thread *thread)
{
	if (!thread->is_watched)
		vec_push(&off_cpu->watched, thread->waiter.tid);
	thread->is_watched = true;
}

static void use_place(struct off_cpu *off_cpu, struct followed_thread *thread, struct wait *wait)
{
	if (wait->stack->frames.len) {
		known_places_learn(&off_cpu->places, thread->place, &wait->away, wait->stack);
	} else {
		const struct held_stack *known =
			known_places_find(&off_cpu->places, thread->place, &wait->away);
		if (!known)
			return;
		const struct perf_origin origin = { .pid = thread->waiter.pid,
						    .tid = thread->waiter.tid };
		wait_stacks_adopt(&off_cpu->stacks, &origin, known, thread->place.argument,
				  thread->contended_addr, &thread->stack);
		wait->stack = &thread->stack;
		wait->merged = 1;
	}
	wait->place_key = known_places_key(&off_cpu->places, thread->place, &wait->away);
}

/* The thread was away until away's end, and is known to have stayed so until `until_ns`. */
static void put_time_away(struct off_cpu *off_cpu, struct followed_thread *thread,
			  struct time_away away, uint64_t until_ns)
{
	static const struct held_stack none;
	if (!time_away_length(&away))
		return;
	struct wait wait = {
		.away = away,
		.waker = thread->waker,
		.stack = thread->looked_ns <= until_ns ? &thread->stack : &none,
		.waker_stack = off_cpu_has_waker_stack(thread) ? &thread->waker_stack : &none,
		.continues = thread->continues,
	};
	/* Only a whole wait may be merged, or its first part could come after its second. */
	if (thread->clock.left_ns) {
		flush(off_cpu, thread);
		wait_writer_put(&off_cpu->writer, &thread->waiter, &wait);
		return;
	}
	if (thread->place.key && !thread->continues)
		use_place(off_cpu, thread, &wait);
	short_waits_add(&thread->short_waits, &off_cpu->writer, &thread->waiter, &wait,
			rations_are_short(&off_cpu->rations, RATION_TARGET));
	if (thread->short_waits.merged.len)
		watch(off_cpu, thread);
}

static void put_open_part(struct off_cpu *off_cpu, struct followed_thread *thread, uint64_t now_ns)
{
	const struct time_away away = thread_clock_split(&thread->clock, now_ns);
	put_time_away(off_cpu, thread, away, now_ns);
	thread->continues |= time_away_length(&away) > 0;
}

static void forget_wait(struct followed_thread *thread)
{
	held_stack_clear(&thread->stack);
	held_stack_clear(&thread->waker_stack);
	thread->blocked_state = WAIT_SLEEPING;
	thread->place = (struct wait_place){ 0 };
	thread->waker = (struct waker){ 0 };
	thread->waking = thread->stacked_waking = (struct waking_mark){ 0 };
	thread->looked_ns = 0;
	thread->is_in_doubt = thread->continues = false;
}

/* Until a record or /proc says otherwise, the thread is taken to wait from that time on. */
static void doubt(struct off_cpu *off_cpu, struct followed_thread *thread, uint64_t since_ns)
{
	forget_wait(thread);
	thread->clock = (struct thread_clock){ 0 };
	thread_clock_leave(&thread->clock, since_ns, WAIT_SLEEPING);
	thread->contended_addr = 0;
	thread->is_in_doubt = true;
	watch(off_cpu, thread);
}

/* Asks /proc where the thread sleeps. False if it does not. */
static bool look(struct off_cpu *off_cpu, struct followed_thread *thread)
{
	struct blocked_thread found;
	const bool is_blocked = blocked_thread_read(&off_cpu->reader, thread->waiter.pid,
						    thread->waiter.tid, &found);
	thread->looked_ns = machine_now_ns();
	if (!is_blocked)
		return false;
	const struct stack_method method = { USER_FRAMES_UNWOUND, true, UINT32_MAX };
	wait_stacks_take_wait(&off_cpu->stacks, &found.sample, method, found.argument,
			      thread->contended_addr, &thread->stack);
	/* A runtime's frames have only now been read. */
	thread->looked_ns = machine_now_ns();
	thread->looked_state = found.state;
	return true;
}

void off_cpu_add_existing(struct off_cpu *off_cpu, const struct task *task)
{
	const uint32_t pid = task->process->pid;
	/* COMMAND is still a copy of krec. */
	if (is_krec(off_cpu, pid) || is_krec(off_cpu, task->process->parent_pid) || !pid ||
	    task->exit_ns)
		return;
	/* Of the kernel's own threads, most only wait for work that never comes. */
	const bool is_kernels = !task->process->maps->space.mappings.len;
	struct followed_thread *thread = add_thread(
		off_cpu, (struct waiter){ pid, task->tid, NO_ID, 0 }, off_cpu->options.start_ns);
	doubt(off_cpu, thread, off_cpu->options.start_ns);
	const bool is_blocked = look(off_cpu, thread);
	if (is_kernels && (!is_blocked || thread->looked_state != WAIT_UNINTERRUPTIBLE))
		remove_thread(off_cpu, thread);
}

/* /proc found it blocked at a time before which no record shows it to have run. */
static void resolve_doubt(struct followed_thread *thread, uint64_t now_ns)
{
	if (!thread->is_in_doubt || !thread->stack.frames.len || !thread->looked_ns ||
	    thread->looked_ns > now_ns)
		return;
	thread->is_in_doubt = false;
	thread->clock.state = thread->looked_state;
}

static void switch_in(struct off_cpu *off_cpu, struct followed_thread *thread,
		      const struct perf_origin *origin)
{
	resolve_doubt(thread, origin->time_ns);
	/* With nobody to wake it, it cannot have been asleep. */
	if (thread->is_in_doubt && !thread->clock.woken_ns &&
	    off_cpu->options.table->sched.waking.id != NO_ID && !machine_self()->in_pid_namespace)
		thread->clock.state = WAIT_PREEMPTED;
	const struct time_away away = thread_clock_return(&thread->clock, origin->time_ns);
	if (thread->looked_ns || away.blocked_ns >= LATE_LOOK_AGE_NS)
		thread->last_look_was_late =
			thread->looked_ns > origin->time_ns && away.blocked_ns < LATE_LOOK_AGE_NS;
	off_cpu->rations.crowding--;
	rations_count(&off_cpu->rations, RATION_TARGET, origin->cpu,
		      ++thread->waits > FREE_WAITS && !thread->continues &&
			      time_away_length(&away) < LONG_WAIT_NS);
	put_time_away(off_cpu, thread, away, origin->time_ns);
	forget_wait(thread);
}

static void switch_out(struct off_cpu *off_cpu, struct followed_thread *thread,
		       const struct perf_origin *origin, enum wait_state state)
{
	if (thread->looked_ns)
		held_stack_clear(&thread->stack);
	thread->looked_ns = 0;
	thread->is_in_doubt = thread->continues = false;
	thread->waiter.cpu = origin->cpu;
	thread_clock_leave(&thread->clock, origin->time_ns, state);
	if (!thread->stack.frames.len)
		watch(off_cpu, thread);
}

/* On whole CPUs, strangers use up stacks too. krec's own looks must not cause more looks. */
static void count_stranger(struct off_cpu *off_cpu, const struct perf_origin *origin)
{
	if (origin->tid && !is_krec(off_cpu, origin->pid))
		rations_count_stranger(&off_cpu->rations, origin->cpu);
}

void off_cpu_see_ring(struct off_cpu *off_cpu, uint32_t cpu, uint64_t time_ns)
{
	if (UNLIKELY(cpu >= off_cpu->ring_ns.len))
		vec_resize(&off_cpu->ring_ns, cpu + (size_t)1);
	off_cpu->ring_ns.data[cpu] = time_ns;
}

void off_cpu_switch(struct off_cpu *off_cpu, const struct perf_sideband *record)
{
	const struct perf_origin *origin = &record->origin;
	off_cpu_see_ring(off_cpu, origin->cpu, origin->time_ns);
	struct followed_thread *thread = off_cpu_get(off_cpu, origin);
	if (thread && record->context_switch.out)
		switch_out(off_cpu, thread, origin,
			   record->context_switch.preempted ? WAIT_PREEMPTED
							    : thread->blocked_state);
	else if (thread)
		switch_in(off_cpu, thread, origin);
	else if (record->context_switch.out)
		count_stranger(off_cpu, origin);
}

/*
 * Some kernels trace nothing while certain threads run, so the switch from one of those is never
 * seen. It came after the CPU's last switch, and after the waking.
 */
static void mend_unseen_return(struct off_cpu *off_cpu, struct followed_thread *thread,
			       struct perf_origin origin)
{
	if (!thread->clock.left_ns || thread->is_in_doubt || origin.cpu >= off_cpu->switch_ns.len)
		return;
	origin.time_ns = MAX(off_cpu->switch_ns.data[origin.cpu], thread->clock.woken_ns);
	switch_in(off_cpu, thread, &origin);
}

void off_cpu_switch_between(struct off_cpu *off_cpu, const struct perf_origin *previous,
			    enum wait_state state, uint32_t next_tid)
{
	/* Everyone's switches come here. With events on threads, only those can add a thread. */
	const bool is_cpu_wide = off_cpu->options.table->target->cpu_wide;
	struct followed_thread *thread =
		is_cpu_wide ? off_cpu_get(off_cpu, previous) : off_cpu_find(off_cpu, previous->tid);
	if (UNLIKELY(previous->cpu >= off_cpu->switch_ns.len))
		vec_resize(&off_cpu->switch_ns, previous->cpu + (size_t)1);
	if (thread)
		mend_unseen_return(off_cpu, thread, *previous);
	off_cpu->switch_ns.data[previous->cpu] = previous->time_ns;
	if (thread && state != WAIT_STATE_COUNT)
		switch_out(off_cpu, thread, previous, state);
	else if (is_cpu_wide && state != WAIT_STATE_COUNT)
		count_stranger(off_cpu, previous);

	struct perf_origin next = *previous;
	thread = off_cpu_find(off_cpu, next_tid);
	const struct task *task = !thread && is_cpu_wide ? live_task(off_cpu, next_tid) : NULL;
	if (task) {
		next.pid = task->process->pid;
		next.tid = next_tid;
		thread = off_cpu_get(off_cpu, &next);
	}
	if (thread)
		switch_in(off_cpu, thread, &next);
}

static bool has_ids(uint32_t pid, uint32_t tid)
{
	return tid && resolver_is_of_a_process(&(struct perf_origin){ .pid = pid, .tid = tid });
}

static void follow_fork(struct off_cpu *off_cpu, const struct perf_sideband *record)
{
	const struct followed_thread *parent = off_cpu_find(off_cpu, record->task.parent_tid);
	if (!parent || parent->waiter.pid != record->task.parent_pid ||
	    !has_ids(record->task.pid, record->task.tid))
		return;
	struct followed_thread *child =
		add_thread(off_cpu,
			   (struct waiter){ record->task.pid, record->task.tid, record->origin.cpu,
					    parent->waiter.cgroup_id },
			   record->origin.time_ns);
	thread_clock_leave(&child->clock, record->origin.time_ns, WAIT_WOKEN);
	wait_stacks_take_new_thread(&off_cpu->stacks, &child->stack);
	child->waker.tid = record->task.parent_tid;
	off_cpu_name_waker(off_cpu, &child->waker);
}

void off_cpu_follow(struct off_cpu *off_cpu, const struct perf_sideband *record)
{
	const uint64_t time_ns = record->origin.time_ns;
	struct followed_thread *thread;
	if (record->type == PERF_RECORD_FORK) {
		follow_fork(off_cpu, record);
	} else if (record->type == PERF_RECORD_EXIT &&
		   (thread = off_cpu_find(off_cpu, record->task.tid))) {
		mend_unseen_return(off_cpu, thread, record->origin);
		flush(off_cpu, thread);
		put_life(off_cpu, thread, time_ns);
		remove_thread(off_cpu, thread);
	} else if (record->type == PERF_RECORD_COMM &&
		   (thread = off_cpu_find(off_cpu, record->comm.tid))) {
		flush(off_cpu, thread);
		if (record->comm.is_exec)
			short_waits_deinit(&thread->short_waits);
	} else if (record->type == PERF_RECORD_COMM && record->comm.is_exec &&
		   has_ids(record->comm.pid, record->comm.tid) &&
		   record->comm.pid == off_cpu->options.table->target->command_pid) {
		add_thread(off_cpu,
			   (struct waiter){ record->comm.pid, record->comm.tid, record->origin.cpu,
					    0 },
			   time_ns);
	}
}

void off_cpu_follow_stranger(struct off_cpu *off_cpu, const struct perf_sideband *record)
{
	strangers_follow(&off_cpu->strangers, record);
}

void off_cpu_note_loss(struct off_cpu *off_cpu, uint32_t cpu, uint64_t time_ns, uint64_t count)
{
	const uint64_t sure_ns = cpu < off_cpu->ring_ns.len ? off_cpu->ring_ns.data[cpu] : 0;
	rations_count(&off_cpu->rations, RATION_TARGET, cpu, count / 3);
	vec_for_each(thread, &off_cpu->threads) {
		resolve_doubt(thread, sure_ns);
		if (!thread->is_in_doubt)
			put_open_part(off_cpu, thread, sure_ns);
		doubt(off_cpu, thread, time_ns);
	}
	off_cpu_see_ring(off_cpu, cpu, time_ns);
}

/* Returns whether the thread must be watched further. */
static bool attend(struct off_cpu *off_cpu, struct followed_thread *thread, uint64_t now_ns,
		   uint64_t deadline_ns, size_t *backlog)
{
	if (now_ns > thread->short_waits.first_ns + MERGE_SPAN_NS)
		flush(off_cpu, thread);
	const bool lacks_stack = thread_clock_is_blocked(&thread->clock) && !thread->looked_ns &&
				 !thread->stack.frames.len;
	const uint64_t age_ns = thread->last_look_was_late ? LATE_LOOK_AGE_NS : LOOK_AGE_NS;
	const bool is_due = lacks_stack && now_ns >= thread->clock.left_ns + age_ns;
	if (is_due && machine_now_ns() < deadline_ns)
		look(off_cpu, thread);
	else
		*backlog += is_due;
	return (lacks_stack && !thread->looked_ns) || thread->short_waits.merged.len;
}

/* Returns how many are due for a look that there was no time for. */
static size_t attend_to_watched(struct off_cpu *off_cpu, uint64_t now_ns)
{
	const uint64_t deadline_ns = machine_now_ns() + LOOKS_PER_TICK_NS;
	size_t kept = 0, backlog = 0;
	vec_for_each(tid, &off_cpu->watched) {
		struct followed_thread *thread = off_cpu_find(off_cpu, *tid);
		if (!thread || !thread->is_watched || !live_task(off_cpu, *tid))
			continue;
		thread->is_watched = attend(off_cpu, thread, now_ns, deadline_ns, &backlog);
		if (thread->is_watched)
			off_cpu->watched.data[kept++] = *tid;
	}
	off_cpu->watched.len = kept;
	return backlog;
}

/* With is_last, nothing is left for later. */
static void put_open_waits(struct off_cpu *off_cpu, uint64_t now_ns, bool is_last)
{
	off_cpu->settled_ns = now_ns;
	for (size_t i = off_cpu->threads.len; i--;) {
		struct followed_thread *thread = &off_cpu->threads.data[i];
		/* Its exit record was lost, or it has called exec and taken its leader's ID. */
		if (!live_task(off_cpu, thread->waiter.tid)) {
			remove_thread(off_cpu, thread);
			continue;
		}
		/* What /proc showed after the end is the best that can be had of one that never
		 * ran. */
		if (is_last && thread->is_in_doubt)
			thread->looked_ns = MIN(thread->looked_ns, now_ns);
		resolve_doubt(thread, now_ns);
		const bool is_ripe = now_ns > thread->clock.left_ns + SETTLE_INTERVAL_NS / 4 &&
				     thread->looked_ns <= now_ns &&
				     (thread->stack.frames.len || !thread->is_watched);
		if (!thread->is_in_doubt && (is_last || is_ripe))
			put_open_part(off_cpu, thread, now_ns);
		if (is_last) {
			flush(off_cpu, thread);
			put_life(off_cpu, thread, now_ns);
		}
	}
}

void off_cpu_settle(struct off_cpu *off_cpu, uint64_t now_ns)
{
	put_open_waits(off_cpu, now_ns, true);
}

static void escape_strangers(struct off_cpu *off_cpu)
{
	AUTO_VEC u32_vec tids = { 0 };
	vec_for_each(thread, &off_cpu->threads)
		vec_push(&tids, thread->waiter.tid);
	if (!rations_move_to_threads(&off_cpu->rations, &tids))
		notes_add(off_cpu->options.notes, NOTE_OMITTED, NO_ID,
			  "record the target's cgroup with -G",
			  "other processes switched so often that few stacks of short waits and of "
			  "wakers were taken");
}

void off_cpu_tick(struct off_cpu *off_cpu, uint64_t now_ns)
{
	rations_adjust(&off_cpu->rations, now_ns, attend_to_watched(off_cpu, now_ns));
	if (off_cpu->options.table->target->filtered && off_cpu->threads.len &&
	    rations_are_crowded(&off_cpu->rations))
		escape_strangers(off_cpu);
	if (now_ns >= off_cpu->settled_ns + SETTLE_INTERVAL_NS)
		put_open_waits(off_cpu, now_ns, false);
}

bool off_cpu_is_hurried(const struct off_cpu *off_cpu)
{
	return rations_are_short(&off_cpu->rations, RATION_TARGET) || off_cpu->watched.len;
}
