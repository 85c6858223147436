/*
 * As much of a kernel's types as it takes to name what its code reads and writes. krec makes them
 * from BTF, without typedefs and qualifiers. A recording numbers its types from 1, and may refer to
 * one that it does not define.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A type's number, times four, plus the pointers that lead to it. Number 0 is any other type. */
typedef uint32_t type_ref;

enum {
	TYPE_MAX_POINTERS = 3,
	TYPE_POINTER_BITS = 64,
};

enum type_kind {
	TYPE_STRUCT,
	TYPE_UNION,
	TYPE_ARRAY,
	TYPE_FUNCTION,
	TYPE_KIND_COUNT,
};

struct type_member {
	const char *name; /* "" if it has none */
	uint32_t bit_offset;
	uint32_t bit_size; /* 0 for an array without a length */
	type_ref type;
};

struct kernel_type {
	uint32_t number;
	enum type_kind kind;
	const char *name;
	uint32_t size;	 /* in bytes: its own, an array's element's, or a function's result's */
	type_ref target; /* that element or result */
	const struct type_member *members; /* a function's are its parameters */
	size_t member_count;
};

/* The variable that stands for the running task, where that is in a register. */
#define TYPE_CURRENT_TASK "current"

static inline uint32_t type_ref_number(type_ref ref)
{
	return ref >> 2;
}

static inline uint32_t type_ref_pointers(type_ref ref)
{
	return ref & TYPE_MAX_POINTERS;
}
