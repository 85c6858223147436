/*
 * The expressions of --where, in the syntax of the kernel's filters: comparisons of a field with a
 * value, joined by &&, || and !, with parentheses. A comparison is false for a sample that lacks
 * the field. A value that is no number is compared with the field as tables show it.
 */
#pragma once

#include "libcommon/base/error.h"
#include "report/model/profile.h"

enum where_kind {
	WHERE_AND,
	WHERE_OR,
	WHERE_NOT,
	WHERE_EQUAL,
	WHERE_UNEQUAL,
	WHERE_LIKE,
	WHERE_UNLIKE,
	/* These take numbers alone. */
	WHERE_LESS,
	WHERE_AT_MOST,
	WHERE_MORE,
	WHERE_AT_LEAST,
	WHERE_BITS,
};

struct where_node {
	enum where_kind kind;
	uint32_t left, right; /* the operands of the first three kinds */
	const char *name;     /* NULL for those */
	const char *text;     /* the value, without its quotes */
	bool is_number;
	bool is_negative;
	bool is_size; /* the number has a unit of size */
	bool is_int;  /* the field is cast: its lower 32 bits count, with their sign */
	bool is_null; /* it asks whether the field has a value */
	uint64_t number;
};

/* All zeros is one to parse into. */
struct where {
	VEC(struct where_node) nodes; /* operands come before their operator, and the root last */
	struct arena texts;
};

/* Deinit it after an error too. */
MUST_USE struct error *where_parse(const char *text, struct where *where);
void where_deinit(struct where *where);

#define AUTO_WHERE CLEANUP(where_deinit)

/* Appends an expression that holds where the field reads as that text, or for NULL is absent. */
void where_put_match(struct buffer *out, const char *name, const char *text);
