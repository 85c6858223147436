#include "record/events/choice.h"

#include "libcommon/base/text.h"
#include "record/events/pmu.h"
#include "record/host/machine.h"
#include "record/host/remedy.h"

#include <errno.h>
#include <inttypes.h>

enum {
	MAX_EVENTS = 64
};

/* The first online CPU that the variant belongs on, or -1. */
static int find_cpu(const struct event_variant *variant)
{
	AUTO_VEC u32_vec online = { 0 };
	machine_list_cpus("online", &online);
	vec_for_each(cpu, &online)
		if (pmu_serves(variant, *cpu))
			return (int)*cpu;
	return -1;
}

/* These three return 0 or an errno, and leave the attributes as they were last tried. */
static int try_attr(const struct perf_event_attr *chosen, int pid, int cpu)
{
	struct perf_event_attr attr = *chosen;
	features_complete_attr(&attr);
	attr.sample_period = 1 << 20;
	return features_try_event(&attr, pid, cpu);
}

/*
 * Apple's PMU insists on exclude_guest, and elsewhere an event without it can keep a virtual
 * machine from starting. AMD's IBS and most PMUs outside the cores refuse it.
 */
static int try_without_guests(const struct event_spec *spec, struct perf_event_attr *attr, int pid,
			      int cpu)
{
	if (spec->guests_given || !event_attr_is_hardware(attr))
		return try_attr(attr, pid, cpu);
	attr->exclude_guest = 1;
	const int errnum = try_attr(attr, pid, cpu);
	if (errnum != EINVAL && errnum != EOPNOTSUPP)
		return errnum;
	attr->exclude_guest = 0;
	return try_attr(attr, pid, cpu);
}

static int try_precisions(const struct event_spec *spec, struct perf_event_attr *attr, int pid,
			  int cpu)
{
	for (;; attr->precise_ip--) {
		const int errnum = try_without_guests(spec, attr, pid, cpu);
		if (!errnum || !spec->max_precision || !attr->precise_ip)
			return errnum;
	}
}

/* Some PMUs, IBS among them, cannot follow a thread or a cgroup, so it matters how it is tried. */
static int try_variant(const struct event_spec *spec, struct event_variant *variant, bool whole_cpu)
{
	const int cpu = find_cpu(variant), pid = whole_cpu && cpu >= 0 ? -1 : 0;
	struct perf_event_attr plain = variant->attr;
	const int errnum = try_precisions(spec, &variant->attr, pid, cpu);
	const bool is_generic =
		plain.type == PERF_TYPE_HARDWARE || plain.type == PERF_TYPE_HW_CACHE;
	if (!errnum || !is_generic || !variant->pmu)
		return errnum;
	/* Older arm64 kernels take no PMU in the config, and choose it by the CPU. */
	plain.config &= PERF_HW_EVENT_MASK;
	if (try_precisions(spec, &plain, pid, cpu))
		return errnum;
	variant->attr = plain;
	return 0;
}

static bool samples_whole_cpus(const struct target *target)
{
	return target->cpu_wide && !target->cgroup_id;
}

static struct error *explain(const struct choice_input *input, const struct event_spec *spec,
			     int errnum)
{
	struct event_variant variant = spec->variants.data[0];
	if (!samples_whole_cpus(input->target) && input->features->cpu_wide &&
	    !try_variant(spec, &variant, true))
		return error_format("event \"%s\": this machine samples it only on whole CPUs; "
				    "record with -a or -C instead%s",
				    spec->name, variant.attr.precise_ip ? ", or use :P" : "");
	return features_explain(input->features, spec->name, &spec->variants.data[0].attr, errnum);
}

static bool has_pmu(const struct event_spec *spec, const char *name)
{
	vec_for_each(variant, &spec->variants)
		if (variant->pmu && strcmp(pmu_name(variant), name) == 0)
			return true;
	return false;
}

/* Lists the kinds of core that lack an event which another kind has. */
static void put_cores_without(const struct choice_input *input, const struct event_spec *spec,
			      struct buffer *out)
{
	AUTO_FOLDER struct folder cores = pmu_list_core_kinds(input->dirs->pmu_dir);
	bool any = false;
	vec_for_each(core, &cores)
		any |= has_pmu(spec, *core);
	vec_for_each(core, &cores)
		if (any && !has_pmu(spec, *core))
			buffer_printf(out, "%s%s", out->len ? ", " : "", *core);
}

