#include "record/user/locate.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/file.h"
#include "libcommon/base/text.h"
#include "libcommon/elf/container.h"
#include "libcommon/elf/sections.h"
#include "record/user/pins.h"
#include "record/user/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#define IOCTL_GET_GENERATION _IOR('v', 1, long)
#define MAX_FUSE_COPY (64 * MIB)

enum route {
	ROUTE_PIN,	    /* that link, as it was when the file was mapped */
	ROUTE_MAPPING,	    /* the kernel's own link from the process to the file */
	ROUTE_PROCESS_ROOT, /* the path, as the process would resolve it */
	ROUTE_OWN_ROOT,
};

static bool fail(struct locate_job *job, const char *why)
{
	if (!job->failure)
		job->failure = xstrdup(why);
	return false;
}

/*
 * cp -p sets the modification time back, but nothing sets ctime back. That also moves with a rename
 * or an unlink, though, so it is not held against a file that is still mapped or has no name left.
 */
static bool is_unchanged(const struct locate_job *job, enum route route, const struct stat *status)
{
	const bool by_ctime = route != ROUTE_MAPPING && status->st_nlink;
	const uint64_t changed_ns = clock_to_ns(by_ctime ? status->st_ctim : status->st_mtim);
	return !job->mapped_unix_ns || changed_ns <= job->mapped_unix_ns ||
	       changed_ns > clock_read_ns(CLOCK_REALTIME);
}

static bool is_same_inode(const struct locate_job *job, enum route route, int fd,
			  const struct stat *status, const struct statfs *file_system)
{
	const struct perf_mmap *mmap = &job->mmap;
	/* An overlay gives its own numbers to stat, and may give those beneath it to perf. */
	if (route <= ROUTE_MAPPING && file_system->f_type == OVERLAYFS_SUPER_MAGIC)
		return (uint32_t)status->st_ino == (uint32_t)mmap->inode;
	if (status->st_ino != mmap->inode ||
	    (route == ROUTE_OWN_ROOT && status->st_dev != mmap->device))
		return false;
	long generation = 0;
	return !mmap->inode_generation || ioctl(fd, IOCTL_GET_GENERATION, &generation) ||
	       (uint32_t)generation == (uint32_t)mmap->inode_generation;
}

/* A build ID can be copied into any file, so it does not show that the process could read this one.
 */
static bool is_readable_to_process(const struct locate_job *job, const struct stat *status)
{
	struct proc_status process;
	return job->trusted || (status->st_mode & S_IROTH) ||
	       (proc_read_status(job->mmap.pid, &process) &&
		(!process.uid || process.uid == status->st_uid));
}

/* Even closing a file waits for a FUSE server, and nothing can interrupt that: do it now. */
static struct error *open_copy(int fd, struct binary **ret)
{
	AUTO_BUFFER struct buffer bytes = { 0 };
	struct error *error = file_read_fd(fd, MAX_FUSE_COPY, &bytes);
	close(fd);
	return error ?: binary_open_memory(bytes.data, bytes.len, ret);
}

static bool is_stuck(struct locate_job *job, int path_fd)
{
	struct statx cached;
	if (statx(path_fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &cached))
		return false;
	job->device = makedev(cached.stx_dev_major, cached.stx_dev_minor);
	for (size_t i = 0; i < job->stuck.count; i++)
		if (job->stuck.devices[i] == job->device)
			return true;
	return false;
}

static bool has_build_id(struct binary *binary, const struct build_id *id)
{
	struct object_info info = { 0 };
	binary_describe(binary, &info);
	return build_id_equal(&info.id, id);
}

