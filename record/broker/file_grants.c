#include "record/broker/file_grants.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/file.h"
#include "libcommon/linux/kernel_abi.h"
#include "libcommon/linux/proc_text.h"
#include "record/broker/protocol.h"
#include "record/host/proc.h"
#include "record/host/proc_access.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#ifndef STATX_TYPE /* musl before 1.2.5 */
#include <linux/stat.h>
#endif

#define IOCTL_GET_GENERATION _IOR('v', 1, long)
#define MAX_FUSE_COPY (64 * MIB)
#define MAX_SEARCH (2048 * MIB)

struct candidate {
	struct file_request request;
	struct listed_file listed;
	uint32_t tid; /* of the request's process, if that is a member and the route needs one */
	int path_fd;
};

static void candidate_deinit(struct candidate *candidate)
{
	listed_file_deinit(&candidate->listed);
	file_close(&candidate->path_fd);
}

/* For what was mapped before its process became a member, and for the data beside moved text. */
static void list_present_mapping(const struct grants *grants, const struct file_request *request)
{
	const uint32_t tid = members_find_thread(grants->members, request->pid);
	AUTO_BUFFER struct buffer text = { 0 };
	AUTO_BUFFER struct buffer path = { 0 };
	if (tid)
		proc_read_maps(tid, &text);
	struct cursor in = cursor_make(text.data, text.len);
	for (struct perf_mmap mmap; proc_text_next_mapping(&in, &path, &mmap);) {
		if (mapped_files_path_hash(mmap.path) != request->path_hash ||
		    (request->inode && (uint32_t)request->inode != (uint32_t)mmap.inode))
			continue;
		mmap.pid = mmap.tid = tid;
		mapped_files_add(grants->files, request->key, &mmap);
		return;
	}
}

static int open_beneath(int root_fd, const char *path)
{
	AUTO_CLOSE int root = root_fd;
	return path[0] == '/' ? proc_open_beneath(root, path) : -1;
}

static int follow_route(const struct grants *grants, struct candidate *candidate)
{
	const struct file_request *request = &candidate->request;
	const char *path = candidate->listed.mmap.path;
	if (request->route == ROUTE_PIN)
		return fcntl(candidate->listed.pin, F_DUPFD_CLOEXEC, 0);
	if (request->route == ROUTE_OWN_ROOT)
		return open_beneath(proc_open_link("/"), path);
	const uint32_t tid = candidate->tid = members_find_thread(grants->members, request->pid);
	if (!tid)
		return -1;
	if (request->route == ROUTE_MAPPING)
		return proc_open_mapping(tid, request->start, request->end);
	if (request->route == ROUTE_PROGRAM)
		return proc_open_link("/proc/%u/exe", tid);
	return open_beneath(proc_open_link("/proc/%u/root", tid), path);
}

/* Returns 0 or an errno. Call candidate_deinit() either way. */
static int find_candidate(const struct grants *grants, const struct message *request,
			  struct candidate *ret)
{
	*ret = (struct candidate){ .listed.pin = -1, .path_fd = -1 };
	if (!message_read(request, &ret->request, sizeof(ret->request)) ||
	    ret->request.route >= ROUTE_COUNT)
		return EINVAL;
	ret->listed = mapped_files_get(grants->files, ret->request.key);
	if (!ret->listed.mmap.path) {
		list_present_mapping(grants, &ret->request);
		ret->listed = mapped_files_get(grants->files, ret->request.key);
	}
	if (!ret->listed.mmap.path)
		return EACCES;
	ret->path_fd = follow_route(grants, ret);
	return ret->path_fd < 0 ? ENOENT : 0;
}

int file_grants_find(const struct grants *grants, const struct message *request,
		     struct message *reply)
{
	CLEANUP(candidate_deinit) struct candidate candidate;
	const int errnum = find_candidate(grants, request, &candidate);
	struct statx cached;
	if (!errnum && !syscall(SYS_statx, candidate.path_fd, "",
				AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &cached))
		reply->value = makedev(cached.stx_dev_major, cached.stx_dev_minor);
	return errnum;
}

static bool is_by_path(const struct candidate *candidate)
{
	return candidate->request.route >= ROUTE_PROCESS_ROOT;
}

/*
 * cp -p sets the modification time back, but nothing sets ctime back. That also moves with a rename
 * or an unlink, though, so it is not held against a file that is still mapped or has no name left.
 */
static bool is_unchanged(const struct candidate *candidate, const struct stat *status)
{
	const struct file_request *request = &candidate->request;
	const bool by_ctime =
		(request->route == ROUTE_PIN || is_by_path(candidate)) && status->st_nlink;
	const uint64_t changed_ns = clock_to_ns(by_ctime ? status->st_ctim : status->st_mtim);
	return !request->mapped_unix_ns || changed_ns <= request->mapped_unix_ns ||
	       changed_ns > clock_read_ns(CLOCK_REALTIME);
}

