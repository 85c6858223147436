#include "libcommon/linux/tasks.h"

#include "libcommon/base/text.h"

#include <stdio.h>

#define MAX_DATA_PATHS_SIZE (16 * MIB)

struct task *tasks_find(const struct tasks *tasks, uint32_t tid)
{
	const uint32_t index = hashmap_get(&tasks->task_by_tid, tid);
	return index == NO_ID ? NULL : tasks->tasks.data[index];
}

struct process *tasks_find_process(const struct tasks *tasks, uint32_t pid)
{
	const uint32_t index = hashmap_get(&tasks->process_by_pid, pid);
	return index == NO_ID ? NULL : tasks->processes.data[index];
}

static void release_maps(struct process_maps *maps)
{
	if (maps && !--maps->references) {
		address_space_deinit(&maps->space);
		address_space_deinit(&maps->data);
		free(maps);
	}
}

void tasks_clear_maps(struct process *process)
{
	release_maps(process->maps);
	process->maps = xcalloc(1, sizeof(*process->maps));
	process->maps->references = 1;
}

/* Ends whichever process had the PID. `origin` is the one that forked or called exec, or NULL. */
static struct process *add_process(struct tasks *tasks, uint32_t pid, uint64_t time_ns,
				   const struct process *origin)
{
	struct process *old = tasks_find_process(tasks, pid);
	if (old && !old->end_ns)
		old->end_ns = MAX(time_ns, 1U);
	struct process *process = xmalloc(sizeof(*process));
	*process = (struct process){
		.serial = tasks->next_serial++,
		.pid = pid,
		.start_ns = time_ns,
		.fork_ns = time_ns,
		.selected = origin && origin->selected,
		.maps_read_ns = origin ? origin->maps_read_ns : 0,
		.tag = NO_ID,
		.jit_tag = NO_ID,
		.runtime_tag = NO_ID,
	};
	tasks_clear_maps(process);
	hashmap_put(&tasks->process_by_pid, pid, (uint32_t)tasks->processes.len);
	vec_push(&tasks->processes, process);
	return process;
}

static void end_thread(struct task *task, uint64_t time_ns)
{
	if (task->exit_ns)
		return;
	task->exit_ns = MAX(time_ns, 1U);
	if (!--task->process->live_threads && !task->process->end_ns)
		task->process->end_ns = task->exit_ns;
}

static void rename_task(struct tasks *tasks, struct task *task, const char *comm)
{
	snprintf(task->comm, sizeof(task->comm), "%s", comm);
	task->serial = tasks->next_serial++;
	task->tag = NO_ID;
}

/* Takes the place of whichever thread had the TID. */
static struct task *add_task(struct tasks *tasks, struct process *process, uint32_t tid,
			     uint64_t time_ns, const struct task *origin)
{
	const struct task inherited = origin ? *origin : (struct task){ 0 };
	process->live_threads++;
	process->references++;
	struct task *task = tasks_find(tasks, tid);
	if (task) {
		end_thread(task, time_ns);
		task->process->references--;
	} else {
		task = xmalloc(sizeof(*task));
		hashmap_put(&tasks->task_by_tid, tid, (uint32_t)tasks->tasks.len);
		vec_push(&tasks->tasks, task);
	}
	*task = (struct task){ .tid = tid, .process = process, .selected = inherited.selected };
	if (inherited.tid == tid || inherited.twinned_ns <= time_ns) {
		task->twinned_roles = inherited.twinned_roles;
		task->twinned_ns = inherited.twinned_ns;
	}
	rename_task(tasks, task, inherited.comm);
	return task;
}

struct task *tasks_get(struct tasks *tasks, uint32_t pid, uint32_t tid)
{
	struct task *task = tasks_find(tasks, tid);
	if (LIKELY(task && task->process->pid == pid))
		return task;
	struct process *process =
		tasks_find_process(tasks, pid) ?: add_process(tasks, pid, 0, NULL);
	return add_task(tasks, process, tid, 0, NULL);
}

void tasks_fork(struct tasks *tasks, const struct perf_task *record, uint64_t time_ns)
{
	struct process *process = tasks_find_process(tasks, record->parent_pid);
	if (record->pid != record->parent_pid) {
		const struct process *parent = process;
		process = add_process(tasks, record->pid, time_ns, parent);
		process->parent_pid = record->parent_pid;
		if (parent) {
			release_maps(process->maps);
			process->maps = parent->maps;
			process->maps->references++;
			process->runtime_tag = parent->runtime_tag;
		}
	} else if (!process) {
		process = add_process(tasks, record->pid, 0, NULL);
	} else {
		/* It lives, so there was a thread that nothing announced. */
		process->end_ns = 0;
	}
	add_task(tasks, process, record->tid, time_ns, tasks_find(tasks, record->parent_tid));
}

