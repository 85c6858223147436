/* What each of krep's modes does. A new mode is an option, a function and a row of this table. */
#pragma once

#include "report/cli/invocation.h"

struct mode_spec {
	struct error *(*run)(struct invocation *invocation);
	view_fn *views[TEXT_FORMAT_COUNT]; /* for a mode that prints one; NULL for a format it lacks
					    */
	bool can_browse;		   /* the TUI can show it too */
	bool has_json;			   /* without being a view */
};

extern const struct mode_spec mode_table[MODE_COUNT];
