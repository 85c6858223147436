/* What the disassembler and the decoders of each architecture share. */
#pragma once

#include "report/annotate/disasm.h"

#if __has_include(<capstone.h>)
#include <capstone.h>
#else
#include <capstone/capstone.h> /* where pkg-config does not name its folder */
#endif

struct code_view {
	const uint8_t *bytes;
	size_t size;
	uint64_t addr;
};

struct disasm {
	const struct decoder *decoder;
	enum arch arch;
	enum syntax syntax;
	csh capstone;
	cs_insn *scratch;
	void *state; /* the decoder's own: state_size bytes that start as zeros */
};

struct decoder {
	cs_arch capstone_arch;
	cs_mode capstone_mode;
	uint8_t unit_size; /* every instruction is a multiple of it */
	size_t state_size;
	void (*init)(struct disasm *disasm); /* may be NULL */
	/* Fills in a zeroed instruction from at least unit_size bytes. False if it is unknown. */
	bool (*decode)(struct disasm *disasm, struct code_view code, struct instruction *out);
};

extern const struct decoder decoder_x86_64, decoder_i386, decoder_arm64;

/* Sets the size, mnemonic and operands as capstone has them, or changes nothing. */
bool decoder_ask_capstone(struct disasm *disasm, struct code_view code, struct instruction *out);
/* Makes the instruction a direct transfer, and removes the last operand, which spells the target.
 */
void decoder_set_code_target(struct instruction *out, uint64_t target);
