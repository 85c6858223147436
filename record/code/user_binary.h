/* A user binary that krec has open. Its parts are read on first need, through a guard. */
#pragma once

#include "libcommon/base/hashmap.h"
#include "libcommon/unwind/table.h"
#include "record/sandbox/hang_guard.h"

struct code_range {
	uint64_t elf_vaddr;
	uint64_t size; /* set to 0 if it cannot be read */
};

struct user_binary {
	struct binary *elf; /* NULL once its file system has stopped answering */
	struct guard *guard;
	struct unwind_table *table;
	struct symtab symtab;
	/* The code that unwinding has asked for, each piece once, in the order of asking. */
	VEC(struct code_range) analysed;
	struct hashmap analysed_by_addr;
	/* The last that was read for it. */
	uint64_t window_vaddr;
	struct buffer window;
	const struct segment *segments; /* of `elf`, which is not freed if it hangs */
	size_t segment_count;
	bool tried_table;
	bool tried_symbols;
	char *failure; /* the first thing that could not be read, or NULL */
};

/* Takes over `elf`, and fills `info` as binary_describe() does. NULL if that hangs. */
struct user_binary *user_binary_create(struct binary *elf, struct guard *guard,
				       struct object_info *info);
void user_binary_destroy(struct user_binary *binary);

/* Both are borrowed. The table can be NULL, and the symbols empty. */
struct unwind_table *user_binary_table(struct user_binary *binary);
const struct symtab *user_binary_symbols(struct user_binary *binary);
/* Replaces `out` by the bytes of the ranges, one after the other. */
void user_binary_read(struct user_binary *binary, struct code_range *ranges, size_t count,
		      struct buffer *out);

size_t user_binary_memory(const struct user_binary *binary);
/* Frees the table and the symbols, to be read again on need. */
void user_binary_shrink(struct user_binary *binary);
