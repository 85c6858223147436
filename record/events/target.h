/* Whom the events are opened on: some threads, or whole CPUs. */
#pragma once

#include "record/events/features.h"
#include "record/settings.h"

struct target {
	/* Events are opened on each CPU for everyone, or for the cgroup. */
	bool cpu_wide;
	/* They are, although only some processes or threads are wanted. */
	bool filtered;
	bool on_exec;	      /* the one thread is COMMAND, which has yet to call exec */
	uint32_t command_pid; /* if COMMAND is the target; else 0 */
	uint64_t cgroup_id;   /* 0 without -G, and the next two then mean nothing */
	int cgroup_fd;
	int cpu_stat_fd; /* -1 for a cgroup of version 1 */
	u32_vec sampled_tids;
	u32_vec sideband_tids; /* all threads of their processes, since any of them can map code */
	u32_vec pids;	       /* those processes */
	u32_vec whole_pids;    /* those of them whose threads are all sampled */
};

/* For -u. Call it before target_init(). */
MUST_USE struct error *target_add_user(struct target_settings *settings);
/* Call target_deinit() also after an error. */
MUST_USE struct error *target_init(struct target *target, const struct target_settings *settings,
				   const struct perf_features *features, uint32_t command_pid);
void target_deinit(struct target *target);

/* Lists the threads of -p and -t again, and says whether there are new ones. */
bool target_refresh(struct target *target, const struct target_settings *settings);
/* Whether anything that -p or -t named still runs. */
bool target_is_alive(const struct target_settings *settings);

static inline bool target_is_everyone(const struct target *target)
{
	return target->cpu_wide && !target->filtered && !target->cgroup_id;
}
