/*
 * Parses what JITs write about their code: perf maps and jitdump files. Both grow while they are
 * read, so each parser leaves a cut last entry on the cursor for later. Input may be hostile.
 */
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/base/cursor.h"
#include "libcommon/base/kinds.h"

/* The next entry of a perf map, with since_ns 0. Its name lives in `name` until the next call. */
bool jit_files_next_map_entry(struct cursor *in, struct buffer *name, struct jit_symbol *ret);

/* All zeros at the start of a file. */
struct jitdump_state {
	bool started;
	bool foreign_clock; /* its times are the CPU's own, and only give an order */
	bool malformed;	    /* from the start, or since some point until a load of code follows */
	bool had_damage;
};

/*
 * The next load or move of code. Name, code and CFI are borrowed from the input. A move has no
 * name: *ret_moved_from is then where the code was, and otherwise 0.
 */
bool jit_files_next_dump_entry(struct cursor *in, struct jitdump_state *state,
			       struct jit_symbol *ret, uint64_t *ret_moved_from);

/* Whether a mapped file is called jit-PID.dump, which is how a JIT announces its dump. */
bool jit_files_is_dump_path(const char *path);
