#include "libcommon/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

void file_close(int *fd)
{
	const int saved = errno;
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

bool file_stat(int fd, struct stat *ret)
{
	*ret = (struct stat){ 0 };
	return syscall(SYS_fstat, fd, ret) == 0;
}

struct error *file_read_fd(int fd, size_t max_size, struct buffer *out)
{
	for (const size_t start = out->len;;) {
		vec_reserve(out, out->len + 4 * KIB);
		const ssize_t got = read(fd, out->data + out->len, out->cap - out->len);
		if (got == 0)
			return NULL;
		if (got < 0 && errno != EINTR)
			return error_errno(errno, "cannot read");
		out->len += got < 0 ? 0 : (size_t)got;
		if (out->len - start > max_size)
			return error_errno(EFBIG, "more than %zu bytes", max_size);
	}
}

struct error *file_read(const char *path, size_t max_size, struct buffer *out)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return error_errno(errno, "%s", path);
	struct error *error = file_read_fd(fd, max_size, out);
	return error ? error_prefix(error, "%s", path) : NULL;
}

char *file_read_line(const char *path_format, ...)
{
	va_list args;
	va_start(args, path_format);
	AUTO_FREE char *path = xvasprintf(path_format, args);
	va_end(args);
	AUTO_BUFFER struct buffer contents = { 0 };
	if (error_discard(file_read(path, 64 * KIB, &contents)))
		return NULL;
	const char *text = buffer_text(&contents);
	return xstrndup(text, strcspn(text, "\n"));
}

int64_t file_read_int(const char *path, int64_t fallback)
{
	AUTO_FREE char *line = file_read_line("%s", path);
	if (!line)
		return fallback;
	char *end;
	const int64_t value = strtoll(line, &end, 0);
	return end == line ? fallback : value;
}

bool file_read_at(int fd, uint64_t file_offset, void *out, size_t size)
{
	for (size_t done = 0; done < size;) {
		const ssize_t got =
			pread(fd, (uint8_t *)out + done, size - done, (off_t)(file_offset + done));
		if (got == 0 || (got < 0 && errno != EINTR))
			return false;
		done += got < 0 ? 0 : (size_t)got;
	}
	return true;
}

int file_write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		const ssize_t put = write(fd, (const uint8_t *)bytes + done, size - done);
		if (put < 0 && errno != EINTR)
			return errno;
		done += put < 0 ? 0 : (size_t)put;
	}
	return 0;
}

int file_open_regular(const char *path)
{
	/* Merely opening a device can have effects, so it is looked at before as well as after. */
	struct stat status;
	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return -1;
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd >= 0 && (fstat(fd, &status) || !S_ISREG(status.st_mode)))
		file_close(&fd);
	return fd;
}

char *file_read_value(const char *path, const char *key)
{
	char start[4 * KIB];
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	const ssize_t got = fd < 0 ? 0 : read(fd, start, sizeof(start) - 1);
	start[MAX(got, 0)] = '\0';
	for (const char *at = start; (at = strstr(at, key)); at++) {
		if (at == start || at[-1] == '\n') {
			at += strlen(key);
			at += strspn(at, " \t:=\"");
			return xstrndup(at, strcspn(at, "\"\n"));
		}
	}
	return NULL;
}
