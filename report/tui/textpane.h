/* A text that is wrapped to the width at hand, and scrolled. All zeros is an empty one. */
#pragma once

#include "report/tui/canvas.h"
#include "report/tui/list.h"

struct textpane_row {
	size_t start; /* in `text` */
	size_t length;
	int indent;
	bool heading;
};

struct textpane {
	struct buffer text; /* lines end in newlines; call textpane_wrap() after a change */
	VEC(struct textpane_row) rows;
	size_t top;
	size_t height;
};

void textpane_wrap(struct textpane *pane, const struct canvas *canvas, int width);
/* Draws from column x. A line that is not indented and has indented ones below is a heading. */
void textpane_draw(struct textpane *pane, struct canvas *canvas, int x, const char *highlight);
/* Returns false if the action is no vertical movement. */
bool textpane_move(struct textpane *pane, enum action action);
/* Scrolls to the next row that holds the text, going round. False if none does. */
bool textpane_find(struct textpane *pane, const char *text, bool backwards);
void textpane_deinit(struct textpane *pane);
