/* Cgroups: finding one for -G, and the path of the one that a sample ran in. For the main thread.
 */
#pragma once

#include "libcommon/base/error.h"
#include "libcommon/base/strpool.h"

/* `name` is a folder, or a path below the hierarchy's root. */
MUST_USE struct error *cgroups_open(const char *name, int *ret_fd);

/* Whether the cgroup of this path is that of the descriptor, or lies below it. */
bool cgroups_holds(int cgroup_fd, const char *path);

/* All zeros is ready for use. */
struct cgroups {
	char *root;
	bool has_walked;
	struct strpool paths;
	struct hashmap path_by_id;
};

/* The kernel announced a new cgroup. */
void cgroups_add(struct cgroups *cgroups, uint64_t id, const char *path);
/*
 * The path of the cgroup that a thread was in, or "". Where samples carry no ID, pass 0 and a
 * `stand_in` that is the process's own. Borrowed until the next call.
 */
const char *cgroups_find(struct cgroups *cgroups, uint64_t id, uint32_t stand_in, uint32_t tid);
void cgroups_deinit(struct cgroups *cgroups);
