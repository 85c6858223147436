/* The stacks that have samples, ranked depth first, so that those below any node are one range. */
#pragma once

#include "report/model/cost.h"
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

enum {
	TALLY_BATCH = 256
};

/* Adds up samples by stack, and gives the sums back by rank. */
struct stack_tally {
	const struct stack_order *order;
	struct cost *costs; /* by rank */
	uint64_t *used_bits;
	u32_vec used_words; /* those of used_bits that are not zero */
};

void stack_tally_init(struct stack_tally *tally, const struct stack_order *order);
/* Adds the samples of those indices. Without `weights`, which is by sample, each weighs 1. */
void stack_tally_add(struct stack_tally *tally, const uint32_t *sample_stacks,
		     const uint64_t *weights, const uint32_t *indices, size_t count);
/* Appends the sums, and starts again from none. */
void stack_tally_drain(struct stack_tally *tally, stack_costs *out);
void stack_tally_deinit(struct stack_tally *tally);
