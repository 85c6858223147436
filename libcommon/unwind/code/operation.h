/*
 * One machine instruction, reduced to what can bear on a stack frame: where control goes next, and
 * which whole words move between the general registers and memory. Registers go by DWARF number.
 */
#pragma once

#include "libcommon/unwind/abi.h"

enum transfer {
	TRANSFER_NONE,
	TRANSFER_PADDING,  /* does nothing, and also fills the space between functions */
	TRANSFER_BRANCH,   /* to the target, or on */
	TRANSFER_JUMP,	   /* to the target */
	TRANSFER_INDIRECT, /* a jump to a case of a switch, or a tail call */
	TRANSFER_LINKED,   /* a jump through the dynamic linker's table: always a tail call */
	TRANSFER_CALL,	   /* the target is 0 if it is indirect */
	TRANSFER_RETURN,
	TRANSFER_SYSCALL,
	TRANSFER_TRAP,
};

enum effect_kind {
	EFFECT_SET,	  /* to = from + number */
	EFFECT_CONSTANT,  /* to = number */
	EFFECT_NARROW,	  /* to = the low half of from, which is followed only as a constant */
	EFFECT_HIGH_HALF, /* bits 16 to 31 of `to` become the number */
	EFFECT_ADD,	  /* to = from + the register `number` */
	EFFECT_SUBTRACT,  /* to = from - the register `number` */
	EFFECT_LOAD,	  /* to = the word at from + number */
	EFFECT_STORE,	  /* the word at to + number = from */
	EFFECT_COMPARE,	  /* of the stack pointer, `to`, with `from` */
};

enum {
	/* As the source of a store: a value that is not followed. */
	OPERAND_OTHER = REGISTER_COUNT,
	OPERATION_MAX_SIZE = 15,
	OPERATION_MAX_EFFECTS = 3,
};

struct effect {
	uint8_t kind; /* enum effect_kind */
	uint8_t to;
	uint8_t from;
	int32_t number;
};

struct operation {
	uint64_t target;
	enum transfer transfer;
	uint8_t size;
	uint8_t link; /* where there is a link register: the one that a return goes through */
	uint8_t effect_count;
	struct effect effects[OPERATION_MAX_EFFECTS]; /* in order */
	uint32_t clobbered; /* after those, these registers get values that are not followed */
};

/* What analysing code must know of an architecture. */
struct instruction_set {
	/* False unless the bytes start with a valid instruction. */
	bool (*decode)(const uint8_t *bytes, size_t size, uint64_t elf_vaddr,
		       struct operation *ret);
	uint8_t alignment;
	/* The sizes that a call can have, the likeliest first, then 0. */
	uint8_t call_sizes[8];
	uint8_t syscall_register;
	uint16_t sigreturn, exit_thread, exit_process, clone, clone3;
};

bool x86_64_decode(const uint8_t *bytes, size_t size, uint64_t elf_vaddr, struct operation *ret);
bool arm64_decode(const uint8_t *bytes, size_t size, uint64_t elf_vaddr, struct operation *ret);

static inline void operation_add(struct operation *operation, enum effect_kind kind, unsigned to,
				 unsigned from, int32_t number)
{
	operation->effects[operation->effect_count++] =
		(struct effect){ (uint8_t)kind, (uint8_t)to, (uint8_t)from, number };
}

/* Whether the next instruction can run after this one, without anything having jumped to it. */
static inline bool operation_falls_through(const struct operation *operation)
{
	return operation->transfer <= TRANSFER_BRANCH || operation->transfer == TRANSFER_CALL ||
	       operation->transfer == TRANSFER_SYSCALL;
}

/* A bit for each register that it changes. */
static inline uint32_t operation_written(const struct operation *operation)
{
	uint32_t written = operation->clobbered;
	for (size_t i = 0; i < operation->effect_count; i++)
		if (operation->effects[i].kind < EFFECT_STORE)
			written |= UINT32_C(1) << operation->effects[i].to;
	return written;
}
