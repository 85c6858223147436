#include "record/broker/sampler_rings.h"

#include "libcommon/base/text.h"
#include "record/host/machine.h"
#include "record/host/remedy.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

static struct error *list_cpus(struct sampler *sampler, const struct settings *settings,
			       uint32_t *ret_sampled)
{
	const u32_vec *wanted = &settings->target.cpus;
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
	/* A wait that begins on a sampled CPU can end on any. */
	*ret_sampled =
		(uint32_t)(wanted->len && !settings->sampling.off_cpu ? wanted->len : present.len);
	return NULL;
}

void sampler_close_rings(struct sampler *sampler)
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
		if (!errnum && (sampler->cpus.data[i].sampled || sizing->wait_ring_size))
			errnum = ring_open(&sampler->sample_rings.data[i], cpu,
					   sizing->sample_ring_size,
					   (uint32_t)(sizing->sample_ring_size / 4));
		if (!errnum && sizing->wait_ring_size) {
			struct ring *ring = &sampler->sample_rings.data[sampler->cpus.len + i];
			errnum = ring_open(ring, cpu, sizing->wait_ring_size,
					   (uint32_t)(sizing->wait_ring_size / 8));
			ring->is_rationed = true;
		}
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
			  sizing_whole_stack(sizing), text_size(sizing->sample_ring_size).text);
}

/* Other programs of the same user lock memory too, so the limit is found by trying. */
struct error *sampler_open_rings(struct sampler *sampler, const struct sampler_input *input)
{
	struct sizing_input wish = { .sampling = &input->settings->sampling,
				     .max_rate_hz = input->features->max_rate_hz,
				     .memory = sizing_lockable_memory(input->features->paranoid),
				     .page_size = (uint64_t)getpagesize() };
	struct error *error = list_cpus(sampler, input->settings, &wish.sampled_cpus);
	if (error)
		return error;
	wish.cpus = (uint32_t)sampler->cpus.len;
	streams_estimate_rates(wish.sampling, input->specs, &wish);
	vec_resize(&sampler->sideband_rings, wish.cpus);
	vec_resize(&sampler->sample_rings, (size_t)wish.cpus * (wish.sampling->off_cpu ? 2 : 1));
	if (input->features->cpu_wide && input->features->kernel_samples)
		vec_resize(&sampler->kernel_rings, wish.cpus);
	for (;; wish.memory /= 2) {
		sampler->table.sizing = sizing_make(&wish);
		sampler->table.ring_memory = sizing_memory(&sampler->table.sizing, &wish);
		const int errnum = open_rings(sampler);
		if (!errnum)
			break;
		sampler_close_rings(sampler);
		if (errnum != EPERM && errnum != ENOMEM)
			return error_errno(errnum, "cannot open the rings (see ulimit -n)");
		if (wish.memory < wish.page_size)
			return cannot_lock(sampler, input->settings, errnum);
	}
	note_sizing(&sampler->table.sizing, input);
	return NULL;
}
