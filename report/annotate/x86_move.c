#include "report/annotate/x86_move.h"

enum {
	RSP = 4,
	RBP = 5
};

/* That of the 64-bit register which it is a part of. */
static uint8_t number_of(ZydisRegister reg)
{
	const ZydisRegister whole =
		ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
	return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
		       ? (uint8_t)(whole - ZYDIS_REGISTER_RAX)
		       : MOVE_NO_REGISTER;
}

static uint8_t whole_register(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->size == 64
		       ? number_of(operand->reg.value)
		       : MOVE_NO_REGISTER;
}

static struct memory_operand memory_of(const ZydisDecodedInstruction *info,
				       const ZydisDecodedOperand *operand, uint64_t addr)
{
	const bool is_relative = operand->mem.base == ZYDIS_REGISTER_RIP;
	return (struct memory_operand){
		.offset =
			(uint64_t)operand->mem.disp.value + (is_relative ? addr + info->length : 0),
		.base = number_of(operand->mem.base),
		.index = number_of(operand->mem.index),
		.scale = operand->mem.scale,
		.size = operand->size >= 8 && operand->size <= 512 ? (uint8_t)(operand->size / 8)
								   : 1,
		.is_per_cpu = operand->mem.segment == ZYDIS_REGISTER_GS,
		.is_written = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
	};
}

/* What any instruction does: it has at most one memory operand that shows, and changes registers.
 */
static struct move start_move(const ZydisDecodedInstruction *info,
			      const ZydisDecodedOperand *operands, uint64_t addr)
{
	struct move move = { .to = MOVE_NO_REGISTER,
			     .from = MOVE_NO_REGISTER,
			     .other = MOVE_NO_REGISTER };
	for (size_t i = 0; i < info->operand_count; i++) {
		const ZydisDecodedOperand *operand = &operands[i];
		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && i < info->operand_count_visible &&
		    info->address_width == 64 && info->mnemonic != ZYDIS_MNEMONIC_NOP &&
		    operand->mem.segment != ZYDIS_REGISTER_FS)
			move.memory = memory_of(info, operand, addr);
		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
		    number_of(operand->reg.value) != MOVE_NO_REGISTER)
			move.clobbered |= (uint32_t)(UINT64_C(1) << number_of(operand->reg.value));
	}
	if (info->operand_count_visible)
		move.to = whole_register(&operands[0]);
	if (info->operand_count_visible > 1)
		move.from = whole_register(&operands[1]);
	return move;
}

static void set_mov(struct move *move, const ZydisDecodedOperand *operands)
{
	const bool is_constant = operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
	if (operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY) {
		move->kind = operands[0].size == 64 ? MOVE_STORE : MOVE_OTHER;
		move->from = is_constant && !operands[1].imm.value.u ? MOVE_ZERO : move->from;
	} else if (is_constant && operands[0].size >= 32) {
		move->kind = MOVE_SET;
		move->to = number_of(operands[0].reg.value);
		move->number = operands[0].size == 32 ? (uint32_t)operands[1].imm.value.u
						      : operands[1].imm.value.u;
	} else {
		move->kind = move->memory.size ? MOVE_LOAD : MOVE_COPY;
	}
}

static void set_arithmetic(struct move *move, const ZydisDecodedOperand *operands, bool adds)
{
	if (operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		move->kind = MOVE_COPY;
		move->from = move->to;
		move->number = adds ? operands[1].imm.value.u : -operands[1].imm.value.u;
	} else if (adds) {
		move->kind = move->memory.size ? MOVE_ADD_LOADED : MOVE_SUM;
		move->other = move->to;
	}
}

static void set_stack_move(struct move *move, bool pushes)
{
	move->clobbered &= ~(1U << RSP);
	/* Its own operand in memory is what there is to name. */
	if (move->memory.size) {
		*move = (struct move){ MOVE_COPY, RSP, RSP, .number = pushes ? -UINT64_C(8) : 8,
				       .memory = move->memory };
		return;
	}
	move->kind = pushes ? MOVE_STORE : MOVE_LOAD;
	move->from = move->to;
	move->base_step = pushes ? -8 : 8;
	move->memory = (struct memory_operand){ pushes ? -UINT64_C(8) : 0, RSP, MOVE_NO_REGISTER,
						.size = 8, .is_written = pushes };
}

struct move move_of_x86(const ZydisDecodedInstruction *info, const ZydisDecodedOperand *operands,
			uint64_t addr)
{
	struct move move = start_move(info, operands, addr);
	const ZydisMnemonic name = info->mnemonic;
	if (name == ZYDIS_MNEMONIC_MOV) {
		set_mov(&move, operands);
	} else if (name == ZYDIS_MNEMONIC_LEA) {
		move.kind = MOVE_ADDRESS;
		move.memory.size = move.to == MOVE_NO_REGISTER ? 0 : move.memory.size;
	} else if (name == ZYDIS_MNEMONIC_ADD || name == ZYDIS_MNEMONIC_SUB) {
		set_arithmetic(&move, operands, name == ZYDIS_MNEMONIC_ADD);
	} else if (name == ZYDIS_MNEMONIC_XOR && !move.memory.size &&
		   operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
		   operands[0].reg.value == operands[1].reg.value && operands[0].size >= 32) {
		move.kind = MOVE_SET;
		move.to = number_of(operands[0].reg.value);
	} else if (info->meta.category == ZYDIS_CATEGORY_CMOV && !move.memory.size) {
		move.kind = MOVE_EITHER;
		move.other = move.to;
	} else if (name == ZYDIS_MNEMONIC_XCHG && operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY) {
		move.kind = MOVE_LOAD;
		move.to = move.from;
	} else if (info->meta.category == ZYDIS_CATEGORY_PUSH ||
		   info->meta.category == ZYDIS_CATEGORY_POP || name == ZYDIS_MNEMONIC_PUSHFQ ||
		   name == ZYDIS_MNEMONIC_POPFQ) {
		set_stack_move(&move, info->meta.category == ZYDIS_CATEGORY_PUSH ||
					      name == ZYDIS_MNEMONIC_PUSHFQ);
	} else if (name == ZYDIS_MNEMONIC_LEAVE) {
		move = (struct move){ MOVE_COPY, RSP, RBP, .number = 8, .clobbered = 1U << RBP };
	} else if (name == ZYDIS_MNEMONIC_UD2 || name == ZYDIS_MNEMONIC_UD1 ||
		   name == ZYDIS_MNEMONIC_INT3) {
		move.kind = MOVE_TRAP;
	} else if (name == ZYDIS_MNEMONIC_CALL) {
		move.clobbered = 0;
	}
	return move;
}
