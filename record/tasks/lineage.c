#include "record/tasks/lineage.h"

#include "record/host/descendants.h"
#include "record/host/machine.h"
#include "record/host/proc.h"
#include "record/host/system_file.h"

static void find_descendants(struct lineage *lineage, descendant_vec *out)
{
	CLEANUP(hashmap_deinit) struct hashmap marked = { 0 };
	vec_for_each(process, &lineage->tracker->tasks.processes)
		if ((*process)->selected && !(*process)->end_ns)
			hashmap_put(&marked, (*process)->pid, 0);
	descendants_find(&marked, &lineage->seen, out);
}

static void mark(struct lineage *lineage, uint32_t pid)
{
	tasks_get(&lineage->tracker->tasks, pid, pid)->process->selected = true;
}

void lineage_start(struct lineage *lineage, bool takes_descendants)
{
	if (!takes_descendants) {
		system_file_list_numbers(SYSTEM_PROCESSES, 0, &lineage->seen);
		return;
	}
	AUTO_VEC descendant_vec found = { 0 };
	find_descendants(lineage, &found);
	vec_for_each(it, &found) {
		if (it->is_running) {
			tracker_scan(lineage->tracker, it->pid);
			mark(lineage, it->pid);
		}
	}
}

void lineage_follow(struct lineage *lineage, const struct perf_sideband *record)
{
	if (record->type == PERF_RECORD_COMM && record->comm.is_exec && lineage->awaited_pid &&
	    record->comm.pid == lineage->awaited_pid) {
		mark(lineage, lineage->awaited_pid);
		lineage->awaited_pid = 0;
	}
}

struct age_job {
	uint64_t limit_unix_ns;
	u32_vec pids; /* become those that started after the limit */
};

static void keep_the_young(void *argument)
{
	struct age_job *job = argument;
	size_t kept = 0;
	struct proc_stat stat;
	vec_for_each(pid, &job->pids)
		if (proc_read_stat(*pid, &stat) && stat.start_unix_ns > job->limit_unix_ns)
			job->pids.data[kept++] = *pid;
	job->pids.len = kept;
}

/* A process's exit, and the fork that gave its PID to a stranger, may both have been lost. */
static void unmark_reused_pids(struct lineage *lineage)
{
	struct tracker *tracker = lineage->tracker;
	struct age_job *job = xcalloc(1, sizeof(*job));
	job->limit_unix_ns = machine_to_unix_ns(tracker->gap_start_ns);
	vec_for_each(process, &tracker->tasks.processes)
		if ((*process)->selected && !(*process)->end_ns)
			vec_push(&job->pids, (*process)->pid);
	if (!guard_run(tracker->binaries.guard, keep_the_young, job))
		return;
	vec_for_each(pid, &job->pids) {
		struct process *process = tasks_find_process(&tracker->tasks, *pid);
		process->selected = false;
		vec_for_each(task, &tracker->tasks.tasks)
			(*task)->selected &= (*task)->process != process;
	}
	vec_deinit(&job->pids);
	free(job);
}

void lineage_mend(struct lineage *lineage, uint64_t taken_ns)
{
	if (lineage->mended_ns > taken_ns)
		return;
	lineage->mended_ns = machine_now_ns();
	unmark_reused_pids(lineage);
	if (lineage->awaited_pid)
		mark(lineage, lineage->awaited_pid);
	lineage->awaited_pid = 0;
	AUTO_VEC descendant_vec found = { 0 };
	find_descendants(lineage, &found);
	vec_for_each(it, &found)
		if (it->is_running)
			mark(lineage, it->pid);
}

bool lineage_holds(const struct lineage *lineage, const struct perf_origin *origin)
{
	const struct tasks *tasks = &lineage->tracker->tasks;
	const struct task *task = tasks_find(tasks, origin->tid);
	if (LIKELY(task && task->process->pid == origin->pid))
		return task->selected || task->process->selected;
	const struct process *process = tasks_find_process(tasks, origin->pid);
	return process && process->selected;
}

void lineage_deinit(struct lineage *lineage)
{
	vec_deinit(&lineage->seen);
}
