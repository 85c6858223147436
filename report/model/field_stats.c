#include "report/model/field_stats.h"

#include "libcommon/base/radix.h"
#include "report/model/field.h"
#include "report/model/row_finder.h"

#define SIGN_BIT (UINT64_C(1) << 63)

struct ranked_value {
	uint64_t rank; /* it sorts as the value does */
	uint32_t sample;
};

/* Going over the values in rising order twice finds every row's percentiles without keeping any. */
struct pass {
	struct field_stats *stats;
	bool is_second;
	bool with_buckets;
	struct row_progress {
		uint64_t seen;
		size_t last_value; /* plus 1, so that recursion counts once */
	} * progress;		   /* by row ID, and last that of the whole */
};

static void count_value(struct field_summary *summary, uint64_t value, bool is_negative,
			bool with_buckets)
{
	summary->count++;
	summary->sum += is_negative ? (double)(int64_t)value : (double)value;
	summary->max = value;
	if (!with_buckets)
		return;
	summary->buckets = summary->buckets ?: xcalloc(HISTOGRAM_BUCKETS, sizeof(uint32_t));
	summary->buckets[is_negative ? 0 : value ? 65 - __builtin_clzll(value) : 1]++;
}

static void visit(struct pass *pass, size_t id, size_t position, uint64_t value)
{
	struct field_stats *stats = pass->stats;
	struct row_progress *progress = &pass->progress[id];
	const bool is_whole = id == stats->by_row_id.len;
	struct field_summary *summary = is_whole ? &stats->whole : &stats->by_row_id.data[id];
	if (progress->last_value == position + 1)
		return;
	progress->last_value = position + 1;
	if (!pass->is_second) {
		count_value(summary, value, field_traits[stats->type].is_signed && value >> 63,
			    is_whole || pass->with_buckets);
		return;
	}
	if (++progress->seen == (summary->count + 1) / 2)
		summary->median = value;
	if (progress->seen == (99 * summary->count + 99) / 100)
		summary->p99 = value;
}

void field_stats_init(struct field_stats *stats, const struct table *table, const char *field,
		      enum cost_kind kind, bool with_buckets)
{
	const struct selection *selection = table->selection;
	const struct profile *profile = selection->profile;
	const struct field *declared = field_of_event(profile, selection->filter.event, field);
	*stats = (struct field_stats){ .type = declared ? declared->type : FIELD_UNSIGNED };
	vec_resize(&stats->by_row_id, table->rows.len);
	const uint64_t flip = field_traits[stats->type].is_signed ? SIGN_BIT : 0;

	CLEANUP(field_ref_deinit) struct field_ref ref;
	field_ref_init(&ref, profile, field);
	AUTO_VEC VEC(struct ranked_value) values = { 0 };
	struct field_cell cell;
	for (uint32_t sample = 0; sample < profile->samples.len; sample++)
		if (selection_whole_has(selection, sample) && field_ref_find(&ref, sample, &cell) &&
		    field_traits[field_cell_field(cell)->type].is_quantity)
			vec_push(&values,
				 (struct ranked_value){ field_cell_number(cell) ^ flip, sample });
	vec_radix_sort(&values);

	CLEANUP(row_finder_deinit) struct row_finder finder;
	row_finder_init(&finder, table);
	for (int round = 0; round < 2; round++) {
		AUTO_FREE struct row_progress *progress =
			xcalloc(table->rows.len + 1, sizeof(*progress));
		struct pass pass = { stats, round > 0, with_buckets, progress };
		for (size_t i = 0; i < values.len; i++) {
			const uint32_t sample = values.data[i].sample;
			const uint64_t value = values.data[i].rank ^ flip;
			if (selection_has(selection, sample))
				visit(&pass, table->rows.len, i, value);
			const struct profile_stack *node =
				&profile->stacks.data[profile->samples.stack[sample]];
			do {
				const uint32_t id = row_finder_find(&finder, sample, node->frame);
				if (id != NO_ID)
					visit(&pass, id, i, value);
				node = &profile->stacks.data[node->parent];
			} while (kind == COST_TOTAL && node->depth);
		}
	}
}

void field_stats_deinit(struct field_stats *stats)
{
	free(stats->whole.buckets);
	vec_for_each(summary, &stats->by_row_id)
		free(summary->buckets);
	vec_deinit(&stats->by_row_id);
	*stats = (struct field_stats){ 0 };
}
