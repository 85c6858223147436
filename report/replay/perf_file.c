#include "report/replay/perf_file.h"

#include "format/layout.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/text.h"
#include "libcommon/linux/tasks.h"
#include "report/replay/kallsyms_file.h"
#include "report/replay/perf_events.h"
#include "report/replay/perf_files.h"
#include "report/replay/perf_jit.h"
#include "report/replay/perf_kernel.h"
#include "report/replay/perf_omissions.h"

#include <sys/stat.h>

enum {
	DEFAULT_MAX_CHAIN = 127,
};

/* A sample whose user frames come in a later record. */
struct deferred_sample {
	size_t sample;
	uint32_t earlier; /* with the same cookie, or NO_ID */
};

struct perf_file {
	struct builder *builder;
	struct perf_header header;
	struct perf_files files;
	struct perf_kernel kernel;
	struct tasks tasks;
	size_t tasks_after_collecting;
	u32_vec events; /* the profile's, for each of the header's */
	struct hashmap cgroup_by_id;
	VEC(struct deferred_sample) deferred;
	struct hashmap deferred_by_cookie;
	/* perf can count one loss both ways. */
	uint64_t lost_records;
	uint64_t lost_samples;
	uint64_t malformed;

	struct process *process; /* of the sample being unwound */
	uint64_t time_ns;	 /* likewise */
	bool needs_cfi;
	struct unwinder *unwinder;
	struct raw_frame frames[STACK_MAX_DEPTH];
};

static void add_new_events(struct perf_file *file)
{
	if (!file->events.len)
		perf_events_add_facts(file->builder, &file->header);
	while (file->events.len < file->header.events.len)
		vec_push(&file->events,
			 perf_events_add(file->builder, &file->header, (uint32_t)file->events.len));
}

static uint32_t thread_of(struct perf_file *file, struct task *task, uint64_t cgroup_id)
{
	if (LIKELY(task->tag != NO_ID && task->cgroup_id == cgroup_id))
		return task->tag;
	struct builder *builder = file->builder;
	struct process *process = task->process;
	if (process->tag == NO_ID)
		process->tag = builder_add_process(
			builder, &(struct record_process){ process->pid, process->parent_pid,
							   process->fork_ns });
	const uint32_t cgroup = hashmap_get(&file->cgroup_by_id, cgroup_id);
	const struct record_thread thread = {
		.kind = task->tid ? THREAD_TASK : THREAD_IDLE,
		.process = process->tag,
		.tid = task->tid,
		.comm = task->tid ? task->comm : "swapper",
		.cgroup = cgroup == NO_ID ? "" : profile_text(builder->profile, cgroup),
	};
	builder->spent += 128 + strlen(thread.cgroup) / 8;
	task->cgroup_id = cgroup_id;
	return task->tag = builder_add_thread(builder, &thread);
}

static bool find_region(void *context, uint64_t runtime_addr, struct unwind_region *ret)
{
	struct perf_file *file = context;
	struct process *process = file->process;
	const struct mapping *found = address_space_find(&process->maps->space, runtime_addr);
	if (!found)
		return false;
	struct mapping mapping = *found;
	if (mapping.object != MAPPING_ANONYMOUS) {
		perf_files_resolve(&file->files, &mapping);
	} else {
		if (process->jit_tag == NO_ID)
			process->jit_tag = perf_jit_add(&file->files, process);
		mapping.object = process->jit_tag;
	}
	*ret = file->needs_cfi
		       ? builder_region(file->builder, mapping, runtime_addr, file->time_ns)
		       : (struct unwind_region){
				 .mapping = mapping,
				 .kind = file->builder->profile->objects.data[mapping.object].kind,
			 };
	return true;
}

static struct unwind_space space_of(struct perf_file *file, struct process *process, bool needs_cfi)
{
	file->process = process;
	file->needs_cfi = needs_cfi;
	return (struct unwind_space){ .find = find_region,
				      .context = file,
				      .unknown_object =
					      builder_unknown_object(file->builder, false) };
}

static struct raw_frame frame_at(struct perf_file *file, const struct unwind_space *space,
				 uint64_t ip)
{
	struct unwind_region region;
	if (!find_region(file, ip, &region))
		return (struct raw_frame){ ip, space->unknown_object, false };
	return (struct raw_frame){ ip - region.mapping.start + region.mapping.offset,
				   region.mapping.object, false };
}

