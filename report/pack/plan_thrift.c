/* Which stacks are rare and which code is cold, for --max-size. */
#include "report/pack/plan.h"

bool plan_has_waits(const struct plan *plan)
{
	const uint32_t event = profile_find_event(plan->profile, UNIT_OFF_CPU_NS);
	return event != NO_ID && selection_takes_event(plan->selection, event);
}

void plan_count_samples_beneath(struct plan *plan)
{
	const struct profile *profile = plan->profile;
	uint32_t *counts = plan->samples_beneath = xcalloc(profile->stacks.len, sizeof(uint32_t));
	selection_for_each(sample, plan->selection)
		counts[profile->samples.stack[sample]]++;
	for (size_t stack = profile->stacks.len; stack-- > STACK_END_COUNT;)
		counts[profile->stacks.data[stack].parent] += counts[stack];
}

uint32_t plan_cut_depth(const struct plan *plan, size_t sample)
{
	const struct profile *profile = plan->profile;
	if (!plan->samples_beneath)
		return 0;
	uint32_t stack = profile_physical_stack(profile, profile->samples.stack[sample]);
	if (plan->samples_beneath[profile->stacks.data[stack].parent] >= plan->thrift->min_samples)
		return 0;
	for (uint32_t i = 0; i < plan->thrift->rare_depth && !profile_stack_is_root(stack); i++)
		stack = profile_physical_stack(profile, profile->stacks.data[stack].parent);
	return profile_stack_is_root(stack) ? 0 : plan->thrift->rare_depth;
}

static void measure_heat(struct plan *plan)
{
	const struct profile *profile = plan->profile;
	const struct profile_samples *samples = &profile->samples;
	AUTO_FREE double *wholes = xcalloc(profile->events.len + 1, sizeof(double));
	AUTO_FREE double *shares = xcalloc(profile->stacks.len, sizeof(double));
	selection_for_each(i, plan->selection)
		wholes[samples->event[i]] += (double)samples->period[i];
	selection_for_each(i, plan->selection) {
		const uint32_t stack = profile_physical_stack(profile, samples->stack[i]);
		const uint32_t function =
			profile->frames.data[profile->stacks.data[stack].frame].function;
		const double share =
			(double)samples->period[i] / MAX(wholes[samples->event[i]], 1.0);
		shares[stack] += share;
		plan->items.data[plan->item_by_function[function]].self += share;
	}
	for (size_t stack = profile->stacks.len; stack-- > STACK_END_COUNT;) {
		const struct profile_stack *node = &profile->stacks.data[stack];
		shares[node->parent] += shares[stack];
		if (plan->frame_kept[node->frame])
			plan->items
				.data[plan->item_by_function[profile->frames.data[node->frame]
								     .function]]
				.total += shares[stack];
	}
}

/* A function with its .cold parts and its other versions, which are annotated together. */
struct family {
	double self;
	double total;
	uint32_t index;
};

static int compare_heat(const void *left, const void *right)
{
	const struct family *a = left, *b = right;
	return COMPARE(b->self, a->self) ?: COMPARE(b->total, a->total) ?: COMPARE(a->index, b->index);
}

void plan_drop_cold_code(struct plan *plan)
{
	measure_heat(plan);
	CLEANUP(strpool_deinit) struct strpool names = { 0 };
	CLEANUP(hashmap_deinit) struct hashmap by_name = { 0 };
	AUTO_VEC VEC(struct family) families = { 0 };
	vec_reserve(&families, 1);
	AUTO_FREE uint32_t *family_of = xcalloc(plan->items.len + 1, sizeof(uint32_t));
	AUTO_BUFFER struct buffer code = { 0 };
	for (uint32_t i = 0; i < plan->items.len; i++) {
		const struct plan_item *item = &plan->items.data[i];
		const uint32_t fresh = (uint32_t)families.len;
		plan_read_code(plan, item, &code);
		family_of[i] =
			!code.len ? NO_ID
			: !*item->code.name
				? fresh
				: hashmap_intern(
					  &by_name,
					  hashmap_pair(item->object,
						       plan_family_of(&names, item->code.name)),
					  fresh);
		if (family_of[i] == fresh)
			vec_push(&families, (struct family){ .index = fresh });
		if (family_of[i] == NO_ID)
			continue;
		families.data[family_of[i]].self += item->self;
		families.data[family_of[i]].total += item->total;
	}
	vec_sort(&families, compare_heat);
	AUTO_FREE bool *is_cold = xcalloc(families.len + 1, sizeof(bool));
	const size_t kept = MIN(families.len, (size_t)plan->thrift->functions_with_code);
	for (size_t rank = kept; rank < families.len; rank++)
		is_cold[families.data[rank].index] = true;
	for (size_t i = 0; i < plan->items.len; i++)
		if (family_of[i] != NO_ID && is_cold[family_of[i]])
			plan->items.data[i].need = NEED_NAME;
	plan->losses->functions_with_code = kept;
	plan->losses->functions_without_code = families.len - kept;
}
