#include "record/events/sampler.h"

#include "libcommon/base/file.h"
#include "libcommon/base/text.h"
#include "record/events/pmu.h"
#include "record/machine.h"
#include "record/perf_api.h"
#include "record/remedy.h"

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
	vec_for_each(rings, &sampler->rings) {
		ring_deinit(&rings->samples);
		ring_deinit(&rings->sideband);
	}
	vec_for_each(ring, &sampler->kernel_rings)
		ring_deinit(ring);
}

/* Returns 0 or an errno. */
static int open_rings(struct sampler *sampler)
{
	const struct plan *plan = &sampler->plan;
	int errnum = 0;
	for (size_t i = 0; i < sampler->cpus.len && !errnum; i++) {
		const uint32_t cpu = sampler->cpus.data[i].number;
		errnum = ring_init(&sampler->rings.data[i].sideband, cpu, plan->sideband_ring_size,
				   1);
		if (!errnum && sampler->kernel_rings.len)
			errnum = ring_init(&sampler->kernel_rings.data[i], cpu,
					   plan->kernel_ring_size, 1);
		if (!errnum && sampler->cpus.data[i].sampled)
			errnum = ring_init(&sampler->rings.data[i].samples, cpu,
					   plan->sample_ring_size,
					   (uint32_t)(plan->sample_ring_size / 4));
	}
	return errnum;
}

static void note_plan(const struct plan *plan, const struct sampler_input *input)
{
	const bool is_limited =
		plan_lockable_memory(input->features->paranoid) < PLAN_MAX_RING_MEMORY;
	AUTO_FREE char *more_memory =
		xasprintf("raise the limit on locked memory (ulimit -l), or %s",
			  remedy_for_refusal(CAP_IPC_LOCK));
	const char *remedy = is_limited && !input->settings->sampling.ring_size
				     ? more_memory
				     : "give -m a larger ring";
	bool rate_clamped = plan->rate_clamped;
	vec_for_each(spec, input->specs) {
		const uint64_t period = sources_period_of(&input->settings->sampling, spec);
		rate_clamped |= spec->frequency_hz > input->features->max_rate_hz;
		if (spec->unit == UNIT_CPU_NS && period && period < SOURCES_MIN_TIMER_NS)
			notes_add(input->notes, NOTE_EVENT, NO_ID,
				  "a clock's period is in nanoseconds",
				  "the period of %s is raised to the kernel's least, %" PRIu64,
				  spec->name, SOURCES_MIN_TIMER_NS);
	}
	if (rate_clamped)
		notes_add(input->notes, NOTE_EVENT, NO_ID,
			  "raise kernel.perf_event_max_sample_rate",
			  "the rate is lowered to the kernel's limit of %" PRIu64 " Hz",
			  input->features->max_rate_hz);
	if (plan->rate_lowered)
		notes_add(input->notes, NOTE_BUDGET, NO_ID, remedy,
			  "the rate is lowered to %" PRIu64 " Hz to fit rings of %s", plan->rate_hz,
			  text_size(plan->sample_ring_size).text);
	if (plan->stack_lowered)
		notes_add(input->notes, NOTE_BUDGET, NO_ID, remedy,
			  "the stack copy is lowered to %u bytes to fit rings of %s",
			  plan->stack_size, text_size(plan->sample_ring_size).text);
}

/* Other programs of the same user lock memory too, so the limit is found by trying. */
static struct error *plan_and_open_rings(struct sampler *sampler, const struct sampler_input *input)
{
	struct plan_input wish = { .sampling = &input->settings->sampling,
				   .max_rate_hz = input->features->max_rate_hz,
				   .memory = plan_lockable_memory(input->features->paranoid),
				   .page_size = (uint64_t)getpagesize() };
	struct error *error = list_cpus(sampler, &input->settings->target.cpus, &wish.sampled_cpus);
	if (error)
		return error;
	wish.cpus = (uint32_t)sampler->cpus.len;
	sources_estimate_rates(wish.sampling, input->specs, &wish);
	vec_resize(&sampler->rings, wish.cpus);
	if (input->features->cpu_wide && input->features->kernel_samples)
		vec_resize(&sampler->kernel_rings, wish.cpus);
	for (;; wish.memory /= 2) {
		sampler->plan = plan_make(&wish);
		sampler->ring_memory = plan_memory(&sampler->plan, &wish);
		const int errnum = open_rings(sampler);
		if (!errnum)
			break;
		close_rings(sampler);
		if (errnum != EPERM && errnum != ENOMEM)
			return error_errno(errnum, "cannot open the rings (see ulimit -n)");
		if (wish.memory < wish.page_size)
			return error_format("cannot lock %s for the rings; %s%s",
					    text_size(sampler->ring_memory).text,
					    wish.sampling->ring_size ? "lower -m, or " : "",
					    errnum == EPERM ? "raise the limit (ulimit -l)"
							    : "free some memory");
	}
	note_plan(&sampler->plan, input);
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
	const struct source *source = &sampler->sources.data[event->source];
	if (source->attr.read_format & PERF_FORMAT_LOST)
		*(source->role == SOURCE_SIDEBAND ? &lost->sideband : &lost->samples) +=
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
				   const struct source *source)
{
	if (source->role == SOURCE_KERNEL)
		return &sampler->kernel_rings.data[index];
	if (source->role == SOURCE_SIDEBAND)
		return &sampler->rings.data[index].sideband;
	const struct sampler_cpu *cpu = &sampler->cpus.data[index];
	const bool served =
		cpu->sampled && (!source->variant || pmu_serves(source->variant, cpu->number));
	return served ? &sampler->rings.data[index].samples : NULL;
}

