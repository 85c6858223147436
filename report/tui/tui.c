#include "report/tui/tui.h"

#include "report/tui/terminal.h"

enum {
	LIVE_WAIT_MS = 50,
	WAITS_TO_REPAINT = 6,
};

struct tui {
	struct browser *browser;
	struct terminal *terminal;
	struct canvas canvas;
	bool is_live;
	uint32_t waits_to_repaint;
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

/* For a live profile it also returns, as TERMINAL_IDLE, when there is a new picture. */
static enum terminal_event await_input(struct tui *tui, struct input *input)
{
	if (!tui->is_live)
		return terminal_read(tui->terminal, TERMINAL_FOREVER, input);
	for (;;) {
		const struct browser_news news = browser_advance(tui->browser);
		/* Whoever writes the recording prints over the picture as it ends. */
		tui->waits_to_repaint = news.has_status ? WAITS_TO_REPAINT : tui->waits_to_repaint;
		const bool repaints = tui->waits_to_repaint && !--tui->waits_to_repaint;
		const bool has_changed = news.has_profile || news.has_status || repaints;
		if (repaints)
			terminal_repaint(tui->terminal);
		const enum terminal_event event = terminal_read(
			tui->terminal, news.has_more || has_changed ? 0 : LIVE_WAIT_MS, input);
		if (event != TERMINAL_IDLE || has_changed)
			return event;
	}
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
		enum terminal_event event = await_input(tui, &input);
		for (; event == TERMINAL_INPUT; event = terminal_read(tui->terminal, 0, &input))
			if (!browser_handle(tui->browser, input))
				return;
		if (event == TERMINAL_CLOSED)
			return;
	}
}

struct error *tui_run(const struct browser_options *options, const char *annotate)
{
	struct tui tui = { .browser = browser_create(options), .is_live = options->live.advance };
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
