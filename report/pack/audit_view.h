/* An audit in words and as JSON. */
#pragma once

#include "libcommon/base/buffer.h"
#include "report/pack/audit.h"

void audit_put_text(struct buffer *out, const char *name, const struct audit *audit);
/* One line. */
void audit_put_json(struct buffer *out, const char *name, const struct audit *audit);
