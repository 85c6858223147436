/*
 * x86-64 and i386. Zydis measures every instruction and says where it leads. The text is
 * capstone's, unless capstone fails, takes another size or gives another name.
 */
#include "report/annotate/decoder.h"

#include "report/annotate/x86_move.h"

#include <Zydis/Zydis.h>
#include <string.h>

struct x86_state {
	ZydisDecoder decoder;
	ZydisFormatter formatter;
};

struct decoded {
	ZydisDecodedInstruction info;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* Instructions that Debian 12's versions of both libraries reject, or take for older ones. */
static const struct {
	const char *bytes;
	const char *mnemonic;
	enum flow flow;
} newest[] = {
	{ "\xf2\x0f\x01\xca", "erets", FLOW_RETURN },
	{ "\xf3\x0f\x01\xca", "eretu", FLOW_RETURN },
	{ "\xf2\x0f\x01\xc6", "rdmsrlist", FLOW_NEXT },
	{ "\xf3\x0f\x01\xc6", "wrmsrlist", FLOW_NEXT },
	{ "\x0f\x01\xc6", "wrmsrns", FLOW_NEXT },
	{ "\xf3\x0f\x01\xd9", "vmgexit", FLOW_NEXT },
	{ "\xf2\x0f\x01\xd9", "vmgexit", FLOW_NEXT },
};

static void x86_init(struct disasm *disasm)
{
	static const struct {
		ZydisFormatterProperty property;
		ZyanUPointer value;
	} like_capstone[] = {
		{ ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE },
		{ ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE },
		{ ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED },
		{ ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED },
		{ ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED },
		{ ZYDIS_FORMATTER_PROP_ADDR_PADDING_RELATIVE, ZYDIS_PADDING_DISABLED },
	};
	struct x86_state *state = disasm->state;
	const bool att = disasm->syntax == SYNTAX_ATT, wide = disasm->arch == ARCH_X86_64;
	cs_option(disasm->capstone, CS_OPT_SYNTAX, att ? CS_OPT_SYNTAX_ATT : CS_OPT_SYNTAX_INTEL);
	ZydisDecoderInit(&state->decoder,
			 wide ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LONG_COMPAT_32,
			 wide ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
	ZydisFormatterInit(&state->formatter,
			   att ? ZYDIS_FORMATTER_STYLE_ATT : ZYDIS_FORMATTER_STYLE_INTEL);
	for (size_t i = 0; i < ARRAY_SIZE(like_capstone); i++)
		ZydisFormatterSetProperty(&state->formatter, like_capstone[i].property,
					  like_capstone[i].value);
	ZydisFormatterSetProperty(&state->formatter, ZYDIS_FORMATTER_PROP_FORCE_SIZE, !att);
}

static bool decode_newest(const struct disasm *disasm, struct code_view code,
			  struct instruction *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(newest); i++) {
		const size_t size = strlen(newest[i].bytes);
		if (size <= code.size && memcmp(code.bytes, newest[i].bytes, size) == 0) {
			out->size = (uint8_t)size;
			out->flow = newest[i].flow;
			snprintf(out->mnemonic, sizeof(out->mnemonic), "%s", newest[i].mnemonic);
			return true;
		}
	}
	/* Kernels use lkgs only with this register. */
	if (code.size < 4 || memcmp(code.bytes, "\xf2\x0f\x00\xf7", 4) != 0)
		return false;
	out->size = 4;
	snprintf(out->mnemonic, sizeof(out->mnemonic), "lkgs");
	snprintf(out->operands, sizeof(out->operands), "%s",
		 disasm->syntax == SYNTAX_ATT ? "%di" : "di");
	return true;
}

/* Whether what capstone has just decoded, at the right size, is the same instruction. */
static bool capstone_agrees(const struct disasm *disasm, const ZydisDecodedInstruction *info)
{
	/* It scales their one-byte displacements wrongly, and drops masks. */
	if (info->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX)
		return false;
	switch (info->meta.isa_ext) {
	/* Here names differ only as synonyms do: je and jz, movabs and mov, cmpltsd and cmpsd. */
	case ZYDIS_ISA_EXT_BASE:
	case ZYDIS_ISA_EXT_LONGMODE:
	case ZYDIS_ISA_EXT_X87:
	case ZYDIS_ISA_EXT_SSE:
	case ZYDIS_ISA_EXT_SSE2:
	case ZYDIS_ISA_EXT_AVX:
		return true;
	default:
		return strcmp(cs_insn_name(disasm->capstone, disasm->scratch->id) ?: "",
			      ZydisMnemonicGetString(info->mnemonic)) == 0;
	}
}

static bool format_with_zydis(const struct x86_state *state, const struct decoded *decoded,
			      uint64_t addr, struct instruction *out)
{
	char text[sizeof(out->operands)];
	if (ZYAN_FAILED(ZydisFormatterFormatInstruction(
		    &state->formatter, &decoded->info, decoded->operands,
		    decoded->info.operand_count_visible, text, sizeof(text), addr, NULL)))
		return false;
	const char *name = strstr(text, ZydisMnemonicGetString(decoded->info.mnemonic)) ?: text;
	const char *end = strchrnul(name, ' ');
	out->size = decoded->info.length;
	snprintf(out->mnemonic, sizeof(out->mnemonic), "%.*s", (int)(end - text), text);
	snprintf(out->operands, sizeof(out->operands), "%s", end + (*end == ' '));
	return true;
}

static enum flow flow_of(const ZydisDecodedInstruction *info)
{
	switch (info->meta.category) {
	case ZYDIS_CATEGORY_CALL:
		return FLOW_CALL;
	case ZYDIS_CATEGORY_UNCOND_BR:
		return info->mnemonic == ZYDIS_MNEMONIC_JMP ? FLOW_JUMP : FLOW_NEXT;
	case ZYDIS_CATEGORY_COND_BR:
		return info->mnemonic == ZYDIS_MNEMONIC_XEND ? FLOW_NEXT : FLOW_BRANCH;
	case ZYDIS_CATEGORY_RET:
		return FLOW_RETURN;
	case ZYDIS_CATEGORY_SYSCALL:
		return FLOW_SYSCALL;
	case ZYDIS_CATEGORY_INTERRUPT:
		return info->mnemonic == ZYDIS_MNEMONIC_INT ? FLOW_SYSCALL : FLOW_NEXT;
	default:
		return FLOW_NEXT;
	}
}

static void add_constant(const struct disasm *disasm, uint64_t value, uint8_t offset, uint8_t bits,
			 bool is_wide, struct instruction *out)
{
	if (bits >= 32 && out->constant_count < ARRAY_SIZE(out->constants))
		out->constants[out->constant_count++] =
			(struct instruction_constant){ disasm->arch == ARCH_I386 ? (uint32_t)value
										 : value,
						       offset, bits / 8, is_wide };
}

static void find_addresses(const struct disasm *disasm, const struct decoded *decoded,
			   uint64_t addr, struct instruction *out)
{
	const ZydisDecodedInstruction *info = &decoded->info;
	for (size_t i = 0; i < info->operand_count_visible; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];
		ZyanU64 target;
		if (ZYAN_FAILED(ZydisCalcAbsoluteAddress(info, operand, addr, &target)))
			continue;
		if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
			decoder_set_code_target(out, disasm->arch == ARCH_I386 ? (uint32_t)target
									       : target);
		} else if (operand->mem.base != ZYDIS_REGISTER_NONE) {
			out->target_kind = TARGET_DATA;
			out->target = target;
		}
	}
	if (out->target_kind != TARGET_DATA)
		add_constant(disasm, (uint64_t)info->raw.disp.value, info->raw.disp.offset,
			     info->raw.disp.size,
			     info->address_width == 64 && (info->mnemonic != ZYDIS_MNEMONIC_LEA ||
							   info->operand_width == 64),
			     out);
	if (!info->raw.imm[0].is_relative)
		add_constant(disasm, info->raw.imm[0].value.u, info->raw.imm[0].offset,
			     info->raw.imm[0].size, info->operand_width == 64, out);
}

