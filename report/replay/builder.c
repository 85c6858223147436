/* An input's facts, tasks, objects and samples, and the commit that completes them. */
#include "report/replay/builder.h"

#include "format/layout.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/facts.h"
#include "libcommon/base/parse.h"
#include "libcommon/base/text.h"
#include "report/replay/sample_order.h"
#include "report/replay/sched_events.h"
#include "report/replay/wait_parts.h"

#include <sys/utsname.h>

enum {
	MAX_FACTS = 4096,
	MAX_NOTES = 4096,
	MAX_RELEASE = 128,
};

void builder_init(struct builder *builder, struct profile *profile, struct catalog *catalog,
		  struct known_code *known, const struct replay_options *options, const char *path,
		  uint64_t file_size)
{
	*builder = (struct builder){
		.profile = profile,
		.catalog = catalog,
		.options = options,
		.known = known,
		.input = (uint32_t)profile->inputs.len,
		.budget.allowance = layout_readers_allowance(file_size),
		.first_process = (uint32_t)profile->processes.len,
		.first_thread = (uint32_t)profile->threads.len,
		.first_object = (uint32_t)profile->objects.len,
		.first_frame = (uint32_t)profile->frames.len,
		.first_unnamed_frame = (uint32_t)profile->frames.len,
		.first_stack = (uint32_t)profile->stacks.len,
		.first_schema = (uint32_t)profile->schemas.len,
		.unknown_objects = { NO_ID, NO_ID },
		.unknown_thread = NO_ID,
	};
	vec_push(&profile->inputs, (struct profile_input){
					   .path = strpool_add(&profile->strings, path),
					   .file_size = file_size,
					   .first_sample = profile->samples.len,
				   });
}

static uint64_t number_fact(const struct builder *builder, const char *key, uint64_t fallback)
{
	const char *text = profile_fact(builder->profile, builder->input, key);
	uint64_t value;
	return text && parse_u64(text, &value) ? value : fallback;
}

static void set_times(struct builder *builder)
{
	const struct profile_samples *samples = &builder->profile->samples;
	struct profile_input *input = builder_input(builder);
	uint64_t start_ns = number_fact(builder, FACT_START_NS, UINT64_MAX);
	uint64_t end_ns = number_fact(builder, FACT_END_NS, 0);
	for (size_t i = input->first_sample; i < samples->len; i++) {
		start_ns = MIN(start_ns, samples->time_ns[i]);
		end_ns = MAX(end_ns, samples->time_ns[i]);
	}
	input->start_ns = start_ns == UINT64_MAX ? end_ns : start_ns;
	input->end_ns = MAX(end_ns, input->start_ns);
	const uint64_t unix_ns = number_fact(builder, FACT_START_UNIX_NS, 0);
	input->start_unix_ns =
		unix_ns ? unix_ns - number_fact(builder, FACT_START_NS, input->start_ns) +
				  input->start_ns
			: 0;
}

/* A wait counts for its part in that time. */
static void keep_the_end(struct builder *builder)
{
	struct profile *profile = builder->profile;
	struct profile_samples *samples = &profile->samples;
	struct profile_input *input = builder_input(builder);
	const uint64_t start_ns =
		MAX(input->start_ns, input->end_ns - MIN(input->end_ns, builder->options->last_ns));
	size_t kept = input->first_sample;
	for (size_t i = input->first_sample; i < samples->len; i++) {
		if (samples->time_ns[i] < start_ns)
			continue;
		if (profile->events.data[samples->event[i]].unit == UNIT_OFF_CPU_NS)
			samples->period[i] =
				MIN(samples->period[i], samples->time_ns[i] - start_ns);
		profile_samples_move(samples, i, kept++);
	}
	samples->len = kept;
	input->sample_count = kept - input->first_sample;
	vec_for_each(life, &profile->lives)
		life->start_ns = MIN(MAX(life->start_ns, start_ns), life->end_ns);
	input->start_unix_ns += input->start_unix_ns ? start_ns - input->start_ns : 0;
	input->start_ns = start_ns;
}

