/* The rings, and every source opened on every CPU and target. For the main thread. */
#pragma once

#include "libcommon/base/hashmap.h"
#include "record/events/sources.h"
#include "record/events/target.h"
#include "record/notes.h"
#include "record/rings/drain.h"

struct open_event {
	int fd;
	uint32_t source;
};

struct losses {
	uint64_t samples;
	uint64_t sideband; /* mapping and task records */
};

/* Of one event on all CPUs and threads. */
struct event_totals {
	uint64_t count;
	uint64_t running_ns;
	uint64_t waiting_ns; /* for a hardware counter, while other events held them all */
};

struct sampler_cpu {
	uint32_t number;
	bool sampled;
	uint64_t generation; /* machine_cpu_generation() when its events were opened */
	VEC(struct open_event) events;
};

/* All zeros may be passed to sampler_deinit(). */
struct sampler {
	const struct perf_features *features;
	struct target *target;
	struct plan plan;
	uint64_t ring_memory;
	struct perf_layout layout;
	struct module_tracepoints modules;
	source_vec sources;

	/* One of each for every CPU that is present, online or not. */
	VEC(struct sampler_cpu) cpus;
	VEC(struct cpu_rings) rings;
	VEC(struct ring) kernel_rings; /* empty without a SOURCE_KERNEL */

	struct hashmap source_by_id;
	struct losses lost_by_closed;
};

/* What the pointers lead to is borrowed until sampler_deinit(). */
struct sampler_input {
	const struct settings *settings;
	const event_spec_vec *specs;
	const struct perf_features *features;
	struct target *target; /* becomes CPU-wide and filtered where that is cheaper */
	const char *tracefs_dir;
	struct notes *notes;
};

/* Opens everything, disabled. Call sampler_deinit() also after an error. */
MUST_USE struct error *sampler_init(struct sampler *sampler, const struct sampler_input *input);
void sampler_deinit(struct sampler *sampler);

/* Enables the sources of mappings and of kernel changes. */
void sampler_start_sideband(struct sampler *sampler);
/* Enables the others; COMMAND's come on by themselves when it calls exec. */
void sampler_start(struct sampler *sampler);
/* Disables all but the kernel's changes. */
void sampler_stop(struct sampler *sampler);
/* Switches to the first SOURCE_SLEEPS with at least this period, or to the last. */
void sampler_set_sleep_period(struct sampler *sampler, uint64_t period);
/* Opens the events again on each CPU that has come online. Returns whether any has. */
bool sampler_follow_cpus(struct sampler *sampler);

/* The source of a sample, or NULL. */
const struct source *sampler_find_source(const struct sampler *sampler, uint64_t id);
/*
 * What was lost in all, also what no record has reported yet. 0 if the kernel cannot say. Call it
 * once the rings have been drained for the last time.
 */
struct losses sampler_count_lost(const struct sampler *sampler);
/* `event` is its number in the recording. */
struct event_totals sampler_read_event(const struct sampler *sampler, uint32_t event);
