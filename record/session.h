/*
 * One run of krec. It forks COMMAND, opens the events, and then splits in two: this process stays
 * as the broker, and its child becomes the worker.
 */
#pragma once

#include "record/worker.h"

/* `work` is the worker's whole life, and returns its exit status. This returns krec's. */
int session_run(const struct settings *settings, int (*work)(const struct worker_input *input));