static void charge_for_events(struct builder *builder, size_t first_sample)
{
	const struct profile *profile = builder->profile;
	const size_t count = profile->samples.len - first_sample;
	if (profile->events.len < 2)
		return;
	AUTO_FREE bool *seen = xcalloc(profile->events.len, sizeof(bool));
	for (size_t i = first_sample; i < profile->samples.len; i++) {
		budget_charge(&builder->budget, COST_SAMPLE_REVISITED,
			      seen[profile->samples.event[i]] ? 0 : count);
		seen[profile->samples.event[i]] = true;
	}
}

struct error *builder_commit(struct builder *builder)
{
	struct profile *profile = builder->profile;
	struct profile_input *input = builder_input(builder);
	const size_t first_new = input->first_sample + input->sample_count;
	builder_intern_waiting(builder);
	sample_order_sort(&profile->samples, first_new);
	builder_name_frames(builder, first_new);
	if (builder->reshapes_stacks)
		builder_tell_namesakes_apart(builder);
	pairing_run(builder, first_new);
	if (builder->options->derives_waits && !input->sample_count && sched_events_derive(builder))
		sample_order_sort(&profile->samples, first_new);
	charge_for_events(builder, first_new);
	if (input->sample_count)
		sample_order_sort(&profile->samples, input->first_sample);
	wait_parts_join(profile, input->first_sample);
	input->sample_count = profile->samples.len - input->first_sample;
	builder_join_programs(builder);
	set_times(builder);
	if (builder->options->last_ns)
		keep_the_end(builder);
	const char *host = profile_fact(profile, builder->input, FACT_HOST);
	input->host = strpool_add(
		&profile->strings,
		host && *host ? host : text_basename(profile_text(profile, input->path)));
	return builder_has_room(builder) ? NULL : layout_refusal(input->file_size);
}

void builder_deinit(struct builder *builder)
{
	vec_deinit(&builder->programs);
	vec_deinit(&builder->program_of_thread);
	vec_deinit(&builder->schemas);
	hashmap_deinit(&builder->shown_by_symbol);
	hashmap_deinit(&builder->copies_by_event);
	vec_deinit(&builder->counted_ppm);
	pairing_deinit(&builder->pairing);
	hashmap_deinit(&builder->frame_by_stand_in_and_function);
	for (size_t i = 0; i < RECENT_STACKS; i++)
		vec_deinit(&builder->recent[i].levels);
	buffer_deinit(&builder->text);
	vec_deinit(&builder->path);
	vec_deinit(&builder->inlined);
	hashmap_deinit(&builder->inlined_by_hash);
	vec_deinit(&builder->has_runtime_frame);
}

void builder_set_fact(struct builder *builder, const char *key, const char *value)
{
	budget_charge(&builder->budget, COST_STEP, builder_input(builder)->facts.len);
	if (builder_input(builder)->facts.len < MAX_FACTS && builder_has_room(builder))
		profile_set_fact(builder->profile, builder->input, key, value);
}

void builder_add_note(struct builder *builder, const char *topic, uint32_t object,
		      const char *cause, const char *remedy)
{
	if (builder_input(builder)->notes.len >= MAX_NOTES || !builder_has_room(builder))
		return;
	budget_charge(&builder->budget, COST_STEP, builder_input(builder)->notes.len);
	profile_add_note(builder->profile, builder->input, topic, object, cause, remedy);
}

void builder_add_damage(struct builder *builder, const char *what, bool is_cut, const char *remedy)
{
	builder->text.len = 0;
	buffer_put_text(&builder->text, what);
	if (is_cut && builder->profile->samples.len > builder_input(builder)->first_sample) {
		set_times(builder);
		const struct profile_input *input = builder_input(builder);
		buffer_printf(&builder->text, "; showing the first %.1f s",
			      (double)(input->end_ns - input->start_ns) / (double)NS_PER_S);
	}
	profile_add_note(builder->profile, builder->input, NOTE_DAMAGE, NO_ID,
			 buffer_text(&builder->text), remedy);
}

