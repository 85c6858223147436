/* What takes the keys away from a view for a while: a menu, a prompt, or a text to read. */
#pragma once

#include "report/tui/textpane.h"

enum dialog_kind {
	DIALOG_NONE,
	DIALOG_MENU,
	DIALOG_PROMPT,
	DIALOG_TEXT,
};

struct menu_item {
	char *label;
	char key; /* a shortcut, or 0 */
	struct command command;
};

/* All zeros is a closed one. */
struct dialog {
	enum dialog_kind kind;
	const char *title; /* static */
	VEC(struct menu_item) items;
	struct list list;
	struct textpane pane; /* the caller fills its text */
	struct buffer typed;
	enum action prompt_action;
	int first_row; /* of the screen, where its contents were last drawn */
};

/* Closes whatever was open. */
void dialog_open(struct dialog *dialog, enum dialog_kind kind, const char *title);
/* The action comes with the text once it is entered; a search's also at each change. */
void dialog_prompt(struct dialog *dialog, const char *title, enum action action);
PRINTF_LIKE(5, 6)
void dialog_add_item(struct dialog *dialog, char key, enum action action, uint32_t argument,
		     const char *format, ...);
/* Returns what the input asks for, often ACTION_NONE. Its text lasts until the next dialog. */
struct command dialog_handle(struct dialog *dialog, struct input input);
/* Draws over the whole screen's canvas. */
void dialog_draw(struct dialog *dialog, struct canvas *canvas);
void dialog_deinit(struct dialog *dialog);
