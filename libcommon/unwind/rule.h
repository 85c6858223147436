/* What the walker asks of a table: a row, boiled down to what nearly every frame needs. */
#pragma once

#include "libcommon/unwind/row.h"
#include "libcommon/unwind/table.h"

enum rule_kind {
	RULE_NONE, /* neither CFI nor the instructions tell the frame */
	RULE_FROM_SP,
	RULE_FROM_FP,
	RULE_GENERAL,	    /* only the whole row will do */
	RULE_GO,	    /* like RULE_FROM_SP, but Go's CFI is silent on the frame pointer */
	RULE_SIGNAL_RETURN, /* a trampoline without CFI: the kernel's frame is on the stack */
	RULE_ROOT,
	RULE_MALFORMED,
};

enum rule_flag {
	RULE_IS_SIGNAL_FRAME = 1,
	/* The frame pointer points to the caller's, and the return address follows that. */
	RULE_HAS_FRAME_RECORD = 2,
	RULE_IS_DERIVED = 4, /* from the instructions, not from CFI */
	/* With RULE_GO: the stack pointer may be in another stack than the frame. */
	RULE_SWITCHES_STACKS = 8,
	/* With RULE_NONE: the instructions could not be analysed, so guesses must do. */
	RULE_LACKS_CODE = 16,
	/* With RULE_LACKS_CODE: it seems to start a thread, and so is a root if returned to. */
	RULE_STARTS_THREAD = 32,
	/* With RULE_LACKS_CODE: a function starts at the next byte. */
	RULE_BEFORE_FUNCTION = 64,
	/* With RULE_IS_DERIVED: it rests on a guess at the function's entry. */
	RULE_IS_DOUBTFUL = 128,
	/* With RULE_GO: a signal handler faked the call, so the caller was interrupted. */
	RULE_IS_INJECTED = 256,
};

/* What the code before a return address says of it. */
enum call_check {
	CALL_UNCHECKED,
	CALL_DIRECT,
	CALL_INDIRECT,
	CALL_MISSING,
	CALL_UNREADABLE,
};

struct rule {
	int32_t cfa_offset;
	/* From the CFA. 0 means that the register was not saved, and still holds the value. */
	int32_t return_offset;
	int32_t fp_offset;
	uint16_t flags; /* enum rule_flag */
	uint8_t kind;	/* enum rule_kind */
	uint8_t call;	/* enum call_check */
};

/* Whether the frame's caller made no call, and so goes on with the instruction at its address. */
static inline bool rule_interrupts(struct rule rule)
{
	return rule.flags & (RULE_IS_SIGNAL_FRAME | RULE_IS_INJECTED);
}

enum rule_method {
	METHOD_BEST,	/* CFI, else the instructions */
	METHOD_CHECKED, /* likewise, and a return address is checked even where CFI covers it */
	METHOD_TO_RETURN,
	METHOD_FROM_ENTRY,
};

/* A question to a table, as one number. For a return address, file_offset is the byte before. */
static inline uint64_t rule_query(uint64_t file_offset, bool is_return, enum rule_method method)
{
	return file_offset << 3 | (uint64_t)method << 1 | is_return;
}

static inline uint64_t rule_query_offset(uint64_t query)
{
	return query >> 3;
}

static inline enum rule_method rule_query_method(uint64_t query)
{
	return (enum rule_method)(query >> 1 & 3);
}

static inline bool rule_query_is_return(uint64_t query)
{
	return query & 1;
}

struct rule rule_from_row(const struct abi *abi, const struct row *row);
/* For a row of this entry, which it may change. */
struct rule rule_from_cfi(const struct abi *abi, const struct fde *fde, struct row *row);

/* NULL for an unknown architecture. */
const struct abi *unwind_table_abi(const struct unwind_table *table);

/* On whose behalf a table is asked. */
struct inquiry {
	uint64_t *decoded; /* goes up by the instructions that have to be analysed */
	/*
	 * The table is neither locked nor changed, and no code is read, so nobody else may be
	 * changing it. It then tells only what it has told before, or what the CFI alone says.
	 */
	bool only_reads;
	bool is_unanswered; /* is set if that was not enough. The answer then means nothing. */
};

/* These take the table's lock, unless the inquiry only reads. */

/* Computed once for each query. */
struct rule unwind_table_rule(struct unwind_table *table, uint64_t query, struct inquiry *inquiry);
/* The row behind that rule. Its expressions are borrowed from the table. */
bool unwind_table_row(struct unwind_table *table, uint64_t query, struct inquiry *inquiry,
		      struct row *ret);
/* Whether an entry of CFI starts there. */
bool unwind_table_starts_function(struct unwind_table *table, uint64_t file_offset,
				  struct inquiry *inquiry);
/* Whether the return address is in the C library's caller of main, or of a thread's routine. */
bool unwind_table_is_thread_base(struct unwind_table *table, uint64_t return_offset,
				 struct inquiry *inquiry);
/* From the call before the return address, which must be a direct one, to the other offset. */
enum call_reach unwind_table_call_reach(struct unwind_table *table, uint64_t return_offset,
					uint64_t file_offset, struct inquiry *inquiry);

/* In place of the offset that a call is to lead to. */
#define IN_OTHER_BINARY UINT64_MAX

/* From the direct call before the return address, to the function that holds the other offset. */
enum call_lead unwind_table_call_lead(struct unwind_table *table, uint64_t return_offset,
				      uint64_t file_offset, struct inquiry *inquiry);
/* Likewise, from the function that holds the return address. */
enum call_lead unwind_table_jump_lead(struct unwind_table *table, uint64_t return_offset,
				      uint64_t file_offset, struct inquiry *inquiry);
/*
 * The direct call before the return address enters a function. This finds the return address of
 * one of that function's own calls which names the function at file_offset, or the PLT for another
 * binary.
 */
bool unwind_table_inner_call(struct unwind_table *table, uint64_t return_offset,
			     uint64_t file_offset, struct inquiry *inquiry, uint64_t *ret_offset);
/* How far the frame pointer is above the stack pointer. False unless that is always the same. */
bool unwind_table_record_depth(struct unwind_table *table, uint64_t file_offset, bool is_return,
			       struct inquiry *inquiry, uint32_t *ret);
