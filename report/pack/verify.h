/* Checks every byte of a file, without naming or unwinding anything. */
#pragma once

#include "format/byte_store.h"
#include "libcommon/base/buffer.h"
#include "libcommon/base/progress.h"

/* Appends a line for each fault, and one for each recording's verdict. Errors start with `name`. */
MUST_USE struct error *verify_file(const char *name, const struct byte_store *store,
				   struct progress *progress, struct buffer *out, bool *ret_intact);
