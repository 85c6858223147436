#include "report/replay/perf_file.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/text.h"
#include "libcommon/resolve/counter_log.h"
#include "libcommon/resolve/resolver.h"
#include "report/replay/kallsyms_file.h"
#include "report/replay/perf_deferred.h"
#include "report/replay/perf_events.h"
#include "report/replay/perf_files.h"
#include "report/replay/perf_held_chains.h"
#include "report/replay/perf_jit.h"
#include "report/replay/perf_kernel.h"
#include "report/replay/perf_omissions.h"
#include "report/replay/perf_waits.h"

#include <sys/stat.h>

struct perf_file {
	struct builder *builder;
	struct perf_header header;
	struct perf_files files;
	struct perf_kernel kernel;
	struct perf_held_chains held;
	struct tasks tasks;
	size_t tasks_after_collecting;
	perf_known_event_vec events; /* one for each of the header's */
	struct hashmap cgroup_by_id;
	struct perf_deferred_chains deferred;
	struct perf_waits waits;
	struct perf_omissions omissions;
	/* perf can count one loss both ways. */
	uint64_t lost_records;
	uint64_t lost_samples;
	uint64_t malformed;

	struct resolver resolver;
	struct counter_log counters;
	struct field_values values;
	size_t events_checked; /* for the next two */
	bool has_data_addresses;
	bool may_have_waits;
};

static uint32_t thread_of(struct perf_file *file, const struct resolved_sample *resolved,
			  uint64_t cgroup_id)
{
	struct task *task = resolved->task;
	if (LIKELY(task->tag != NO_ID && task->cgroup_id == cgroup_id))
		return task->tag;
	struct builder *builder = file->builder;
	struct process *process = task->process;
	if (process->tag == NO_ID)
		process->tag = builder_add_process(
			builder, &(struct record_process){ resolved->pid, process->parent_pid,
							   process->fork_ns });
	const uint32_t cgroup = hashmap_get(&file->cgroup_by_id, cgroup_id);
	const struct record_thread thread = {
		.kind = resolved->kind,
		.process = process->tag,
		.tid = resolved->tid,
		.comm = resolved->comm,
		.cgroup = cgroup == NO_ID ? "" : profile_text(builder->profile, cgroup),
	};
	budget_charge(&builder->budget, COST_THREAD, 1);
	budget_charge(&builder->budget, COST_HASHED_BYTE, strlen(thread.cgroup));
	task->cgroup_id = cgroup_id;
	return task->tag = builder_add_thread(builder, &thread);
}

static void find_object(void *context, const struct resolver_query *query,
			struct unwind_region *region)
{
	struct perf_file *file = context;
	struct process *process = query->process;
	if (region->mapping.object != MAPPING_ANONYMOUS) {
		perf_files_resolve(&file->files, &region->mapping);
	} else {
		if (process->jit_tag == NO_ID)
			process->jit_tag = perf_jit_add(&file->files, process);
		region->mapping.object = process->jit_tag;
	}
	if (query->needs_table)
		*region = builder_region(file->builder, region->mapping, query->runtime_addr,
					 query->time_ns);
	else
		region->kind = file->builder->profile->objects.data[region->mapping.object].kind;
}

static const struct symbol *find_symbol(void *context, struct raw_frame code, uint64_t distance)
{
	const struct perf_file *file = context;
	struct image *image = builder_object(file->builder, code.object)->image;
	const struct object_info *info = image_info(image);
	uint64_t elf_vaddr;
	if (!segments_to_mapped_vaddr(info->segments, info->segment_count, code.offset, &elf_vaddr))
		return NULL;
	struct image_function ignored;
	/* That has the file's symbols read. */
	image_find_function(image, elf_vaddr + distance, 0, &ignored);
	return symtab_find(image_symbols(image), elf_vaddr + distance);
}

/* An object is in the profile only once a sample may need it. */
static struct resolver *resolver_for(struct perf_file *file, bool in_kernel)
{
	if (in_kernel)
		perf_kernel_load(&file->kernel);
	file->resolver.unknown_object = builder_unknown_object(file->builder, false);
	return &file->resolver;
}

/* The name of a kernel address is looked for in each module, at a fraction of a step. */
static void charge_for_names(struct perf_file *file, const struct field_plan *plan,
			     const struct perf_sample *sample)
{
	const uint64_t addresses =
		(uint64_t)__builtin_popcountll(plan->named_addresses) + (sample->data_addr >> 63);
	budget_charge(&file->builder->budget, COST_STEP,
		      addresses * MIN(file->kernel.units.len, (size_t)512) / 4);
}

/*
 * For the sample that was just resolved. As in perf, an event that is read with its samples has
 * its count's increase for a period, and no sample if there is none.
 */
