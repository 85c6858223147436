/* A browser on a canvas of 80x24, for tests that press keys and look at the picture. */
#pragma once

#include "report/cli/browse.h"
#include "tests/unit/small_kernel.h"
#include "tests/unit/unit.h"

#include <locale.h>
#include <regex.h>

/* Keys that have no character, for press(). */
#define ESC "\033"
#define UP "\020"
#define DOWN "\016"

struct screen {
	struct small_run run;
	struct browser *browser;
	struct canvas canvas;
	struct buffer text;
};

static inline void draw(struct screen *screen)
{
	canvas_reset(&screen->canvas, screen->canvas.width, screen->canvas.height);
	browser_draw(screen->browser, &screen->canvas);
}

static inline void open_file(struct screen *screen, const char *path, const char *options)
{
	ck_assert_ptr_nonnull(setlocale(LC_CTYPE, "C.UTF-8"));
	*screen = (struct screen){ .canvas = { 80, 24, .utf8 = true, .colors = true } };
	small_run_start(&screen->run, "%s %s", options, path);
	const struct browser_options browser_options = browse_options(&screen->run.invocation);
	screen->browser = browser_create(&browser_options);
	draw(screen);
}

static inline void close_screen(struct screen *screen)
{
	browser_destroy(screen->browser);
	canvas_deinit(&screen->canvas);
	buffer_deinit(&screen->text);
	small_run_finish(&screen->run);
}

#define AUTO_SCREEN CLEANUP(close_screen)

static inline void press(struct screen *screen, const char *keys)
{
	for (; *keys; keys++) {
		browser_handle(screen->browser, (struct input){ (uint8_t)*keys });
		draw(screen);
	}
}

static inline void drag(struct screen *screen, int from_x, int to_x, int y)
{
	browser_handle(screen->browser, (struct input){ PRESS_MOUSE, from_x, y });
	browser_handle(screen->browser, (struct input){ PRESS_MOUSE_RELEASE, to_x, y });
	draw(screen);
}

/* The picture, with runs of spaces as one, and "=>" before each row with a selected cell. */
static inline const char *picture(struct screen *screen)
{
	AUTO_BUFFER struct buffer raw = { 0 };
	for (int y = 0; y < screen->canvas.height; y++) {
		const struct canvas row = canvas_rows(&screen->canvas, y, 1);
		bool selected = false;
		for (int x = 0; x < row.width; x++)
			selected |= row.cells[x].selected;
		buffer_put_text(&raw, selected ? "=>" : "");
		canvas_put_text(&raw, &row);
	}
	screen->text.len = 0;
	for (const char *at = buffer_text(&raw); *at; at++)
		if (*at != ' ' || at[1] != ' ')
			buffer_put_u8(&screen->text, (uint8_t)*at);
	return buffer_text(&screen->text);
}

static inline bool shows(struct screen *screen, const char *pattern)
{
	regex_t regex;
	ck_assert_int_eq(regcomp(&regex, pattern, REG_EXTENDED | REG_NEWLINE | REG_NOSUB), 0);
	const bool found = regexec(&regex, picture(screen), 0, NULL, 0) == 0;
	regfree(&regex);
	return found;
}

#define assert_shows(screen, pattern) \
	ck_assert_msg(shows(screen, pattern), "no /%s/ in\n%s", pattern, picture(screen))
#define assert_hides(screen, pattern) \
	ck_assert_msg(!shows(screen, pattern), "/%s/ in\n%s", pattern, picture(screen))
