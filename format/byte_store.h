/* Bytes to read at any offset: a file, which may shrink meanwhile, or memory. */
#pragma once

#include "libcommon/base/error.h"

struct byte_store {
	int fd; /* negative for memory */
	const uint8_t *bytes;
	uint64_t size;
	uint64_t start; /* of a slice, in the file or the memory */
};

/* "-" is standard input. What cannot seek is first copied to a temporary file without a name. */
MUST_USE struct error *byte_store_open(const char *path, struct byte_store *ret);
/* An empty one in memory. Write to its descriptor, and then call byte_store_measure(). */
MUST_USE struct error *byte_store_create(struct byte_store *ret);
void byte_store_measure(struct byte_store *store);
/* Borrows the bytes. */
struct byte_store byte_store_from_memory(const void *bytes, size_t size);
/* As much of that range as there is. It borrows from the store, and is not to be closed. */
struct byte_store byte_store_slice(const struct byte_store *store, uint64_t offset, uint64_t size);
void byte_store_close(struct byte_store *store);
/* Whether exactly `size` bytes could be read. */
MUST_USE bool byte_store_read(const struct byte_store *store, uint64_t offset, void *out,
			      size_t size);

/* AUTO_BYTE_STORE struct byte_store store = { .fd = -1 }; */
#define AUTO_BYTE_STORE CLEANUP(byte_store_close)

/*
 * Copies it to the path, or to standard output for NULL. A regular file is replaced whole or not at
 * all. Returns 0 or an errno.
 */
MUST_USE int byte_store_save(const struct byte_store *store, const char *path);
