/*
 * The functions of a language runtime that samples have met. Their own addresses are used again,
 * and an interpreter's mean nothing, so each *routine* gets a range in an address space of krec's
 * making. A frame is then an object and an offset like any other, and needs no time to be named.
 *
 * A routine of source code has an address for each of its lines, and a last one for an unknown
 * line. One of machine code has an address for each byte, and *places* say what those stand for.
 */
#pragma once

#include "libcommon/base/kinds.h"
#include "libcommon/base/strpool.h"

struct routine {
	uint64_t start;
	uint32_t size;
	uint32_t first_line;
	const char *name;
	const char *file; /* "" if unknown */
	bool is_machine_code;
	/* Once it is hot: its bytes, and places for all of them. */
	const uint8_t *code;
	uint32_t first_place;
	uint32_t place_count;
};

struct routine_place {
	uint64_t start;
	uint32_t size;
	uint32_t depth;
	const struct source_line *chain;
};

/* All zeros is an empty table. */
struct routines {
	VEC(struct routine) all; /* by address */
	VEC(struct routine_place) places;
	struct hashmap source_by_hash;
	struct hashmap place_by_addr; /* those of one byte */
	struct strpool texts;
	struct arena arena;
};

/* These two copy the texts, and return an index. The same source code gives the same routine. */
uint32_t routines_add_source(struct routines *routines, const char *name, const char *file,
			     uint32_t first_line, uint32_t last_line);
/* Its addresses are aligned as those of runtime_addr are. */
uint32_t routines_add_machine_code(struct routines *routines, const char *name, const char *file,
				   uint64_t runtime_addr, uint32_t size);
/* The chain's texts must be those of this table's routines. */
void routines_add_place(struct routines *routines, struct routine_place place);
/* Stores its bytes. The places from first_place on are its own. */
void routines_add_code(struct routines *routines, uint32_t index, const uint8_t *code,
		       uint32_t first_place);

/* The address for a line of a routine of source code. */
uint64_t routine_line_addr(const struct routine *routine, uint32_t line);
/* The opposite; 0 for the unknown line. */
uint32_t routine_line_at(const struct routine *routine, uint64_t addr);
/* These two can be NULL. Borrowed until the table changes. */
const struct routine *routines_find(const struct routines *routines, uint64_t addr);
const struct routine_place *routines_find_place(const struct routines *routines, uint64_t addr);

size_t routines_memory(const struct routines *routines);
/* Accepts NULL. */
void routines_destroy(struct routines *routines);
