/* A perf.data's events, with their fields, and what it says of its machine, for the profile. */
#pragma once

#include "libcommon/resolve/field_plan.h"
#include "report/replay/builder.h"
#include "report/replay/perf_header.h"

/* What it takes to read the samples of one of the header's events. */
struct perf_known_event {
	uint32_t index; /* in the profile, or NO_ID if it has no samples to show */
	struct stack_method method;
	bool is_wait;		     /* of perf record --off-cpu */
	struct trace_format *format; /* or NULL */
	struct field_plan plan;
	/* These wait for the first sample, whose counters tell which events its group has. */
	bool is_declared;
	uint32_t schema;
	uint32_t own_counter; /* its place among them, or NO_ID */
};

typedef VEC(struct perf_known_event) perf_known_event_vec;

/* Appends those of the header's events that the list lacks, and adds them to the profile. */
void perf_events_add_new(struct builder *builder, const struct perf_header *header,
			 perf_known_event_vec *events);
/* Declares the fields of an event. `sample` is its first, or NULL if it has none. */
void perf_events_declare(struct builder *builder, const struct perf_header *header,
			 perf_known_event_vec *events, uint32_t event,
			 const struct perf_sample *sample);
/* Completes the events, also with what a pipe said of them after their first samples. */
void perf_events_finish(struct builder *builder, const struct perf_header *header,
			perf_known_event_vec *events);
void perf_events_deinit(perf_known_event_vec *events);
/* Whether the event's samples hold data addresses, rather than just having room for them. */
bool perf_events_has_addresses(const struct perf_event_attr *attr);
