/*
 * Which fields an event has, and how a perf sample gives their values: one set of rules for krec
 * and for the perf.data reader. The fields follow from what the event's samples carry.
 */
#pragma once

#include "libcommon/resolve/resolver.h"
#include "libcommon/trace/format.h"

/* Runs of fields that come from one part of a sample. */
enum field_part {
	PART_DATA_ADDR,
	PART_DATA_SOURCE,
	PART_WEIGHT,
	PART_TRANSACTION,
	PART_PHYSICAL_ADDR,
	PART_DATA_PAGE,
	PART_CODE_PAGE,
	PART_BRANCHES,
	PART_IN_INTERRUPT,
	FIELD_PART_COUNT,
};

/* All zeros is one without fields. */
struct field_plan {
	field_vec fields;
	const struct trace_format *format; /* or NULL */
	enum arch arch;
	uint64_t sample_type;
	uint32_t parts; /* a bit for each that it has */
	uint8_t first_of_part[FIELD_PART_COUNT];
	uint64_t named_addresses; /* a bit for each of the format's fields that has a name */
	uint64_t syscalls;
	uint32_t first_counter;
	u32_vec counters; /* for each field from there, its place among the sample's counters */
};

/* The format is borrowed, and is NULL unless the event is a tracepoint. */
void field_plan_init(struct field_plan *plan, const struct perf_layout *layout,
		     const struct trace_format *format);
void field_plan_deinit(struct field_plan *plan);
/* A field whose value the caller sets. Returns its index, or NO_ID if there is no room. */
uint32_t field_plan_add(struct field_plan *plan, struct field field);
/* The count of another event, which is at that place among the counters. Add these last. */
bool field_plan_add_counter(struct field_plan *plan, const char *name, uint32_t event,
			    uint32_t place);
/* Whether reading the sample may ask for the kernel's code or symbols, whatever mode it is in. */
bool field_plan_needs_kernel(const struct field_plan *plan, const struct perf_sample *sample);

/*
 * Replaces `values` by those of the sample that the resolver has just resolved. `increases` is from
 * counter_log_advance(), and is read only if the plan has counters.
 */
void field_plan_read(const struct field_plan *plan, struct resolver *resolver,
		     const struct perf_sample *sample, const uint64_t *increases,
		     struct field_values *values);
