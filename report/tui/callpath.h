/* Finding nodes in a call tree: by name, or by the path that led to one in an earlier tree. */
#pragma once

#include "report/model/calltree.h"

struct call_step {
	uint32_t function;
	str_id name;
};

typedef VEC(struct call_step) call_path;

/* Replaces the path by the node's, innermost first. */
void callpath_save(call_path *path, const struct calltree *tree, uint32_t node);
/* The node at the end of the path, or as far along it as this tree goes. */
uint32_t callpath_follow(const call_path *path, struct calltree *tree);
/* Makes it a path of the other profile, as far as that has its names. */
void callpath_translate(call_path *path, const struct profile *old, const struct profile *new);
/* The end of the hottest path from a node. */
uint32_t callpath_hottest(struct calltree *tree, uint32_t node);
/* The matches of one text in one tree, and which of them the cursor went to. Starts as zeros. */
struct call_matches {
	char *text;
	u32_vec nodes;
	size_t current;
};

/*
 * Steps through the costliest nodes whose name holds the text in any case, none of them below
 * another. A new text starts at the costliest. NO_ID if there is none; in a huge tree the search
 * gives up on the cheapest branches.
 */
uint32_t callpath_next_match(struct call_matches *matches, struct calltree *tree, const char *text,
			     bool backwards);
void callpath_forget_matches(struct call_matches *matches);
