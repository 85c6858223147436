/* What --info says of an event's group, filter and fields. Both append nothing if it has none. */
#pragma once

#include "report/model/profile.h"

/* Whole lines. */
void info_fields_put_text(struct buffer *out, const struct profile *profile, uint32_t event);
/* Members of the event's object. */
void info_fields_put_json(struct buffer *out, const struct profile *profile, uint32_t event);
