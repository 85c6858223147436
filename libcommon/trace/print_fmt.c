#include "libcommon/trace/print_fmt.h"

#include "libcommon/trace/expression.h"

enum {
	MAX_PIECES = 512
};

struct arguments {
	const struct token *token;
	const struct members *members;
	struct arena *arena;
	struct tree *tree;
	bool ran_out;
};

static uint32_t next_argument(struct arguments *arguments)
{
	if (token_is(arguments->token, ","))
		arguments->token++;
	else
		arguments->ran_out = true;
	return expression_parse(&arguments->token, arguments->members, arguments->arena,
				arguments->tree);
}

/* Copies the text up to the next conversion, and moves past its %. *format is NULL at the end. */
static const char *take_plain_text(const char **format, struct arena *arena)
{
	AUTO_BUFFER struct buffer text = { 0 };
	const char *at = *format;
	for (; *at && (*at != '%' || at[1] == '%'); at += *at == '%' ? 2 : 1)
		buffer_put_u8(&text, (uint8_t)*at);
	*format = *at ? at + 1 : NULL;
	return arena_copy(arena, buffer_text(&text), text.len);
}

static void parse_pieces(struct print_fmt *fmt, const char *format, struct arguments *arguments)
{
	while (fmt->pieces.len < MAX_PIECES) {
		struct piece piece = { .before = take_plain_text(&format, arguments->arena),
				       .first_node = (uint32_t)fmt->tree.nodes.len };
		if (!format) {
			/* With arguments left over, the others may not be the ones meant. */
			const struct token *rest =
				arguments->token + token_is(arguments->token, ",");
			fmt->ending = rest->kind == TOKEN_END ? piece.before : NULL;
			return;
		}
		format = conversion_parse(format, arguments->members->long_size, &piece.conversion);
		if (!format)
			return;
		if (piece.conversion.width == AMOUNT_STAR)
			piece.width_node = next_argument(arguments);
		if (piece.conversion.precision == AMOUNT_STAR)
			piece.precision_node = next_argument(arguments);
		piece.root = next_argument(arguments);
		if (arguments->ran_out)
			return;
		vec_push(&fmt->pieces, piece);
	}
}

static const struct node *without_casts(const struct tree *tree, uint32_t index)
{
	const struct node *node = &tree->nodes.data[index];
	while (node->kind == NODE_CAST)
		node = &tree->nodes.data[node->operands[0]];
	return node;
}

uint32_t print_fmt_shown_member(const struct print_fmt *fmt, const struct piece *piece)
{
	const struct node *node = without_casts(&fmt->tree, piece->root);
	return node->kind == NODE_MEMBER || node->kind == NODE_ELEMENT ? node->member : NO_ID;
}

static enum member_use use_by(const struct conversion *conversion)
{
	switch (conversion->letter) {
	case 's':
		return USED_AS_TEXT;
	case 'p':
		return conversion_shows_bytes(conversion) ? USED_AS_BYTES : USED_AS_POINTER;
	case 'x':
	case 'X':
		return USED_AS_HEX;
	case 'o':
		return USED_AS_OCTAL;
	default:
		return USED_AS_DECIMAL;
	}
}

static void note_use(const struct tree *tree, uint32_t index, enum member_use use,
		     struct members *members)
{
	const struct node *node = without_casts(tree, index);
	if (node->kind == NODE_MEMBER || node->kind == NODE_ELEMENT)
		members->list.data[node->member].uses |= use;
	for (size_t i = 1; node->kind == NODE_CHOICE && i < node->operand_count; i++)
		note_use(tree, node->operands[i], use, members);
}

static void note_uses(const struct print_fmt *fmt, struct members *members)
{
	const struct tree *tree = &fmt->tree;
	vec_for_each(piece, &fmt->pieces)
		note_use(tree, piece->root, use_by(&piece->conversion), members);
	vec_for_each(node, &tree->nodes)
		switch (node->kind) {
		case NODE_ELEMENT:
			members->list.data[node->member].uses |= USED_AS_BYTES;
			break;
		case NODE_HEX:
		case NODE_HEX_STRING:
		case NODE_ARRAY:
		case NODE_WHOLE_ARRAY:
		case NODE_BITMASK:
			note_use(tree, node->operands[0], USED_AS_BYTES, members);
			break;
		default:
			break;
		}
}

void print_fmt_parse(struct print_fmt *fmt, const char *text, struct members *members,
		     struct arena *arena)
{
	AUTO_VEC token_vec tokens = { 0 };
	AUTO_BUFFER struct buffer format = { 0 };
	tokens_split(text, &tokens);
	struct arguments arguments = { tokens.data, members, arena, &fmt->tree, false };
	while (arguments.token->kind == TOKEN_STRING)
		token_put_unescaped(arguments.token++, &format);
	if (arguments.token > tokens.data)
		parse_pieces(fmt, buffer_text(&format), &arguments);
	if (fmt->ending)
		note_uses(fmt, members);
	else
		print_fmt_deinit(fmt);
}

void print_fmt_deinit(struct print_fmt *fmt)
{
	vec_deinit(&fmt->tree.nodes);
	vec_deinit(&fmt->tree.entries);
	vec_deinit(&fmt->pieces);
}

static bool evaluate_amount(struct evaluation *evaluation, uint32_t node, int *ret)
{
	const struct value value = evaluate(evaluation, node);
	*ret = MAX(MIN((int32_t)value.bits, AMOUNT_MAX), -AMOUNT_MAX);
	return value.kind == VALUE_NUMBER;
}

bool piece_put(const struct piece *piece, struct evaluation *evaluation, struct line *line)
{
	struct conversion conversion = piece->conversion;
	if (conversion.width == AMOUNT_STAR) {
		if (!evaluate_amount(evaluation, piece->width_node, &conversion.width))
			return false;
		conversion.pads_right |= conversion.width < 0;
		conversion.width = abs(conversion.width);
	}
	if (conversion.precision == AMOUNT_STAR &&
	    !evaluate_amount(evaluation, piece->precision_node, &conversion.precision))
		return false;
	const struct value value = evaluate(evaluation, piece->root);
	return conversion_put(&conversion, &value, line);
}

bool print_fmt_put(const struct print_fmt *fmt, const struct members *members,
		   const struct field_values *values, struct buffer *out)
{
	if (!fmt->ending)
		return false;
	struct line line, scratch;
	line_init(&line);
	line_init(&scratch);
	struct evaluation evaluation = { &fmt->tree, members, values, .scratch = &scratch };
	size_t unknown = 0;
	vec_for_each(piece, &fmt->pieces) {
		line_put_text(&line, piece->before);
		if (!piece_put(piece, &evaluation, &line)) {
			line_put_char(&line, '?');
			unknown++;
		}
		if (evaluation.failed || line.overflowed)
			return false;
	}
	line_put_text(&line, fmt->ending);
	if (line.overflowed || 2 * unknown > fmt->pieces.len)
		return false;
	buffer_put(out, line.text, line.len);
	return true;
}
