#include "record/host/proc_access.h"

#include "libcommon/base/file.h"
#include "record/host/system_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/uio.h>

static bool has_root(uint32_t tid)
{
	AUTO_CLOSE int root = proc_open_link("/proc/%u/root", tid);
	return root >= 0;
}

uint32_t proc_find_live_thread(uint32_t pid)
{
	if (!pid || has_root(pid))
		return pid;
	AUTO_VEC u32_vec tids = { 0 };
	system_file_list_numbers(SYSTEM_THREADS, pid, &tids);
	vec_for_each(tid, &tids)
		if (has_root(*tid))
			return *tid;
	return pid;
}

void proc_read_maps(uint32_t tid, struct buffer *out)
{
	AUTO_FREE char *path = xasprintf("/proc/%u/maps", tid);
	error_discard(file_read(path, 64 * MIB, out));
}

size_t proc_read_memory(uint32_t tid, uint64_t runtime_addr, void *out, size_t size)
{
	const struct iovec local = { out, size },
			   remote = { (void *)(uintptr_t)runtime_addr, size };
	const ssize_t got = process_vm_readv((pid_t)tid, &local, 1, &remote, 1, 0);
	return got < 0 ? 0 : (size_t)got;
}

int proc_open_link(const char *path_format, ...)
{
	va_list args;
	va_start(args, path_format);
	AUTO_FREE char *path = xvasprintf(path_format, args);
	va_end(args);
	return open(path, O_PATH | O_CLOEXEC);
}

int proc_open_mapping(uint32_t pid, uint64_t start, uint64_t end)
{
	const int fd = proc_open_link("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid, start, end);
	if (fd >= 0 || errno != ENOENT)
		return fd;
	/* The mapping has been split or joined since. */
	AUTO_FOLDER struct folder ranges = folder_list("/proc/%u/map_files", pid);
	vec_for_each(range, &ranges) {
		char *dash;
		if (strtoull(*range, &dash, 16) <= start && *dash &&
		    start < strtoull(dash + 1, NULL, 16))
			return proc_open_link("/proc/%u/map_files/%s", pid, *range);
	}
	return -1;
}

/* One step at a time: openat2() would do this, but is newer than the oldest kernel served. */
int proc_open_beneath(int root_fd, const char *path)
{
	AUTO_FREE char *copy = xstrdup(path);
	int fd = root_fd < 0 ? -1 : fcntl(root_fd, F_DUPFD_CLOEXEC, 0);
	for (char *rest = copy, *step; fd >= 0 && (step = strsep(&rest, "/"));) {
		if (!*step)
			continue;
		AUTO_CLOSE int parent = fd;
		fd = strcmp(step, "..") ? openat(parent, step, O_PATH | O_NOFOLLOW | O_CLOEXEC)
					: -1;
	}
	return fd;
}

int proc_reopen_regular(int path_fd)
{
	struct stat status;
	if (fstat(path_fd, &status))
		return -1;
	if (!S_ISREG(status.st_mode)) {
		errno = ENOEXEC;
		return -1;
	}
	char path[32];
	snprintf(path, sizeof(path), "/proc/self/fd/%d", path_fd);
	/* Without O_NONBLOCK, the owner's lease on the file could hold the open for 45 s. */
	return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}
