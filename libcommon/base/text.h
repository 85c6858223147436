/* Text for people and from people: safe display of arbitrary bytes, sizes, numbers, near misses. */
#pragma once

#include "libcommon/base/buffer.h"

/* Decodes one valid UTF-8 sequence at the start of a C string. Returns its length, or 0. */
size_t text_decode_utf8(const char *text, uint32_t *code_point);
/* False for what a terminal acts on or hides: C0, DEL, C1, line separators and bidi controls. */
bool text_is_printable(uint32_t code_point);
/* Appends the text, with \xNN for each byte that is not printable UTF-8. */
void text_put_safe(struct buffer *out, const char *text);
/* Whether TERM says that the terminal takes no escape sequences. */
bool text_terminal_is_dumb(void);
/* Prints "PROGRAM: message" and a newline to stderr, made safe. For the programs' top level. */
PRINTF_LIKE(1, 2) void text_diagnose(const char *format, ...);

static inline bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix);
/* What follows the last slash. */
const char *text_basename(const char *path);

struct short_text {
	char text[32];
};

/* "512 B", "1.4 MB": units of 1000. */
struct short_text text_size(uint64_t bytes);
/* "1,234,567" */
struct short_text text_count(uint64_t count);

/* Each of these accepts the whole string or nothing. Decimal, or hexadecimal after 0x. */
MUST_USE bool text_parse_u64(const char *text, uint64_t *ret);
/* A number with an optional K, M or G (powers of 1024) and an optional B. */
MUST_USE bool text_parse_size(const char *text, uint64_t *ret_bytes);
/* Seconds, with an optional fraction and an optional unit: us, ms, s, m or h. */
MUST_USE bool text_parse_duration(const char *text, uint64_t *ret_ns);
/* Appends the numbers of a list such as "0-3,8", none of them above max. */
MUST_USE bool text_parse_ranges(const char *text, uint32_t max, u32_vec *out);

/* Finds the candidate nearest to a mistyped word. Start with { .wanted = word }. */
struct nearest {
	const char *wanted;
	const char *best; /* borrowed from the offer; NULL while nothing is near enough */
	size_t distance;
};

void text_offer_nearest(struct nearest *nearest, const char *candidate);
