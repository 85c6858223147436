/*
 * Events side by side. A group is the events that were recorded as one or, in a recording without
 * such groups, all of them. Its usual pairs have ratios, such as instructions per cycle.
 */
#pragma once

#include "report/model/table.h"

enum {
	EVENT_GROUP_MAX = 16
};

struct event_ratio {
	const char *key;     /* for JSON and CSV */
	const char *heading; /* of at most 10 columns */
	uint32_t part;	     /* these two are positions in the group */
	uint32_t whole;
	bool is_percent;
};

struct event_group {
	uint32_t events[EVENT_GROUP_MAX];
	size_t len;
	size_t left_out; /* events for which there is no room */
	struct event_ratio ratios[EVENT_GROUP_MAX];
	size_t ratio_count;
};

/* The group of an event, with that event first. Ungrouped events without samples are left out. */
struct event_group event_group_of(const struct profile *profile, uint32_t event);
/* `costs` has one for each of the group's events. NAN if there is nothing to divide by. */
double event_ratio_value(const struct event_ratio *ratio, const struct cost *costs);

/* What each event of a group costs in the rows of a table. */
struct group_costs {
	struct event_group group;
	struct cost wholes[EVENT_GROUP_MAX]; /* 100% of each */
	struct cost selected[EVENT_GROUP_MAX];
	VEC(struct cost) costs;
};

/* The table's event comes first. It gains a last row for each place that only the others have. */
void group_costs_init(struct group_costs *costs, struct table *table);
void group_costs_deinit(struct group_costs *costs);

#define AUTO_GROUP_COSTS CLEANUP(group_costs_deinit)

/* One for each of the group's events. Totals are zero if the table has none. */
static inline struct cost *group_costs_of(const struct group_costs *costs,
					  const struct table_row *row, enum cost_kind kind)
{
	return costs->costs.data + (2 * (size_t)row->id + kind) * costs->group.len;
}
