/* krep --top: the browser on the last seconds of a recording that is still being written. */
#pragma once

#include "report/cli/invocation.h"

MUST_USE struct error *top_run(struct invocation *invocation);
