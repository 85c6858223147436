#include "record/broker/console.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/file.h"
#include "libcommon/base/text.h"

#include <unistd.h>

/* All that a pipe holds. */
#define MAX_LINE_SIZE (64 * KIB)

void console_init(struct console *console, const struct settings *settings, int log_fd)
{
	*console = (struct console){ .settings = settings, .log_fd = log_fd };
	/* Whoever reads the pipe may be drawing on the same terminal. */
	progress_init(&console->progress,
		      !settings->quiet && !settings_output_is_stdout(settings->output));
}

static void print_line(struct console *console)
{
	AUTO_BUFFER struct buffer safe = { 0 };
	text_put_safe(&safe, buffer_text(&console->line));
	progress_clear(&console->progress);
	fprintf(stderr, "%s\n", buffer_text(&safe));
	console->line.len = 0;
}

void console_relay(struct console *console)
{
	uint8_t bytes[MAX_LINE_SIZE];
	const ssize_t got = console->log_fd < 0 ? 0 : read(console->log_fd, bytes, sizeof(bytes));
	if (!got)
		file_close(&console->log_fd);
	for (ssize_t i = 0; i < got; i++) {
		if (bytes[i] != '\n')
			buffer_put_u8(&console->line, bytes[i]);
		if (bytes[i] == '\n' || console->line.len >= MAX_LINE_SIZE)
			print_line(console);
	}
}

void console_deinit(struct console *console)
{
	console_relay(console);
	if (console->line.len)
		print_line(console);
	progress_clear(&console->progress);
	buffer_deinit(&console->line);
	file_close(&console->log_fd);
}

void console_show_status(struct console *console, uint64_t elapsed_ns,
			 const struct run_status *status)
{
	progress_update(&console->progress,
			"krec: %.1f s, %s samples, %s lost, %s; Ctrl-C finishes",
			(double)elapsed_ns / NS_PER_S, text_count(status->samples).text,
			text_count(status->lost).text,
			console->settings->last_ns ? "SIGUSR2 writes a file"
						   : text_size(status->file_size).text);
}
