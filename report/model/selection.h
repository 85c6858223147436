/* The samples that a filter keeps, summed by stack. Tables, trees and exports start from one. */
#pragma once

#include "report/model/filter.h"
#include "report/model/stack_order.h"

struct selection {
	const struct profile *profile; /* borrowed; it may gain lines, but nothing else */
	struct filter filter;	       /* a copy */
	struct cost whole;	       /* what the sample filters keep: 100% in every view */
	struct cost selected;	       /* what the code filters keep of that */
	uint64_t without_weight;   /* samples that are left out only since they lack its field */
	uint64_t negative_weights; /* samples that weigh 0, since a share cannot be negative */
	stack_costs stacks;	   /* of `whole`, by rank */

	struct stack_order order;
	const uint64_t *weights; /* by sample; NULL if samples are counted */
	uint64_t *clipped_waits; /* by sample: the part within the time range, or NULL */
	uint64_t *own_weights;	 /* by sample, from WEIGHT_FIELD on */
	uint64_t *sample_bits;	 /* of `whole` */
	bool *function_kept;	 /* NULL without code filters */
};

struct selection *selection_create(const struct profile *profile, const struct filter *filter);
/* Quicker than making a new one. Tables and trees made from it must be destroyed first. */
void selection_refilter(struct selection *selection, const struct filter *filter);
/* By stack: whether the code filters keep any of its frames. The caller frees it. */
bool *selection_stacks_through_code(const struct selection *selection);
/* The samples of `whole` on those stacks. */
uint64_t selection_count_through_code(const struct selection *selection);
/* Whether the code that the filters keep has total cost but no self cost. */
bool selection_has_only_callers(const struct selection *selection);
/* Accepts NULL. */
void selection_destroy(struct selection *selection);

static inline void selection_destroy_at(struct selection **selection)
{
	selection_destroy(*selection);
}

#define AUTO_SELECTION CLEANUP(selection_destroy_at)

static inline bool selection_keeps_frame(const struct selection *selection, uint32_t frame)
{
	return !selection->function_kept ||
	       selection->function_kept[selection->profile->frames.data[frame].function];
}

static inline bool selection_keeps_stack(const struct selection *selection, uint32_t stack)
{
	return !selection->function_kept ||
	       selection_keeps_frame(selection, selection->profile->stacks.data[stack].frame);
}

static inline bool selection_takes_event(const struct selection *selection, uint32_t event)
{
	const struct filter *filter = &selection->filter;
	return filter->all_events || event == filter->event ||
	       (filter->weight == WEIGHT_WALL &&
		selection->profile->events.data[event].unit == UNIT_OFF_CPU_NS);
}

/* Whether the sample passes the sample filters. */
static inline bool selection_whole_has(const struct selection *selection, size_t sample)
{
	return selection->sample_bits[sample / 64] >> sample % 64 & 1;
}

/* Whether it passes every filter. */
static inline bool selection_has(const struct selection *selection, size_t sample)
{
	return selection_whole_has(selection, sample) &&
	       selection_keeps_stack(selection, selection->profile->samples.stack[sample]);
}

static inline struct cost selection_cost(const struct selection *selection, size_t sample)
{
	return (struct cost){ selection->weights ? selection->weights[sample] : 1, 1 };
}

static inline double selection_percent(const struct selection *selection, struct cost cost)
{
	return cost_percent(cost.weight, selection->whole.weight);
}

/* `sample` is the index of each sample that passes every filter, in the profile's order. */
#define selection_for_each(sample, selection)                                         \
	for (size_t sample = 0; sample < (selection)->profile->samples.len; sample++) \
		if (selection_has(selection, sample))
/* Whether its weights are nanoseconds. */
bool selection_weighs_time(const struct selection *selection);