/* Whether the source comes on with the recording: all do but the sparser sleep samplers. */
static bool starts_enabled(const struct source *source)
{
	return source->role != SOURCE_SLEEPS || source->attr.sample_period == 1;
}

/* `who` is a thread, a cgroup's descriptor, or -1 for everyone. Returns 0 or an errno. */
static int open_one(struct sampler *sampler, struct sampler_cpu *cpu, const struct source *source,
		    const struct ring *ring, int who, unsigned long flags)
{
	struct perf_event_attr attr = source->attr;
	attr.read_format |= PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	attr.inherit = who >= 0 && !flags;
	attr.enable_on_exec = attr.inherit && sampler->target->on_exec && starts_enabled(source);
	AUTO_CLOSE int fd = perf_api_open(&attr, who, (int)cpu->number, flags);
	uint64_t id = 0;
	const int errnum = fd < 0 ? errno : perf_api_redirect(fd, ring->fd, &id);
	if (errnum)
		return errnum;
	if (source->enabled)
		ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
	const uint32_t index = (uint32_t)(source - sampler->sources.data);
	hashmap_put(&sampler->source_by_id, id, index);
	vec_push(&cpu->events, (struct open_event){ fd, index });
	fd = -1;
	return 0;
}

static bool is_cpu_wide(const struct sampler *sampler, const struct source *source)
{
	return sampler->target->cpu_wide || source->role == SOURCE_KERNEL;
}

