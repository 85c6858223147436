/* Lines and fields of the kernel's text files, and of perf maps. The text may be hostile. */
#pragma once

#include "libcommon/base/cursor.h"

struct span {
	const char *text; /* borrowed, and not NUL-terminated */
	size_t len;
};

/* Takes the next line, without its LF or CRLF. False at the end; a line with no LF is left. */
static inline bool lines_next(struct cursor *in, struct cursor *ret_line)
{
	const uint8_t *start = in->data + in->pos;
	const uint8_t *newline = memchr(start, '\n', cursor_left(in));
	if (!newline)
		return false;
	const size_t len = (size_t)(newline - start);
	*ret_line = cursor_make(start, len - (len && newline[-1] == '\r'));
	in->pos += len + 1;
	return true;
}

static inline bool lines_is_blank(uint8_t byte)
{
	return byte == ' ' || byte == '\t';
}

/* Whether any of eight bytes is a space or below that. */
static inline bool lines_may_hold_blank(const char *text)
{
	const uint64_t ones = UINT64_MAX / 0xff;
	uint64_t bytes;
	memcpy(&bytes, text, sizeof(bytes));
	return (bytes - ones * (' ' + 1)) & ~bytes & ones * 0x80;
}

/* What is left of the line after any blanks. */
static inline struct span lines_rest(struct cursor *line)
{
	while (cursor_left(line) && lines_is_blank(line->data[line->pos]))
		line->pos++;
	return (struct span){ (const char *)line->data + line->pos, cursor_left(line) };
}

/* The next run of bytes between blanks; empty at the line's end. */
static inline struct span lines_word(struct cursor *line)
{
	struct span word = lines_rest(line);
	size_t len = 0;
	while (len + 8 <= word.len && !lines_may_hold_blank(word.text + len))
		len += 8;
	while (len < word.len && !lines_is_blank((uint8_t)word.text[len]))
		len++;
	line->pos += word.len = len;
	return word;
}

/* A number in base 10 or 16, the latter with or without 0x. No digits or too many fail the line. */
static inline uint64_t lines_number(struct cursor *line, uint32_t base)
{
	const struct span rest = lines_rest(line);
	if (base == 16 && rest.len > 2 && rest.text[0] == '0' && (rest.text[1] | 0x20) == 'x')
		line->pos += 2;
	const size_t start = line->pos;
	size_t end = start;
	uint64_t value = 0;
	bool overflow = false;
	for (; end < line->size; end++) {
		const uint32_t byte = line->data[end];
		const uint32_t letter = (byte | 0x20) - 'a';
		const uint32_t digit = byte - '0' < 10 ? byte - '0'
				       : letter < 6    ? letter + 10
						       : base;
		if (digit >= base)
			break;
		overflow |= __builtin_mul_overflow(value, base, &value);
		overflow |= __builtin_add_overflow(value, digit, &value);
	}
	line->pos = end;
	if (end == start || overflow)
		cursor_fail(line);
	return value;
}

/* Fails the line unless this byte comes next. */
static inline void lines_expect(struct cursor *line, char byte)
{
	if (cursor_u8(line) != (uint8_t)byte)
		cursor_fail(line);
}

static inline bool span_starts_with(struct span span, const char *prefix)
{
	return span.len >= strlen(prefix) && memcmp(span.text, prefix, strlen(prefix)) == 0;
}

static inline bool span_equals(struct span span, const char *text)
{
	return span.len == strlen(text) && span_starts_with(span, text);
}
