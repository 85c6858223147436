/*
 * The files that processes have mapped, and the object behind each. A file is opened when a sample
 * first needs it, and each binary is loaded once for all processes. For the main thread.
 */
#pragma once

#include "libcommon/linux/tasks.h"
#include "record/broker/mapped_files.h"
#include "record/code/mapped_binary.h"
#include "record/code/objects.h"
#include "record/host/notes.h"
#include "record/sandbox/hang_guard.h"

struct mapped_file {
	uint64_t key;
	struct perf_mmap mmap; /* as first seen; the path is owned, and NULL in a free slot */
	uint64_t mapped_ns;    /* 0 if it was found in /proc */
	struct object *object; /* NULL until a sample needs it */
	/* The part of the file that the object is. Other parts have entries of their own. */
	uint64_t part_start, part_size;
	uint32_t whole;	     /* for such an entry, the ID of the first, else NO_ID */
	bool holds_jit_code; /* a memfd that shows no sign of being an ELF file */
	uint32_t failed_pid; /* through which it could not be opened */
	uint32_t failures;
	bool is_stuck; /* its file system did not answer */
	bool is_mapped;
};

/* Set the first four members; the rest start as zeros. */
struct binary_cache {
	struct objects *objects;
	struct notes *notes;
	struct guard *guard;
	bool needs_symbols;

	VEC(struct mapped_file) files;
	u32_vec free_slots;
	struct hashmap file_by_key;
	struct hashmap serial_by_identity;
	VEC(struct locate_job *) abandoned;
};

/* The ID of a mapping's file, for mapping.object. mapped_ns is 0 for one found in /proc. */
uint32_t binary_cache_intern(struct binary_cache *cache, uint64_t key, const struct perf_mmap *mmap,
			     uint64_t mapped_ns);
/*
 * The object of a process's mapping, opened on first need. NULL if it holds JIT code. For a binary
 * inside another file, mapping->offset is made to count from the binary's start.
 */
struct object *binary_cache_resolve(struct binary_cache *cache, uint32_t pid,
				    struct mapping *mapping);
/* Likewise if the file is open already, and else NULL. It only reads the cache. */
const struct object *binary_cache_find_open(const struct binary_cache *cache,
					    struct mapping *mapping);
/* Forgets the files that no process maps, and keeps the binaries within their memory budget. */
void binary_cache_collect(struct binary_cache *cache, const struct tasks *tasks, uint64_t now_ns);
void binary_cache_deinit(struct binary_cache *cache);
