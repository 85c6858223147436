/* The kernel's records in a perf.data, decompressed and in time order, in bounded memory. */
#pragma once

#include "libcommon/base/progress.h"
#include "report/replay/perf_header.h"

/* Gets one record, borrowed, and the index of its event. Returning false stops the reading. */
typedef bool perf_record_handler(void *context, uint32_t event, const uint8_t *record, size_t size);

/* What kinds of thing the records hold. */
struct perf_contents {
	bool has_type[PERF_TOOL_LAST_KNOWN + 1];
	uint64_t sample_fields; /* PERF_SAMPLE_* */
	bool has_guest_samples;
};

struct perf_stream_result {
	struct perf_contents contents;
	uint64_t skipped; /* records of unknown types or events */
	char *fault;	  /* why the reading ended early, or NULL; the caller frees it */
	bool is_cut;
};

/* perf's own records go to the header as they come. */
struct perf_stream_result perf_stream_read(const struct byte_store *store,
					   struct perf_header *header, perf_record_handler *handler,
					   void *context, struct progress *progress);
