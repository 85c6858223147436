#include "record/events/choice.h"

#include "libcommon/base/file.h"
#include "libcommon/base/text.h"
#include "record/events/contents.h"
#include "record/events/filter.h"
#include "record/events/groups.h"
#include "record/events/pmu.h"
#include "record/events/probes.h"
#include "record/host/machine.h"
#include "record/host/perf_api.h"
#include "record/host/remedy.h"

#include <errno.h>
#include <inttypes.h>

enum {
	MAX_EVENTS = 4095 /* a recording holds one more, for --off-cpu */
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

/* One way to open an event. */
struct trial {
	const struct choice_input *input;
	const struct event_spec *spec;
	bool on_whole_cpu;
	bool without_branches;
	int cpu;
};

/* A descriptor, or -1 and errno. */
static int open_attr(const struct trial *trial, const struct perf_event_attr *chosen)
{
	const struct sampling_settings *sampling = &trial->input->settings->sampling;
	struct perf_event_attr attr = *chosen;
	features_complete_attr(&attr);
	contents_add(sampling, trial->input->features, trial->spec, &attr);
	if (trial->without_branches)
		attr.sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_STACK;
	/* ftrace:function refuses these. */
	if (trial->spec->format && sampling->call_graph != CALL_GRAPH_NONE)
		attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr.sample_period = trial->spec->is_read ? 0 : 1 << 20;
	return perf_api_open(&attr, trial->on_whole_cpu && trial->cpu >= 0 ? -1 : 0, trial->cpu, 0);
}

/* These three return 0 or an errno, and leave the attributes as they were last tried. */
static int try_attr(const struct trial *trial, const struct perf_event_attr *attr)
{
	AUTO_CLOSE int fd = open_attr(trial, attr);
	return fd < 0 ? errno : 0;
}

/*
 * Apple's PMU insists on exclude_guest, and elsewhere an event without it can keep a virtual
 * machine from starting. AMD's IBS and most PMUs outside the cores refuse it.
 */
static int try_without_guests(const struct trial *trial, struct perf_event_attr *attr)
{
	if (trial->spec->guests_given || !event_spec_is_hardware(trial->spec))
		return try_attr(trial, attr);
	attr->exclude_guest = 1;
	const int errnum = try_attr(trial, attr);
	if (errnum != EINVAL && errnum != EOPNOTSUPP)
		return errnum;
	attr->exclude_guest = 0;
	return try_attr(trial, attr);
}

static int try_precisions(const struct trial *trial, struct perf_event_attr *attr)
{
	for (;; attr->precise_ip--) {
		const int errnum = try_without_guests(trial, attr);
		if (!errnum || !trial->spec->max_precision || !attr->precise_ip)
			return errnum;
	}
}

/* Some PMUs, IBS among them, cannot follow a thread or a cgroup, so it matters how it is tried. */
static int try_variant(struct trial trial, struct event_variant *variant)
{
	trial.cpu = find_cpu(variant);
	struct perf_event_attr plain = variant->attr;
	const int errnum = try_precisions(&trial, &variant->attr);
	const bool is_generic =
		plain.type == PERF_TYPE_HARDWARE || plain.type == PERF_TYPE_HW_CACHE;
	if (!errnum || !is_generic || !variant->pmu)
		return errnum;
	/* Older arm64 kernels take no PMU in the config, and choose it by the CPU. */
	plain.config &= PERF_HW_EVENT_MASK;
	if (try_precisions(&trial, &plain))
		return errnum;
	variant->attr = plain;
	return 0;
}

static bool samples_whole_cpus(const struct target *target)
{
	return target->cpu_wide && !target->cgroup_id;
}

static struct trial usual_trial(const struct choice_input *input, const struct event_spec *spec)
{
	return (struct trial){ input, spec, .on_whole_cpu = samples_whole_cpus(input->target) };
}

static struct error *lacks_branches(const struct sampling_settings *sampling, const char *reason)
{
	if (sampling->call_graph == CALL_GRAPH_LBR)
		return error_format("--call-graph lbr: %s; use -g instead", reason);
	return error_format("-b and -j: %s; leave them out, and use -g to see the callers", reason);
}

static struct error *explain_branches(const struct choice_input *input,
				      const struct event_spec *spec)
{
	const struct sampling_settings *sampling = &input->settings->sampling;
	struct settings any = *input->settings;
	any.sampling.branch_filter = PERF_SAMPLE_BRANCH_ANY;
	struct choice_input with_any = *input;
	with_any.settings = &any;
	struct event_variant variant = spec->variants.data[0];
	if (sampling->branch_filter && !try_variant(usual_trial(&with_any, spec), &variant))
		return error_format("-j: this CPU cannot pick those kinds of branch for %s; use -b",
				    spec->name);
	AUTO_FREE char *reason =
		xasprintf("this machine cannot record %s with %s (virtual machines seldom can)",
			  sampling->branch_filter ? "branches" : "its stack of calls", spec->name);
	return lacks_branches(sampling, reason);
}

static struct error *explain(const struct choice_input *input, const struct event_spec *spec,
			     int errnum)
{
	struct event_variant variant = spec->variants.data[0];
	struct trial trial = usual_trial(input, spec);
	trial.without_branches = true;
	if (contents_branches(&input->settings->sampling) && !try_variant(trial, &variant))
		return explain_branches(input, spec);
	variant = spec->variants.data[0];
	trial.on_whole_cpu = true;
	if (!samples_whole_cpus(input->target) && input->features->cpu_wide &&
	    !try_variant(trial, &variant))
		return error_format("event \"%s\": this machine samples it only on whole CPUs; "
				    "record with -a or -C instead%s",
				    spec->name, variant.attr.precise_ip ? ", or use :P" : "");
	return features_explain(input->features, spec->name, &spec->variants.data[0].attr, errnum);
}

/* A tracepoint or a probe has nothing to choose, and is slow to close, so it is tried once. */
static struct error *try_traced(const struct choice_input *input, const struct event_spec *spec)
{
	const struct event_variant *variant = spec->variants.data;
	struct trial trial = usual_trial(input, spec);
	trial.cpu = find_cpu(variant);
	AUTO_CLOSE int fd = open_attr(&trial, &variant->attr);
	if (fd < 0 && spec->probe)
		return probes_explain(input->features, spec, errno);
	if (fd < 0 && input->features->kernel_samples && (errno == EINVAL || errno == EPERM) &&
	    machine_has_capability(CAP_SYS_ADMIN))
		return error_format("event \"%s\": the kernel does not let it be sampled%s; choose "
				    "another",
				    spec->name,
				    input->settings->sampling.call_graph ? ", or not with -g" : "");
	if (fd < 0)
		return features_explain(input->features, spec->name, &variant->attr, errno);
	const int errnum = spec->filter ? perf_api_set_filter(fd, spec->filter) : 0;
	if (!spec->probe) {
		vec_push(input->tracepoint_fds, (uint32_t)fd);
		fd = -1;
	}
	return errnum ? filter_explain(spec, errnum) : NULL;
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
		const int errnum = try_variant(usual_trial(input, spec), variant);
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

/* A tracepoint or a probe fires where it lies. */
static void apply_levels(const struct sampling_settings *sampling, struct event_spec *spec)
{
	if ((!sampling->only_kernel && !sampling->only_user) || spec->levels_given ||
	    event_spec_is_traced(spec))
		return;
	vec_for_each(variant, &spec->variants) {
		variant->attr.exclude_user = sampling->only_kernel;
		variant->attr.exclude_kernel = sampling->only_user;
		variant->attr.exclude_hv = 1;
	}
	spec->levels_given = true;
	AUTO_FREE char *name = spec->name;
	spec->name = xasprintf("%s:%c", name, sampling->only_kernel ? 'k' : 'u');
}

static struct error *settle(const struct choice_input *input, struct event_spec *spec)
{
	apply_levels(&input->settings->sampling, spec);
	if (!input->features->kernel_samples && !spec->levels_given) {
		if (event_spec_is_traced(spec))
			return features_explain(input->features, spec->name,
						&spec->variants.data[0].attr, EACCES);
		vec_for_each(variant, &spec->variants)
			variant->attr.exclude_kernel = variant->attr.exclude_hv = 1;
		AUTO_FREE char *name = spec->name;
		spec->name = xasprintf("%s:u", name);
	}
	struct error *error =
		event_spec_is_traced(spec) ? try_traced(input, spec) : keep_variants(input, spec);
	const u32_vec *cpus = &input->settings->target.cpus;
	if (!error && cpus->len && !serves_any(spec, cpus))
		return error_format("event \"%s\": none of the CPUs of -C has it; the file cpus or "
				    "cpumask in %s lists those that do",
				    spec->name, spec->variants.data[0].pmu);
	return error;
}

/* Settles the events from `first` on. Those of a pattern may fail, as long as one event is left. */
static struct error *settle_list(const struct choice_input *input, size_t first, size_t *end,
				 event_spec_vec *specs)
{
	struct error *first_error = NULL;
	size_t left_out = 0;
	for (size_t i = first; i < *end;) {
		struct event_spec *spec = &specs->data[i];
		struct error *error = settle(input, spec);
		if (!error) {
			i++;
			continue;
		}
		if (!spec->from_pattern || spec->leader != NO_ID) {
			error_destroy(first_error);
			return error;
		}
		if (left_out++)
			error_destroy(error);
		else
			first_error = error;
		event_spec_deinit(spec);
		vec_splice(specs, i, 1, 0);
		--*end;
		for (size_t later = i; later < specs->len; later++)
			specs->data[later].leader -= specs->data[later].leader != NO_ID;
	}
	if (*end == first)
		return first_error;
	if (first_error)
		notes_add(input->notes, NOTE_OMITTED, NO_ID, "",
			  "%zu of a pattern's tracepoints %s left out, such as %s", left_out,
			  left_out == 1 ? "is" : "are", first_error->message);
	error_destroy(first_error);
	return NULL;
}

static struct error *add_filters(const struct sampling_settings *sampling, size_t list,
				 size_t first, event_spec_vec *specs)
{
	vec_for_each(filter, &sampling->filters) {
		bool is_used = filter->list != list;
		for (size_t i = first; filter->list == list && i < specs->len; i++) {
			if (event_spec_is_traced(&specs->data[i])) {
				filter_add(&specs->data[i], filter->expression);
				is_used = true;
			}
		}
		if (!is_used)
			return error_format(
				"--filter is for tracepoints, and -e %s has none; put it "
				"right after their -e",
				sampling->events.data[list]);
	}
	return NULL;
}

/*
 * A thread cannot pass a probe on: the kernel would read its name again, at krec's address but in
 * that thread's memory, and fail the fork. So all CPUs are sampled, and the worker picks.
 */
static struct error *make_room_for_probes(const struct choice_input *input,
					  const event_spec_vec *specs)
{
	vec_for_each(spec, specs) {
		if (!spec->probe || input->target->cpu_wide)
			continue;
		if (!input->features->cpu_wide)
			return probes_explain(input->features, spec, EACCES);
		input->target->cpu_wide = input->target->filtered = true;
	}
	return NULL;
}

/* All are parsed before any is tried, since a probe changes how the others are opened. */
static struct error *add_users_events(const struct choice_input *input, event_spec_vec *out)
{
	const struct sampling_settings *sampling = &input->settings->sampling;
	AUTO_VEC VEC(size_t) lengths = { 0 };
	struct error *error = NULL;
	for (size_t list = 0; !error && list < sampling->events.len; list++) {
		const size_t first = out->len;
		error = event_spec_parse(input->dirs, sampling->events.data[list], out)
				?: add_filters(sampling, list, first, out);
		vec_push(&lengths, out->len - first);
	}
	if (!error && out->len > MAX_EVENTS)
		return error_format("%zu events are too many; give at most %d", out->len,
				    MAX_EVENTS);
	error = error ?: make_room_for_probes(input, out);
	size_t end = 0;
	vec_for_each(length, &lengths) {
		const size_t first = end;
		end += *length;
		error = error ?: settle_list(input, first, &end, out);
	}
	const struct group_trial trial = { out, input->features, samples_whole_cpus(input->target),
					   input->notes };
	for (uint32_t i = 0; !error && i < out->len; i++)
		if (out->data[i].leader == i)
			error = groups_try(&trial, i);
	return error;
}

static struct error *add_one_event(const struct choice_input *input, const char *text,
				   event_spec_vec *out)
{
	return event_spec_parse(input->dirs, text, out) ?: settle(input, &out->data[out->len - 1]);
}

/*
 * A precise event gives the address of one instant, and the registers and stack of a later one.
 * Unwinding needs them to agree, so the default is precise only where nothing is unwound.
 */
static struct error *add_default_event(const struct choice_input *input, event_spec_vec *out)
{
	const struct sampling_settings *sampling = &input->settings->sampling;
	const bool unwinds = settings_copies_stacks(sampling);
	if (!error_discard(add_one_event(input, unwinds ? "cycles" : "cycles/name=cycles/P", out)))
		return NULL;
	if (contents_branches(sampling) && out->len)
		return explain_branches(input, out->data);
	event_specs_deinit(out);
	notes_add(input->notes, NOTE_EVENT, NO_ID,
		  "to see code that runs with interrupts off too, record on a machine with a PMU",
		  "no cycles event here, so cpu-clock is sampled");
	notes_mark_usual(input->notes);
	return add_one_event(input, "cpu-clock", out);
}

/* Whether what the options add to samples can come from these events. */
static struct error *check_contents(const struct choice_input *input, const event_spec_vec *specs)
{
	const struct sampling_settings *sampling = &input->settings->sampling;
	bool has_hardware = false, has_addresses = false;
	vec_for_each(spec, specs) {
		has_hardware |= !spec->is_read && event_spec_is_hardware(spec);
		has_addresses |= contents_has_addresses(sampling, spec);
		vec_for_each(variant, &spec->variants)
			vec_for_each(argument, &variant->arguments)
				if (argument->place == ARGUMENT_UNAVAILABLE)
					notes_add(
						input->notes, NOTE_OMITTED, NO_ID,
						"only registers, constants and the stack are read",
						"%s of %s cannot be recorded%s", argument->name,
						spec->name,
						spec->variants.len > 1 ? " at every site" : "");
	}
	if (contents_branches(sampling) && !has_hardware)
		return lacks_branches(sampling,
				      "only hardware events such as cycles have branches");
	if (sampling->data_addresses && !has_addresses)
		notes_add(input->notes, NOTE_OMITTED, NO_ID,
			  "use -e page-faults, or a precise event of loads or stores (see krec "
			  "--list)",
			  "-d records nothing of use: %s has no data address%s",
			  specs->data[0].name, specs->len > 1 ? ", nor have the other events" : "");
	if (sampling->weights && !has_hardware)
		notes_add(input->notes, NOTE_OMITTED, NO_ID,
			  "use a precise event of loads or stores (see krec --list)",
			  "-W records nothing of use: only hardware events have weights");
	return NULL;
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
	struct error *error =
		sampling->events.len ? add_users_events(input, out) : add_default_event(input, out);
	error = error ?: check_contents(input, out);
	if (error)
		return error;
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
