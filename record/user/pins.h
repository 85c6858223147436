/*
 * Gets hold of each newly mapped file at once, on a thread of its own: by the time a sample needs
 * the file, its process may have ended and its container may be gone. Safe for any thread.
 */
#pragma once

#include "libcommon/base/error.h"
#include "libcommon/linux/perf_record.h"

struct pins;

MUST_USE struct error *pins_create(struct pins **ret);
void pins_destroy(struct pins *pins);

/*
 * What tells mapped files apart: the build ID and the path. Without a build ID, a file can be
 * rewritten under the same inode, so it is the inode and the moment of the record or the scan.
 */
uint64_t pins_key(const struct perf_mmap *mmap, uint64_t time_ns);
/* Asks for a pin unless the key has had one. Never blocks. */
void pins_request(struct pins *pins, uint64_t key, const struct perf_mmap *mmap);
/* The key's O_PATH descriptor, now the caller's, or -1. */
int pins_take(struct pins *pins, uint64_t key);
/* Drops the pin, and allows another for the key. */
void pins_forget(struct pins *pins, uint64_t key);
