#include "report/model/profile.h"

#include "libcommon/trace/format.h"

struct profile *profile_create(void)
{
	struct profile *profile = xcalloc(1, sizeof(*profile));
	for (enum stack_end end = 0; end < STACK_END_COUNT; end++)
		vec_push(&profile->stacks, (struct profile_stack){ .parent = NO_ID,
								   .frame = NO_ID,
								   .end = (uint8_t)end });
	return profile;
}

void profile_samples_deinit(struct profile_samples *samples)
{
	free(samples->time_ns);
	free(samples->period);
	free(samples->thread);
	free(samples->stack);
	free(samples->cpu);
	free(samples->event);
	free(samples->fields);
	*samples = (struct profile_samples){ 0 };
}

void profile_destroy(struct profile *profile)
{
	if (!profile)
		return;
	vec_for_each(input, &profile->inputs) {
		vec_deinit(&input->facts);
		vec_deinit(&input->notes);
		vec_deinit(&input->parts);
	}
	strpool_deinit(&profile->strings);
	vec_deinit(&profile->inputs);
	vec_deinit(&profile->events);
	vec_deinit(&profile->objects);
	vec_deinit(&profile->functions);
	vec_deinit(&profile->frames);
	vec_deinit(&profile->lines);
	vec_deinit(&profile->stacks);
	vec_deinit(&profile->processes);
	vec_deinit(&profile->threads);
	vec_deinit(&profile->lives);
	profile_samples_deinit(&profile->samples);
	vec_for_each(schema, &profile->schemas) {
		vec_deinit(&schema->fields);
		trace_format_destroy(schema->format);
	}
	vec_deinit(&profile->schemas);
	vec_deinit(&profile->field_words);
	vec_deinit(&profile->branches);
	hashmap_deinit(&profile->stack_by_parent_and_frame);
	hashmap_deinit(&profile->row_by_names);
	free(profile->uncut_stacks);
	free(profile);
}

uint32_t profile_add_function(struct profile *profile, struct profile_function function)
{
	const uint32_t index = (uint32_t)profile->functions.len;
	const struct profile_object *object = &profile->objects.data[function.object];
	const uint64_t names = hashmap_pair(object->name, function.raw_name ?: function.name);
	function.row = hashmap_intern(
		&profile->row_by_names,
		function.file ? hashmap_key(names, hashmap_pair(function.file, function.line))
			      : names,
		index);
	if (function.row != index && !object_traits[object->kind].recompiles && !function.file &&
	    profile->functions.data[function.row].object == function.object)
		function.row = index;
	vec_push(&profile->functions, function);
	return index;
}

uint32_t profile_intern_stack(struct profile *profile, uint32_t parent, uint32_t frame)
{
	/* Most nodes come in chains. One that directly follows its parent is not in the map. */
	const uint32_t fresh = (uint32_t)profile->stacks.len, next = parent + 1;
	if (next < fresh && profile->stacks.data[next].parent == parent &&
	    profile->stacks.data[next].frame == frame)
		return next;
	const uint32_t stack = next == fresh ? fresh
					     : hashmap_intern(&profile->stack_by_parent_and_frame,
							      hashmap_pair(parent, frame), fresh);
	if (stack == fresh) {
		const struct profile_stack *above = &profile->stacks.data[parent];
		vec_push(&profile->stacks,
			 (struct profile_stack){ parent, frame, (uint16_t)(above->depth + 1),
						 above->end });
	}
	return stack;
}

void profile_prefetch_stack(const struct profile *profile, uint32_t parent, uint32_t frame)
{
	cache_prefetch(&profile->stacks.data[parent]);
	cache_prefetch(&profile->stacks.data[parent + 1].frame);
	hashmap_prefetch(&profile->stack_by_parent_and_frame, hashmap_pair(parent, frame));
}

uint32_t profile_cut_stack(struct profile *profile, uint32_t stack, uint32_t depth)
{
	if (profile->stacks.data[stack].depth <= depth)
		return stack;
	uint32_t frames[STACK_MAX_DEPTH];
	for (uint32_t i = 0; i < depth; i++, stack = profile->stacks.data[stack].parent)
		frames[i] = profile->stacks.data[stack].frame;
	for (stack = END_DEPTH_LIMIT; depth; depth--)
		stack = profile_intern_stack(profile, stack, frames[depth - 1]);
	return stack;
}

