/* Replays a .krec file. */
#pragma once

#include "format/reader.h"
#include "report/replay/builder.h"

/* Reads the whole of a reader that was just opened. */
MUST_USE struct error *krec_file_replay(struct builder *builder, struct reader *reader);
