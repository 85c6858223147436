#include "record/events/choice.h"

#include <errno.h>
#include <inttypes.h>

enum {
	MAX_EVENTS = 64
};

/* Returns 0 or an errno. Lowers the precision where the user asked for the most there is. */
static int try_event(struct event_spec *spec)
{
	for (;; spec->attr.precise_ip--) {
		struct perf_event_attr attr = spec->attr;
		probe_complete_attr(&attr);
		attr.sample_period = 1000003;
		const int errnum =
			probe_event(&attr, spec->cpus.len ? (int)spec->cpus.data[0] : -1);
		if (!errnum || !spec->max_precision || !spec->attr.precise_ip)
			return errnum;
	}
}

static struct error *settle(const struct perf_features *features, struct event_spec *spec)
{
	if (!features->kernel_samples && !spec->levels_given) {
		if (spec->attr.type == PERF_TYPE_TRACEPOINT)
			return probe_explain(features, spec->name, &spec->attr, EACCES);
		spec->attr.exclude_kernel = spec->attr.exclude_hv = 1;
		AUTO_FREE char *name = spec->name;
		spec->name = xasprintf("%s:u", name);
	}
	const int errnum = try_event(spec);
	return errnum ? probe_explain(features, spec->name, &spec->attr, errnum) : NULL;
}

static struct error *add_events(const char *text, const struct event_sources *sources,
				const struct perf_features *features, event_spec_vec *out)
{
	size_t next = out->len;
	struct error *error = event_spec_parse(sources, text, out);
	while (!error && next < out->len)
		error = settle(features, &out->data[next++]);
	return error;
}

struct error *event_choice_make(const struct sampling_settings *sampling,
				const struct event_sources *sources,
				const struct perf_features *features, struct notes *notes,
				event_spec_vec *out)
{
	struct error *error = NULL;
	vec_for_each(text, &sampling->events)
		error = error ?: add_events(*text, sources, features, out);
	if (!sampling->events.len &&
	    error_discard(add_events("cycles:P", sources, features, out))) {
		event_specs_deinit(out);
		error = add_events("cpu-clock", sources, features, out);
		notes_add(notes, NOTE_EVENT, NO_ID,
			  "to see code that runs with interrupts off too, record on a machine with "
			  "a PMU",
			  "no cycles event here, so cpu-clock is sampled");
	} else if (!sampling->events.len) {
		/* The precision is krec's choice, and no part of the name. */
		free(out->data[0].name);
		out->data[0].name = xstrdup(features->kernel_samples ? "cycles" : "cycles:u");
	}
	if (error)
		return error;
	if (out->len > MAX_EVENTS)
		return error_format("%zu events are too many; give at most %d", out->len,
				    MAX_EVENTS);
	if (sampling->off_cpu && !features->kernel_samples)
		return probe_refusal(features, "--off-cpu");
	if (sampling->off_cpu && !features->context_switch)
		return error_format(
			"--off-cpu needs context-switch records, which this kernel lacks");
	if (!features->kernel_samples)
		notes_add(notes, NOTE_EVENT, NO_ID, "run krec with sudo to see the kernel too",
			  "only user space is sampled (kernel.perf_event_paranoid is %" PRId64 ")",
			  features->paranoid);
	return NULL;
}
