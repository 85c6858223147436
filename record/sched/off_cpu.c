#include "record/sched/off_cpu.h"

#include "libcommon/base/clock.h"
#include "record/events/sizing.h"
#include "record/host/machine.h"
#include "record/sched/short_waits.h"

#define LONG_WAIT_NS (20 * NS_PER_MS)
/* Open waits are written this often, so that a cut file has them and --time can place them. */
#define SETTLE_INTERVAL_NS (2 * NS_PER_S)
#define SCALE_INTERVAL_NS (400 * NS_PER_MS)
#define RATE_WINDOW_NS (15 * NS_PER_MS)
#define HELD_STACKS_BUDGET (64 * MIB)

enum {
	MAX_LOOKS_PER_TICK = 32
};

struct wait {
	uint32_t pid;
	uint32_t tid;
	uint32_t cpu;
	uint64_t since_ns; /* 0 between the stack and its switch */
	uint64_t period;
	/* If /proc was asked: when. Its answer holds only if the wait lasted beyond that. */
	uint64_t looked_ns;
	bool is_long;
	bool in_doubt;	     /* its end may have been lost */
	struct buffer stack; /* a packed observation, or empty */
};

struct off_cpu {
	struct off_cpu_options options;
	struct blocked_thread_reader reader;
	VEC(struct wait) waits;
	struct hashmap wait_by_tid;
	size_t held_size;
	uint64_t settled_ns;
	struct short_waits short_waits;
	uint64_t scaled_ns;

	u64_vec switches; /* on each CPU, since counted_ns */
	uint64_t counted_ns;
	uint64_t period;
};

struct off_cpu *off_cpu_create(const struct off_cpu_options *options)
{
	struct off_cpu *off_cpu = xcalloc(1, sizeof(*off_cpu));
	off_cpu->options = *options;
	off_cpu->reader = (struct blocked_thread_reader){ .guard = options->tracker->binaries.guard,
							  .kernel = options->kernel,
							  .stack_size = options->stack_size };
	off_cpu->settled_ns = off_cpu->counted_ns = machine_now_ns();
	off_cpu->period = 1;
	return off_cpu;
}

void off_cpu_destroy(struct off_cpu *off_cpu)
{
	if (!off_cpu)
		return;
	vec_for_each(wait, &off_cpu->waits)
		buffer_deinit(&wait->stack);
	vec_deinit(&off_cpu->waits);
	hashmap_deinit(&off_cpu->wait_by_tid);
	vec_deinit(&off_cpu->switches);
	blocked_thread_deinit(&off_cpu->reader);
	short_waits_deinit(&off_cpu->short_waits);
	free(off_cpu);
}

static struct wait *find_wait(const struct off_cpu *off_cpu, uint32_t tid)
{
	const uint32_t index = hashmap_get(&off_cpu->wait_by_tid, tid);
	return index == NO_ID ? NULL : &off_cpu->waits.data[index];
}

/* The last wait moves into its place. */
static void remove_wait(struct off_cpu *off_cpu, struct wait *wait)
{
	if (!wait)
		return;
	off_cpu->held_size -= wait->stack.len;
	buffer_deinit(&wait->stack);
	const uint32_t tid = wait->tid;
	*wait = off_cpu->waits.data[--off_cpu->waits.len];
	hashmap_put(&off_cpu->wait_by_tid, wait->tid, (uint32_t)(wait - off_cpu->waits.data));
	hashmap_remove(&off_cpu->wait_by_tid, tid);
}

static struct wait *add_wait(struct off_cpu *off_cpu, uint32_t pid, uint32_t tid)
{
	remove_wait(off_cpu, find_wait(off_cpu, tid));
	hashmap_put(&off_cpu->wait_by_tid, tid, (uint32_t)off_cpu->waits.len);
	vec_push(&off_cpu->waits, (struct wait){ .pid = pid, .tid = tid, .period = 1 });
	return &off_cpu->waits.data[off_cpu->waits.len - 1];
}

