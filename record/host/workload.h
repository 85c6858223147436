/* COMMAND: forked early, and held back until the events are ready. */
#pragma once

#include "libcommon/base/error.h"

enum {
	EXIT_KREC_FAILED = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127
};

/* All zeros is no command. */
struct workload {
	uint32_t pid; /* 0 once it has been reaped */
	char **argv;
	int socket;
	bool could_not_run;
	int exit_status; /* as a shell gives it */
};

/* Call it before starting threads or changing signals and limits, which it would inherit. */
MUST_USE struct error *workload_init(struct workload *workload, char **argv, bool stdout_to_stderr);
/* Lets it call exec. If that fails, exit_status is 126 or 127. */
MUST_USE struct error *workload_start(struct workload *workload);
/* Whether it has just been found to have ended. */
bool workload_reap(struct workload *workload);
/* Sends SIGTERM if it still runs. */
void workload_terminate(struct workload *workload);
/* Waits a moment for it to end, and then leaves it to itself. */
void workload_deinit(struct workload *workload);
