/*
 * Shows what libcommon/trace makes of real data.
 *   trace-formats syscalls ARCH    a line for each system call: its number and name
 *   trace-formats fields FILE...   a line for each of tracefs's SYSTEM/NAME/format files: the
 *                                  tracepoint, how it prints (full, partly or no), how many fields
 *                                  were left out, and the others as NAME:TYPE
 */
#include "libcommon/base/file.h"
#include "libcommon/base/text.h"
#include "libcommon/trace/format.h"
#include "libcommon/trace/syscalls.h"

#include <stdio.h>

static void list_syscalls(enum arch arch)
{
	for (unsigned number = 0; number < 2048; number++)
		if (syscalls_name(arch, number))
			printf("%u %s\n", number, syscalls_name(arch, number));
}

/* Tries it with every number at 1. */
static const char *how_it_prints(const struct trace_format *format)
{
	CLEANUP(field_values_deinit) struct field_values values = { 0 };
	AUTO_BUFFER struct buffer out = { 0 };
	const field_vec *fields = trace_format_fields(format);
	char bytes[513] = "0200"; /* as a socket's address, this is of IPv4 */
	memset(bytes + 4, '0', sizeof(bytes) - 5);
	for (size_t i = 0; i < fields->len; i++)
		if (field_storage_of(&fields->data[i]) == STORED_TEXT)
			field_values_set_text(&values, i, bytes,
					      fields->data[i].type == FIELD_BYTES ? SIZE_MAX : 4);
		else
			field_values_set(&values, i, 1);
	if (!trace_format_print(format, &values, &out))
		return "no";
	return strchr(buffer_text(&out), '?') ? "partly" : "full";
}

static struct error *list_fields(const char *path)
{
	AUTO_BUFFER struct buffer text = { 0 };
	AUTO_FREE char *system = xstrdup(path);
	for (int i = 0; i < 2 && strchr(system, '/'); i++)
		*strrchr(system, '/') = 0;
	struct trace_format *format;
	struct error *error = file_read(path, MIB, &text)
				      ?: trace_format_parse(text_basename(system),
							    buffer_text(&text), text.len, &format);
	if (error)
		return error_prefix(error, "%s", path);
	printf("%s:%s %s %zu", text_basename(system), trace_format_name(format),
	       how_it_prints(format), trace_format_left_out(format));
	vec_for_each(field, trace_format_fields(format))
		printf(" %s:%s", field->name, field_traits[field->type].name);
	putchar('\n');
	trace_format_destroy(format);
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc == 3 && strcmp(argv[1], "syscalls") == 0) {
		list_syscalls(arch_from_name(argv[2]));
		return 0;
	}
	if (argc < 3 || strcmp(argv[1], "fields") != 0)
		return 2;
	int status = 0;
	for (int i = 2; i < argc; i++) {
		struct error *error = list_fields(argv[i]);
		if (error)
			text_diagnose("%s", error->message);
		status |= error_discard(error);
	}
	return status;
}
