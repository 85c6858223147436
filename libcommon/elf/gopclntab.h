/*
 * Go's own table of functions, which strip leaves in. Go 1.18 and later.
 *
 * For each function it has a name, a range, and several series of values that change along the
 * code: the frame's size, the file, the line, and which inlined call the code belongs to.
 */
#pragma once

#include "libcommon/base/cursor.h"
#include "libcommon/elf/binary.h"

/* All zeros is an empty table. */
struct go_table {
	struct buffer bytes;	     /* a NUL follows them */
	bool is_before_1_20;	     /* when records changed their layout */
	uint8_t instruction_unit;    /* lengths of code are stored in these */
	uint64_t text_vaddr;	     /* functions count from here */
	uint64_t inline_trees_vaddr; /* and their inlined calls from here; 0 if unknown */
	uint64_t count;
	/* Where its parts start in `bytes`. */
	uint64_t names, units, files, series, functions;
};

enum go_function_flag {
	GO_IS_OUTERMOST = 1,
	GO_SWITCHES_STACKS = 2,
	GO_IS_ASSEMBLY = 4,
};

struct go_function {
	uint64_t start;
	uint32_t size;	  /* with the padding up to the next function */
	const char *name; /* borrowed from the table */
	uint8_t flags;
	/* Series, for go_run_begin(). 0 where there is none, as in C code. */
	uint32_t frame_sizes, files, lines, inlined_calls;
	uint32_t first_file;  /* of its unit, which the series of files counts from */
	uint32_t inline_tree; /* from inline_trees_vaddr, or UINT32_MAX */
};

/* A stretch of a function's code over which a series keeps one value. */
struct go_run {
	uint32_t start, end; /* from the function's start */
	int32_t value;
	/* For go_run_next(). */
	struct cursor rest;
	uint32_t function_size;
	uint8_t instruction_unit;
};

/* False if the binary has no such table. Call go_table_deinit() either way. */
MUST_USE bool go_table_read(struct binary *binary, struct go_table *table);
void go_table_deinit(struct go_table *table);
/* Functions are in address order. False past the last one, and for one that makes no sense. */
MUST_USE bool go_table_function(const struct go_table *table, uint64_t index,
				struct go_function *ret);
/* The function that covers the address. */
MUST_USE bool go_table_find(const struct go_table *table, uint64_t elf_vaddr,
			    struct go_function *ret);
/* A function's name by its offset, or "". Borrowed from the table. */
const char *go_table_name(const struct go_table *table, uint32_t offset);
/* The path for a value of the function's series of files, or "". Borrowed from the table. */
const char *go_table_file(const struct go_table *table, const struct go_function *function,
			  int32_t file);

/* Stands before the first run of one of the function's series. */
struct go_run go_run_begin(const struct go_table *table, const struct go_function *function,
			   uint32_t series);
/* False after the last run. */
MUST_USE bool go_run_next(struct go_run *run);

/* Adds the functions of the binary's table, if it has one and the symtab lacks them. */
void go_table_add_symbols(struct binary *binary, struct symtab *symtab);
