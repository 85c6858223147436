#include "record/user/proc.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/file.h"
#include "libcommon/linux/lines.h"
#include "record/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

bool proc_is_ours(void)
{
	char self[16] = { 0 };
	return readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	       strtol(self, NULL, 10) == getpid();
}

/* Through task/, where the kernel does not add up all the threads. */
static bool read_task_file(uint32_t tid, const char *name, struct buffer *out)
{
	AUTO_FREE char *path = xasprintf("/proc/%u/task/%u/%s", tid, tid, name);
	return !error_discard(file_read(path, 64 * MIB, out));
}

static uint32_t last_number(struct cursor *line)
{
	uint64_t value = 0;
	while (lines_rest(line).len)
		value = lines_number(line, 10);
	return (uint32_t)value;
}

bool proc_read_status(uint32_t tid, struct proc_status *ret)
{
	AUTO_BUFFER struct buffer text = { 0 };
	*ret = (struct proc_status){ 0 };
	if (!read_task_file(tid, "status", &text))
		return false;
	struct cursor in = cursor_make(text.data, text.len);
	for (struct cursor line; lines_next(&in, &line);) {
		const struct span key = lines_word(&line);
		if (span_equals(key, "State:") && lines_rest(&line).len)
			ret->state = (char)cursor_u8(&line);
		else if (span_equals(key, "Tgid:"))
			ret->pid = ret->namespace_pid = last_number(&line);
		else if (span_equals(key, "PPid:"))
			ret->parent_pid = last_number(&line);
		else if (span_equals(key, "NStgid:"))
			ret->namespace_pid = last_number(&line);
		else if (span_equals(key, "Uid:"))
			ret->uid = last_number(&line);
		else if (span_equals(key, "Threads:"))
			ret->threads = last_number(&line);
		else if (span_equals(key, "VmSize:"))
			ret->has_memory = true;
	}
	return ret->pid != 0;
}

bool proc_read_comm(uint32_t tid, char comm[TASK_COMM_SIZE])
{
	AUTO_BUFFER struct buffer text = { 0 };
	if (!read_task_file(tid, "comm", &text) || !text.len)
		return false;
	text.len = MIN(text.len, (size_t)TASK_COMM_SIZE) - 1;
	memcpy(comm, buffer_text(&text), text.len + 1);
	return true;
}

bool proc_read_stat(uint32_t pid, struct proc_stat *ret)
{
	enum {
		FIELD_AFTER_COMM = 3,
		FIELD_START_TIME = 22,
		FIELD_CODE_START = 26
	};
	AUTO_BUFFER struct buffer text = { 0 };
	const char *rest =
		read_task_file(pid, "stat", &text) ? strrchr(buffer_text(&text), ')') : NULL;
	if (!rest)
		return false;
	struct cursor line = cursor_make(rest + 1, strlen(rest + 1));
	for (int field = FIELD_AFTER_COMM; field < FIELD_START_TIME; field++)
		lines_word(&line);
	const uint64_t boot_ns =
		lines_number(&line, 10) * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
	ret->start_unix_ns =
		clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME) + boot_ns;
	for (int field = FIELD_START_TIME + 1; field < FIELD_CODE_START; field++)
		lines_word(&line);
	ret->code_start = lines_number(&line, 10);
	ret->code_end = lines_number(&line, 10);
	return !line.failed;
}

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
	folder_list_numbers(&tids, "/proc/%u/task", pid);
	vec_for_each(tid, &tids)
		if (has_root(*tid))
			return *tid;
	return pid;
}

void proc_read_maps(uint32_t pid, struct buffer *out)
{
	read_task_file(pid, "maps", out);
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
