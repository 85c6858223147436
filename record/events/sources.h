/* The perf events that a recording needs: the user's, and those that krec adds for itself. */
#pragma once

#include "libcommon/linux/perf_record.h"
#include "record/events/plan.h"
#include "record/events/probe.h"
#include "record/events/spec.h"

/* The kernel runs a clock event's timer no faster, whatever period its samples then claim. */
#define SOURCES_MIN_TIMER_NS UINT64_C(10000)

enum source_role {
	SOURCE_SAMPLES,
	SOURCE_SLEEPS,	 /* the stack at one context switch in `period` */
	SOURCE_SWITCHES, /* the time of every context switch */
	SOURCE_SIDEBAND, /* mappings and tasks */
	SOURCE_KERNEL,	 /* changes to the kernel's code, on every CPU */
};

struct source {
	enum source_role role;
	struct perf_event_attr attr;
	const char *name;
	uint32_t event;			     /* its number in the recording, if it has samples */
	uint64_t period;		     /* 0 if each sample gives its own */
	uint64_t timer_ns;		     /* a clock event's period; else 0 */
	const struct event_variant *variant; /* of SOURCE_SAMPLES, which has one for each PMU */
	bool enabled;
};

typedef VEC(struct source) source_vec;

/* The tracepoints that announce modules. Their IDs are NO_ID where krec cannot use them. */
struct module_tracepoints {
	uint32_t load_id;
	uint32_t free_id;
	uint32_t load_name_offset;
	uint32_t free_name_offset;
};

/* Borrowed by the sources. */
struct sources_input {
	const struct sampling_settings *sampling;
	const event_spec_vec *specs;
	const struct perf_features *features;
	const struct plan *plan;
	const struct module_tracepoints *modules;
};

struct module_tracepoints sources_find_module_tracepoints(const char *tracefs_dir,
							  const struct perf_features *features);
/* The event's fixed period as the user gave it, or 0 if it is sampled at a rate. */
uint64_t sources_period_of(const struct sampling_settings *sampling, const struct event_spec *spec);
/* Sets event_count and fixed_rate_hz, guessing the rate of events that have a period. */
void sources_estimate_rates(const struct sampling_settings *sampling, const event_spec_vec *specs,
			    struct plan_input *input);
/* The off-CPU event's number is that after the specs'. Its sources come by rising period. */
void sources_make(const struct sources_input *input, source_vec *out);
/* The one layout of all records in the sample and sideband rings. */
struct perf_layout sources_layout(const struct sources_input *input);
