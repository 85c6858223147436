/* A tracepoint that a test makes up, and one sample of it. */
#pragma once

#include "libcommon/trace/format.h"

/* A line of a format. The record's own members start at offset 8. */
#define MEMBER(declaration, offset, size, is_signed) \
	"\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\tsigned:" #is_signed ";\n"

struct made_format {
	struct trace_format *format;
	struct field_values values;
	struct buffer text;
};

#define MADE_FORMAT CLEANUP(made_format_deinit) struct made_format

struct made_format made_format_parse(const char *system, const char *members, const char *print);
void made_format_deinit(struct made_format *made);
/* Reads a record that has these bytes after the 8 common ones. */
void made_format_read(struct made_format *made, const void *bytes, size_t size);

/* These return "(none)" where the library returns false. Valid until the next call. */
const char *made_format_print(struct made_format *made);
const char *made_format_name(struct made_format *made, size_t field);
/* Each field as "name:type:class", with spaces between them. */
const char *made_format_fields(struct made_format *made);
