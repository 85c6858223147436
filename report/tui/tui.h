/* krep --tui: the browser on a terminal. */
#pragma once

#include "report/tui/browser.h"

/* Returns when the user quits. `annotate` names a function to start with, or is NULL. */
MUST_USE struct error *tui_run(const struct browser_options *options, const char *annotate);
