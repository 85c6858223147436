/*
 * What --redact does to the names of functions, variables and events. Compilers put folders in
 * them, and JITs whatever a program worked with. Names that differed still differ afterwards: the
 * second one that comes out alike ends in "#2".
 */
#pragma once

#include "report/pack/redact.h"

/* Both results last as long as the redactor and the name. The object is of that kind. */
const char *redact_function(struct redactor *redactor, enum object_kind kind, const char *name);
/* `symbol` is what the address of a breakpoint stands for, or NULL. */
const char *redact_event_name(struct redactor *redactor, const char *name, const char *symbol);

/* The address in the name of a breakpoint that would show a layout, or 0. */
uint64_t redact_event_address(const char *name);
/* For audits: whether the functions above would take folders from the name, or all of it. */
bool redact_name_has_path(enum object_kind kind, const char *name);
bool redact_event_has_path(const char *name);
bool redact_event_has_program(const char *name);
bool redact_function_discloses(enum object_kind kind, const char *name);
