#include "record/tasks/tracker.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/text.h"
#include "libcommon/linux/proc_text.h"
#include "record/code/moved_text.h"
#include "record/host/machine.h"
#include "record/host/proc.h"
#include "record/host/system_file.h"
#include "record/sandbox/requests.h"

/* Samples can trail a thread's exit record. */
#define EXIT_GRACE_NS NS_PER_S
#define SWEEP_INTERVAL_NS (10 * NS_PER_S)

/*
 * process->maps_read_ns is the time from which its maps are right. Below this one, they must be
 * read from /proc: nothing announced the process, or records were lost since.
 */
static uint64_t trusted_from(const struct tracker *tracker)
{
	return MAX(tracker->gap_start_ns, 1U);
}

static const struct jit_runtime *runtime_of(const struct tracker *tracker,
					    const struct process *process)
{
	vec_for_each(mapping, &process->maps->space.mappings) {
		const struct jit_runtime *runtime =
			mapping->object == MAPPING_ANONYMOUS
				? NULL
				: jit_runtime_of(
					  tracker->binaries.files.data[mapping->object].mmap.path);
		if (runtime)
			return runtime;
	}
	return NULL;
}

static struct object *jit_of(struct tracker *tracker, struct process *process)
{
	struct object *object = objects_find(tracker->binaries.objects, process->jit_tag);
	if (LIKELY(object))
		return object;
	const struct object_info info = { .kind = OBJECT_JIT, .path = "", .pid = process->pid };
	object = objects_add(tracker->binaries.objects, &info);
	object->jit = jit_create(&tracker->jits, process->pid,
				 process->start_ns ? machine_to_unix_ns(process->start_ns) : 0,
				 runtime_of(tracker, process));
	process->jit_tag = object->serial;
	return object;
}

/* key_ns is the time of the record, or that which a whole scan shares. */
static void add_mapping(struct tracker *tracker, struct process *process,
			const struct perf_mmap *mmap, uint64_t key_ns, bool is_record)
{
	struct mapping mapping = { mmap->start, mmap->end, mmap->file_offset, MAPPING_ANONYMOUS };
	const uint64_t key = mapped_files_key(mmap, key_ns);
	if (!tasks_path_is_anonymous(mmap->path)) {
		mapping.object =
			binary_cache_intern(&tracker->binaries, key, mmap, is_record ? key_ns : 0);
		mapping.offset = mapped_files_is_vdso(mmap) ? 0 : mapping.offset;
	}
	tasks_map(process, mapping);
	if (mapping.object != MAPPING_ANONYMOUS && jit_files_is_dump_path(mmap->path))
		jit_add_dump(jit_of(tracker, process)->jit, key, mmap->start);
}

/* No record tells of munmap, so the surplus is usually long gone, and /proc has the truth. */
static void check_room(struct tracker *tracker, struct process *process)
{
	if (LIKELY(!process->maps->is_overfull))
		return;
	if (process->maps->is_crowded)
		notes_add(tracker->binaries.notes, NOTE_BUDGET, NO_ID, "",
			  "a process has more than %d executable mappings, and code in the further "
			  "ones has no names",
			  TASKS_MAX_MAPPINGS);
	else if (process->maps_read_ns != UINT64_MAX)
		process->maps_read_ns = 0;
}

struct maps_job {
	uint32_t pid; /* becomes that of a live thread */
	uint64_t key_ns;
	struct buffer text;
	struct proc_stat stat;
	struct moved_text moved;
};

static void read_maps(void *argument)
{
	struct maps_job *job = argument;
	job->pid = request_maps(job->pid, job->key_ns, &job->text);
	if (job->text.len && proc_read_stat(job->pid, &job->stat))
		moved_text_find(job->pid, job->key_ns, &job->text, &job->moved);
}

/* NULL if /proc cannot be used, or does not answer. */
static struct maps_job *run_maps_job(struct tracker *tracker, uint32_t pid)
{
	if (machine_self()->proc_is_foreign)
		return NULL;
	struct maps_job *job = xcalloc(1, sizeof(*job));
	job->pid = pid;
	job->key_ns = tracker->gap_start_ns;
	return guard_run(tracker->binaries.guard, read_maps, job) ? job : NULL;
}

