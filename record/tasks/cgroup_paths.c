#include "record/tasks/cgroup_paths.h"

#include "record/host/cgroups.h"
#include "record/host/system_file.h"

enum {
	MAX_CGROUPS = 16384,
	MAX_SEARCH_DEPTH = 16
};

void cgroup_paths_add(struct cgroup_paths *cgroups, uint64_t id, const char *path)
{
	if (cgroups->path_by_id.len >= MAX_CGROUPS)
		cgroup_paths_deinit(cgroups);
	hashmap_put(&cgroups->path_by_id, id, strpool_add(&cgroups->paths, path));
}

/* A cgroup's ID is its folder's inode number. Adds all those below `path`. */
static void add_all(struct cgroup_paths *cgroups, const char *path, int depth)
{
	const uint64_t id = system_file_inode(SYSTEM_CGROUP_ID, path);
	if (!id || cgroups->path_by_id.len >= MAX_CGROUPS - 1)
		return;
	cgroup_paths_add(cgroups, id, *path ? path : "/");
	AUTO_FOLDER struct folder names = system_file_list(SYSTEM_CGROUP_CHILDREN, path);
	for (size_t i = 0; i < names.len && depth < MAX_SEARCH_DEPTH; i++) {
		AUTO_FREE char *below = xasprintf("%s/%s", path, names.data[i]);
		add_all(cgroups, below, depth + 1);
	}
}

static void learn(struct cgroup_paths *cgroups, uint64_t id, uint64_t key, uint32_t tid)
{

	AUTO_FREE char *path = cgroups_read_path(tid);
	const bool can_check = id && system_file_inode(SYSTEM_CGROUP_ID, "");
	if (can_check && path && system_file_inode(SYSTEM_CGROUP_ID, path) != id)
		free(TAKE(path)); /* the thread has moved */
	/* Walking the whole tree is for the rare thread that has gone or moved, and done once. */
	if (!path && can_check && !cgroups->has_walked) {
		cgroups->has_walked = true;
		add_all(cgroups, "", 0);
	}
	if (path || (can_check && hashmap_get(&cgroups->path_by_id, key) == NO_ID))
		cgroup_paths_add(cgroups, key, path ?: "");
}

const char *cgroup_paths_find(struct cgroup_paths *cgroups, uint64_t id, uint32_t stand_in,
			      uint32_t tid)
{
	const uint64_t key = id ?: ~(uint64_t)stand_in;
	str_id path = hashmap_get(&cgroups->path_by_id, key);
	/* Another thread may tell what this one could not, but it is not asked at every sample. */
	const uint64_t asked = hashmap_key(key, tid);
	if (UNLIKELY(path == NO_ID) && hashmap_get(&cgroups->path_by_id, asked) == NO_ID) {
		learn(cgroups, id, key, tid);
		path = hashmap_get(&cgroups->path_by_id, key);
		if (path == NO_ID)
			cgroup_paths_add(cgroups, asked, "");
	}
	return path == NO_ID ? "" : strpool_get(&cgroups->paths, path);
}

void cgroup_paths_deinit(struct cgroup_paths *cgroups)
{

	strpool_deinit(&cgroups->paths);
	hashmap_deinit(&cgroups->path_by_id);
	cgroups->has_walked = false;
}
