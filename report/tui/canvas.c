#include "report/tui/canvas.h"

#include "libcommon/base/text.h"

#include <limits.h>
#include <wchar.h>

enum {
	ESCAPE_WIDTH = 4, /* \xNN */
	MAX_SIDE = 1 << 15,
};

void canvas_reset(struct canvas *canvas, int width, int height)
{
	canvas->width = MIN(MAX(width, 0), MAX_SIDE);
	canvas->height = MIN(MAX(height, 0), MAX_SIDE);
	const size_t count = (size_t)canvas->width * (size_t)canvas->height;
	canvas->cells = xreallocarray(canvas->cells, count + 1, sizeof(*canvas->cells));
	for (size_t i = 0; i < count; i++)
		canvas->cells[i] = (struct cell){ .code_point = ' ' };
}

void canvas_deinit(struct canvas *canvas)
{
	free(TAKE(canvas->cells));
}

static struct cell *row_of(const struct canvas *canvas, int y)
{
	return canvas->cells + (size_t)y * (size_t)canvas->width;
}

struct canvas canvas_rows(const struct canvas *canvas, int first, int count)
{
	struct canvas rows = *canvas;
	first = MIN(MAX(first, 0), canvas->height);
	rows.height = MIN(MAX(count, 0), canvas->height - first);
	rows.cells = row_of(canvas, first);
	return rows;
}

void canvas_select(struct canvas *canvas, int y, int from, int to)
{
	if (y < 0 || y >= canvas->height)
		return;
	for (int x = MAX(from, 0); x < MIN(to, canvas->width); x++)
		row_of(canvas, y)[x].selected = true;
}

void canvas_put_character(struct buffer *out, uint32_t code_point)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	int rest = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
	buffer_put_u8(out, (uint8_t)(leads[rest] | code_point >> 6 * rest));
	while (rest--)
		buffer_put_u8(out, (uint8_t)(0x80 | (code_point >> 6 * rest & 0x3f)));
}

void canvas_put_text(struct buffer *out, const struct canvas *canvas)
{
	for (int y = 0; y < canvas->height; y++) {
		const struct cell *row = row_of(canvas, y);
		int end = canvas->width;
		while (end && row[end - 1].code_point == ' ')
			end--;
		for (int x = 0; x < end; x++)
			if (row[x].code_point)
				canvas_put_character(out, row[x].code_point);
		buffer_put_u8(out, '\n');
	}
}

struct character {
	uint32_t code_point; /* 0 for a byte that must be escaped */
	size_t length;
	int width;
};

static struct character read_character(const struct canvas *canvas, const char *text)
{
	if (*text >= ' ' && *text < 0x7f)
		return (struct character){ (uint32_t)*text, 1, 1 };
	struct character it = { 0 };
	it.length = canvas->utf8 ? text_decode_utf8(text, &it.code_point) : 0;
	if (it.length && text_is_printable(it.code_point))
		it.width = wcwidth((wchar_t)it.code_point);
	return it.width > 0 ? it : (struct character){ 0, 1, ESCAPE_WIDTH };
}

int canvas_measure(const struct canvas *canvas, const char *text)
{
	int width = 0;
	while (*text && width < INT_MAX / 2) {
		const struct character it = read_character(canvas, text);
		width += it.width;
		text += it.length;
	}
	return width;
}

size_t canvas_fit(const struct canvas *canvas, const char *text, int columns)
{
	size_t length = 0;
	while (text[length]) {
		const struct character it = read_character(canvas, text + length);
		columns -= it.width;
		if (columns < 0)
			break;
		length += it.length;
	}
	return length;
}

struct pen pen_at(struct canvas *canvas, int x, int y)
{
	return (struct pen){ canvas, x, y, canvas->width };
}

static void put_character(struct pen *pen, enum style style, uint32_t code_point, int width)
{
	const struct canvas *canvas = pen->canvas;
	const int x = pen->x;
	pen->x += width;
	if (x < 0 || pen->x > MIN(pen->end, canvas->width) || pen->y < 0 ||
	    pen->y >= canvas->height)
		return;
	/* Half a wide character must not be left behind. */
	struct cell *row = row_of(canvas, pen->y);
	if (x && !row[x].code_point)
		row[x - 1].code_point = ' ';
	if (pen->x < canvas->width && !row[pen->x].code_point)
		row[pen->x].code_point = ' ';
	for (int i = 0; i < width; i++)
		row[x + i] = (struct cell){ i ? 0 : code_point, (uint8_t)style, false };
}

void pen_text(struct pen *pen, enum style style, const char *text)
{
	static const char digits[] = "0123456789abcdef";
	while (*text && pen->x < pen->end) {
		const struct character it = read_character(pen->canvas, text);
		const uint8_t byte = (uint8_t)*text;
		const char escape[ESCAPE_WIDTH] = { '\\', 'x', digits[byte >> 4],
						    digits[byte & 15] };
		if (it.code_point)
			put_character(pen, style, it.code_point, it.width);
		for (size_t i = 0; i < ESCAPE_WIDTH && !it.code_point; i++)
			put_character(pen, style, (uint8_t)escape[i], 1);
		text += it.length;
	}
}

void pen_printf(struct pen *pen, enum style style, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO_FREE char *text = xvasprintf(format, args);
	va_end(args);
	pen_text(pen, style, text);
}

void pen_fill(struct pen *pen, enum style style, const char *text, int x)
{
	while (pen->x < MIN(x, pen->end))
		pen_text(pen, style, text);
}

void pen_right(struct pen *pen, enum style style, const char *text)
{
	struct pen right = *pen;
	const int width = canvas_measure(pen->canvas, text);
	right.x = MAX(pen->x, pen->end - width);
	pen->end = right.x;
	pen_text(&right, style, text);
}
