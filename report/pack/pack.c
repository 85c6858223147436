/* Packing facts, tasks, stacks and samples. */
#include "report/pack/packer.h"

#include "libcommon/base/facts.h"
#include "libcommon/base/parse.h"
#include "libcommon/base/text.h"
#include "libcommon/base/version.h"
#include "report/model/field.h"
#include "report/model/summary.h"

#include <inttypes.h>

/* The packed IDs of what has been written, by the profile's index. */
struct packed_ids {
	struct hashmap processes;
	struct hashmap threads;
	struct hashmap stacks;
};

static void put_number(struct packer *packer, const char *key, uint64_t value)
{
	AUTO_FREE char *text = xasprintf("%" PRIu64, value);
	writer_put_fact(packer->writer, key, text);
}

static void put_times(struct packer *packer)
{
	const struct profile_input *input = packer->profile->inputs.data;
	uint64_t from_ns, to_ns, clock_ns, unix_ns;
	filter_time_range(&packer->plan.selection->filter, input, &from_ns, &to_ns);
	from_ns = MIN(MAX(from_ns, input->start_ns), input->end_ns);
	put_number(packer, FACT_START_NS, from_ns);
	put_number(packer, FACT_END_NS, MAX(MIN(to_ns, input->end_ns), from_ns));
	if (parse_u64(profile_fact(packer->profile, 0, FACT_START_NS) ?: "", &clock_ns) &&
	    parse_u64(profile_fact(packer->profile, 0, FACT_START_UNIX_NS) ?: "", &unix_ns))
		put_number(packer, FACT_START_UNIX_NS, unix_ns + (from_ns - clock_ns));
}

static void put_facts(struct packer *packer)
{
	const struct profile *profile = packer->profile;
	const struct profile_input *input = profile->inputs.data;
	vec_for_each(fact, &input->facts) {
		const char *key = profile_text(profile, fact->key);
		const char *value = profile_text(profile, fact->value);
		/* Those hold the IDs that events had. */
		if (redact_keeps_fact(&packer->redactor, key, value) &&
		    !text_starts_with(key, FACT_MULTIPLEXED_PREFIX) &&
		    !text_starts_with(key, FACT_SCALED_PREFIX))
			writer_put_fact(packer->writer, key, value);
	}
	put_times(packer);
	const uint64_t left_out = profile->samples.len - packer->plan.selection->selected.samples;
	if (left_out)
		put_number(packer, FACT_FILTERED_OUT, summary_filtered_out(profile) + left_out);
	writer_put_fact(packer->writer, FACT_PACKED, "krep " PROGRAM_VERSION);
	AUTO_BUFFER struct buffer words = { 0 };
	redact_put_words(&words, packer->options->redactions | redact_parse_fact(profile_fact(
								       profile, 0, FACT_REDACTED)));
	if (words.len)
		writer_put_fact(packer->writer, FACT_REDACTED, buffer_text(&words));
	for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
		if (input->counters[counter])
			writer_put_count(packer->writer, counter, input->end_ns,
					 input->counters[counter]);
}

static void put_notes(struct packer *packer)
{
	const struct profile *profile = packer->profile;
	vec_for_each(note, &profile->inputs.data[0].notes) {
		struct record_note copy = { profile_text(profile, note->topic), NO_ID,
					    profile_text(profile, note->cause),
					    profile_text(profile, note->remedy) };
		/* What this machine's debug files are like says nothing about the recording. */
		if (strcmp(copy.topic, NOTE_DEBUG_FILE) == 0 ||
		    (note->object != NO_ID && !packer->plan.object_kept[note->object]))
			continue;
		if (note->object != NO_ID)
			copy.object = packer->objects.data[note->object];
		if (strcmp(copy.topic, NOTE_DAMAGE) == 0) {
			copy.cause = "packed from a file that was cut or damaged";
			copy.remedy = "";
		} else if (!redact_keeps_note_text(&packer->redactor)) {
			copy.cause = redact_note_text(copy.topic);
			copy.remedy = "";
		}
		writer_put_note(packer->writer, &copy);
	}
}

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
	if (it->command_line && redact_keeps_command_lines(&packer->redactor))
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
	copy.comm = redact_comm(&packer->redactor, it);
	copy.cgroup = redact_cgroup(&packer->redactor, it);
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

