/* C++ and Rust names as their authors wrote them. */
#pragma once

#include "libcommon/base/buffer.h"

/* Appends the name without parameters or hashes, or whole and raw if it does not demangle. */
void demangle_put(struct buffer *out, const char *raw_name);
