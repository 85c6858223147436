/* What samples cost, and lists of stacks with their costs. */
#pragma once

#include "libcommon/base/vec.h"

enum weight_kind {
	WEIGHT_PERIOD, /* a sample weighs its period */
	WEIGHT_SAMPLES,
	WEIGHT_FIELD,	/* a sample weighs a field's value, or nothing if that is negative */
	WEIGHT_LATENCY, /* its CPU time, divided by the threads that were running */
	WEIGHT_WALL,	/* its CPU time; and the waits are selected too, with theirs */
};

struct cost {
	uint64_t weight;
	uint64_t samples;
};

static inline void cost_add(struct cost *sum, struct cost more)
{
	sum->weight += more.weight;
	sum->samples += more.samples;
}

/* From 0 to 100, even where a file's periods overflow their sum. */
static inline double cost_percent(uint64_t part, uint64_t whole)
{
	return whole ? 100 * (double)MIN(part, whole) / (double)whole : 0;
}

/* Where every view starts to colour a share. */
#define COST_WARM_PERCENT 0.5
#define COST_HOT_PERCENT 5.0

/* An entry holds the running sums up to itself, so that any range costs one subtraction. */
struct stack_cost {
	uint32_t stack;
	uint32_t samples_so_far;
	uint64_t weight_so_far;
};

typedef VEC(struct stack_cost) stack_costs;

/* The cost of the entries in [first, end), which must not be empty. */
static inline struct cost stack_costs_sum(const stack_costs *list, size_t first, size_t end)
{
	const struct stack_cost before = first ? list->data[first - 1] : (struct stack_cost){ 0 };
	const struct stack_cost *last = &list->data[end - 1];
	return (struct cost){ last->weight_so_far - before.weight_so_far,
			      last->samples_so_far - before.samples_so_far };
}

static inline void stack_costs_push(stack_costs *list, uint32_t stack, struct cost cost)
{
	if (list->len)
		cost_add(&cost, stack_costs_sum(list, 0, list->len));
	vec_push(list, (struct stack_cost){ stack, (uint32_t)cost.samples, cost.weight });
}
