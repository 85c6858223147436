/* What every text view and exporter is given, and how it writes. */
#pragma once

#include "libcommon/base/buffer.h"
#include "report/annotate/annotation.h"
#include "report/model/measures.h"
#include "report/model/table.h"

#include <stdio.h>

/* The names are perf's: they say what a graph starts from. */
enum graph_kind {
	GRAPH_NONE,
	GRAPH_CALLEE, /* from a function up to its callers */
	GRAPH_CALLER, /* from callers down */
};

enum graph_shape {
	SHAPE_TREE,
	SHAPE_FRACTAL, /* a branch's share is of its parent */
	SHAPE_FLAT,    /* each path on its own, with a line for each frame */
	SHAPE_FOLDED,  /* each path on one line */
};

enum graph_figure {
	FIGURE_PERCENT,
	FIGURE_PERIOD,
	FIGURE_COUNT,
};

/* Bits: the parts of a sample's line in --script. */
enum script_column {
	SCRIPT_COMM = 1 << 0,
	SCRIPT_PID = 1 << 1,
	SCRIPT_TID = 1 << 2,
	SCRIPT_CPU = 1 << 3,
	SCRIPT_TIME = 1 << 4,
	SCRIPT_PERIOD = 1 << 5,
	SCRIPT_EVENT = 1 << 6,
	SCRIPT_FIELDS = 1 << 7,
	SCRIPT_IP = 1 << 8,
	SCRIPT_SYM = 1 << 9,
	SCRIPT_SYMOFF = 1 << 10,
	SCRIPT_DSO = 1 << 11,
	SCRIPT_SRCLINE = 1 << 12,
	SCRIPT_USUAL = SCRIPT_SRCLINE - 1 - SCRIPT_PID,
};

struct view_options {
	struct sort_keys keys;
	enum cost_kind order; /* COST_TOTAL for --children */
	enum graph_kind graph;
	enum graph_shape shape;
	enum graph_figure figure;
	uint32_t script_columns; /* enum script_column; 0 for the usual ones */
	bool shows_ns;
	uint32_t width;	      /* of a line, or 0 if that is unknown */
	uint32_t max_rows;    /* or 0 */
	double percent_limit; /* for rows */
	double graph_limit;   /* for branches, in percent; negative to keep graphs short */
	bool show_samples;
	bool show_period;
	bool show_seconds; /* where the weights are times */
	struct measure_options measures;
	bool each_event; /* a table for each event, not just the selection's */
	struct annotation_options annotation;
	bool color;
	bool utf8;
};

struct output {
	FILE *file;	    /* NULL if all text is to stay */
	struct buffer text; /* not yet written */
	int errnum;	    /* of the write that failed */
	struct view_options options;
	struct selection *selection; /* a view may refilter it */
	struct selection *base;	     /* for a diff, else NULL */
	struct catalog *catalog;     /* of the selection's profile; may be NULL */
};

/* Writes out `text`. False once the file has failed, when there is no point in going on. */
bool output_flush(struct output *output);

/* For loops: writes only once a good amount has gathered. */
static inline bool output_drain(struct output *output)
{
	return output->text.len < 64 * KIB || !output->file || output_flush(output);
}

/* The columns that text should keep within. */
static inline size_t output_line_width(const struct output *output)
{
	return output->options.width ? MAX(output->options.width, 40U) : 100;
}

/* How many of so many rows --max-rows lets through. */
static inline size_t output_row_count(const struct output *output, size_t count)
{
	return output->options.max_rows ? MIN(count, (size_t)output->options.max_rows) : count;
}

/* Ends a text table of which --max-rows has left out so many rows, if any. */
void output_put_more_rows(struct output *output, size_t count);
/* Appends an SGR sequence such as "31" if there is to be colour. */
void output_style(struct output *output, const char *sgr);
/* Appends the columns that `text` lacks of `width`. The text must be safe already. */
void output_pad(struct output *output, const char *text, size_t width);
/* The columns that safe text takes. */
size_t output_width(const char *text);
/* Whether the fields that the options and the filter name suit the event, or any for NO_ID. */
MUST_USE struct error *output_check_fields(const struct view_options *options,
					   const struct filter *filter,
					   const struct profile *profile, uint32_t event);
/* Both append nothing unless the event's counts were scaled up. */
void output_put_scaling(struct buffer *out, const struct profile *profile, uint32_t event);
void output_put_json_scaling(struct buffer *out, const struct profile *profile, uint32_t event);
/* The selection's event, or a blank one if the profile has no events. */
struct profile_event output_event(const struct selection *selection);
const char *output_event_name(const struct selection *selection);

struct weight_text {
	char text[48];
};

/* A weight in the selection's unit: "1.25 s", "310 ms", "1,234 samples" or "1,234 events". */
struct weight_text output_weight(const struct selection *selection, uint64_t weight);
struct weight_text output_duration(uint64_t ns);
