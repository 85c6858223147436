/*
 * A binary's machine code, as operations. It is read on need in small aligned blocks, so that a
 * raw recording can carry just the blocks that unwinding asked for.
 */
#pragma once

#include "libcommon/base/hashmap.h"
#include "libcommon/unwind/code/operation.h"
#include "libcommon/unwind/table.h"

enum {
	CODE_BLOCK_SIZE = 256
};

struct code_block {
	bool is_readable;
	uint8_t bytes[CODE_BLOCK_SIZE];
};

/* Set the fields of the first group, and zero the rest. */
struct code_text {
	const struct abi *abi;
	struct code_reader reader;
	const struct segment *segments; /* borrowed */
	size_t segment_count;
	/* The start of the CFI entry that covers an address, or 0. */
	uint64_t (*function_at)(void *owner, uint64_t elf_vaddr);
	void *owner;

	struct hashmap block_by_addr;
	VEC(struct code_block) blocks;
	struct hashmap returns_by_addr; /* of functions, for paths.c: whether they may */
	uint64_t decoded;		/* instructions so far */
	uint64_t max_decoded;		/* past this many, reading fails */
	uint64_t failed_reads;		/* of instructions that the binary has */
};

void code_text_deinit(struct code_text *text);
size_t code_text_memory(const struct code_text *text);

/* The executable segment that holds the address, or NULL. */
const struct segment *code_text_segment(const struct code_text *text, uint64_t elf_vaddr);
bool code_text_decode(struct code_text *text, uint64_t elf_vaddr, struct operation *ret);
bool code_text_is_zero(struct code_text *text, uint64_t elf_vaddr);
/* The call that ends at the address. */
bool code_text_call_before(struct code_text *text, uint64_t elf_vaddr, struct operation *ret);
