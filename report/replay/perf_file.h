/* Replays a perf.data. */
#pragma once

#include "format/byte_store.h"
#include "report/replay/builder.h"

/* `folder` is the one that `perf record --kcore` made around the file, or NULL. */
MUST_USE struct error *perf_file_replay(struct builder *builder, const struct byte_store *store,
					const char *folder);
