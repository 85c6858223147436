/* Stacks merged by name, under their commands: what folded stacks and flame graphs show. */
#pragma once

#include "report/model/diff.h"

enum flame_kind {
	FLAME_ROOT,
	FLAME_COMM,
	FLAME_TRUNCATED,
	FLAME_WAIT, /* with WEIGHT_WALL, the state that ends the stack of a wait */
	FLAME_USER,
	FLAME_KERNEL,
	FLAME_MODULE, /* BPF programs and trampolines too */
	FLAME_JIT,
};

struct flame_label {
	str_id name; /* in the flame's own pool */
	enum flame_kind kind;
	bool inlined;
};

/* A parent's index is below its children's. Without a base, that side's weights are zero. */
struct flame_node {
	uint32_t parent;
	uint32_t label;
	uint32_t depth;
	bool has_samples; /* of its own, on either side */
	uint64_t self[DIFF_SIDES];
	uint64_t total[DIFF_SIDES];
};

struct flame {
	struct strpool names;
	VEC(struct flame_label) labels;
	VEC(struct flame_node) nodes; /* the first is the root */
	u32_vec order;		      /* the nodes depth first, with siblings by name */
};

/*
 * `base` may be NULL. With one, functions are matched as in a diff, and if each side's main command
 * is missing from the other, the two are taken for one program, "BASE -> NEW".
 */
void flame_init(struct flame *flame, const struct selection *selection,
		const struct selection *base);
void flame_deinit(struct flame *flame);

/* Any bytes but NUL. */
static inline const char *flame_name(const struct flame *flame, uint32_t label)
{
	return strpool_get(&flame->names, flame->labels.data[label].name);
}
