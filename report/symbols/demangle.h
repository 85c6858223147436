/* C++ and Rust names as their authors wrote them. */
#pragma once

#include "libcommon/base/buffer.h"

/*
 * Appends the name without parameters or hashes, or whole and raw if it does not demangle. Returns
 * the work that it took, in bytes.
 */
size_t demangle_put(struct buffer *out, const char *raw_name);
/* For a name that may stand on every line of a listing: a very long one is cut, with "...". */
void demangle_put_short(struct buffer *out, const char *raw_name);
