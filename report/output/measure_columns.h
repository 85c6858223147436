/* A table's measures, as aligned text, JSON members or CSV fields. A NULL row stands for all. */
#pragma once

#include "report/model/measures.h"
#include "report/output/output.h"

/* Lines of the heading: each event's total, the overall ratios, and the field's distribution. */
void measure_columns_write_heading(struct output *output, const struct measures *measures);

/* All zeros is a new one. Measure the rows before writing any. */
struct measure_widths {
	u32_vec widths;
};

void measure_columns_measure(struct measure_widths *widths, const struct measures *measures,
			     const struct table_row *row);
void measure_columns_write_titles(struct output *output, const struct measures *measures,
				  const struct measure_widths *widths);
void measure_columns_write(struct output *output, const struct measures *measures,
			   const struct measure_widths *widths, const struct table_row *row);
/* Writes a bar for each power of two, after the prefix. Returns whether there was any. */
bool measure_columns_write_histogram(struct output *output, const struct measures *measures,
				     const struct table_row *row, const char *prefix);

void measure_columns_put_json(struct buffer *out, const struct measures *measures,
			      const struct table_row *row);

/* Tables of several events share one line of headings, and so the columns of all of them. */
void measure_columns_list_csv(struct strpool *names, const struct measures *measures);
/* Each field has a comma before it. */
void measure_columns_put_csv(struct buffer *out, const struct strpool *names,
			     const struct measures *measures, const struct table_row *row);
