/* What a CPU says of a memory access (PERF_SAMPLE_DATA_SRC), in the words that perf's users know.
 */
#pragma once

#include "libcommon/base/buffer.h"

enum source_aspect {
	SOURCE_OPERATION,
	SOURCE_LEVEL,
	SOURCE_SNOOP,
	SOURCE_TLB,
	SOURCE_LOCK,
	SOURCE_BLOCK,
	SOURCE_ASPECT_COUNT,
};

/* The name of the field that holds the aspect. */
const char *data_source_field(enum source_aspect aspect);
/* Appends a text such as "L1 hit", or "N/A". */
void data_source_put(struct buffer *out, uint64_t source, enum source_aspect aspect);
/* False for the value that software events have. */
bool data_source_is_known(uint64_t source);
