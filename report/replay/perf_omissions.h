/* Says what a perf.data holds that krep does not show. */
#pragma once

#include "report/replay/builder.h"
#include "report/replay/perf_stream.h"

/* Adds a note, if there is anything. */
void perf_omissions_note(struct builder *builder, const struct perf_stream_result *result,
			 bool has_unread_data);
