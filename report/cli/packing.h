/* --pack: one file of all the recordings, wrapped as its name says and within --max-size. */
#pragma once

#include "report/cli/invocation.h"

MUST_USE struct error *packing_run(struct invocation *invocation);
