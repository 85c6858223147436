/*
 * What changed between two profiles, with rows matched by name.
 *
 * Runs differ in length and machines in speed, so each row is judged against the rows that kept
 * their proportions. One slower function then stands out alone, whereas its larger share would make
 * every other function's share fall.
 */
#pragma once

#include "report/model/table.h"

enum diff_side {
	DIFF_BASE,
	DIFF_NEW,
	DIFF_SIDES,
};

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
	const struct table *tables[DIFF_SIDES]; /* borrowed; not to be sorted meanwhile */
	enum cost_kind kind;
	double scale; /* new weight over base weight, for the rows that kept their proportions */
	size_t significant_count;
	VEC(struct diff_row) rows;   /* significant ones first, then by falling size of change */
	VEC(struct diff_fact) facts; /* those that differ between each side's first input */
};

/* The tables have the same keys, and totals for COST_TOTAL. They may be of different profiles. */
void diff_init(struct diff *diff, const struct table *base, const struct table *new,
	       enum cost_kind kind);
void diff_deinit(struct diff *diff);

/* The side whose table and row name the row: the new one where there is a choice. */
static inline enum diff_side diff_row_side(const struct diff_row *row)
{
	return row->rows[DIFF_NEW] ? DIFF_NEW : DIFF_BASE;
}

/* The length of a function's name without the suffixes of one build, such as ".isra.0". */
size_t diff_name_length(const char *name);
