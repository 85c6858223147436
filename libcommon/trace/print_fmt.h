/*
 * The last line of a tracepoint's format: a format string and its arguments, in C. It is parsed
 * once into pieces, each of which is some text and the conversion after it.
 */
#pragma once

#include "libcommon/trace/conversion.h"
#include "libcommon/trace/evaluate.h"

struct piece {
	const char *before;
	struct conversion conversion;
	uint32_t width_node; /* for a star */
	uint32_t precision_node;
	uint32_t first_node; /* with `root`, the range of all its arguments' nodes */
	uint32_t root;
};

struct print_fmt {
	struct tree tree;
	VEC(struct piece) pieces;
	const char *ending; /* the text after the last piece; NULL if the line cannot be followed */
};

/* Fills in one that is all zeros, with its texts in the arena, and sets the members' `uses`. */
void print_fmt_parse(struct print_fmt *fmt, const char *text, struct members *members,
		     struct arena *arena);
void print_fmt_deinit(struct print_fmt *fmt);
/* The index of the member that the piece prints as it is, but for casts, or NO_ID. */
uint32_t print_fmt_shown_member(const struct print_fmt *fmt, const struct piece *piece);
/* Appends the piece's conversion. False, with nothing appended, if its value is unknown. */
bool piece_put(const struct piece *piece, struct evaluation *evaluation, struct line *line);
/* As trace_format_print(). */
bool print_fmt_put(const struct print_fmt *fmt, const struct members *members,
		   const struct field_values *values, struct buffer *out);
