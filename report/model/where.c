#include "report/model/where.h"

#include "libcommon/base/parse.h"
#include "libcommon/base/text.h"

#include <ctype.h>

enum {
	MAX_NODES = 1024,
	MAX_NESTING = 64,
};

#define SPACES " \t\r\n"
#define WORD_ENDS SPACES "()!&|=<>~\"'"

struct parser {
	struct where *where;
	const char *at;
	uint32_t nesting;
	struct error *error;
};

static void fail(struct parser *parser, const char *expected)
{
	if (parser->error)
		return;
	parser->error = *parser->at ? error_format("expected %s at '%.40s'", expected, parser->at)
				    : error_format("expected %s at the end", expected);
}

static bool take(struct parser *parser, const char *token)
{
	parser->at += strspn(parser->at, SPACES);
	if (parser->error || !text_starts_with(parser->at, token))
		return false;
	parser->at += strlen(token);
	return true;
}

static uint32_t add_node(struct parser *parser, struct where_node node)
{
	if (parser->where->nodes.len >= MAX_NODES)
		fail(parser, "no more comparisons");
	vec_push(&parser->where->nodes, node);
	return (uint32_t)parser->where->nodes.len - 1;
}

static const char *take_word(struct parser *parser, const char *expected)
{
	parser->at += strspn(parser->at, SPACES);
	const size_t len = strcspn(parser->at, WORD_ENDS);
	if (!len)
		fail(parser, expected);
	parser->at += len;
	return arena_copy(&parser->where->texts, parser->at - len, len);
}

/* NULL if no quote comes. A backslash protects the closing quote and itself. */
static const char *take_quoted(struct parser *parser)
{
	/* Editors and web pages turn quotes into curly ones. */
	static const char *const quotes[][2] = {
		{ "\"", "\"" }, { "'", "'" }, { "\u201c", "\u201d" }, { "\u2018", "\u2019" }
	};
	const char *end = NULL;
	for (size_t i = 0; !end && i < ARRAY_SIZE(quotes); i++)
		end = take(parser, quotes[i][0]) ? quotes[i][1] : NULL;
	if (!end)
		return NULL;
	AUTO_BUFFER struct buffer text = { 0 };
	for (; *parser->at && !text_starts_with(parser->at, end); parser->at++) {
		parser->at +=
			parser->at[0] == '\\' && (parser->at[1] == '\\' || parser->at[1] == *end);
		buffer_put_u8(&text, (uint8_t)*parser->at);
	}
	if (!take(parser, end))
		fail(parser, "a closing quote");
	return arena_copy(&parser->where->texts, buffer_text(&text), text.len);
}

/* As in C, a leading 0 makes it octal. It may have the unit of a size or of a time. */
static bool read_number(const char *word, struct where_node *node)
{
	const char *digits = word + (*word == '-');
	if (!isdigit((unsigned char)*digits) ||
	    (strchr(digits, '.') && !digits[strspn(digits, "0123456789.")]))
		return false;
	if (*digits == '0' && !digits[strspn(digits, "01234567")] && strlen(digits) < 22) {
		node->number = strtoull(digits, NULL, 8);
	} else if (!parse_u64(digits, &node->number)) {
		node->is_size = !text_ends_with(digits, "s");
		if (!(node->is_size ? parse_size : parse_duration)(digits, &node->number))
			return false;
	}
	node->is_negative = *word == '-' && node->number;
	node->number = node->is_negative ? -node->number : node->number;
	return true;
}

static enum where_kind take_operator(struct parser *parser)
{
	static const struct {
		const char *token;
		enum where_kind kind;
	} operators[] = { { "==", WHERE_EQUAL },   { "!=", WHERE_UNEQUAL },  { "!~", WHERE_UNLIKE },
			  { "<=", WHERE_AT_MOST }, { ">=", WHERE_AT_LEAST }, { "=", WHERE_EQUAL },
			  { "~", WHERE_LIKE },	   { "<", WHERE_LESS },	     { ">", WHERE_MORE },
			  { "&", WHERE_BITS } };
	parser->at += strspn(parser->at, SPACES);
	for (size_t i = 0; i < ARRAY_SIZE(operators) && !text_starts_with(parser->at, "&&"); i++)
		if (take(parser, operators[i].token))
			return operators[i].kind;
	fail(parser, "one of == != < <= > >= & ~ !~");
	return WHERE_EQUAL;
}

static uint32_t parse_comparison(struct parser *parser, bool is_int)
{
	struct where_node node = { .is_int = is_int };
	node.name = take_quoted(parser) ?: take_word(parser, "a field's name");
	node.kind = take_operator(parser);
	const char *value = parser->at + strspn(parser->at, SPACES);
	node.text = take_quoted(parser);
	if (!node.text) {
		node.text = take_word(parser, "a value");
		node.is_null = node.kind <= WHERE_UNEQUAL && strcmp(node.text, "null") == 0;
		node.is_number = node.kind != WHERE_LIKE && node.kind != WHERE_UNLIKE &&
				 read_number(node.text, &node);
	}
	if (node.kind >= WHERE_LESS && !node.is_number && !parser->error) {
		parser->at = value;
		fail(parser, node.kind == WHERE_BITS
				     ? "a number after & (for a flag by name, write ~ \"*NAME*\")"
				     : "a whole number such as 4096, 0x1000, 4K or 250us");
	}
	return add_node(parser, node);
}

static uint32_t parse_chain(struct parser *parser, enum where_kind kind);

static uint32_t parse_operand(struct parser *parser)
{
	uint32_t node;
	if (++parser->nesting > MAX_NESTING)
		fail(parser, "no deeper nesting");
	if (take(parser, "!")) {
		const uint32_t operand = parse_operand(parser);
		node = add_node(parser, (struct where_node){ .kind = WHERE_NOT, .left = operand });
	} else if (take(parser, "(int)")) {
		node = parse_comparison(parser, true);
	} else if (take(parser, "(")) {
		node = parse_chain(parser, WHERE_OR);
		if (!take(parser, ")"))
			fail(parser, "&&, || or a closing parenthesis");
	} else {
		node = parse_comparison(parser, false);
	}
	parser->nesting--;
	return node;
}

static uint32_t parse_chain(struct parser *parser, enum where_kind kind)
{
	uint32_t left = NO_ID;
	do {
		const uint32_t right =
			kind == WHERE_OR ? parse_chain(parser, WHERE_AND) : parse_operand(parser);
		left = left == NO_ID ? right
				     : add_node(parser, (struct where_node){ .kind = kind,
									     .left = left,
									     .right = right });
	} while (take(parser, kind == WHERE_OR ? "||" : "&&"));
	return left;
}

struct error *where_parse(const char *text, struct where *where)
{
	struct parser parser = { .where = where, .at = text };
	parse_chain(&parser, WHERE_OR);
	if (*parser.at)
		fail(&parser, "&& or ||");
	return parser.error;
}

void where_deinit(struct where *where)
{
	vec_deinit(&where->nodes);
	arena_deinit(&where->texts);
}

static void put_quoted(struct buffer *out, const char *text)
{
	buffer_put_u8(out, '"');
	for (; *text; text++)
		buffer_printf(out, *text == '"' || *text == '\\' ? "\\%c" : "%c", *text);
	buffer_put_u8(out, '"');
}

void where_put_match(struct buffer *out, const char *name, const char *text)
{
	if (!*name || !isascii(*name) || strpbrk(name, WORD_ENDS))
		put_quoted(out, name);
	else
		buffer_put_text(out, name);
	buffer_put_text(out, text ? " == " : " == null");
	if (text)
		put_quoted(out, text);
}
