/* What the walker asks of a table: a row, boiled down to what nearly every frame needs. */
#pragma once

#include "libcommon/unwind/row.h"
#include "libcommon/unwind/table.h"

enum rule_kind {
	RULE_NONE, /* no CFI covers the address */
	RULE_FROM_SP,
	RULE_FROM_FP,
	RULE_GENERAL, /* only the whole row will do */
	RULE_GO,      /* like RULE_FROM_SP, but Go's CFI is silent on the frame pointer */
	RULE_ROOT,
	RULE_MALFORMED,
};

enum rule_flag {
	RULE_IS_SIGNAL_FRAME = 1,
	/* The frame pointer points to the caller's, and the return address follows that. */
	RULE_HAS_FRAME_RECORD = 2,
	/* With RULE_NONE: code that starts a thread but has no CFI to say so: a root, if it is
	 * returned to. */
	RULE_STARTS_THREAD = 4,
	/* With RULE_NONE: a function starts at the next byte. */
	RULE_BEFORE_FUNCTION = 8,
};

struct rule {
	int32_t cfa_offset;
	/* From the CFA. 0 means that the register was not saved, and still holds the value. */
	int32_t return_offset;
	int32_t fp_offset;
	uint8_t kind;  /* enum rule_kind */
	uint8_t flags; /* enum rule_flag */
};

/* The rule at elf_vaddr, which the entry covers. */
struct rule rule_from_fde(const struct abi *abi, const struct fde *fde, uint64_t elf_vaddr);

/* Not 0, and never the same for two tables, even if one was destroyed. */
uint64_t unwind_table_serial(const struct unwind_table *table);
/* NULL for an unknown architecture. */
const struct abi *unwind_table_abi(const struct unwind_table *table);
/* Computed once for each address. Takes the table's lock. */
struct rule unwind_table_rule(struct unwind_table *table, uint64_t file_offset);
/* Computed on each call. The row's expressions are borrowed from the table. */
bool unwind_table_row(struct unwind_table *table, uint64_t file_offset, struct row *ret);
