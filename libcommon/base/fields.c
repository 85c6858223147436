#include "libcommon/base/fields.h"

const struct field_traits field_traits[FIELD_TYPE_COUNT] = {
	[FIELD_UNSIGNED] = { "unsigned", .is_quantity = true },
	[FIELD_SIGNED] = { "signed", .is_signed = true, .is_quantity = true },
	[FIELD_WORD] = { "word", .is_signed = true, .is_quantity = true },
	[FIELD_ADDRESS] = { .name = "address" },
	[FIELD_SYSCALL] = { "syscall", .is_signed = true },
	[FIELD_DURATION] = { "duration", .is_quantity = true },
	[FIELD_COUNTER] = { "counter", .is_quantity = true },
	[FIELD_RESULT] = { "result", .is_signed = true, .is_quantity = true },
	[FIELD_TEXT] = { "text", .storage = STORED_TEXT },
	[FIELD_BYTES] = { "bytes", .storage = STORED_TEXT },
	[FIELD_SYMBOL] = { "symbol", .storage = STORED_TEXT },
	[FIELD_ADDRESS_NAME] = { "address_name", .storage = STORED_TEXT },
	[FIELD_BRANCHES] = { "branches", .storage = STORED_BRANCHES },
	[FIELD_ALL_BRANCHES] = { "branches", .storage = STORED_BRANCHES },
	[FIELD_THREAD] = { .name = "thread" },
	[FIELD_STACK] = { "stack", .storage = STORED_STACK },
	[FIELD_LOCK] = { .name = "lock" },
};

const char *field_class_name(enum field_class disclosure)
{
	static const char *const names[FIELD_CLASS_COUNT] = {
		[HOLDS_PAYLOAD] = "payload",   [HOLDS_MEASURE] = "measure",
		[HOLDS_ARGUMENT] = "argument", [HOLDS_ADDRESS] = "address",
		[HOLDS_COMM] = "comm",	       [HOLDS_PATH] = "path",
	};
	return names[disclosure];
}

void field_values_set_text(struct field_values *values, size_t field, const char *text,
			   size_t max_len)
{
	field_values_set(values, field, values->texts.len);
	buffer_put(&values->texts, text, strnlen(text, MIN(max_len, (size_t)FIELD_MAX_TEXT)));
	buffer_put_u8(&values->texts, 0);
}

void field_values_borrow(struct field_values *copy, const struct field_values *values)
{
	copy->present = values->present;
	memcpy(copy->values, values->values, sizeof(copy->values));
	copy->texts = values->texts;
	copy->stack = values->stack;
	copy->branches.len = 0;
	vec_for_each(branch, &values->branches)
		vec_push(&copy->branches, *branch);
}

void field_values_deinit(struct field_values *values)
{
	buffer_deinit(&values->texts);
	vec_deinit(&values->branches);
	values->present = 0;
}

bool field_is_hidden(const struct field *field)
{
	return field->type == FIELD_ADDRESS_NAME || strcmp(field->name, FIELD_SIGN_EXTENDED) == 0 ||
	       strcmp(field->name, FIELD_FRAME) == 0 || strcmp(field->name, FIELD_CONTINUES) == 0 ||
	       strcmp(field->name, FIELD_IN_INTERRUPT) == 0;
}
