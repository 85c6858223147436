/* The binary that a probe's PATH stands for. */
#pragma once

#include "libcommon/base/error.h"

/*
 * Opens a regular file. A name without a slash is looked for in the current folder, on $PATH, and
 * then among the libraries, where libc stands for libc.so.6.
 */
MUST_USE struct error *probe_path_open(const char *name, int *ret_fd);
