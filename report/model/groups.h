/* A selection's whole, split by the sort keys that are about threads, CPUs and fields. */
#pragma once

#include "report/model/selection.h"
#include "report/model/sort_key.h"

struct stack_group {
	struct place place; /* of its last sample, so a process has the name that it execed into */
	uint32_t first;	    /* its range of `stacks`, which is by rank and never empty */
	uint32_t end;
};

struct stack_groups {
	stack_costs stacks; /* borrowed from the selection if `cap` is 0 */
	VEC(struct stack_group) groups;
};

void stack_groups_init(struct stack_groups *groups, const struct selection *selection,
		       const struct sort_keys *keys);
void stack_groups_deinit(struct stack_groups *groups);
/*
 * Numbers all samples of the profile, alike where they would be in one group. NULL if the keys tell
 * none apart. The caller frees it.
 */
MUST_USE uint32_t *stack_groups_classify(const struct profile *profile,
					 const struct sort_keys *keys);
