#include "libcommon/unwind/row.h"

#include "libcommon/unwind/expression.h"

#include <dwarf.h>

enum {
	MAX_REMEMBERED = 8,
	OPERAND_BITS = 0x3f,
	RED_ZONE_SIZE = 128,
};

struct machine {
	const struct fde *fde;
	struct cursor code;
	uint64_t elf_vaddr; /* the address that `row` is for */
	struct row *row;
	const struct row *initial; /* NULL while the CIE runs */
	size_t depth;
	struct row *remembered;
};

static void set_location(struct machine *machine, uint64_t number, struct location location)
{
	/* Vector registers play no part in finding a caller. */
	if (number < REGISTER_COUNT)
		machine->row->registers[number] = location;
}

static void set_offset(struct machine *machine, uint64_t number, enum location_kind kind,
		       uint64_t factor)
{
	const uint64_t offset = factor * machine->fde->cie.data_alignment;
	set_location(machine, number, (struct location){ kind, .offset = offset });
}

static void restore(struct machine *machine, uint64_t number)
{
	if (number < REGISTER_COUNT && machine->initial)
		machine->row->registers[number] = machine->initial->registers[number];
}

static struct location read_expression(struct cursor *code, enum location_kind kind)
{
	const struct cursor bytes = cursor_slice(code, cursor_varint(code));
	return (struct location){ kind, .expression_size = (uint32_t)bytes.size,
				  .expression = bytes.data };
}

/* The instructions whose first operand is the register that they describe. */
static void describe_register(struct machine *machine, uint8_t opcode)
{
	struct cursor *code = &machine->code;
	const uint64_t number = cursor_varint(code);
	struct location location = { LOCATION_UNDEFINED, .offset = 0 };
	switch (opcode) {
	case DW_CFA_offset_extended:
		set_offset(machine, number, LOCATION_AT_OFFSET, cursor_varint(code));
		return;
	case DW_CFA_offset_extended_sf:
		set_offset(machine, number, LOCATION_AT_OFFSET, cfi_read_signed(code));
		return;
	case DW_CFA_GNU_negative_offset_extended:
		set_offset(machine, number, LOCATION_AT_OFFSET, -cursor_varint(code));
		return;
	case DW_CFA_val_offset:
		set_offset(machine, number, LOCATION_IS_OFFSET, cursor_varint(code));
		return;
	case DW_CFA_val_offset_sf:
		set_offset(machine, number, LOCATION_IS_OFFSET, cfi_read_signed(code));
		return;
	case DW_CFA_restore_extended:
		restore(machine, number);
		return;
	case DW_CFA_undefined:
		break;
	case DW_CFA_same_value:
		location.kind = LOCATION_SAME;
		break;
	case DW_CFA_register:
		location = (struct location){ LOCATION_IN_REGISTER, .number = cursor_varint(code) };
		break;
	case DW_CFA_expression:
		location = read_expression(code, LOCATION_AT_EXPRESSION);
		break;
	case DW_CFA_val_expression:
		location = read_expression(code, LOCATION_IS_EXPRESSION);
		break;
	default:
		cursor_fail(code);
	}
	set_location(machine, number, location);
}

static void describe_cfa(struct machine *machine, uint8_t opcode)
{
	struct row *row = machine->row;
	if (opcode != DW_CFA_def_cfa_offset && opcode != DW_CFA_def_cfa_offset_sf) {
		row->cfa_register = cursor_varint(&machine->code);
		row->cfa.kind = LOCATION_IN_REGISTER;
	}
	if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
		row->cfa_offset = cursor_varint(&machine->code);
	else if (opcode != DW_CFA_def_cfa_register)
		row->cfa_offset =
			cfi_read_signed(&machine->code) * machine->fde->cie.data_alignment;
}

static void execute_extended(struct machine *machine, uint8_t opcode)
{
	const struct fde *fde = machine->fde;
	struct cursor *code = &machine->code;
	switch (opcode) {
	case DW_CFA_nop:
	case DW_CFA_GNU_window_save: /* arm64 signs the return address; we always strip it */
		break;
	case DW_CFA_GNU_args_size:
		cursor_varint(code);
		break;
	case DW_CFA_set_loc:
		machine->elf_vaddr = cfi_read_pointer(fde->cfi, code, fde->cie.pointer_encoding);
		break;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		machine->elf_vaddr +=
			fde->cie.code_alignment *
			cursor_uint(code, (size_t)1 << (opcode - DW_CFA_advance_loc1));
		break;
	case DW_CFA_remember_state:
		if (machine->depth < MAX_REMEMBERED)
			machine->remembered[machine->depth++] = *machine->row;
		else
			cursor_fail(code);
		break;
	case DW_CFA_restore_state:
		if (machine->depth)
			*machine->row = machine->remembered[--machine->depth];
		else
			cursor_fail(code);
		break;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
		describe_cfa(machine, opcode);
		break;
	case DW_CFA_def_cfa_expression:
		machine->row->cfa = read_expression(code, LOCATION_IS_EXPRESSION);
		break;
	default:
		describe_register(machine, opcode);
	}
}

