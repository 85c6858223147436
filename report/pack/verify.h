/* Checks every byte of a file, without naming or unwinding anything. */
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/base/progress.h"
#include "report/replay/input_file.h"

/* Appends a line for each fault, and one for each recording's verdict. Errors start with a name. */
MUST_USE struct error *verify_file(const struct input_file *file, struct progress *progress,
				   struct buffer *out, bool *ret_intact);
