/* DWARF expressions, as far as CFI may use them. */
#pragma once

#include "libcommon/unwind/row.h"

struct expression_context {
	const struct abi *abi;
	const struct stack_copy *stack;
	const struct registers *registers;
};

/* Evaluates a location's expression, in bounded time. `initial` is pushed first, unless NULL. */
enum row_outcome expression_evaluate(const struct expression_context *context,
				     const struct location *location, const uint64_t *initial,
				     uint64_t *ret);
