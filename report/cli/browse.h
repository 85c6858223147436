/* The mode that hands the loaded files to the TUI. */
#pragma once

#include "report/cli/invocation.h"
#include "report/tui/browser.h"

/* What the request asks of the browser. The invocation must be loaded, and outlive the result. */
struct browser_options browse_options(struct invocation *invocation);
MUST_USE struct error *browse_run(struct invocation *invocation);
