/*
 * The short name of one field's value. Errors, signals and devices are known by their member's name
 * or type. Flags and enumerations get theirs from the print fmt: from the pieces that turn that
 * member, and no other, into text.
 */
#pragma once

#include "libcommon/trace/print_fmt.h"

enum naming_rule {
	NAMES_ERRNO = 1,
	NAMES_SIGNAL = 2,
	NAMES_DEVICE = 4,
	NAMES_CWD = 8, /* it is a directory's descriptor, or AT_FDCWD */
	NAMES_HEX = 16,
	NAMES_OCTAL = 32,
};

/* A piece of the print fmt that is part of a name. */
struct name_part {
	uint32_t piece;
	bool continues; /* the text before it joins it to the part before, as in "%s,%u" */
};

/* How one field's values are named. */
struct naming {
	const struct member *member; /* NULL if they never are */
	unsigned rules;		     /* of enum naming_rule */
	VEC(struct name_part) parts;
};

/* Fills in one for each field. They start as all zeros, and borrow the members. */
void namings_build(struct naming *namings, const field_vec *fields, const struct members *members,
		   const struct print_fmt *fmt, const char *system);
void naming_deinit(struct naming *naming);
/* As trace_format_put_name(). */
bool naming_put(const struct naming *naming, size_t field, const struct members *members,
		const struct print_fmt *fmt, const struct field_values *values, struct buffer *out);
