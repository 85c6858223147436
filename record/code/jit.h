/* The names, code and CFI that one process's JIT has announced so far. For the main thread. */
#pragma once

#include "libcommon/jit/jit_log.h"
#include "libcommon/jit/jit_tables.h"
#include "record/code/jit_arenas.h"
#include "record/code/jit_reader.h"
#include "record/code/jit_runtimes.h"
#include "record/sandbox/hang_guard.h"

/* What all JITs of a recording share. */
struct jit_context {
	struct guard *guard;
	bool keeps_code;
	size_t memory;
	struct jit_tables tables;
};

struct jit {
	struct jit_context *context;
	const struct jit_runtime *runtime; /* or NULL */
	uint64_t start_unix_ns;
	/* Each is NULL once its file system has stopped answering, and `dump` until there is one.
	 */
	struct jit_reader *map, *dump;
	bool has_dump;
	struct jit_log log;
	uint64_t read_ns;
	struct jit_arenas arenas;
};

struct jit *jit_create(struct jit_context *context, uint32_t pid, uint64_t start_unix_ns,
		       const struct jit_runtime *runtime);
void jit_destroy(struct jit *jit);
/* The process has mapped the jitdump with this key at runtime_addr. Only its first one counts. */
void jit_add_dump(struct jit *jit, uint64_t key, uint64_t runtime_addr);
/* Reads what the process has written since the last time. */
void jit_update(struct jit *jit);
/* Gives a region of this JIT's code its unwind table, as jit_tables_narrow() does. */
void jit_find_table(struct jit *jit, uint64_t runtime_addr, uint64_t time_ns,
		    struct unwind_region *region);
