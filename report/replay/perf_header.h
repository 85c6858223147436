/* What a perf.data says of itself: its events, its machine and its binaries' build IDs. */
#pragma once

#include "format/byte_store.h"
#include "libcommon/base/buffer.h"
#include "libcommon/base/cursor.h"
#include "libcommon/base/strpool.h"
#include "libcommon/linux/perf_record.h"
#include "report/replay/perf_tracing.h"

/* The records that perf adds to the kernel's. */
enum perf_tool_record {
	PERF_TOOL_FIRST = 64,
	PERF_TOOL_ATTR = 64,
	PERF_TOOL_TRACING_DATA = 66,
	PERF_TOOL_BUILD_ID = 67,
	PERF_TOOL_FINISHED_ROUND = 68,
	PERF_TOOL_AUXTRACE = 71,
	PERF_TOOL_STAT = 76,
	PERF_TOOL_EVENT_UPDATE = 78,
	PERF_TOOL_FEATURE = 80,
	PERF_TOOL_COMPRESSED = 81,
	PERF_TOOL_COMPRESSED2 = 83,
	PERF_TOOL_LAST_KNOWN = 84,
};

struct perf_event_entry {
	struct perf_event_attr attr;
	struct perf_layout layout;
	str_id name;	 /* 0 if the file gives none */
	uint32_t leader; /* of its group, or NO_ID */
};

/* All zeros is an empty one. Strings are 0, and numbers are 0, where the file does not say. */
struct perf_header {
	struct strpool strings;
	uint64_t data_start;
	uint64_t data_end;
	uint64_t trailer_end;
	bool is_pipe;
	bool has_trailer; /* a pipe's layout has none */
	bool unfinished;  /* perf never completed the header, or the file ends before its trailer */

	VEC(struct perf_event_entry) events;
	struct hashmap event_by_id;
	uint32_t features_read; /* a bit for each, since the last event came */
	struct perf_tracing tracing;
	VEC(struct build_id) build_ids;
	struct hashmap build_id_by_path;

	enum arch arch;
	str_id host;
	str_id release;
	str_id version;
	str_id cpu_model;
	str_id command_line;
	VEC(str_id) arguments; /* of the same */
	uint32_t cpus;
	uint64_t memory_bytes;
	uint64_t clock_ns; /* one moment on the samples' clock, and since 1970 */
	uint64_t clock_unix_ns;

	/* Only simpleperf writes these. */
	bool is_by_simpleperf;
	bool has_symbol_tables;
	struct buffer kallsyms;
	struct buffer joined_record; /* the parts so far */
};

/* Whether the store starts like a perf.data, of either byte order. */
bool perf_header_matches(const struct byte_store *store);
/* Reads all that is outside the stream of records. A pipe has nearly nothing there. */
MUST_USE struct error *perf_header_read(struct perf_header *header, const struct byte_store *store);
/* Where the first perf.data in the store ends. In a pipe's layout, nothing says so beforehand. */
uint64_t perf_header_measure(const struct byte_store *store);
/* Takes in one of perf's own records, if it describes the file. `record` starts at its header. */
void perf_header_apply(struct perf_header *header, struct cursor record);
void perf_header_add_id(struct perf_header *header, uint64_t id, uint32_t event);
void perf_header_deinit(struct perf_header *header);

/* The index of the event that wrote one of the kernel's records, or NO_ID. */
uint32_t perf_header_find_event(const struct perf_header *header, const void *record, size_t size);
/* Empty if the file has none for that path. */
struct build_id perf_header_build_id(const struct perf_header *header, const char *path);
/* Whether a file's ID is the recorded one, which perf cuts or pads to 20 bytes. */
bool perf_header_same_id(const struct build_id *recorded, const struct build_id *actual);
/* Whether this machine has the recorded host name and kernel release. */
bool perf_header_is_from_here(const struct perf_header *header);

static inline const char *perf_header_text(const struct perf_header *header, str_id id)
{
	return strpool_get(&header->strings, id);
}
