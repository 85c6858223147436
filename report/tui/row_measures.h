/* All the measures of one row of a table, with its field's histogram, as a text to read. */
#pragma once

#include "report/model/measures.h"
#include "report/tui/canvas.h"

/* Appends lines that are safe to show, for a window on that screen. */
void row_measures_put(struct buffer *out, const struct measures *measures,
		      const struct table_row *row, const struct canvas *screen);