static void hold_stack(struct off_cpu *off_cpu, struct wait *wait,
		       const struct observation *observation)
{
	off_cpu->held_size -= wait->stack.len;
	wait->stack.len = 0;
	if (off_cpu->held_size < HELD_STACKS_BUDGET)
		observation_pack(observation, &wait->stack);
	off_cpu->held_size += wait->stack.len;
}

/* Asks /proc where the thread sleeps. False if it does not. */
static bool look(struct off_cpu *off_cpu, struct wait *wait)
{
	struct perf_sample sample;
	const bool is_blocked =
		blocked_thread_read(&off_cpu->reader, wait->pid, wait->tid, &sample);
	wait->looked_ns = machine_now_ns();
	if (is_blocked) {
		struct observation observation;
		observer_observe(off_cpu->options.observer, &sample, off_cpu->options.method,
				 &observation);
		hold_stack(off_cpu, wait, &observation);
	}
	return is_blocked;
}

void off_cpu_add_blocked(struct off_cpu *off_cpu, struct task *task, uint64_t start_ns)
{
	struct wait *wait = add_wait(off_cpu, task->process->pid, task->tid);
	wait->since_ns = start_ns;
	wait->is_long = true;
	if (!look(off_cpu, wait))
		remove_wait(off_cpu, wait);
}

void off_cpu_add_stack(struct off_cpu *off_cpu, const struct observation *observation,
		       uint64_t period)
{
	if (!observation->thread.tid)
		return;
	struct wait *wait = add_wait(off_cpu, observation->thread.pid, observation->thread.tid);
	wait->period = period;
	hold_stack(off_cpu, wait, observation);
}

/* `open_until_ns` is how long the wait is known to have lasted. */
static void emit(struct off_cpu *off_cpu, struct wait *wait, uint64_t end_ns,
		 uint64_t open_until_ns)
{
	if (end_ns <= wait->since_ns)
		return;
	const uint64_t duration_ns = end_ns - wait->since_ns;
	wait->is_long |= duration_ns >= LONG_WAIT_NS;
	struct observation observation;
	if (wait->stack.len && wait->looked_ns <= open_until_ns) {
		struct cursor in = cursor_make(wait->stack.data, wait->stack.len);
		observation = observation_unpack(&in, NULL);
	} else if (duration_ns >= LONG_WAIT_NS) {
		/* The time is known, although the place is not. */
		observer_observe_thread(off_cpu->options.observer,
					&(struct perf_origin){ .pid = wait->pid, .tid = wait->tid },
					END_UNSAMPLED_WAIT, &observation);
	} else {
		short_waits_add_time(&off_cpu->short_waits, wait->tid, duration_ns);
		return;
	}
	observation.time_ns = wait->since_ns = end_ns;
	observation.period = duration_ns;
	observation.event = off_cpu->options.event;
	observation.cpu = wait->cpu;
	if (wait->is_long || wait->period == 1)
		off_cpu->options.emit(off_cpu->options.context, &observation);
	else
		short_waits_add_sample(&off_cpu->short_waits, &observation, wait->period);
}

static void release_short_waits(struct off_cpu *off_cpu, uint64_t now_ns)
{
	off_cpu->scaled_ns = now_ns;
	short_waits_release(&off_cpu->short_waits, now_ns, off_cpu->options.emit,
			    off_cpu->options.context);
}

static void count_switches(struct off_cpu *off_cpu, uint32_t cpu, uint64_t count)
{
	if (UNLIKELY(cpu >= off_cpu->switches.len))
		vec_resize(&off_cpu->switches, cpu + 1U);
	off_cpu->switches.data[cpu] += count;
}

