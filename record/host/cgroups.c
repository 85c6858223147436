#include "record/host/cgroups.h"

#include "record/host/system_file.h"

#include <fcntl.h>

struct error *cgroups_open(const char *name, int *ret_fd)
{
	AUTO_FREE char *below_root = xasprintf("%s/%s", system_file_cgroup_root(), name);
	const char *path = system_file_is_cgroup_folder(below_root) ? below_root : name;
	*ret_fd = system_file_is_cgroup_folder(path)
			  ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
			  : -1;
	if (*ret_fd < 0)
		return error_format(
			"-G: there is no cgroup \"%s\"; give its path as /proc/PID/cgroup "
			"shows it, or its folder",
			name);
	return NULL;
}

bool cgroups_holds(uint64_t id, const char *path)
{
	AUTO_FREE char *above = xasprintf("%s/", path);
	for (char *slash; (slash = strrchr(above, '/'));) {
		*slash = '\0';
		if (system_file_inode(SYSTEM_CGROUP_ID, above) == id)
			return true;
	}
	return false;
}

char *cgroups_read_path(uint32_t tid)
{

	AUTO_BUFFER struct buffer text = { 0 };
	if (!system_file_read(SYSTEM_CGROUP, tid, "", &text))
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
