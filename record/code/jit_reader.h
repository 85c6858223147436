/*
 * Reads what one process's JIT has added to its perf map or its jitdump file, which the broker
 * opens. The files are another user's, so run it through a guard.
 */
#pragma once

#include "libcommon/base/buffer.h"

struct jit_reader {
	uint32_t pid;
	uint64_t start_unix_ns; /* of the process, or 0 */
	bool is_dump;
	uint64_t dump_key;  /* from mapped_files_key() */
	uint64_t dump_addr; /* where the process has mapped it */
	/* To look for in its command line and environment, or NULL. */
	const char *flag, *frames_flag;

	/* Results. New bytes are appended to `bytes`, from which the caller removes what it parses.
	 */
	struct buffer bytes;
	bool restarted; /* the file was rewritten, and `bytes` is its start; the caller clears it */
	bool has_more;
	bool found;
	bool has_flag;
	bool lacks_frames_flag;
	const char *refusal; /* why a file that is there was not read, or NULL */

	uint32_t handle; /* the broker's for the process, or NO_ID */
	int fd;
	uint64_t offset;
	uint64_t tail_hash; /* of the bytes before offset */
};

struct jit_reader *jit_reader_create(uint32_t pid, uint64_t start_unix_ns);
void jit_reader_destroy(struct jit_reader *reader);
/* Makes it read a jitdump file, not the map. Call it before the first run. */
void jit_reader_use_dump(struct jit_reader *reader, uint64_t key, uint64_t runtime_addr);
/* Takes a struct jit_reader. */
void jit_reader_run(void *reader);
