/* A sample's fields, for --script: in perf's layout, and as JSON. */
#pragma once

#include "report/model/field.h"
#include "report/model/filter.h"
#include "report/output/text_cache.h"

/* All zeros is a new one. It only saves allocations. */
struct field_writer {
	struct field_values values;
	struct buffer text;
	struct text_cache json_frames;
};

void field_writer_deinit(struct field_writer *writer);

/* Whether the sample is a tracepoint's, whose line has no period. */
bool field_text_is_traced(const struct profile *profile, size_t sample);
/*
 * Appends safe text: what a tracepoint prints, the columns of a memory access, and NAME=VALUE for
 * the rest. Of what perf does not print, such as a duration, it gives only the fields in `wanted`.
 */
void field_text_put(struct field_writer *writer, struct buffer *out, const struct profile *profile,
		    size_t sample, const name_list *wanted);
/* Appends the members "fields" and, if any number or address has a name, "field_names". */
void field_text_put_json(struct field_writer *writer, struct buffer *out,
			 const struct profile *profile, size_t sample);
/* Appends the member `key`: an array of the stack's frames, leaf first. */
void field_text_put_json_stack(struct field_writer *writer, struct buffer *out, const char *key,
			       const struct profile *profile, uint32_t stack);
