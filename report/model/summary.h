/* How far a profile can be trusted: what it holds, what it lost, and why its stacks end. */
#pragma once

#include "libcommon/base/cpu_gaps.h"
#include "report/model/selection.h"

/* The stacks that were cut short for one reason in one binary. */
struct truncation {
	enum stack_end end;
	uint32_t object; /* that of their outermost frame; one stands for all of its name */
	uint64_t samples;
};

struct summary {
	/* Of all inputs, whatever the filter. */
	uint64_t all_samples;
	uint64_t filtered_out;
	uint64_t counters[COUNTER_COUNT];
	uint64_t lost;	      /* COUNTER_LOST and COUNTER_DROPPED */
	uint64_t duration_ns; /* of the longest input */
	uint32_t cut_inputs;
	uint64_t damaged_chunks;
	struct cpu_gaps gaps;
	uint32_t max_stack; /* as in the profile */
	bool has_call_graphs;
	bool unwinds_precise_event;

	/* Of the filter's event, whatever else it says. */
	struct cost event;

	/* Samples that pass the sample filters. */
	struct cost idle;
	double idle_percent;
	uint64_t user_stacks;
	uint64_t complete_user_stacks;
	uint64_t user_weight; /* of those two */
	uint64_t complete_user_weight;
	uint64_t stack_ends[STACK_END_COUNT];
	VEC(struct truncation) truncations; /* most samples first; summary_add_truncations() */
};

void summary_init(struct summary *summary, const struct selection *selection);
/* Fills in only what is of all inputs, in a summary of zeros. */
void summary_add_inputs(struct summary *summary, const struct profile *profile);
void summary_add_truncations(struct summary *summary, const struct selection *selection);
void summary_deinit(struct summary *summary);

#define AUTO_SUMMARY CLEANUP(summary_deinit)

/* The samples that were recorded, but left out when the inputs were packed. */
uint64_t summary_filtered_out(const struct profile *profile);
bool summary_has_call_graphs(const struct profile *profile);
/* Appends what every view must show, such as "cut short; 12 samples lost (0.3%)", or nothing. */
void summary_put_faults(struct buffer *out, const struct summary *summary);
/* Likewise for a view with little room. */
void summary_put_brief_faults(struct buffer *out, const struct summary *summary);

struct stack_end_text {
	const char *key; /* for JSON */
	const char *cause;
	const char *remedy; /* "" if none is needed */
};

const struct stack_end_text *summary_explain_end(enum stack_end end);
/* The remedy for that reason in that kind of code. Borrowed. */
const char *summary_remedy(const struct profile *profile, const struct truncation *truncation);
