/* Whole reads and writes of files, with short transfers and EINTR dealt with. */
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/base/error.h"

/* Closes *fd unless it is negative, and sets it to -1. */
void file_close(int *fd);
#define AUTO_CLOSE CLEANUP(file_close)

struct stat;
/* As fstat(), which the C library makes into a call that takes a path, and krec's worker may not.
 */
MUST_USE bool file_stat(int fd, struct stat *ret);

/* Opens a regular file for reading, and never a FIFO or a device. -1 otherwise. */
int file_open_regular(const char *path);

/* Appends what is left of the descriptor. More than max_size bytes is an error (EFBIG). */
MUST_USE struct error *file_read_fd(int fd, size_t max_size, struct buffer *out);
/* Likewise for a path, which the error names. */
MUST_USE struct error *file_read(const char *path, size_t max_size, struct buffer *out);
/* The first line of a small file such as a sysctl, or NULL. The caller frees it. */
MUST_USE PRINTF_LIKE(1, 2) char *file_read_line(const char *path_format, ...);
/* The number in such a file, or the fallback. */
int64_t file_read_int(const char *path, int64_t fallback);
/* What follows `key` on a line near the start of a file, without padding and quotes, or NULL. */
MUST_USE char *file_read_value(const char *path, const char *key);
/* Whether exactly `size` bytes could be read at the offset. */
MUST_USE bool file_read_at(int fd, uint64_t file_offset, void *out, size_t size);
/* Writes everything. Returns 0 or an errno. */
MUST_USE int file_write_all(int fd, const void *bytes, size_t size);
