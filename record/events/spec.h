/* Events as users name them, turned into what perf_event_open takes. */
#pragma once

#include "libcommon/base/error.h"
#include "libcommon/base/kinds.h"
#include "libcommon/base/vec.h"
#include "libcommon/linux/kernel_abi.h"
#include "record/events/probe_site.h"

/* Where to look names up. Tests point these at folders of their own. */
struct event_dirs {
	const char *pmu_dir;	 /* PMU_DIR */
	const char *tracefs_dir; /* or NULL */
	const char *kallsyms;
	probe_site_finder *find_sites;
};

#define PMU_DIR "/sys/bus/event_source/devices"

/* An event as one PMU takes it. */
struct event_variant {
	/* type, config, the breakpoint, exclude_* and precise_ip; the rest is zero. */
	struct perf_event_attr attr;
	char *pmu; /* its folder in sysfs, or NULL where the kernel finds the PMU */
	/*
	 * Where this variant's samples hold the spec's arguments, in the same order. Read them by
	 * this list: a USDT probe has a variant for each of its sites, and those differ.
	 */
	probe_argument_vec arguments;
};

struct event_spec {
	char *name;
	/* At least one. A processor with several kinds of core has a PMU for each. */
	VEC(struct event_variant) variants;
	enum event_unit unit;
	char *format; /* a tracepoint's text from tracefs, else NULL */
	char *filter; /* the user's, or NULL */
	/* The index of its group's leader, or NO_ID. A group's specs follow their leader. */
	uint32_t leader;
	/* It takes no samples. Counter i in the leader's samples is that of spec leader + i. */
	bool is_read;
	bool reads_group;	      /* it is such a leader, by :S */
	bool from_pattern;	      /* the user did not ask for this very tracepoint */
	struct probe *probe;	      /* see probes.h; NULL for other events */
	probe_argument_vec arguments; /* names and types; each variant has their places */
	/* From freq= or period=, which overrule -F and -c. */
	uint64_t frequency_hz;
	uint64_t period;
	bool pmu_given;	    /* as in cpu_core/cycles/ */
	bool levels_given;  /* by :u or :k */
	bool guests_given;  /* by :G or :H */
	bool max_precision; /* :P asks for as much as there is */
};

/* The PERF_TYPE_* of its first variant. */
static inline uint32_t event_spec_type(const struct event_spec *spec)
{
	return spec->variants.data[0].attr.type;
}

typedef VEC(struct event_spec) event_spec_vec;

/* Appends the events of a list with commas between. A pattern or a {group} gives several. */
MUST_USE struct error *event_spec_parse(const struct event_dirs *dirs, const char *text,
					event_spec_vec *out);
void event_specs_deinit(event_spec_vec *specs);
void event_spec_deinit(struct event_spec *spec);

/* Whether it is a tracepoint or a probe: those take filters, and sample each hit by default. */
static inline bool event_spec_is_traced(const struct event_spec *spec)
{
	return spec->probe || event_spec_type(spec) == PERF_TYPE_TRACEPOINT;
}

static inline bool event_spec_is_hardware(const struct event_spec *spec)
{
	return !event_spec_is_traced(spec) && event_spec_type(spec) != PERF_TYPE_SOFTWARE &&
	       event_spec_type(spec) != PERF_TYPE_BREAKPOINT;
}
