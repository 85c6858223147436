/*
 * The memory of a made-up HotSpot, small enough to be a fuzzer's seed. It has two classes with a
 * method each, and room for two pieces of code. Each member of a structure has a word to itself.
 */
#pragma once

#include "record/runtimes/hotspot/jvm.h"

enum {
	SMALL_STATICS = 0,
	SMALL_COUNTERS = 0x200, /* of loaded and unloaded classes */
	SMALL_SEGMENT_MAP = 0x240,
	SMALL_METHODS = 0x400,
	SMALL_METHOD_SIZE = 0x800,
	SMALL_HEAP = 0x1400,
	SMALL_BLOCK_SIZE = 0x400,
	SMALL_CODE_OFFSET = 0x280, /* in a block */
	SMALL_INTERPRETER = SMALL_HEAP + 2 * SMALL_BLOCK_SIZE,
	SMALL_CALL_STUB = SMALL_INTERPRETER + 0x80,
	SMALL_STACK = SMALL_INTERPRETER + 0x100,
	SMALL_SIZE = SMALL_STACK + 0x300,
	SMALL_FRAME_SIZE = 48,
	SMALL_LINE = 70, /* of the first bytecode; the fourth is on the next */
};

/* Where the instructions of a compiled method lie, for one architecture. */
struct small_code {
	const char *bytes;
	uint32_t size;
	uint32_t frame_complete;
	uint32_t after_call; /* has a scope, in which the other method is inlined */
};

struct small_jvm {
	uint8_t memory[SMALL_SIZE];
};

const struct small_code *small_code_of(enum arch arch);
/* Everything but the layout's memory. */
void small_jvm_describe(struct hotspot_layout *layout, uint32_t major);
void small_jvm_put(struct small_jvm *jvm, uint64_t addr, uint64_t word);
/* Returns the method's address. */
uint64_t small_jvm_put_method(struct small_jvm *jvm, uint32_t slot, const char *class,
			      const char *name);
uint64_t small_jvm_bytecode(uint32_t slot);
/* Compiles the method of the same slot. Returns the address of its code. */
uint64_t small_jvm_put_code(struct small_jvm *jvm, uint32_t slot, enum arch arch,
			    uint32_t compile_id);
/* A file with that memory. */
int small_jvm_open(const void *memory, size_t size);
