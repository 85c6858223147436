/*
 * The fields of the events that krec samples, and their values in a sample. The field plan does the
 * work; this adds what only krec knows: probes' arguments, and the members of each group.
 */
#pragma once

#include "libcommon/resolve/counter_log.h"
#include "libcommon/resolve/field_plan.h"
#include "record/events/stream_table.h"
#include "record/host/notes.h"

/* All zeros has no events. For the main thread. */
struct event_fields {
	VEC(struct planned_event {
		struct trace_format *format; /* or NULL */
		struct field_plan plan;
		uint32_t first_argument;
		bool has_missed_argument;
		uint64_t counted; /* in all samples of its leader, if it is read with those */
		uint32_t
			counted_ppm; /* of the time, if it was multiplexed; for the caller to set */
	}) events;
	struct notes *notes;
	struct counter_log counters;
	uint64_t increases[FIELDS_MAX];
	struct field_values values;
};

/* It borrows the notes, and from the specs. What it cannot store gets a note. */
void event_fields_init(struct event_fields *fields, const event_spec_vec *specs,
		       const struct stream_table *table, struct notes *notes);
void event_fields_deinit(struct event_fields *fields);

/* For every sample that has counters, wanted or not. Returns the increase of the event's own. */
uint64_t event_fields_count(struct event_fields *fields, const struct stream *stream,
			    const struct perf_sample *sample);
/* Of the sample that the resolver has just resolved, or NULL. Borrowed until the next call. */
const struct field_values *event_fields_read(struct event_fields *fields,
					     const struct stream *stream, struct resolver *resolver,
					     const struct perf_sample *sample);
/*
 * At the end, for a leader: what its group has counted after each thread's last sample. NULL if
 * that is nothing. Else *ret_period is the leader's own part, and a large one gets a note.
 */
const struct field_values *event_fields_take_remainder(struct event_fields *fields,
						       const event_spec_vec *specs, uint32_t leader,
						       uint64_t *ret_period);
/* For a target that is picked out of whole CPUs, whose groups have no remainder to take. */
void event_fields_note_strangers(const struct event_fields *fields, const event_spec_vec *specs,
				 uint32_t leader);
