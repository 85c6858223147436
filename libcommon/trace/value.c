#include "libcommon/trace/value.h"

bool value_read(const struct value *array, uint64_t offset, void *out, size_t size)
{
	if (!value_is_array(array))
		return false;
	const uint64_t length = array->length + (array->kind == VALUE_TEXT);
	if (offset > length || size > length - offset)
		return false;
	uint8_t *bytes = out;
	for (uint64_t at = offset; at < offset + size; at++)
		if (array->kind == VALUE_HEX)
			*bytes++ = (uint8_t)(c_digit_value(array->data[2 * at]) << 4 |
					     c_digit_value(array->data[2 * at + 1]));
		else
			*bytes++ = at < array->length ? (uint8_t)array->data[at] : 0;
	return true;
}

struct value value_first_element(const struct value *array)
{
	uint64_t bits = 0;
	if (!array->size || !value_read(array, 0, &bits, array->size))
		return UNKNOWN_VALUE;
	return value_number(bits, array->size, array->is_signed);
}

struct value value_cast(struct value value, struct c_type type, uint8_t long_size)
{
	if (value_is_array(&value) && type.is_pointer) {
		value.size = type.size;
		value.is_signed = type.is_signed;
		return value;
	}
	if (value.kind != VALUE_NUMBER || (!type.is_pointer && !type.size))
		return UNKNOWN_VALUE;
	struct value cast = type.is_pointer ? value_number(value.bits, long_size, false)
			    : type.is_bool  ? value_number(value.bits != 0, 1, false)
					    : value_number(value.bits, type.size, type.is_signed);
	cast.is_wide_pointer = type.is_pointer && type.size != 1;
	cast.data = cast.bits == value.bits ? value.data : NULL;
	return cast;
}

static struct value advance(struct value array, const struct value *count)
{
	if (count->kind != VALUE_NUMBER || !array.size || count->bits > array.length / array.size)
		return UNKNOWN_VALUE;
	const uint64_t skipped = count->bits * array.size;
	array.data += array.kind == VALUE_HEX ? 2 * skipped : skipped;
	array.length -= skipped;
	return array;
}

static struct value shift(enum binary_op op, const struct value *left, uint64_t count)
{
	if (count >= 8U * left->size)
		return UNKNOWN_VALUE;
	const uint64_t bits = op == OP_SHIFT_LEFT ? left->bits << count
			      : left->is_signed	  ? (uint64_t)((int64_t)left->bits >> count)
						  : left->bits >> count;
	return value_number(bits, left->size, left->is_signed);
}

static struct value divide(enum binary_op op, uint64_t a, uint64_t b, uint8_t size, bool is_signed)
{
	if (!b || (is_signed && (int64_t)a == INT64_MIN && (int64_t)b == -1))
		return UNKNOWN_VALUE;
	const uint64_t quotient = is_signed ? (uint64_t)((int64_t)a / (int64_t)b) : a / b;
	return value_number(op == OP_DIVIDE ? quotient : a - quotient * b, size, is_signed);
}

static struct value truth(bool is_true)
{
	return value_number(is_true, 4, true);
}

/* After C's usual arithmetic conversions. */
static struct value calculate(enum binary_op op, uint64_t a, uint64_t b, uint8_t size,
			      bool is_signed)
{
	const int order = is_signed ? COMPARE((int64_t)a, (int64_t)b) : COMPARE(a, b);
	switch (op) {
	case OP_OR:
		return value_number(a | b, size, is_signed);
	case OP_XOR:
		return value_number(a ^ b, size, is_signed);
	case OP_AND:
		return value_number(a & b, size, is_signed);
	case OP_ADD:
		return value_number(a + b, size, is_signed);
	case OP_SUBTRACT:
		return value_number(a - b, size, is_signed);
	case OP_MULTIPLY:
		return value_number(a * b, size, is_signed);
	case OP_EQUAL:
		return truth(order == 0);
	case OP_UNEQUAL:
		return truth(order != 0);
	case OP_LESS:
		return truth(order < 0);
	case OP_GREATER:
		return truth(order > 0);
	case OP_AT_MOST:
		return truth(order <= 0);
	case OP_AT_LEAST:
		return truth(order >= 0);
	default:
		return divide(op, a, b, size, is_signed);
	}
}

struct value value_combine(enum binary_op op, const struct value *left, const struct value *right)
{
	if (left->kind == VALUE_UNKNOWN || right->kind == VALUE_UNKNOWN)
		return UNKNOWN_VALUE;
	if (op == OP_OR_ELSE)
		return truth(value_is_true(left) || value_is_true(right));
	if (op == OP_AND_ALSO)
		return truth(value_is_true(left) && value_is_true(right));
	if (op == OP_ADD && value_is_array(left))
		return advance(*left, right);
	if (value_is_array(left) || value_is_array(right))
		return UNKNOWN_VALUE;
	if ((op == OP_ADD || op == OP_SUBTRACT) &&
	    (left->is_wide_pointer || right->is_wide_pointer))
		return UNKNOWN_VALUE;
	if (op == OP_SHIFT_LEFT || op == OP_SHIFT_RIGHT)
		return shift(op, left, right->bits);

	const uint8_t size = MAX(left->size, right->size);
	const bool is_signed =
		(left->is_signed || left->size < size) && (right->is_signed || right->size < size);
	return calculate(op, c_narrow(left->bits, size, is_signed),
			 c_narrow(right->bits, size, is_signed), size, is_signed);
}
