/* The symbols of one process's generated code, which take over each other's addresses in time. */
#pragma once

#include "libcommon/base/arena.h"
#include "libcommon/base/intervals.h"
#include "libcommon/base/kinds.h"

/* All zeros is an empty set. */
struct jit_symbols {
	VEC(struct jit_symbol) symbols;
	uint32_t serial;   /* no other set has it, once this one has a symbol */
	bool may_have_cfi; /* any of them */
	/* Made by lookups. The young are kept apart, so that a few more do not re-sort all. */
	struct intervals ranges, young_ranges;
	uint32_t in_ranges, in_either;
	u32_vec found, found_young;
	struct arena arena;
};

struct jit_tenure {
	uint64_t until_ns; /* when the next symbol comes to the address, or UINT64_MAX */
	size_t tenants;	   /* how many ever do, which is what a search costs */
};

/* Copies the symbol, its name, its code and its CFI. */
void jit_symbols_add(struct jit_symbols *jit, const struct jit_symbol *symbol);
/* The index of the symbol that held addr at that time, or NO_ID. */
uint32_t jit_symbols_find(struct jit_symbols *jit, uint64_t addr, uint64_t time_ns);
bool jit_symbol_may_have_cfi(const struct jit_symbol *symbol);
bool jit_symbols_depend_on_time(struct jit_symbols *jit, uint64_t addr);
struct jit_tenure jit_symbols_tenure(struct jit_symbols *jit, uint64_t addr, uint64_t time_ns);
void jit_symbols_deinit(struct jit_symbols *jit);
