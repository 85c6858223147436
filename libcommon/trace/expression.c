#include "libcommon/trace/expression.h"

#include "libcommon/trace/evaluate.h"

struct parser {
	const struct token *token;
	const struct members *members;
	struct arena *arena;
	struct tree *tree;
	unsigned nesting;
	bool failed; /* then no token is accepted any more, and no index that is returned is valid
		      */
};

static const struct {
	char text[3];
	uint8_t precedence;
} operators[OPERATOR_COUNT] = {
	[OP_OR_ELSE] = { "||", 1 },	[OP_AND_ALSO] = { "&&", 2 }, [OP_OR] = { "|", 3 },
	[OP_XOR] = { "^", 4 },		[OP_AND] = { "&", 5 },	     [OP_EQUAL] = { "==", 6 },
	[OP_UNEQUAL] = { "!=", 6 },	[OP_LESS] = { "<", 7 },	     [OP_GREATER] = { ">", 7 },
	[OP_AT_MOST] = { "<=", 7 },	[OP_AT_LEAST] = { ">=", 7 }, [OP_SHIFT_LEFT] = { "<<", 8 },
	[OP_SHIFT_RIGHT] = { ">>", 8 }, [OP_ADD] = { "+", 9 },	     [OP_SUBTRACT] = { "-", 9 },
	[OP_MULTIPLY] = { "*", 10 },	[OP_DIVIDE] = { "/", 10 },   [OP_REMAINDER] = { "%", 10 },
};

static const struct function {
	const char *names;
	enum node_kind kind;
	uint8_t operand_count;
	bool takes_member; /* its first argument is a member's bare name */
	uint8_t size;	   /* of a NODE_SWAP's number */
} functions[] = {
	{ "__get_str __get_rel_str __get_dynamic_array __get_rel_dynamic_array __get_sockaddr "
	  "__get_rel_sockaddr",
	  NODE_MEMBER, 1, .takes_member = true },
	{ "__get_dynamic_array_len __get_rel_dynamic_array_len", NODE_LENGTH, 1,
	  .takes_member = true },
	{ "__get_bitmask __get_rel_bitmask __get_cpumask __get_rel_cpumask", NODE_BITMASK, 1,
	  .takes_member = true },
	{ "__print_dynamic_array", NODE_WHOLE_ARRAY, 2, .takes_member = true },
	{ "__print_symbolic __print_symbolic_u64", NODE_SYMBOLIC, .operand_count = 1 },
	{ "__print_flags __print_flags_u64", NODE_FLAGS, .operand_count = 2 },
	{ "__print_hex", NODE_HEX, .operand_count = 2 },
	{ "__print_hex_str", NODE_HEX_STRING, .operand_count = 2 },
	{ "__print_array", NODE_ARRAY, .operand_count = 3 },
	{ "__builtin_bswap16 __fswab16 __swab16 ntohs htons be16_to_cpu", NODE_SWAP, 1, .size = 2 },
	{ "__builtin_bswap32 __fswab32 __swab32 ntohl htonl be32_to_cpu", NODE_SWAP, 1, .size = 4 },
	{ "__builtin_bswap64 __fswab64 __swab64 be64_to_cpu", NODE_SWAP, 1, .size = 8 },
};

static uint32_t parse_choice(struct parser *parser);
static uint32_t parse_unary(struct parser *parser);

static uint32_t fail(struct parser *parser)
{
	parser->failed = true;
	return 0;
}

static bool accept(struct parser *parser, const char *text)
{
	const bool is_there = !parser->failed && token_is(parser->token, text);
	parser->token += is_there;
	return is_there;
}

static void expect(struct parser *parser, const char *text)
{
	if (!accept(parser, text))
		fail(parser);
}

/* Moves past the bracket that closes the one before, whatever is between them. */
static void skip_past(struct parser *parser, const char *bracket)
{
	do
		parser->token = tokens_skip_operand(parser->token);
	while (accept(parser, ","));
	expect(parser, bracket);
}

static struct node *node_at(const struct parser *parser, uint32_t index)
{
	return &parser->tree->nodes.data[index];
}

