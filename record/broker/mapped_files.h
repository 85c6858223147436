/*
 * The broker's list of the files that sampled processes have mapped, which are the only ones that
 * the worker may ask for. A thread of its own pins each new one at once, by a descriptor: when a
 * sample needs the file, its process may have ended and its container may be gone. Safe for any
 * thread, and nothing here blocks.
 */
#pragma once

#include "libcommon/base/error.h"
#include "libcommon/linux/perf_record.h"

#include <string.h>

#define MAPPED_FILES_MAX_VDSO_SIZE MIB

static inline bool mapped_files_is_vdso(const struct perf_mmap *mmap)
{
	return strcmp(mmap->path, "[vdso]") == 0;
}

/* krec's own vdso serves for its own ABI. A 32-bit process has another, below 4 GB. */
static inline bool mapped_files_is_foreign_vdso(const struct perf_mmap *mmap)
{
	return mmap->start <= UINT32_MAX && mapped_files_is_vdso(mmap);
}

/*
 * What tells mapped files apart, for the broker and the worker alike: the build ID and the path.
 * Without a build ID, a file can be rewritten under the same inode, so it is the inode and the
 * moment of the record or the scan.
 */
uint64_t mapped_files_key(const struct perf_mmap *mmap, uint64_t time_ns);
/* Leaves out the mark of a deleted file. */
uint64_t mapped_files_path_hash(const char *path);

struct mapped_files;

MUST_USE struct error *mapped_files_create(struct mapped_files **ret);
void mapped_files_destroy(struct mapped_files *files);

/* Adds a member's mapping, if a file lies behind it. Returns whether that is new. */
bool mapped_files_add(struct mapped_files *files, uint64_t key, const struct perf_mmap *mmap);
/* Forgets the files that were last mapped before that time, but for these. */
void mapped_files_keep(struct mapped_files *files, const uint64_t *keys, size_t count,
		       uint64_t before_ns);

struct listed_file {
	struct perf_mmap mmap; /* its path is owned, and lacks the mark of a deleted file */
	int pin;	       /* O_PATH, except for a vdso's copy; or -1 */
};

/* A copy of the entry. Its path is NULL if there is none. */
struct listed_file mapped_files_get(struct mapped_files *files, uint64_t key);
void listed_file_deinit(struct listed_file *file);
