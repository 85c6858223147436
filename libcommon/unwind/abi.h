/* What the unwinder must know of an architecture. Registers go by their DWARF numbers. */
#pragma once

#include "libcommon/base/kinds.h"

#include <string.h>

enum {
	REGISTER_COUNT = 32
};

struct registers {
	uint64_t pc;
	uint64_t known; /* a bit for each value that can be relied on */
	uint64_t values[REGISTER_COUNT];
};

/* The copy of a thread's stack. */
struct stack_copy {
	uint64_t runtime_addr;
	const uint8_t *bytes;
	size_t size;
	size_t word_size;
};

struct abi {
	uint8_t word_size;
	uint8_t sp, fp, return_address;
	/* A call leaves the return address in a register, rather than on the stack. */
	bool has_link_register;
	/* What a function must preserve. */
	uint64_t callee_saved;
	/* The sizes that user addresses can have, widest first. Bits above may be a signature. */
	uint8_t address_bits[8];
	/* perf_event's numbering: what to ask for, and where each register is found. */
	uint64_t perf_mask;
	uint8_t perf_pc;
	uint8_t register_count;
	uint8_t perf_numbers[REGISTER_COUNT];
	/* Steps out of a signal trampoline that has no CFI. May be NULL. */
	bool (*leave_signal_frame)(const struct stack_copy *stack, struct registers *registers);
	/*
	 * If the thread may be in the kernel to return from a signal: the size of the instruction
	 * that took it there. Else 0. May be NULL.
	 */
	unsigned (*sigreturn_size)(const struct registers *registers);
	/* NULL if code without CFI cannot be analysed. */
	const struct instruction_set *instructions;
};

extern const struct abi abi_x86_64, abi_i386, abi_arm64;

/* NULL for an unknown architecture. */
const struct abi *abi_find(enum arch arch);

static inline bool registers_know(const struct registers *registers, uint64_t number)
{
	return number < REGISTER_COUNT && registers->known >> number & 1;
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
	registers->values[number] = value;
	registers->known |= UINT64_C(1) << number;
}

/* False if the word is not wholly in the copy. */
static inline bool stack_copy_read(const struct stack_copy *stack, uint64_t runtime_addr,
				   uint64_t *ret)
{
	const uint64_t at = runtime_addr - stack->runtime_addr;
	if (UNLIKELY(at >= stack->size || stack->size - at < stack->word_size))
		return false;
	if (LIKELY(stack->word_size == sizeof(uint64_t))) {
		memcpy(ret, stack->bytes + at, sizeof(*ret));
	} else {
		uint32_t word;
		memcpy(&word, stack->bytes + at, sizeof(word));
		*ret = word;
	}
	return true;
}
