/* The mode that hands the loaded files to the TUI. */
#pragma once

#include "report/cli/session.h"
#include "report/tui/browser.h"

/* What the request asks of the browser. The session must be loaded, and outlive the result. */
struct browser_options browse_options(struct session *session);
MUST_USE struct error *browse_run(struct session *session);
