/*
 * Finds CPython's trampolines in a process's memory, for those that no file lists in time: a
 * jitdump is buffered, and so lags, and the map of a forked child lacks the
 * functions that were running at the fork. The bytes that are read are not kept.
 */
#pragma once

#include "libcommon/base/hashmap.h"
#include "libcommon/jit/jit_symbols.h"
#include "record/sandbox/hang_guard.h"

/* Set `pid`; the rest start as zeros. */
struct jit_arenas {
	uint32_t pid;
	struct jit_symbols trampolines;
	struct hashmap searched;
};

/* Searches around the address, once. It soon gives up on a process in which it finds none. */
void jit_arenas_search(struct jit_arenas *arenas, struct guard *guard,
		       const struct mapping *mapping, uint64_t runtime_addr);
void jit_arenas_deinit(struct jit_arenas *arenas);
