/* Packing tasks, stacks and samples. */
#include "report/pack/packer.h"

#include "report/model/field.h"

/* The packed IDs of what has been written, by the profile's index. */
struct packed_ids {
	struct hashmap processes;
	struct hashmap threads;
	struct hashmap stacks;
	struct raw_frame *frames;
	struct raw_frame *path; /* room for one stack */
};

static uint32_t packed_process(struct packer *packer, struct packed_ids *ids, uint32_t process)
{
	uint32_t id = hashmap_get(&ids->processes, process);
	if (id != NO_ID)
		return id;
	const struct profile_process *it = &packer->profile->processes.data[process];
	id = writer_put_process(packer->writer,
				&(struct record_process){ it->pid, it->parent_pid, it->start_ns });
	if (it->exit_ns)
		writer_put_exit(packer->writer, id, it->exit_ns);
	if (it->command_line)
		writer_put_command_line(packer->writer, id,
					profile_text(packer->profile, it->command_line));
	hashmap_put(&ids->processes, process, id);
	return id;
}

static uint32_t packed_thread(struct packer *packer, struct packed_ids *ids, uint32_t thread)
{
	uint32_t id = hashmap_get(&ids->threads, thread);
	if (id != NO_ID)
		return id;
	const struct profile_thread *it = &packer->profile->threads.data[thread];
	struct record_thread copy = { it->kind, packed_process(packer, ids, it->process),
				      .tid = it->tid };
	copy.comm = redact_comm(packer->redactor, it);
	copy.cgroup = redact_cgroup(packer->redactor, it);
	id = writer_put_thread(packer->writer, &copy);
	hashmap_put(&ids->threads, thread, id);
	return id;
}

static struct raw_frame packed_frame(const struct packer *packer, const struct profile_frame *frame)
{
	const struct plan *plan = &packer->plan;
	const struct plan_item *item = &plan->items.data[plan->item_by_function[frame->function]];
	const struct object_info *info = image_info(catalog_image(plan->catalog, item->object));
	uint64_t offset = item->packed_start + (frame->addr - item->code.start) - frame->is_return;
	if (object_traits[info->kind].is_elf)
		segments_to_offset(info->segments, info->segment_count, offset, &offset);
	offset += frame->is_return;
	/* A wild user frame can be a kernel address. */
	if (packer->options->redactions & REDACT_KASLR && info->kind == OBJECT_UNKNOWN_USER)
		offset = 0;
	return (struct raw_frame){ offset, packer->objects.data[item->object], frame->is_return };
}

/* `depth` is as plan_cut_depth() gives it. */
static uint32_t packed_stack(struct packer *packer, struct packed_ids *ids, uint32_t stack,
			     uint32_t depth)
{
	const uint64_t key = hashmap_pair(depth, stack);
	uint32_t id = hashmap_get(&ids->stacks, key);
	if (id != NO_ID)
		return id;
	const struct profile_stack *stacks = packer->profile->stacks.data;
	size_t count = 0;
	for (uint32_t at = stack;
	     !profile_stack_is_root(at = profile_physical_stack(packer->profile, at)) &&
	     (!depth || count < depth);
	     at = stacks[at].parent)
		ids->path[count++] = ids->frames[stacks[at].frame];
	id = writer_intern_stack(packer->writer, depth ? END_PACKED : stacks[stack].end, ids->path,
				 count);
	hashmap_put(&ids->stacks, key, id);
	return id;
}

/* A life says that the thread ran whenever it did not wait, so it needs all of its waits. */
static bool keeps_every_wait(const struct selection *selection)
{
	const struct filter *filter = &selection->filter;
	return (filter->all_events ||
		filter->event == profile_find_event(selection->profile, UNIT_OFF_CPU_NS)) &&
	       !filter->cpus.len && !filter->wheres.len && !filter_picks_code(filter) &&
	       !filter->comms.len && !filter->cgroups.len; /* a thread can change these */
}

/* The lives of the threads, and the processes that only --argv tells of. */
static void put_tasks_without_samples(struct packer *packer, struct packed_ids *ids,
				      uint64_t from_ns, uint64_t to_ns)
{
	const struct profile *profile = packer->profile;
	const struct filter *filter = &packer->plan.selection->filter;
	for (size_t i = 0; keeps_every_wait(packer->plan.selection) && i < profile->lives.len;
	     i++) {
		const struct profile_life *life = &profile->lives.data[i];
		if (life->end_ns >= from_ns && life->start_ns < to_ns &&
		    filter_keeps_thread(filter, profile, life->thread))
			writer_put_life(
				packer->writer,
				&(struct record_life){ packed_thread(packer, ids, life->thread),
						       MAX(life->start_ns, from_ns),
						       MIN(life->end_ns, to_ns) });
	}
	for (uint32_t i = 0; i < profile->threads.len; i++) {
		const struct profile_process *process =
			&profile->processes.data[profile->threads.data[i].process];
		if (process->command_line && process->start_ns < to_ns &&
		    (process->exit_ns ?: UINT64_MAX) >= from_ns &&
		    filter_keeps_thread(filter, profile, i))
			packed_thread(packer, ids, i);
	}
}

