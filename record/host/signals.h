/* The signals that steer a recording. There is one set of them for the process. */
#pragma once

#include "libcommon/base/error.h"

/*
 * SIGINT, SIGTERM and SIGHUP ask for the end; the third of them ends krec at once, for when the
 * output is stuck. SIGPIPE and SIGXFSZ become write errors.
 */
MUST_USE struct error *signals_install(void);
/* Passes SIGCONT on to that child, which Ctrl-Z stops too. Give it 0 before reaping the child. */
void signals_continue_with(uint32_t pid);
/* Readable after a request to end, SIGUSR2 or SIGCHLD, until signals_take() is called. */
int signals_fd(void);

/* Makes signals_fd() readable, also for the worker. Safe for any thread. */
void signals_wake(void);

struct signals {
	bool stop;
	bool dump; /* SIGUSR2 came since the last call */
};

struct signals signals_take(void);
