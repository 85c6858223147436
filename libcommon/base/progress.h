/* One self-erasing status line on stderr, shown only on a terminal. For the main thread. */
#pragma once

#include "libcommon/base/compiler.h"

struct progress {
	bool enabled;
	bool shown;
	uint64_t next_ns;
};

/* Nothing is shown for the first 100 ms, nor ever if `wanted` is false. */
void progress_init(struct progress *progress, bool wanted);
/* Replaces the line, at most ten times a second. Both functions accept a NULL progress. */
PRINTF_LIKE(2, 3) void progress_update(struct progress *progress, const char *format, ...);
/* Erases the line. Call it before printing anything else. */
void progress_clear(struct progress *progress);
