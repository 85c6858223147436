#include "record/broker/sampler.h"

#include "libcommon/base/file.h"
#include "libcommon/base/text.h"
#include "record/events/pmu.h"
#include "record/host/machine.h"
#include "record/host/perf_api.h"
#include "record/host/remedy.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
	/* Past both of these, events on whole CPUs cost less than events on each thread. */
	MANY_THREADS = 128,
	MANY_DESCRIPTORS = 1024,
	ATTACH_ATTEMPTS = 4,
};

static struct error *list_cpus(struct sampler *sampler, const u32_vec *wanted,
			       uint32_t *ret_sampled)
{
	AUTO_VEC u32_vec present = { 0 };
	machine_list_cpus("present", &present);
	vec_for_each(number, &present)
		vec_push(&sampler->cpus,
			 (struct sampler_cpu){ .number = *number, .sampled = !wanted->len });
	vec_for_each(number, wanted) {
		const size_t after = vec_upper_bound(&sampler->cpus, number, *number);
		if (!after || sampler->cpus.data[after - 1].number != *number)
			return error_format("-C: this machine has no CPU %u; its last is %u",
					    *number, present.data[present.len - 1]);
		sampler->cpus.data[after - 1].sampled = true;
	}
	*ret_sampled = (uint32_t)(wanted->len ?: present.len);
	return NULL;
}

static void close_rings(struct sampler *sampler)
{
	vec_for_each(ring, &sampler->sideband_rings)
		ring_close(ring);
	vec_for_each(ring, &sampler->sample_rings)
		ring_close(ring);
	vec_for_each(ring, &sampler->kernel_rings)
		ring_close(ring);
}

/* These three return 0 or an errno. */
static int map_all(ring_vec *rings)
{
	int errnum = 0;
	vec_for_each(ring, rings)
		errnum = errnum || !ring->size ? errnum : ring_map(ring);
	return errnum;
}

static int try_workers_rings(struct sampler *sampler)
{
	const int errnum = map_all(&sampler->sample_rings) ?: map_all(&sampler->kernel_rings);
	vec_for_each(ring, &sampler->sample_rings)
		ring_unmap(ring);
	vec_for_each(ring, &sampler->kernel_rings)
		ring_unmap(ring);
	return errnum;
}

static int open_rings(struct sampler *sampler)
{
	const struct sizing *sizing = &sampler->table.sizing;
	int errnum = 0;
	for (size_t i = 0; i < sampler->cpus.len && !errnum; i++) {
		const uint32_t cpu = sampler->cpus.data[i].number;
		errnum = ring_open(&sampler->sideband_rings.data[i], cpu,
				   sizing->sideband_ring_size, 1);
		if (!errnum && sampler->kernel_rings.len)
			errnum = ring_open(&sampler->kernel_rings.data[i], cpu,
					   sizing->kernel_ring_size, 1);
		if (!errnum && sampler->cpus.data[i].sampled)
			errnum = ring_open(&sampler->sample_rings.data[i], cpu,
					   sizing->sample_ring_size,
					   (uint32_t)(sizing->sample_ring_size / 4));
	}
	errnum = errnum ?: map_all(&sampler->sideband_rings);
	return errnum || sizing_may_lock_all(sampler->table.features->paranoid)
		       ? errnum
		       : try_workers_rings(sampler);
}

static struct error *cannot_lock(const struct sampler *sampler, const struct settings *settings,
				 int errnum)
{
	return error_format("cannot lock %s for the rings; %s%s",
			    text_size(sampler->table.ring_memory).text,
			    settings->sampling.ring_size ? "lower -m, or " : "",
			    errnum == EPERM ? "raise the limit (ulimit -l)" : "free some memory");
}

struct error *sampler_map_rings(struct sampler *sampler, const struct settings *settings)
{
	const int errnum = map_all(&sampler->sample_rings) ?: map_all(&sampler->kernel_rings);
	return errnum ? cannot_lock(sampler, settings, errnum) : NULL;
}

