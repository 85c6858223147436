/* The stacks that have samples, ranked depth first, so that those below any node are one range. */
#pragma once

#include "report/model/profile.h"

struct rank_range {
	uint32_t first; /* the node's own rank, if it has samples */
	uint32_t end;
};

struct stack_links {
	uint32_t first_child; /* or NO_ID; siblings come in the order of their ranks */
	uint32_t next_sibling;
};

struct stack_order {
	struct rank_range *ranks;  /* by stack */
	u32_vec stacks;		   /* by rank */
	struct stack_links *links; /* by stack; NULL until stack_order_link() */
};

void stack_order_init(struct stack_order *order, const struct profile *profile);
void stack_order_link(struct stack_order *order, const struct profile *profile);
void stack_order_deinit(struct stack_order *order);
