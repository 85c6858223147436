#include "libcommon/trace/format.h"

#include "libcommon/base/parse.h"
#include "libcommon/base/text.h"
#include "libcommon/trace/field_map.h"
#include "libcommon/trace/naming.h"

struct trace_format {
	struct arena arena; /* every text */
	const char *name;
	uint32_t id;
	struct members members;
	field_vec fields;
	size_t left_out;
	struct print_fmt print_fmt;
	struct naming namings[TRACE_MAX_FIELDS];
};

/* What follows the label and any blanks, or NULL if the line does not start with it. */
static char *after(char *line, const char *label)
{
	if (!text_starts_with(line, label))
		return NULL;
	line += strlen(label);
	return line + strspn(line, " \t");
}

static struct error *parse_line(struct trace_format *format, char *line)
{
	const char *name = after(line, "name:"), *id = after(line, "ID:");
	const char *member = after(line, "field:") ?: after(line, "field special:");
	if (name && *name)
		format->name = arena_copy(&format->arena, name, strlen(name));
	if (id) {
		uint64_t number;
		if (!parse_u64(id, &number) || number >= NO_ID)
			return error_format("the ID is not a 32-bit number");
		format->id = (uint32_t)number;
	}
	return member ? members_add(&format->members, member, &format->arena) : NULL;
}

/* Cuts the text into lines, up to the print fmt, which may have several. */
static struct error *parse_lines(struct trace_format *format, char *text, const char **ret_print)
{
	*ret_print = "";
	for (size_t number = 1; text; number++) {
		text += strspn(text, " \t");
		const char *print = after(text, "print fmt:");
		if (print) {
			*ret_print = print;
			break;
		}
		struct error *error = parse_line(format, strsep(&text, "\n"));
		if (error)
			return error_prefix(error, "line %zu of a tracepoint's format", number);
	}
	if (!format->name || format->id == NO_ID)
		return error_format("a tracepoint's format has no %s",
				    format->name ? "ID" : "name");
	return NULL;
}

struct error *trace_format_parse(const char *system, const char *text, size_t size,
				 struct trace_format **ret)
{
	if (size > TRACE_FORMAT_MAX_SIZE)
		return error_format("a tracepoint's format has %zu bytes, and the limit is %d",
				    size, TRACE_FORMAT_MAX_SIZE);
	AUTO_FREE char *copy = xstrndup(size ? text : "", size);
	struct trace_format *format = xcalloc(1, sizeof(*format));
	format->id = NO_ID;
	const char *print;
	struct error *error = parse_lines(format, copy, &print);
	if (error) {
		trace_format_destroy(format);
		return error;
	}
	members_finish(&format->members);
	print_fmt_parse(&format->print_fmt, print, &format->members, &format->arena);
	format->left_out =
		field_map_build(&format->members, system, &format->arena, &format->fields);
	namings_build(format->namings, &format->fields, &format->members, &format->print_fmt,
		      system);
	*ret = format;
	return NULL;
}

void trace_format_destroy(struct trace_format *format)
{
	if (!format)
		return;
	for (size_t i = 0; i < format->fields.len; i++)
		naming_deinit(&format->namings[i]);
	print_fmt_deinit(&format->print_fmt);
	vec_deinit(&format->members.list);
	vec_deinit(&format->fields);
	arena_deinit(&format->arena);
	free(format);
}

uint32_t trace_format_id(const struct trace_format *format)
{
	return format->id;
}

const char *trace_format_name(const struct trace_format *format)
{
	return format->name;
}

const field_vec *trace_format_fields(const struct trace_format *format)
{
	return &format->fields;
}

size_t trace_format_left_out(const struct trace_format *format)
{
	return format->left_out;
}

void trace_format_read(const struct trace_format *format, const uint8_t *raw, size_t size,
		       struct field_values *values)
{
	field_map_read(&format->members, raw, size, values);
}

bool trace_format_print(const struct trace_format *format, const struct field_values *values,
			struct buffer *out)
{
	return print_fmt_put(&format->print_fmt, &format->members, values, out);
}

bool trace_format_put_name(const struct trace_format *format, const struct field_values *values,
			   size_t field, struct buffer *out)
{
	return field < format->fields.len &&
	       naming_put(&format->namings[field], field, &format->members, &format->print_fmt,
			  values, out);
}
