/* The annotated hot functions of the HTML page. */
#pragma once

#include "report/output/output.h"

/*
 * Appends a details element for each of the table's hottest functions, with the ID "f" and its
 * row's index. Returns how many rows got one. The table is sorted by sym and by self cost.
 */
size_t html_put_code(struct buffer *out, const struct output *output, const struct table *table);