static void destroy_maps_job(struct maps_job *job)
{
	moved_text_deinit(&job->moved);
	buffer_deinit(&job->text);
	free(job);
}

static void map_moved_text(struct tracker *tracker, struct process *process,
			   const struct moved_piece *piece, uint32_t tid)
{
	struct perf_mmap mmap = piece->neighbour;
	mmap.pid = process->pid;
	mmap.tid = tid;
	const uint64_t key = mapped_files_key(&mmap, tracker->gap_start_ns);
	tasks_map(process,
		  (struct mapping){ piece->start, piece->end, piece->file_offset,
				    binary_cache_intern(&tracker->binaries, key, &mmap, 0) });
}

/* Whether it lands on a library's text: as a copy, or because that has been unloaded. */
static bool may_replace_text(const struct tracker *tracker, const struct process *process,
			     const struct perf_mmap *mmap)
{
	if (!tasks_path_may_be_copy(mmap->path))
		return false;
	const struct address_space *space = &process->maps->space;
	for (size_t i = vec_upper_bound(&space->mappings, start, mmap->end - 1);
	     i-- && space->mappings.data[i].end > mmap->start;) {
		const uint32_t file = space->mappings.data[i].object;
		if (file == MAPPING_ANONYMOUS)
			continue;
		const char *path = tracker->binaries.files.data[file].mmap.path;
		if (!text_starts_with(path, "/memfd:") && !text_starts_with(mmap->path, path))
			return true;
	}
	return false;
}

static void apply_mmap(struct tracker *tracker, struct process *process,
		       const struct perf_mmap *mmap, uint64_t time_ns)
{
	if (tasks_is_copy_of_program(process, mmap))
		return;
	struct maps_job *job = may_replace_text(tracker, process, mmap)
				       ? run_maps_job(tracker, process->pid)
				       : NULL;
	add_mapping(tracker, process, mmap, time_ns, true);
	if (job) {
		vec_for_each(piece, &job->moved.pieces)
			if (piece->start < mmap->end && piece->end > mmap->start)
				map_moved_text(tracker, process, piece, job->pid);
		destroy_maps_job(job);
	}
	check_room(tracker, process);
}

static void install_data_maps(struct tracker *tracker, struct process *process,
			      const struct maps_job *job)
{
	if (!tracker->follows_data)
		return;
	AUTO_BUFFER struct buffer path = { 0 };
	struct cursor in = cursor_make(job->text.data, job->text.len);
	for (struct perf_mmap mmap; proc_text_next_mapping(&in, &path, &mmap);)
		tasks_map_data(&tracker->tasks, process, &mmap);
	process->maps->data_read_ns = machine_now_ns();
}

static void install_maps(struct tracker *tracker, struct process *process,
			 const struct maps_job *job)
{
	tasks_clear_maps(process);
	process->in_exec = false;
	AUTO_BUFFER struct buffer path = { 0 };
	struct cursor in = cursor_make(job->text.data, job->text.len);
	for (struct perf_mmap mmap; proc_text_next_mapping(&in, &path, &mmap);) {
		mmap.pid = process->pid;
		mmap.tid = job->pid;
		if (mmap.executable)
			add_mapping(tracker, process, &mmap, tracker->gap_start_ns, false);
	}
	vec_for_each(piece, &job->moved.pieces)
		map_moved_text(tracker, process, piece, job->pid);
	const struct mapping *program =
		address_space_find(&process->maps->space, job->stat.code_start);
	if (program)
		process->maps->program = *program;
	process->maps->is_crowded = process->maps->space.mappings.len > TASKS_MAX_MAPPINGS * 3 / 4;
	check_room(tracker, process);
}