static uint64_t add_fields(struct perf_file *file, uint32_t event, const struct perf_sample *sample,
			   struct record_sample *record)
{
	struct builder *builder = file->builder;
	const struct perf_event_entry *entry = &file->header.events.data[event];
	const struct perf_known_event *known = &file->events.data[event];
	uint64_t increases[FIELDS_MAX];
	budget_charge(&builder->budget, COST_READ_COUNTER, sample->counter_count);
	counter_log_advance(&file->counters, &entry->layout, sample, entry->attr.inherit,
			    increases);
	if (known->own_counter < sample->counter_count) {
		record->period = increases[known->own_counter];
		record->event = record->period ? record->event : NO_ID;
	}
	if (!file->kernel.loaded && field_plan_needs_kernel(&known->plan, sample))
		perf_kernel_load(&file->kernel);
	charge_for_names(file, &known->plan, sample);
	field_plan_read(&known->plan, &file->resolver, sample, increases, &file->values);
	vec_for_each(branch, &file->values.branches)
		branch->stack = builder_call(
			builder,
			builder_call(builder, END_NO_USER, builder_frame(builder, branch->ends[1])),
			builder_frame(builder, branch->ends[0]));
	return builder_add_fields(builder, known->schema, &file->values);
}

static void add_sample(struct perf_file *file, uint32_t event, const struct perf_sample *sample)
{
	struct builder *builder = file->builder;
	const struct perf_event_entry *entry = &file->header.events.data[event];
	const struct perf_event_attr *attr = &entry->attr;
	const struct perf_known_event *known = &file->events.data[event];
	if (UNLIKELY(!known->is_declared))
		perf_events_declare(builder, &file->header, &file->events, event, sample);
	if (attr->sample_type & PERF_OMISSIONS_PARTS)
		perf_omissions_add_sample(&file->omissions, entry, known, sample);
	const bool has_fields = known->schema != NO_ID || sample->counter_count;
	const bool is_held = !has_fields && !sample->deferred_cookie &&
			     perf_held_chains_want(&file->held, sample);
	struct resolved_sample resolved;
	resolver_resolve(resolver_for(file, sample->in_kernel && !is_held), sample, known->method,
			 &resolved);
	if (sample->user.regs) {
		budget_charge(&builder->budget, COST_UNWOUND_FRAME, resolved.unwound.count);
		budget_charge(&builder->budget, COST_ANALYSED_INSTRUCTION,
			      resolved.unwound.decoded);
	}
	struct record_sample record = {
		.time_ns = sample->origin.time_ns,
		.period = attr->sample_type & PERF_SAMPLE_PERIOD ? sample->period
								 : attr->sample_period,
		.event = known->index,
		.thread = thread_of(file, &resolved, sample->cgroup_id),
		.cpu = sample->origin.cpu,
	};
	perf_waits_see_time(&file->waits, record.time_ns);
	if (UNLIKELY(known->is_wait))
		perf_waits_place(&file->waits, sample, resolved.task, &record);
	if (LIKELY(!has_fields && !resolved.is_deferred && resolved.frame_count)) {
		const size_t later = is_held ? resolved.kernel_frame_count : 0;
		builder_add_stacked_sample(builder, &record, resolved.end, resolved.frames + later,
					   resolved.frame_count - later);
		if (is_held)
			perf_held_chains_add(&file->held, sample);
		return;
	}
	record.stack = builder_stack(builder, record.thread, resolved.end, resolved.frames,
				     resolved.frame_count);
	const size_t first = builder->profile->samples.len;
	if (has_fields) {
		const uint64_t fields = add_fields(file, event, sample, &record);
		builder_add_fielded_sample(builder, &record, fields);
	} else {
		builder_add_sample(builder, &record);
	}
	if (resolved.is_deferred)
		perf_deferred_add_samples(&file->deferred, sample, &resolved, first);
}

static void add_deferred_chain(struct perf_file *file, const struct perf_sideband *record)
{
	struct resolved_sample user;
	resolver_resolve_deferred(resolver_for(file, false), record, file->header.arch, &user);
	perf_deferred_add_chain(&file->deferred, record->deferred.cookie, &user);
}

/* A shared set of mappings is copied first, and any may have to move. */
static void charge_for_mapping(struct perf_file *file, const struct process *process)
{
	const struct process_maps *maps = process->maps;
	budget_charge(&file->builder->budget,
		      maps->references > 1 ? COST_COPIED_MAPPING : COST_MOVED_MAPPING,
		      maps->space.mappings.len + maps->data.mappings.len);
}

