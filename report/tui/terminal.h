/* The only part that knows curses: it shows canvases and reads input. There can be only one. */
#pragma once

#include "libcommon/base/error.h"
#include "report/tui/canvas.h"
#include "report/tui/keys.h"

struct terminal;

enum terminal_event {
	TERMINAL_INPUT,
	TERMINAL_IDLE,
	TERMINAL_STALE, /* the screen must be drawn again */
	TERMINAL_CLOSED,
};

/* Says why there can be no TUI here, without touching the terminal. */
MUST_USE struct error *terminal_check(void);
/* The terminal is put back by terminal_close(), and also on exit() and on fatal signals. */
MUST_USE struct error *terminal_open(bool no_color, struct terminal **ret);
void terminal_close(struct terminal *terminal);

/* Blanks the canvas, and gives it the terminal's size and abilities. */
void terminal_prepare(const struct terminal *terminal, struct canvas *canvas);
/* Shows the canvas's rows from `first_row` on. */
void terminal_show(struct terminal *terminal, const struct canvas *canvas, int first_row);
void terminal_set_mouse(struct terminal *terminal, bool wanted);
/* Has the next picture drawn whole, over whatever others have printed. */
void terminal_repaint(struct terminal *terminal);

enum {
	TERMINAL_FOREVER = -1
};

enum terminal_event terminal_read(struct terminal *terminal, int wait_ms, struct input *ret);
