/* Parses the C expressions that are the arguments of a print fmt. */
#pragma once

#include "libcommon/trace/tokens.h"
#include "libcommon/trace/tree.h"

/*
 * Adds the expression at *token to the tree, moves *token to the comma or the end that follows it,
 * and returns its root. One that cannot be parsed, or passes a limit, becomes an unknown constant.
 * Its texts go into the arena.
 */
uint32_t expression_parse(const struct token **token, const struct members *members,
			  struct arena *arena, struct tree *tree);
