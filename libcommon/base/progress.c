#include "libcommon/base/progress.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/text.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define INTERVAL_NS (100 * NS_PER_MS)

void progress_init(struct progress *progress, bool wanted)
{
	*progress = (struct progress){
		.enabled = wanted && isatty(STDERR_FILENO) && !text_terminal_is_dumb(),
		.next_ns = clock_now_ns() + INTERVAL_NS,
	};
}

void progress_update(struct progress *progress, const char *format, ...)
{
	if (!progress || !progress->enabled || clock_now_ns() < progress->next_ns)
		return;
	progress->next_ns = clock_now_ns() + INTERVAL_NS;
	/* A background job must not scribble over the prompt. */
	const pid_t foreground = tcgetpgrp(STDERR_FILENO);
	if (foreground > 0 && foreground != getpgrp())
		return;
	va_list args;
	va_start(args, format);
	AUTO_FREE char *message = xvasprintf(format, args);
	va_end(args);
	AUTO_BUFFER struct buffer line = { 0 };
	text_put_safe(&line, message);
	struct winsize size = { 0 };
	const size_t width =
		ioctl(STDERR_FILENO, TIOCGWINSZ, &size) || !size.ws_col ? 80 : size.ws_col;
	if (line.len >= width) {
		line.len = width - 1;
		while (line.len && (line.data[line.len] & 0xc0) == 0x80)
			line.len--;
	}
	/* Back at the line's start, so that another program's output overwrites ours. */
	fprintf(stderr, "\r%s\033[K\r", buffer_text(&line));
	progress->shown = true;
}

void progress_clear(struct progress *progress)
{
	if (!progress || !progress->shown)
		return;
	fputs("\r\033[K", stderr);
	progress->shown = false;
}
