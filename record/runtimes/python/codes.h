/* The code objects that have been read, each as a routine and a table of lines. */
#pragma once

#include "record/bpf/python_layout.h"
#include "record/code/routines.h"

/* All zeros is an empty table. */
struct python_codes {
	VEC(struct known_code {
		uint32_t routine; /* NO_ID for one that the interpreter has made for itself */
		uint32_t first_span;
		uint32_t span_count;
	}) all;
	VEC(struct line_span {
		uint32_t end;  /* in a frame's units of position */
		uint32_t line; /* 0 if it has none */
	}) spans;
	struct hashmap index_by_key;
};

/* `family` tells apart the processes that may have different code at one address. */
static inline uint64_t python_code_key(uint64_t family, const struct python_entry *entry)
{
	return hashmap_key(hashmap_key(family, entry->addr), entry->print);
}

/* Takes the bytes of a struct python_code, which may be hostile. False if they are cut short. */
bool python_codes_add(struct python_codes *codes, struct routines *routines,
		      const struct python_layout *layout, uint64_t key, const void *bytes,
		      size_t size);
/* Borrowed until the table changes; or NULL. */
const struct known_code *python_codes_find(const struct python_codes *codes, uint64_t key);
/* The address of the line that holds the position. */
uint64_t python_codes_addr(const struct python_codes *codes, const struct routines *routines,
			   const struct known_code *code, int32_t position);
size_t python_codes_memory(const struct python_codes *codes);
void python_codes_deinit(struct python_codes *codes);
