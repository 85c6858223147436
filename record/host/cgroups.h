/* Cgroups: the one of -G, and the one that a thread is in. */
#pragma once

#include "libcommon/base/error.h"

/* `name` is a folder, or a path below the hierarchy's root. */
MUST_USE struct error *cgroups_open(const char *name, int *ret_fd);
/* Whether the cgroup of this path is that of the ID, or lies below it. */
bool cgroups_holds(uint64_t id, const char *path);
/* The thread's now: "" if no hierarchy was ever mounted, NULL if it has gone. The caller frees it.
 */
char *cgroups_read_path(uint32_t tid);
