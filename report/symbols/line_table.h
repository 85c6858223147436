/*
 * One unit's table of lines. libdw's own reader mixes the rows of functions that the linker
 * discarded with those of the code that now has their addresses, and sorts every row.
 */
#pragma once

#include "libcommon/base/cursor.h"
#include "libcommon/base/intervals.h"
#include "libcommon/base/strpool.h"

struct line_sections {
	struct cursor lines;	    /* .debug_line */
	struct cursor strings;	    /* .debug_str */
	struct cursor line_strings; /* .debug_line_str */
	uint64_t lowest_code_vaddr; /* what starts below it was discarded */
};

struct line_row {
	uint64_t elf_vaddr;
	uint32_t file;
	uint32_t line;
};

struct line_file {
	const char *name;
	uint64_t folder;
	const char *path; /* NULL until it is needed */
};

/* All zeros is an empty table. It borrows from the sections. */
struct line_table {
	VEC(const char *) folders; /* the first is where the compiler ran */
	VEC(struct line_file) files;
	VEC(struct line_row) rows;
	u32_vec sequence_ends; /* each is an index past a run of rows */
	struct intervals sequences;
};

/* Reads as much as is well formed. `compile_folder` may be NULL. */
void line_table_init(struct line_table *table, const struct line_sections *sections,
		     uint64_t offset, const char *compile_folder);
void line_table_deinit(struct line_table *table);
/* The row in force at the address, or NULL. */
const struct line_row *line_table_find(struct line_table *table, uint64_t elf_vaddr);
/* A file's path, which is kept in the pool. "" if there is no such file. */
const char *line_table_path(struct line_table *table, uint64_t file, struct strpool *paths);
