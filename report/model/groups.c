#include "report/model/groups.h"

#include "report/model/field.h"

struct classifier {
	const struct profile_samples *samples;
	uint32_t *thread_class;
	uint32_t *cpu_class;	/* NULL if no key is about CPUs */
	uint32_t *sample_class; /* by all keys; NULL if none is a field */
	struct hashmap pairs;
};

static uint32_t classify(struct classifier *classifier, size_t sample)
{
	if (classifier->sample_class)
		return classifier->sample_class[sample];
	const uint32_t thread = classifier->thread_class[classifier->samples->thread[sample]];
	if (!classifier->cpu_class)
		return thread;
	const uint32_t cpu = classifier->cpu_class[classifier->samples->cpu[sample]];
	return hashmap_intern(&classifier->pairs, hashmap_pair(thread, cpu),
			      (uint32_t)classifier->pairs.len);
}

/* Splits the classes of the wanted samples by how a field reads. NULL wants all. */
static void split_by_field(uint32_t *classes, const struct profile *profile, const char *name,
			   const struct selection *wanted)
{
	CLEANUP(field_ref_deinit) struct field_ref ref;
	field_ref_init(&ref, profile, name);
	CLEANUP(hashmap_deinit) struct hashmap text_by_key = { 0 }, pairs = { 0 };
	CLEANUP(strpool_deinit) struct strpool texts = { 0 };
	AUTO_BUFFER struct buffer text = { 0 };
	for (size_t sample = 0; sample < profile->samples.len; sample++) {
		if (wanted && !selection_whole_has(wanted, sample))
			continue;
		struct field_cell cell;
		const bool is_present =
			field_ref_find(&ref, field_owner(ref.profile, sample), &cell);
		str_id id = is_present ? hashmap_get(&text_by_key, field_cell_key(cell)) : NO_ID;
		if (is_present && id == NO_ID) {
			text.len = 0;
			field_cell_put(&text, profile, cell);
			id = strpool_add(&texts, buffer_text(&text));
			hashmap_put(&text_by_key, field_cell_key(cell), id);
		}
		classes[sample] = hashmap_intern(&pairs, hashmap_pair(classes[sample], id),
						 (uint32_t)pairs.len);
	}
}

static uint32_t *classify_all(struct classifier *classifier)
{
	uint32_t *classes = xcalloc(classifier->samples->len + 1, sizeof(*classes));
	for (size_t sample = 0; sample < classifier->samples->len; sample++)
		classes[sample] = classify(classifier, sample);
	return classes;
}

static void classifier_init(struct classifier *classifier, const struct profile *profile,
			    const struct sort_keys *keys, const struct selection *wanted)
{
	*classifier = (struct classifier){ .samples = &profile->samples };
	size_t count;
	classifier->thread_class =
		sort_keys_classify(keys, SCOPE_THREAD, profile, profile->threads.len, &count);
	if (sort_keys_have_scope(keys, SCOPE_CPU))
		classifier->cpu_class =
			sort_keys_classify(keys, SCOPE_CPU, profile, UINT16_MAX + 1, &count);
	if (!sort_keys_have_scope(keys, SCOPE_SAMPLE))
		return;
	classifier->sample_class = classify_all(classifier);
	for (size_t i = 0; i < keys->len; i++)
		if (keys->keys[i]->scope == SCOPE_SAMPLE)
			split_by_field(classifier->sample_class, profile, keys->keys[i]->name,
				       wanted);
}

static void classifier_deinit(struct classifier *classifier)
{
	free(classifier->thread_class);
	free(classifier->cpu_class);
	free(classifier->sample_class);
	hashmap_deinit(&classifier->pairs);
}

/* Where each class would start, if the samples were sorted by class. Returns their number. */
static uint32_t find_starts(struct classifier *classifier, const struct selection *selection,
			    u32_vec *starts)
{
	for (size_t sample = 0; sample < classifier->samples->len; sample++) {
		if (!selection_whole_has(selection, sample))
			continue;
		const size_t class = classify(classifier, sample);
		if (class >= starts->len)
			vec_resize(starts, class + 1);
		starts->data[class]++;
	}
	uint32_t total = 0;
	vec_for_each(start, starts) {
		total += *start;
		*start = total - *start;
	}
	return total;
}

