/*
 * Stacks merged by name, under their commands: what folded stacks and flame graphs show.
 *
 * A tree for each command would grow with commands times stacks. So there is one tree for all,
 * whose nodes are numbered depth first, and the samples are sorted by command and node. Any box of
 * a flame graph is then a range of them.
 */
#pragma once

#include "report/model/diff.h"

enum flame_kind {
	FLAME_ROOT,
	FLAME_COMM,
	FLAME_TRUNCATED,
	FLAME_WAIT, /* the state that ends the stack of a wait */
	FLAME_USER,
	FLAME_KERNEL,
	FLAME_MODULE, /* BPF programs and trampolines too */
	FLAME_JIT,
};

struct flame_label {
	str_id name; /* in the flame's own pool */
	enum flame_kind kind;
	bool inlined;
	/* From FLAME_USER on: the first function that had it, or that it was inlined into. */
	enum diff_side side;
	uint32_t function;
};

/* Siblings come by name. */
struct flame_node {
	uint32_t parent;
	uint32_t label;
	uint32_t end; /* of those beneath it */
};

enum flame_purpose {
	FLAME_FOR_NAMES,
	/*
	 * Namesakes stay apart as in a table, waits end in their states, and the samples that only
	 * the code filters leave out are at the root.
	 */
	FLAME_FOR_TABLES,
};

struct flame {
	const struct selection *sides[DIFF_SIDES]; /* borrowed; the base may be NULL */
	struct strpool names;
	VEC(struct flame_label) labels; /* the first is the root's */
	VEC(struct flame_node) nodes;	/* likewise */
	uint32_t *comm_of_thread[DIFF_SIDES];
	uint32_t *label_of_function[DIFF_SIDES]; /* 0 for one on no selected stack */
	/* An item is a sample's index, with first_base added for one of the base. */
	size_t first_base;
	uint32_t *node_of_item;
	u32_vec items; /* by the command's name, node, side, thread and time */
};

/*
 * `base` may be NULL. With one, functions are matched as in a diff, and if each side's main command
 * is missing from the other, the two are taken for one program, "BASE -> NEW".
 */
void flame_init(struct flame *flame, const struct selection *selection,
		const struct selection *base, enum flame_purpose purpose);
void flame_deinit(struct flame *flame);

/* Any bytes but NUL. */
static inline const char *flame_name(const struct flame *flame, uint32_t label)
{
	return strpool_get(&flame->names, flame->labels.data[label].name);
}

struct flame_item {
	enum diff_side side;
	uint32_t sample;
	uint32_t thread;
	uint32_t comm; /* a label */
	uint32_t node;
	uint64_t weight;
};

static inline struct flame_item flame_item_at(const struct flame *flame, size_t index)
{
	const uint32_t item = flame->items.data[index];
	const enum diff_side side = item < flame->first_base ? DIFF_NEW : DIFF_BASE;
	const uint32_t sample = item - (side == DIFF_BASE ? (uint32_t)flame->first_base : 0);
	const uint32_t thread = flame->sides[side]->profile->samples.thread[sample];
	return (struct flame_item){ side,
				    sample,
				    thread,
				    flame->comm_of_thread[side][thread],
				    flame->node_of_item[item],
				    selection_cost(flame->sides[side], sample).weight };
}
