/* Named address ranges: add, freeze, then look up. All zeros is an empty table. */
#pragma once

#include "libcommon/base/arena.h"
#include "libcommon/base/kinds.h"

/* Among aliases, a higher binding wins. */
enum symbol_binding {
	BINDING_WEAK,
	BINDING_LOCAL,
	BINDING_GLOBAL,
};

struct symbol {
	uint64_t start;
	uint64_t size;
	const char *name; /* mangled; "" for a function known only by its range */
	enum symbol_kind kind;
	enum symbol_binding binding;
	/* The size is only a bound, such as the section's end: the next symbol ends it sooner. */
	bool unsized;
};

struct symtab {
	VEC(struct symbol) symbols; /* once frozen: by address, one for each start */
	u32_vec enclosing; /* for each, an earlier symbol that covers its start, or NO_ID */
	struct arena names;
	bool may_be_folded; /* freezing then gives the names of folding.h */
};

/* Copies the symbol and its name. The table must be frozen again before a lookup. */
void symtab_add(struct symtab *symtab, const struct symbol *symbol);
/*
 * Sorts, ends unsized symbols, drops those that are mere labels inside a sized one, and keeps one
 * of each set of aliases. The choice does not depend on the order of adding.
 */
void symtab_freeze(struct symtab *symtab);
/* The innermost symbol that covers addr, or NULL. Borrowed until the table changes. */
const struct symbol *symtab_find(const struct symtab *symtab, uint64_t addr);
void symtab_deinit(struct symtab *symtab);

/* The length of the name of the function that a ".cold" part belongs to; 0 for other names. */
size_t symtab_cold_parent_length(const char *name);