static uint32_t packed_stack(struct packer *packer, struct packed_ids *ids, uint32_t stack,
			     const struct raw_frame *packed_frames, struct raw_frame *frames)
{
	uint32_t id = hashmap_get(&ids->stacks, stack);
	if (id != NO_ID)
		return id;
	const struct profile_stack *stacks = packer->profile->stacks.data;
	size_t count = 0;
	for (uint32_t at = stack;
	     !profile_stack_is_root(at = profile_physical_stack(packer->profile, at));
	     at = stacks[at].parent)
		frames[count++] = packed_frames[stacks[at].frame];
	id = writer_intern_stack(packer->writer, stacks[stack].end, frames, count);
	hashmap_put(&ids->stacks, stack, id);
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

static void put_samples(struct packer *packer)
{
	const struct profile *profile = packer->profile;
	const struct profile_samples *samples = &profile->samples;
	AUTO_FREE struct raw_frame *frames = xcalloc(STACK_MAX_DEPTH, sizeof(*frames));
	AUTO_FREE struct raw_frame *packed_frames = xcalloc(profile->frames.len, sizeof(*frames));
	for (size_t i = 0; i < profile->frames.len; i++)
		if (packer->plan.frame_kept[i])
			packed_frames[i] = packed_frame(packer, &profile->frames.data[i]);
	struct packed_ids ids = { 0 };
	uint64_t from_ns, to_ns;
	filter_time_range(&packer->plan.selection->filter, profile->inputs.data, &from_ns, &to_ns);
	CLEANUP(field_values_deinit) struct field_values values = { 0 };
	selection_for_each(i, packer->plan.selection) {
		struct record_sample sample = {
			.time_ns = MIN(samples->time_ns[i], to_ns),
			.period = (packer->plan.selection->clipped_waits ?: samples->period)[i],
			.event = packer_get_fields(packer, i, &values),
			.fields = &values,
			.thread = packed_thread(packer, &ids, samples->thread[i]),
			.cpu = samples->cpu[i] == PROFILE_NO_CPU ? NO_ID : samples->cpu[i],
		};
		sample.stack = packed_stack(packer, &ids, samples->stack[i], packed_frames, frames);
		for (uint64_t left = field_cell_stacks(field_cell_at(profile, i, 0)); left;
		     left &= left - 1) {
			uint64_t *stack = &values.values[__builtin_ctzll(left)];
			*stack =
				packed_stack(packer, &ids, (uint32_t)*stack, packed_frames, frames);
		}
		vec_for_each(branch, &values.branches)
			branch->stack =
				packed_stack(packer, &ids, branch->stack, packed_frames, frames);
		writer_put_sample(packer->writer, &sample);
		if (packer->result.samples++ % 4096 == 0)
			progress_update(packer->options->progress, "packing samples: %zu%%",
					100 * i / samples->len);
	}
	put_tasks_without_samples(packer, &ids, from_ns, to_ns);
	hashmap_deinit(&ids.processes);
	hashmap_deinit(&ids.threads);
	hashmap_deinit(&ids.stacks);
}

struct error *pack_write(const struct selection *selection, struct catalog *catalog,
			 const struct pack_options *options, int fd, struct pack_result *ret)
{
	struct packer packer = {
		.profile = selection->profile,
		.options = options,
		.writer = writer_create(fd, WRITER_SMALL),
		.redactor = { .profile = selection->profile, .redactions = options->redactions },
	};
	packer.redactor.has_short_addresses =
		arch_from_name(profile_fact(packer.profile, 0, FACT_ARCH) ?: "") == ARCH_I386;
	plan_init(&packer.plan, selection, catalog, options->redactions & REDACT_CODE,
		  options->progress);
	if (options->redactions & REDACT_KASLR)
		rebase_init(&packer.rebase, &packer.plan);
	put_facts(&packer);
	packer_put_objects(&packer);
	put_notes(&packer);
	packer_put_lines(&packer);
	packer_put_events(&packer);
	put_samples(&packer);
	struct error *error = writer_finish(packer.writer);
	progress_clear(options->progress);
	*ret = packer.result;

	writer_destroy(packer.writer);
	plan_deinit(&packer.plan);
	rebase_deinit(&packer.rebase);
	redactor_deinit(&packer.redactor);
	vec_deinit(&packer.objects);
	vec_deinit(&packer.events);
	vec_deinit(&packer.schemas);
	return error;
}
