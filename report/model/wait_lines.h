/* The table of waits in words, as lines for --waits and for the TUI alike. */
#pragma once

#include "report/model/wait_causes.h"

enum wait_line_kind {
	WAIT_LINE_BLANK,
	WAIT_LINE_TITLE,  /* of a section, or of its columns */
	WAIT_LINE_ROW,	  /* a place, or a single wait */
	WAIT_LINE_DETAIL, /* a path, or a waker */
	WAIT_LINE_CAUSE,
};

struct wait_line {
	enum wait_line_kind kind;
	char *text;	 /* any bytes but NUL */
	uint32_t sample; /* a wait or a sample of CPU time that the line is about, or NO_ID */
};

typedef VEC(struct wait_line) wait_line_vec;

struct wait_line_limits {
	size_t width; /* call paths go on in a further line past this */
	size_t rows;  /* at most, of those that are not idle */
	size_t idle_rows;
};

void wait_lines_make(wait_line_vec *lines, struct wait_table *table,
		     struct wait_line_limits limits);
/* Parts of that, with no line broken: what stands beneath a row, and the longest single waits. */
void wait_lines_explain(wait_line_vec *lines, struct wait_table *table, const struct wait_row *row);
void wait_lines_list_longest(wait_line_vec *lines, struct wait_table *table);
void wait_lines_deinit(wait_line_vec *lines);

/* Appends words such as "sleeping in lookup (futex_wait) on table_lock; woken by compactor 12". */
void wait_lines_put_wait(struct buffer *out, const struct lives *lives, uint32_t sample);
/* Likewise "worker (4 threads) sleeping in lookup (futex_wait) on table_lock". */
void wait_lines_put_row(struct buffer *out, const struct profile *profile,
			const struct wait_row *row);
/* Likewise " 96% ended by compactor in unlock < compact". False if there is nothing to say. */
bool wait_lines_put_main_waker(struct buffer *out, struct wait_table *table,
			       const struct wait_row *row);
