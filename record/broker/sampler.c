#include "record/broker/sampler.h"

#include "libcommon/base/file.h"
#include "record/broker/sampler_bpf.h"
#include "record/broker/sampler_rings.h"
#include "record/broker/sampler_totals.h"
#include "record/events/filter.h"
#include "record/events/groups.h"
#include "record/events/pmu.h"
#include "record/events/probes.h"
#include "record/events/wait_streams.h"
#include "record/host/machine.h"
#include "record/host/perf_api.h"
#include "record/host/remedy.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
	/* Past both of these, events on whole CPUs cost less than events on each thread. */
	MANY_THREADS = 128,
	MANY_DESCRIPTORS = 1024,
	ATTACH_ATTEMPTS = 4,
};

static void close_events(struct sampler_cpu *cpu)
{
	vec_for_each(event, &cpu->events)
		sampler_close_event(event);
	vec_deinit(&cpu->events);
	vec_deinit(&cpu->retired);
	cpu->generation = 0;
}

static const struct ring *ring_for(const struct sampler *sampler, size_t index,
				   const struct stream *stream)
{
	if (stream->role == STREAM_KERNEL)
		return &sampler->kernel_rings.data[index];
	if (stream->role == STREAM_SIDEBAND)
		return &sampler->sideband_rings.data[index];
	if (stream->role == STREAM_SWITCHES &&
	    sched_tracepoints_time_switches(&sampler->table.sched))
		return NULL;
	const struct sampler_cpu *cpu = &sampler->cpus.data[index];
	const bool served = stream->variant
				    ? cpu->sampled && pmu_serves(stream->variant, cpu->number)
				    : cpu->sampled || sampler->table.sizing.wait_ring_size;
	return served ? &sampler->sample_rings
				 .data[index + (stream->ration ? sampler->cpus.len : 0)]
		      : NULL;
}

/* Whether it is one of the table's sched_tracepoints. */
static bool is_of_scheduler(const struct stream *stream)
{
	return stream->role >= STREAM_WAKERS && stream->role <= STREAM_LOCKS &&
	       stream->attr.type == PERF_TYPE_TRACEPOINT;
}

/* Whether the stream comes on with the recording: all do but the sparser of a ration. */
static bool starts_enabled(const struct stream *stream)
{
	return !stream->ration || stream->period == 1;
}

static bool is_cpu_wide(const struct sampler *sampler, const struct stream *stream)
{
	if (sampler->has_moved_stacks && stream->ration == RATION_TARGET)
		return false;
	return sampler->table.target->cpu_wide || stream->is_everywhere;
}

/* Whether new threads do not inherit the stream, and the sampler must open it on each. */
static bool needs_following(const struct sampler *sampler, const struct stream *stream)
{
	return !is_cpu_wide(sampler, stream) && !stream->attr.inherit;
}

static struct error *explain(const struct sampler *sampler, const struct stream *stream, int errnum)
{
	const struct perf_features *features = sampler->table.features;
	return stream->spec && stream->spec->probe
		       ? probes_explain(features, stream->spec, errnum)
		       : features_explain(features, stream->name, &stream->attr, errnum);
}

/* These four return 0 or an errno. */
static int connect_event(struct sampler *sampler, const struct open_event *event)
{
	const struct stream *stream = &sampler->table.streams.data[event->stream];
	if (stream->spec && stream->spec->is_read)
		return 0;
	struct stream_id id = { .stream =
					event->stream | (event->is_twin ? STREAM_ID_IS_TWIN : 0) };
	const int errnum = perf_api_redirect(event->fd, event->ring_fd, &id.id);
	if (errnum)
		return errnum;
	if (stream->enabled && !stream_is_member(stream))
		ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0);
	vec_push(&sampler->new_ids, id);
	return 0;
}