/*
 * Prefixes that change nothing for the CPU but tell the reader much: a kernel on one CPU turns
 * lock into ds, and pads patched calls with cs. Both libraries drop or misplace them.
 */
static void show_idle_prefix(const struct disasm *disasm, const ZydisDecodedInstruction *info,
			     struct code_view code, struct instruction *out)
{
	const uint8_t first = code.bytes[0];
	const bool notrack = info->attributes & ZYDIS_ATTRIB_HAS_NOTRACK;
	if ((first != 0x3e && first != 0x2e) || strstr(out->mnemonic, "notrack") ||
	    (disasm->arch == ARCH_I386 && !notrack))
		return;
	const bool att = disasm->syntax == SYNTAX_ATT;
	const char *name = first == 0x3e ? "ds" : "cs";
	char text[sizeof(out->mnemonic)];
	snprintf(text, sizeof(text), "%s%s:", att ? "%" : "", name);
	char *segment = strstr(out->operands, text);
	if (segment)
		memmove(segment, segment + strlen(text), strlen(segment + strlen(text)) + 1);
	snprintf(text, sizeof(text), "%s %.39s", notrack ? "notrack" : name, out->mnemonic);
	memcpy(out->mnemonic, text, sizeof(text));
}

static bool x86_decode(struct disasm *disasm, struct code_view code, struct instruction *out)
{
	const struct x86_state *state = disasm->state;
	struct decoded decoded;
	if (decode_newest(disasm, code, out))
		return true;
	/* Where Zydis finds nothing, capstone's sizes are not to be trusted either. */
	if (ZYAN_FAILED(ZydisDecoderDecodeFull(&state->decoder, code.bytes, code.size,
					       &decoded.info, decoded.operands)))
		return false;
	const bool by_capstone = decoder_ask_capstone(disasm, code, out) &&
				 out->size == decoded.info.length &&
				 capstone_agrees(disasm, &decoded.info) &&
				 !strstr(out->mnemonic, "lock") ==
					 !(decoded.info.attributes & ZYDIS_ATTRIB_HAS_LOCK);
	if (!by_capstone && !format_with_zydis(state, &decoded, code.addr, out))
		return false;
	out->flow = flow_of(&decoded.info);
	find_addresses(disasm, &decoded, code.addr, out);
	if (disasm->arch == ARCH_X86_64)
		out->move = move_of_x86(&decoded.info, decoded.operands, code.addr);
	show_idle_prefix(disasm, &decoded.info, code, out);
	return true;
}

const struct decoder decoder_x86_64 = {
	.capstone_arch = CS_ARCH_X86,
	.capstone_mode = CS_MODE_64,
	.unit_size = 1,
	.state_size = sizeof(struct x86_state),
	.init = x86_init,
	.decode = x86_decode,
};

const struct decoder decoder_i386 = {
	.capstone_arch = CS_ARCH_X86,
	.capstone_mode = CS_MODE_32,
	.unit_size = 1,
	.state_size = sizeof(struct x86_state),
	.init = x86_init,
	.decode = x86_decode,
};
