#include "report/tui/shorten.h"

#include <ctype.h>

enum {
	DEEPEST_TEMPLATE_KEPT = 2,
	/* In fewer columns only the start of a name is of use. */
	MIN_WIDTH_FOR_BOTH_ENDS = 20,
};

/* A bracket at the start of a Rust path holds its type, and those of operators hold nothing. */
static bool opens_arguments(const char *name, const char *at)
{
	const size_t length = strlen("operator");
	if (at == name || !(isalnum((uint8_t)at[-1]) || at[-1] == '_' || at[-1] == ':'))
		return false;
	return (size_t)(at - name) < length || memcmp(at - length, "operator", length) != 0;
}

/* Appends the name, with an ellipsis for each argument list nested deeper than `kept`. */
static void fold_templates(struct buffer *out, const char *name, int kept, const char *ellipsis)
{
	int depth = 0;
	for (const char *at = name; *at; at++) {
		if (*at == '>' && depth && at[-1] != '-')
			depth--;
		if (depth <= kept)
			buffer_put_u8(out, (uint8_t)*at);
		if (*at == '<' && (depth || opens_arguments(name, at)) && depth++ == kept)
			buffer_put_text(out, ellipsis);
	}
}

/* What follows the first "::" or "/", or NULL. */
static const char *after_scope(const char *name)
{
	for (; *name; name++) {
		const size_t length = *name == '/' ? 1 : name[0] == ':' && name[1] == ':' ? 2 : 0;
		if (length && name[length])
			return name + length;
	}
	return NULL;
}

static bool fits(const struct pen *pen, const char *text, int width)
{
	return !text[canvas_fit(pen->canvas, text, width)];
}

static void cut_middle(struct pen *pen, enum style style, const char *name, int width,
		       const char *ellipsis)
{
	const int room = width - canvas_measure(pen->canvas, ellipsis);
	const int tail_width = width < MIN_WIDTH_FOR_BOTH_ENDS ? 0 : room / 3;
	AUTO_FREE char *head =
		xstrndup(name, canvas_fit(pen->canvas, name, room < 3 ? width : room - tail_width));
	pen_text(pen, style, head);
	if (room < 3)
		return;
	const char *tail = name + strlen(name) - MIN(strlen(name), (size_t)tail_width);
	while (((uint8_t)*tail & 0xc0) == 0x80 || !fits(pen, tail, tail_width))
		tail++;
	pen_text(pen, style, ellipsis);
	pen_text(pen, style, tail);
}

void pen_name(struct pen *pen, enum style style, const char *name, int width)
{
	const char *ellipsis = canvas_glyph(pen->canvas, "…", "~");
	AUTO_BUFFER struct buffer folded = { 0 };
	const char *text = name;
	width = MIN(width, pen->end - pen->x);
	if (width <= 0)
		return;
	for (int kept = DEEPEST_TEMPLATE_KEPT; kept >= 0 && !fits(pen, text, width); kept--) {
		folded.len = 0;
		fold_templates(&folded, name, kept, ellipsis);
		text = buffer_text(&folded);
	}
	if (!fits(pen, text, width) && after_scope(text) && width > 1) {
		pen_text(pen, style, ellipsis);
		width--;
		for (const char *rest; !fits(pen, text, width) && (rest = after_scope(text));)
			text = rest;
	}
	if (fits(pen, text, width))
		pen_text(pen, style, text);
	else
		cut_middle(pen, style, text, width, ellipsis);
}
