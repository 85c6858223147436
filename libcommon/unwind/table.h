/*
 * How to unwind through one binary: its CFI, its code, and the rules worked out from them so far.
 * One table serves every process that maps the binary, and any number of threads at once.
 */
#pragma once

#include "libcommon/elf/binary.h"

struct unwind_table;

/* Gives a table the binary's machine code. It is called with the table's lock held. */
struct code_reader {
	/* False unless it has all of the range, which lies in an executable segment. */
	bool (*read)(void *context, uint64_t elf_vaddr, uint8_t *out, size_t size);
	void *context;
};

/* Whether a call leads to some address without a further call, and what the stack is like there. */
enum call_reach {
	REACH_NONE,
	REACH_IN_FRAME,
	REACH_FRAMELESS, /* the stack pointer is as the call left it */
};

/* Whether a call can end up in some function, if need be through tail calls. */
enum call_lead {
	LEAD_NONE,
	LEAD_POSSIBLE, /* through a pointer, or through code that could not be followed */
	LEAD_CERTAIN,  /* by jumps that name their targets */
};

/* Borrows the binary. */
struct code_reader code_reader_of_binary(struct binary *binary);

/* Copies what it needs of `info`. Takes over the sections' bytes, which may be hostile. */
struct unwind_table *unwind_table_create(const struct object_info *info,
					 struct cfi_section sections[CFI_KIND_COUNT]);
/* Likewise, with whatever CFI can be read from the binary. It reads code from it until destroyed.
 */
struct unwind_table *unwind_table_load(struct binary *binary);
/* Call it before the first walk. Without a reader, code that has no CFI is only guessed at. */
void unwind_table_set_code(struct unwind_table *table, struct code_reader reader);
void unwind_table_destroy(struct unwind_table *table);

/* The range of the CFI entry that covers elf_vaddr: a function, also where no symbol names it. */
bool unwind_table_find_function(struct unwind_table *table, uint64_t elf_vaddr, uint64_t *ret_start,
				uint64_t *ret_size);
/* Borrowed until unwind_table_destroy(). */
const struct cfi_section *unwind_table_section(const struct unwind_table *table,
					       enum cfi_kind kind);
/* Not 0, and never the same for two tables, even if one was destroyed. */
uint64_t unwind_table_serial(const struct unwind_table *table);
/* Bytes held, cached rules included. */
size_t unwind_table_memory(const struct unwind_table *table);
