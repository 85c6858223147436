/* Says what a perf.data holds that krep does not show, or shows without a correction. */
#pragma once

#include "report/replay/perf_events.h"
#include "report/replay/perf_stream.h"

/* What the samples have told. All zeros is an empty one. */
struct perf_omissions {
	bool has_unread_data;
	bool has_user_registers;
	bool has_unused_calls; /* LBR call stacks, beside copies of the stack */
	bool has_branch_details;
	bool has_long_branch_stacks;
	bool has_large_groups;
	bool has_data_addresses; /* in user space */
	/* For how long each event was enabled, and how much of that it had a counter. */
	VEC(struct counter_times {
		uint64_t enabled_ns;
		uint64_t running_ns;
	}) times;
	VEC(struct timed_reading {
		uint64_t id;
		struct counter_times times;
	}) last_readings;
	struct hashmap reading_by_event_and_tid;
};

/* The parts of a sample of which something may be omitted. Other samples need not be added. */
#define PERF_OMISSIONS_PARTS                                                                     \
	(PERF_SAMPLE_RAW | PERF_SAMPLE_READ | PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER | \
	 PERF_SAMPLE_ADDR)

void perf_omissions_add_sample(struct perf_omissions *omissions,
			       const struct perf_event_entry *entry,
			       const struct perf_known_event *known,
			       const struct perf_sample *sample);
/* Adds notes, if there is anything to say. */
void perf_omissions_note(const struct perf_omissions *omissions, struct builder *builder,
			 const struct perf_header *header, const struct perf_stream_result *result);
void perf_omissions_deinit(struct perf_omissions *omissions);
