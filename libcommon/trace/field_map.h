/*
 * Which fields a tracepoint's members become, and how a record's bytes become their values.
 *
 * A system call's int argument is recorded as its whole register, where -100 is 0xffffff9c or
 * 0xffffffffffffff9c as the C library pleases. Both are stored as -100, which is what the kernel
 * acts on. So that nothing is lost, such an event ends with the field __sign_extended, which has a
 * value only if some argument came in the second form: a bit for each such field.
 */
#pragma once

#include "libcommon/base/fields.h"
#include "libcommon/trace/members.h"

/* Appends the fields, with their names in the arena. Returns how many did not fit. */
size_t field_map_build(struct members *members, const char *system, struct arena *arena,
		       field_vec *fields);
/* As trace_format_read(). */
void field_map_read(const struct members *members, const uint8_t *raw, size_t size,
		    struct field_values *values);
/* A number of a member as it was in the record, from the value of its field. */
uint64_t field_map_recorded(const struct members *members, const struct member *member,
			    uint32_t element, const struct field_values *values);
