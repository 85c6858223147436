/* A simulated scheduler writes records, and the recording must tell what it did. */
#include "report/model/lives.h"
#include "report/replay/replay.h"
#include "tests/unit/record/rig.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <unistd.h>

#define US UINT64_C(1000)

enum {
	PID = 1 << 23, /* above every real one */
	THREADS = 5,
	STEPS = 20000,
};

struct simulation {
	struct rig rig;
	uint64_t seed;
	uint64_t now_ns;
	bool is_traced; /* sched_switch alone tells of switches */
	struct simulated_thread {
		bool is_running;
		enum wait_state state;
		uint64_t since_ns;
		uint64_t time_ns[WAIT_STATE_COUNT];
		uint64_t woken_by_ns[THREADS]; /* of its blocked time */
		uint64_t count;
	} threads[THREADS];
};

static void produce(struct ring *ring, uint32_t type, uint16_t misc, const uint64_t *words,
		    size_t count)
{
	uint64_t record[16];
	const struct perf_event_header header = { type, misc, (uint16_t)(8 + 8 * count) };
	memcpy(record, &header, sizeof(header));
	memcpy(record + 1, words, 8 * count);
	ck_assert(rig_produce(ring, record, header.size));
}

#define PRODUCE(ring, type, misc, ...)                         \
	produce(ring, type, misc, (uint64_t[]){ __VA_ARGS__ }, \
		ARRAY_SIZE(((uint64_t[]){ __VA_ARGS__ })))

static uint64_t task_of(size_t thread)
{
	return (uint64_t)(PID + thread) << 32 | PID;
}

/* If `thread` is THREADS, it is the idle thread, and `about` comes next. */
static void trace(struct simulation *sim, enum stream_role role, size_t thread, size_t about,
		  uint32_t state)
{
	const struct stream_table *table = &sim->rig.sampler.table;
	const uint64_t id = (uint64_t)(stream_table_first(table, role) - table->streams.data);
	PRODUCE(&sim->rig.sampler.sample_rings.data[0], PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL,
		id, 0, thread == THREADS ? 0 : task_of(thread), sim->now_ns, 20,
		(uint64_t)state << 32 | (PID + about), thread == THREADS ? PID + about : 0);
}

static void enter(struct simulation *sim, size_t index, bool is_running, enum wait_state state)
{
	struct simulated_thread *thread = &sim->threads[index];
	thread->time_ns[thread->state] += thread->is_running ? 0 : sim->now_ns - thread->since_ns;
	thread->count += !is_running;
	if (is_running != thread->is_running && sim->is_traced)
		trace(sim, STREAM_STATES, is_running ? THREADS : index, index,
		      wait_state_is_blocked(state) ? 1U << state : 0);
	else if (is_running != thread->is_running)
		PRODUCE(&sim->rig.sampler.sample_rings.data[0], PERF_RECORD_SWITCH,
			is_running ? 0
				   : PERF_RECORD_MISC_SWITCH_OUT |
					     (state == WAIT_PREEMPTED
						      ? PERF_RECORD_MISC_SWITCH_OUT_PREEMPT
						      : 0),
			task_of(index), sim->now_ns, 0);
	thread->is_running = is_running;
	thread->state = state;
	thread->since_ns = sim->now_ns;
}

static void step(struct simulation *sim)
{
	const size_t index = unit_random(&sim->seed) % THREADS,
		     other = unit_random(&sim->seed) % THREADS;
	struct simulated_thread *thread = &sim->threads[index];
	const uint64_t dice = unit_random(&sim->seed) % 1000;
	sim->now_ns += 1 + unit_random(&sim->seed) % (dice ? 40 * US : 900000 * US);
	if (thread->is_running) {
		const enum wait_state states[] = { WAIT_SLEEPING, WAIT_UNINTERRUPTIBLE,
						   WAIT_STOPPED, WAIT_PREEMPTED };
		const enum wait_state state = states[dice % ARRAY_SIZE(states)];
		if (!sim->is_traced && (state == WAIT_UNINTERRUPTIBLE || state == WAIT_STOPPED))
			trace(sim, STREAM_STATES, index, index, 1U << state);
		enter(sim, index, false, state);
	} else if (wait_state_is_blocked(thread->state) && other != index) {
		trace(sim, STREAM_WAKINGS, other, index, 0);
		thread->woken_by_ns[other] += sim->now_ns - thread->since_ns;
		enter(sim, index, false, WAIT_WOKEN);
	} else if (!wait_state_is_blocked(thread->state)) {
		enter(sim, index, true, WAIT_WOKEN);
	}
}

static void start(struct simulation *sim, uint64_t seed)
{
	static char path[64];
	snprintf(path, sizeof(path), "/tmp/krec-off-cpu-%d.krec", getpid());
	*sim = (struct simulation){
		.rig = { .settings = { .sampling = { .call_graph = CALL_GRAPH_LIVE,
						     .off_cpu = true },
				       .output = path },
			 .events = "cpu-clock",
			 .ring_size = 1 << 20,
			 .stack_size = 128,
			 .target = { .command_pid = PID } },
		.seed = seed,
		.now_ns = RIG_START_NS + 1,
	};
	rig_start(&sim->rig);
	for (size_t i = 0; i < THREADS; i++) {
		sim->threads[i].since_ns = sim->now_ns;
		enter(sim, i, true, WAIT_WOKEN);
	}
	rig_process(&sim->rig, ++sim->now_ns);
	sim->rig.sampler.table.sched.knows_next = sim->is_traced = seed % 2;
}