static void note_sizing(const struct sizing *sizing, const struct sampler_input *input)
{
	const bool is_limited =
		sizing_lockable_memory(input->features->paranoid) < SIZING_MAX_RING_MEMORY;
	AUTO_FREE char *more_memory =
		xasprintf("raise the limit on locked memory (ulimit -l), or %s",
			  remedy_for_refusal(CAP_IPC_LOCK));
	const char *remedy = is_limited && !input->settings->sampling.ring_size
				     ? more_memory
				     : "give -m a larger ring";
	bool rate_clamped = sizing->rate_clamped;
	vec_for_each(spec, input->specs) {
		const uint64_t period = streams_period_of(&input->settings->sampling, spec);
		rate_clamped |= spec->frequency_hz > input->features->max_rate_hz;
		if (spec->unit == UNIT_CPU_NS && period && period < STREAMS_MIN_TIMER_NS)
			notes_add(input->notes, NOTE_EVENT, NO_ID,
				  "a clock's period is in nanoseconds",
				  "the period of %s is raised to the kernel's least, %" PRIu64,
				  spec->name, STREAMS_MIN_TIMER_NS);
	}
	if (rate_clamped)
		notes_add(input->notes, NOTE_EVENT, NO_ID,
			  "raise kernel.perf_event_max_sample_rate",
			  "the rate is lowered to the kernel's limit of %" PRIu64 " Hz",
			  input->features->max_rate_hz);
	if (sizing->rate_lowered)
		notes_add(input->notes, NOTE_BUDGET, NO_ID, remedy,
			  "the rate is lowered to %" PRIu64 " Hz to fit rings of %s",
			  sizing->rate_hz, text_size(sizing->sample_ring_size).text);
	if (sizing->stack_lowered)
		notes_add(input->notes, NOTE_BUDGET, NO_ID, remedy,
			  "the stack copy is lowered to %u bytes to fit rings of %s",
			  sizing->stack_size, text_size(sizing->sample_ring_size).text);
}

/* Other programs of the same user lock memory too, so the limit is found by trying. */
static struct error *size_and_open_rings(struct sampler *sampler, const struct sampler_input *input)
{
	struct sizing_input wish = { .sampling = &input->settings->sampling,
				     .max_rate_hz = input->features->max_rate_hz,
				     .memory = sizing_lockable_memory(input->features->paranoid),
				     .page_size = (uint64_t)getpagesize() };
	struct error *error = list_cpus(sampler, &input->settings->target.cpus, &wish.sampled_cpus);
	if (error)
		return error;
	wish.cpus = (uint32_t)sampler->cpus.len;
	streams_estimate_rates(wish.sampling, input->specs, &wish);
	vec_resize(&sampler->sideband_rings, wish.cpus);
	vec_resize(&sampler->sample_rings, wish.cpus);
	if (input->features->cpu_wide && input->features->kernel_samples)
		vec_resize(&sampler->kernel_rings, wish.cpus);
	for (;; wish.memory /= 2) {
		sampler->table.sizing = sizing_make(&wish);
		sampler->table.ring_memory = sizing_memory(&sampler->table.sizing, &wish);
		const int errnum = open_rings(sampler);
		if (!errnum)
			break;
		close_rings(sampler);
		if (errnum != EPERM && errnum != ENOMEM)
			return error_errno(errnum, "cannot open the rings (see ulimit -n)");
		if (wish.memory < wish.page_size)
			return cannot_lock(sampler, input->settings, errnum);
	}
	note_sizing(&sampler->table.sizing, input);
	return NULL;
}

/* What read() gives, for the formats that krec asks for. */
struct event_values {
	uint64_t count;
	uint64_t enabled_ns;
	uint64_t running_ns;
	uint64_t lost; /* where the kernel counts them */
};

static struct event_values read_values(const struct open_event *event)
{
	struct event_values values = { 0 };
	return read(event->fd, &values, sizeof(values)) > 0 ? values : (struct event_values){ 0 };
}

static void add_lost(const struct sampler *sampler, const struct open_event *event,
		     struct losses *lost)
{
	const struct stream *stream = &sampler->table.streams.data[event->stream];
	if (stream->attr.read_format & PERF_FORMAT_LOST)
		*(stream->role == STREAM_SIDEBAND ? &lost->sideband : &lost->samples) +=
			read_values(event).lost;
}

static void close_events(struct sampler_cpu *cpu)
{
	vec_for_each(event, &cpu->events)
		file_close(&event->fd);
	vec_deinit(&cpu->events);
	cpu->generation = 0;
}

static const struct ring *ring_for(const struct sampler *sampler, size_t index,
				   const struct stream *stream)
{
	if (stream->role == STREAM_KERNEL)
		return &sampler->kernel_rings.data[index];
	if (stream->role == STREAM_SIDEBAND)
		return &sampler->sideband_rings.data[index];
	const struct sampler_cpu *cpu = &sampler->cpus.data[index];
	const bool served =
		cpu->sampled && (!stream->variant || pmu_serves(stream->variant, cpu->number));
	return served ? &sampler->sample_rings.data[index] : NULL;
}

/* Whether the stream comes on with the recording: all do but the sparser sleep samplers. */
static bool starts_enabled(const struct stream *stream)
{
	return stream->role != STREAM_SLEEPS || stream->attr.sample_period == 1;
}

