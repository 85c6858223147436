#include "libcommon/trace/evaluate.h"

#include "libcommon/trace/field_map.h"
#include "libcommon/trace/notations.h"

enum {
	MAX_BYTES_LOADED = 256 << 10
};

static bool require(struct evaluation *evaluation, uint32_t field)
{
	evaluation->failed |= !field_values_has(evaluation->values, field);
	return !evaluation->failed;
}

/* What the scratch line has gained since `start`. */
static struct value take_text(struct evaluation *evaluation, size_t start)
{
	struct line *scratch = evaluation->scratch;
	evaluation->failed |= scratch->overflowed;
	return value_text(scratch->text + start, scratch->len - start);
}

static struct value load_number(struct evaluation *evaluation, const struct member *member,
				uint32_t element)
{
	const struct field_values *values = evaluation->values;
	const uint32_t field = member_field(member, element);
	if (!require(evaluation, field))
		return UNKNOWN_VALUE;
	struct value value =
		value_number(field_map_recorded(evaluation->members, member, element, values),
			     member->element_size, member->is_signed);
	value.is_wide_pointer = member->type.is_pointer && member->type.size != 1;
	if (member->has_names && field_values_has(values, field + 1))
		value.data = field_values_text(values, field + 1);
	return value;
}

/* The bytes that a member of numbers had in the record. */
static struct value gather_numbers(struct evaluation *evaluation, const struct member *member)
{
	const size_t start = evaluation->scratch->len;
	for (uint32_t i = 0; i < member->count; i++) {
		const uint64_t bits = load_number(evaluation, member, i).bits;
		line_put(evaluation->scratch, (const char *)&bits, member->element_size);
	}
	struct value value = take_text(evaluation, start);
	value.kind = VALUE_BYTES;
	return value;
}

static struct value load_array(struct evaluation *evaluation, const struct member *member)
{
	if (member->field == NO_ID || !require(evaluation, member->field))
		return UNKNOWN_VALUE;
	struct value value;
	if (member->shape == SHAPE_NUMBERS) {
		value = gather_numbers(evaluation, member);
	} else {
		const char *text = field_values_text(evaluation->values, member->field);
		value = value_text(text, strlen(text));
	}
	evaluation->bytes_loaded += value.length;
	evaluation->failed |= evaluation->bytes_loaded > MAX_BYTES_LOADED;
	if (member->shape == SHAPE_BYTES) {
		value.kind = VALUE_HEX;
		value.length /= 2;
	}
	value.size = member->element_size;
	value.is_signed = member->is_signed;
	return value;
}

static struct value load_member(struct evaluation *evaluation, const struct member *member)
{
	if (member->is_array || member->field == NO_ID)
		return load_array(evaluation, member);
	return load_number(evaluation, member, 0);
}

static const struct member *member_of(const struct evaluation *evaluation, const struct node *node)
{
	return &evaluation->members->list.data[node->member];
}

/* The array from the element on that a NODE_ELEMENT names. */
static struct value locate_element(struct evaluation *evaluation, const struct node *node)
{
	const struct value index = evaluate(evaluation, node->operands[0]);
	if (!member_of(evaluation, node)->is_array)
		return UNKNOWN_VALUE;
	const struct value array = load_array(evaluation, member_of(evaluation, node));
	return value_combine(OP_ADD, &array, &index);
}

static struct value load_element(struct evaluation *evaluation, const struct node *node)
{
	const struct member *member = member_of(evaluation, node);
	if (member->shape != SHAPE_NUMBERS || member->field == NO_ID || !member->is_array) {
		const struct value rest = locate_element(evaluation, node);
		return value_first_element(&rest);
	}
	const struct value index = evaluate(evaluation, node->operands[0]);
	if (index.kind != VALUE_NUMBER || index.bits >= member->count)
		return UNKNOWN_VALUE;
	return load_number(evaluation, member, (uint32_t)index.bits);
}

static struct value address_of(struct evaluation *evaluation, const struct node *operand)
{
	if (operand->kind == NODE_MEMBER)
		return load_array(evaluation, member_of(evaluation, operand));
	return operand->kind == NODE_ELEMENT ? locate_element(evaluation, operand) : UNKNOWN_VALUE;
}

static struct value combine(struct evaluation *evaluation, const struct node *node,
			    const struct value *left)
{
	if ((node->op == OP_OR_ELSE || node->op == OP_AND_ALSO) &&
	    value_is_true(left) == (node->op == OP_OR_ELSE))
		return value_number(value_is_true(left), 4, true);
	const struct value right = evaluate(evaluation, node->operands[1]);
	return value_combine(node->op, left, &right);
}

static struct value choose(struct evaluation *evaluation, const struct node *node,
			   const struct value *condition)
{
	if (!value_is_true(condition))
		return evaluate(evaluation, node->operands[node->operand_count - 1]);
	return node->operand_count == 2 ? *condition : evaluate(evaluation, node->operands[1]);
}

/* The kernel compares as unsigned long, unless the number is wider. */
static uint64_t table_mask(const struct evaluation *evaluation, const struct value *number)
{
	return MAX(evaluation->members->long_size, number->size) == 8 ? UINT64_MAX : UINT32_MAX;
}