/* Two of one name each count everything. Only --pack declares one event twice, for its fields. */
static str_id name_event(struct builder *builder, const struct record_event *event)
{
	struct strpool *strings = &builder->profile->strings;
	const str_id name = strpool_add(strings, event->name);
	const uint64_t key = hashmap_pair(name, event->unit);
	const uint32_t before = hashmap_get(&builder->copies_by_event, key);
	if (before == NO_ID || profile_fact(builder->profile, builder->input, FACT_PACKED)) {
		hashmap_put(&builder->copies_by_event, key, 1);
		return name;
	}
	hashmap_put(&builder->copies_by_event, key, before + 1);
	AUTO_FREE char *numbered = xasprintf("%s#%u", event->name, before + 1);
	return strpool_add(strings, numbered);
}

uint32_t builder_add_event(struct builder *builder, const struct record_event *event)
{
	struct profile *profile = builder->profile;
	const str_id name = name_event(builder, event);
	for (uint32_t i = 0; i < profile->events.len; i++)
		if (profile->events.data[i].name == name &&
		    profile->events.data[i].unit == event->unit)
			return i;
	if (profile->events.len == UINT16_MAX) {
		budget_exhaust(&builder->budget);
		return 0;
	}
	vec_push(&profile->events, (struct profile_event){ name, event->unit, event->frequency_hz,
							   event->period, NO_ID, 0 });
	return (uint32_t)profile->events.len - 1;
}

uint32_t builder_add_process(struct builder *builder, const struct record_process *process)
{
	vec_push(&builder->programs,
		 (struct profile_process){ builder->input, process->pid, process->parent_pid,
					   process->start_ns, 0, 0 });
	return (uint32_t)builder->programs.len - 1;
}

uint32_t builder_add_thread(struct builder *builder, const struct record_thread *thread)
{
	struct profile *profile = builder->profile;
	const uint32_t process =
		thread->process != NO_ID
			? thread->process
			: builder_add_process(builder, &(struct record_process){ .pid = NO_ID });
	vec_push(&builder->program_of_thread, process);
	vec_push(&profile->threads,
		 (struct profile_thread){
			 .kind = thread->kind,
			 .input = builder->input,
			 .process = NO_ID,
			 .pid = builder->programs.data[process].pid,
			 .tid = thread->tid,
			 .comm = strpool_add(&profile->strings, thread->comm),
			 .cgroup = strpool_add(&profile->strings, thread->cgroup),
		 });
	return (uint32_t)profile->threads.len - 1;
}

static const char *object_name(const struct object_info *info, struct buffer *text)
{
	if (object_traits[info->kind].label)
		return object_traits[info->kind].label;
	const char *path = info->path ?: "";
	text->len = 0;
	if (info->kind == OBJECT_MODULE) {
		buffer_printf(text, "[%s]", path);
	} else {
		buffer_put(text, text_basename(path), text_undeleted_length(text_basename(path)));
	}
	return text->len ? buffer_text(text) : "[unknown]";
}

static void add_runtime(struct builder *builder, struct image *image)
{
	const char *host = profile_fact(builder->profile, builder->input, FACT_HOST);
	const char *start = profile_fact(builder->profile, builder->input, FACT_SCRIPTS_UNIX_NS);
	struct utsname here;
	uint64_t start_unix_ns;
	if (host && start && !uname(&here) && strcmp(host, here.nodename) == 0 &&
	    parse_u64(start, &start_unix_ns))
		image_trust_sources(image, start_unix_ns);
	builder->reshapes_stacks = true;
	builder->reshaping_budget.allowance = builder->budget.allowance;
}

