/*
 * The streams of records that a recording needs: one for each of the user's events on each PMU, and
 * those that krec adds for itself. A stream is opened once for each CPU and thread.
 */
#pragma once

#include "libcommon/linux/perf_record.h"
#include "libcommon/resolve/stack_method.h"
#include "record/events/features.h"
#include "record/events/sizing.h"
#include "record/events/spec.h"

/* The kernel runs a clock event's timer no faster, whatever period its samples then claim. */
#define STREAMS_MIN_TIMER_NS UINT64_C(10000)

#define STREAMS_READ_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

enum stream_role {
	STREAM_SAMPLES,
	/* These are for --off-cpu. See wait_streams.h. */
	STREAM_SLEEPS, /* the stack at one context switch in `period` */
	STREAM_PLACES, /* enough of every switch to know a stack again, while those are rationed */
	STREAM_WAKERS, /* the stack at one waking in `period` */
	STREAM_SWITCHES, /* the time of every context switch, unless the next gives it */
	STREAM_STATES,	 /* the state in which a thread leaves */
	STREAM_WAKINGS,	 /* the time of every waking, and who woke whom */
	STREAM_LOCKS,	 /* the kernel lock that a thread is about to sleep on */
	STREAM_SIDEBAND, /* mappings and tasks, and the calls of mremap */
	STREAM_KERNEL,	 /* changes to the kernel's code, on every CPU */
	STREAM_EXTRAS,	 /* what the BPF program adds to the sample that follows */
};

/* Streams of stacks that are thinned out together when their events come too fast. */
enum ration {
	RATION_NONE,
	RATION_TARGET,
	RATION_INTERRUPTS,
	RATION_STRANGERS,
	RATION_COUNT,
};

struct stream {
	enum stream_role role;
	struct perf_event_attr attr;
	struct perf_layout layout;
	struct stack_method method;
	const char *name;
	uint32_t event;			     /* its number in the recording, if it has samples */
	uint64_t period;		     /* 0 if each sample gives its own */
	uint64_t timer_ns;		     /* a clock event's period; else 0 */
	const struct event_variant *variant; /* of STREAM_SAMPLES, which has one for each PMU */
	const struct event_spec *spec;	     /* likewise, and else NULL */
	const char *filter;		     /* krec's own, for the kernel; or NULL */
	enum ration ration;
	bool is_everywhere; /* on every CPU for everyone, whatever the target */
	bool enabled;
};

/* Whether it is in a group that another event leads, and so starts and stops with that. */
static inline bool stream_is_member(const struct stream *stream)
{
	return stream->spec && stream->spec->leader != NO_ID &&
	       stream->spec->leader != stream->event;
}

/* Whether it is in a :S group. */
static inline bool stream_is_read_together(const struct stream *stream)
{
	return stream->spec && (stream->spec->reads_group || stream->spec->is_read);
}

/* A tracepoint's programs run for all who use it, and could cost them its events. */
static inline bool stream_takes_bpf(const struct stream *stream)
{
	return stream->role == STREAM_SLEEPS ||
	       (stream->role == STREAM_SAMPLES && !stream->spec->is_read &&
		!event_spec_is_traced(stream->spec));
}

/* Whether a second event of the stream can take its place on a thread. See sampler_bpf.h. */
static inline bool stream_can_have_twins(const struct stream *stream)
{
	return stream_takes_bpf(stream) && (!stream->spec || stream->spec->leader == NO_ID);
}

typedef VEC(struct stream) stream_vec;

/* The tracepoints that announce modules. Their IDs are NO_ID where krec cannot use them. */
struct module_tracepoints {
	uint32_t load_id;
	uint32_t free_id;
	uint32_t load_name_offset;
	uint32_t free_name_offset;
};

/* The tracepoints of mremap. enter_id is NO_ID where krec cannot use them, or has no need to. */
struct remap_tracepoints {
	uint32_t enter_id;
	uint32_t exit_id;
	uint32_t arguments_offset; /* 8 bytes each */
	uint32_t result_offset;
};

/* A tracepoint of the scheduler's, and where the fields that krec reads lie in its raw data. */
struct sched_tracepoint {
	uint32_t id; /* NO_ID where krec cannot use it, or has no need to */
	uint32_t offsets[3];
};

struct sched_tracepoints {
	struct sched_tracepoint waking;	  /* pid */
	struct sched_tracepoint switches; /* prev_pid, prev_state and next_pid */
	struct sched_tracepoint locks;	  /* lock_addr */
	bool knows_next;		  /* whether next_pid is enough to tell a recorded thread */
};

/* Whether STREAM_STATES times the switches too, in one record where STREAM_SWITCHES takes two. */
static inline bool sched_tracepoints_time_switches(const struct sched_tracepoints *sched)
{
	return sched->switches.id != NO_ID && sched->knows_next;
}

/* Borrowed by the streams. */
struct streams_input {
	const struct sampling_settings *sampling;
	const event_spec_vec *specs;
	const struct perf_features *features;
	const struct sizing *sizing;
	const struct module_tracepoints *modules;
	const struct remap_tracepoints *remaps; /* or NULL */
	const struct sched_tracepoints *sched;	/* or NULL */
	bool samples_everyone;
};

struct module_tracepoints streams_find_module_tracepoints(const char *tracefs_dir,
							  const struct perf_features *features);
struct remap_tracepoints streams_find_remap_tracepoints(const char *tracefs_dir,
							const struct sampling_settings *sampling,
							const event_spec_vec *specs);
/* The event's fixed period as the user gave it, or 0 if it is sampled at a rate or not at all. */
uint64_t streams_period_of(const struct sampling_settings *sampling, const struct event_spec *spec);
/* Sets event_count, fixed_rate_hz and has_bursts, guessing the rate of events that have a period.
 */
void streams_estimate_rates(const struct sampling_settings *sampling, const event_spec_vec *specs,
			    struct sizing_input *input);
/* The off-CPU event's number is that after the specs'. */
void streams_make(const struct streams_input *input, stream_vec *out);
/* Makes a stream whose attributes have their period take the stacks that the settings ask for. */
void streams_add_stacks(const struct streams_input *input, struct stream *stream);
/* Each hit, with its fields and no stack. */
struct perf_event_attr streams_tracepoint_attr(uint32_t id);
/* The layout of the samples that are among the mapping records: those of mremap. */
struct perf_layout streams_remap_layout(void);
/* Records other than samples end with the same fields in every stream. This layout reads them. */
struct perf_layout streams_sideband_layout(const struct perf_features *features);
/* It is opened only with the BPF program, and so is not among the others. */
struct stream streams_extras(void);
