#include "record/worker.h"

#include "libcommon/base/clock.h"
#include "record/host/signals.h"
#include "record/sandbox/confine.h"
#include "record/sandbox/requests.h"

#include <poll.h>

#define FLUSH_INTERVAL_NS (500 * NS_PER_MS)
#define URGENT_NS (20 * NS_PER_MS)

enum {
	STEP_MS = 100,
	/*
	 * The rate of context switches can jump a thousandfold, and the rings must hold out. A
	 * JVM's new code must be read before it is replaced, or the process ends.
	 */
	BRISK_STEP_MS = 20,
	/* A long wait whose stack was not taken must be found in /proc before it ends. */
	HURRIED_STEP_MS = 3,
	LARGE_BATCH = 512, /* records */
};

static void keep_rings(const ring_vec *rings, u32_vec *fds)
{
	vec_for_each(ring, rings)
		if (ring->size)
			vec_push(fds, (uint32_t)ring->fd);
}

static struct error *enter_sandbox(const struct worker_input *input)
{
	/* First, since locking their memory can take privileges. */
	struct error *error = sampler_map_rings(input->sampler, input->settings);
	if (error)
		return error;
	const struct target *target = input->sampler->table.target;
	AUTO_VEC u32_vec kept = { 0 };
	vec_push(&kept, (uint32_t)input->socket);
	vec_push(&kept, (uint32_t)signals_fd());
	if (target->cgroup_id)
		vec_push(&kept, (uint32_t)target->cpu_stat_fd);
	keep_rings(&input->sampler->sample_rings, &kept);
	keep_rings(&input->sampler->kernel_rings, &kept);
	client_use_channel(input->socket);
	system_file_delegate(request_system_file);
	return confine(&kept);
}

static void keep_pace(void *context)
{
	client_keep_pace(context);
}

static size_t count_sampled_cpus(const struct sampler *sampler)
{
	size_t count = 0;
	vec_for_each(cpu, &sampler->cpus)
		count += cpu->sampled;
	return count;
}

static size_t count_unwind_threads(const struct worker_input *input)
{
	if (input->settings->sampling.call_graph != CALL_GRAPH_LIVE)
		return 0;
	return lookahead_thread_count(count_sampled_cpus(input->sampler), machine_usable_cpus());
}

static struct error *start_threads(struct worker *worker)
{
	struct sampler *sampler = worker->input.sampler;
	worker->queue = queue_create(queue_budget_for(count_sampled_cpus(sampler)));
	worker->sideband_lane = queue_add_lane(worker->queue);
	struct error *error = client_open_channel(&worker->pace_channel);
	error = error
			?: drain_create(&(struct drain_options){ sampler->sample_rings.data,
								 sampler->sample_rings.len,
								 &sampler->table, worker->queue,
								 keep_pace, &worker->pace_channel },
					&worker->drain);
	if (error || !sampler->table.features->kernel_samples)
		return error;
	return kernel_watch_create(
		&(struct kernel_watch_options){ sampler->kernel_rings.data,
						sampler->kernel_rings.len, sampler->table.modules,
						worker->input.has_kcore, worker->queue },
		&worker->watch);
}

static struct error *connect_events(struct worker *worker)
{
	AUTO_VEC stream_id_vec ids = { 0 };
	struct error *error = request_connect(&ids);
	drain_add_ids(worker->drain, &ids);
	return error;
}

struct error *worker_start(struct worker *worker, const struct worker_input *input)
{
	const struct settings *settings = input->settings;
	const struct stream_table *table = &input->sampler->table;
	*worker = (struct worker){ .input = *input };
	alloc_prefer_huge_pages();
	struct error *error = enter_sandbox(input) ?: start_threads(worker);
	/* Changes first and the state after them, so that nothing falls between the two. */
	error = error ?: connect_events(worker);
	if (error)
		return error;
	recorder_init(&worker->recorder,
		      &(struct recorder_input){ settings, table, input->specs, input->notes,
						&worker->destination, input->has_kcore,
						worker->drain, sampler_cpu_limit(input->sampler),
						count_unwind_threads(input) });
	recorder_read_state(&worker->recorder);
	worker->sink_context =
		(struct sink_context){ .objects = &worker->recorder.objects,
				       .kernel = &worker->recorder.kernel,
				       .settings = settings,
				       .fields = &worker->recorder.fields,
				       .notes = input->notes,
				       .scripts_unix_ns =
					       &worker->recorder.runtimes.scripts_unix_ns };
	sink_context_describe(&worker->sink_context, input->machine_facts, table, input->specs);
	recorder_prepare(&worker->recorder);
	uint64_t start_ns = 0;
	error = destination_init(&worker->destination, &worker->sink_context)
			?: request_start(&start_ns);
	error = error ?: destination_start(&worker->destination, start_ns + settings->delay_ns);
	if (error)
		return error;
	worker->flushed_ns = start_ns;
	worker->recorder.first_ns = settings->delay_ns ? start_ns + settings->delay_ns : 0;
	worker->is_delayed = settings->delay_ns;
	if (settings->duration_ns)
		worker->recorder.end_ns = start_ns + settings->delay_ns + settings->duration_ns;
	recorder_start(&worker->recorder, start_ns);
	return NULL;
}

