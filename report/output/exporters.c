/* The table of formats for --export. */
#include "report/output/views.h"

const struct exporter exporter_table[] = {
	{ "folded", folded_write, .takes_base = true, .counts_samples = true,
	  .shows_only_names = true },
	{ "svg", svg_write, .takes_base = true, .shows_only_names = true },
	{ "html", html_write, .takes_base = true, .needs_lines = true, .shows_waits = true },
	{ "pprof", pprof_write, .needs_lines = true, .is_binary = true },
	{ "firefox", firefox_write, .counts_samples = true, .needs_lines = true },
	{ "perfetto", perfetto_write, .is_binary = true, .shows_threads = true },
	{ 0 },
};