static struct error *open_source(struct sampler *sampler, size_t index, const struct source *source)
{
	struct sampler_cpu *cpu = &sampler->cpus.data[index];
	const struct target *target = sampler->target;
	const struct ring *ring = ring_for(sampler, index, source);
	const bool is_ours = source->role == SOURCE_SIDEBAND || source->role == SOURCE_KERNEL;
	int errnum = 0;
	if (ring && is_cpu_wide(sampler, source)) {
		const bool in_cgroup = target->cgroup_fd >= 0 && !is_ours;
		errnum = open_one(sampler, cpu, source, ring, in_cgroup ? target->cgroup_fd : -1,
				  in_cgroup ? PERF_FLAG_PID_CGROUP : 0);
		if (errnum == ENODEV) {
			cpu->generation = 0; /* offline */
			return NULL;
		}
		if (errnum == ENOENT && in_cgroup)
			return error_format("-G: the perf_event controller does not serve that "
					    "cgroup; on cgroup v2, enable any controller in the "
					    "root's cgroup.subtree_control");
		if (errnum && source->role == SOURCE_KERNEL &&
		    source->attr.type == PERF_TYPE_TRACEPOINT) {
			sampler->modules.load_id = NO_ID;
			return NULL;
		}
	} else if (ring) {
		vec_for_each(tid, is_ours ? &target->sideband_tids : &target->sampled_tids) {
			errnum = open_one(sampler, cpu, source, ring, (int)*tid, 0);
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
	return errnum ? probe_explain(sampler->features, source->name, &source->attr, errnum)
		      : NULL;
}

static struct error *open_events(struct sampler *sampler)
{
	struct error *error = NULL;
	for (size_t i = 0; i < sampler->cpus.len; i++) {
		struct sampler_cpu *cpu = &sampler->cpus.data[i];
		close_events(cpu);
		cpu->generation = machine_cpu_generation(cpu->number);
		vec_for_each(source, &sampler->sources)
			error = error ?: open_source(sampler, i, source);
	}
	return error;
}

static bool threads_cost_too_much(const struct sampler *sampler)
{
	const size_t threads = sampler->target->sideband_tids.len;
	const size_t descriptors = threads * sampler->cpus.len * sampler->sources.len;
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
	struct target *target = sampler->target;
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

struct error *sampler_init(struct sampler *sampler, const struct sampler_input *input)
{
	*sampler = (struct sampler){ .features = input->features, .target = input->target };
	struct error *error = plan_and_open_rings(sampler, input);
	if (error)
		return error;
	sampler->modules = sources_find_module_tracepoints(input->tracefs_dir, input->features);
	const struct sources_input sources = { &input->settings->sampling, input->specs,
					       input->features, &sampler->plan, &sampler->modules };
	sources_make(&sources, &sampler->sources);
	sampler->layout = sources_layout(&sources);
	return settings_attaches(&input->settings->target) && !input->target->cpu_wide
		       ? attach(sampler, input)
		       : open_events(sampler);
}

void sampler_deinit(struct sampler *sampler)
{
	vec_for_each(cpu, &sampler->cpus)
		close_events(cpu);
	close_rings(sampler);
	vec_deinit(&sampler->cpus);
	vec_deinit(&sampler->rings);
	vec_deinit(&sampler->kernel_rings);
	vec_deinit(&sampler->sources);
	hashmap_deinit(&sampler->source_by_id);
}

static void set_enabled(struct sampler *sampler, struct source *source, bool enabled)
{
	if (source->enabled == enabled)
		return;
	source->enabled = enabled;
	vec_for_each(cpu, &sampler->cpus)
		vec_for_each(event, &cpu->events)
			if (&sampler->sources.data[event->source] == source)
				ioctl(event->fd,
				      enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static void start_source(struct sampler *sampler, struct source *source)
{
	if (sampler->target->on_exec && !is_cpu_wide(sampler, source))
		source->enabled = true;
	set_enabled(sampler, source, true);
}

void sampler_start_sideband(struct sampler *sampler)
{
	vec_for_each(source, &sampler->sources)
		if (source->role == SOURCE_SIDEBAND || source->role == SOURCE_KERNEL)
			start_source(sampler, source);
}

void sampler_start(struct sampler *sampler)
{
	vec_for_each(source, &sampler->sources)
		if (starts_enabled(source))
			start_source(sampler, source);
}

void sampler_stop(struct sampler *sampler)
{
	/* Backwards, so that no sample comes after the last mapping. */
	for (size_t i = sampler->sources.len; i--;)
		if (sampler->sources.data[i].role != SOURCE_KERNEL)
			set_enabled(sampler, &sampler->sources.data[i], false);
}

void sampler_set_sleep_period(struct sampler *sampler, uint64_t period)
{
	struct source *chosen = NULL;
	vec_for_each(source, &sampler->sources)
		if (source->role == SOURCE_SLEEPS &&
		    (!chosen || chosen->attr.sample_period < period))
			chosen = source;
	vec_for_each(source, &sampler->sources)
		if (source->role == SOURCE_SLEEPS)
			set_enabled(sampler, source, source == chosen);
}

/* Going offline detaches a CPU's own events for good. Those on threads come back by themselves. */
static void reopen_cpu(struct sampler *sampler, size_t index)
{
	struct sampler_cpu *cpu = &sampler->cpus.data[index];
	size_t kept = 0;
	vec_for_each(event, &cpu->events) {
		if (is_cpu_wide(sampler, &sampler->sources.data[event->source])) {
			add_lost(sampler, event, &sampler->lost_by_closed);
			file_close(&event->fd);
		} else {
			cpu->events.data[kept++] = *event;
		}
	}
	cpu->events.len = kept;
	vec_for_each(source, &sampler->sources)
		if (is_cpu_wide(sampler, source) &&
		    error_discard(open_source(sampler, index, source)))
			cpu->generation = 0; /* to try again */
}

bool sampler_follow_cpus(struct sampler *sampler)
{
	bool any = false;
	for (size_t i = 0; i < sampler->cpus.len && sampler->features->cpu_wide; i++) {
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

const struct source *sampler_find_source(const struct sampler *sampler, uint64_t id)
{
	const uint32_t index = hashmap_get(&sampler->source_by_id, id);
	return index == NO_ID ? NULL : &sampler->sources.data[index];
}

struct losses sampler_count_lost(const struct sampler *sampler)
{
	struct losses lost = sampler->lost_by_closed;
	vec_for_each(cpu, &sampler->cpus)
		vec_for_each(event, &cpu->events)
			add_lost(sampler, event, &lost);
	/* Some kernels also count the periods that a late timer merged into its next sample. */
	bool was_full = false;
	vec_for_each(rings, &sampler->rings)
		was_full |= rings->samples.was_full;
	lost.samples = was_full ? lost.samples : 0;
	return lost;
}

/* False if the event is not open on this CPU. */
static bool add_values(const struct sampler *sampler, const struct sampler_cpu *cpu, uint32_t event,
		       struct event_values *sum)
{
	bool is_open = false;
	vec_for_each(open, &cpu->events) {
		const struct source *source = &sampler->sources.data[open->source];
		if (source->role != SOURCE_SAMPLES || source->event != event)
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
		if (sampler->target->cpu_wide) {
			enabled_ns += values.enabled_ns;
		} else {
			enabled_ns = MAX(enabled_ns, values.enabled_ns);
			can_tell &= is_open || !cpu->generation;
		}
	}
	sum.waiting_ns = can_tell ? enabled_ns - MIN(enabled_ns, sum.running_ns) : 0;
	return sum;
}
