#include "report/tui/tui.h"

#include "report/tui/terminal.h"

struct tui {
	struct browser *browser;
	struct terminal *terminal;
	struct canvas canvas;
};

/* On a canvas of its own, for the delay may come in the middle of a picture. */
static void show_delay(void *context)
{
	struct tui *tui = context;
	CLEANUP(canvas_deinit) struct canvas canvas = { 0 };
	terminal_prepare(tui->terminal, &canvas);
	browser_draw_delay(tui->browser, &canvas);
	terminal_show(tui->terminal, &canvas, canvas.height - 1);
}

/* Input that is waiting comes before the next picture, so that a held key never lags. */
static void converse(struct tui *tui)
{
	for (;;) {
		terminal_set_mouse(tui->terminal, browser_wants_mouse(tui->browser));
		terminal_prepare(tui->terminal, &tui->canvas);
		browser_draw(tui->browser, &tui->canvas);
		terminal_show(tui->terminal, &tui->canvas, 0);
		struct input input;
		enum terminal_event event = terminal_read(tui->terminal, true, &input);
		for (; event == TERMINAL_INPUT; event = terminal_read(tui->terminal, false, &input))
			if (!browser_handle(tui->browser, input))
				return;
		if (event == TERMINAL_CLOSED)
			return;
	}
}

struct error *tui_run(const struct browser_options *options, const char *annotate)
{
	struct tui tui = { .browser = browser_create(options) };
	struct error *error = annotate ? browser_annotate_name(tui.browser, annotate) : NULL;
	if (!error)
		error = terminal_open(options->no_color, &tui.terminal);
	if (!error) {
		browser_on_delay(tui.browser, show_delay, &tui);
		converse(&tui);
		terminal_close(tui.terminal);
	}
	canvas_deinit(&tui.canvas);
	browser_destroy(tui.browser);
	return error;
}
