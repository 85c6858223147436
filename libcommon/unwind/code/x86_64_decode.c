/* Reduces x86-64 instructions to operations. Zydis decodes them. */
#include "libcommon/unwind/code/operation.h"

#include <Zydis/Zydis.h>

enum {
	RBP = 6,
	RSP = 7,
	WORD = 8,
};

struct decoded {
	ZydisDecodedInstruction info;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* The general register that this is, or is a part of. Else OPERAND_OTHER. */
static unsigned number_of(ZydisRegister name)
{
	static const uint8_t numbers[] = { 0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15 };
	const ZydisRegister whole =
		ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
	const unsigned index = (unsigned)whole - ZYDIS_REGISTER_RAX;
	return index < ARRAY_SIZE(numbers) ? numbers[index] : OPERAND_OTHER;
}

static uint32_t bit_of(ZydisRegister name)
{
	const unsigned number = number_of(name);
	return number < 32 ? UINT32_C(1) << number : 0;
}

static unsigned word_register(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->size == 64
		       ? number_of(operand->reg.value)
		       : OPERAND_OTHER;
}

/* The base of an address that is a register plus a displacement. Else OPERAND_OTHER. */
static unsigned base_register(const struct decoded *decoded, const ZydisDecodedOperand *operand)
{
	const bool is_plain = operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
			      decoded->info.address_width == 64 && !operand->mem.index &&
			      operand->mem.segment != ZYDIS_REGISTER_FS &&
			      operand->mem.segment != ZYDIS_REGISTER_GS;
	return is_plain ? number_of(operand->mem.base) : OPERAND_OTHER;
}

static bool is_small_constant(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operand->imm.value.s > INT32_MIN &&
	       operand->imm.value.s <= INT32_MAX;
}

static bool reduce_move(const struct decoded *decoded, struct operation *ret)
{
	const ZydisDecodedOperand *to = &decoded->operands[0], *from = &decoded->operands[1];
	const unsigned to_register = word_register(to), from_register = word_register(from);
	if (to->type == ZYDIS_OPERAND_TYPE_REGISTER && number_of(to->reg.value) == OPERAND_OTHER)
		return true;
	const unsigned to_base = base_register(decoded, to),
		       from_base = base_register(decoded, from);
	if (to_base != OPERAND_OTHER)
		operation_add(ret, EFFECT_STORE, to_base, from_register,
			      (int32_t)to->mem.disp.value);
	else if (to_register != OPERAND_OTHER && from_register != OPERAND_OTHER)
		operation_add(ret, EFFECT_SET, to_register, from_register, 0);
	else if (to_register != OPERAND_OTHER && from_base != OPERAND_OTHER)
		operation_add(ret,
			      decoded->info.mnemonic == ZYDIS_MNEMONIC_LEA ? EFFECT_SET
									   : EFFECT_LOAD,
			      to_register, from_base, (int32_t)from->mem.disp.value);
	else if (to->type == ZYDIS_OPERAND_TYPE_REGISTER && to->size == 32 &&
		 from->type == ZYDIS_OPERAND_TYPE_REGISTER)
		operation_add(ret, EFFECT_NARROW, number_of(to->reg.value),
			      number_of(from->reg.value), 0);
	/* Terse code sets the number of a system call by its low byte, having cleared the rest. */
	else if (to->type == ZYDIS_OPERAND_TYPE_REGISTER && is_small_constant(from) &&
		 (to->size >= 32 || to->reg.value == ZYDIS_REGISTER_AL))
		operation_add(ret, EFFECT_CONSTANT, number_of(to->reg.value), 0,
			      (int32_t)from->imm.value.s);
	return ret->effect_count;
}

static bool reduce_sum(const struct decoded *decoded, bool is_add, struct operation *ret)
{
	const unsigned to = word_register(&decoded->operands[0]);
	const ZydisDecodedOperand *from = &decoded->operands[1];
	if (to != OPERAND_OTHER && is_small_constant(from))
		operation_add(ret, EFFECT_SET, to, to,
			      (int32_t)(is_add ? from->imm.value.s : -from->imm.value.s));
	else if (to != OPERAND_OTHER && word_register(from) != OPERAND_OTHER)
		operation_add(ret, is_add ? EFFECT_ADD : EFFECT_SUBTRACT, to, to,
			      (int32_t)word_register(from));
	return ret->effect_count;
}

static void push(unsigned from, struct operation *ret)
{
	operation_add(ret, EFFECT_STORE, RSP, from, -WORD);
	operation_add(ret, EFFECT_SET, RSP, RSP, -WORD);
}

static void pop(unsigned to, struct operation *ret)
{
	if (to != OPERAND_OTHER)
		operation_add(ret, EFFECT_LOAD, to, RSP, 0);
	if (to != RSP)
		operation_add(ret, EFFECT_SET, RSP, RSP, WORD);
}

/* False if nothing can be said but which registers it writes. */
static bool reduce_effects(const struct decoded *decoded, struct operation *ret)
{
	const ZydisMnemonic mnemonic = decoded->info.mnemonic;
	const unsigned first = word_register(&decoded->operands[0]);
	switch (mnemonic) {
	case ZYDIS_MNEMONIC_MOV:
	case ZYDIS_MNEMONIC_LEA:
		return reduce_move(decoded, ret);
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
		return reduce_sum(decoded, mnemonic == ZYDIS_MNEMONIC_ADD, ret);
	case ZYDIS_MNEMONIC_CMP: {
		const unsigned second = word_register(&decoded->operands[1]);
		if (first != OPERAND_OTHER && second != OPERAND_OTHER &&
		    (first == RSP || second == RSP))
			operation_add(ret, EFFECT_COMPARE, RSP, first == RSP ? second : first, 0);
		return true;
	}
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_PUSHFQ:
		if (decoded->info.operand_width == 64)
			push(mnemonic == ZYDIS_MNEMONIC_PUSH ? first : OPERAND_OTHER, ret);
		return ret->effect_count;
	case ZYDIS_MNEMONIC_POP:
	case ZYDIS_MNEMONIC_POPFQ:
		if (decoded->info.operand_width == 64)
			pop(mnemonic == ZYDIS_MNEMONIC_POP ? first : OPERAND_OTHER, ret);
		return ret->effect_count;
	case ZYDIS_MNEMONIC_ENTER:
		if (decoded->info.operand_width != 64 || decoded->operands[1].imm.value.u)
			return false;
		operation_add(ret, EFFECT_STORE, RSP, RBP, -WORD);
		operation_add(ret, EFFECT_SET, RBP, RSP, -WORD);
		operation_add(ret, EFFECT_SET, RSP, RBP,
			      -(uint16_t)decoded->operands[0].imm.value.u);
		return true;
	case ZYDIS_MNEMONIC_LEAVE:
		operation_add(ret, EFFECT_SET, RSP, RBP, 0);
		pop(RBP, ret);
		return true;
	default:
		return false;
	}
}

static enum transfer transfer_of(const struct decoded *decoded)
{
	const ZydisDecodedOperand *first = &decoded->operands[0];
	switch (decoded->info.mnemonic) {
	case ZYDIS_MNEMONIC_JMP:
		if (first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
			return TRANSFER_JUMP;
		return first->type == ZYDIS_OPERAND_TYPE_MEMORY &&
				       first->mem.base == ZYDIS_REGISTER_RIP
			       ? TRANSFER_LINKED
			       : TRANSFER_INDIRECT;
	case ZYDIS_MNEMONIC_CALL:
		return decoded->info.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ? TRANSFER_TRAP
									       : TRANSFER_CALL;
	case ZYDIS_MNEMONIC_RET:
		return decoded->info.opcode == 0xc3 ? TRANSFER_RETURN : TRANSFER_TRAP;
	case ZYDIS_MNEMONIC_SYSCALL:
		return TRANSFER_SYSCALL;
	case ZYDIS_MNEMONIC_NOP:
		return TRANSFER_PADDING;
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_HLT:
		return TRANSFER_TRAP;
	default:
		return decoded->info.meta.category == ZYDIS_CATEGORY_COND_BR &&
				       first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE
			       ? TRANSFER_BRANCH
			       : TRANSFER_NONE;
	}
}

bool x86_64_decode(const uint8_t *bytes, size_t size, uint64_t elf_vaddr, struct operation *ret)
{
	ZydisDecoder decoder;
	struct decoded decoded;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (ZYAN_FAILED(
		    ZydisDecoderDecodeFull(&decoder, bytes, size, &decoded.info, decoded.operands)))
		return false;
	*ret = (struct operation){ .transfer = transfer_of(&decoded), .size = decoded.info.length };
	const ZydisDecodedOperand *first = &decoded.operands[0];
	if (first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && first->imm.is_relative)
		ret->target = elf_vaddr + ret->size + first->imm.value.u;
	if (ret->transfer == TRANSFER_SYSCALL) {
		ret->clobbered = bit_of(ZYDIS_REGISTER_RAX) | bit_of(ZYDIS_REGISTER_RCX) |
				 bit_of(ZYDIS_REGISTER_R11);
	} else if (ret->transfer == TRANSFER_BRANCH ||
		   (ret->transfer == TRANSFER_NONE && !reduce_effects(&decoded, ret))) {
		for (size_t i = 0; i < decoded.info.operand_count; i++) {
			const ZydisDecodedOperand *operand = &decoded.operands[i];
			if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
			    operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
				ret->clobbered |= bit_of(operand->reg.value);
		}
	}
	return true;
}
