#include "report/model/diff_noise.h"

#include "report/model/lockstep.h"

#include <math.h>

/* How often a diff of two like runs may flag anything at all. */
#define FALSE_ALARM_RATE 0.005
/* Caches, clock speeds and neighbours move a function by this much from run to run. */
#define MIN_RATIO 1.07
/* Rows within this many standard deviations of the typical ratio kept their proportions. */
#define STEADY_SIGMAS 3.0
/* Rows that scatter by more than this many times their sampling noise really differ. */
#define MAX_SPREAD 1.5
/* The median of the absolute value of a standard normal variable. */
#define NORMAL_MEDIAN 0.6745

enum {
	MIN_SAMPLES_TO_TEST = 10,
	MIN_SAMPLES_TO_VOTE = 100,
	MIN_ROWS_FOR_SPREAD = 8,
};

/* Costs on both sides, as the numbers of equal samples that would be as noisy. */
struct counts {
	double base;
	double new;
};

typedef VEC(double) double_vec;

static int compare_doubles(const void *a, const void *b)
{
	return COMPARE(*(const double *)a, *(const double *)b);
}

/* The weight of one such sample: uneven periods count for fewer samples than they are. */
static double sample_weight(const struct selection *selection)
{
	double sum = 0, squares = 0;
	for (size_t sample = 0; sample < selection->profile->samples.len; sample++) {
		if (selection_whole_has(selection, sample)) {
			const double weight = (double)selection_cost(selection, sample).weight;
			sum += weight;
			squares += weight * weight;
		}
	}
	return sum > 0 ? squares / sum : 1;
}

static struct counts counts_of(const struct cost costs[DIFF_SIDES], struct counts unit)
{
	return (struct counts){ (double)costs[DIFF_BASE].weight / unit.base,
				(double)costs[DIFF_NEW].weight / unit.new };
}

static double deviance(double observed, double expected)
{
	return observed > 0 ? 2 * observed * log(observed / expected) : 0;
}

static double split_deviance(struct counts counts, double new_share)
{
	const double sum = counts.base + counts.new;
	return deviance(counts.new, sum * new_share) + deviance(counts.base, sum * (1 - new_share));
}

/* A likelihood-ratio test that both split between the sides alike, in standard deviations. */
static double sigmas_between(struct counts row, struct counts others)
{
	const bool replaces_them =
		(row.base <= 0 && others.base >= 0.5) || (row.new <= 0 && others.new >= 0.5);
	if ((others.base < 0.5 || others.new < 0.5) && !replaces_them)
		return 0;
	const double share =
		(row.new + others.new) / (row.base + row.new + others.base + others.new);
	return sqrt(fmax(split_deviance(row, share) + split_deviance(others, share), 0));
}

static bool is_well_sampled(struct counts row)
{
	return row.base + row.new >= MIN_SAMPLES_TO_VOTE &&row.base > 0 && row.new > 0;
}

/*
 * A made-up row with the median ratio of the well-sampled ones, and with counts that are as noisy
 * as that median. The whole if no row is well sampled.
 */
static struct counts typical_row(const struct counts *rows, size_t count, struct counts whole,
				 bool shrank)
{
	AUTO_VEC double_vec ratios = { 0 };
	double variances = 0;
	for (size_t i = 0; i < count; i++) {
		if (is_well_sampled(rows[i])) {
			vec_push(&ratios, rows[i].new / rows[i].base);
			variances += 1 / (rows[i].base + rows[i].new);
		}
	}
	if (!ratios.len)
		return whole;
	vec_sort(&ratios, compare_doubles);
	/* In a tie, something got slower, unless the whole got cheaper. */
	const double ratio = ratios.data[(ratios.len - !shrank) / 2], voters = (double)ratios.len;
	const double sum = voters / variances * fmax(voters / M_PI_2, 1);
	return (struct counts){ sum / (1 + ratio), sum * ratio / (1 + ratio) };
}

static bool is_steady(struct counts row, struct counts typical)
{
	const double expected = row.base * typical.new / typical.base;
	return sigmas_between(row, typical) <= STEADY_SIGMAS ||
	       (row.new < expected *sqrt(MIN_RATIO) && row.new *sqrt(MIN_RATIO) > expected);
}

