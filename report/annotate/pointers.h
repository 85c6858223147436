/*
 * Names what a kernel function reads and writes, by following pointers through its code: from its
 * parameters, its variables, and what its callees take and return, through registers, spills and
 * members. Where paths meet, only what all of them agree on is kept. So a name holds on every path
 * that the code shows, and a pointer that was cast or has come from a `void *` gets none.
 */
#pragma once

#include "report/annotate/disasm.h"
#include "report/symbols/catalog.h"

struct code_part {
	uint64_t start;
	const uint8_t *bytes;
	size_t size;
};

struct pointer_search {
	struct catalog *catalog;
	uint32_t image;
	uint32_t input;
	enum arch arch;
	struct disasm *disasm;
	uint64_t time_ns;
	const struct code_part *parts; /* the function proper comes first */
	size_t part_count;
	/* Both may be NULL. A text is borrowed for the call, and is any bytes but NUL. */
	void (*on_name)(void *context, uint64_t addr, const char *text, bool is_variable);
	void (*on_variable)(void *context, uint64_t addr);
	void *context;
};

void pointers_follow(const struct pointer_search *search);

/* For a number in kernel code: it is not one of the small negative ones. */
static inline bool pointers_may_be_address(uint64_t number)
{
	return number >> 56 == 0xff && -number > 16 * MIB;
}

/* Whether an operand with an index, at that address and with steps of that size, is in the symbol.
 */
static inline bool pointers_can_index(const struct symbol *symbol, uint64_t addr, uint64_t step)
{
	return addr == symbol->start && (symbol->size == 1 || symbol->size >= 2 * step);
}
