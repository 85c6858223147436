/*
 * arm64. Control flow and addresses are read from the encoding. The text is capstone's, except
 * for the atomics and pointer authentication that version 4 lacks, which kernels are full of.
 */
#include "report/annotate/decoder.h"

#include <string.h>

#if CS_API_MAJOR < 6
#define CS_ARCH_AARCH64 CS_ARCH_ARM64
#endif

/* The pages that adrp has left in registers. */
struct arm64_state {
	uint64_t next_addr;
	uint32_t valid; /* a bit for each register */
	uint64_t page[32];
};

static const struct {
	uint32_t word;
	const char *mnemonic;
	const char *operands;
} fixed[] = {
	{ 0xd50320df, "dgh", "" },	  { 0xd50320ff, "xpaclri", "" },
	{ 0xd503211f, "pacia1716", "" },  { 0xd503215f, "pacib1716", "" },
	{ 0xd503219f, "autia1716", "" },  { 0xd50321df, "autib1716", "" },
	{ 0xd503221f, "esb", "" },	  { 0xd503223f, "psb", "csync" },
	{ 0xd503229f, "csdb", "" },	  { 0xd503233f, "paciasp", "" },
	{ 0xd503237f, "pacibsp", "" },	  { 0xd50323bf, "autiasp", "" },
	{ 0xd50323ff, "autibsp", "" },	  { 0xd503241f, "bti", "" },
	{ 0xd503245f, "bti", "c" },	  { 0xd503249f, "bti", "j" },
	{ 0xd50324df, "bti", "jc" },	  { 0xd50330ff, "sb", "" },
	{ 0xd65f0bff, "retaa", "" },	  { 0xd65f0fff, "retab", "" },
	{ 0xd500409f, "msr", "pan, #0" }, { 0xd500419f, "msr", "pan, #1" },
};

static uint32_t bits(uint32_t word, unsigned int low, unsigned int count)
{
	return word >> low & ((1U << count) - 1);
}

static uint64_t signed_bits(uint32_t word, unsigned int low, unsigned int count)
{
	const uint64_t sign = UINT64_C(1) << (count - 1);
	return (bits(word, low, count) ^ sign) - sign;
}

struct register_name {
	char text[8];
};

static struct register_name data_register(uint32_t number, bool wide)
{
	struct register_name name;
	if (number >= 31)
		snprintf(name.text, sizeof(name.text), "%czr", wide ? 'x' : 'w');
	else
		snprintf(name.text, sizeof(name.text), "%c%u", wide ? 'x' : 'w', number);
	return name;
}

static struct register_name base_register(uint32_t number)
{
	return number == 31 ? (struct register_name){ "sp" } : data_register(number, true);
}

static const char *ordering(uint32_t acquire, uint32_t release)
{
	return acquire ? (release ? "al" : "a") : (release ? "l" : "");
}

static bool decode_atomic(uint32_t word, struct instruction *out)
{
	static const char *const operations[] = { "add",  "clr",  "eor",  "set",
						  "smax", "smin", "umax", "umin" };
	static const char *const widths[] = { "b", "h", "", "" };
	const uint32_t rs = bits(word, 16, 5), rt = bits(word, 0, 5), opcode = bits(word, 12, 4);
	const bool wide = bits(word, 30, 2) == 3;
	const char *width = widths[bits(word, 30, 2)];
	const struct register_name source = data_register(rs, wide),
				   value = data_register(rt, wide),
				   base = base_register(bits(word, 5, 5));
	char *name = out->mnemonic, *operands = out->operands;
	const size_t name_size = sizeof(out->mnemonic), size = sizeof(out->operands);

	if ((word & 0x3ffffc00) == 0x38bfc000) {
		snprintf(name, name_size, "ldapr%s", width);
		snprintf(operands, size, "%s, [%s]", value.text, base.text);
	} else if ((word & 0x3f200c00) == 0x38200000 && opcode <= 8) {
		const bool store = opcode < 8 && rt == 31 && !bits(word, 23, 1);
		snprintf(name, name_size, "%s%s%s%s",
			 opcode == 8 ? "swp"
			 : store     ? "st"
				     : "ld",
			 opcode == 8 ? "" : operations[opcode],
			 ordering(bits(word, 23, 1), bits(word, 22, 1)), width);
		snprintf(operands, size, "%s, %s%s[%s]", source.text, store ? "" : value.text,
			 store ? "" : ", ", base.text);
	} else if ((word & 0x3fa07c00) == 0x08a07c00) {
		snprintf(name, name_size, "cas%s%s", ordering(bits(word, 22, 1), bits(word, 15, 1)),
			 width);
		snprintf(operands, size, "%s, %s, [%s]", source.text, value.text, base.text);
	} else if ((word & 0xbfa17c01) == 0x08207c00) {
		const bool pair_wide = bits(word, 30, 1);
		snprintf(name, name_size, "casp%s", ordering(bits(word, 22, 1), bits(word, 15, 1)));
		snprintf(operands, size, "%s, %s, %s, %s, [%s]", data_register(rs, pair_wide).text,
			 data_register(rs + 1, pair_wide).text, data_register(rt, pair_wide).text,
			 data_register(rt + 1, pair_wide).text, base.text);
	} else {
		return false;
	}
	return true;
}

