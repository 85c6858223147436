/* What one instruction does with whole words, which is all that following pointers needs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Registers go by their number in the encoding. arm64's stack pointer is 31. */
enum {
	MOVE_REGISTERS = 32,
	MOVE_NO_REGISTER = MOVE_REGISTERS, /* as a source, a value that is not followed */
	MOVE_ZERO,			   /* a source that is always 0 */
};

enum move_kind {
	MOVE_OTHER,	 /* for a call through a register, `to` is that one */
	MOVE_SET,	 /* to = number */
	MOVE_COPY,	 /* to = from + number */
	MOVE_SUM,	 /* to = from + other */
	MOVE_EITHER,	 /* to = from, or other */
	MOVE_ADDRESS,	 /* to = the address of the memory */
	MOVE_LOAD,	 /* to = the memory; of a pair, other = the next */
	MOVE_ADD_LOADED, /* to = to + the memory */
	MOVE_STORE,	 /* the memory = from; of a pair, the next = other */
	MOVE_CURRENT,	 /* to = the running task */
	MOVE_CPU_OFFSET, /* to = what is added to a per-CPU variable's address */
	MOVE_TRAP,	 /* control does not come back, or not surely */
};

struct memory_operand {
	uint64_t offset; /* without a base, the address itself */
	uint8_t base, index;
	uint8_t scale;
	uint8_t size; /* 0 if the instruction has none; of a pair, that of each */
	bool is_pair;
	bool is_per_cpu;
	bool is_written;
};

struct move {
	enum move_kind kind;
	uint8_t to, from, other;
	uint64_t number;
	struct memory_operand memory;
	int32_t base_step;  /* which is then added to the memory's base */
	uint32_t clobbered; /* a bit for each other register that changes */
};

/* From its word. */
struct move move_of_arm64(uint32_t word, uint64_t addr);
