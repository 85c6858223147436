/*
 * Names are arbitrary bytes. Each function appends one as plain text of some format, with \xNN for
 * whatever is not printable UTF-8.
 */
#pragma once

#include "libcommon/base/buffer.h"

/* With its quotes. NULL gives null. */
void escape_json(struct buffer *out, const char *text);
/* For XML and HTML, as content or inside either kind of quotes. */
void escape_markup(struct buffer *out, const char *text);
/* One field, quoted if need be, which a spreadsheet will not take for a formula. */
void escape_csv(struct buffer *out, const char *text);
/* One frame of a folded stack: ';' becomes ':'. */
void escape_folded(struct buffer *out, const char *text);
