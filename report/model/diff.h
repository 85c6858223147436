/*
 * What changed between two profiles, with rows matched by name.
 *
 * Runs differ in length and machines in speed, so each row is judged against the rows that kept
 * their proportions. One slower function then stands out alone, whereas its larger share would make
 * every other function's share fall.
 */
#pragma once

#include "report/model/diff_match.h"
#include "report/model/table.h"

struct diff_row {
	/* A row of each table, or NULL on the side that lacks it. Others may share its name. */
	const struct table_row *rows[DIFF_SIDES];
	struct cost cost[DIFF_SIDES];
	double percent[DIFF_SIDES]; /* of each side's whole */
	/* What it adds to the base's whole cost, in percent, once `scale` is taken out. */
	double change;
	double ratio;	  /* new over base, likewise; INFINITY for a new row */
	double sigmas;	  /* how far that is from no change, in standard deviations */
	bool significant; /* false: within sampling noise */
};

/* A fact of the two machines. A value is NULL where that side lacks it. */
struct diff_fact {
	const char *key; /* FACT_*, or "module" */
	const char *values[DIFF_SIDES];
};

struct diff {
	struct diff_match match;
	struct table *tables[DIFF_SIDES];
	enum cost_kind kind;
	double scale; /* new weight over base weight, for the rows that kept their proportions */
	size_t significant_count;
	VEC(struct diff_row) rows;   /* significant ones first, then by falling size of change */
	VEC(struct diff_fact) facts; /* those that differ between each side's first input */
};

/* The selections are borrowed, and may be of different profiles. */
void diff_init(struct diff *diff, struct selection *base, struct selection *new,
	       const struct sort_keys *keys, enum cost_kind kind);
void diff_deinit(struct diff *diff);

/* The side whose table and row name the row: the new one where there is a choice. */
static inline enum diff_side diff_row_side(const struct diff_row *row)
{
	return row->rows[DIFF_NEW] ? DIFF_NEW : DIFF_BASE;
}

/* The row's function as the match names it, or 0 if the keys have no sym. */
str_id diff_row_name(const struct diff *diff, const struct diff_row *row);
/*
 * Appends the callers, innermost first, under which most of the row's change is, and returns their
 * share of it in percent. It appends nothing unless the rows are just functions.
 */
double diff_find_path(const struct diff *diff, const struct diff_row *row, u32_vec *names);
/* Appends words such as "was f; with g, which base inlines; under h <- i (92% of it)", or nothing.
 */
void diff_put_story(struct buffer *out, const struct diff *diff, const struct diff_row *row,
		    bool with_path);
