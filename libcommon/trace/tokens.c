#include "libcommon/trace/tokens.h"

#include "libcommon/trace/c_type.h"

static size_t literal_length(const char *text, char quote)
{
	size_t length = 0;
	while (text[length] && text[length] != quote)
		length += text[length] == '\\' && text[length + 1] ? 2 : 1;
	return length;
}

void tokens_split(const char *text, token_vec *out)
{
	while (*(text += strspn(text, " \t\r\n"))) {
		struct token token = { TOKEN_OPERATOR, 1, text };
		if (*text == '"' || *text == '\'') {
			token.kind = *text == '"' ? TOKEN_STRING : TOKEN_CHARACTER;
			token.length = (uint32_t)literal_length(++token.text, *text);
			text += token.text[token.length] ? 2 : 1;
		} else if (c_is_word_char(*text)) {
			token.kind = *text >= '0' && *text <= '9' ? TOKEN_NUMBER : TOKEN_WORD;
			while (c_is_word_char(text[token.length]))
				token.length++;
		} else if (text[1] &&
			   c_word_is_among(text, 2, "-> << >> <= >= == != && || ++ --")) {
			token.length = 2;
		}
		text += token.length;
		vec_push(out, token);
	}
	vec_push(out, (struct token){ TOKEN_END, 0, text });
}

/* Reads up to `count` digits. */
static uint8_t read_digits(const char **at, const char *end, unsigned base, unsigned count)
{
	unsigned number = 0;
	for (; count && *at < end && c_digit_value(**at) < base; count--)
		number = number * base + c_digit_value(*(*at)++);
	return (uint8_t)number;
}

static uint8_t read_escape(const char **at, const char *end)
{
	static const char letters[] = "abfnrtv", meanings[] = "\a\b\f\n\r\t\v";
	if (c_digit_value(**at) < 8)
		return read_digits(at, end, 8, 3);
	const char c = *(*at)++;
	if (c == 'x')
		return read_digits(at, end, 16, 2);
	const char *letter = strchr(letters, c);
	return (uint8_t)(letter ? meanings[letter - letters] : c);
}

void token_put_unescaped(const struct token *token, struct buffer *out)
{
	for (const char *at = token->text, *end = at + token->length; at < end;) {
		const char c = *at++;
		buffer_put_u8(out, c == '\\' && at < end ? read_escape(&at, end) : (uint8_t)c);
	}
}

const struct token *tokens_skip_operand(const struct token *token)
{
	for (size_t depth = 0; token->kind != TOKEN_END; token++) {
		if (token->kind != TOKEN_OPERATOR)
			continue;
		const bool closes = strchr(")]}", *token->text);
		if (!depth && (closes || *token->text == ','))
			break;
		depth += strchr("([{", *token->text) != NULL;
		depth -= closes;
	}
	return token;
}
