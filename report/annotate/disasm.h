/* Decodes single instructions of any supported architecture, on any host. */
#pragma once

#include "libcommon/base/kinds.h"
#include "report/annotate/move.h"

/* Only x86 has two. */
enum syntax {
	SYNTAX_ATT,
	SYNTAX_INTEL,
};

enum flow {
	FLOW_NEXT,
	FLOW_CALL,
	FLOW_JUMP,
	FLOW_BRANCH, /* conditional */
	FLOW_RETURN,
	FLOW_SYSCALL,
};

enum target_kind {
	TARGET_NONE,
	TARGET_CODE, /* of a direct call, jump or branch; `operands` leaves it out */
	TARGET_DATA, /* of a PC-relative operand */
};

/* An immediate or a displacement of four bytes or more that does not count from the PC. */
struct instruction_constant {
	uint64_t value; /* extended as the instruction extends it */
	uint8_t offset; /* of its little-endian bytes in the instruction */
	uint8_t size;
	bool is_wide; /* the instruction uses all 64 bits of the value, as it would an address */
};

enum {
	INSTRUCTION_MAX_SIZE = 15
};

struct instruction {
	uint8_t size;
	bool known; /* else it is a directive such as ".byte", of the smallest possible size */
	enum flow flow;
	enum target_kind target_kind;
	uint64_t target;
	/* x86 only: no arm64 instruction has room for an absolute address. */
	struct instruction_constant constants[2];
	uint8_t constant_count;
	struct move move;  /* not for i386 */
	char mnemonic[48]; /* with its prefixes */
	char operands[160];
};

struct disasm;

/* NULL if the architecture has no decoder. One is for one thread at a time. */
struct disasm *disasm_create(enum arch arch, enum syntax syntax);
/* Accepts NULL. */
void disasm_destroy(struct disasm *disasm);
/*
 * Decodes the instruction at the start of `size` bytes, at least one, that lie at addr. It always
 * takes between 1 and `size` bytes. Decoding in address order lets an arm64 address that is built
 * in two steps be a target.
 */
void disasm_decode(struct disasm *disasm, const uint8_t *bytes, size_t size, uint64_t addr,
		   struct instruction *ret);