static bool decode_fixed(uint32_t word, struct instruction *out)
{
	if (word <= UINT16_MAX) {
		snprintf(out->mnemonic, sizeof(out->mnemonic), "udf");
		snprintf(out->operands, sizeof(out->operands), "#%u", word);
		return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(fixed); i++) {
		if (fixed[i].word == word) {
			snprintf(out->mnemonic, sizeof(out->mnemonic), "%s", fixed[i].mnemonic);
			snprintf(out->operands, sizeof(out->operands), "%s", fixed[i].operands);
			return true;
		}
	}
	return false;
}

static void find_flow(uint32_t word, uint64_t addr, struct instruction *out)
{
	if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
		out->flow = word >> 31 ? FLOW_CALL : FLOW_JUMP;
		decoder_set_code_target(out, addr + signed_bits(word, 0, 26) * 4);
	} else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) {
		out->flow = FLOW_BRANCH; /* b.cond, cbz, cbnz */
		decoder_set_code_target(out, addr + signed_bits(word, 5, 19) * 4);
	} else if ((word & 0x7e000000) == 0x36000000) { /* tbz, tbnz */
		out->flow = FLOW_BRANCH;
		decoder_set_code_target(out, addr + signed_bits(word, 5, 14) * 4);
	} else if ((word & 0xfe000000) == 0xd6000000) { /* through a register */
		const uint32_t opcode = bits(word, 21, 3);
		out->flow = opcode == 0 ? FLOW_JUMP : opcode == 1 ? FLOW_CALL : FLOW_RETURN;
	} else if ((word & 0xffe0001f) == 0xd4000001) { /* svc */
		out->flow = FLOW_SYSCALL;
	}
}

static void set_data_target(struct instruction *out, uint64_t target)
{
	out->target_kind = TARGET_DATA;
	out->target = target;
}

static void find_data(struct arm64_state *state, uint32_t word, uint64_t addr,
		      struct instruction *out)
{
	const uint32_t rd = bits(word, 0, 5), rn = bits(word, 5, 5), low = bits(word, 10, 12);
	const uint64_t distance = signed_bits(word, 5, 19) * 4 + bits(word, 29, 2);
	const bool has_page = state->valid >> rn & 1;
	if ((word & 0x9f000000) == 0x90000000 && rd != 31) { /* adrp */
		state->page[rd] = (addr & ~UINT64_C(0xfff)) + (distance << 12);
		state->valid |= 1U << rd;
		return;
	}
	if ((word & 0x9f000000) == 0x10000000) /* adr */
		set_data_target(out, addr + distance);
	else if ((word & 0x3b000000) == 0x18000000) /* a literal's load */
		set_data_target(out, addr + signed_bits(word, 5, 19) * 4);
	else if (has_page && (word & 0xffc00000) == 0x91000000) /* add */
		set_data_target(out, state->page[rn] + low);
	else if (has_page && (word & 0x3f000000) == 0x39000000) /* a load or store at an offset */
		set_data_target(out, state->page[rn] + (low << bits(word, 30, 2)));

	state->valid &= ~(1U << rd);
	/* Other loads and stores can write a second register, or their base. */
	if ((word & 0x0a000000) == 0x08000000 && (word & 0x3b000000) != 0x39000000)
		state->valid &= ~(1U << rn | 1U << bits(word, 10, 5) | 1U << bits(word, 16, 5));
	if (out->flow != FLOW_NEXT && out->flow != FLOW_BRANCH)
		state->valid = 0;
}

static bool arm64_decode(struct disasm *disasm, struct code_view code, struct instruction *out)
{
	struct arm64_state *state = disasm->state;
	uint32_t word;
	memcpy(&word, code.bytes, sizeof(word));
	if (!decode_fixed(word, out) && !decode_atomic(word, out) &&
	    !decoder_ask_capstone(disasm, code, out))
		return false;
	out->size = sizeof(word);
	if (code.addr != state->next_addr)
		state->valid = 0;
	state->next_addr = code.addr + sizeof(word);
	find_flow(word, code.addr, out);
	find_data(state, word, code.addr, out);
	out->move = move_of_arm64(word, code.addr);
	return true;
}

const struct decoder decoder_arm64 = {
	.capstone_arch = CS_ARCH_AARCH64,
	.capstone_mode = CS_MODE_LITTLE_ENDIAN,
	.unit_size = 4,
	.state_size = sizeof(struct arm64_state),
	.decode = arm64_decode,
};
