/*
 * krec's stderr, which only the broker holds. It shows the status line, and passes on the worker's
 * messages line by line, without anything that a terminal would act on.
 */
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/base/progress.h"
#include "record/broker/protocol.h"
#include "record/settings.h"

struct console {
	const struct settings *settings;
	int log_fd; /* the worker's stderr, which does not block; -1 once it has ended */
	struct buffer line;
	struct progress progress;
};

/* Takes over the descriptor, which may be -1. */
void console_init(struct console *console, const struct settings *settings, int log_fd);
/* Passes on what is left. */
void console_deinit(struct console *console);
/* Passes on what the worker has written so far. */
void console_relay(struct console *console);
void console_show_status(struct console *console, uint64_t elapsed_ns,
			 const struct run_status *status);
