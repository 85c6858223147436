/*
 * Computes the expressions of a print fmt from a sample's values. Those may come from a stranger's
 * file as well, so nothing is assumed of them but that each is stored as its field's type says.
 */
#pragma once

#include "libcommon/base/fields.h"
#include "libcommon/trace/line.h"
#include "libcommon/trace/tree.h"

/* The work on one sample. */
struct evaluation {
	const struct tree *tree;
	const struct members *members;
	const struct field_values *values;
	size_t bytes_loaded;
	bool failed;	      /* a value is missing, or the work passed its limit */
	bool lacked_name;     /* a table had no name at all for its number */
	struct line *scratch; /* holds the arrays that expressions make */
};

/* An array in the result is borrowed from the tree, the values or the scratch line. */
struct value evaluate(struct evaluation *evaluation, uint32_t node);
/* The result of a cast, a swap, an operator or a choice whose operands are all constants. */
struct value evaluate_constant(const struct tree *tree, const struct members *members,
			       const struct node *node);