/* Returns 0 or an errno. */
static int connect_event(struct sampler *sampler, const struct open_event *event)
{
	struct stream_id id = { .stream = event->stream };
	const int errnum = perf_api_redirect(event->fd, event->ring_fd, &id.id);
	if (errnum)
		return errnum;
	if (sampler->table.streams.data[event->stream].enabled)
		ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0);
	vec_push(&sampler->new_ids, id);
	return 0;
}

/* `who` is a thread, a cgroup's descriptor, or -1 for everyone. Returns 0 or an errno. */
static int open_one(struct sampler *sampler, struct sampler_cpu *cpu, const struct stream *stream,
		    const struct ring *ring, int who, unsigned long flags)
{
	struct perf_event_attr attr = stream->attr;
	attr.read_format |= PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	attr.inherit = who >= 0 && !flags;
	attr.enable_on_exec =
		attr.inherit && sampler->table.target->on_exec && starts_enabled(stream);
	struct open_event event = { perf_api_open(&attr, who, (int)cpu->number, flags), ring->fd,
				    (uint32_t)(stream - sampler->table.streams.data) };
	const int errnum = event.fd < 0		   ? errno
			   : sampler->is_connected ? connect_event(sampler, &event)
						   : 0;
	if (errnum)
		file_close(&event.fd);
	else
		vec_push(&cpu->events, event);
	return errnum;
}

static bool is_cpu_wide(const struct sampler *sampler, const struct stream *stream)
{
	return sampler->table.target->cpu_wide || stream->role == STREAM_KERNEL;
}

static struct error *open_stream(struct sampler *sampler, size_t index, const struct stream *stream)
{
	struct sampler_cpu *cpu = &sampler->cpus.data[index];
	const struct target *target = sampler->table.target;
	const struct ring *ring = ring_for(sampler, index, stream);
	const bool is_ours = stream->role == STREAM_SIDEBAND || stream->role == STREAM_KERNEL;
	int errnum = 0;
	if (ring && is_cpu_wide(sampler, stream)) {
		const bool in_cgroup = target->cgroup_id && !is_ours;
		errnum = open_one(sampler, cpu, stream, ring, in_cgroup ? target->cgroup_fd : -1,
				  in_cgroup ? PERF_FLAG_PID_CGROUP : 0);
		if (errnum == ENODEV) {
			cpu->generation = 0; /* offline */
			return NULL;
		}
		if (errnum == ENOENT && in_cgroup)
			return error_format("-G: the perf_event controller does not serve that "
					    "cgroup; on cgroup v2, enable any controller in the "
					    "root's cgroup.subtree_control");
		if (errnum && stream->role == STREAM_KERNEL &&
		    stream->attr.type == PERF_TYPE_TRACEPOINT) {
			sampler->table.modules.load_id = NO_ID;
			return NULL;
		}
	} else if (ring) {
		vec_for_each(tid, is_ours ? &target->sideband_tids : &target->sampled_tids) {
			errnum = open_one(sampler, cpu, stream, ring, (int)*tid, 0);
			if (errnum == EACCES || errnum == EPERM)
				return error_format("thread %u is not yours to sample; %s", *tid,
						    remedy_for_refusal(CAP_SYS_PTRACE));
			/* The thread has ended, or the CPU is offline and its PMU with it. */
			if (errnum == ESRCH || (errnum != EMFILE && !cpu->generation))
				errnum = 0;
			if (errnum)
				break;
		}
	}
	return errnum ? features_explain(sampler->table.features, stream->name, &stream->attr,
					 errnum)
		      : NULL;
}

static struct error *open_events(struct sampler *sampler)
{
	struct error *error = NULL;
	for (size_t i = 0; i < sampler->cpus.len; i++) {
		struct sampler_cpu *cpu = &sampler->cpus.data[i];
		close_events(cpu);
		cpu->generation = machine_cpu_generation(cpu->number);
		vec_for_each(stream, &sampler->table.streams)
			error = error ?: open_stream(sampler, i, stream);
	}
	return error;
}

static bool threads_cost_too_much(const struct sampler *sampler)
{
	const size_t threads = sampler->table.target->sideband_tids.len;
	const size_t descriptors = threads * sampler->cpus.len * sampler->table.streams.len;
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
			input->features->cpu_wide && (is_last || threads_cost_too_much(sampler));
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
	vec_for_each(cpu, &sampler->cpus)
		vec_for_each(event, &cpu->events)
			if (&sampler->table.streams.data[event->stream] == stream)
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
				return features_explain(sampler->table.features, stream->name,
							&stream->attr, errnum);
		}
	}
	vec_for_each(stream, &sampler->table.streams)
		if (stream->role == (of_sideband ? STREAM_SIDEBAND : STREAM_KERNEL))
			start_stream(sampler, stream);
	return NULL;
}