uint32_t builder_add_object(struct builder *builder, const struct object_info *info)
{
	struct profile *profile = builder->profile;
	uint64_t identity;
	const uint32_t shared = builder_find_shared(builder, info, &identity);
	if (shared != NO_ID)
		return shared;
	const char *release = object_kind_is_kernel(info->kind)
				      ? profile_fact(profile, builder->input, FACT_KERNEL)
				      : NULL;
	if (release && strnlen(release, MAX_RELEASE) == MAX_RELEASE)
		release = NULL;
	budget_charge(&builder->budget, COST_OBJECT, 1);
	vec_push(&builder->known->objects,
		 (struct built_object){
			 .image = catalog_add(builder->catalog, builder->input, info, release),
			 .is_of_runtime = info->kind == OBJECT_BINARY &&
					  (binary_is_of_runtime(text_basename(info->path)) ||
					   text_starts_with(info->path, REDACTED_RUNTIME_PREFIX)),
			 .input = builder->input,
			 .identity = identity,
		 });
	if (object_traits[info->kind].is_runtime)
		add_runtime(builder,
			    builder->known->objects.data[builder->known->objects.len - 1].image);
	vec_push(&profile->objects,
		 (struct profile_object){
			 .kind = info->kind,
			 .arch = info->arch,
			 .input = builder->input,
			 .name = strpool_add(&profile->strings, object_name(info, &builder->text)),
			 .path = strpool_add(&profile->strings, info->path),
			 .id = info->id,
			 .runtime_addr = info->runtime_addr,
			 .size = info->size,
			 .loaded_ns = info->loaded_ns,
		 });
	return (uint32_t)profile->objects.len - 1;
}

uint32_t builder_unknown_object(struct builder *builder, bool in_kernel)
{
	if (UNLIKELY(builder->unknown_objects[in_kernel] == NO_ID))
		builder->unknown_objects[in_kernel] = builder_add_object(
			builder, &(struct object_info){ .kind = in_kernel ? OBJECT_UNKNOWN_KERNEL
									  : OBJECT_UNKNOWN_USER,
							.path = "" });
	return builder->unknown_objects[in_kernel];
}

struct unwind_region builder_region(struct builder *builder, struct mapping mapping,
				    uint64_t runtime_addr, uint64_t time_ns)
{
	struct built_object *object = builder_object(builder, mapping.object);
	const enum object_kind kind = builder->profile->objects.data[mapping.object].kind;
	if (UNLIKELY(!object->table_known)) {
		object->table_known = true;
		if (object_traits[kind].is_elf)
			object->table = image_unwind_table(object->image);
	}
	struct unwind_region region = { .mapping = mapping, .kind = kind, .table = object->table };
	if (kind == OBJECT_JIT)
		budget_charge(
			&builder->budget, COST_STEP,
			image_narrow_jit_region(object->image, runtime_addr, time_ns, &region));
	return region;
}

static uint32_t unknown_thread(struct builder *builder)
{
	const struct record_thread lost = { .process = NO_ID, .tid = NO_ID, .comm = "[unknown]" };
	if (builder->unknown_thread == NO_ID)
		builder->unknown_thread = builder_add_thread(builder, &lost);
	return builder->unknown_thread;
}

static void push_sample(struct builder *builder, const struct record_sample *sample, uint32_t stack)
{
	struct profile_samples *samples = &builder->profile->samples;
	if (UNLIKELY(samples->len == samples->cap))
		profile_reserve_samples(builder->profile, samples->len + 1024);
	budget_charge(&builder->budget, COST_SAMPLE, 1);
	const size_t at = samples->len++;
	samples->time_ns[at] = sample->time_ns;
	samples->period[at] = sample->period;
	samples->thread[at] = sample->thread != NO_ID ? sample->thread : unknown_thread(builder);
	samples->stack[at] = stack;
	samples->cpu[at] = (uint16_t)MIN(sample->cpu, (uint32_t)PROFILE_NO_CPU);
	samples->event[at] = (uint16_t)sample->event;
	if (samples->fields)
		samples->fields[at] = 0;
}

void builder_add_sample(struct builder *builder, const struct record_sample *sample)
{
	uint32_t stack = sample->stack;
	if (UNLIKELY(profile_stack_is_root(stack)))
		stack = builder_call(builder, stack,
				     builder_frame(builder, (struct raw_frame){ .object = NO_ID }));
	push_sample(builder, sample, stack);
}

void builder_add_stacked_sample(struct builder *builder, const struct record_sample *sample,
				enum stack_end end, const struct raw_frame *frames, size_t count)
{
	if (!count || count > SHALLOW_DEPTH) {
		push_sample(builder, sample,
			    builder_stack(builder, sample->thread, end, frames, count));
		return;
	}
	push_sample(builder, sample, end);
	builder_let_wait(builder, builder->profile->samples.len - 1, frames, count);
}
