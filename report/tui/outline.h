/* Rows that open into call trees. A lone child keeps its parent's indent, to save columns. */
#pragma once

#include "report/tui/list.h"
#include "report/tui/paint.h"

struct outline_row {
	struct calltree *tree; /* NULL for a top row that was never opened */
	uint32_t node;
	uint32_t item; /* the owner's number for the top row above it */
	uint32_t level;
	uint32_t indent;
	uint64_t rails; /* bit n: the ancestor n indents to the left has a later sibling */
	bool chained;
	bool open;
};

typedef VEC(struct outline_row) outline_rows;

struct outline {
	outline_rows rows;
	struct list list;
	/* Makes a top row's tree, which the owner keeps. NULL if all have theirs. */
	struct calltree *(*grow)(void *context, uint32_t item);
	/* Whether a top row without a tree weighs at least so much. */
	bool (*weighs)(void *context, uint32_t item, uint64_t weight);
	/* The same for a top row without a tree in any profile. NULL if all have theirs. */
	uint64_t (*key)(void *context, uint32_t item);
	void *context;
};

/* What was open and where the cursor was, by names alone. All zeros is an empty one. */
struct outline_memory {
	struct hashmap open;
	uint64_t cursor; /* 0 at the very top, where it stays whatever comes there */
	struct list list;
};

/* Replaces the memory. */
void outline_remember(const struct outline *outline, struct outline_memory *memory);
/* For an outline whose rows are all closed. */
void outline_recall(struct outline *outline, const struct outline_memory *memory);

/* The row at the cursor, or NULL. */
struct outline_row *outline_current(struct outline *outline);
/* Moves, expands and collapses. Returns false for other actions. `whole` is 100%. */
bool outline_act(struct outline *outline, enum action action, uint64_t whole);
/* Opens the way to a node of the tree that all rows share, and moves there. */
void outline_reveal(struct outline *outline, uint32_t node);
/* How many indents to drop so that the cursor's name has room in `width` columns. */
uint32_t outline_shift(const struct outline *outline, int width);
/* Draws the branches and the mark that says whether the row is open. */
void outline_draw_branches(struct pen *pen, const struct outline_row *row, uint32_t shift,
			   bool can_open);
/* Draws the name of the row's node. */
void outline_draw_name(struct pen *pen, const struct outline_row *row, const char *highlight);
/* Appends the row's samples, and their share of its parent's. */
void outline_put_share(struct buffer *out, const struct selection *selection,
		       const struct outline_row *row);

static inline const struct call_node *outline_node(const struct outline_row *row)
{
	return &row->tree->nodes.data[row->node];
}
