/* The kernel's records in a perf.data, decompressed and in time order, in bounded memory. */
#pragma once

#include "libcommon/base/progress.h"
#include "report/replay/perf_header.h"

/* Gets one record, borrowed, and the index of its event. Returning false stops the reading. */
typedef bool perf_record_handler(void *context, uint32_t event, const uint8_t *record, size_t size);

struct perf_stream_result {
	uint64_t skipped; /* records of unknown types or events */
	char *fault;	  /* why the reading ended early, or NULL; the caller frees it */
	bool is_cut;
};

/* perf's own records go to the header as they come. */
struct perf_stream_result perf_stream_read(const struct source *source, struct perf_header *header,
					   perf_record_handler *handler, void *context,
					   struct progress *progress);
