#include "tests/unit/libcommon/trace/made_format.h"

#include "tests/unit/unit.h"

struct made_format made_format_parse(const char *system, const char *members, const char *print)
{
	struct made_format made = { 0 };
	AUTO_FREE char *text = xasprintf("name: made\nID: 77\nformat:\n%s%s\n%s\nprint fmt: %s\n",
					 MEMBER("unsigned short common_type", 0, 2, 0),
					 MEMBER("int common_pid", 4, 4, 1), members, print);
	assert_ok(trace_format_parse(system, text, strlen(text), &made.format));
	return made;
}

void made_format_deinit(struct made_format *made)
{
	trace_format_destroy(made->format);
	field_values_deinit(&made->values);
	buffer_deinit(&made->text);
}

void made_format_read(struct made_format *made, const void *bytes, size_t size)
{
	AUTO_FREE uint8_t *record = xcalloc(1, 8 + size);
	memcpy(record + 8, bytes, size);
	field_values_clear(&made->values);
	trace_format_read(made->format, record, 8 + size, &made->values);
}

static const char *outcome(struct made_format *made, bool succeeded)
{
	ck_assert(succeeded || !made->text.len);
	return succeeded ? buffer_text(&made->text) : "(none)";
}

const char *made_format_print(struct made_format *made)
{
	made->text.len = 0;
	return outcome(made, trace_format_print(made->format, &made->values, &made->text));
}

const char *made_format_name(struct made_format *made, size_t field)
{
	made->text.len = 0;
	return outcome(made,
		       trace_format_put_name(made->format, &made->values, field, &made->text));
}

const char *made_format_fields(struct made_format *made)
{
	static const char *const classes[FIELD_CLASS_COUNT] = { "payload", "measure", "argument",
								"address", "comm",    "path" };
	made->text.len = 0;
	vec_for_each(field, trace_format_fields(made->format))
		buffer_printf(&made->text, "%s%s:%s:%s", made->text.len ? " " : "", field->name,
			      field_traits[field->type].name, classes[field->disclosure]);
	return buffer_text(&made->text);
}
