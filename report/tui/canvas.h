/* A grid of styled characters for views to draw on. Only printable characters can get into it. */
#pragma once

#include "libcommon/base/buffer.h"

enum style {
	STYLE_PLAIN,
	STYLE_DIM,
	STYLE_BOLD,
	STYLE_BAR,
	STYLE_TAB, /* the active one */
	STYLE_KEY,
	STYLE_WARNING,
	STYLE_MATCH,
	STYLE_WARM,
	STYLE_HOT,
	STYLE_GOOD,
	STYLE_SOURCE,
	STYLE_PATCHED,
	/* Names by kind of code, then boxes in two shades, each in the order of enum code_kind. */
	STYLE_USER,
	STYLE_KERNEL,
	STYLE_MODULE,
	STYLE_JIT,
	STYLE_BOX,
	STYLE_BOX_SHADED = STYLE_BOX + 5,
	STYLE_COUNT = STYLE_BOX_SHADED + 5,
};

struct cell {
	uint32_t code_point; /* 0 in the second half of a wide character */
	uint8_t style;
	bool selected;
};

/* Any size is valid, and drawing outside it does nothing. */
struct canvas {
	int width;
	int height;
	bool utf8; /* else it holds only ASCII; needs a UTF-8 LC_CTYPE for wide characters */
	bool colors;
	bool on_paper; /* it will be saved as text: leave out what only helps to move about */
	struct cell *cells;
};

/* Sets the size, and blanks every cell. */
void canvas_reset(struct canvas *canvas, int width, int height);
void canvas_deinit(struct canvas *canvas);
/* Some rows as a canvas that borrows the same cells. */
struct canvas canvas_rows(const struct canvas *canvas, int first, int count);
/* Highlights [from, to) of a row. */
void canvas_select(struct canvas *canvas, int y, int from, int to);
/* Appends it as UTF-8. */
void canvas_put_character(struct buffer *out, uint32_t code_point);
/* Appends the characters, a line for each row, without trailing spaces. */
void canvas_put_text(struct buffer *out, const struct canvas *canvas);

/* Writes along one row, up to column `end`. */
struct pen {
	struct canvas *canvas;
	int x;
	int y;
	int end;
};

struct pen pen_at(struct canvas *canvas, int x, int y);
/* Texts may hold any bytes: what the terminal cannot show as it is comes out as \xNN. */
void pen_text(struct pen *pen, enum style style, const char *text);
PRINTF_LIKE(3, 4) void pen_printf(struct pen *pen, enum style style, const char *format, ...);
/* Repeats a text of one column up to column x. */
void pen_fill(struct pen *pen, enum style style, const char *text, int x);
/* Writes at the row's right end, and moves that end to the text's left. */
void pen_right(struct pen *pen, enum style style, const char *text);

/* The columns that pen_text() would take. */
int canvas_measure(const struct canvas *canvas, const char *text);
/* The length in bytes of the text's longest start that fits so many columns. */
size_t canvas_fit(const struct canvas *canvas, const char *text, int columns);

static inline const char *canvas_glyph(const struct canvas *canvas, const char *utf8,
				       const char *ascii)
{
	return canvas->utf8 ? utf8 : ascii;
}