/* The node's operands must be the last expressions in the tree, in their order. */
static uint32_t add(struct parser *parser, struct node node)
{
	struct tree *tree = parser->tree;
	if (parser->failed || tree->nodes.len >= TREE_MAX_NODES)
		return fail(parser);
	bool is_constant = node.kind == NODE_CAST || node.kind == NODE_SWAP ||
			   node.kind == NODE_BINARY || node.kind == NODE_CHOICE;
	for (size_t i = 0; i < node.operand_count; i++) {
		const struct node *operand = node_at(parser, node.operands[i]);
		is_constant &= operand->kind == NODE_CONSTANT;
		node.depth = (uint8_t)MAX(node.depth, operand->depth + 1);
	}
	if (node.depth > TREE_MAX_DEPTH)
		return fail(parser);
	if (is_constant) {
		const struct value value = evaluate_constant(tree, parser->members, &node);
		tree->nodes.len -= node.operand_count;
		node = (struct node){ .kind = NODE_CONSTANT, .value = value };
	}
	vec_push(&tree->nodes, node);
	return (uint32_t)tree->nodes.len - 1;
}

static uint32_t add_constant(struct parser *parser, struct value value)
{
	return add(parser, (struct node){ .kind = NODE_CONSTANT, .value = value });
}

static uint32_t add_int(struct parser *parser, int number)
{
	return add_constant(parser, value_number((uint64_t)number, 4, true));
}

static uint32_t add_unary(struct parser *parser, enum node_kind kind, uint32_t operand)
{
	return add(parser, (struct node){ kind, .operand_count = 1, .operands = { operand } });
}

static uint32_t add_binary(struct parser *parser, enum binary_op op, uint32_t left, uint32_t right)
{
	return add(parser, (struct node){ NODE_BINARY, .operand_count = 2,
					  .operands = { left, right }, .op = op });
}

/* Parses an expression only to take it out of the tree again. Returns its root. */
static struct node parse_aside(struct parser *parser, uint32_t (*parse)(struct parser *))
{
	const size_t mark = parser->tree->nodes.len;
	const uint32_t root = parse(parser);
	const struct node node = parser->failed ? (struct node){ 0 } : *node_at(parser, root);
	parser->tree->nodes.len = mark;
	return node;
}

static struct value parse_constant(struct parser *parser)
{
	const struct node node = parse_aside(parser, parse_choice);
	return node.kind == NODE_CONSTANT ? node.value : UNKNOWN_VALUE;
}

static struct value number_of(const struct token *token, uint8_t long_size)
{
	const char *at = token->text, *end = at + token->length;
	const unsigned base = *at != '0' ? 10 : token->length > 2 && (at[1] | 32) == 'x' ? 16 : 8;
	uint64_t bits = 0;
	for (at += base == 16 ? 2 : 0; at < end && c_digit_value(*at) < base; at++)
		if (__builtin_mul_overflow(bits, base, &bits) ||
		    __builtin_add_overflow(bits, c_digit_value(*at), &bits))
			return UNKNOWN_VALUE;
	bool is_unsigned = false;
	uint8_t size = 4;
	for (unsigned longs = 0; at < end; at++)
		if ((*at | 32) == 'u')
			is_unsigned = true;
		else if ((*at | 32) == 'l')
			size = longs++ ? 8 : long_size;
		else
			return UNKNOWN_VALUE;
	if (bits > (is_unsigned || base != 10 ? UINT32_MAX : INT32_MAX))
		size = 8;
	return value_number(bits, size, !is_unsigned && !(bits >> (8 * size - 1)));
}

static uint32_t parse_literal(struct parser *parser)
{
	AUTO_BUFFER struct buffer bytes = { 0 };
	if (parser->token->kind == TOKEN_CHARACTER) {
		token_put_unescaped(parser->token++, &bytes);
		return bytes.len == 1 ? add_int(parser, bytes.data[0]) : fail(parser);
	}
	while (parser->token->kind == TOKEN_STRING)
		token_put_unescaped(parser->token++, &bytes);
	const char *text = buffer_text(&bytes);
	const size_t length = strlen(text);
	return add_constant(parser, value_text(arena_copy(parser->arena, text, length), length));
}

/* A member's name, and any index into an array. */
static uint32_t parse_member(struct parser *parser)
{
	if (parser->failed || parser->token->kind != TOKEN_WORD)
		return fail(parser);
	const struct token *name = parser->token++;
	struct node node = { NODE_MEMBER,
			     .member = members_find(parser->members, name->text, name->length) };
	if (node.member == NO_ID)
		return add_constant(parser, UNKNOWN_VALUE);
	if (accept(parser, "[")) {
		node.kind = NODE_ELEMENT;
		node.operands[node.operand_count++] = parse_choice(parser);
		expect(parser, "]");
	}
	return add(parser, node);
}