static struct replay *finish(struct simulation *sim)
{
	sim->now_ns++;
	for (size_t i = 0; i < THREADS; i++)
		sim->threads[i].time_ns[sim->threads[i].state] +=
			sim->threads[i].is_running ? 0 : sim->now_ns - sim->threads[i].since_ns;
	const struct recording recording = rig_stop(&sim->rig, sim->now_ns);
	struct replay *replay = replay_create(&(struct replay_options){ 0 });
	assert_ok(replay_add_file(replay, recording.path));
	unlink(recording.path);
	free(recording.path);
	return replay;
}

static void check_life(const struct lives *lives, const struct life *life,
		       const struct simulated_thread *truth)
{
	struct simulated_thread found = { 0 };
	for (uint32_t i = 0; i < life->waits.count; i++) {
		const struct wait wait =
			lives_read_wait(lives, lives->samples.data[life->waits.first + i]);
		ck_assert_uint_ge(wait.start_ns, found.since_ns);
		ck_assert(wait.count == 1 || wait.end_ns - wait.start_ns <= 10000 * US);
		found.since_ns = wait.end_ns;
		found.time_ns[wait.state] += wait.end_ns - wait.start_ns;
		found.count += wait.count;
		if (wait_state_is_blocked(wait.state) && wait.waker_tid)
			found.woken_by_ns[wait.waker_tid - PID] += wait.end_ns - wait.start_ns;
	}
	for (enum wait_state state = 0; state < WAIT_STATE_COUNT; state++)
		ck_assert_uint_eq(found.time_ns[state], truth->time_ns[state]);
	for (size_t i = 0; i < THREADS; i++)
		ck_assert_uint_eq(found.woken_by_ns[i], truth->woken_by_ns[i]);
	ck_assert_uint_eq(found.count, truth->count);
	ck_assert_uint_lt(life->waits.count, truth->count);
}

TEST(merged_and_split_waits_keep_every_state_waker_and_count_and_never_overlap)
{
	for (uint64_t seed = 1; seed <= 4; seed++) {
		struct simulation sim;
		start(&sim, seed);
		for (size_t i = 1; i <= STEPS; i++) {
			step(&sim);
			if (i % 500 == 0)
				rig_process(&sim.rig, sim.now_ns);
		}
		struct replay *replay = finish(&sim);
		CLEANUP(lives_deinit) struct lives lives;
		lives_init(&lives, replay_profile(replay));
		ck_assert_uint_eq(lives.all.len, THREADS);
		for (size_t i = 0; i < THREADS; i++)
			check_life(&lives, &lives.all.data[i], &sim.threads[i]);
		replay_destroy(replay);
	}
}

TEST(time_in_which_records_were_lost_is_no_part_of_any_wait)
{
	struct simulation sim;
	start(&sim, 0);
	sim.now_ns = 1000 * US;
	enter(&sim, 0, false, WAIT_SLEEPING);
	sim.now_ns = 30000 * US;
	enter(&sim, 1, false, WAIT_PREEMPTED);
	PRODUCE(&sim.rig.sampler.sample_rings.data[0], PERF_RECORD_LOST, 0, 0, 10, task_of(2),
		80000 * US, 0);
	sim.now_ns = 100000 * US;
	trace(&sim, STREAM_WAKINGS, 2, 0, 0);
	enter(&sim, 0, true, WAIT_WOKEN);
	struct replay *replay = finish(&sim);
	const struct profile_samples *samples = &replay_profile(replay)->samples;
	ck_assert_uint_eq(samples->len, 2);
	ck_assert_uint_eq(samples->period[0], 29000 * US);
	ck_assert_uint_eq(samples->period[1], 20000 * US);
	ck_assert_uint_eq(samples->time_ns[1], 100000 * US);
	replay_destroy(replay);
}

TEST(a_wait_ends_although_the_switch_back_was_not_traced)
{
	struct simulation sim;
	start(&sim, 1);
	sim.now_ns = 1000 * US;
	enter(&sim, 0, false, WAIT_SLEEPING);
	sim.now_ns = 50000 * US;
	enter(&sim, 1, false, WAIT_STOPPED);
	sim.now_ns = 60000 * US;
	trace(&sim, STREAM_STATES, 0, 0, 1U << WAIT_UNINTERRUPTIBLE);
	struct replay *replay = finish(&sim);
	const struct profile_samples *samples = &replay_profile(replay)->samples;
	ck_assert_uint_eq(samples->period[0], 49000 * US);
	ck_assert_uint_eq(samples->time_ns[0], 50000 * US);
	replay_destroy(replay);
}
