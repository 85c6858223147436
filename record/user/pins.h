/*
 * Gets hold of each newly mapped file at once, on a thread of its own: by the time a sample needs
 * the file, its process may have ended and its container may be gone. Safe for any thread.
 */
#pragma once

#include "libcommon/base/error.h"
#include "libcommon/linux/perf_record.h"

#include <string.h>

#define PINS_MAX_VDSO_SIZE MIB

struct pins;

static inline bool pins_is_vdso(const struct perf_mmap *mmap)
{
	return strcmp(mmap->path, "[vdso]") == 0;
}

/* krec's own vdso serves for its own ABI. A 32-bit process has another, below 4 GB. */
static inline bool pins_is_foreign_vdso(const struct perf_mmap *mmap)
{
	return mmap->start <= UINT32_MAX && pins_is_vdso(mmap);
}

MUST_USE struct error *pins_create(struct pins **ret);
void pins_destroy(struct pins *pins);

/*
 * What tells mapped files apart: the build ID and the path. Without a build ID, a file can be
 * rewritten under the same inode, so it is the inode and the moment of the record or the scan.
 */
uint64_t pins_key(const struct perf_mmap *mmap, uint64_t time_ns);
/* Asks for a pin unless the key has had one. Never blocks. */
void pins_request(struct pins *pins, uint64_t key, const struct perf_mmap *mmap);
/* The key's descriptor, now the caller's, or -1. It is O_PATH, except for a vdso's copy. */
int pins_take(struct pins *pins, uint64_t key);
/* Drops the pin, and allows another for the key. */
void pins_forget(struct pins *pins, uint64_t key);