void off_cpu_switch(struct off_cpu *off_cpu, const struct perf_sideband *record, bool is_wanted)
{
	const struct perf_origin *origin = &record->origin;
	count_switches(off_cpu, origin->cpu, record->context_switch.out);
	struct wait *wait = find_wait(off_cpu, origin->tid);
	if (!record->context_switch.out) {
		if (wait && wait->since_ns && !wait->in_doubt)
			emit(off_cpu, wait, origin->time_ns, origin->time_ns);
		remove_wait(off_cpu, wait);
		return;
	}
	/*
	 * A preempted thread is not blocked, one that has exited never comes back, and a kernel
	 * thread is only waiting for work.
	 */
	const struct task *task = tasks_find(&off_cpu->options.tracker->tasks, origin->tid);
	if (record->context_switch.preempted || !is_wanted || !task || task->exit_ns ||
	    !task->process->maps->space.mappings.len) {
		remove_wait(off_cpu, wait);
		return;
	}
	if (!wait || wait->since_ns)
		wait = add_wait(off_cpu, origin->pid, origin->tid);
	wait->since_ns = origin->time_ns;
	wait->cpu = origin->cpu;
}

void off_cpu_note_loss(struct off_cpu *off_cpu, uint32_t cpu, uint64_t count)
{
	count_switches(off_cpu, cpu, count / 2);
	vec_for_each(wait, &off_cpu->waits)
		wait->in_doubt = true;
}

static void look_at_long_waits(struct off_cpu *off_cpu, uint64_t now_ns)
{
	int looks = 0;
	for (size_t i = off_cpu->waits.len; i-- && looks < MAX_LOOKS_PER_TICK;) {
		struct wait *wait = &off_cpu->waits.data[i];
		const bool lacks_stack = !wait->stack.len && !wait->looked_ns;
		if (!wait->since_ns || wait->since_ns + LONG_WAIT_NS > now_ns ||
		    !(lacks_stack || wait->in_doubt))
			continue;
		looks++;
		if (!look(off_cpu, wait) && wait->in_doubt) {
			remove_wait(off_cpu, wait);
		} else if (wait->in_doubt) {
			wait->in_doubt = false;
			wait->since_ns = now_ns;
		}
	}
}

void off_cpu_settle(struct off_cpu *off_cpu, uint64_t now_ns)
{
	off_cpu->settled_ns = now_ns;
	release_short_waits(off_cpu, now_ns);
	for (size_t i = off_cpu->waits.len; i--;) {
		struct wait *wait = &off_cpu->waits.data[i];
		const struct task *task = tasks_find(&off_cpu->options.tracker->tasks, wait->tid);
		if (!task || task->exit_ns)
			remove_wait(off_cpu, wait);
		else if (wait->since_ns && !wait->in_doubt && wait->looked_ns <= now_ns &&
			 (wait->is_long || wait->since_ns + LONG_WAIT_NS <= now_ns))
			emit(off_cpu, wait, now_ns, now_ns);
	}
}

uint64_t off_cpu_tick(struct off_cpu *off_cpu, uint64_t now_ns)
{
	look_at_long_waits(off_cpu, now_ns);
	if (now_ns >= off_cpu->scaled_ns + SCALE_INTERVAL_NS ||
	    off_cpu->short_waits.held.len > HELD_STACKS_BUDGET / 4)
		release_short_waits(off_cpu, now_ns);
	if (now_ns >= off_cpu->settled_ns + SETTLE_INTERVAL_NS)
		off_cpu_settle(off_cpu, now_ns);
	if (now_ns < off_cpu->counted_ns + RATE_WINDOW_NS)
		return off_cpu->period;
	uint64_t most = 0;
	vec_for_each(count, &off_cpu->switches) {
		most = MAX(most, *count);
		*count = 0;
	}
	const uint64_t rate_hz = most * NS_PER_S / (now_ns - off_cpu->counted_ns);
	off_cpu->counted_ns = now_ns;
	/* Up at once, and down by steps. */
	off_cpu->period = MAX(rate_hz / SIZING_OFF_CPU_RATE_HZ + 1, off_cpu->period * 3 / 4);
	return off_cpu->period;
}
