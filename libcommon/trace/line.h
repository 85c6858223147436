/* Text that is put together in a fixed room, so that no format can make more than that. */
#pragma once

#include "libcommon/base/compiler.h"

#include <string.h>

enum {
	LINE_ROOM = 16384
};

struct line {
	size_t len;
	bool overflowed; /* something was left out, so the text is of no use */
	char text[LINE_ROOM];
};

/* Cheaper than an initializer, which would clear the text. */
static inline void line_init(struct line *line)
{
	line->len = 0;
	line->overflowed = false;
}

void line_put(struct line *line, const char *text, size_t length);
void line_repeat(struct line *line, char c, size_t count);
/* In base 8, 10 or 16, with small letters, and with zeros before it up to `min_digits`. */
void line_put_number(struct line *line, uint64_t number, unsigned base, size_t min_digits);
/* With "0x" before it. */
void line_put_hex(struct line *line, uint64_t number);
/* Turns the letters from `start` on into capitals. */
void line_capitalize(struct line *line, size_t start);
/* Puts `count` of the character at `start`, and moves what was there after them. */
void line_insert(struct line *line, size_t start, char c, size_t count);

static inline void line_put_text(struct line *line, const char *text)
{
	line_put(line, text, strlen(text));
}

static inline void line_put_char(struct line *line, char c)
{
	line_put(line, &c, 1);
}
