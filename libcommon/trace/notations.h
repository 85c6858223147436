/*
 * The ways in which the kernel writes an array of bytes: in hexadecimal, as a set of bits, as a
 * network address or as a UUID. Each function returns false if the array is too short or makes no
 * sense, and may then have appended a part.
 */
#pragma once

#include "libcommon/trace/line.h"
#include "libcommon/trace/value.h"

/* "01 ff" */
bool notation_put_bytes(struct line *line, const struct value *array, uint64_t count,
			const char *separator);
/* "{0x1,0xff}", from numbers of `size` bytes. */
bool notation_put_numbers(struct line *line, const struct value *array, uint64_t count,
			  uint64_t size);
/* "00000001,0000000f" */
bool notation_put_bitmask(struct line *line, const struct value *array, uint64_t bit_count);
/* As %p followed by the letters, such as "I6c". `width` is negative if there is none. */
bool notation_put_extension(struct line *line, const struct value *array, const char *letters,
			    int width);
