/* The terminal browser without its terminal: input goes in, and pictures come out. */
#pragma once

#include "report/annotate/annotation.h"
#include "report/model/calltree.h"
#include "report/model/measures.h"
#include "report/tui/canvas.h"
#include "report/tui/keys.h"

struct browser;

/* For a profile that is replaced as time goes on. */
struct browser_live {
	/*
	 * Called many times a second. It may call browser_renew(), and appends a few words on its
	 * state. Returns whether it should be called again at once.
	 */
	bool (*advance)(void *context, struct browser *browser, struct buffer *status);
	/* Writes the profile as a recording. */
	struct error *(*save)(void *context, int fd);
	void *context;
};

/* Everything is borrowed until browser_destroy(). */
struct browser_options {
	const struct profile *profile;
	struct catalog *catalog;
	struct selection *base; /* to compare with, or NULL; the browser refilters it */
	const struct filter *filter;
	struct sort_keys keys;
	enum cost_kind order;
	enum call_direction direction; /* what a function's row opens into */
	bool show_counts;
	bool show_seconds;
	bool show_bytes;
	bool starts_at_waits;
	bool no_color;
	struct measure_options measures;
	struct annotation_options annotation;
	/* Gives both profiles their lines and inlined frames. Called once, on need. May be NULL. */
	void (*add_lines)(void *context);
	/* Appends the text of --info, with names escaped. */
	void (*put_info)(struct buffer *out, struct selection *selection);
	void *context;
	struct browser_live live; /* all zeros if the profile stays */
};

struct browser *browser_create(const struct browser_options *options);
void browser_destroy(struct browser *browser);
/* `redraw` is called before work that may take seconds, when the browser has a message to show. */
void browser_on_delay(struct browser *browser, void (*redraw)(void *context), void *context);
/* Shows the annotation of the function with that name. */
MUST_USE struct error *browser_annotate_name(struct browser *browser, const char *name);

/* Returns false once the user has quit. Positions are those of the last picture. */
bool browser_handle(struct browser *browser, struct input input);
/* Draws on a blank canvas of any size. */
void browser_draw(struct browser *browser, struct canvas *canvas);
/* Only the footer, with the message; it is all that may be drawn from `redraw`. */
void browser_draw_delay(struct browser *browser, struct canvas *canvas);
bool browser_wants_mouse(const struct browser *browser);

struct browser_news {
	bool has_more; /* as `advance` returns it */
	bool has_profile;
	bool has_status;
};

/* Lets a live profile advance. */
struct browser_news browser_advance(struct browser *browser);
/* Whether the user has stopped it, or has picked a time that it would move away from. */
bool browser_is_frozen(const struct browser *browser);
/* It also holds still under a menu. */
bool browser_takes_news(const struct browser *browser);
/* Shows this profile in place of the last, which must last until this returns. */
void browser_renew(struct browser *browser, const struct profile *profile, struct catalog *catalog);