/*
 * How much wider the rows scatter than independent samples would. Many rows show that themselves.
 * A few do not, since any of them may really have changed, so each side is compared with itself.
 */
static double excess_spread(const struct diff *diff, const struct counts *rows, double ratio)
{
	AUTO_VEC double_vec sigmas = { 0 };
	for (size_t i = 0; i < diff->rows.len; i++)
		if (is_well_sampled(rows[i]))
			vec_push(&sigmas,
				 sqrt(fmax(split_deviance(rows[i], ratio / (1 + ratio)), 0)));
	vec_sort(&sigmas, compare_doubles);
	const double spread =
		sigmas.len >= MIN_ROWS_FOR_SPREAD
			? sigmas.data[sigmas.len / 2] / NORMAL_MEDIAN
			: sqrt(fmax(lockstep_variance(diff->tables[DIFF_BASE]->selection),
				    lockstep_variance(diff->tables[DIFF_NEW]->selection)));
	return fmin(fmax(spread, 1), MAX_SPREAD);
}

static void flag_rows(struct diff *diff, size_t tested)
{
	vec_for_each(row, &diff->rows) {
		/* Bonferroni's correction: the more rows are tested, the more each must show. */
		const double chance = erfc(row->sigmas / M_SQRT2) * (double)tested;
		row->significant = row->sigmas > 0 && chance < FALSE_ALARM_RATE &&
				   (row->ratio > MIN_RATIO || row->ratio < 1 / MIN_RATIO);
		diff->significant_count += row->significant;
	}
}

static void set_changes(struct diff *diff)
{
	const double base_whole = (double)diff->tables[DIFF_BASE]->selection->whole.weight;
	vec_for_each(row, &diff->rows) {
		const double base = (double)row->cost[DIFF_BASE].weight;
		const double new = (double)row->cost[DIFF_NEW].weight / diff->scale;
		row->change =
			base_whole > 0 ? 100 * (new - base) / base_whole : row->percent[DIFF_NEW];
		row->ratio = base > 0 ? new / base : new > 0 ? INFINITY : 1;
	}
}

void diff_judge_rows(struct diff *diff, const struct self_costs *self_costs)
{
	const struct selection *base = diff->tables[DIFF_BASE]->selection,
			       *new = diff->tables[DIFF_NEW]->selection;
	diff->scale = 1;
	if (!diff->rows.data || !base->whole.weight || !new->whole.weight) {
		set_changes(diff);
		return;
	}
	const struct counts unit = { sample_weight(base), sample_weight(new) };
	const struct counts whole =
		counts_of((const struct cost[]){ base->whole, new->whole }, unit);
	const size_t count = diff->rows.len;
	AUTO_FREE struct counts *selves = xcalloc(count + 1, sizeof(*selves));
	for (size_t i = 0; i < count; i++)
		selves[i] = counts_of(self_costs[i].sides, unit);
	const bool shrank = (double)new->whole.weight < 0.97 * (double)base->whole.weight;
	const bool sees_all = !base->function_kept && !new->function_kept;
	const struct counts typical = typical_row(selves, sees_all ? count : 0, whole, shrank);

	struct counts steady = whole;
	for (size_t i = 0; i < count; i++) {
		if (!is_steady(selves[i], typical)) {
			steady.base -= selves[i].base;
			steady.new -= selves[i].new;
		}
	}
	const bool has_steady = steady.base >= 0.5 && steady.new >= 0.5;
	if (!has_steady)
		steady = whole;
	diff->scale = steady.new *unit.new / (steady.base * unit.base);
	set_changes(diff);

	const double spread = excess_spread(diff, selves, steady.new / steady.base);
	size_t tested = 0;
	for (size_t i = 0; i < count; i++) {
		const struct counts row = counts_of(diff->rows.data[i].cost, unit);
		struct counts others = steady;
		if (!has_steady || is_steady(selves[i], typical))
			others = (struct counts){ steady.base - selves[i].base,
						  steady.new - selves[i].new };
		if (row.base + row.new >= MIN_SAMPLES_TO_TEST) {
			diff->rows.data[i].sigmas = sigmas_between(row, others) / spread;
			tested++;
		}
	}
	flag_rows(diff, tested);
}
