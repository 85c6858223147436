/*
 * What --redact does to the values of fields, by their disclosure class. A value that is replaced
 * gets a numbered stand-in, so that things which differed still differ.
 */
#pragma once

#include "report/pack/rebase.h"
#include "report/pack/redact_names.h"

/* Changes the values of a sample of that schema. `rebase` is read only for REDACT_KASLR. */
void redact_fields(struct redactor *redactor, const struct rebase *rebase,
		   const struct profile_schema *schema, struct field_values *values);

/* For audits: whether the value is one that some redaction would change. */
bool redact_text_discloses(const char *text);
bool redact_is_stand_in_address(uint64_t number);
bool redact_may_be_kernel_address(uint64_t number);
