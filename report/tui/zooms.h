/* The filter that all views share, with the steps that led to it, so that each can be undone. */
#pragma once

#include "report/model/filter.h"
#include "report/model/sort_key.h"

/* The parts of a filter, in the order of the breadcrumb. */
enum zoom_kind {
	ZOOM_TIME,
	ZOOM_IDLE,
	ZOOM_CPU,
	ZOOM_CGROUP,
	ZOOM_COMM,
	ZOOM_PID,
	ZOOM_TID,
	ZOOM_WHERE,
	ZOOM_FOCUS,
	ZOOM_IGNORE,
	ZOOM_NAMED,
	ZOOM_SPACE,
	ZOOM_DSO,
	ZOOM_SYMBOL,
	ZOOM_WEIGHT,
	ZOOM_KIND_COUNT,
};

struct zoom_step {
	enum zoom_kind kind;
	struct filter before; /* only that part */
};

struct zooms {
	struct filter filter;
	VEC(struct zoom_step) steps;
	struct strpool patterns;
	bool changed; /* set by every change, for the owner to clear */
};

/* Clears one part of the filter, which the caller then fills, and remembers what it was. */
struct filter *zooms_begin(struct zooms *zooms, enum zoom_kind kind);
/* ZOOM_FOCUS takes the place of an earlier one, and ZOOM_IGNORE adds to them. */
void zooms_pick_stacks(struct zooms *zooms, enum zoom_kind kind, const char *name);
/* Keeps the functions whose name holds the text, in place of an earlier text. "" keeps all. */
void zooms_set_search(struct zooms *zooms, const char *text);
/* Zooms to a key's value, or out of it. False if no filter stands for that key. */
bool zooms_toggle_place(struct zooms *zooms, const struct profile *profile, const char *key,
			struct place place);
/* Whether they pick a thread, a process or a command. */
bool zooms_have_thread(const struct zooms *zooms);
bool zooms_has_where(const struct zooms *zooms, const char *text);
/* Adds an expression to those that must hold, or takes it away if it is one of them. */
void zooms_toggle_where(struct zooms *zooms, const char *text);
/* A copy that lasts until zooms_deinit(). */
const char *zooms_keep(struct zooms *zooms, const char *text);
/* Takes back the last step. False if there was none. */
bool zooms_undo(struct zooms *zooms);
/* Clears one part for good. False if it was not set. */
bool zooms_lift(struct zooms *zooms, enum zoom_kind kind);
/* Appends words such as "comm dd", or nothing if that part is not set. Any bytes but NUL. */
void zooms_put_label(struct buffer *out, const struct filter *filter, enum zoom_kind kind);
/* Appends the time exactly, in seconds and without trailing zeros. */
void zooms_put_seconds(struct buffer *out, uint64_t time_ns);
void zooms_deinit(struct zooms *zooms);