/* Whether every file that /proc shows is where the records put it. */
static bool maps_agree(const struct tracker *tracker, const struct process *process,
		       const struct maps_job *job)
{
	AUTO_BUFFER struct buffer path = { 0 };
	struct cursor in = cursor_make(job->text.data, job->text.len);
	for (struct perf_mmap mmap; proc_text_next_mapping(&in, &path, &mmap);) {
		if (!mmap.executable || mmap.path[0] == '[')
			continue;
		const struct mapping *known = address_space_find(&process->maps->space, mmap.start);
		if (!known || known->end < mmap.end)
			return false;
		if (known->object == MAPPING_ANONYMOUS
			    ? !tasks_path_is_anonymous(mmap.path)
			    : !text_starts_with(
				      mmap.path,
				      tracker->binaries.files.data[known->object].mmap.path) ||
				      known->offset + (mmap.start - known->start) !=
					      mmap.file_offset)
			return false;
	}
	return true;
}

/* With is_scan, no sample is older than the reading. */
static void read_process(struct tracker *tracker, struct process *process, bool is_scan)
{
	process->maps_read_ns = UINT64_MAX;
	struct maps_job *job = run_maps_job(tracker, process->pid);
	if (!job)
		return;
	if (!is_scan && job->text.len && !process->maps->is_overfull &&
	    maps_agree(tracker, process, job)) {
		process->maps_read_ns = trusted_from(tracker);
	} else if (job->text.len) {
		install_maps(tracker, process, job);
		process->maps_read_ns = is_scan ? trusted_from(tracker) : machine_now_ns();
	}
	install_data_maps(tracker, process, job);
	destroy_maps_job(job);
}

static void read_comm(struct tracker *tracker, uint32_t pid, uint32_t tid)
{
	char comm[TASK_COMM_SIZE];
	if (!machine_self()->proc_is_foreign && proc_read_comm(tid, comm))
		tasks_comm(&tracker->tasks, &(struct perf_comm){ pid, tid, false, comm }, 0);
}

void tracker_scan(struct tracker *tracker, uint32_t pid)
{
	struct proc_status status;
	if (!proc_read_status(pid, &status) || !proc_is_running(&status))
		return;
	struct process *process = tasks_get(&tracker->tasks, pid, pid)->process;
	process->parent_pid = status.parent_pid;
	AUTO_VEC u32_vec tids = { 0 };
	if (status.threads > 1)
		system_file_list_numbers(SYSTEM_THREADS, pid, &tids);
	else
		vec_push(&tids, pid);
	vec_for_each(tid, &tids)
		read_comm(tracker, pid, *tid);
	if (status.state == 'Z')
		tasks_exit(&tracker->tasks, &(struct perf_task){ .pid = pid, .tid = pid },
			   machine_now_ns());
	if (status.has_memory || status.threads > 1)
		read_process(tracker, process, true);
	else
		process->maps_read_ns = trusted_from(tracker);
}

void tracker_apply(struct tracker *tracker, const struct perf_sideband *record)
{
	struct tasks *tasks = &tracker->tasks;
	const uint64_t time_ns = record->origin.time_ns;
	/* PID 0 is the idle task, or any task outside krec's PID namespace. */
	if (record->type == PERF_RECORD_MMAP2 && record->mmap.pid) {
		struct task *task = tasks_get(tasks, record->mmap.pid, record->mmap.tid);
		if (tracker->follows_data)
			tasks_map_data(tasks, task->process, &record->mmap);
		if (record->mmap.executable)
			apply_mmap(tracker, task->process, &record->mmap, time_ns);
	} else if (record->type == PERF_RECORD_COMM && record->comm.pid) {
		tasks_comm(tasks, &record->comm, time_ns);
		if (record->comm.is_exec && time_ns > tracker->gap_end_ns)
			tasks_find(tasks, record->comm.tid)->process->maps_read_ns =
				trusted_from(tracker);
	} else if (record->type == PERF_RECORD_FORK && record->task.pid) {
		tasks_fork(tasks, &record->task, time_ns);
		/* That its parent could not be read does not mean that it cannot. */
		struct process *child = tasks_find(tasks, record->task.tid)->process;
		if (child->maps_read_ns == UINT64_MAX)
			child->maps_read_ns = 0;
	} else if (record->type == PERF_RECORD_EXIT && record->task.pid) {
		tasks_exit(tasks, &record->task, time_ns);
	} else if (record->type == PERF_RECORD_CGROUP) {
		cgroup_paths_add(&tracker->cgroups, record->cgroup.id, record->cgroup.path);
	}
}

