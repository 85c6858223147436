/* The formats of tracepoints, from a perf.data's tracing data. All zeros is an empty set. */
#pragma once

#include "libcommon/base/cursor.h"
#include "libcommon/base/strpool.h"

struct perf_tracing {
	struct strpool texts;
	VEC(struct perf_format {
		str_id system;
		str_id text;
	}) formats;
	struct hashmap format_by_id;
};

/* Adds what is intact of one block of tracing data. */
void perf_tracing_read(struct perf_tracing *tracing, struct cursor in);
/* By perf_event_attr.config. NULL if there is none. */
const struct perf_format *perf_tracing_find(const struct perf_tracing *tracing, uint64_t id);
void perf_tracing_deinit(struct perf_tracing *tracing);
