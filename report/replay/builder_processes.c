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

void builder_join_programs(struct builder *builder)
{
	struct profile *profile = builder->profile;
	struct profile_process *programs = builder->programs.data;
	const size_t count = builder->programs.len;
	AUTO_FREE uint32_t *order = xcalloc(count, sizeof(*order));
	AUTO_FREE uint32_t *earliest = xcalloc(count, sizeof(*earliest));
	AUTO_FREE uint32_t *process_of = xcalloc(count, sizeof(*process_of));
	for (uint32_t i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order, count, sizeof(*order), compare_by_pid_and_time, programs);
	for (size_t i = 0; i < count; i++) {
		const bool is_exec = i && continues(&programs[order[i - 1]], &programs[order[i]]);
		earliest[order[i]] = is_exec ? earliest[order[i - 1]] : order[i];
	}

	profile->processes.len = builder->first_process;
	for (uint32_t i = 0; i < count; i++) {
		if (earliest[i] == i) {
			process_of[i] = (uint32_t)profile->processes.len;
			vec_push(&profile->processes, programs[i]);
		}
	}
	for (size_t i = 0; i < count; i++) {
		struct profile_process *process =
			&profile->processes.data[process_of[earliest[order[i]]]];
		process->exit_ns = programs[order[i]].exit_ns;
		process->command_line = programs[order[i]].command_line;
	}
	for (size_t i = 0; i < builder->program_of_thread.len; i++)
		profile->threads.data[builder->first_thread + i].process =
			process_of[earliest[builder->program_of_thread.data[i]]];
}
