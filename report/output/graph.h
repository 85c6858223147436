/* A row's callers or callees as indented text. */
#pragma once

#include "report/output/output.h"

/* The graphs of a table's rows. Short ones are made ahead, on every core. Set the first four
 * members. */
struct graphs {
	struct output *output;
	struct table *table;
	const struct table_row *const *rows;
	size_t count;

	size_t first_made;
	VEC(struct buffer) made;
};

/* That of rows[index], for each index in turn. Returns whether there was anything to write. */
bool graphs_write(struct graphs *graphs, size_t index);
void graphs_deinit(struct graphs *graphs);
/* A line that says how to read the graphs, without its newline. */
void graph_put_legend(struct buffer *out, const struct view_options *options);
