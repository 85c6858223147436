/*
 * Merges one process's perf map and jitdump into one set of symbols. A runtime may write both, and
 * either can lag or stop. The jitdump's entry is the better one, with its exact time, code and CFI,
 * so give the log what there is of the jitdump first: a line that repeats an entry is then dropped,
 * and the lines after it are known to be younger.
 */
#pragma once

#include "libcommon/base/hashmap.h"
#include "libcommon/jit/jit_files.h"
#include "libcommon/jit/jit_symbols.h"

/* All zeros is an empty log. */
struct jit_log {
	/* For the caller to set. */
	bool keeps_code;
	bool has_other_clock; /* the samples' times cannot be compared with a jitdump's */
	uint64_t looked_ns;   /* what comes now was written after this time */

	struct jit_symbols symbols; /* in the order in which they were read */
	uint64_t forgotten;	    /* how many came before those */
	size_t memory;
	struct jitdump_state dump;

	uint64_t rough_ns;	       /* the next rough entry is younger than this */
	struct hashmap index_by_start; /* for a jitdump's moves */
	struct hashmap unrepeated;     /* the jitdump's entries that no line has matched */
	struct buffer name;
};

/* Each takes one entry. False if no whole one is left, as in jit_files.h. */
bool jit_log_read_map(struct jit_log *log, struct cursor *in);
bool jit_log_read_dump(struct jit_log *log, struct cursor *in);
void jit_log_forget_older_half(struct jit_log *log);
void jit_log_deinit(struct jit_log *log);
