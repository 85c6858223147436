/* A row's callers or callees as indented text. */
#pragma once

#include "report/output/output.h"

/* Returns whether there was anything to write. */
bool graph_write(struct output *output, struct table *table, const struct table_row *row);
/* A line that says how to read the graphs, without its newline. */
void graph_put_legend(struct buffer *out, const struct view_options *options);