void tasks_exit(struct tasks *tasks, const struct perf_task *record, uint64_t time_ns)
{
	struct task *task = tasks_find(tasks, record->tid);
	if (!task)
		return;
	/* A leader that nothing announced, and that has not exited, keeps the process alive. */
	task->process->leader_has_exited |= record->tid == record->pid;
	if (!task->process->leader_has_exited && !task->process->end_ns &&
	    task->process->live_threads == 1)
		tasks_get(tasks, task->process->pid, task->process->pid);
	end_thread(task, time_ns);
}

void tasks_comm(struct tasks *tasks, const struct perf_comm *record, uint64_t time_ns)
{
	struct task *task = tasks_get(tasks, record->pid, record->tid);
	if (record->is_exec) {
		const struct process *before = task->process;
		struct process *process = add_process(tasks, record->pid, time_ns, before);
		process->parent_pid = before->parent_pid;
		process->fork_ns = before->fork_ns;
		process->in_exec = true;
		task = add_task(tasks, process, record->tid, time_ns, task);
	}
	if (strncmp(task->comm, record->name, sizeof(task->comm) - 1) != 0)
		rename_task(tasks, task, record->name);
}

/* What it replaces must not lend it a name. A split would add a mapping, so its head goes too. */
static void leave_out(struct address_space *space, struct mapping mapping)
{
	const struct mapping *first = address_space_find(space, mapping.start);
	const struct mapping *last = address_space_find(space, mapping.end - 1);
	const bool splits = first && first == last;
	address_space_unmap(space, splits ? first->start : mapping.start, mapping.end);
}

static void copy_space(struct address_space *space)
{
	space->mappings.cap = space->mappings.len;
	space->mappings.data = space->mappings.len
				       ? xmemdup(space->mappings.data,
						 space->mappings.len * sizeof(struct mapping))
				       : NULL;
}

static struct process_maps *own_maps(struct process *process)
{
	if (process->maps->references > 1) {
		process->maps->references--;
		process->maps = xmemdup(process->maps, sizeof(*process->maps));
		process->maps->references = 1;
		copy_space(&process->maps->space);
		copy_space(&process->maps->data);
	}
	return process->maps;
}

/* False if there is no room for it. */
static bool map_within_limit(struct address_space *space, struct mapping mapping)
{
	const bool has_room = space->mappings.len < TASKS_MAX_MAPPINGS;
	if (has_room)
		address_space_map(space, mapping);
	else
		leave_out(space, mapping);
	return has_room;
}

static void map_range(struct process *process, struct mapping mapping)
{
	if (mapping.start >= mapping.end || address_space_has(&process->maps->space, mapping))
		return;
	struct process_maps *maps = own_maps(process);
	maps->is_overfull |= !map_within_limit(&maps->space, mapping);
}

void tasks_map_data(struct tasks *tasks, struct process *process, const struct perf_mmap *mmap)
{
	const bool is_anonymous = tasks_path_is_anonymous(mmap->path) && mmap->path[0] != '[' &&
				  !text_starts_with(mmap->path, "/SYSV");
	const char *path = is_anonymous ? "[anon]" : mmap->path;
	if (tasks->data_paths.arena.total_size > MAX_DATA_PATHS_SIZE &&
	    strpool_find(&tasks->data_paths, path) == NO_ID)
		path = "[unknown]";
	/* Neighbours that are anonymous join. A file's parts stay apart, as its code must. */
	const struct mapping mapping = { mmap->start, mmap->end, *path == '/' ? 0 : mmap->start,
					 strpool_add_len(&tasks->data_paths, path,
							 text_undeleted_length(path)) };
	if (mapping.start < mapping.end && !address_space_has(&process->maps->data, mapping))
		map_within_limit(&own_maps(process)->data, mapping);
}

void tasks_unmap_data(struct process *process, uint64_t start, uint64_t end)
{
	struct address_space *data = &own_maps(process)->data;
	if (data->mappings.len < TASKS_MAX_MAPPINGS)
		address_space_unmap(data, start, end);
	else
		leave_out(data, (struct mapping){ .start = start, .end = end });
}

