#include "report/replay/perf_deferred.h"

static void complete(struct builder *builder, const struct deferred_samples *samples,
		     struct deferred_chain chain)
{
	struct profile *profile = builder->profile;
	/* After an exec, the chain is that of another program. */
	if (samples->process != chain.process || profile_stack_is_root(chain.stack))
		return;
	/* A sample of user code has its leaf already, and a precise event's is the more exact. */
	const uint32_t callers =
		samples->in_kernel ? chain.stack : profile->stacks.data[chain.stack].parent;
	uint32_t *stacks = profile->samples.stack + samples->first;
	const uint32_t whole = builder_join(builder, callers, stacks[0]);
	for (uint32_t i = 0; i < samples->count; i++)
		stacks[i] = whole;
}

void perf_deferred_add_samples(struct perf_deferred_chains *deferred,
			       const struct perf_sample *sample,
			       const struct resolved_sample *resolved, size_t first)
{
	struct builder *builder = deferred->builder;
	const uint64_t cookie = sample->deferred_cookie;
	const struct deferred_samples samples = {
		.first = first,
		.count = (uint32_t)(builder->profile->samples.len - first),
		.process = resolved->task->process->serial,
		.earlier = hashmap_get(&deferred->waiting_by_cookie, cookie),
		.in_kernel = sample->in_kernel,
	};
	if (!samples.count)
		return;
	/* The thread can be sampled again between the walk and its return. */
	const uint32_t chain = hashmap_get(&deferred->chain_by_cookie, cookie);
	if (chain != NO_ID && deferred->chains.data[chain].process == samples.process) {
		complete(builder, &samples, deferred->chains.data[chain]);
		return;
	}
	budget_charge(&builder->budget, COST_DEFERRED_SAMPLE, 1);
	hashmap_put(&deferred->waiting_by_cookie, cookie, (uint32_t)deferred->waiting.len);
	vec_push(&deferred->waiting, samples);
}

void perf_deferred_add_chain(struct perf_deferred_chains *deferred, uint64_t cookie,
			     const struct resolved_sample *user)
{
	struct builder *builder = deferred->builder;
	const struct deferred_chain chain = { builder_stack(builder, user->task->tag, user->end,
							    user->frames, user->frame_count),
					      user->task->process->serial };
	budget_charge(&builder->budget, COST_DEFERRED_SAMPLE, 1);
	hashmap_put(&deferred->chain_by_cookie, cookie, (uint32_t)deferred->chains.len);
	vec_push(&deferred->chains, chain);
	for (uint32_t i = hashmap_get(&deferred->waiting_by_cookie, cookie);
	     i != NO_ID && builder_has_room(builder); i = deferred->waiting.data[i].earlier)
		complete(builder, &deferred->waiting.data[i], chain);
	hashmap_remove(&deferred->waiting_by_cookie, cookie);
	if (!deferred->waiting_by_cookie.len)
		deferred->waiting.len = 0;
}

void perf_deferred_deinit(struct perf_deferred_chains *deferred)
{
	vec_deinit(&deferred->waiting);
	hashmap_deinit(&deferred->waiting_by_cookie);
	vec_deinit(&deferred->chains);
	hashmap_deinit(&deferred->chain_by_cookie);
}
