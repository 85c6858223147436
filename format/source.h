/* Bytes to read at any offset: a file, which may shrink meanwhile, or memory. */
#pragma once

#include "libcommon/base/error.h"

struct source {
	int fd; /* negative for memory */
	const uint8_t *bytes;
	uint64_t size;
	uint64_t start; /* of a slice, in the file or the memory */
};

/* "-" is standard input. What cannot seek is first copied to a temporary file without a name. */
MUST_USE struct error *source_open(const char *path, struct source *ret);
/* Borrows the bytes. */
struct source source_from_memory(const void *bytes, size_t size);
/* As much of that range as there is. It borrows from the source, and is not to be closed. */
struct source source_slice(const struct source *source, uint64_t offset, uint64_t size);
void source_close(struct source *source);
/* Whether exactly `size` bytes could be read. */
MUST_USE bool source_read(const struct source *source, uint64_t offset, void *out, size_t size);

/* AUTO_SOURCE struct source source = { .fd = -1 }; */
#define AUTO_SOURCE CLEANUP(source_close)

/*
 * Copies it to the path, or to standard output for NULL. A regular file is replaced whole or not at
 * all. Returns 0 or an errno.
 */
MUST_USE int source_save(const struct source *source, const char *path);
