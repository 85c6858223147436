#include "libcommon/base/alloc.h"
#include "report/annotate/decoder.h"

#include <string.h>

static const struct decoder *const decoders[ARCH_COUNT] = {
	[ARCH_X86_64] = &decoder_x86_64,
	[ARCH_I386] = &decoder_i386,
	[ARCH_ARM64] = &decoder_arm64,
};

struct disasm *disasm_create(enum arch arch, enum syntax syntax)
{
	const struct decoder *decoder = arch < ARCH_COUNT ? decoders[arch] : NULL;
	csh capstone;
	if (!decoder || cs_open(decoder->capstone_arch, decoder->capstone_mode, &capstone))
		return NULL;
	struct disasm *disasm = xmalloc(sizeof(*disasm));
	*disasm = (struct disasm){ .decoder = decoder,
				   .arch = arch,
				   .syntax = syntax,
				   .capstone = capstone,
				   .scratch = cs_malloc(capstone),
				   .state = xcalloc(1, decoder->state_size) };
	if (!disasm->scratch)
		alloc_fail();
	if (decoder->init)
		decoder->init(disasm);
	return disasm;
}

void disasm_destroy(struct disasm *disasm)
{
	if (!disasm)
		return;
	cs_free(disasm->scratch, 1);
	cs_close(&disasm->capstone);
	free(disasm->state);
	free(disasm);
}

bool decoder_ask_capstone(struct disasm *disasm, struct code_view code, struct instruction *out)
{
	const cs_insn *found = disasm->scratch;
	if (!cs_disasm_iter(disasm->capstone, &code.bytes, &code.size, &code.addr, disasm->scratch))
		return false;
	out->size = (uint8_t)found->size;
	snprintf(out->mnemonic, sizeof(out->mnemonic), "%s", found->mnemonic);
	snprintf(out->operands, sizeof(out->operands), "%s", found->op_str);
	return true;
}

void decoder_set_code_target(struct instruction *out, uint64_t target)
{
	char *comma = strrchr(out->operands, ',');
	*(comma ?: out->operands) = '\0';
	out->target_kind = TARGET_CODE;
	out->target = target;
}

void disasm_decode(struct disasm *disasm, const uint8_t *bytes, size_t size, uint64_t addr,
		   struct instruction *ret)
{
	const struct decoder *decoder = disasm->decoder;
	const struct code_view code = { bytes, MIN(size, INSTRUCTION_MAX_SIZE), addr };
	const bool whole = size >= decoder->unit_size && addr % decoder->unit_size == 0;
	*ret = (struct instruction){ .known = true };
	if (whole && decoder->decode(disasm, code, ret) && ret->size && ret->size <= code.size)
		return;

	*ret = (struct instruction){ .size = whole ? decoder->unit_size : 1 };
	uint32_t value = 0;
	memcpy(&value, bytes, ret->size);
	snprintf(ret->mnemonic, sizeof(ret->mnemonic), ret->size == 1 ? ".byte" : ".inst");
	snprintf(ret->operands, sizeof(ret->operands), "0x%0*x", 2 * ret->size, value);
}