static bool starts_like_elf(int fd)
{
	char magic[SELFMAG];
	return file_read_at(fd, 0, magic, SELFMAG) && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

/* A JIT's memfd can be vast, and is mapped piece by piece. */
static struct binary *open_member(struct locate_job *job, int path_fd)
{
	AUTO_CLOSE int fd =
		text_starts_with(job->mmap.path, "/memfd:") ? -1 : proc_reopen_regular(path_fd);
	struct binary *member = fd < 0 ? NULL : container_open_mapped(fd, job->mmap.file_offset);
	if (member)
		job->member_suffix = container_member_suffix(fd, binary_layout(member)->start);
	else
		job->is_not_elf = fd >= 0 && !starts_like_elf(fd);
	return member;
}

/* Closes `candidate`, an O_PATH descriptor or -1. */
static bool try_file(struct locate_job *job, enum route route, int candidate)
{
	AUTO_CLOSE int path_fd = candidate;
	if (path_fd < 0)
		return false;
	if (is_stuck(job, path_fd)) {
		job->is_stuck = true;
		return fail(job, "its file system does not answer");
	}
	AUTO_CLOSE int fd = proc_reopen_regular(path_fd);
	struct stat status;
	struct statfs file_system;
	if (fd < 0 || fstat(fd, &status) || fstatfs(fd, &file_system))
		return fail(job,
			    errno == ENOEXEC ? "it is not a regular file" : strerrordesc_np(errno));
	const bool by_id = job->mmap.id.size;
	if (!by_id && !(is_same_inode(job, route, fd, &status, &file_system) &&
			is_unchanged(job, route, &status)))
		return fail(job, "it has been replaced");
	if (by_id && route > ROUTE_MAPPING && !is_readable_to_process(job, &status))
		return fail(job, "the file now at that path is another user's");

	const bool copies =
		file_system.f_type == FUSE_SUPER_MAGIC && (size_t)status.st_size <= MAX_FUSE_COPY;
	struct binary *binary = NULL;
	struct error *error = copies ? open_copy(fd, &binary) : binary_open(fd, &binary);
	fd = -1;
	if (!error && by_id && !has_build_id(binary, &job->mmap.id)) {
		binary_destroy(binary);
		return fail(job, "it has been replaced");
	}
	const bool may_be_inside =
		error ? !by_id : !container_covers(binary, job->mmap.file_offset);
	struct binary *member = may_be_inside ? open_member(job, path_fd) : NULL;
	if (error && !member) {
		fail(job, error->message);
		return !error_discard(error);
	}
	error_destroy(error);
	if (member) {
		binary_destroy(binary);
		binary = member;
	}
	const uint64_t identity[] = { status.st_dev, status.st_ino, (uint64_t)status.st_size,
				      clock_to_ns(status.st_ctim), binary_layout(binary)->start };
	job->file_key = hashmap_hash_bytes(identity, sizeof(identity), 0);
	job->file_size = binary_layout(binary)->size;
	job->binary = binary;
	return true;
}

static bool try_path(struct locate_job *job, enum route route)
{
	job->device = 0; /* if the walk hangs, that is not the last candidate's fault */
	AUTO_CLOSE int root = route == ROUTE_OWN_ROOT
				      ? proc_open_link("/")
				      : proc_open_link("/proc/%u/root", job->mmap.pid);
	return try_file(job, route, proc_open_beneath(root, job->mmap.path));
}

/* Closes the descriptor. */
static void read_vdso(struct locate_job *job, int pinned_fd)
{
	const size_t size = MIN(job->mmap.end - job->mmap.start, PINS_MAX_VDSO_SIZE);
	AUTO_FREE uint8_t *bytes = xmalloc(size);
	size_t got =
		job->mmap.pid ? proc_read_memory(job->mmap.pid, job->mmap.start, bytes, size) : 0;
	if (!got && pinned_fd >= 0 && file_read_at(pinned_fd, 0, bytes, size))
		got = size;
	file_close(&pinned_fd);
	if (!pins_is_foreign_vdso(&job->mmap))
		got = proc_read_memory((uint32_t)getpid(), getauxval(AT_SYSINFO_EHDR), bytes, size)
			      ?: got;
	if (error_discard(binary_open_memory(bytes, got, &job->binary))) {
		job->binary = NULL;
		return;
	}
	job->file_key = hashmap_hash_bytes(bytes, got, 0);
	job->file_size = got;
}

void locate_run(void *argument)
{
	struct locate_job *job = argument;
	const uint32_t pid = job->mmap.pid = proc_find_live_thread(job->mmap.pid);
	const int pinned_fd = job->pinned_fd;
	job->pinned_fd = -1;
	if (pins_is_vdso(&job->mmap))
		read_vdso(job, pinned_fd);
	else if (!try_file(job, ROUTE_PIN, pinned_fd) &&
		 !(pid && try_file(job, ROUTE_MAPPING,
				   proc_open_mapping(pid, job->mmap.start, job->mmap.end))) &&
		 !(pid && try_path(job, ROUTE_PROCESS_ROOT)) && !try_path(job, ROUTE_OWN_ROOT)) {
		/* This link needs no privilege. That it leads to another file is no news. */
		fail(job, "it is gone");
		if (pid)
			try_file(job, ROUTE_MAPPING, proc_open_link("/proc/%u/exe", pid));
	}
	fail(job, "its process has ended");
	job->is_over = true;
}

void locate_job_destroy(struct locate_job *job)
{
	free((char *)job->mmap.path);
	file_close(&job->pinned_fd);
	binary_destroy(job->binary);
	free(job->member_suffix);
	free(job->failure);
	free(job);
}
