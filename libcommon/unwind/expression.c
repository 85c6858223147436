#include "libcommon/unwind/expression.h"

#include <dwarf.h>

enum {
	MAX_VALUES = 16,
	MAX_STEPS = 128,
};

struct evaluation {
	const struct expression_context *context;
	struct cursor code;
	enum row_outcome outcome;
	size_t depth;
	uint64_t values[MAX_VALUES];
};

static void fail(struct evaluation *evaluation, enum row_outcome outcome)
{
	evaluation->outcome = evaluation->outcome ?: outcome;
}

static void push(struct evaluation *evaluation, uint64_t value)
{
	if (evaluation->context->abi->word_size == 4)
		value = (uint32_t)value;
	if (evaluation->depth < MAX_VALUES)
		evaluation->values[evaluation->depth++] = value;
	else
		fail(evaluation, ROW_MALFORMED);
}

static uint64_t peek(struct evaluation *evaluation, size_t below_top)
{
	if (below_top < evaluation->depth)
		return evaluation->values[evaluation->depth - 1 - below_top];
	fail(evaluation, ROW_MALFORMED);
	return 0;
}

static uint64_t pop(struct evaluation *evaluation)
{
	const uint64_t value = peek(evaluation, 0);
	evaluation->depth -= evaluation->depth > 0;
	return value;
}

static int64_t as_signed(const struct evaluation *evaluation, uint64_t value)
{
	return evaluation->context->abi->word_size == 4 ? (int32_t)value : (int64_t)value;
}

static uint64_t combine(struct evaluation *evaluation, uint8_t opcode, uint64_t a, uint64_t b)
{
	const int64_t left = as_signed(evaluation, a), right = as_signed(evaluation, b);
	switch (opcode) {
	case DW_OP_and:
		return a & b;
	case DW_OP_or:
		return a | b;
	case DW_OP_xor:
		return a ^ b;
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_shl:
		return b < 64 ? a << b : 0;
	case DW_OP_shr:
		return b < 64 ? a >> b : 0;
	case DW_OP_shra:
		return (uint64_t)(left >> MIN(b, 63));
	case DW_OP_eq:
		return left == right;
	case DW_OP_ne:
		return left != right;
	case DW_OP_ge:
		return left >= right;
	case DW_OP_gt:
		return left > right;
	case DW_OP_le:
		return left <= right;
	case DW_OP_lt:
		return left < right;
	default:
		break;
	}
	if (opcode == DW_OP_mod && b)
		return a % b;
	if (opcode == DW_OP_div && right)
		return right == -1 ? -a : (uint64_t)(left / right);
	fail(evaluation, ROW_MALFORMED);
	return 0;
}

static uint64_t register_plus_offset(struct evaluation *evaluation, uint64_t number)
{
	const struct expression_context *context = evaluation->context;
	const uint64_t offset = cfi_read_signed(&evaluation->code);
	if (number == context->abi->return_address && !context->abi->has_link_register)
		return context->registers->pc + offset;
	if (registers_know(context->registers, number))
		return context->registers->values[number] + offset;
	fail(evaluation, ROW_UNKNOWN_REGISTER);
	return 0;
}

static uint64_t load(struct evaluation *evaluation, size_t size)
{
	uint64_t value = 0;
	fail(evaluation, row_read(evaluation->context->stack, pop(evaluation), &value));
	return size < sizeof(value) ? value & ((UINT64_C(1) << 8 * size) - 1) : value;
}

/* The result of an operation that pushes one value. */
static uint64_t compute(struct evaluation *evaluation, uint8_t opcode)
{
	struct cursor *code = &evaluation->code;
	if (opcode >= DW_OP_lit0 && opcode <= DW_OP_lit31)
		return (uint64_t)(opcode - DW_OP_lit0);
	if (opcode >= DW_OP_breg0 && opcode <= DW_OP_breg31)
		return register_plus_offset(evaluation, (uint64_t)(opcode - DW_OP_breg0));
	if (opcode >= DW_OP_const1u && opcode <= DW_OP_const8s) {
		/* They come in pairs of each size: unsigned, then signed. */
		const size_t size = (size_t)1 << (opcode - DW_OP_const1u) / 2;
		const uint64_t value = cursor_uint(code, size);
		return (opcode - DW_OP_const1u) % 2 ? cfi_sign_extend(value, 8 * size) : value;
	}
	switch (opcode) {
	case DW_OP_constu:
		return cursor_varint(code);
	case DW_OP_consts:
		return cfi_read_signed(code);
	case DW_OP_bregx:
		return register_plus_offset(evaluation, cursor_varint(code));
	case DW_OP_dup:
		return peek(evaluation, 0);
	case DW_OP_over:
		return peek(evaluation, 1);
	case DW_OP_pick:
		return peek(evaluation, cursor_u8(code));
	case DW_OP_deref:
		return load(evaluation, sizeof(uint64_t));
	case DW_OP_deref_size:
		return load(evaluation, cursor_u8(code));
	case DW_OP_plus_uconst:
		return pop(evaluation) + cursor_varint(code);
	case DW_OP_neg:
		return -pop(evaluation);
	case DW_OP_not:
		return ~pop(evaluation);
	case DW_OP_abs: {
		const uint64_t value = pop(evaluation);
		return as_signed(evaluation, value) < 0 ? -value : value;
	}
	default: {
		const uint64_t right = pop(evaluation);
		return combine(evaluation, opcode, pop(evaluation), right);
	}
	}
}

static void execute(struct evaluation *evaluation, uint8_t opcode)
{
	struct cursor *code = &evaluation->code;
	if (opcode == DW_OP_drop) {
		pop(evaluation);
	} else if (opcode == DW_OP_swap || opcode == DW_OP_rot) {
		const uint64_t top = pop(evaluation);
		const uint64_t second = pop(evaluation);
		const uint64_t third = opcode == DW_OP_rot ? pop(evaluation) : 0;
		push(evaluation, top);
		if (opcode == DW_OP_rot)
			push(evaluation, third);
		push(evaluation, second);
	} else if (opcode == DW_OP_skip || opcode == DW_OP_bra) {
		const uint64_t distance = cfi_sign_extend(cursor_u16(code), 16);
		if (code->pos + distance > code->size)
			fail(evaluation, ROW_MALFORMED);
		else if (opcode == DW_OP_skip || pop(evaluation))
			code->pos += distance;
	} else if (opcode != DW_OP_nop) {
		push(evaluation, compute(evaluation, opcode));
	}
}

enum row_outcome expression_evaluate(const struct expression_context *context,
				     const struct location *location, const uint64_t *initial,
				     uint64_t *ret)
{
	struct evaluation evaluation = {
		.context = context,
		.code = cursor_make(location->expression, location->expression_size),
	};
	if (initial)
		push(&evaluation, *initial);
	for (int steps = 0; cursor_left(&evaluation.code) && !evaluation.outcome; steps++) {
		execute(&evaluation, cursor_u8(&evaluation.code));
		if (steps == MAX_STEPS || evaluation.code.failed)
			fail(&evaluation, ROW_MALFORMED);
	}
	*ret = pop(&evaluation);
	return evaluation.outcome;
}