static void find_user_frames(struct perf_file *file, const struct perf_event_attr *attr,
			     const struct perf_sample *sample, struct process *process,
			     struct unwind_result *result)
{
	const bool has_stack = sample->user.regs && (attr->sample_type & PERF_SAMPLE_STACK_USER);
	const struct unwind_space space = space_of(file, process, has_stack);
	result->end = sample->deferred_cookie ? END_NO_STACK : END_NO_USER;
	if (has_stack) {
		file->time_ns = sample->origin.time_ns;
		unwind_stack(file->unwinder, &sample->user, &space, result);
		file->builder->spent += WEIGHT_UNWOUND_FRAME * result->count +
					WEIGHT_ANALYSED_INSTRUCTION * result->decoded;
	} else if (sample->user.fp_chain_len) {
		unwind_fp_chain(&sample->user, &space, result);
		if (result->count == sample->user.fp_chain_len &&
		    sample->kernel_chain_len + result->count ==
			    (size_t)(attr->sample_max_stack ?: DEFAULT_MAX_CHAIN))
			result->end = END_DEPTH_LIMIT;
	}
	if (!sample->in_kernel) {
		/* With a precise event, the IP is more exact than the registers. */
		if (!result->count || (has_stack ? sample->ip && sample->ip != sample->user_ip
						 : perf_sample_chain_has_skid(sample)))
			result->frames[0] = frame_at(file, &space, sample->ip);
		result->count = MAX(result->count, (size_t)1);
		process->in_exec = false;
	} else if (process->in_exec && result->count &&
		   result->frames[0].object == space.unknown_object) {
		result->count = 0;
		result->end = END_NO_STACK;
	}
}

static uint32_t stack_of(struct perf_file *file, const struct perf_event_attr *attr,
			 const struct perf_sample *sample, struct task *task)
{
	if (sample->in_guest)
		return END_NO_USER;
	const size_t in_kernel = sample->in_kernel
					 ? perf_kernel_frames(&file->kernel, sample, file->frames,
							      STACK_MAX_DEPTH / 2)
					 : 0;
	struct unwind_result user = { .frames = file->frames + in_kernel,
				      .max = STACK_MAX_DEPTH - in_kernel };
	find_user_frames(file, attr, sample, task->process, &user);
	return builder_stack(file->builder, task->tag, user.end, file->frames,
			     in_kernel + user.count);
}

static void add_sample(struct perf_file *file, uint32_t event, const struct perf_sample *sample)
{
	const struct perf_event_attr *attr = &file->header.events.data[event].attr;
	struct task *task = tasks_get(&file->tasks, sample->origin.pid, sample->origin.tid);
	struct record_sample record = {
		.time_ns = sample->origin.time_ns,
		.period = attr->sample_type & PERF_SAMPLE_PERIOD ? sample->period
								 : attr->sample_period,
		.event = file->events.data[event],
		.thread = thread_of(file, task, sample->cgroup_id),
		.cpu = sample->origin.cpu,
	};
	record.stack = stack_of(file, attr, sample, task);
	if (sample->deferred_cookie && sample->in_kernel) {
		const struct deferred_sample waiting = {
			file->builder->profile->samples.len,
			hashmap_get(&file->deferred_by_cookie, sample->deferred_cookie),
		};
		hashmap_put(&file->deferred_by_cookie, sample->deferred_cookie,
			    (uint32_t)file->deferred.len);
		vec_push(&file->deferred, waiting);
	}
	builder_add_sample(file->builder, &record);
}

static void complete_deferred(struct perf_file *file, const struct perf_sideband *record)
{
	struct builder *builder = file->builder;
	struct task *task = tasks_get(&file->tasks, record->origin.pid, record->origin.tid);
	const struct unwind_space space = space_of(file, task->process, false);
	const struct user_state user = { .arch = file->header.arch,
					 .fp_chain = record->deferred.chain,
					 .fp_chain_len = record->deferred.len };
	struct unwind_result result = { .frames = file->frames, .max = STACK_MAX_DEPTH / 2 };
	unwind_fp_chain(&user, &space, &result);
	const uint32_t outer =
		builder_stack(builder, task->tag, result.end, result.frames, result.count);
	for (uint32_t i = hashmap_get(&file->deferred_by_cookie, record->deferred.cookie);
	     i != NO_ID && builder_has_room(builder); i = file->deferred.data[i].earlier) {
		uint32_t *stack = &builder->profile->samples.stack[file->deferred.data[i].sample];
		*stack = builder_join(builder, outer, *stack);
	}
	hashmap_remove(&file->deferred_by_cookie, record->deferred.cookie);
}

