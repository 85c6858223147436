/* Trees of callers or callees by function, with inlined frames. Nodes are expanded on demand. */
#pragma once

#include "report/model/table.h"

enum call_direction {
	CALLS_UP,   /* a node's children are its callers */
	CALLS_DOWN, /* they are its callees */
};

enum call_kind {
	CALL_ROOT, /* the row, or everything */
	CALL_FUNCTION,
	CALL_INLINED,
	CALL_TRUNCATED, /* stands for the unknown outer frames of stacks that were cut short */
};

struct call_node {
	enum call_kind kind;
	uint32_t function; /* for CALL_INLINED the one that it is inlined into; else maybe NO_ID */
	str_id name;
	struct cost total;
	struct cost self; /* the part of `total` that goes to no child */
	bool recursive;	  /* direct calls to itself are folded into it */
	bool expanded;
	uint32_t parent; /* NO_ID for the root */
	/* Once expanded: its children are consecutive nodes, by falling cost. */
	uint32_t first_child;
	uint32_t child_count;
};

enum {
	CALLTREE_ROOT = 0
};

struct calltree {
	const struct profile *profile;
	enum call_direction direction;
	VEC(struct call_node) nodes; /* calltree_expand() moves them: hold indices */
	struct calltree_work *work;
};

/*
 * The whole selection: top-down for CALLS_DOWN, bottom-up for CALLS_UP. A tree must be destroyed
 * before the selection or table that it was made from.
 */
struct calltree *calltree_create(struct selection *selection, enum call_direction direction,
				 bool fold_recursion);
/*
 * The callers or callees of a row. COST_TOTAL, which needs a table with totals, follows the row's
 * outermost frame in each stack. COST_SELF follows the samples taken in the row itself: upwards
 * from it, or for CALLS_DOWN from their roots down to it. A row of a table whose keys are all about
 * threads and CPUs gives the whole tree of its samples.
 */
struct calltree *calltree_of_row(struct table *table, const struct table_row *row,
				 enum call_direction direction, enum cost_kind kind,
				 bool fold_recursion);
/* Accepts NULL. */
void calltree_destroy(struct calltree *tree);
/* After this, any number of threads can make and use such trees of the table's rows. */
void calltree_prepare_rows(struct table *table, enum call_direction direction, enum cost_kind kind);

static inline void calltree_destroy_at(struct calltree **tree)
{
	calltree_destroy(*tree);
}

#define AUTO_CALLTREE CLEANUP(calltree_destroy_at)

/* Adds the node's children, unless it has them already. */
void calltree_expand(struct calltree *tree, uint32_t node);
/* Any bytes but NUL. Borrowed from the profile. */
const char *calltree_name(const struct calltree *tree, uint32_t node);

/* Known without expanding it. */
static inline bool call_node_has_children(const struct call_node *node)
{
	return node->self.samples < node->total.samples;
}