static void process_queue(struct worker *worker)
{
	const struct queue_batch batch = queue_take(worker->queue);
	recorder_process(&worker->recorder, &batch);
	worker->is_busy = worker->recorder.lookahead && batch.count >= LARGE_BATCH;
	worker->processed_ns = MIN(batch.complete_ns, worker->recorder.end_ns);
}

/* The broker's signals, and the end of COMMAND, wake it through the same descriptor as its own. */
static void wait_for_work(const struct worker *worker)
{
	const uint64_t now_ns = machine_now_ns();
	const struct off_cpu *off_cpu = worker->recorder.off_cpu;
	const bool is_hurried =
		(off_cpu && off_cpu_is_hurried(off_cpu)) || now_ns < worker->urgent_until_ns;
	const bool is_brisk = off_cpu || worker->dump_ns ||
			      runtimes_are_hurried(&worker->recorder.runtimes, now_ns);
	const uint64_t step_ms = is_hurried ? HURRIED_STEP_MS : is_brisk ? BRISK_STEP_MS : STEP_MS;
	uint64_t wake_ns = now_ns + step_ms * NS_PER_MS;
	wake_ns =
		MIN(wake_ns, MIN(worker->recorder.end_ns, worker->flushed_ns + FLUSH_INTERVAL_NS));
	wake_ns = worker->is_delayed ? MIN(wake_ns, worker->recorder.first_ns) : wake_ns;
	struct pollfd fds[] = { { signals_fd(), POLLIN, 0 },
				{ queue_fd(worker->queue), POLLIN, 0 } };
	const struct timespec timeout = clock_from_ns(wake_ns - MIN(wake_ns, now_ns));
	ppoll(fds, ARRAY_SIZE(fds), &timeout, NULL);
}

static void follow_cpus(struct worker *worker)
{
	AUTO_VEC stream_id_vec ids = { 0 };
	const bool any_is_new = request_follow_cpus(&ids);
	if (ids.len)
		drain_add_ids(worker->drain, &ids);
	/* Until now, what ran on that CPU went unrecorded. */
	if (any_is_new && worker->input.sampler->table.target->cpu_wide)
		recorder_note_gap(&worker->recorder, worker->processed_ns);
}

enum worker_state worker_step(struct worker *worker)
{
	wait_for_work(worker);
	const bool was_told_to_stop = signals_take().stop;
	const struct run_status status = destination_status(&worker->destination);
	const uint32_t flags = request_step(&status, worker->sideband_lane);
	if (flags & STEP_HAS_NEW_IDS)
		follow_cpus(worker);
	const uint64_t now_ns = machine_now_ns();
	if (flags & STEP_IS_URGENT)
		worker->urgent_until_ns = now_ns + URGENT_NS;
	if (was_told_to_stop || flags & STEP_IS_LAST || now_ns >= worker->recorder.end_ns)
		return WORKER_DONE;
	if (flags & STEP_WANTS_DUMP && worker->destination.flight && !worker->dump_ns) {
		account_read(&worker->recorder.account);
		worker->dump_ns = machine_now_ns();
	}
	if (worker->is_delayed && now_ns >= worker->recorder.first_ns) {
		worker->is_delayed = false;
		account_restart(&worker->recorder.account);
	}
	account_tick(&worker->recorder.account, now_ns);
	(worker->is_busy ? drain_neglected : drain_now)(worker->drain);
	if (worker->watch)
		kernel_watch_sync(worker->watch);
	process_queue(worker);
	if (now_ns >= worker->flushed_ns + FLUSH_INTERVAL_NS) {
		worker->flushed_ns = now_ns;
		recorder_tidy(&worker->recorder, worker->processed_ns);
		destination_flush(&worker->destination);
		follow_cpus(worker);
	}
	if (destination_has_stopped(&worker->destination))
		return WORKER_DONE;
	return worker->dump_ns && worker->processed_ns >= worker->dump_ns ? WORKER_WANTS_DUMP
									  : WORKER_RUNNING;
}

struct error *worker_dump(struct worker *worker, struct recording *ret)
{
	worker->dump_ns = 0;
	recorder_settle(&worker->recorder, worker->processed_ns);
	return destination_dump(&worker->destination, worker->processed_ns, ret);
}

struct error *worker_stop(struct worker *worker, struct recording *ret)
{
	/* First, so that it holds no time that the events were off for. */
	(worker->is_delayed ? account_restart : account_read)(&worker->recorder.account);
	const uint64_t stopped_ns = request_stop(worker->sideband_lane);
	const uint64_t end_ns = worker->recorder.end_ns = MIN(worker->recorder.end_ns, stopped_ns);
	drain_finish(worker->drain);
	if (worker->watch)
		kernel_watch_finish(worker->watch);
	process_queue(worker);
	recorder_note_dropped(&worker->recorder, end_ns, drain_take_dropped(worker->drain));
	struct losses lost = request_losses();
	/* Some kernels also count the periods that a late timer merged into its next sample. */
	if (!drain_was_ever_full(worker->drain))
		lost.samples = 0;
	recorder_finish(&worker->recorder, end_ns, lost);
	return destination_finish(&worker->destination, end_ns, ret);
}
