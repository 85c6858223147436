/* The path of the cgroup that a sample ran in. For the main thread. */
#pragma once

#include "libcommon/base/strpool.h"

/* All zeros is ready for use. */
struct cgroup_paths {

	bool has_walked;
	struct strpool paths;
	struct hashmap path_by_id;
};

/* The kernel announced a new cgroup. */
void cgroup_paths_add(struct cgroup_paths *cgroups, uint64_t id, const char *path);
/*
 * The path of the cgroup that a thread was in, or "". Where samples carry no ID, pass 0 and a
 * `stand_in` that is the process's own. Borrowed until the next call.
 */
const char *cgroup_paths_find(struct cgroup_paths *cgroups, uint64_t id, uint32_t stand_in,
			      uint32_t tid);
void cgroup_paths_deinit(struct cgroup_paths *cgroups);