bool tracker_is_false_exit(const struct tracker *tracker, const struct perf_sideband *record)
{
	const struct task *task = record->type == PERF_RECORD_EXIT
					  ? tasks_find(&tracker->tasks, record->task.tid)
					  : NULL;
	/* It comes between the new name and the first mapping. */
	return task && !task->exit_ns && task->process->in_exec &&
	       !task->process->maps->space.mappings.len &&
	       task->process->start_ns > tracker->gap_end_ns;
}

void tracker_note_gap(struct tracker *tracker, uint64_t time_ns)
{
	tracker->gap_start_ns = MAX(time_ns, tracker->gap_start_ns + 2);
	tracker->gap_end_ns = machine_now_ns();
	remaps_deinit(&tracker->remaps);
}

struct task *tracker_refresh(struct tracker *tracker, uint32_t pid, uint32_t tid)
{
	struct task *task = tasks_get(&tracker->tasks, pid, tid);
	const bool is_stale = task->process->maps_read_ns < trusted_from(tracker);
	if (UNLIKELY(is_stale))
		read_process(tracker, task->process, false);
	/* A known name is that of its moment, unless records were lost since. */
	if (UNLIKELY(task->comm[0] ? is_stale && tracker->gap_start_ns
				   : is_stale || task->tag == NO_ID)) {
		read_comm(tracker, pid, tid);
		task->tag = 0; /* tried */
	}
	return task;
}

struct object *tracker_resolve(struct tracker *tracker, struct process *process,
			       struct mapping *mapping)
{
	struct object *object =
		mapping->object == MAPPING_ANONYMOUS
			? NULL
			: binary_cache_resolve(&tracker->binaries, process->pid, mapping);
	if (LIKELY(object))
		return object;
	mapping->offset = mapping->start;
	const bool is_first = process->jit_tag == NO_ID;
	object = jit_of(tracker, process);
	/* At once, while the process is there to show where its files are. */
	if (is_first)
		jit_update(object->jit);
	return object;
}

/* Ends the threads whose exit record was lost, or they would stay for ever. */
static void sweep(struct tracker *tracker)
{
	tracker->swept_ns = machine_now_ns();
	AUTO_VEC u32_vec tids = { 0 };
	vec_for_each(task, &tracker->tasks.tasks)
		if (!(*task)->exit_ns)
			vec_push(&tids, (*task)->tid);
	request_gone_threads(&tids);
	vec_for_each(tid, &tids) {
		const struct task *task = tasks_find(&tracker->tasks, *tid);
		if (task)
			tasks_exit(&tracker->tasks,
				   &(struct perf_task){ .pid = task->process->pid, .tid = *tid },
				   tracker->swept_ns);
	}
}

struct collection {
	struct tracker *tracker;
	void (*on_process)(void *context, const struct process *process);
	void *context;
};

static void release_process(void *context, const struct process *process)
{
	const struct collection *collection = context;
	struct object *jit = objects_find(collection->tracker->binaries.objects, process->jit_tag);
	if (jit)
		jit->in_use = false;
	collection->on_process(collection->context, process);
}

void tracker_collect(struct tracker *tracker, uint64_t now_ns,
		     void (*on_process)(void *context, const struct process *process),
		     void *context)
{
	if (tracker->gap_end_ns && now_ns > tracker->swept_ns + SWEEP_INTERVAL_NS)
		sweep(tracker);
	struct collection collection = { tracker, on_process, context };
	tasks_collect(&tracker->tasks, now_ns - MIN(now_ns, EXIT_GRACE_NS), release_process,
		      &collection);
	binary_cache_collect(&tracker->binaries, &tracker->tasks, now_ns);
}

void tracker_deinit(struct tracker *tracker)
{
	binary_cache_deinit(&tracker->binaries);
	tasks_deinit(&tracker->tasks);
	remaps_deinit(&tracker->remaps);
	cgroup_paths_deinit(&tracker->cgroups);
	jit_tables_deinit(&tracker->jits.tables);
}
