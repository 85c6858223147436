/*
 * Android's simpleperf writes a perf.data with records and sections of its own. This reads those
 * that describe the file: tracing data, kernel symbols, and the IDs and names of events.
 */
#pragma once

#include "report/replay/perf_header.h"

enum {
	SIMPLEPERF_FIRST_RECORD = 32769,
	SIMPLEPERF_LAST_RECORD = 32778,
};

/* Takes one of those records, from its header on. */
void perf_simpleperf_apply(struct perf_header *header, struct cursor record);
/* Takes the section of keys and values. */
void perf_simpleperf_read_meta(struct perf_header *header, struct cursor in);
