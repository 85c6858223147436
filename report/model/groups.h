/* A selection's whole, split by the sort keys that are about threads and CPUs. */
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
