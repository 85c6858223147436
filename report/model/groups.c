#include "report/model/groups.h"

struct classifier {
	const struct profile_samples *samples;
	uint32_t *thread_class;
	uint32_t *cpu_class; /* NULL if no key is about CPUs */
	struct hashmap pairs;
};

static uint32_t classify(struct classifier *classifier, size_t sample)
{
	const uint32_t thread = classifier->thread_class[classifier->samples->thread[sample]];
	if (!classifier->cpu_class)
		return thread;
	const uint32_t cpu = classifier->cpu_class[classifier->samples->cpu[sample]];
	return hashmap_intern(&classifier->pairs, hashmap_pair(thread, cpu),
			      (uint32_t)classifier->pairs.len);
}

/* The samples, class after class. `ends` gets where each class stops. */
static uint32_t *sort_samples(const struct selection *selection, const struct sort_keys *keys,
			      u32_vec *ends)
{
	const struct profile *profile = selection->profile;
	struct classifier classifier = { .samples = &profile->samples };
	size_t count;
	classifier.thread_class =
		sort_keys_classify(keys, SCOPE_THREAD, profile, profile->threads.len, &count);
	if (sort_keys_have_scope(keys, SCOPE_CPU))
		classifier.cpu_class =
			sort_keys_classify(keys, SCOPE_CPU, profile, UINT16_MAX + 1, &count);

	for (size_t sample = 0; sample < profile->samples.len; sample++) {
		if (!selection_whole_has(selection, sample))
			continue;
		const size_t class = classify(&classifier, sample);
		if (class >= ends->len)
			vec_resize(ends, class + 1);
		ends->data[class]++;
	}
	uint32_t start = 0;
	vec_for_each(end, ends) {
		start += *end;
		*end = start - *end;
	}
	uint32_t *sorted = xcalloc(start + (size_t)1, sizeof(*sorted));
	for (uint32_t sample = 0; ends->len && sample < profile->samples.len; sample++)
		if (selection_whole_has(selection, sample))
			sorted[ends->data[classify(&classifier, sample)]++] = sample;
	free(classifier.thread_class);
	free(classifier.cpu_class);
	hashmap_deinit(&classifier.pairs);
	return sorted;
}

void stack_groups_init(struct stack_groups *groups, const struct selection *selection,
		       const struct sort_keys *keys)
{
	*groups = (struct stack_groups){ 0 };
	if (!selection->stacks.len)
		return;
	if (!sort_keys_have_scope(keys, SCOPE_THREAD) && !sort_keys_have_scope(keys, SCOPE_CPU)) {
		groups->stacks = (stack_costs){ selection->stacks.data, selection->stacks.len, 0 };
		vec_push(&groups->groups,
			 (struct stack_group){ .end = (uint32_t)groups->stacks.len });
		return;
	}
	const struct profile_samples *samples = &selection->profile->samples;
	AUTO_VEC u32_vec ends = { 0 };
	AUTO_FREE uint32_t *sorted = sort_samples(selection, keys, &ends);
	CLEANUP(stack_tally_deinit) struct stack_tally tally;
	stack_tally_init(&tally, &selection->order);
	uint32_t next = 0;
	vec_for_each(end, &ends) {
		if (next == *end)
			continue;
		stack_tally_add(&tally, samples->stack, selection->weights, sorted + next,
				*end - next);
		next = *end;
		const uint32_t last = sorted[next - 1], first = (uint32_t)groups->stacks.len;
		stack_tally_drain(&tally, &groups->stacks);
		const struct place place = { .thread = samples->thread[last],
					     .cpu = samples->cpu[last] };
		vec_push(&groups->groups,
			 (struct stack_group){ place, first, (uint32_t)groups->stacks.len });
	}
}

void stack_groups_deinit(struct stack_groups *groups)
{
	if (groups->stacks.cap)
		vec_deinit(&groups->stacks);
	vec_deinit(&groups->groups);
}
