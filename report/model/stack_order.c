#include "report/model/stack_order.h"

void stack_order_init(struct stack_order *order, const struct profile *profile)
{
	const struct profile_stack *stacks = profile->stacks.data;
	struct rank_range *ranks = xcalloc(profile->stacks.len, sizeof(*ranks));
	*order = (struct stack_order){ .ranks = ranks };

	/* At first, `first` says whether a node has samples and `end` counts those below that do.
	 */
	for (size_t sample = 0; sample < profile->samples.len; sample++)
		ranks[profile->samples.stack[sample]].first = 1;
	for (size_t stack = profile->stacks.len; stack-- > STACK_END_COUNT;)
		ranks[stacks[stack].parent].end += ranks[stack].first + ranks[stack].end;
	size_t count = 0;
	for (uint32_t root = 0; root < STACK_END_COUNT; root++)
		count += ranks[root].first + ranks[root].end;
	vec_resize(&order->stacks, count);

	/* Then `end` is the rank for a node's next child, which after the last child is its end. */
	uint32_t next_root_rank = 0;
	for (uint32_t stack = 0; stack < profile->stacks.len; stack++) {
		uint32_t *next = profile_stack_is_root(stack) ? &next_root_rank
							      : &ranks[stacks[stack].parent].end;
		const uint32_t own = ranks[stack].first, below = ranks[stack].end;
		if (own)
			order->stacks.data[*next] = stack;
		ranks[stack] = (struct rank_range){ *next, *next + own };
		*next += own + below;
	}
}

void stack_order_link(struct stack_order *order, const struct profile *profile)
{
	if (order->links)
		return;
	struct stack_links *links = xcalloc(profile->stacks.len, sizeof(*links));
	memset(links, 0xff, profile->stacks.len * sizeof(*links));
	for (uint32_t stack = (uint32_t)profile->stacks.len; stack-- > STACK_END_COUNT;) {
		if (order->ranks[stack].first == order->ranks[stack].end)
			continue;
		struct stack_links *parent = &links[profile->stacks.data[stack].parent];
		links[stack].next_sibling = parent->first_child;
		parent->first_child = stack;
	}
	order->links = links;
}

void stack_order_deinit(struct stack_order *order)
{
	free(order->ranks);
	free(order->links);
	vec_deinit(&order->stacks);
}

void stack_tally_init(struct stack_tally *tally, const struct stack_order *order)
{
	*tally = (struct stack_tally){
		.order = order,
		.costs = xcalloc(order->stacks.len + 1, sizeof(*tally->costs)),
		.used_bits = xcalloc(order->stacks.len / 64 + 1, sizeof(*tally->used_bits)),
	};
}

/* In batches and passes, so that the cache misses of many samples overlap. */
void stack_tally_add(struct stack_tally *tally, const uint32_t *sample_stacks,
		     const uint64_t *weights, const uint32_t *indices, size_t count)
{
	for (size_t len; count; indices += len, count -= len) {
		uint32_t ranks[TALLY_BATCH];
		len = MIN(count, (size_t)TALLY_BATCH);
		for (size_t i = 0; i < len; i++)
			ranks[i] = tally->order->ranks[sample_stacks[indices[i]]].first;
		for (size_t i = 0; i < len; i++)
			cost_add(&tally->costs[ranks[i]],
				 (struct cost){ weights ? weights[indices[i]] : 1, 1 });
		for (size_t i = 0; i < len; i++) {
			if (!tally->used_bits[ranks[i] / 64])
				vec_push(&tally->used_words, ranks[i] / 64);
			tally->used_bits[ranks[i] / 64] |= UINT64_C(1) << ranks[i] % 64;
		}
	}
}

void stack_tally_drain(struct stack_tally *tally, stack_costs *out)
{
	vec_sort(&tally->used_words, vec_compare_u32);
	vec_for_each(word, &tally->used_words) {
		for (uint64_t *bits = &tally->used_bits[*word]; *bits; *bits &= *bits - 1) {
			const uint32_t rank = *word * 64 + (uint32_t)__builtin_ctzll(*bits);
			stack_costs_push(out, tally->order->stacks.data[rank], tally->costs[rank]);
			tally->costs[rank] = (struct cost){ 0 };
		}
	}
	tally->used_words.len = 0;
}

void stack_tally_deinit(struct stack_tally *tally)
{
	free(tally->costs);
	free(tally->used_bits);
	vec_deinit(&tally->used_words);
}
