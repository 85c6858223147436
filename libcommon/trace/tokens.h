/* The C tokens of a print fmt. Any text can be cut into them: what fits nothing is an operator. */
#pragma once

#include "libcommon/base/buffer.h"

enum token_kind {
	TOKEN_END,
	TOKEN_WORD,
	TOKEN_NUMBER,
	TOKEN_STRING,
	TOKEN_CHARACTER,
	TOKEN_OPERATOR,
};

struct token {
	enum token_kind kind;
	uint32_t length;
	const char *text; /* borrowed; for a literal, what is between its quotes */
};

typedef VEC(struct token) token_vec;

/* Appends the tokens of the text, and then a TOKEN_END. */
void tokens_split(const char *text, token_vec *out);
/* Appends the bytes that a string or character literal stands for. */
void token_put_unescaped(const struct token *token, struct buffer *out);
/* The next comma or closing bracket that is not within brackets of its own, or else the end. */
const struct token *tokens_skip_operand(const struct token *token);

/* Whether it is that word or operator. */
static inline bool token_is(const struct token *token, const char *text)
{
	return (token->kind == TOKEN_WORD || token->kind == TOKEN_OPERATOR) &&
	       strncmp(token->text, text, token->length) == 0 && !text[token->length];
}
