/* A perf.data's events and machine, in the profile's terms. */
#pragma once

#include "report/replay/builder.h"
#include "report/replay/perf_header.h"

/* Adds one of the header's events, and returns its index. NO_ID for one that takes no samples. */
uint32_t perf_events_add(struct builder *builder, const struct perf_header *header, uint32_t event);
void perf_events_add_facts(struct builder *builder, const struct perf_header *header);
