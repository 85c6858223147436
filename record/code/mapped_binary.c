#include "record/code/mapped_binary.h"

#include "libcommon/base/file.h"
#include "libcommon/base/text.h"
#include "libcommon/elf/container.h"
#include "libcommon/elf/sections.h"
#include "record/broker/mapped_files.h"
#include "record/sandbox/requests.h"

#include <elf.h>
#include <errno.h>
#include <unistd.h>

static bool fail(struct locate_job *job, const char *why)
{
	if (!job->failure && why)
		job->failure = xstrdup(why);
	return false;
}

static bool is_stuck(const struct locate_job *job, uint64_t device)
{
	for (size_t i = 0; i < job->stuck.count; i++)
		if (job->stuck.devices[i] == device)
			return true;
	return false;
}

/* A descriptor, or -1. */
static int open_route(struct locate_job *job, enum route route, uint64_t *ret_identity)
{
	struct file_request request = request_for_mapping(job->key, &job->mmap, route);
	request.mapped_unix_ns = job->mapped_unix_ns;
	job->device = 0; /* if the search hangs, that is not the last candidate's fault */
	uint64_t device;
	if (!request_find_file(&request, &device))
		return -1;
	job->device = device;
	if (is_stuck(job, device)) {
		job->is_stuck = true;
		fail(job, "its file system does not answer");
		return -1;
	}
	AUTO_FREE char *why = NULL;
	const int fd = request_open_file(&request, ret_identity, &why);
	fail(job, why);
	return fd;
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

static struct binary *open_member(struct locate_job *job, int fd)
{
	/* A JIT's memfd can be vast, and is mapped piece by piece. */
	if (text_starts_with(job->mmap.path, "/memfd:"))
		return NULL;
	struct binary *member = container_open_mapped(fd, job->mmap.file_offset);
	if (member)
		job->member_suffix = container_member_suffix(fd, binary_layout(member)->start);
	else
		job->is_not_elf = !starts_like_elf(fd);
	return member;
}

static bool try_route(struct locate_job *job, enum route route)
{
	uint64_t identity = 0;
	AUTO_CLOSE int fd = open_route(job, route, &identity);
	if (fd < 0)
		return false;
	const int copy = dup(fd);
	if (copy < 0)
		return fail(job, strerror(errno));
	const bool by_id = job->mmap.id.size;
	struct binary *binary = NULL;
	struct error *error = binary_open(copy, &binary);
	if (!error && by_id && !has_build_id(binary, &job->mmap.id)) {
		binary_destroy(binary);
		return fail(job, "it has been replaced");
	}
	const bool may_be_inside =
		error ? !by_id : !container_covers(binary, job->mmap.file_offset);
	struct binary *member = may_be_inside ? open_member(job, fd) : NULL;
	if (error && !member) {
		fail(job, error->message);
		return !error_discard(error);
	}
	error_destroy(error);
	if (member) {
		binary_destroy(binary);
		binary = member;
	}
	job->file_key =
		hashmap_hash_bytes(&identity, sizeof(identity), binary_layout(binary)->start);
	job->file_size = binary_layout(binary)->size;
	job->binary = binary;
	return true;
}

static struct binary *read_foreign_vdso(struct locate_job *job)
{
	const size_t size = MIN(job->mmap.end - job->mmap.start, MAPPED_FILES_MAX_VDSO_SIZE);
	AUTO_FREE uint8_t *bytes = xmalloc(size);
	size_t got = request_memory(job->mmap.pid, job->mmap.start, bytes, size);
	uint64_t identity;
	AUTO_CLOSE int copy = got ? -1 : open_route(job, ROUTE_PIN, &identity);
	if (copy >= 0 && file_read_at(copy, 0, bytes, size))
		got = size;
	struct binary *binary = NULL;
	job->file_key = hashmap_hash_bytes(bytes, got, 0);
	return error_discard(binary_open_memory(bytes, got, &binary)) ? NULL : binary;
}

void locate_run(void *argument)
{
	struct locate_job *job = argument;
	if (mapped_files_is_vdso(&job->mmap)) {
		job->binary = mapped_files_is_foreign_vdso(&job->mmap) ? read_foreign_vdso(job)
								       : binary_open_own_vdso();
		job->file_size = job->binary ? binary_layout(job->binary)->size : 0;
	} else if (!try_route(job, ROUTE_PIN) && !try_route(job, ROUTE_MAPPING) &&
		   !try_route(job, ROUTE_PROCESS_ROOT) && !try_route(job, ROUTE_OWN_ROOT)) {
		/* That the last route leads to another file is no news. */
		fail(job, "it is gone");
		try_route(job, ROUTE_PROGRAM);
	}
	fail(job, "its process has ended");
	job->is_over = true;
}

void locate_job_destroy(struct locate_job *job)
{
	free((char *)job->mmap.path);
	binary_destroy(job->binary);
	free(job->member_suffix);
	free(job->failure);
	free(job);
}
