/* Input, the actions that it stands for, and the one table that ties them together. */
#pragma once

#include "libcommon/base/buffer.h"
#include "report/tui/view_list.h"

/* A key is a code point, or one of these. */
enum {
	PRESS_TAB = '\t',
	PRESS_ENTER = '\n',
	PRESS_ESCAPE = 0x1b,
	PRESS_BACKSPACE = 0x7f,
	PRESS_UP = 0x110000,
	PRESS_DOWN,
	PRESS_LEFT,
	PRESS_RIGHT,
	PRESS_PAGE_UP,
	PRESS_PAGE_DOWN,
	PRESS_HOME,
	PRESS_END,
	PRESS_BACKTAB,
	PRESS_F1,
	PRESS_WHEEL_UP,
	PRESS_WHEEL_DOWN,
	/* These two have a position. */
	PRESS_MOUSE,
	PRESS_MOUSE_RELEASE,
};

#define PRESS_CONTROL(letter) ((letter)&0x1f)

struct input {
	uint32_t key;
	int x;
	int y;
};

enum action {
	ACTION_NONE,
	ACTION_UP,
	ACTION_DOWN,
	ACTION_LEFT,
	ACTION_RIGHT,
	ACTION_PAGE_UP,
	ACTION_PAGE_DOWN,
	ACTION_HALF_UP,
	ACTION_HALF_DOWN,
	ACTION_WHEEL_UP,
	ACTION_WHEEL_DOWN,
	ACTION_FIRST,
	ACTION_LAST,

	ACTION_TOGGLE,
	ACTION_EXPAND,
	ACTION_EXPAND_ALL,
	ACTION_COLLAPSE_ALL,
	ACTION_HOTTEST,
	ACTION_FLIP,
	ACTION_ORDER,
	ACTION_SORT_MENU,
	ACTION_SORT_PRESET, /* argument: which */
	ACTION_SORT_TYPED,  /* text: the keys */
	ACTION_COUNTS,
	ACTION_ENTER,
	ACTION_MARK,
	ACTION_WAKER,
	ACTION_CLOCK,
	ACTION_NEXT_HOT,
	ACTION_PREVIOUS_HOT,
	ACTION_NEXT_SAMPLED,
	ACTION_PREVIOUS_SAMPLED,
	ACTION_SOURCE,
	ACTION_ONLY_HOT,
	ACTION_BYTES,
	ACTION_SYNTAX,
	ACTION_ADDRESSES,
	ACTION_ARROWS,
	ACTION_LEAVE,
	ACTION_SEARCH,
	ACTION_SEARCH_TYPED, /* text: what has been typed so far; argument: 1 once it is entered */
	ACTION_NEXT_MATCH,
	ACTION_PREVIOUS_MATCH,

	ACTION_MENU,
	ACTION_ANNOTATE,
	ACTION_WHOLE_NAME,
	ACTION_ZOOM_DSO,
	ACTION_FOCUS,
	ACTION_IGNORE,
	ACTION_FOCUS_TYPED, /* text: a pattern, or NULL to ask for one */
	ACTION_ZOOM_THREAD,
	ACTION_ZOOM_TID, /* argument: a thread, for these three */
	ACTION_ZOOM_PID,
	ACTION_ZOOM_COMM,
	ACTION_ZOOM_KERNEL,
	ACTION_ZOOM_USER,
	ACTION_ZOOM_IDLE,
	ACTION_ZOOM_TIME,
	ACTION_TIME_TYPED, /* text: FROM,TO */
	ACTION_ZOOM_VALUE,
	ACTION_ZOOM_WHERE, /* text: the expression for one value */
	ACTION_WHERE,
	ACTION_WHERE_TYPED, /* text: an expression */
	ACTION_WEIGHT_MENU,
	ACTION_WEIGHT, /* argument: an enum weight_kind; text: its field, from the profile */
	ACTION_STATS_MENU,
	ACTION_STATS, /* text: a field, from the profile; or NULL */
	ACTION_GROUP,
	ACTION_MEASURES,
	ACTION_LIFT_MENU,
	ACTION_LIFT, /* argument: an enum zoom_kind */
	ACTION_BACK,

	ACTION_VIEW, /* argument: an enum view_id */
	ACTION_NEXT_VIEW,
	ACTION_PREVIOUS_VIEW,
	ACTION_INFO,
	ACTION_NEXT_EVENT,
	ACTION_PREVIOUS_EVENT,
	ACTION_SAVE,
	ACTION_FREEZE,
	ACTION_SAVE_RECORDING,
	ACTION_MOUSE,
	ACTION_HELP,
	ACTION_QUIT,
	ACTION_COUNT,
};

struct command {
	enum action action;
	uint32_t argument;
	const char *text; /* borrowed for the call */
};

struct binding {
	uint32_t keys[3];
	enum action action;
	uint32_t views;	  /* a bit for each enum view_id */
	const char *hint; /* a word for the footer, or NULL */
	const char *help;
};

/* In the order of the footer, and ended by a row without keys. The first match counts. */
extern const struct binding bindings[];

/* What a key does in a view. Once `vi` is set, k moves up rather than zooming to the kernel. */
struct command keys_look_up(uint32_t key, enum view_id view, bool vi);
/* Likewise for menus and text windows, where keys only move, choose and close. */
enum action keys_look_up_movement(uint32_t key);
/* Appends the names of up to `max` keys that now lead to the binding. */
void keys_put_names(struct buffer *out, const struct binding *binding, enum view_id view, bool vi,
		    size_t max);
/* Appends the help: the view's own keys, then those of every view. */
void keys_put_help(struct buffer *out, enum view_id view, const char *title, bool vi);