/* A part of the samples in the order of their classes. */
struct window {
	uint32_t *samples;
	uint32_t first; /* in that order */
	uint32_t len;
};

static void fill_window(struct window *window, struct classifier *classifier,
			const struct selection *selection, const u32_vec *starts)
{
	AUTO_FREE uint32_t *next = xmemdup(starts->data, starts->len * sizeof(*next));
	for (uint32_t sample = 0; sample < classifier->samples->len; sample++) {
		if (!selection_whole_has(selection, sample))
			continue;
		const uint32_t at = next[classify(classifier, sample)]++ - window->first;
		/* The slot after the last takes those outside, which spares a branch. */
		window->samples[MIN(at, window->len)] = sample;
	}
}

static void end_group(struct stack_groups *groups, struct stack_tally *tally,
		      const struct profile_samples *samples, uint32_t last_sample)
{
	const uint32_t first = (uint32_t)groups->stacks.len;
	stack_tally_drain(tally, &groups->stacks);
	const struct place place = { .thread = samples->thread[last_sample],
				     .cpu = samples->cpu[last_sample],
				     .sample = last_sample };
	vec_push(&groups->groups,
		 (struct stack_group){ place, first, (uint32_t)groups->stacks.len });
}

static bool tells_samples_apart(const struct sort_keys *keys)
{
	return sort_keys_have_scope(keys, SCOPE_THREAD) || sort_keys_have_scope(keys, SCOPE_CPU) ||
	       sort_keys_have_scope(keys, SCOPE_SAMPLE);
}

uint32_t *stack_groups_classify(const struct profile *profile, const struct sort_keys *keys)
{
	if (!tells_samples_apart(keys))
		return NULL;
	CLEANUP(classifier_deinit) struct classifier classifier;
	classifier_init(&classifier, profile, keys, NULL);
	return classify_all(&classifier);
}

void stack_groups_init(struct stack_groups *groups, const struct selection *selection,
		       const struct sort_keys *keys)
{
	*groups = (struct stack_groups){ 0 };
	if (!selection->stacks.len)
		return;
	if (!tells_samples_apart(keys)) {
		groups->stacks = (stack_costs){ selection->stacks.data, selection->stacks.len, 0 };
		vec_push(&groups->groups,
			 (struct stack_group){ .end = (uint32_t)groups->stacks.len });
		return;
	}
	const struct profile_samples *samples = &selection->profile->samples;
	CLEANUP(classifier_deinit) struct classifier classifier;
	classifier_init(&classifier, selection->profile, keys, selection);
	AUTO_VEC u32_vec starts = { 0 };
	const uint32_t total = find_starts(&classifier, selection, &starts);
	/* Two halves take one more pass over the samples, but only two bytes for each. */
	AUTO_FREE uint32_t *half = xcalloc(total / 2 + 2, sizeof(*half));
	struct window window = { .samples = half, .len = total / 2 + 1 };
	fill_window(&window, &classifier, selection, &starts);
	CLEANUP(stack_tally_deinit) struct stack_tally tally;
	stack_tally_init(&tally, &selection->order);
	for (uint32_t class = 0, at = 0; class < starts.len; class ++) {
		const uint32_t end = class + 1 < starts.len ? starts.data[class + 1] : total;
		while (at < end) {
			if (at - window.first == window.len) {
				window.first = at;
				fill_window(&window, &classifier, selection, &starts);
			}
			const uint32_t *next = half + (at - window.first);
			const uint32_t count = MIN(end - at, window.len - (at - window.first));
			stack_tally_add(&tally, samples->stack, selection->weights, next, count);
			at += count;
			if (at == end)
				end_group(groups, &tally, samples, next[count - 1]);
		}
	}
}

void stack_groups_deinit(struct stack_groups *groups)
{
	if (groups->stacks.cap)
		vec_deinit(&groups->stacks);
	vec_deinit(&groups->groups);
}
