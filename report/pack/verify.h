/* Checks every byte of a file, without naming or unwinding anything. */
#pragma once

#include "format/source.h"
#include "libcommon/base/buffer.h"
#include "libcommon/base/progress.h"

/* Appends a line for each fault, and one for each recording's verdict. Errors start with `name`. */
MUST_USE struct error *verify_source(const char *name, const struct source *source,
				     struct progress *progress, struct buffer *out,
				     bool *ret_intact);