static void apply_mmap(struct perf_file *file, const struct perf_mmap *mmap)
{
	if (mmap->in_kernel) {
		perf_kernel_map(&file->kernel, mmap);
		return;
	}
	if (!mmap->executable)
		return;
	struct process *process = tasks_get(&file->tasks, mmap->pid, mmap->tid)->process;
	if (tasks_is_copy_of_program(process, mmap))
		return;
	const bool anonymous = tasks_path_is_anonymous(mmap->path);
	if (!anonymous)
		perf_jit_note_mapping(&file->files, process, mmap);
	/* A shared set of mappings is copied first, and any may have to move. */
	const size_t mappings = process->maps->space.mappings.len;
	file->builder->spent += process->maps->references > 1 ? 32 * mappings : mappings / 16;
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
		file->builder->profile->processes.data[process->tag].exit_ns = process->end_ns;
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
	if (held > 2 * file->tasks_after_collecting + 1024 && record->origin.time_ns > NS_PER_S) {
		tasks_collect(&file->tasks, record->origin.time_ns - NS_PER_S, note_exit, file);
		file->tasks_after_collecting = file->tasks.tasks.len + file->tasks.processes.len;
	}
}

static void apply_sideband(struct perf_file *file, const struct perf_sideband *record,
			   uint16_t misc)
{
	struct builder *builder = file->builder;
	builder->spent += record->type == PERF_RECORD_SWITCH ? 8 : 512;
	switch (record->type) {
	case PERF_RECORD_MMAP2:
		if ((misc & PERF_RECORD_MISC_CPUMODE_MASK) <= PERF_RECORD_MISC_USER)
			apply_mmap(file, &record->mmap);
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
		break;
	case PERF_RECORD_LOST_SAMPLES:
		file->lost_samples += record->lost;
		break;
	case PERF_RECORD_THROTTLE:
		builder_input(builder)->counters[COUNTER_THROTTLED]++;
		break;
	case PERF_RECORD_KSYMBOL:
		perf_kernel_ksymbol(&file->kernel, &record->ksymbol, record->origin.time_ns);
		break;
	case PERF_RECORD_CGROUP:
		builder->spent += strlen(record->cgroup.path);
		hashmap_put(&file->cgroup_by_id, record->cgroup.id,
			    strpool_add(&builder->profile->strings, record->cgroup.path));
		break;
	case PERF_RECORD_DEFERRED_CHAIN:
		complete_deferred(file, record);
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
		if (UNLIKELY(event >= file->events.len))
			add_new_events(file);
		if (!perf_decode_sample(layout, record, size, &sample))
			file->malformed++;
		else if (file->events.data[event] != NO_ID)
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
	add_new_events(file);
	vec_for_each(process, &file->tasks.processes)
		note_exit(file, *process);
	perf_omissions_note(builder, result);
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
	vec_deinit(&file->events);
	hashmap_deinit(&file->cgroup_by_id);
	vec_deinit(&file->deferred);
	hashmap_deinit(&file->deferred_by_cookie);
	unwinder_destroy(file->unwinder);
	free(file);
}

struct error *perf_file_replay(struct builder *builder, const struct source *source,
			       const char *folder)
{
	struct perf_file *file = xcalloc(1, sizeof(*file));
	struct stat status;
	file->builder = builder;
	file->files = (struct perf_files){
		.builder = builder,
		.header = &file->header,
		.written_s =
			source->fd >= 0 && fstat(source->fd, &status) == 0 ? status.st_mtime : 0,
	};
	file->kernel = (struct perf_kernel){ .builder = builder,
					     .header = &file->header,
					     .folder = folder };
	file->unwinder = unwinder_create();
	struct error *error = perf_header_read(&file->header, source);
	if (!error && builder->options->kallsyms)
		error = kallsyms_file_read(builder->options->kallsyms,
					   &file->kernel.given_kallsyms);
	if (!error) {
		const struct perf_stream_result result = perf_stream_read(
			source, &file->header, on_record, file, builder->options->catalog.progress);
		describe_input(file, &result);
		free(result.fault);
	}
	destroy(file);
	return error;
}
