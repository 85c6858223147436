#include "libcommon/trace/line.h"

static bool has_room(struct line *line, size_t length)
{
	line->overflowed |= length > LINE_ROOM - line->len;
	return !line->overflowed;
}

void line_put(struct line *line, const char *text, size_t length)
{
	if (!length || !has_room(line, length))
		return;
	memcpy(line->text + line->len, text, length);
	line->len += length;
}

void line_insert(struct line *line, size_t start, char c, size_t count)
{
	if (!count || !has_room(line, count))
		return;
	memmove(line->text + start + count, line->text + start, line->len - start);
	memset(line->text + start, c, count);
	line->len += count;
}

void line_repeat(struct line *line, char c, size_t count)
{
	line_insert(line, line->len, c, count);
}

void line_put_number(struct line *line, uint64_t number, unsigned base, size_t min_digits)
{
	char digits[22];
	size_t count = 0;
	for (; number; number = base == 10 ? number / 10 : number >> (base == 16 ? 4 : 3))
		digits[sizeof(digits) - ++count] =
			"0123456789abcdef"[base == 10 ? number % 10 : number & (base - 1)];
	if (min_digits > count)
		line_repeat(line, '0', min_digits - count);
	line_put(line, digits + sizeof(digits) - count, count);
}

void line_put_hex(struct line *line, uint64_t number)
{
	line_put_text(line, "0x");
	line_put_number(line, number, 16, 1);
}

void line_capitalize(struct line *line, size_t start)
{
	for (char *c = line->text + start; c < line->text + line->len; c++)
		if (*c >= 'a' && *c <= 'z')
			*c = (char)(*c - 'a' + 'A');
}