static bool run(struct machine *machine, struct cursor code, uint64_t elf_vaddr)
{
	machine->code = code;
	while (cursor_left(&machine->code) && machine->elf_vaddr <= elf_vaddr) {
		const uint8_t opcode = cursor_u8(&machine->code);
		const uint8_t operand = opcode & OPERAND_BITS;
		switch (opcode - operand) {
		case DW_CFA_advance_loc:
			machine->elf_vaddr += operand * machine->fde->cie.code_alignment;
			break;
		case DW_CFA_offset:
			set_offset(machine, operand, LOCATION_AT_OFFSET,
				   cursor_varint(&machine->code));
			break;
		case DW_CFA_restore:
			restore(machine, operand);
			break;
		default:
			execute_extended(machine, opcode);
		}
	}
	return !machine->code.failed;
}

bool row_compute(const struct fde *fde, uint64_t elf_vaddr, struct row *ret)
{
	struct row remembered[MAX_REMEMBERED];
	struct machine machine = { fde, .elf_vaddr = fde->start, .row = ret,
				   .remembered = remembered };
	*ret = (struct row){ .return_register = (uint8_t)fde->cie.return_register };
	if (fde->cie.return_register >= REGISTER_COUNT ||
	    !run(&machine, fde->cie.instructions, elf_vaddr))
		return false;
	const struct row initial = *ret;
	machine.initial = &initial;
	if (!run(&machine, fde->instructions, elf_vaddr))
		return false;
	ret->is_only_row = machine.elf_vaddr == fde->start;
	return ret->cfa.kind != LOCATION_UNSPECIFIED;
}

enum row_outcome row_read(const struct stack_copy *stack, uint64_t runtime_addr, uint64_t *ret)
{
	if (stack_copy_read(stack, runtime_addr, ret))
		return ROW_DONE;
	return stack->runtime_addr - runtime_addr - 1 < RED_ZONE_SIZE ? ROW_BELOW_COPY
								      : ROW_OUTSIDE_COPY;
}

static enum row_outcome read_register(const struct registers *registers, uint64_t number,
				      uint64_t *ret)
{
	if (!registers_know(registers, number))
		return ROW_UNKNOWN_REGISTER;
	*ret = registers->values[number];
	return ROW_DONE;
}

static enum row_outcome recover(const struct row *row, unsigned number,
				const struct expression_context *context, uint64_t cfa,
				uint64_t *ret)
{
	const struct location *location = &row->registers[number];
	uint64_t value = cfa + location->offset;
	enum row_outcome outcome = ROW_DONE;
	switch (location->kind) {
	/* Even a scratch register: a caller whose frame depends on one knows that it is kept. */
	case LOCATION_UNSPECIFIED:
	case LOCATION_SAME:
		return read_register(context->registers, number, ret);
	case LOCATION_UNDEFINED:
		return ROW_MALFORMED;
	case LOCATION_IN_REGISTER:
		return read_register(context->registers, location->number, ret);
	case LOCATION_AT_REGISTER:
		outcome = read_register(context->registers, location->base_register, &value);
		value += location->offset;
		break;
	case LOCATION_AT_EXPRESSION:
	case LOCATION_IS_EXPRESSION:
		outcome = expression_evaluate(context, location, &cfa, &value);
		break;
	default:
		break;
	}
	*ret = value;
	if (outcome || location->kind == LOCATION_IS_OFFSET ||
	    location->kind == LOCATION_IS_EXPRESSION || stack_copy_read(context->stack, value, ret))
		return outcome;
	/* In an epilogue, compilers go on describing the slot of a register that they have popped.
	 */
	if (value < context->stack->runtime_addr && number != row->return_register)
		return read_register(context->registers, number, ret);
	return row_read(context->stack, value, ret);
}

enum row_outcome row_apply(const struct row *row, const struct abi *abi,
			   const struct stack_copy *stack, struct registers *registers)
{
	const struct expression_context context = { abi, stack, registers };
	uint64_t cfa = 0;
	enum row_outcome outcome;
	if (row->cfa.kind == LOCATION_IS_EXPRESSION) {
		outcome = expression_evaluate(&context, &row->cfa, NULL, &cfa);
	} else {
		outcome = read_register(registers, row->cfa_register, &cfa);
		if (row->cfa.kind == LOCATION_AT_REGISTER)
			outcome = outcome ?: row_read(stack, cfa + row->cfa.offset, &cfa);
		cfa += row->cfa_offset;
	}
	struct registers caller = { 0 };
	outcome = outcome ?: recover(row, row->return_register, &context, cfa, &caller.pc);
	if (outcome)
		return outcome;
	registers_set(&caller, abi->sp, cfa);
	for (unsigned number = 0; number < abi->register_count; number++) {
		uint64_t value;
		const bool is_cfa =
			number == abi->sp && row->registers[number].kind == LOCATION_UNSPECIFIED;
		if (number != row->return_register && !is_cfa &&
		    recover(row, number, &context, cfa, &value) == ROW_DONE)
			registers_set(&caller, number, value);
	}
	*registers = caller;
	return ROW_DONE;
}