static void put_sample(struct packer *packer, struct packed_ids *ids, size_t i, uint64_t time_ns,
		       struct field_values *values)
{
	const struct profile *profile = packer->profile;
	const struct profile_samples *samples = &profile->samples;
	struct record_sample sample = {
		.time_ns = time_ns,
		.period = (packer->plan.selection->clipped_waits ?: samples->period)[i],
		.event = packer_get_fields(packer, i, values),
		.fields = values,
		.thread = packed_thread(packer, ids, samples->thread[i]),
		.cpu = samples->cpu[i] == PROFILE_NO_CPU ? NO_ID : samples->cpu[i],
	};
	const uint32_t depth = plan_cut_depth(&packer->plan, i);
	packer->result.losses.cut_samples += depth > 0;
	sample.stack = packed_stack(packer, ids, samples->stack[i], depth);
	for (uint64_t left = field_cell_stacks(field_cell_at(profile, i, 0)); left;
	     left &= left - 1) {
		uint64_t *stack = &values->values[__builtin_ctzll(left)];
		*stack = packed_stack(packer, ids, (uint32_t)*stack, 0);
	}
	vec_for_each(branch, &values->branches)
		branch->stack = packed_stack(packer, ids, branch->stack, 0);
	writer_put_sample(packer->writer, &sample);
	if (packer->result.samples++ % 4096 == 0)
		progress_update(packer->options->progress, "packing samples: %zu%%",
				100 * i / samples->len);
}

static void see_poke(void *context, const struct text_poke *poke)
{
	(void)poke;
	*(bool *)context = true;
}

/* By stack: whether its names or its instructions depend on the moment. The caller frees it. */
static bool *find_timed_stacks(const struct plan *plan)
{
	const struct profile *profile = plan->profile;
	AUTO_FREE bool *items = xcalloc(plan->items.len + 1, sizeof(bool));
	for (size_t i = 0; i < plan->items.len; i++) {
		const struct plan_item *item = &plan->items.data[i];
		const struct profile_object *object = &profile->objects.data[item->object];
		items[i] = object->kind == OBJECT_JIT || object->loaded_ns;
		if (item->need >= NEED_CODE)
			plan_for_each_poke(plan, item, see_poke, &items[i]);
	}
	bool *stacks = xcalloc(profile->stacks.len, sizeof(bool));
	for (size_t i = STACK_END_COUNT; i < profile->stacks.len; i++) {
		const struct profile_stack *node = &profile->stacks.data[i];
		stacks[i] =
			stacks[node->parent] ||
			(plan->frame_kept[node->frame] &&
			 items[plan->item_by_function[profile->frames.data[node->frame].function]]);
	}
	return stacks;
}

/* Like samples come together, where they take next to no room. */
static int compare_samples(const void *left, const void *right, void *context)
{
	const struct selection *selection = context;
	const struct profile_samples *samples = &selection->profile->samples;
	const struct rank_range *ranks = selection->order.ranks;
	const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	return COMPARE(samples->event[a], samples->event[b])
		       ?: COMPARE(samples->cpu[a], samples->cpu[b])
		       ?: COMPARE(samples->thread[a], samples->thread[b])
		       ?: COMPARE(ranks[samples->stack[a]].first, ranks[samples->stack[b]].first)
		       ?: COMPARE(a, b);
}

/* Each step's rounded samples come first, and then those that must keep their times. */
static void put_rounded(struct packer *packer, struct packed_ids *ids, uint64_t from_ns,
			struct field_values *values)
{
	const struct selection *selection = packer->plan.selection;
	const struct profile *profile = packer->profile;
	const struct profile_samples *samples = &profile->samples;
	const uint64_t step_ns = packer->options->thrift.time_step_ns;
	AUTO_FREE bool *is_timed = find_timed_stacks(&packer->plan);
	AUTO_VEC u32_vec rounded = { 0 }, exact = { 0 };
	for (uint32_t i = 0; i < samples->len; rounded.len = exact.len = 0) {
		const uint64_t start_ns =
			samples->time_ns[i] -
			(samples->time_ns[i] - MIN(from_ns, samples->time_ns[i])) % step_ns;
		for (; i < samples->len && samples->time_ns[i] - start_ns < step_ns &&
		       (start_ns >= from_ns || samples->time_ns[i] < from_ns);
		     i++) {
			/* The members of a group find their leader's sample by its place. */
			u32_vec *list =
				is_timed[samples->stack[i]] ||
						profile->events.data[samples->event[i]].leader !=
							NO_ID
					? &exact
					: &rounded;
			if (selection_has(selection, i))
				vec_push(list, i);
		}
		if (rounded.len)
			qsort_r(rounded.data, rounded.len, sizeof(uint32_t), compare_samples,
				(void *)selection);
		vec_for_each(sample, &rounded)
			put_sample(packer, ids, *sample, start_ns, values);
		vec_for_each(sample, &exact)
			put_sample(packer, ids, *sample, samples->time_ns[*sample], values);
		packer->result.losses.rounded_samples += rounded.len;
	}
}

void packer_put_samples(struct packer *packer)
{
	const struct profile *profile = packer->profile;
	struct packed_ids ids = { .frames = xcalloc(profile->frames.len, sizeof(struct raw_frame)),
				  .path = xcalloc(STACK_MAX_DEPTH, sizeof(struct raw_frame)) };
	for (size_t i = 0; i < profile->frames.len; i++)
		if (packer->plan.frame_kept[i])
			ids.frames[i] = packed_frame(packer, &profile->frames.data[i]);
	uint64_t from_ns, to_ns;
	filter_time_range(&packer->plan.selection->filter, profile->inputs.data, &from_ns, &to_ns);
	CLEANUP(field_values_deinit) struct field_values values = { 0 };
	if (packer->options->thrift.time_step_ns && !plan_has_waits(&packer->plan)) {
		put_rounded(packer, &ids, MAX(from_ns, profile->inputs.data[0].start_ns), &values);
	} else {
		selection_for_each(i, packer->plan.selection)
			put_sample(packer, &ids, i, MIN(profile->samples.time_ns[i], to_ns),
				   &values);
	}
	put_tasks_without_samples(packer, &ids, from_ns, to_ns);
	hashmap_deinit(&ids.processes);
	hashmap_deinit(&ids.threads);
	hashmap_deinit(&ids.stacks);
	free(ids.frames);
	free(ids.path);
}
