/*
 * Opens the binary that a process mapped. It asks the broker for the file by one route after the
 * other, and checks what the broker cannot: the build ID. Call it through a guard.
 */
#pragma once

#include "libcommon/elf/binary.h"
#include "libcommon/linux/perf_record.h"

#include <stdatomic.h>

enum {
	MAX_STUCK_DEVICES = 16
};

/* File systems that have stopped answering. */
struct stuck_devices {
	uint64_t devices[MAX_STUCK_DEVICES];
	size_t count;
};

struct locate_job {
	/* pid is a process that has it mapped at [start, end), or 0. The job owns the path. */
	struct perf_mmap mmap;
	uint64_t key;		 /* from mapped_files_key() */
	uint64_t mapped_unix_ns; /* 0 if unknown */
	struct stuck_devices stuck;

	atomic_uint_fast64_t device; /* of the file being opened, also while the job runs */
	atomic_bool is_over;	     /* if it was abandoned, it may now be destroyed */
	struct binary *binary;	     /* the result, or NULL */
	char *member_suffix;	     /* if that lies inside the file; see container.h */
	char *failure;		     /* or else why not */
	bool is_not_elf;
	bool is_stuck; /* it gave up on one of the stuck devices */
	uint64_t file_size;
	uint64_t file_key; /* the same for the same unchanged file */
};

/* Takes a struct locate_job. */
void locate_run(void *job);
void locate_job_destroy(struct locate_job *job);
