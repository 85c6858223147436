/*
 * Works out from the instructions what CFI would have said, with no help from symbols.
 *
 * There are two ways. Following the code from the address to a return needs no knowledge of where
 * the function starts, and cannot be wrong unless it crosses a call that never comes back. It
 * fails in a function that never returns, which the outer frames of most threads are. For those,
 * the entry is searched for among the places before the address that control does not fall into,
 * and the code is followed from there.
 */
#pragma once

#include "libcommon/unwind/code/paths.h"

/* Set up `text`, and zero the rest. */
struct analysis {
	struct code_text text;
	VEC(struct row) rows; /* each distinct one once */
	struct hashmap row_by_hash;
	struct hashmap row_by_addr;	  /* of addresses from which a return was found */
	struct hashmap entry_row_by_addr; /* twice the row, plus one if it is doubtful */
	struct hashmap helper_by_addr;	  /* what analysis_is_helper() found */
};

/* A place in the code: an instruction that is about to run, or a call that is in progress. */
struct code_place {
	uint64_t elf_vaddr; /* with is_return, the address after the call */
	bool is_return;
};

/* The range of a CFI entry. Where there is none, only a start, and a size of 0. */
struct code_function {
	uint64_t start;
	uint64_t size;
	bool is_cold_part; /* it is jumped to, in the frame of another */
};

/* In place of a row's index. */
#define ROW_OF_ROOT (NO_ID - 1)

void analysis_deinit(struct analysis *analysis);
/* When it is full, clear it, which forgets all rows. */
bool analysis_is_full(const struct analysis *analysis);
void analysis_clear(struct analysis *analysis);
size_t analysis_memory(const struct analysis *analysis);
uint32_t analysis_intern(struct analysis *analysis, const struct row *row);
/*
 * A row also holds for what follows its address, for as long as that leaves its registers alone.
 * This maps up to `length` such addresses to `value`. Later searches end there, so that all samples
 * in a long function cost about one pass over it.
 */
void analysis_remember(struct analysis *analysis, struct hashmap *map, uint64_t elf_vaddr,
		       uint32_t row, uint32_t value, uint32_t length);

/* An index in `rows`, or NO_ID. */
uint32_t analysis_to_return(struct analysis *analysis, struct code_place place);
/*
 * Likewise, or ROW_OF_ROOT. The row is doubtful if the entry did not look like one beyond doubt.
 * With is_brief, it takes only an entry that is near and certain.
 */
uint32_t analysis_from_entry(struct analysis *analysis, struct code_place place, bool is_brief,
			     bool *ret_is_doubtful);
/* The entry that this would start from, or 0 if that is in doubt. */
uint64_t analysis_find_entry(struct analysis *analysis, struct code_place place);

/*
 * Whether the function at this address returns, and calls nothing but others of its kind. Only
 * those are called without a frame, or with a stack that is not aligned.
 */
bool analysis_is_helper(struct analysis *analysis, uint64_t elf_vaddr);
/* Whether the address is at one of the two instructions that ask the kernel to end a handler. */
bool analysis_is_signal_return(struct analysis *analysis, uint64_t elf_vaddr);
/* Whether the place is in the start-up code at the binary's entry point. */
bool analysis_is_in_start(struct analysis *analysis, uint64_t entry_vaddr, struct code_place place);
/*
 * Whether this function is the one from which a C library calls main or a thread's routine: it
 * makes this call through a pointer, and ends the thread by a system call in place of returning.
 */
bool analysis_is_thread_base(struct analysis *analysis, uint64_t start, uint64_t size,
			     uint64_t return_vaddr);
enum call_reach analysis_reach(struct analysis *analysis, uint64_t from_vaddr, uint64_t to_vaddr);

/*
 * How far the frame pointer is above the stack pointer at the instruction that holds the address.
 * NO_ID unless it points to the function's record, and no path changes the size of the frame.
 */
uint32_t analysis_record_depth(struct analysis *analysis, struct code_function function,
			       uint64_t elf_vaddr);
/* From one function to another, which holds to_vaddr. */
enum call_lead analysis_lead(struct analysis *analysis, struct code_function from,
			     struct code_function to, uint64_t to_vaddr);
/* Appends the address after each call in the function, and in those that it jumps to. */
void analysis_list_calls(struct analysis *analysis, struct code_function function,
			 u64_vec *return_vaddrs);