struct error *sampler_init(struct sampler *sampler, const struct sampler_input *input)
{
	*sampler = (struct sampler){ .table = { .features = input->features,
						.target = input->target } };
	struct error *error = size_and_open_rings(sampler, input);
	if (error)
		return error;
	sampler->table.modules =
		streams_find_module_tracepoints(input->tracefs_dir, input->features);
	const struct streams_input streams = { &input->settings->sampling, input->specs,
					       input->features, &sampler->table.sizing,
					       &sampler->table.modules };
	streams_make(&streams, &sampler->table.streams);
	sampler->table.sideband_layout = streams_sideband_layout(input->features);
	error = settings_attaches(&input->settings->target) && !input->target->cpu_wide
			? attach(sampler, input)
			: open_events(sampler);
	vec_for_each(cpu, &sampler->cpus)
		sampler->table.event_count += cpu->events.len;
	return error ?: connect_streams(sampler, true);
}

void sampler_deinit(struct sampler *sampler)
{
	vec_for_each(cpu, &sampler->cpus)
		close_events(cpu);
	close_rings(sampler);
	vec_deinit(&sampler->cpus);
	vec_deinit(&sampler->sideband_rings);
	vec_deinit(&sampler->sample_rings);
	vec_deinit(&sampler->kernel_rings);
	vec_deinit(&sampler->table.streams);
	vec_deinit(&sampler->new_ids);
}

struct error *sampler_connect(struct sampler *sampler)
{
	sampler->is_connected = true;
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

void sampler_set_sleep_period(struct sampler *sampler, uint64_t period)
{
	struct stream *chosen = NULL;
	vec_for_each(stream, &sampler->table.streams)
		if (stream->role == STREAM_SLEEPS &&
		    (!chosen || chosen->attr.sample_period < period))
			chosen = stream;
	vec_for_each(stream, &sampler->table.streams)
		if (stream->role == STREAM_SLEEPS)
			set_enabled(sampler, stream, stream == chosen);
}

/* Going offline detaches a CPU's own events for good. Those on threads come back by themselves. */
static void reopen_cpu(struct sampler *sampler, size_t index)
{
	struct sampler_cpu *cpu = &sampler->cpus.data[index];
	size_t kept = 0;
	vec_for_each(event, &cpu->events) {
		if (is_cpu_wide(sampler, &sampler->table.streams.data[event->stream])) {
			add_lost(sampler, event, &sampler->lost_by_closed);
			file_close(&event->fd);
		} else {
			cpu->events.data[kept++] = *event;
		}
	}
	cpu->events.len = kept;
	vec_for_each(stream, &sampler->table.streams)
		if (is_cpu_wide(sampler, stream) &&
		    error_discard(open_stream(sampler, index, stream)))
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
	return any;
}

struct losses sampler_count_lost(const struct sampler *sampler)
{
	struct losses lost = sampler->lost_by_closed;
	vec_for_each(cpu, &sampler->cpus)
		vec_for_each(event, &cpu->events)
			add_lost(sampler, event, &lost);

	return lost;
}

/* False if the event is not open on this CPU. */
static bool add_values(const struct sampler *sampler, const struct sampler_cpu *cpu, uint32_t event,
		       struct event_values *sum)
{
	bool is_open = false;
	vec_for_each(open, &cpu->events) {
		const struct stream *stream = &sampler->table.streams.data[open->stream];
		if (stream->role != STREAM_SAMPLES || stream->event != event)
			continue;
		const struct event_values values = read_values(open);
		sum->count += values.count;
		sum->enabled_ns += values.enabled_ns;
		sum->running_ns += values.running_ns;
		is_open = true;
	}
	return is_open;
}

/*
 * A thread's event for one CPU counts as enabled on whichever CPU the thread runs. Some kernels
 * count only part of that time, and there the wait comes out too short.
 */
struct event_totals sampler_read_event(const struct sampler *sampler, uint32_t event)
{
	struct event_totals sum = { 0 };
	uint64_t enabled_ns = 0;
	bool can_tell = true;
	vec_for_each(cpu, &sampler->cpus) {
		struct event_values values = { 0 };
		const bool is_open = add_values(sampler, cpu, event, &values);
		sum.count += values.count;
		sum.running_ns += values.running_ns;
		if (sampler->table.target->cpu_wide) {
			enabled_ns += values.enabled_ns;
		} else {
			enabled_ns = MAX(enabled_ns, values.enabled_ns);
			can_tell &= is_open || !cpu->generation;
		}
	}
	sum.waiting_ns = can_tell ? enabled_ns - MIN(enabled_ns, sum.running_ns) : 0;
	return sum;
}
