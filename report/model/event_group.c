#include "report/model/event_group.h"

#include "libcommon/base/text.h"
#include "report/model/row_finder.h"

#include <math.h>

/* An event's name in three parts, such as "cpu_core/", "cycles" and the modifier "u". */
struct event_name {
	const char *pmu;
	size_t pmu_len;
	const char *word;
	size_t word_len;
	bool counts_user, counts_kernel;
};

static struct event_name split_name(const char *text)
{
	struct event_name name = { .pmu = text, .word = text };
	const size_t head = strcspn(text, "/");
	/* After the slash comes the event, or else terms such as period=1000. */
	if (text[head] && text[head + 1 + strcspn(text + head + 1, "=/,:")] != '=' &&
	    text[head + 1] != '/') {
		name.pmu_len = head;
		name.word = text + head + 1;
	}
	name.word_len = strcspn(name.word, ":/,#");
	const char *rest = name.word + name.word_len;
	const char *modifiers = strrchr(rest, ':') ?: strrchr(rest, '/') ?: rest;
	name.counts_user = strchr(modifiers, 'u') || !strchr(modifiers, 'k');
	name.counts_kernel = strchr(modifiers, 'k') || !strchr(modifiers, 'u');
	return name;
}

/* `words` has a space before and after each. */
static bool is_one_of(const struct event_name *name, const char *words)
{
	AUTO_FREE char *word = xasprintf(" %.*s ", (int)name->word_len, name->word);
	return strcasestr(words, word);
}

static void add_ratios(const struct profile *profile, struct event_group *group, uint32_t part,
		       uint32_t whole)
{
	static const struct {
		const char *key, *heading, *part, *whole;
	} pairs[] = {
		{ "ipc", "IPC", " instructions inst_retired inst_retired.any ",
		  " cycles cpu-cycles cpu_cycles " },
		{ "cache_miss_percent", "Cache miss", " cache-misses ", " cache-references " },
		{ "branch_miss_percent", "Br. miss", " branch-misses ",
		  " branches branch-instructions " },
		{ "l1d_miss_percent", "L1d miss", " L1-dcache-load-misses ", " L1-dcache-loads " },
		{ "l1i_miss_percent", "L1i miss", " L1-icache-load-misses ", " L1-icache-loads " },
		{ "llc_miss_percent", "LLC miss", " LLC-load-misses ", " LLC-loads " },
		{ "dtlb_miss_percent", "dTLB miss", " dTLB-load-misses ", " dTLB-loads " },
		{ "itlb_miss_percent", "iTLB miss", " iTLB-load-misses ", " iTLB-loads " },
	};
	const struct event_name a =
		split_name(profile_text(profile, profile->events.data[group->events[part]].name));
	const struct event_name b =
		split_name(profile_text(profile, profile->events.data[group->events[whole]].name));
	if (a.pmu_len != b.pmu_len || strncmp(a.pmu, b.pmu, a.pmu_len) != 0 ||
	    a.counts_user != b.counts_user || a.counts_kernel != b.counts_kernel)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		bool is_wanted = is_one_of(&a, pairs[i].part) && is_one_of(&b, pairs[i].whole);
		for (size_t known = 0; known < group->ratio_count; known++)
			is_wanted &= group->ratios[known].key != pairs[i].key;
		if (is_wanted)
			group->ratios[group->ratio_count++] =
				(struct event_ratio){ pairs[i].key, pairs[i].heading, part, whole,
						      i > 0 };
	}
}

struct event_group event_group_of(const struct profile *profile, uint32_t event)
{
	struct event_group group = { .events = { event }, .len = 1 };
	if (event >= profile->events.len)
		return group;
	AUTO_FREE bool *has_samples = profile_events_with_samples(profile);
	const uint32_t leader = profile->events.data[event].leader;
	for (uint32_t other = 0; other < profile->events.len; other++) {
		if (other == event || profile->events.data[other].leader != leader ||
		    (leader == NO_ID && !has_samples[other]))
			continue;
		if (group.len < EVENT_GROUP_MAX)
			group.events[group.len++] = other;
		else
			group.left_out++;
	}
	for (uint32_t part = 0; part < group.len; part++)
		for (uint32_t whole = 0; whole < group.len; whole++)
			add_ratios(profile, &group, part, whole);
	return group;
}

double event_ratio_value(const struct event_ratio *ratio, const struct cost *costs)
{
	const double whole = (double)costs[ratio->whole].weight;
	return whole > 0 ? (ratio->is_percent ? 100 : 1) * (double)costs[ratio->part].weight / whole
			 : NAN;
}

static void add_column(struct group_costs *costs, struct table *table, struct row_finder *finder,
		       const struct table *source, size_t column)
{
	costs->wholes[column] = source->selection->whole;
	costs->selected[column] = source->selection->selected;
	vec_for_each(row, &source->rows) {
		const uint32_t fresh = (uint32_t)table->rows.len;
		const struct table_row found = {
			.id = hashmap_intern(
				&finder->id_by_classes,
				row_finder_key(finder, row->place.sample, row->place.frame), fresh)
		};
		if (found.id == fresh)
			table_add_empty_row(table, row->place);
		vec_resize(&costs->costs, 2 * table->rows.len * costs->group.len);
		group_costs_of(costs, &found, COST_SELF)[column] = row->self;
		group_costs_of(costs, &found, COST_TOTAL)[column] = row->total;
	}
}

void group_costs_init(struct group_costs *costs, struct table *table)
{
	const struct profile *profile = table->selection->profile;
	struct filter filter = table->selection->filter;
	*costs = (struct group_costs){ .group = event_group_of(profile, filter.event) };
	/* Ratios are of what was counted. */
	if (filter.weight != WEIGHT_PERIOD)
		costs->group.ratio_count = 0;
	CLEANUP(row_finder_deinit) struct row_finder finder;
	row_finder_init(&finder, table);
	add_column(costs, table, &finder, table, 0);
	for (size_t column = 1; column < costs->group.len; column++) {
		filter.event = costs->group.events[column];
		AUTO_SELECTION struct selection *selection = selection_create(profile, &filter);
		AUTO_TABLE struct table *other =
			table_create(selection, &table->keys, table->has_totals);
		add_column(costs, table, &finder, other, column);
	}
}

void group_costs_deinit(struct group_costs *costs)
{
	vec_deinit(&costs->costs);
}
