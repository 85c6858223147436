/* A user binary that krec has open. Its parts are read on first need, through a guard. */
#pragma once

#include "libcommon/unwind/table.h"
#include "record/user/guard.h"

struct user_binary {
	struct binary *elf; /* NULL once its file system has stopped answering */
	struct guard *guard;
	struct unwind_table *table;
	struct symtab symtab;
	bool tried_table;
	bool tried_symbols;
	char *failure; /* the first thing that could not be read, or NULL */
};

struct code_range {
	uint64_t elf_vaddr;
	uint64_t size; /* set to 0 if it cannot be read */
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
