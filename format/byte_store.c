#include "format/byte_store.h"

#include "libcommon/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static struct error *copy_stream(int fd, struct byte_store *ret)
{
	const char *folder = getenv("TMPDIR") ?: "/tmp";
	AUTO_CLOSE int copy = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	if (copy < 0)
		copy = memfd_create("recording", MFD_CLOEXEC);
	if (copy < 0)
		return error_errno(errno, "cannot make a temporary copy");
	AUTO_FREE uint8_t *block = xmalloc(MIB);
	uint64_t size = 0;
	for (ssize_t got; (got = read(fd, block, MIB));) {
		if (got < 0 && errno == EINTR)
			continue;
		if (got < 0)
			return error_errno(errno, "cannot read");
		const int errnum = file_write_all(copy, block, (size_t)got);
		if (errnum)
			return error_errno(errnum, "cannot copy it to %s (set TMPDIR)", folder);
		size += (size_t)got;
	}
	*ret = (struct byte_store){ .fd = copy, .size = size };
	copy = -1;
	return NULL;
}

struct error *byte_store_open(const char *path, struct byte_store *ret)
{
	AUTO_CLOSE int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
						   : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	struct stat status;
	if (fd < 0 || fstat(fd, &status) < 0)
		return error_errno(errno, "cannot open");
	if (S_ISDIR(status.st_mode))
		return error_errno(EISDIR, "not a recording");
	if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))
		return error_format("%s, not a recording", isatty(fd) ? "a terminal" : "a device");
	if (!S_ISREG(status.st_mode))
		return copy_stream(fd, ret);
	*ret = (struct byte_store){ .fd = fd, .size = (uint64_t)status.st_size };
	fd = -1;
	return NULL;
}

struct error *byte_store_create(struct byte_store *ret)
{
	*ret = (struct byte_store){ .fd = memfd_create("recording", MFD_CLOEXEC) };
	return ret->fd < 0 ? error_errno(errno, "cannot make a file in memory") : NULL;
}

void byte_store_measure(struct byte_store *store)
{
	store->size = (uint64_t)MAX(lseek(store->fd, 0, SEEK_END), 0);
}

struct byte_store byte_store_from_memory(const void *bytes, size_t size)
{
	return (struct byte_store){ .fd = -1, .bytes = bytes, .size = size };
}

struct byte_store byte_store_slice(const struct byte_store *store, uint64_t offset, uint64_t size)
{
	offset = MIN(offset, store->size);
	return (struct byte_store){ store->fd, store->bytes, MIN(size, store->size - offset),
				    store->start + offset };
}

void byte_store_close(struct byte_store *store)
{
	file_close(&store->fd);
}

bool byte_store_read(const struct byte_store *store, uint64_t offset, void *out, size_t size)
{
	if (offset > store->size || size > store->size - offset)
		return false;
	if (store->fd >= 0)
		return file_read_at(store->fd, store->start + offset, out, size);
	if (size)
		memcpy(out, store->bytes + store->start + offset, size);
	return true;
}

/* Returns 0 or an errno. */
static int copy_out(const struct byte_store *store, int fd)
{
	AUTO_FREE uint8_t *block = xmalloc(MIB);
	int errnum = 0;
	for (uint64_t at = 0; at < store->size && !errnum; at += MIB) {
		const size_t size = (size_t)MIN(store->size - at, MIB);
		errnum = byte_store_read(store, at, block, size) ? file_write_all(fd, block, size)
								 : EIO;
	}
	return errnum;
}

int byte_store_save(const struct byte_store *store, const char *path)
{
	struct stat status;
	if (!path)
		return copy_out(store, STDOUT_FILENO);
	if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
		AUTO_CLOSE int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOCTTY);
		return fd < 0 ? errno : copy_out(store, fd);
	}
	AUTO_FREE char *draft = xasprintf("%s.XXXXXX", path);
	const int fd = mkostemp(draft, O_CLOEXEC);
	if (fd < 0)
		return errno;
	int errnum = copy_out(store, fd);
	if ((close(fd) < 0 || (!errnum && rename(draft, path) < 0)) && !errnum)
		errnum = errno;
	if (errnum)
		unlink(draft);
	return errnum;
}