static int set_filter(struct sampler *sampler, const struct stream *stream, int fd)
{
	AUTO_FREE char *without_krec = stream->spec && is_cpu_wide(sampler, stream)
					       ? filter_without_krec(stream->spec)
					       : NULL;
	if (without_krec && !perf_api_set_filter(fd, without_krec))
		return 0;
	if (without_krec)
		sampler->sees_krec = stream->name;
	const char *filter = stream->spec ? stream->spec->filter : stream->filter;
	return filter ? perf_api_set_filter(fd, filter) : 0;
}

/* What is opened as one on a CPU: a group, leader first, or a single stream. */
struct bundle {
	VEC(struct open_event) events; /* without descriptors; none if the CPU does not take it */
	struct sampler_cpu *cpu;
	const struct stream *failed;
};

/* `who` is a thread, a cgroup's descriptor, or -1 for everyone. */
static int open_one(struct sampler *sampler, struct sampler_cpu *cpu, struct open_event event,
		    int who, int leader_fd)
{
	const struct stream *stream = &sampler->table.streams.data[event.stream];
	const bool is_on_thread = !is_cpu_wide(sampler, stream);
	struct perf_event_attr attr = stream->attr;
	attr.read_format |= STREAMS_READ_TIMES;
	attr.disabled = leader_fd < 0;
	attr.enable_on_exec = is_on_thread && attr.disabled && !sampler->is_connected &&
			      sampler->table.target->on_exec && starts_enabled(stream);
	event.tid = is_on_thread ? (uint32_t)who : 0;
	event.fd = perf_api_open_in_group(&attr, who, (int)cpu->number, leader_fd,
					  who >= 0 && !is_on_thread ? PERF_FLAG_PID_CGROUP : 0);
	if (event.fd < 0)
		return errno;
	vec_push(&cpu->events, event);
	return set_filter(sampler, stream, event.fd);
}

/* All of it or nothing. The leader is connected last, since that may start the group. */
static int open_bundle(struct sampler *sampler, struct bundle *bundle, int who)
{
	struct sampler_cpu *cpu = bundle->cpu;
	const size_t first = cpu->events.len;
	int errnum = 0;
	for (size_t i = 0; i < bundle->events.len && !errnum; i++) {
		bundle->failed = &sampler->table.streams.data[bundle->events.data[i].stream];
		errnum = open_one(sampler, cpu, bundle->events.data[i], who,
				  i ? cpu->events.data[first].fd : -1);
	}
	for (size_t i = cpu->events.len; sampler->is_connected && !errnum && i-- > first;)
		errnum = connect_event(sampler, &cpu->events.data[i]);
	while (errnum && cpu->events.len > first)
		file_close(&cpu->events.data[--cpu->events.len].fd);
	return errnum;
}

/* The first stream after the bundle that starts with this one. */
static const struct stream *bundle_end(const struct sampler *sampler, const struct stream *first)
{
	const struct stream *all_end = sampler->table.streams.data + sampler->table.streams.len;
	const struct stream *end = first + 1;
	while (first->spec && first->spec->leader != NO_ID && end < all_end && end->spec &&
	       end->spec->leader == first->spec->leader)
		end++;
	return end;
}

#define for_each_bundle(first, sampler)                                            \
	for (const struct stream *first = (sampler)->table.streams.data;           \
	     first < (sampler)->table.streams.data + (sampler)->table.streams.len; \
	     first = bundle_end(sampler, first))

static void bundle_deinit(struct bundle *bundle)
{
	vec_deinit(&bundle->events);
}

static struct bundle make_bundle(struct sampler *sampler, size_t index, const struct stream *first)
{
	struct bundle bundle = { .cpu = &sampler->cpus.data[index], .failed = first };
	if (first->spec && first->spec->leader != NO_ID &&
	    !groups_serves(sampler->specs, first->event, bundle.cpu->number))
		return bundle;
	for (const struct stream *stream = first, *end = bundle_end(sampler, first); stream < end;
	     stream++) {
		const struct ring *ring = ring_for(sampler, index, stream);
		if (ring)
			vec_push(&bundle.events,
				 (struct open_event){
					 .ring_fd = ring->fd,
					 .stream = (uint32_t)(stream -
							      sampler->table.streams.data) });
	}
	return bundle;
}

