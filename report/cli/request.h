/* What krep's command line asks for. */
#pragma once

#include "report/output/views.h"
#include "report/pack/redact.h"
#include "report/replay/replay.h"

enum mode {
	MODE_REPORT,
	MODE_TUI, /* it shows `symbol` or `base` if there is one */
	MODE_TOP, /* likewise */
	MODE_ANNOTATE,
	MODE_DIFF,
	MODE_SCRIPT,
	MODE_WAITS,
	MODE_WAITS_DIFF,
	MODE_PROCESSES,
	MODE_INFO,
	MODE_SUMMARY,
	MODE_VERIFY,
	MODE_AUDIT,
	MODE_EXPORT,
	MODE_PACK,
	MODE_HELP,
	MODE_VERSION,
	MODE_COUNT,
};

enum text_format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_CSV,
	TEXT_FORMAT_COUNT,
};

enum color_choice {
	COLOR_AUTO,
	COLOR_ALWAYS,
	COLOR_NEVER,
};

/* Strings are borrowed from argv or live in `arena`. */
struct request {
	enum mode mode;
	enum text_format format;
	bool file_is_default;
	path_vec files;	     /* at least one; a folder has given way to its recordings */
	path_vec base_files; /* likewise of `base` */
	const char *base;    /* --diff */
	const char *symbol;  /* --annotate */
	const struct exporter *exporter;
	const char *output_path; /* NULL for standard output */

	struct filter filter; /* without its event and its time */
	const char *event;
	const char *time;
	bool starts_at_waits; /* in the TUI */
	bool weight_given;
	bool lists_branches;
	bool shows_header;
	bool follows; /* --top */
	uint64_t window_ns;
	uint32_t max_stack;	  /* or 0 */
	struct view_options view; /* without `color` and `utf8` */
	struct replay_options replay;

	bool show_bytes; /* of instructions */

	unsigned redactions; /* enum redaction */
	bool with_source;
	uint64_t max_size; /* or 0 */

	enum color_choice color;
	bool no_pager;
	bool quiet;

	name_list debug_dirs;
	name_list source_dirs;
	struct arena arena;
};

/* `interactive` makes the TUI the default. Deinit the request even after an error. */
MUST_USE struct error *request_parse(struct request *request, int argc, char **argv,
				     bool interactive);
void request_deinit(struct request *request);
void request_print_help(FILE *out);
