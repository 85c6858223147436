#include "report/tui/textpane.h"

/* A wrapped line goes on under its second column, if it has one, or else under its start. */
static int hanging_indent(const char *line, int width)
{
	const size_t start = strspn(line, " ");
	const char *gap = strstr(line + start, "  ");
	const size_t column = gap ? (size_t)(gap - line) + strspn(gap, " ") : start;
	return (int)(column <= (size_t)width / 2 ? column : MIN(start, (size_t)width / 2));
}

static void wrap_line(struct textpane *pane, const struct canvas *canvas, int width,
		      struct textpane_row row)
{
	AUTO_FREE char *line = xstrndup((const char *)pane->text.data + row.start, row.length);
	const int indent = hanging_indent(line, width);
	const char *at = line;
	do {
		size_t length = canvas_fit(canvas, at, width - row.indent);
		const char *space = at[length] ? memrchr(at, ' ', length + 1) : NULL;
		if (space && (size_t)(space - at) > length / 2)
			length = (size_t)(space - at);
		row.length = *at ? MAX(length, 1) : 0;
		vec_push(&pane->rows, row);
		const size_t step = row.length + strspn(at + row.length, " ");
		at += step;
		row.start += step;
		row.indent = indent;
	} while (*at);
}

void textpane_wrap(struct textpane *pane, const struct canvas *canvas, int width)
{
	const char *text = buffer_text(&pane->text);
	pane->rows.len = 0;
	for (const char *line = text; *line;) {
		const char *end = strchrnul(line, '\n'), *next = end + (*end == '\n');
		wrap_line(pane, canvas, MAX(width, 1),
			  (struct textpane_row){ .start = (size_t)(line - text),
						 .length = (size_t)(end - line),
						 .heading = *line != ' ' && *next == ' ' });
		line = next;
	}
}

static char *row_text(const struct textpane *pane, size_t row)
{
	return xstrndup((const char *)pane->text.data + pane->rows.data[row].start,
			pane->rows.data[row].length);
}

void textpane_draw(struct textpane *pane, struct canvas *canvas, int x, const char *highlight)
{
	pane->height = (size_t)canvas->height;
	const size_t last_top = pane->rows.len - MIN(pane->rows.len, pane->height);
	const size_t top = MIN(pane->top, last_top);
	for (size_t i = top; i < MIN(top + pane->height, pane->rows.len); i++) {
		const struct textpane_row *row = &pane->rows.data[i];
		AUTO_FREE char *text = row_text(pane, i);
		struct pen pen = pen_at(canvas, x + row->indent, (int)(i - top));
		const bool match = *highlight && strcasestr(text, highlight);
		pen_text(&pen, match ? STYLE_MATCH : row->heading ? STYLE_BOLD : STYLE_PLAIN, text);
	}
}

bool textpane_move(struct textpane *pane, enum action action)
{
	const size_t last_top = pane->rows.len - MIN(pane->rows.len, pane->height);
	struct list list = { .cursor = MIN(pane->top, last_top), .height = pane->height };
	if (!list_move(&list, last_top + 1, action))
		return false;
	pane->top = list.cursor;
	return true;
}

bool textpane_find(struct textpane *pane, const char *text, bool backwards)
{
	const size_t count = pane->rows.len;
	for (size_t step = 1; step <= count; step++) {
		const size_t row = (pane->top + (backwards ? count - step : step)) % count;
		AUTO_FREE char *line = row_text(pane, row);
		if (strcasestr(line, text)) {
			pane->top = row;
			return true;
		}
	}
	return false;
}

void textpane_deinit(struct textpane *pane)
{
	buffer_deinit(&pane->text);
	vec_deinit(&pane->rows);
}
