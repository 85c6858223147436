#include "record/user/cgroups.h"

#include "libcommon/base/file.h"
#include "record/folder.h"
#include "record/machine.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

enum {
	MAX_CGROUPS = 16384,
	MAX_SEARCH_DEPTH = 16
};

static bool is_cgroup_folder(const char *path)
{
	struct statfs status;
	return !statfs(path, &status) &&
	       (status.f_type == CGROUP2_SUPER_MAGIC || status.f_type == CGROUP_SUPER_MAGIC);
}

/* The hierarchy that has the perf_event controller. */
static const char *find_root(void)
{
	static const char *const usual[] = { "/sys/fs/cgroup", "/sys/fs/cgroup/perf_event",
					     "/sys/fs/cgroup/unified" };
	for (size_t i = 0; i < ARRAY_SIZE(usual); i++)
		if (is_cgroup_folder(usual[i]))
			return usual[i];
	return "";
}

struct error *cgroups_open(const char *name, int *ret_fd)
{
	AUTO_FREE char *below_root = xasprintf("%s/%s", find_root(), name);
	const char *path = is_cgroup_folder(below_root) ? below_root : name;
	*ret_fd = is_cgroup_folder(path) ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
	if (*ret_fd < 0)
		return error_format(
			"-G: there is no cgroup \"%s\"; give its path as /proc/PID/cgroup "
			"shows it, or its folder",
			name);
	return NULL;
}

bool cgroups_holds(int cgroup_fd, const char *path)
{
	const uint64_t wanted = machine_inode("/proc/self/fd/%d", cgroup_fd);
	AUTO_FREE char *above = xasprintf("%s/", path);
	for (char *slash; (slash = strrchr(above, '/'));) {
		*slash = '\0';
		if (machine_inode("%s%s", find_root(), above) == wanted)
			return true;
	}
	return false;
}

void cgroups_add(struct cgroups *cgroups, uint64_t id, const char *path)
{
	if (cgroups->path_by_id.len >= MAX_CGROUPS)
		cgroups_deinit(cgroups);
	hashmap_put(&cgroups->path_by_id, id, strpool_add(&cgroups->paths, path));
}

/* The thread's cgroup now: "" if no hierarchy was ever mounted, NULL if the thread has gone. */
static char *read_path(uint32_t tid)
{
	AUTO_FREE char *file = xasprintf("/proc/%u/task/%u/cgroup", tid, tid);
	AUTO_BUFFER struct buffer text = { 0 };
	if (error_discard(file_read(file, 64 * KIB, &text)))
		return NULL;
	const char *found = NULL;
	for (char *rest = buffer_text(&text), *line; (line = strsep(&rest, "\n"));) {
		strsep(&line, ":");
		const char *controllers = strsep(&line, ":");
		if (line && (strstr(controllers, "perf_event") || (!*controllers && !found)))
			found = line;
	}
	return xstrdup(found ?: "");
}

/* A cgroup's ID is its folder's inode number. Adds all those below `path`. */
static void add_all(struct cgroups *cgroups, const char *path, int depth)
{
	const uint64_t id = machine_inode("%s%s/.", cgroups->root, path);
	if (!id || cgroups->path_by_id.len >= MAX_CGROUPS - 1)
		return;
	cgroups_add(cgroups, id, *path ? path : "/");
	AUTO_FOLDER struct folder names = folder_list("%s%s", cgroups->root, path);
	for (size_t i = 0; i < names.len && depth < MAX_SEARCH_DEPTH; i++) {
		AUTO_FREE char *below = xasprintf("%s/%s", path, names.data[i]);
		add_all(cgroups, below, depth + 1);
	}
}

static void learn(struct cgroups *cgroups, uint64_t id, uint64_t key, uint32_t tid)
{
	cgroups->root = cgroups->root ?: xstrdup(find_root());
	AUTO_FREE char *path = read_path(tid);
	const bool can_check = id && *cgroups->root;
	if (can_check && path && machine_inode("%s%s", cgroups->root, path) != id)
		free(TAKE(path)); /* the thread has moved */
	/* Walking the whole tree is for the rare thread that has gone or moved, and done once. */
	if (!path && can_check && !cgroups->has_walked) {
		cgroups->has_walked = true;
		add_all(cgroups, "", 0);
	}
	if (path || (can_check && hashmap_get(&cgroups->path_by_id, key) == NO_ID))
		cgroups_add(cgroups, key, path ?: "");
}

const char *cgroups_find(struct cgroups *cgroups, uint64_t id, uint32_t stand_in, uint32_t tid)
{
	const uint64_t key = id ?: ~(uint64_t)stand_in;
	str_id path = hashmap_get(&cgroups->path_by_id, key);
	/* Another thread may tell what this one could not, but it is not asked at every sample. */
	const uint64_t asked = hashmap_key(key, tid);
	if (UNLIKELY(path == NO_ID) && hashmap_get(&cgroups->path_by_id, asked) == NO_ID) {
		learn(cgroups, id, key, tid);
		path = hashmap_get(&cgroups->path_by_id, key);
		if (path == NO_ID)
			cgroups_add(cgroups, asked, "");
	}
	return path == NO_ID ? "" : strpool_get(&cgroups->paths, path);
}

void cgroups_deinit(struct cgroups *cgroups)
{
	free(TAKE(cgroups->root));
	strpool_deinit(&cgroups->paths);
	hashmap_deinit(&cgroups->path_by_id);
	cgroups->has_walked = false;
}
