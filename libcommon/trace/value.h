/*
 * What an expression of a print fmt comes to, and C's arithmetic on that. Whatever C leaves
 * undefined, or the format does not tell, is unknown, and so is all that is computed from it.
 */
#pragma once

#include "libcommon/trace/c_type.h"

enum value_kind {
	VALUE_UNKNOWN = 0,
	VALUE_NUMBER,
	VALUE_TEXT,  /* an array of `length` bytes and a NUL */
	VALUE_BYTES, /* an array of `length` bytes */
	VALUE_HEX,   /* likewise, but `data` has two digits for each, as a FIELD_BYTES has */
};

struct value {
	enum value_kind kind;
	uint8_t size; /* of the number, or of an array's elements; 0 if that is not known */
	bool is_signed;
	bool is_wide_pointer; /* a number to which adding 1 would add more */
	union {
		uint64_t bits; /* extended to 64 */
		uint64_t length;
	};
	const char *data; /* borrowed; for a number, the "symbol+0x1c" at that address, or NULL */
};

enum binary_op {
	OP_OR_ELSE,
	OP_AND_ALSO,
	OP_OR,
	OP_XOR,
	OP_AND,
	OP_EQUAL,
	OP_UNEQUAL,
	OP_LESS,
	OP_GREATER,
	OP_AT_MOST,
	OP_AT_LEAST,
	OP_SHIFT_LEFT,
	OP_SHIFT_RIGHT,
	OP_ADD,
	OP_SUBTRACT,
	OP_MULTIPLY,
	OP_DIVIDE,
	OP_REMAINDER,
	OPERATOR_COUNT,
};

#define UNKNOWN_VALUE ((struct value){ .kind = VALUE_UNKNOWN })

/* A number of 1 to 8 bytes, promoted to an int if it is smaller. */
static inline struct value value_number(uint64_t bits, uint8_t size, bool is_signed)
{
	return (struct value){ .kind = VALUE_NUMBER,
			       .size = size < 4 ? 4 : size,
			       .is_signed = is_signed || size < 4,
			       .bits = c_narrow(bits, size, is_signed) };
}

static inline struct value value_text(const char *text, size_t length)
{
	return (struct value){ .kind = VALUE_TEXT, .size = 1, .length = length, .data = text };
}

static inline bool value_is_array(const struct value *value)
{
	return value->kind >= VALUE_TEXT;
}

/* For a known value. An array's address is never NULL. */
static inline bool value_is_true(const struct value *value)
{
	return value_is_array(value) || value->bits;
}

/* Copies bytes of an array. False if it is none, or does not have them all. */
bool value_read(const struct value *array, uint64_t offset, void *out, size_t size);
/* The element that an array starts with. */
struct value value_first_element(const struct value *array);
struct value value_cast(struct value value, struct c_type type, uint8_t long_size);
struct value value_combine(enum binary_op op, const struct value *left, const struct value *right);
