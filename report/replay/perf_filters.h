/* A perf.data does not store the filters of its tracepoints. This finds them in its command line.
 */
#pragma once

#include "report/replay/budget.h"
#include "report/replay/perf_header.h"

/* Appends the filters of the tracepoint "system:name", joined by "&&". */
void perf_filters_put(struct buffer *out, const struct perf_header *header, const char *tracepoint,
		      struct budget *budget);
