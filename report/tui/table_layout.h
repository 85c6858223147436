/*
 * Shares the screen's width among the columns of a table. Where measures or fields would crowd out
 * the names, things give way in turn: the bars, long titles, the cost that does not rank the rows,
 * the binary beside a function's name, and last the measures at the right.
 */
#pragma once

#include "report/model/measures.h"
#include "report/tui/canvas.h"

enum {
	TABLE_COUNT_WIDTH = 10,
	TABLE_SECONDS_WIDTH = 10,
	TABLE_BAR_WIDTH = 10,
};

/* What the cells of a table's first rows need. */
struct table_widths {
	int keys[SORT_KEYS_MAX];
	u32_vec measures;
};

struct table_layout {
	bool has_both_costs;
	bool has_bars;
	size_t measure_count;	 /* the first so many are shown */
	int max_title;		 /* of a measure */
	int keys[SORT_KEYS_MAX]; /* 0 for one that is left out; the last takes what is left */
};

void table_widths_init(struct table_widths *widths, const struct measures *measures,
		       const struct canvas *canvas);
void table_widths_deinit(struct table_widths *widths);

/* `taken` is the width of the columns of counts and seconds, where those are shown. */
struct table_layout table_layout_fit(const struct table_widths *widths,
				     const struct measures *measures, const struct canvas *canvas,
				     int taken);
/* With the gap before it. */
int table_layout_measure_width(const struct table_layout *layout, const struct table_widths *widths,
			       const struct measures *measures, const struct canvas *canvas,
			       size_t index);
