/* A recording has a process for each program that a PID ran. A profile has one for all of them. */
#include "report/replay/builder.h"

static int compare_by_pid_and_time(const void *left, const void *right, void *context)
{
	const struct profile_process *processes = context;
	const uint32_t i = *(const uint32_t *)left, j = *(const uint32_t *)right;
	const struct profile_process *a = &processes[i], *b = &processes[j];
	return COMPARE(a->pid, b->pid) ?: COMPARE(a->start_ns, b->start_ns) ?: COMPARE(i, j);
}

/* Format 1 gives the time of the exec as the start, which is then when the other ended. */
static bool continues(const struct profile_process *earlier, const struct profile_process *later)
{
	return earlier->pid == later->pid && later->pid != NO_ID &&
	       (later->start_ns == earlier->start_ns || later->start_ns == earlier->exit_ns);
}

void builder_join_execs(struct builder *builder)
{
	struct profile *profile = builder->profile;
	const uint32_t first = builder->first_process;
	const size_t count = profile->processes.len - first;
	if (count < 2)
		return;
	struct profile_process *processes = profile->processes.data + first;
	AUTO_FREE uint32_t *order = xcalloc(count, sizeof(*order));
	AUTO_FREE uint32_t *joined = xcalloc(count, sizeof(*joined));
	for (uint32_t i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order, count, sizeof(*order), compare_by_pid_and_time, processes);
	/* First each one's earliest program, then that one's new index. */
	for (size_t i = 0; i < count; i++) {
		const bool is_exec = i && continues(&processes[order[i - 1]], &processes[order[i]]);
		joined[order[i]] = is_exec ? joined[order[i - 1]] : order[i];
	}
	for (size_t i = 0; i < count; i++)
		processes[joined[order[i]]].exit_ns = processes[order[i]].exit_ns;
	uint32_t *const moved_to = order;
	uint32_t kept = 0;
	for (uint32_t i = 0; i < count; i++) {
		if (joined[i] == i) {
			processes[kept] = processes[i];
			moved_to[i] = kept++;
		}
	}
	profile->processes.len = first + kept;
	for (size_t i = builder->first_thread; i < profile->threads.len; i++) {
		uint32_t *process = &profile->threads.data[i].process;
		*process = first + moved_to[joined[*process - first]];
	}
}