static struct value name_number(struct evaluation *evaluation, const struct node *node,
				const struct value *number)
{
	if (number->kind != VALUE_NUMBER)
		return UNKNOWN_VALUE;
	const uint64_t mask = table_mask(evaluation, number);
	for (uint32_t i = 0; i < node->table.count; i++) {
		const struct table_entry *entry =
			&evaluation->tree->entries.data[node->table.first + i];
		if (!((entry->number ^ number->bits) & mask))
			return value_text(entry->name, strlen(entry->name));
	}
	evaluation->lacked_name = true;
	const size_t start = evaluation->scratch->len;
	line_put_hex(evaluation->scratch, number->bits & mask);
	return take_text(evaluation, start);
}

static struct value name_flags(struct evaluation *evaluation, const struct node *node,
			       const struct value *number)
{
	const struct value separator = evaluate(evaluation, node->operands[1]);
	if (number->kind != VALUE_NUMBER || separator.kind != VALUE_TEXT)
		return UNKNOWN_VALUE;
	struct line *scratch = evaluation->scratch;
	const size_t start = scratch->len;
	const uint64_t mask = table_mask(evaluation, number), all = number->bits & mask;
	uint64_t left = all;
	for (uint32_t i = 0; left && i < node->table.count; i++) {
		const struct table_entry *entry =
			&evaluation->tree->entries.data[node->table.first + i];
		const uint64_t bits = entry->number & mask;
		/* A flag that the kernel was built without is 0. */
		if (!bits || bits & ~left)
			continue;
		line_put(scratch, separator.data, left == all ? 0 : separator.length);
		line_put_text(scratch, entry->name);
		left &= ~bits;
	}
	if (left) {
		line_put(scratch, separator.data, left == all ? 0 : separator.length);
		line_put_hex(scratch, left);
	}
	return take_text(evaluation, start);
}

static struct value show_array(struct evaluation *evaluation, const struct node *node,
			       const struct value *array)
{
	uint64_t numbers[NODE_MAX_OPERANDS] = { 0 };
	for (size_t i = 1; i < node->operand_count; i++) {
		const struct value value = evaluate(evaluation, node->operands[i]);
		if (value.kind != VALUE_NUMBER)
			return UNKNOWN_VALUE;
		numbers[i] = value.bits;
	}
	if (!value_is_array(array))
		return UNKNOWN_VALUE;
	struct line *scratch = evaluation->scratch;
	const size_t start = scratch->len;
	bool is_known;
	if (node->kind == NODE_BITMASK)
		is_known = notation_put_bitmask(scratch, array, 8 * array->length);
	else if (node->kind == NODE_ARRAY)
		is_known = notation_put_numbers(scratch, array, numbers[1], numbers[2]);
	else if (node->kind == NODE_WHOLE_ARRAY)
		is_known = notation_put_numbers(scratch, array, array->length / (numbers[1] ?: 1),
						numbers[1]);
	else
		is_known = notation_put_bytes(scratch, array, numbers[1],
					      node->kind == NODE_HEX ? " " : "");
	return is_known ? take_text(evaluation, start) : UNKNOWN_VALUE;
}

/* A node that starts from the value of its first operand. */
static struct value apply(struct evaluation *evaluation, const struct node *node,
			  const struct value *first)
{
	switch (node->kind) {
	case NODE_LENGTH:
		return value_is_array(first)
			       ? value_number(first->length + (first->kind == VALUE_TEXT), 4, false)
			       : UNKNOWN_VALUE;
	case NODE_DEREFERENCE:
		return value_first_element(first);
	case NODE_CAST:
		return value_cast(*first, node->type, evaluation->members->long_size);
	case NODE_SWAP:
		if (first->kind != VALUE_NUMBER)
			return UNKNOWN_VALUE;
		return value_number(__builtin_bswap64(first->bits) >> (64 - 8 * node->type.size),
				    node->type.size, false);
	case NODE_BINARY:
		return combine(evaluation, node, first);
	case NODE_CHOICE:
		return choose(evaluation, node, first);
	case NODE_SYMBOLIC:
		return name_number(evaluation, node, first);
	case NODE_FLAGS:
		return name_flags(evaluation, node, first);
	default:
		return show_array(evaluation, node, first);
	}
}

static struct value evaluate_node(struct evaluation *evaluation, const struct node *node)
{
	switch (node->kind) {
	case NODE_CONSTANT:
		return node->value;
	case NODE_MEMBER:
		return load_member(evaluation, member_of(evaluation, node));
	case NODE_ELEMENT:
		return load_element(evaluation, node);
	case NODE_ADDRESS_OF:
		return address_of(evaluation, &evaluation->tree->nodes.data[node->operands[0]]);
	default: {
		const struct value first = evaluate(evaluation, node->operands[0]);
		return first.kind == VALUE_UNKNOWN ? first : apply(evaluation, node, &first);
	}
	}
}

struct value evaluate(struct evaluation *evaluation, uint32_t node)
{
	return evaluate_node(evaluation, &evaluation->tree->nodes.data[node]);
}

struct value evaluate_constant(const struct tree *tree, const struct members *members,
			       const struct node *node)
{
	const struct field_values none = { 0 };
	struct line scratch;
	line_init(&scratch);
	struct evaluation evaluation = { tree, members, &none, .scratch = &scratch };
	return evaluate_node(&evaluation, node);
}