/* The thread has ended, or the CPU is offline and its PMU with it. */
static bool is_out_of_reach(const struct sampler_cpu *cpu, int errnum)
{
	return errnum == ESRCH || (errnum != EMFILE && !cpu->generation);
}

/* Whether the recording can do without the stream that failed. If so, the table now says it must.
 */
static bool do_without(struct sampler *sampler, const struct stream *stream)
{
	if (stream->spec || stream->attr.type != PERF_TYPE_TRACEPOINT)
		return false;
	/* Later, the worker has its own copy of the table, and relies on it. */
	if (sampler->is_connected && stream->role != STREAM_KERNEL)
		return false;
	struct stream_table *table = &sampler->table;
	uint32_t *const ids[] = { [STREAM_WAKERS] = &table->sched.waking.id,
				  [STREAM_STATES] = &table->sched.switches.id,
				  [STREAM_WAKINGS] = &table->sched.waking.id,
				  [STREAM_LOCKS] = &table->sched.locks.id,
				  [STREAM_SIDEBAND] = &table->remaps.enter_id,
				  [STREAM_KERNEL] = &table->modules.load_id };
	*ids[stream->role] = NO_ID;
	return true;
}

static struct error *open_on_cpu(struct sampler *sampler, size_t index, const struct stream *first)
{
	const struct target *target = sampler->table.target;
	CLEANUP(bundle_deinit) struct bundle bundle = make_bundle(sampler, index, first);
	const bool is_ours = first->role == STREAM_SIDEBAND || first->is_everywhere;
	if (!is_cpu_wide(sampler, first)) {
		vec_for_each(tid, is_ours ? &target->sideband_tids : &target->sampled_tids) {
			const int errnum = open_bundle(sampler, &bundle, (int)*tid);
			const bool is_refused = errnum == EACCES || errnum == EPERM;
			if (!is_refused && (!errnum || is_out_of_reach(bundle.cpu, errnum)))
				continue;
			if (do_without(sampler, first))
				return NULL;
			if (is_refused)
				return error_format("thread %u is not yours to sample; %s", *tid,
						    remedy_for_refusal(CAP_SYS_PTRACE));
			return explain(sampler, bundle.failed, errnum);
		}
		return NULL;
	}
	const bool in_cgroup = target->cgroup_id && !is_ours;
	const int errnum = open_bundle(sampler, &bundle, in_cgroup ? target->cgroup_fd : -1);
	if (errnum == ENODEV) {
		bundle.cpu->generation = 0; /* offline */
		return NULL;
	}
	if (errnum == ENOENT && in_cgroup)
		return error_format("-G: the perf_event controller does not serve that cgroup; on "
				    "cgroup v2, enable any controller in the root's "
				    "cgroup.subtree_control");
	return errnum && !do_without(sampler, first) ? explain(sampler, bundle.failed, errnum)
						     : NULL;
}

static struct error *open_events(struct sampler *sampler)
{
	vec_for_each(stream, &sampler->table.streams)
		stream->attr.inherit = !is_cpu_wide(sampler, stream) &&
				       (sampler->table.features->inherited_reads ||
					!stream_is_read_together(stream));
	struct error *error = NULL;
	for (size_t i = 0; i < sampler->cpus.len; i++) {
		struct sampler_cpu *cpu = &sampler->cpus.data[i];
		close_events(cpu);
		cpu->generation = machine_cpu_generation(cpu->number);
		for_each_bundle(first, sampler)
			error = error ?: open_on_cpu(sampler, i, first);
	}
	return error;
}

static bool threads_cost_too_much(const struct sampler *sampler, size_t threads)
{
	size_t descriptors = 0;
	vec_for_each(stream, &sampler->table.streams)
		descriptors += (stream->is_everywhere ? 1 : threads) * sampler->cpus.len;
	struct rlimit limit;
	return (threads > MANY_THREADS && descriptors > MANY_DESCRIPTORS) ||
	       (!getrlimit(RLIMIT_NOFILE, &limit) && descriptors > limit.rlim_cur / 2);
}

