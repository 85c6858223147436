/*
 * The C structure that a tracepoint writes, as the "field:" lines of its format declare it. Its
 * parts are called members here, to tell them from the fields that a sample stores: one member may
 * become several fields, or none.
 */
#pragma once

#include "libcommon/base/arena.h"
#include "libcommon/base/error.h"
#include "libcommon/trace/c_type.h"

enum member_place {
	PLACE_FIXED,
	PLACE_DATA_LOC, /* a word there holds the data's length, and its offset in the record */
	PLACE_REL_LOC,	/* likewise, but the offset counts from the end of that word */
	PLACE_TAIL,	/* from there to the end of the record */
};

/* How a member is stored. */
enum member_shape {
	SHAPE_NUMBERS, /* a field for each of its `count` numbers */
	SHAPE_TEXT,
	SHAPE_BYTES,
};

/* What the print fmt does with a member. */
enum member_use {
	USED_AS_TEXT = 1,
	USED_AS_BYTES = 2,
	USED_AS_POINTER = 4,
	USED_AS_DECIMAL = 8,
	USED_AS_HEX = 16,
	USED_AS_OCTAL = 32,
};

struct member {
	const char *name;
	const char *type_name; /* as declared, without an array's bounds */
	struct c_type type;    /* of an element, if it is an array */
	enum member_place place;
	uint32_t offset;
	uint32_t size;
	uint8_t element_size; /* 1, 2, 4 or 8, or 0 if it is not known; a scalar is one element */
	bool is_array;
	bool is_signed;

	unsigned uses; /* of enum member_use; print_fmt_parse() sets them */

	/* field_map_build() sets the rest. */
	enum member_shape shape;
	uint32_t field; /* its first, or NO_ID if it was left out */
	uint8_t count;
	bool has_names;	      /* a FIELD_ADDRESS_NAME follows each of its numbers */
	bool is_call_number;  /* its field is a FIELD_SYSCALL */
	bool is_int_argument; /* an int that a system call got in a 64-bit register */
};

struct members {
	VEC(struct member) list;
	uint8_t long_size; /* of the kernel that wrote the format */
	/* The field with a bit for each int argument that came sign-extended, or NO_ID. */
	uint32_t extension_field;
};

/* Adds the member that follows "field:" on a line, unless it is a common one. */
MUST_USE struct error *members_add(struct members *members, const char *line, struct arena *arena);
/* Works out the types, once all members have been added. */
void members_finish(struct members *members);
/* Its index, or NO_ID. */
uint32_t members_find(const struct members *members, const char *name, size_t length);

/* The field that holds one of the numbers of a member that was not left out. */
static inline uint32_t member_field(const struct member *member, uint32_t element)
{
	return member->field + element * (member->has_names ? 2 : 1);
}
