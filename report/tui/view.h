/* What the browser and its views share. A new view is one file, and a row in view_list.h. */
#pragma once

#include "report/tui/browser.h"
#include "report/tui/callpath.h"
#include "report/tui/dialog.h"
#include "report/tui/paint.h"
#include "report/tui/zooms.h"

/* What the cursor is on. */
struct focus {
	uint32_t function;     /* or NO_ID */
	uint32_t object;       /* or NO_ID */
	uint32_t event;	       /* that shows the function best, or NO_ID for the current one */
	const char *name;      /* of the function, or of what is inlined in it; or NULL */
	const char *place_key; /* the sort key that ties it to a thread or a CPU, or NULL */
	struct place place;
	const struct table *table; /* in which the place stands for a row, or NULL */
};

/* A view's state starts as zeros. Hooks that a view has no use for are NULL. */
struct view {
	const char *title;
	size_t state_size;
	bool fills_width;    /* its picture is as wide as the screen, however little it holds */
	bool search_filters; /* / narrows the shared filter, rather than looking through the view */
	/* Builds what it shows from the selection. The hooks from `draw` on come only after it. */
	void (*load)(struct browser *browser, void *state);
	/* The selection is about to change: drops all that, and remembers the place. */
	void (*unload)(void *state);
	/* After `unload`: makes what it remembers of that profile fit the browser's new one. */
	void (*renew)(struct browser *browser, void *state, const struct profile *old);
	void (*deinit)(void *state);
	/* The canvas's last row is for details on what the cursor is on. */
	void (*draw)(struct browser *browser, void *state, struct canvas *canvas);
	/* Returns false to leave the command to the browser. */
	bool (*act)(struct browser *browser, void *state, struct command command);
	/* The position is on the view's own canvas. */
	void (*click)(struct browser *browser, void *state, struct input input);
	void (*focus)(struct browser *browser, void *state, struct focus *ret);
	/* What it shows, if that is not the browser's selection. */
	const struct selection *(*selection)(const void *state);
	/* How many rows it takes to show everything. */
	size_t (*rows)(struct browser *browser, void *state);
};

#define VIEW_DECLARATION(id, name) extern const struct view view_##name;
EACH_VIEW(VIEW_DECLARATION)
extern const struct view *const views[VIEW_COUNT];

/* A part of the header or footer that can be clicked. */
struct button {
	int y;
	int from;
	int to;
	struct command command;
};

enum {
	HEADER_ROWS = 2,
	FOOTER_ROWS = 1,
};

struct browser {
	struct browser_options options;
	const struct profile *profile;
	struct zooms zooms;
	struct selection *selection; /* follows the zooms, as late as possible */
	struct buffer faults;	     /* of the recording */
	struct buffer base_faults;
	uint32_t wait_event; /* or NO_ID */
	bool has_states;

	enum view_id view;
	enum view_id origin; /* the view before it */
	void *states[VIEW_COUNT];
	bool loaded[VIEW_COUNT];

	/* As the user chose them. The options hold what the event has of them. */
	struct sort_keys chosen_keys;
	const char *chosen_stats;
	struct buffer refused_where; /* to offer for correction */

	struct arena arena; /* for the keys of fields */
	struct dialog dialog;
	struct buffer message; /* in the footer until the next key */
	struct buffer search;
	VEC(struct button) buttons;
	struct canvas screen; /* the last picture's size and abilities, without cells */
	bool vi;
	bool mouse_released;
	bool has_lines;
	bool done;
	bool is_frozen;
	bool is_renewing; /* views that are loaded now keep what they can, and say nothing */
	uint64_t renewals;
	struct buffer status; /* of a live profile */
	void (*redraw)(void *context);
	void *redraw_context;
};

/* Makes the selection, and sets what else follows from the profile. */
void browser_describe_profile(struct browser *browser);
/* Loads the current view if it has to, and returns its state. */
void *browser_view_state(struct browser *browser);
/* Has the view loaded again before its next use. */
void browser_unload(struct browser *browser, enum view_id view);
void browser_show(struct browser *browser, enum view_id view);
bool browser_has_view(const struct browser *browser, enum view_id view);
/* What the current view shows. */
const struct selection *browser_shown_selection(struct browser *browser);
struct focus browser_focus(struct browser *browser);
/* Offers the command to the current view, then to commands_perform(). */
void browser_perform(struct browser *browser, struct command command);
PRINTF_LIKE(2, 3) void browser_say(struct browser *browser, const char *format, ...);
/* Shows the error in a window, and frees it. */
void browser_complain(struct browser *browser, const char *title, struct error *error);
/* Says what is about to take long. */
void browser_announce(struct browser *browser, const char *what);
/* Call before using inlined frames or source lines. */
void browser_need_lines(struct browser *browser);
/* Whether the command asks to go to a match of the search, and there is a text to search for. */
bool browser_seeks(const struct browser *browser, struct command command);
/* Where such a command leads in a tree, or NO_ID. It tells the user how the search went. */
uint32_t browser_seek_node(struct browser *browser, struct command command, struct calltree *tree,
			   struct call_matches *matches);

/* Does what is the same in every view. */
void commands_perform(struct browser *browser, struct command command);
void chrome_draw_header(struct browser *browser, struct canvas *canvas);
void chrome_draw_footer(struct browser *browser, struct canvas *canvas);
/* Shows that annotation, or changes nothing. */
MUST_USE struct error *view_annotation_open(struct browser *browser, const struct subject *subject);
/* Shows the timeline with its cursor on a wait or on a sample of CPU time. Esc comes back. */
void view_timeline_open(struct browser *browser, uint32_t sample);
/* Sets the focus to the place where that sample waits or runs. */
void focus_on_sample(struct focus *focus, const struct profile *profile, uint32_t sample);

static inline void focus_on_function(struct focus *focus, const struct profile *profile,
				     uint32_t function, const char *name)
{
	focus->function = function;
	focus->object = function == NO_ID ? NO_ID : profile->functions.data[function].object;
	focus->name = name;
}
