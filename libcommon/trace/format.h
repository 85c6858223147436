/*
 * A tracepoint's format, as tracefs gives it: where each field lies in the raw data, and how the
 * kernel would print them. The text may come from a stranger's file, so its size, its nesting and
 * the work of printing are all limited.
 */
#pragma once

#include "libcommon/base/error.h"
#include "libcommon/base/fields.h"

enum {
	TRACE_FORMAT_MAX_SIZE = 65535,
	/* That leaves an event room for a data address, a duration and the like. */
	TRACE_MAX_FIELDS = FIELDS_MAX - 16,
};

struct trace_format;

/* `system` is the tracepoint's, such as "sched". A print fmt that it cannot follow is no error. */
MUST_USE struct error *trace_format_parse(const char *system, const char *text, size_t size,
					  struct trace_format **ret);
/* Accepts NULL. */
void trace_format_destroy(struct trace_format *format);

/* What perf_event_attr.config calls it, and its name without the system. */
uint32_t trace_format_id(const struct trace_format *format);
const char *trace_format_name(const struct trace_format *format);
/*
 * Its fields without the common ones. One that may hold an address in the kernel is followed by a
 * FIELD_ADDRESS_NAME. Borrowed.
 */
const field_vec *trace_format_fields(const struct trace_format *format);
/* How many more it has, past TRACE_MAX_FIELDS. */
size_t trace_format_left_out(const struct trace_format *format);

/*
 * Sets the values, from index 0, of the fields that lie within the raw data. It leaves the names of
 * addresses, and the upper half of a FIELD_SYSCALL, to the caller.
 */
void trace_format_read(const struct trace_format *format, const uint8_t *raw, size_t size,
		       struct field_values *values);
/*
 * Appends what the kernel's print fmt makes of the values: any bytes but NUL. False, with nothing
 * appended, if it cannot follow that, or a value that it needs is missing.
 */
bool trace_format_print(const struct trace_format *format, const struct field_values *values,
			struct buffer *out);
/*
 * Appends the value of one field by name, where it has one: an errno, a device, flags, a member of
 * an enumeration, a network address. False, with nothing appended, if it is just what it is.
 */
bool trace_format_put_name(const struct trace_format *format, const struct field_values *values,
			   size_t field, struct buffer *out);
