/*
 * The C types that a tracepoint's format names, in its fields' declarations and in casts. A format
 * holds no typedefs, so the kernel's common ones are listed here.
 */
#pragma once

#include "libcommon/base/compiler.h"

struct c_type {
	uint8_t size; /* in bytes, or 0 if it is not known; a pointer's is that of its target */
	bool is_signed;
	bool is_pointer;
	bool is_bool;
	bool is_char; /* plain char, which is what holds text */
};

/* What a declaration such as "const unsigned long *" stands for. */
struct c_type c_type_parse(const char *text, size_t length, uint8_t long_size);
/* Whether the word is a keyword or a typedef that is known to begin a type. */
bool c_type_starts_with(const char *word, size_t length);

static inline bool c_is_word_char(char c)
{
	return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
	       c == '_';
}

/* What a digit of any base up to 16 stands for; 16 for another character. */
static inline unsigned c_digit_value(char c)
{
	if (c >= '0' && c <= '9')
		return (unsigned)(c - '0');
	return (c | 32) >= 'a' && (c | 32) <= 'f' ? (unsigned)((c | 32) - 'a' + 10) : 16;
}

/* Whether a list of words, with one space between them, has this one. */
bool c_word_is_among(const char *word, size_t length, const char *list);

/* The low `size` bytes of the number, extended to 64 bits. `size` is from 1 to 8. */
static inline uint64_t c_narrow(uint64_t bits, size_t size, bool is_signed)
{
	const uint64_t sign = UINT64_C(1) << ((8 * size - 1) & 63);
	bits &= sign | (sign - 1);
	return is_signed ? (bits ^ sign) - sign : bits;
}