/* Keeps the variants that open, and says which PMUs are left without the event. */
static struct error *keep_variants(const struct choice_input *input, struct event_spec *spec)
{
	AUTO_BUFFER struct buffer without = { 0 };
	if (!spec->pmu_given)
		put_cores_without(input, spec, &without);
	size_t kept = 0;
	int first_errnum = 0;
	vec_for_each(variant, &spec->variants) {
		const int errnum = try_variant(spec, variant, samples_whole_cpus(input->target));
		first_errnum = first_errnum ?: errnum;
		if (errnum && variant->pmu)
			buffer_printf(&without, "%s%s", without.len ? ", " : "", pmu_name(variant));
		if (!errnum) {
			const struct event_variant opened = *variant;
			*variant = spec->variants.data[kept];
			spec->variants.data[kept++] = opened;
		}
	}
	if (!kept)
		return explain(input, spec, first_errnum);
	while (spec->variants.len > kept)
		free(spec->variants.data[--spec->variants.len].pmu);
	if (without.len)
		notes_add(input->notes, NOTE_OMITTED, NO_ID, "krec --list shows what each PMU has",
			  "%s is not sampled on %s, which cannot sample it as asked", spec->name,
			  buffer_text(&without));
	return NULL;
}

static bool serves_any(const struct event_spec *spec, const u32_vec *cpus)
{
	vec_for_each(variant, &spec->variants)
		vec_for_each(cpu, cpus)
			if (pmu_serves(variant, *cpu))
				return true;
	return false;
}

static struct error *settle(const struct choice_input *input, struct event_spec *spec)
{
	if (!input->features->kernel_samples && !spec->levels_given) {
		if (event_spec_type(spec) == PERF_TYPE_TRACEPOINT)
			return features_explain(input->features, spec->name,
						&spec->variants.data[0].attr, EACCES);
		vec_for_each(variant, &spec->variants)
			variant->attr.exclude_kernel = variant->attr.exclude_hv = 1;
		AUTO_FREE char *name = spec->name;
		spec->name = xasprintf("%s:u", name);
	}
	struct error *error = keep_variants(input, spec);
	const u32_vec *cpus = &input->settings->target.cpus;
	if (!error && cpus->len && !serves_any(spec, cpus))
		return error_format("event \"%s\": none of the CPUs of -C has it; the file cpus or "
				    "cpumask in %s lists those that do",
				    spec->name, spec->variants.data[0].pmu);
	return error;
}

static struct error *add_events(const struct choice_input *input, const char *text,
				event_spec_vec *out)
{
	size_t next = out->len;
	struct error *error = event_spec_parse(input->dirs, text, out);
	while (!error && next < out->len)
		error = settle(input, &out->data[next++]);
	return error;
}

/*
 * A precise event gives the address of one instant, and the registers and stack of a later one.
 * Unwinding needs them to agree, so the default is precise only where nothing is unwound.
 */
static struct error *add_default_event(const struct choice_input *input, event_spec_vec *out)
{
	const bool unwinds = settings_copies_stacks(&input->settings->sampling);
	if (!error_discard(add_events(input, unwinds ? "cycles" : "cycles/name=cycles/P", out)))
		return NULL;
	event_specs_deinit(out);
	notes_add(input->notes, NOTE_EVENT, NO_ID,
		  "to see code that runs with interrupts off too, record on a machine with a PMU",
		  "no cycles event here, so cpu-clock is sampled");
	return add_events(input, "cpu-clock", out);
}

/* IBS is precise whether or not it is asked to be. */
static bool is_precise(const struct event_variant *variant)
{
	return variant->attr.precise_ip ||
	       (variant->pmu && text_starts_with(pmu_name(variant), "ibs_"));
}

static void warn_of_precision(const struct choice_input *input, const event_spec_vec *specs)
{
	vec_for_each(spec, specs)
		vec_for_each(variant, &spec->variants)
			if (is_precise(variant))
				notes_add(input->notes, NOTE_PRECISION, NO_ID,
					  NOTE_PRECISION_REMEDY, NOTE_PRECISION_CAUSE, spec->name);
}

struct error *event_choice_make(const struct choice_input *input, event_spec_vec *out)
{
	const struct sampling_settings *sampling = &input->settings->sampling;
	const struct perf_features *features = input->features;
	struct error *error = sampling->events.len ? NULL : add_default_event(input, out);
	vec_for_each(text, &sampling->events)
		error = error ?: add_events(input, *text, out);
	if (error)
		return error;
	if (out->len > MAX_EVENTS)
		return error_format("%zu events are too many; give at most %d", out->len,
				    MAX_EVENTS);
	if (sampling->off_cpu && !features->kernel_samples)
		return features_refusal(features, "--off-cpu");
	if (sampling->off_cpu && !features->context_switch)
		return error_format(
			"--off-cpu needs context-switch records, which this kernel lacks");
	if (settings_copies_stacks(sampling))
		warn_of_precision(input, out);
	if (!features->kernel_samples)
		notes_add(input->notes, NOTE_EVENT, NO_ID, remedy_for_refusal(CAP_PERFMON),
			  "only user space is sampled (kernel.perf_event_paranoid is %" PRId64 ")",
			  features->paranoid);
	return NULL;
}
