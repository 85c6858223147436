/* The views. Each appends to the output; the caller flushes what is left. */
#pragma once

#include "report/output/output.h"

typedef void view_fn(struct output *output);

view_fn table_text_write, table_json_write, table_csv_write;
view_fn diff_text_write, diff_json_write, diff_csv_write;
view_fn script_text_write, script_json_write;
view_fn info_text_write, info_json_write, summary_text_write;
view_fn waits_text_write, waits_json_write, waits_diff_text_write, waits_diff_json_write;
view_fn processes_text_write, processes_json_write;
view_fn folded_write, svg_write, html_write, pprof_write, firefox_write, perfetto_write;

struct exporter {
	const char *name;
	view_fn *write;
	bool takes_base;     /* it can show a diff */
	bool counts_samples; /* unless the user or the event asks for periods */
	bool needs_lines;    /* even without inlined frames */
	bool is_binary;
	bool shows_only_names; /* of frames, and no address or code */
	bool shows_waits;
	bool shows_threads; /* over time, with all events */
};

/* Ended by one without a name. */
extern const struct exporter exporter_table[];
