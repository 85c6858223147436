/* Text for people: safe display of arbitrary bytes, paths, sizes and counts. */
#pragma once

#include "libcommon/base/buffer.h"

/* Decodes one valid UTF-8 sequence at the start of a C string. Returns its length, or 0. */
size_t text_decode_utf8(const char *text, uint32_t *code_point);
/* False for what a terminal acts on or hides: C0, DEL, C1, line separators and bidi controls. */
bool text_is_printable(uint32_t code_point);
/* Appends the text, with \xNN for each byte that is not printable UTF-8. */
void text_put_safe(struct buffer *out, const char *text);
/* Appends a word of a command line as a shell would take it back, after a space unless it is first.
 */
void text_put_shell_word(struct buffer *out, const char *word);
/* Whether TERM says that the terminal takes no escape sequences. */
bool text_terminal_is_dumb(void);
/* Prints "PROGRAM: message" and a newline to stderr, made safe. For the programs' top level. */
PRINTF_LIKE(1, 2) void text_diagnose(const char *format, ...);

static inline bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix);
/* `prefixes` has a space between each two. */
bool text_starts_with_any(const char *text, const char *prefixes);
/* What follows the last slash. */
const char *text_basename(const char *path);

/* The length of a mapping's path without the mark that the kernel puts after a deleted file's. */
size_t text_undeleted_length(const char *path);

struct short_text {
	char text[32];
};

/* "512 B", "1.4 MB": units of 1000. */
struct short_text text_size(uint64_t bytes);
/* "1,234,567" */
struct short_text text_count(uint64_t count);
/* "12 us", "40.1 ms", "2.35 s" */
struct short_text text_duration(uint64_t ns);

/* A noun's ending after that count. */
static inline const char *text_plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}
