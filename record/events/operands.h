/* Where a probe's arguments are: by the calling convention, or by the operands of a USDT note. */
#pragma once

#include "record/events/probe_site.h"

/* Each of these sets the site's arguments. An architecture that is not known has none. */
void operands_at_entry(enum arch arch, struct probe_site *site);
void operands_at_return(enum arch arch, struct probe_site *site);
/* The text may be hostile. What a sample cannot hold becomes ARGUMENT_UNAVAILABLE. */
void operands_parse(enum arch arch, const char *text, struct probe_site *site);

/* Whether it is one that these functions can give. */
bool operands_is_valid(enum arch arch, const struct probe_argument *argument);
/* How many bytes from the top of the stack a sample needs for it. */
uint32_t operands_stack_size(enum arch arch, const struct probe_argument *argument);
