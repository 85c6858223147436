/* A row of the CFI table: where the caller's registers are at one address, in full generality. */
#pragma once

#include "libcommon/unwind/abi.h"
#include "libcommon/unwind/cfi.h"

enum location_kind {
	LOCATION_UNSPECIFIED, /* taken for the same value */
	LOCATION_UNDEFINED,
	LOCATION_SAME,
	LOCATION_AT_OFFSET, /* saved at CFA + offset */
	LOCATION_IS_OFFSET, /* its value is CFA + offset */
	LOCATION_IN_REGISTER,
	LOCATION_AT_REGISTER, /* saved at base_register + offset; CFI would need an expression */
	LOCATION_AT_EXPRESSION,
	LOCATION_IS_EXPRESSION,
};

struct location {
	enum location_kind kind;
	union {
		uint32_t expression_size;
		uint32_t base_register;
	};
	union {
		uint64_t offset; /* two's complement */
		uint64_t number;
		const uint8_t *expression; /* in the section */
	};
};

struct row {
	/*
	 * By the kind of `cfa`, the CFA is cfa_register + cfa_offset, the word at a register plus
	 * cfa_offset, or an expression.
	 */
	struct location cfa;
	uint64_t cfa_register;
	uint64_t cfa_offset;
	uint8_t return_register;
	bool is_only_row; /* of its entry */
	struct location registers[REGISTER_COUNT];
};

enum row_outcome {
	ROW_DONE,
	ROW_OUTSIDE_COPY, /* it needs memory that was not copied */
	ROW_BELOW_COPY,	  /* likewise, from just below the stack pointer */
	ROW_UNKNOWN_REGISTER,
	ROW_MALFORMED,
};

/* Reads a word that a row refers to. */
enum row_outcome row_read(const struct stack_copy *stack, uint64_t runtime_addr, uint64_t *ret);
/* Runs the entry's instructions up to elf_vaddr. False if they are malformed. */
bool row_compute(const struct fde *fde, uint64_t elf_vaddr, struct row *ret);
/* Turns a frame's registers into its caller's, or leaves them. The caller's pc may be signed. */
enum row_outcome row_apply(const struct row *row, const struct abi *abi,
			   const struct stack_copy *stack, struct registers *registers);
