/*
 * One % conversion of a print fmt. None is ever handed to the C library. Where the kernel's printf
 * and perf differ only in style, this follows perf: a pointer is 0x1c or (nil), and %#x of 0 is 0.
 */
#pragma once

#include "libcommon/trace/line.h"
#include "libcommon/trace/value.h"

enum {
	AMOUNT_NONE = -1,
	AMOUNT_STAR = -2, /* an argument gives it */
	AMOUNT_MAX = 1 << 20,
};

struct conversion {
	char letter;	   /* one of "diuxXocsp" */
	char extension[8]; /* the letters after %p */
	uint8_t size;	   /* of an integer */
	bool pads_right;
	bool pads_with_zeros;
	bool has_prefix;
	char plus; /* what stands for the sign of a positive number, or 0 */
	int width;
	int precision;
};

/* Parses what follows a %. Returns where it ends, or NULL if the kernel has no such conversion. */
const char *conversion_parse(const char *text, uint8_t long_size, struct conversion *ret);
/* Whether it is a %p that prints what the pointer points to. */
bool conversion_shows_bytes(const struct conversion *conversion);
/* Stars must have been replaced. False, with nothing appended, if the value does not suit it. */
bool conversion_put(const struct conversion *conversion, const struct value *value,
		    struct line *line);