static void check_new_events(struct perf_file *file)
{
	for (; file->events_checked < file->header.events.len; file->events_checked++) {
		const struct perf_event_attr *attr =
			&file->header.events.data[file->events_checked].attr;
		file->has_data_addresses |= perf_events_has_addresses(attr);
		file->may_have_waits |= attr->type == PERF_TYPE_SOFTWARE &&
					attr->config == PERF_COUNT_SW_BPF_OUTPUT;
	}
}

static void map_data(struct perf_file *file, const struct perf_mmap *mmap)
{
	if (!file->has_data_addresses)
		return;
	struct process *process = tasks_get(&file->tasks, mmap->pid, mmap->tid)->process;
	charge_for_mapping(file, process);
	tasks_map_data(&file->tasks, process, mmap);
}

/* perf inject marks what it finds in the chain of a kernel sample as a guest's user code. */
static bool is_injected(uint16_t misc)
{
	return (misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_GUEST_USER &&
	       misc & PERF_RECORD_MISC_MMAP_BUILD_ID;
}

static void apply_mmap(struct perf_file *file, const struct perf_mmap *mmap, uint16_t misc)
{
	if ((misc & PERF_RECORD_MISC_CPUMODE_MASK) > PERF_RECORD_MISC_USER && !is_injected(misc))
		return;
	if (mmap->in_kernel || (is_injected(misc) && mmap->start >> 63)) {
		perf_held_chains_release(&file->held);
		perf_kernel_map(&file->kernel, mmap);
		return;
	}
	map_data(file, mmap);
	if (!mmap->executable)
		return;
	struct process *process = tasks_get(&file->tasks, mmap->pid, mmap->tid)->process;
	if (tasks_is_copy_of_program(process, mmap))
		return;
	const bool anonymous = tasks_path_is_anonymous(mmap->path);
	if (!anonymous)
		perf_jit_note_mapping(&file->files, process, mmap);
	charge_for_mapping(file, process);
	tasks_map(process, (struct mapping){
				   .start = mmap->start,
				   .end = mmap->end,
				   .offset = anonymous ? mmap->start : mmap->file_offset,
				   .object = anonymous ? MAPPING_ANONYMOUS
						       : perf_files_add(&file->files, mmap),
			   });
}

static void note_exit(void *context, const struct process *process)
{
	struct perf_file *file = context;
	if (process->tag != NO_ID)
		file->builder->programs.data[process->tag].exit_ns = process->end_ns;
}

static void apply_fork(struct perf_file *file, const struct perf_sideband *record, uint16_t misc)
{
	/* perf describes the tasks that were already running as forks, with this flag. */
	if (misc & PERF_RECORD_MISC_FORK_EXEC || !record->origin.time_ns) {
		struct task *task = tasks_get(&file->tasks, record->task.pid, record->task.tid);
		if (record->task.parent_pid != record->task.pid)
			task->process->parent_pid = record->task.parent_pid;
		return;
	}
	tasks_fork(&file->tasks, &record->task, record->origin.time_ns);
	const size_t held = file->tasks.tasks.len + file->tasks.processes.len;
	/* The sums of waits come last, and need the mappings of tasks that are long gone. */
	if (!file->may_have_waits && held > 2 * file->tasks_after_collecting + 1024 &&
	    record->origin.time_ns > NS_PER_S) {
		tasks_collect(&file->tasks, record->origin.time_ns - NS_PER_S, note_exit, file);
		file->tasks_after_collecting = file->tasks.tasks.len + file->tasks.processes.len;
	}
}

static void apply_sideband(struct perf_file *file, const struct perf_sideband *record,
			   uint16_t misc)
{
	struct builder *builder = file->builder;
	const bool is_frequent =
		record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_DEFERRED_CHAIN;
	budget_charge(&builder->budget, is_frequent ? COST_SWITCH_RECORD : COST_OTHER_RECORD, 1);
	check_new_events(file);
	perf_waits_see_time(&file->waits, record->origin.time_ns);
	switch (record->type) {
	case PERF_RECORD_MMAP2:
		apply_mmap(file, &record->mmap, misc);
		break;
	case PERF_RECORD_COMM:
		tasks_comm(&file->tasks, &record->comm, record->origin.time_ns);
		break;
	case PERF_RECORD_FORK:
		apply_fork(file, record, misc);
		break;
	case PERF_RECORD_EXIT:
		tasks_exit(&file->tasks, &record->task, record->origin.time_ns);
		break;
	case PERF_RECORD_LOST:
		file->lost_records += record->lost;
		pairing_add_loss(&builder->pairing, record->origin.time_ns);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		file->lost_samples += record->lost;
		break;
	case PERF_RECORD_THROTTLE:
		builder_input(builder)->counters[COUNTER_THROTTLED]++;
		break;
	case PERF_RECORD_KSYMBOL:
		perf_held_chains_release(&file->held);
		perf_kernel_ksymbol(&file->kernel, &record->ksymbol, record->origin.time_ns);
		break;
	case PERF_RECORD_CGROUP:
		budget_charge(&builder->budget, COST_TEXT_BYTE, strlen(record->cgroup.path));
		hashmap_put(&file->cgroup_by_id, record->cgroup.id,
			    strpool_add(&builder->profile->strings, record->cgroup.path));
		break;
	case PERF_RECORD_DEFERRED_CHAIN:
		add_deferred_chain(file, record);
		break;
	default:
		break;
	}
}

static bool on_record(void *context, uint32_t event, const uint8_t *record, size_t size)
{
	struct perf_file *file = context;
	const struct perf_layout *layout = &file->header.events.data[event].layout;
	struct perf_event_header header;
	memcpy(&header, record, sizeof(header));
	if (header.type == PERF_RECORD_SAMPLE) {
		struct perf_sample sample;
		if (UNLIKELY(file->events.len < file->header.events.len))
			perf_events_add_new(file->builder, &file->header, &file->events);
		const struct perf_known_event *known = &file->events.data[event];
		if (!perf_decode_sample(layout, record, size, &sample) ||
		    (known->is_wait && sample.raw && !perf_waits_unpack(&sample)))
			file->malformed++;
		else if (known->index != NO_ID)
			add_sample(file, event, &sample);
	} else {
		struct perf_sideband sideband;
		if (perf_decode_sideband(layout, record, size, &sideband))
			apply_sideband(file, &sideband, header.misc);
		else
			file->malformed++;
	}
	return builder_has_room(file->builder);
}

static void describe_input(struct perf_file *file, const struct perf_stream_result *result)
{
	struct builder *builder = file->builder;
	perf_held_chains_release(&file->held);
	perf_events_finish(builder, &file->header, &file->events);
	perf_waits_finish(&file->waits, builder);
	vec_for_each(process, &file->tasks.processes)
		note_exit(file, *process);
	perf_omissions_note(&file->omissions, builder, &file->header, result);
	struct profile_input *input = builder_input(builder);
	input->counters[COUNTER_LOST] = MAX(file->lost_records, file->lost_samples);
	input->counters[COUNTER_SKIPPED] = result->skipped;
	input->finished = !file->header.unfinished && !result->is_cut;
	input->damaged_chunks =
		(uint32_t)MIN(file->malformed, INT32_MAX) + (result->fault && !result->is_cut);
	if (file->malformed) {
		AUTO_FREE char *what =
			xasprintf("damaged: %s records are malformed; showing the rest",
				  text_count(file->malformed).text);
		builder_add_damage(builder, what, false, "copy the file again");
	}
	if (result->fault || file->header.unfinished) {
		AUTO_FREE char *what = xasprintf(
			"%s: %s", input->finished ? "damaged" : "cut short",
			result->fault ?: "perf's trailer, with the build IDs, is missing");
		builder_add_damage(
			builder, what, true,
			"copy the file again, unless perf itself was killed or out of space");
	}
}

static void destroy(struct perf_file *file)
{
	perf_header_deinit(&file->header);
	perf_files_deinit(&file->files);
	perf_kernel_deinit(&file->kernel);
	tasks_deinit(&file->tasks);
	perf_events_deinit(&file->events);
	counter_log_deinit(&file->counters);
	field_values_deinit(&file->values);
	hashmap_deinit(&file->cgroup_by_id);
	perf_deferred_deinit(&file->deferred);
	perf_omissions_deinit(&file->omissions);
	resolver_deinit(&file->resolver);
	free(file);
}

struct error *perf_file_replay(struct builder *builder, const struct byte_store *store,
			       const char *folder)
{
	struct perf_file *file = xcalloc(1, sizeof(*file));
	struct stat status;
	file->builder = file->deferred.builder = builder;
	file->files = (struct perf_files){
		.builder = builder,
		.header = &file->header,
		.written_s = store->fd >= 0 && fstat(store->fd, &status) == 0 ? status.st_mtime : 0,
	};
	file->kernel = (struct perf_kernel){ .builder = builder,
					     .header = &file->header,
					     .folder = folder };
	file->held.kernel = &file->kernel;
	file->resolver = (struct resolver){ .tasks = &file->tasks,
					    .kernel = &file->kernel.space,
					    .find_object = find_object,
					    .find_symbol = find_symbol,
					    .context = file };
	struct error *error = perf_header_read(&file->header, store);
	if (!error && builder->options->kallsyms)
		error = kallsyms_file_read(builder->options->kallsyms,
					   &file->kernel.given_kallsyms);
	if (!error) {
		const struct perf_stream_result result = perf_stream_read(
			store, &file->header, on_record, file, builder->options->catalog.progress);
		describe_input(file, &result);
		free(result.fault);
	}
	destroy(file);
	return error;
}