void tasks_map(struct process *process, struct mapping mapping)
{
	if (mapping.object != MAPPING_ANONYMOUS) {
		/* The kernel maps the executable before anything else. */
		const bool is_program = process->in_exec && !process->maps->program.end;
		map_range(process, mapping);
		if (is_program)
			process->maps->program = mapping;
		return;
	}
	const struct mapping program = process->maps->program;
	const uint64_t above = MAX(mapping.start, program.end);
	map_range(process, (struct mapping){ mapping.start, MIN(mapping.end, program.start),
					     mapping.start, MAPPING_ANONYMOUS });
	map_range(process, (struct mapping){ above, mapping.end, above, MAPPING_ANONYMOUS });
}

bool tasks_is_32_bit(const struct process *process)
{
	const struct address_space *space = &process->maps->space;
	return space->mappings.len &&
	       space->mappings.data[space->mappings.len - 1].end <= UINT32_MAX;
}

static bool is_named(const char *path, size_t length, const char *name)
{
	return length == strlen(name) && text_starts_with(path, name);
}

/* Whole names, since a real file's path can start with any of those that have one slash. */
bool tasks_path_is_anonymous(const char *path)
{
	static const char *const prefixes[] = { "//anon", "[heap]", "[stack", "[anon" };
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (text_starts_with(path, prefixes[i]))
			return true;
	const size_t length = text_undeleted_length(path);
	const bool is_segment = length == strlen("/SYSV00000000") &&
				text_starts_with(path, "/SYSV") &&
				strspn(path + strlen("/SYSV"), "0123456789abcdef") == 8;
	return !*path || is_segment || is_named(path, length, "/anon_hugepage") ||
	       is_named(path, length, "/dev/zero");
}

/* A memfd always counts as deleted, and a file on hugetlbfs nearly always is. */
bool tasks_path_may_be_copy(const char *path)
{
	return tasks_path_is_anonymous(path) || path[text_undeleted_length(path)] ||
	       strstr(path, "huge");
}

bool tasks_is_copy_of_program(const struct process *process, const struct perf_mmap *mmap)
{
	const struct mapping *program = &process->maps->program;
	return mmap->start >= program->start && mmap->end <= program->end &&
	       tasks_path_may_be_copy(mmap->path);
}

static void collect_threads(struct tasks *tasks, uint64_t before_ns)
{
	uint32_t kept = 0;
	for (size_t i = 0; i < tasks->tasks.len; i++) {
		struct task *task = tasks->tasks.data[i];
		/* A thread that calls exec takes its leader's TID, and its own never exits. */
		const uint64_t end_ns = task->exit_ns ?: task->process->end_ns;
		if (end_ns && end_ns < before_ns) {
			hashmap_remove(&tasks->task_by_tid, task->tid);
			end_thread(task, end_ns);
			task->process->references--;
			free(task);
			continue;
		}
		if (kept != i)
			hashmap_put(&tasks->task_by_tid, task->tid, kept);
		tasks->tasks.data[kept++] = task;
	}
	tasks->tasks.len = kept;
}

void tasks_collect(struct tasks *tasks, uint64_t before_ns,
		   void (*on_process)(void *context, const struct process *process), void *context)
{
	collect_threads(tasks, before_ns);
	uint32_t kept = 0;
	for (size_t i = 0; i < tasks->processes.len; i++) {
		struct process *process = tasks->processes.data[i];
		const bool has_pid = hashmap_get(&tasks->process_by_pid, process->pid) == i;
		if (process->references || process->end_ns >= before_ns) {
			if (has_pid)
				hashmap_put(&tasks->process_by_pid, process->pid, kept);
			tasks->processes.data[kept++] = process;
			continue;
		}
		if (has_pid)
			hashmap_remove(&tasks->process_by_pid, process->pid);
		if (on_process)
			on_process(context, process);
		release_maps(process->maps);
		free(process);
	}
	tasks->processes.len = kept;
}

void tasks_deinit(struct tasks *tasks)
{
	vec_for_each(task, &tasks->tasks)
		free(*task);
	vec_for_each(process, &tasks->processes) {
		release_maps((*process)->maps);
		free(*process);
	}
	vec_deinit(&tasks->tasks);
	vec_deinit(&tasks->processes);
	strpool_deinit(&tasks->data_paths);
	hashmap_deinit(&tasks->task_by_tid);
	hashmap_deinit(&tasks->process_by_pid);
}
