/*
 * A tracepoint's format. The input is a byte that picks the system, the format's text, a NUL and a
 * record. It prints the record's values, and then values such as a damaged recording may hold.
 */
#include "libcommon/trace/format.h"
#include "tests/fuzz/fuzz.h"

static void require(bool condition)
{
	if (!condition)
		abort();
}

static void check_text(bool succeeded, const struct buffer *text)
{
	require(text->len <= (succeeded ? 16 * KIB : 0));
	require(!text->len || !memchr(text->data, 0, text->len));
}

static void show(const struct trace_format *format, const struct field_values *values)
{
	AUTO_BUFFER struct buffer text = { 0 };
	AUTO_BUFFER struct buffer again = { 0 };
	check_text(trace_format_print(format, values, &text), &text);
	for (size_t i = 0; i < trace_format_fields(format)->len; i++) {
		text.len = again.len = 0;
		check_text(trace_format_put_name(format, values, i, &text), &text);
		/* Callers cache a name by its field's value. */
		struct field_values alone = *values;
		alone.present &= UINT64_C(1) << i;
		trace_format_put_name(format, &alone, i, &again);
		require(strcmp(buffer_text(&text), buffer_text(&again)) == 0);
	}
}

static void make_up_values(const field_vec *fields, struct dice *dice, struct field_values *values)
{
	static const uint64_t numbers[] = { 0,
					    1,
					    2,
					    63,
					    64,
					    INT32_MAX,
					    UINT32_MAX,
					    INT64_MAX,
					    UINT64_C(1) << 63,
					    UINT64_MAX,
					    (uint64_t)-100 };
	static const char *const texts[] = {
		"",
		"f",
		"not hex\xff",
		"f+0x1",
		"020000507f000001",
		"0a000050000000000000000000000000000000000000000100000000"
	};
	field_values_clear(values);
	for (size_t i = 0; i < fields->len; i++)
		if (field_storage_of(&fields->data[i]) == STORED_TEXT)
			field_values_set_text(values, i, DICE_PICK(dice, texts), SIZE_MAX);
		else
			field_values_set(values, i, DICE_PICK(dice, numbers));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const systems[] = { "sched", "syscalls", "raw_syscalls", "signal" };
	struct cursor input = cursor_make(data, size);
	const char *system = systems[cursor_u8(&input) % ARRAY_SIZE(systems)];
	const char *text = (const char *)input.data + input.pos;
	const size_t length = strnlen(text, cursor_left(&input));
	cursor_bytes(&input, length + 1);
	struct trace_format *format;
	if (error_discard(trace_format_parse(system, text, length, &format)))
		return 0;
	const field_vec *fields = trace_format_fields(format);
	require(fields->len <= TRACE_MAX_FIELDS);

	CLEANUP(field_values_deinit) struct field_values values = { 0 };
	trace_format_read(format, input.data + input.pos, cursor_left(&input), &values);
	require(!(values.present >> fields->len));
	show(format, &values);
	struct dice dice = { hashmap_hash_bytes(data, size, 0) };
	make_up_values(fields, &dice, &values);
	show(format, &values);
	trace_format_destroy(format);
	return 0;
}
