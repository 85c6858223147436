/* The cells of a table's sort keys, as aligned text, JSON members or CSV fields. */
#pragma once

#include "report/output/output.h"

struct columns {
	const struct sort_keys *keys;
	size_t widths[SORT_KEYS_MAX];
	size_t rows; /* measured so far */
	struct buffer raw, safe;
};

void columns_init(struct columns *columns, const struct sort_keys *keys);
void columns_deinit(struct columns *columns);
/* Widens the columns for a row. */
void columns_measure(struct columns *columns, const struct profile *profile, struct place place);
/* Both end the line. */
void columns_write_headings(const struct columns *columns, struct output *output);
void columns_write(struct columns *columns, struct output *output, const struct profile *profile,
		   struct place place);

/* Data holds whole names, with no "[k]" before them. */
void columns_put_json(struct buffer *out, const struct sort_keys *keys,
		      const struct profile *profile, struct place place);
/* Each field has a comma before it. */
void columns_put_csv_headings(struct buffer *out, const struct sort_keys *keys);
void columns_put_csv(struct buffer *out, const struct sort_keys *keys,
		     const struct profile *profile, struct place place);
