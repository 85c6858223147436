/*
 * Unwind tables for generated code: one for each function that a walk meets, made from the CFI that
 * came with its symbol. Old ones are dropped, but never within the walk that asked for them.
 */
#pragma once

#include "libcommon/base/hashmap.h"
#include "libcommon/jit/jit_symbols.h"
#include "libcommon/unwind/unwind.h"

/* All zeros is an empty set. It serves any number of JITs, for one thread. */
struct jit_tables {
	VEC(struct unwind_table *) current, previous;
	struct hashmap current_by_symbol;
	size_t current_cfi_size;
	uint64_t work; /* grows with the time spent, in about the bytes that it is worth */
};

/*
 * Narrows a region of JIT code to the function that held runtime_addr at that time, and gives it
 * that function's table if there is one. If no function held it, the region is that one byte, and
 * the result is false.
 */
bool jit_tables_narrow(struct jit_tables *tables, struct jit_symbols *symbols, enum arch arch,
		       uint64_t runtime_addr, uint64_t time_ns, struct unwind_region *region);
void jit_tables_deinit(struct jit_tables *tables);
