/* The names and code that one process's JIT has announced so far. For the main thread. */
#pragma once

#include "libcommon/base/hashmap.h"
#include "libcommon/linux/jit_files.h"
#include "record/user/guard.h"
#include "record/user/jit_reader.h"

/* What all JITs of a recording share. */
struct jit_context {
	struct guard *guard;
	bool trusted; /* as in struct jit_reader */
	bool keeps_code;
	size_t memory;
};

struct jit {
	struct jit_context *context;
	struct jit_reader *reader; /* NULL once its file system has stopped answering */
	struct jitdump_state dump;
	/* Oldest first, each with a later since_ns. Each owns its name, and the code behind that.
	 */
	VEC(struct jit_symbol) symbols;
	struct hashmap index_by_start; /* for a jitdump's moves */
	uint64_t forgotten;	       /* old symbols dropped to stay within the budget */
	size_t memory;
	uint64_t read_ns;
};

struct jit *jit_create(struct jit_context *context, uint32_t pid, uint64_t start_unix_ns);
void jit_destroy(struct jit *jit);
/* Reads what the process has written since the last time. */
void jit_update(struct jit *jit);
