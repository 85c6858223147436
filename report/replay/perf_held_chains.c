#include "report/replay/perf_held_chains.h"

/* Reading on for so long takes more time than the symbols do. */
#define MAX_WORDS_SIZE (4 * MIB)

bool perf_held_chains_want(struct perf_held_chains *held, const struct perf_sample *sample)
{
	return sample->in_kernel && sample->kernel_chain_len && held->words.len < MAX_WORDS_SIZE &&
	       perf_kernel_is_on_its_way(held->kernel);
}

void perf_held_chains_add(struct perf_held_chains *held, const struct perf_sample *sample)
{
	vec_push(&held->chains,
		 (struct held_chain){ held->kernel->builder->profile->samples.len - 1, sample->ip,
				      sample->kernel_chain_len });
	buffer_put(&held->words, sample->kernel_chain, sample->kernel_chain_len * sizeof(uint64_t));
}

void perf_held_chains_release(struct perf_held_chains *held)
{
	if (!held->chains.len)
		return;
	struct builder *builder = held->kernel->builder;
	perf_kernel_load(held->kernel);
	builder_intern_waiting(builder);
	AUTO_FREE struct raw_frame *frames = xreallocarray(NULL, STACK_MAX_DEPTH, sizeof(*frames));
	struct perf_sample sample = { .in_kernel = true, .kernel_chain = held->words.data };
	vec_for_each(chain, &held->chains) {
		sample.ip = chain->ip;
		sample.kernel_chain_len = chain->len;
		uint32_t *stack = &builder->profile->samples.stack[chain->sample];
		for (size_t left = kernel_space_frames(&held->kernel->space, &sample, frames,
						       STACK_MAX_DEPTH / 2);
		     left; left--)
			*stack = builder_call(builder, *stack,
					      builder_frame(builder, frames[left - 1]));
		sample.kernel_chain += chain->len * sizeof(uint64_t);
	}
	vec_deinit(&held->chains);
	buffer_deinit(&held->words);
}
