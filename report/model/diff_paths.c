/* What there is to say of one row of a diff: its other names, and where its change is. */
#include "report/model/diff.h"

#include <math.h>

/* The least share of a change that a path must still have. */
#define PATH_SHARE 0.6

enum {
	MAX_PATH = 8,
	MAX_INLINED_NAMED = 3,
};

/* A stack of the row's, and how far up it the path has come. */
struct climber {
	uint32_t stack;
	enum diff_side side;
	double change;
};

typedef VEC(struct climber) climber_vec;

str_id diff_row_name(const struct diff *diff, const struct diff_row *row)
{
	const enum diff_side side = diff_row_side(row);
	const uint32_t function = table_row_function(diff->tables[side], row->rows[side]);
	return function == NO_ID ? 0 : diff->match.name_of[side][function];
}

/* Moves to the nearest frame that is not dissolved and not `skipped`. Its name, or 0 at the root.
 */
static str_id climb(const struct diff *diff, struct climber *climber, str_id skipped)
{
	const struct profile_stack *stacks =
		diff->tables[climber->side]->selection->profile->stacks.data;
	for (; !profile_stack_is_root(climber->stack);
	     climber->stack = stacks[climber->stack].parent) {
		const str_id name = diff_match_name_at(&diff->match, climber->side, climber->stack);
		if (name && name != skipped)
			return name;
	}
	return 0;
}

static void add_climbers(const struct diff *diff, enum diff_side side, str_id name,
			 climber_vec *out)
{
	const stack_costs *stacks = &diff->tables[side]->selection->stacks;
	for (size_t i = 0; i < stacks->len; i++) {
		const double weight = (double)stack_costs_sum(stacks, i, i + 1).weight;
		struct climber climber = { stacks->data[i].stack, side,
					   side == DIFF_NEW ? weight / diff->scale : -weight };
		str_id at = climb(diff, &climber, 0);
		while (diff->kind == COST_TOTAL && at && at != name)
			at = climb(diff, &climber, at);
		if (at == name)
			vec_push(out, climber);
	}
}

double diff_find_path(const struct diff *diff, const struct diff_row *row, u32_vec *names)
{
	const struct sort_keys *keys = &diff->tables[DIFF_NEW]->keys;
	str_id last = diff_row_name(diff, row);
	AUTO_VEC climber_vec climbers = { 0 };
	for (enum diff_side side = 0;
	     last && keys->len == 1U + sort_keys_have(keys, "dso") && side < DIFF_SIDES; side++)
		add_climbers(diff, side, last, &climbers);
	double whole = 0, share = 0;
	vec_for_each(climber, &climbers)
		whole += climber->change;
	AUTO_FREE double *shares = xcalloc(strpool_count(&diff->match.names), sizeof(double));
	while (names->len < MAX_PATH && fabs(whole) > 0) {
		memset(shares, 0, strpool_count(&diff->match.names) * sizeof(double));
		vec_for_each(climber, &climbers)
			shares[climb(diff, climber, last)] += climber->change / whole;
		last = 0;
		vec_for_each(climber, &climbers)
			last = shares[climb(diff, climber, 0)] > shares[last]
				       ? climb(diff, climber, 0)
				       : last;
		if (!last || shares[last] < PATH_SHARE)
			break;
		share = shares[last];
		vec_push(names, last);
		size_t kept = 0;
		vec_for_each(climber, &climbers)
			if (climb(diff, climber, 0) == last)
				climbers.data[kept++] = *climber;
		climbers.len = kept;
	}
	return 100 * fmin(share, 1);
}

static void put_inlined(struct buffer *out, size_t start, const struct diff *diff, str_id name,
			enum diff_side side, bool is_beneath)
{
	size_t count = 0;
	vec_for_each(alias, &diff->match.aliases)
		if (alias->name == name && alias->is_inlined && alias->side == side &&
		    alias->is_beneath == is_beneath && count++ < MAX_INLINED_NAMED)
			buffer_printf(out, "%s%s",
				      count > 1		 ? ", "
				      : out->len > start ? "; with "
							 : "with ",
				      diff_match_text(&diff->match, alias->other));
	if (count > MAX_INLINED_NAMED)
		buffer_printf(out, " and %zu more", count - MAX_INLINED_NAMED);
	if (count)
		buffer_printf(out, ", %s in %s", is_beneath ? "only" : "inlined",
			      (side == DIFF_BASE) == is_beneath ? "base" : "new");
}

void diff_put_story(struct buffer *out, const struct diff *diff, const struct diff_row *row,
		    bool with_path)
{
	const str_id name = diff_row_name(diff, row);
	const size_t start = out->len;
	vec_for_each(alias, &diff->match.aliases)
		if (alias->name == name && !alias->is_inlined)
			buffer_printf(out, "%s %s", row->rows[DIFF_NEW] ? "was" : "now",
				      diff_match_text(&diff->match,
						      row->rows[DIFF_NEW] ? alias->other : name));
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		put_inlined(out, start, diff, name, side, false);
		put_inlined(out, start, diff, name, side, true);
	}
	AUTO_VEC u32_vec path = { 0 };
	const double percent = with_path ? diff_find_path(diff, row, &path) : 0;
	if (path.len)
		buffer_printf(out, "%s%.0f%% under", out->len > start ? "; " : "", percent);
	for (size_t i = 0; i < path.len; i++)
		buffer_printf(out, "%s%s", i ? " <- " : " ",
			      diff_match_text(&diff->match, path.data[i]));
}
