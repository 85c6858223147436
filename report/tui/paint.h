/* How every view draws costs and kinds of code. */
#pragma once

#include "report/model/calltree.h"
#include "report/tui/shorten.h"

enum code_kind {
	CODE_USER,
	CODE_KERNEL,
	CODE_MODULE, /* and BPF programs and trampolines */
	CODE_JIT,
	CODE_NONE,
};

enum {
	PERCENT_WIDTH = 8
};

/* Accepts NO_ID. */
enum code_kind paint_kind_of_function(const struct profile *profile, uint32_t function);
enum style paint_name_style(enum code_kind kind);
enum style paint_heat(double percent);
/* PERCENT_WIDTH columns in the colour of its heat, blank for no samples. */
void paint_percent(struct pen *pen, struct cost part, uint64_t whole);
/* A column's title, at the right of `width` columns, of which it leaves the first `gap` blank. */
void paint_title(struct pen *pen, const char *title, int width, int gap);
/* A bar that fills `width` columns at 100%. */
void paint_bar(struct pen *pen, double percent, int width);
/* Appends "1,234 samples". */
void paint_put_samples(struct buffer *out, uint64_t samples);
/* Appends " (12.5 ms)" if they are, and the cost has samples. */
void paint_put_time(struct buffer *out, const struct selection *selection, struct cost cost);
/* The name of the function's object; "" for NO_ID. */
const char *paint_object_name(const struct profile *profile, uint32_t function);
/* Writes that name in the colour of its kind. */
void paint_object(struct pen *pen, const struct profile *profile, uint32_t function, int width);
/* A canvas's last row: a name, shortened so that what is said about it fits. */
void paint_detail(struct canvas *canvas, const char *name, const char *facts);
/* Says in the middle of a view why there is nothing in it. */
void paint_empty(struct canvas *canvas, const struct selection *selection);
