/* What limited a perf.data's samples, as far as only its command line tells. */
#pragma once

#include "report/replay/budget.h"
#include "report/replay/perf_header.h"

/* Appends the filters of the tracepoint "system:name", joined by "&&". */
void perf_filters_put(struct buffer *out, const struct perf_header *header, const char *tracepoint,
		      struct budget *budget);
/* How many CPUs -C named, or 0. */
size_t perf_filters_count_cpus(const struct perf_header *header);