static bool is_same_inode(const struct candidate *candidate, int fd, const struct stat *status,
			  const struct statfs *file_system)
{
	const struct perf_mmap *mmap = &candidate->listed.mmap;
	/* An overlay gives its own numbers to stat, and may give those beneath it to perf. */
	if (!is_by_path(candidate) && file_system->f_type == OVERLAYFS_SUPER_MAGIC)
		return (uint32_t)status->st_ino == (uint32_t)mmap->inode;
	if (status->st_ino != mmap->inode ||
	    (candidate->request.route == ROUTE_OWN_ROOT && status->st_dev != mmap->device))
		return false;
	long generation = 0;
	return !mmap->inode_generation || ioctl(fd, IOCTL_GET_GENERATION, &generation) ||
	       (uint32_t)generation == (uint32_t)mmap->inode_generation;
}

static bool is_readable_to_process(const struct grants *grants, const struct candidate *candidate,
				   const struct stat *status)
{
	struct proc_status process;
	return grants->trusts_target || (status->st_mode & S_IROTH) ||
	       (candidate->tid && proc_read_status(candidate->tid, &process) &&
		(!process.uid || process.uid == status->st_uid));
}

/* A core dump is an ELF file too, and so is /proc/kcore. */
static bool is_program_or_library(int fd)
{
	Elf32_Ehdr header;
	return file_read_at(fd, 0, &header, sizeof(header)) &&
	       memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
	       (header.e_type == ET_EXEC || header.e_type == ET_DYN);
}

/* Searches for the note's bytes, which takes no parsing. They are nearly always at the start. */
static bool holds_build_id(int fd, uint64_t file_size, const struct build_id *id)
{
	AUTO_BUFFER struct buffer note = { 0 };
	buffer_put(&note, &(Elf32_Nhdr){ sizeof("GNU"), id->size, NT_GNU_BUILD_ID },
		   sizeof(Elf32_Nhdr));
	buffer_put_string(&note, "GNU");
	buffer_put(&note, id->bytes, id->size);
	uint8_t bytes[16 * KIB];
	for (uint64_t at = 0; at < MIN(file_size, MAX_SEARCH); at += sizeof(bytes) - note.len) {
		const size_t size = MIN(file_size - at, sizeof(bytes));
		if (!file_read_at(fd, at, bytes, size))
			return false;
		if (memmem(bytes, size, note.data, note.len))
			return true;
	}
	return false;
}

/*
 * A process chooses the path of what it maps, and can give that any build ID or inode number. So
 * by path, only the same inode on the same device is surely its file. A match in less is taken for
 * a public file, or for a binary that the process seems able to read.
 */
static const char *find_objection(const struct grants *grants, const struct candidate *candidate,
				  int fd, const struct stat *status,
				  const struct statfs *file_system)
{
	static const char replaced[] = "it has been replaced";
	const struct perf_mmap *mmap = &candidate->listed.mmap;
	if (mapped_files_is_vdso(mmap) && candidate->request.route == ROUTE_PIN)
		return NULL;
	if (!mmap->id.size &&
	    !(is_same_inode(candidate, fd, status, file_system) && is_unchanged(candidate, status)))
		return replaced;
	if (!is_by_path(candidate) ||
	    (!mmap->id.size && (status->st_dev == mmap->device || status->st_mode & S_IROTH)))
		return NULL;
	if (!is_readable_to_process(grants, candidate, status))
		return "the file now at that path is another user's";
	return is_program_or_library(fd) &&
			       (!mmap->id.size ||
				holds_build_id(fd, (uint64_t)status->st_size, &mmap->id))
		       ? NULL
		       : replaced;
}

/* Even closing a file waits for a FUSE server, and nothing can interrupt that: do it now. */
static int grant_copy(int fd, struct message *reply)
{
	AUTO_BUFFER struct buffer bytes = { 0 };
	return message_put_error(reply, file_read_fd(fd, MAX_FUSE_COPY, &bytes)) ?: message_put_fd(reply, memfd_create("copy", MFD_CLOEXEC)) ?: file_write_all(reply->fd, bytes.data, bytes.len);
}

static int refuse(struct message *reply, const char *why)
{
	buffer_put_text(&reply->payload, why);
	return EACCES;
}

int file_grants_open(const struct grants *grants, const struct message *request,
		     struct message *reply)
{
	CLEANUP(candidate_deinit) struct candidate candidate;
	const int errnum = find_candidate(grants, request, &candidate);
	if (errnum)
		return errnum;
	AUTO_CLOSE int fd = proc_reopen_regular(candidate.path_fd);
	struct stat status;
	struct statfs file_system;
	if (fd < 0 || fstat(fd, &status) || fstatfs(fd, &file_system))
		return refuse(reply,
			      errno == ENOEXEC ? "it is not a regular file" : strerror(errno));
	const char *objection = find_objection(grants, &candidate, fd, &status, &file_system);
	if (objection)
		return refuse(reply, objection);
	const uint64_t identity[] = { status.st_dev, status.st_ino, (uint64_t)status.st_size,
				      clock_to_ns(status.st_ctim) };
	reply->value = hashmap_hash_bytes(identity, sizeof(identity), 0);
	if (file_system.f_type == FUSE_SUPER_MAGIC && (size_t)status.st_size <= MAX_FUSE_COPY)
		return grant_copy(fd, reply);
	message_put_fd(reply, fd);
	fd = -1;
	return 0;
}