/* The entries `, { number, "name" }` that end a call. One that is not known is left out. */
static void parse_table(struct parser *parser, struct node *node)
{
	AUTO_VEC VEC(struct table_entry) entries = { 0 };
	bool has_ended = false;
	while (accept(parser, ",")) {
		if (!accept(parser, "{")) {
			parser->token =
				tokens_skip_operand(parser->token); /* an unexpanded macro */
			continue;
		}
		if (accept(parser, "}")) {
			has_ended = true;
			continue;
		}
		const struct value number = parse_constant(parser);
		expect(parser, ",");
		const struct value name = parse_constant(parser);
		skip_past(parser, "}");
		has_ended |= name.kind == VALUE_NUMBER; /* NULL */
		if (!has_ended && number.kind == VALUE_NUMBER && name.kind == VALUE_TEXT)
			vec_push(&entries, (struct table_entry){ number.bits, name.data });
	}
	node->table.first = (uint32_t)parser->tree->entries.len;
	node->table.count = (uint32_t)entries.len;
	vec_for_each(entry, &entries)
		vec_push(&parser->tree->entries, *entry);
}

static uint32_t parse_known_call(struct parser *parser, const struct function *function)
{
	struct node node = { function->kind, .operand_count = function->operand_count };
	node.operands[0] = function->takes_member ? parse_member(parser) : parse_choice(parser);
	for (size_t i = 1; i < node.operand_count; i++) {
		expect(parser, ",");
		node.operands[i] = parse_choice(parser);
	}
	if (node.kind == NODE_SYMBOLIC || node.kind == NODE_FLAGS)
		parse_table(parser, &node);
	else if (node.kind == NODE_SWAP)
		node.type = (struct c_type){ .size = function->size };
	expect(parser, ")");
	return node.kind == NODE_MEMBER ? node.operands[0] : add(parser, node);
}

static uint32_t parse_call(struct parser *parser, const struct token *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
		if (c_word_is_among(name->text, name->length, functions[i].names))
			return parse_known_call(parser, &functions[i]);
	/* Both branches of a test for constants give the same result. */
	const uint32_t result = token_is(name, "__builtin_expect") ? parse_choice(parser)
				: token_is(name, "__builtin_constant_p")
					? add_int(parser, 0)
					: add_constant(parser, UNKNOWN_VALUE);
	skip_past(parser, ")");
	return result;
}

static uint32_t parse_word(struct parser *parser)
{
	const struct token *word = parser->token++;
	if (token_is(word, "REC")) {
		expect(parser, "->");
		return parse_member(parser);
	}
	if (accept(parser, "("))
		return parse_call(parser, word);
	if (c_word_is_among(word->text, word->length, "true false NULL"))
		return add_int(parser, token_is(word, "true"));
	return add_constant(parser, UNKNOWN_VALUE);
}

static uint32_t parse_primary(struct parser *parser)
{
	switch (parser->token->kind) {
	case TOKEN_NUMBER:
		return add_constant(parser, number_of(parser->token++, parser->members->long_size));
	case TOKEN_STRING:
	case TOKEN_CHARACTER:
		return parse_literal(parser);
	case TOKEN_WORD:
		return parse_word(parser);
	default:
		break;
	}
	expect(parser, "(");
	/* A macro that was given the record puts it in parentheses. */
	if (token_is(parser->token, "REC") && token_is(parser->token + 1, ")")) {
		parser->token += 2;
		expect(parser, "->");
		return parse_member(parser);
	}
	if (token_is(parser->token, "{")) { /* statements */
		skip_past(parser, ")");
		return add_constant(parser, UNKNOWN_VALUE);
	}
	const uint32_t inner = parse_choice(parser);
	expect(parser, ")");
	return inner;
}

static uint32_t parse_postfix(struct parser *parser)
{
	uint32_t node = parse_primary(parser);
	while (accept(parser, "[")) {
		node = add_binary(parser, OP_ADD, node, parse_choice(parser));
		node = add_unary(parser, NODE_DEREFERENCE, node);
		expect(parser, "]");
	}
	return node;
}