void profile_cut_stacks(struct profile *profile, uint32_t depth)
{
	AUTO_FREE uint32_t *cut = xcalloc(profile->stacks.len, sizeof(*cut));
	profile->uncut_stacks = xcalloc(profile->samples.len + 1, sizeof(uint32_t));
	for (size_t i = 0; i < profile->samples.len; i++) {
		const uint32_t stack = profile->uncut_stacks[i] = profile->samples.stack[i];
		profile->samples.stack[i] = cut[stack] =
			cut[stack] ?: profile_cut_stack(profile, stack, depth);
	}
	profile->max_stack = depth;
}

void profile_samples_reserve(struct profile_samples *samples, size_t count, bool with_fields)
{
	if (count <= samples->cap)
		return;
	samples->cap = MAX(count, samples->cap + samples->cap / 2);
	samples->time_ns = xreallocarray(samples->time_ns, samples->cap, sizeof(uint64_t));
	samples->period = xreallocarray(samples->period, samples->cap, sizeof(uint64_t));
	samples->thread = xreallocarray(samples->thread, samples->cap, sizeof(uint32_t));
	samples->stack = xreallocarray(samples->stack, samples->cap, sizeof(uint32_t));
	samples->cpu = xreallocarray(samples->cpu, samples->cap, sizeof(uint16_t));
	samples->event = xreallocarray(samples->event, samples->cap, sizeof(uint16_t));
	if (with_fields)
		samples->fields = xreallocarray(samples->fields, samples->cap, sizeof(uint64_t));
}

void profile_samples_move(struct profile_samples *samples, size_t from, size_t to)
{
	samples->time_ns[to] = samples->time_ns[from];
	samples->period[to] = samples->period[from];
	samples->thread[to] = samples->thread[from];
	samples->stack[to] = samples->stack[from];
	samples->cpu[to] = samples->cpu[from];
	samples->event[to] = samples->event[from];
	if (samples->fields)
		samples->fields[to] = samples->fields[from];
}

void profile_reserve_samples(struct profile *profile, size_t count)
{
	profile_samples_reserve(&profile->samples, count, profile->schemas.len > 0);
}

uint32_t profile_add_schema(struct profile *profile, struct profile_schema schema)
{
	if (!profile->samples.fields)
		profile->samples.fields = xcalloc(profile->samples.cap + 1, sizeof(uint64_t));
	vec_push(&profile->schemas, schema);
	return (uint32_t)profile->schemas.len - 1;
}

bool *profile_events_with_samples(const struct profile *profile)
{
	bool *has_samples = xcalloc(profile->events.len + 1, sizeof(bool));
	for (size_t sample = 0; sample < profile->samples.len; sample++)
		has_samples[profile->samples.event[sample]] = true;
	return has_samples;
}

uint32_t profile_find_event(const struct profile *profile, enum event_unit unit)
{
	for (uint32_t event = 0; event < profile->events.len; event++)
		if (profile->events.data[event].unit == unit)
			return event;
	return NO_ID;
}

void profile_set_fact(struct profile *profile, uint32_t input, const char *key, const char *value)
{
	const struct profile_fact fresh = { strpool_add(&profile->strings, key),
					    strpool_add(&profile->strings, value) };
	vec_for_each(fact, &profile->inputs.data[input].facts) {
		if (fact->key == fresh.key) {
			*fact = fresh;
			return;
		}
	}
	vec_push(&profile->inputs.data[input].facts, fresh);
}

const char *profile_fact(const struct profile *profile, uint32_t input, const char *key)
{
	const str_id wanted = strpool_find(&profile->strings, key);
	vec_for_each(fact, &profile->inputs.data[input].facts)
		if (fact->key == wanted)
			return profile_text(profile, fact->value);
	return NULL;
}

void profile_add_note(struct profile *profile, uint32_t input, const char *topic, uint32_t object,
		      const char *cause, const char *remedy)
{
	const struct profile_note fresh = { strpool_add(&profile->strings, topic), object,
					    strpool_add(&profile->strings, cause),
					    strpool_add(&profile->strings, remedy) };
	vec_for_each(note, &profile->inputs.data[input].notes)
		if (note->object == object && note->cause == fresh.cause)
			return;
	vec_push(&profile->inputs.data[input].notes, fresh);
}

size_t profile_event_name_length(const char *name)
{
	const char *mark = strrchr(name, '#');
	return mark && mark[1] && !mark[1 + strspn(mark + 1, "0123456789")] ? (size_t)(mark - name)
									    : strlen(name);
}