/*
 * A thread born while the events are opened may or may not inherit them, and so be sampled twice
 * or never. Start again until the list of threads holds still.
 */
static struct error *attach(struct sampler *sampler, const struct sampler_input *input)
{
	struct target *target = sampler->table.target;
	for (int attempt = 1;; attempt++) {
		const bool is_last = attempt == ATTACH_ATTEMPTS;
		target->cpu_wide = target->filtered =
			input->features->cpu_wide &&
			(is_last || threads_cost_too_much(sampler, target->sideband_tids.len));
		struct error *error = open_events(sampler);
		if (error || target->cpu_wide || !target_refresh(target, &input->settings->target))
			return error;
		if (is_last) {
			notes_add(input->notes, NOTE_EVENT, NO_ID, remedy_for_refusal(CAP_PERFMON),
				  "threads that started while krec attached may be missing");
			return NULL;
		}
	}
}

static void set_enabled(struct sampler *sampler, struct stream *stream, bool enabled)
{
	if (stream->enabled == enabled)
		return;
	stream->enabled = enabled;
	if (stream_is_member(stream))
		return;
	vec_for_each(cpu, &sampler->cpus)
		vec_for_each(event, &cpu->events)
			if (&sampler->table.streams.data[event->stream] == stream &&
			    (event->tid || is_cpu_wide(sampler, stream)))
				ioctl(event->fd,
				      enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static void start_stream(struct sampler *sampler, struct stream *stream)
{
	if (sampler->table.target->on_exec && !is_cpu_wide(sampler, stream))
		stream->enabled = true;
	set_enabled(sampler, stream, true);
}

static struct error *connect_streams(struct sampler *sampler, bool of_sideband)
{
	vec_for_each(cpu, &sampler->cpus) {
		vec_for_each(event, &cpu->events) {
			const struct stream *stream = &sampler->table.streams.data[event->stream];
			const int errnum = (stream->role == STREAM_SIDEBAND) == of_sideband
						   ? connect_event(sampler, event)
						   : 0;
			if (errnum)
				return explain(sampler, stream, errnum);
		}
	}
	vec_for_each(stream, &sampler->table.streams)
		if (stream->role == (of_sideband ? STREAM_SIDEBAND : STREAM_KERNEL))
			start_stream(sampler, stream);
	return NULL;
}

struct error *sampler_init(struct sampler *sampler, const struct sampler_input *input)
{
	*sampler =
		(struct sampler){ .table = { .features = input->features, .target = input->target },
				  .specs = input->specs };
	struct error *error = sampler_open_rings(sampler, input);
	if (error)
		return error;
	sampler->table.modules =
		streams_find_module_tracepoints(input->tracefs_dir, input->features);
	sampler->table.remaps = streams_find_remap_tracepoints(
		input->tracefs_dir, &input->settings->sampling, input->specs);
	sampler->table.remap_layout = streams_remap_layout();
	sampler->table.sched =
		wait_streams_find_tracepoints(input->tracefs_dir, input->settings, input->features);
	const struct streams_input streams = { &input->settings->sampling,
					       input->specs,
					       input->features,
					       &sampler->table.sizing,
					       &sampler->table.modules,
					       &sampler->table.remaps,
					       &sampler->table.sched,
					       target_is_everyone(input->target) };
	streams_make(&streams, &sampler->table.streams);
	sampler->table.sideband_layout = streams_sideband_layout(input->features);
	sampler->table.extras = streams_extras();
	sampler_bpf_prepare_deep_stacks(sampler, input->settings, input->notes);
	error = settings_attaches(&input->settings->target) && !input->target->cpu_wide
			? attach(sampler, input)
			: open_events(sampler);
	vec_for_each(cpu, &sampler->cpus)
		sampler->table.event_count += cpu->events.len;
	if (sampler->sees_krec)
		notes_add(
			input->notes, NOTE_EVENT, NO_ID, "record a COMMAND or -p instead",
			"the kernel refuses krec's filter on %s, so krec samples its own work too",
			sampler->sees_krec);
	if (input->settings->sampling.off_cpu)
		wait_streams_note_unseen(&sampler->table, input->settings, input->notes);
	if (sampler_follows_threads(sampler))
		vec_for_each(tid, &input->target->sampled_tids)
			hashmap_put(&sampler->followed, *tid, 0);
	return error ?: connect_streams(sampler, true);
}

void sampler_deinit(struct sampler *sampler)
{
	vec_for_each(cpu, &sampler->cpus)
		close_events(cpu);
	sampler_bpf_deinit(sampler);
	sampler_close_rings(sampler);
	vec_deinit(&sampler->cpus);
	vec_deinit(&sampler->sideband_rings);
	vec_deinit(&sampler->sample_rings);
	vec_deinit(&sampler->kernel_rings);
	vec_deinit(&sampler->table.streams);
	vec_deinit(&sampler->new_ids);
	hashmap_deinit(&sampler->followed);
}

struct error *sampler_connect(struct sampler *sampler)
{
	sampler->is_connected = true;
	sampler_bpf_update(sampler);
	return connect_streams(sampler, false);
}

void sampler_start(struct sampler *sampler)
{
	vec_for_each(stream, &sampler->table.streams)
		if (starts_enabled(stream))
			start_stream(sampler, stream);
}

void sampler_stop(struct sampler *sampler)
{
	/* Backwards, so that no sleep is sampled after the last context switch. */
	for (size_t i = sampler->table.streams.len; i--;) {
		struct stream *stream = &sampler->table.streams.data[i];
		if (stream->role != STREAM_KERNEL && stream->role != STREAM_SIDEBAND)
			set_enabled(sampler, stream, false);
	}
}

void sampler_set_ration(struct sampler *sampler, enum ration ration, uint64_t period)
{
	/* The new ones first, so that no switch falls between the two. */
	for (int pass = 0; pass < 2; pass++)
		vec_for_each(stream, &sampler->table.streams)
			if (ration && stream->ration == ration &&
			    (stream->period == period) == !pass)
				set_enabled(sampler, stream, !pass);
}

bool sampler_move_stacks(struct sampler *sampler, const u32_vec *tids)
{
	if (!sampler->table.target->filtered || sampler->has_moved_stacks ||
	    threads_cost_too_much(sampler, tids->len))
		return false;
	sampler_set_ration(sampler, RATION_TARGET, UINT64_MAX);
	sampler->has_moved_stacks = true;
	vec_for_each(stream, &sampler->table.streams) {
		if (stream->ration != RATION_TARGET)
			continue;
		stream->attr.inherit = 1;
		stream->enabled = starts_enabled(stream);
		for (size_t i = 0; i < sampler->cpus.len; i++) {
			CLEANUP(bundle_deinit)
			struct bundle bundle = make_bundle(sampler, i, stream);
			/* A thread that is missed still has its times, and its long waits' stacks.
			 */
			vec_for_each(tid, tids)
				if (*tid && *tid <= INT32_MAX)
					open_bundle(sampler, &bundle, (int)*tid);
		}
	}
	sampler_bpf_update(sampler);
	return true;
}

void sampler_open_twins(struct sampler *sampler, uint32_t tid)
{
	for (size_t i = 0; i < sampler->cpus.len; i++) {
		vec_for_each(stream, &sampler->table.streams) {
			if (!stream_can_have_twins(stream) || is_cpu_wide(sampler, stream))
				continue;
			CLEANUP(bundle_deinit)
			struct bundle bundle = make_bundle(sampler, i, stream);
			vec_for_each(event, &bundle.events)
				event->is_twin = true;
			sampler->twin_count += !open_bundle(sampler, &bundle, (int)tid);
		}
	}
}

/* Closes the events on a thread that it does not pass on, or with 0 those on the whole CPU. */
static void retire_events(const struct sampler *sampler, struct sampler_cpu *cpu, uint32_t tid)
{
	size_t kept = 0;
	vec_for_each(event, &cpu->events) {
		if (event->tid == tid && !sampler->table.streams.data[event->stream].attr.inherit)
			sampler_retire_event(sampler, cpu, event);
		else
			cpu->events.data[kept++] = *event;
	}
	cpu->events.len = kept;
}

/* Going offline detaches a CPU's own events for good. Those on threads come back by themselves. */
static void reopen_cpu(struct sampler *sampler, size_t index)
{
	struct sampler_cpu *cpu = &sampler->cpus.data[index];
	retire_events(sampler, cpu, 0);
	for_each_bundle(first, sampler)
		if (is_cpu_wide(sampler, first) &&
		    error_discard(open_on_cpu(sampler, index, first)))
			cpu->generation = 0; /* to try again */
}

bool sampler_follow_cpus(struct sampler *sampler)
{
	bool any = false;
	for (size_t i = 0; i < sampler->cpus.len && sampler->table.features->cpu_wide; i++) {
		struct sampler_cpu *cpu = &sampler->cpus.data[i];
		const uint64_t generation = machine_cpu_generation(cpu->number);
		if (generation && generation != cpu->generation) {
			cpu->generation = generation;
			reopen_cpu(sampler, i);
			any |= cpu->generation != 0;
		}
	}
	if (any)
		sampler_bpf_update(sampler);
	return any;
}

bool sampler_follows_threads(const struct sampler *sampler)
{
	vec_for_each(stream, &sampler->table.streams)
		if (needs_following(sampler, stream))
			return true;
	return false;
}

static void open_on_new_thread(struct sampler *sampler, uint32_t tid)
{
	bool is_missed = false;
	for (size_t i = 0; i < sampler->cpus.len; i++) {
		for_each_bundle(first, sampler) {
			if (!needs_following(sampler, first))
				continue;
			CLEANUP(bundle_deinit)
			struct bundle bundle = make_bundle(sampler, i, first);
			const int errnum = open_bundle(sampler, &bundle, (int)tid);
			if (errnum == ESRCH)
				return;
			is_missed |= errnum && !is_out_of_reach(bundle.cpu, errnum);
		}
	}
	sampler->missed_threads += is_missed;
}

void sampler_follow_threads(struct sampler *sampler, const thread_change_vec *changes)
{
	const struct target *target = sampler->table.target;
	const bool takes_all = target->sampled_tids.len == target->sideband_tids.len;
	AUTO_VEC u32_vec born = { 0 };
	vec_for_each(change, changes) {
		const bool is_followed = hashmap_get(&sampler->followed, change->tid) != NO_ID;
		if (change->has_ended && is_followed) {
			hashmap_remove(&sampler->followed, change->tid);
			vec_for_each(cpu, &sampler->cpus)
				retire_events(sampler, cpu, change->tid);
		} else if (!change->has_ended && !is_followed &&
			   (takes_all ||
			    hashmap_get(&sampler->followed, change->parent_tid) != NO_ID)) {
			hashmap_put(&sampler->followed, change->tid, (uint32_t)born.len);
			vec_push(&born, change->tid);
		}
	}
	/* Only now, so as to pass over those that have ended, whose IDs may be others' already. */
	for (uint32_t i = 0; i < born.len; i++)
		if (hashmap_get(&sampler->followed, born.data[i]) == i)
			open_on_new_thread(sampler, born.data[i]);
	sampler_bpf_update(sampler);
}

void sampler_list_slow(const struct sampler *sampler, u32_vec *out)
{
	vec_for_each(cpu, &sampler->cpus) {
		vec_for_each(event, &cpu->events) {
			const struct stream *stream = &sampler->table.streams.data[event->stream];
			if ((stream->spec && stream->spec->probe) || is_of_scheduler(stream))
				vec_push(out, (uint32_t)event->fd);
		}
	}
}
