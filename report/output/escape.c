#include "report/output/escape.h"

#include "libcommon/base/text.h"

/* Makes the text safe, then writes each byte of `special` as its replacement. */
static void put_replacing(struct buffer *out, const char *text, const char *special,
			  const char *const *replacements)
{
	const size_t start = out->len;
	text_put_safe(out, text);
	if (!strpbrk(buffer_text(out) + start, special))
		return;
	AUTO_FREE char *safe = xstrdup(buffer_text(out) + start);
	out->len = start;
	for (const char *at = safe; *at; at++) {
		const char *found = strchr(special, *at);
		if (found)
			buffer_put_text(out, replacements[found - special]);
		else
			buffer_put_u8(out, (uint8_t)*at);
	}
}

void escape_json(struct buffer *out, const char *text)
{
	if (!text) {
		buffer_put_text(out, "null");
		return;
	}
	buffer_put_u8(out, '"');
	put_replacing(out, text, "\"\\", (const char *const[]){ "\\\"", "\\\\" });
	buffer_put_u8(out, '"');
}

void escape_markup(struct buffer *out, const char *text)
{
	put_replacing(out, text, "&<>\"'",
		      (const char *const[]){ "&amp;", "&lt;", "&gt;", "&quot;", "&#39;" });
}

void escape_csv(struct buffer *out, const char *text)
{
	const char first = text[strspn(text, " ")];
	const bool is_formula = first && strchr("=+-@", first) && strcmp(text, "-") != 0;
	/* Some spreadsheets split at semicolons. */
	const bool needs_quotes = is_formula || strpbrk(text, ",;\"");
	buffer_put_text(out, is_formula ? "\"'" : needs_quotes ? "\"" : "");
	put_replacing(out, text, "\"", (const char *const[]){ "\"\"" });
	buffer_put_text(out, needs_quotes ? "\"" : "");
}

void escape_folded(struct buffer *out, const char *text)
{
	put_replacing(out, text, ";", (const char *const[]){ ":" });
}