/* A type in parentheses. A word that is not known is taken for one only if nothing else fits. */
static bool accept_type(struct parser *parser, struct c_type *ret)
{
	if (parser->failed || !token_is(parser->token, "(") || parser->token[1].kind != TOKEN_WORD)
		return false;
	const struct token *first = parser->token + 1, *end = first;
	while (end->kind == TOKEN_WORD || token_is(end, "*"))
		end++;
	if (!token_is(end, ")"))
		return false;
	const bool operand_follows = (end[1].kind != TOKEN_OPERATOR && end[1].kind != TOKEN_END) ||
				     token_is(end + 1, "(") || token_is(end + 1, "~");
	if (!c_type_starts_with(first->text, first->length) && !token_is(end - 1, "*") &&
	    !operand_follows)
		return false;
	*ret = c_type_parse(first->text, (size_t)(end->text - first->text),
			    parser->members->long_size);
	parser->token = end + 1;
	return true;
}

static uint32_t parse_sizeof(struct parser *parser)
{
	const uint8_t long_size = parser->members->long_size;
	struct c_type type;
	uint64_t size = 0;
	if (accept_type(parser, &type)) {
		size = type.is_pointer ? long_size : type.size;
	} else {
		const struct node node = parse_aside(parser, parse_unary);
		if (node.kind == NODE_MEMBER)
			size = parser->members->list.data[node.member].size;
		else if (node.kind == NODE_ELEMENT)
			size = parser->members->list.data[node.member].element_size;
	}
	return add_constant(parser, size ? value_number(size, long_size, false) : UNKNOWN_VALUE);
}

static uint32_t parse_prefixed(struct parser *parser)
{
	struct c_type type;
	if (accept_type(parser, &type))
		return add(parser,
			   (struct node){ NODE_CAST, .operand_count = 1,
					  .operands = { parse_unary(parser) }, .type = type });
	if (accept(parser, "sizeof"))
		return parse_sizeof(parser);
	if (accept(parser, "*"))
		return add_unary(parser, NODE_DEREFERENCE, parse_unary(parser));
	if (accept(parser, "&"))
		return add_unary(parser, NODE_ADDRESS_OF, parse_unary(parser));

	static const struct {
		char text[2];
		enum binary_op op;
		int left;
	} prefixes[] = { { "+", OP_ADD, 0 },
			 { "-", OP_SUBTRACT, 0 },
			 { "~", OP_XOR, -1 },
			 { "!", OP_EQUAL, 0 } };
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (accept(parser, prefixes[i].text)) {
			const uint32_t left = add_int(parser, prefixes[i].left);
			return add_binary(parser, prefixes[i].op, left, parse_unary(parser));
		}
	return parse_postfix(parser);
}

/* Every recursion passes through here, which limits the stack. */
static uint32_t nest(struct parser *parser, uint32_t (*parse)(struct parser *))
{
	if (parser->failed || parser->nesting == TREE_MAX_DEPTH)
		return fail(parser);
	parser->nesting++;
	const uint32_t node = parse(parser);
	parser->nesting--;
	return node;
}

static uint32_t parse_unary(struct parser *parser)
{
	return nest(parser, parse_prefixed);
}

static uint32_t parse_binary(struct parser *parser, unsigned min_precedence)
{
	uint32_t left = parse_unary(parser);
	for (;;) {
		enum binary_op op = 0;
		while (op < OPERATOR_COUNT && (operators[op].precedence < min_precedence ||
					       !accept(parser, operators[op].text)))
			op++;
		if (op == OPERATOR_COUNT)
			return left;
		left = add_binary(parser, op, left,
				  parse_binary(parser, operators[op].precedence + 1U));
	}
}

static uint32_t parse_choice(struct parser *parser)
{
	struct node node = { NODE_CHOICE, .operands = { parse_binary(parser, 0) } };
	if (!accept(parser, "?"))
		return node.operands[0];
	node.operand_count = 1;
	if (!token_is(parser->token, ":"))
		node.operands[node.operand_count++] = nest(parser, parse_choice);
	expect(parser, ":");
	node.operands[node.operand_count++] = nest(parser, parse_choice);
	return add(parser, node);
}

uint32_t expression_parse(const struct token **token, const struct members *members,
			  struct arena *arena, struct tree *tree)
{
	struct parser parser = { *token, members, arena, tree, .failed = false };
	const size_t mark = tree->nodes.len;
	const uint32_t root = parse_choice(&parser);
	*token = tokens_skip_operand(*token);
	if (!parser.failed && parser.token == *token)
		return root;
	tree->nodes.len = mark;
	vec_push(&tree->nodes, (struct node){ .kind = NODE_CONSTANT, .value = UNKNOWN_VALUE });
	return (uint32_t)mark;
}
