#include "record/broker/members.h"

#include "libcommon/base/clock.h"
#include "record/host/cgroups.h"
#include "record/host/machine.h"
#include "record/host/proc.h"
#include "record/host/proc_access.h"
#include "record/host/system_file.h"

#include <stdatomic.h>

/* /proc gives the start of a process in clock ticks. */
#define START_SLACK_NS (20 * NS_PER_MS)

enum {
	MAX_TID = 1 << 23 /* twice the kernel's limit */,
	MAX_ANCESTORS = 1024
};

enum standing {
	STRANGER,
	MEMBER,
	/* Events on a thread end when it exits or runs a setuid program. Its ID is then anyone's.
	 */
	FORMER_MEMBER,
};

struct members {
	const struct target_settings *settings;
	const struct target *target;
	bool takes_all;
	uint32_t worker_pid;
	uint64_t since_unix_ns;
	atomic_uchar *standing_by_tid; /* only the pages in use take memory */
};

static enum standing standing_of(const struct members *members, uint32_t tid)
{
	return tid < MAX_TID ? members->standing_by_tid[tid] : STRANGER;
}

static void set_standing(struct members *members, uint32_t tid, enum standing standing)
{
	if (tid && tid < MAX_TID && standing_of(members, tid) != standing)
		members->standing_by_tid[tid] = (unsigned char)standing;
}

struct members *members_create(const struct target_settings *settings, const struct target *target,
			       uint32_t worker_pid)
{
	struct members *members = xmalloc(sizeof(*members));
	*members = (struct members){
		.settings = settings,
		.target = target,
		.takes_all = target->cpu_wide && !target->filtered && !target->cgroup_id,
		.worker_pid = worker_pid,
		.since_unix_ns = clock_read_ns(CLOCK_REALTIME) - START_SLACK_NS,
		.standing_by_tid = xcalloc(MAX_TID, sizeof(*members->standing_by_tid)),
	};
	vec_for_each(tid, &target->sideband_tids)
		set_standing(members, *tid, MEMBER);
	return members;
}

void members_destroy(struct members *members)
{
	if (members)
		free(members->standing_by_tid);
	free(members);
}

static bool is_in_cgroup(const struct members *members, uint32_t tid)
{
	AUTO_FREE char *path = members->target->cgroup_id ? cgroups_read_path(tid) : NULL;
	return path && cgroups_holds(members->target->cgroup_id, path);
}

/* On whole CPUs, all tasks have records, and each ID that is used again has a fork. */
static enum standing judge_on_cpus(const struct members *members,
				   const struct perf_sideband *record, uint32_t pid, uint32_t tid)
{
	const bool is_fork = record->type == PERF_RECORD_FORK;
	if (standing_of(members, is_fork ? record->task.parent_tid : tid) == MEMBER ||
	    standing_of(members, is_fork ? record->task.parent_pid : pid) == MEMBER)
		return MEMBER;
	const bool is_new = is_fork || (record->type == PERF_RECORD_COMM && record->comm.is_exec);
	return is_new && is_in_cgroup(members, tid) ? MEMBER : STRANGER;
}

bool members_follow(struct members *members, const struct perf_sideband *record)
{
	if (members->takes_all)
		return true;
	uint32_t pid = record->task.pid, tid = record->task.tid;
	if (record->type == PERF_RECORD_MMAP2) {
		pid = record->mmap.pid;
		tid = record->mmap.tid;
	} else if (record->type == PERF_RECORD_COMM) {
		pid = record->comm.pid;
		tid = record->comm.tid;
	} else if (record->type != PERF_RECORD_FORK && record->type != PERF_RECORD_EXIT) {
		return false;
	}
	const enum standing standing = members->target->cpu_wide
					       ? judge_on_cpus(members, record, pid, tid)
				       : record->type == PERF_RECORD_EXIT ? FORMER_MEMBER
									  : MEMBER;
	set_standing(members, tid, standing);
	return standing == MEMBER;
}

static bool has_member_thread(const struct members *members, uint32_t pid)
{
	if (standing_of(members, pid) != FORMER_MEMBER)
		return standing_of(members, pid) == MEMBER;
	AUTO_VEC u32_vec tids = { 0 };
	system_file_list_numbers(SYSTEM_THREADS, pid, &tids);
	vec_for_each(tid, &tids)
		if (standing_of(members, *tid) == MEMBER)
			return true;
	return false;
}

/* Without --tree, a child is sampled only if it was born after the events were opened. */
static bool follows_its_parent(const struct members *members, uint32_t pid)
{
	struct proc_stat stat;
	return members->settings->tree ||
	       (proc_read_stat(pid, &stat) && stat.start_unix_ns >= members->since_unix_ns);
}

/* For a thread that was there before the first record, or whose fork record was lost. */
static bool descends_from_member(const struct members *members, uint32_t tid)
{
	struct proc_status status;
	for (int steps = 0; steps < MAX_ANCESTORS && proc_read_status(tid, &status); steps++) {
		if (has_member_thread(members, status.pid))
			return true;
		if (standing_of(members, status.pid) == FORMER_MEMBER ||
		    status.pid == machine_self()->pid || !follows_its_parent(members, status.pid))
			return false;
		tid = status.parent_pid;
	}
	return false;
}

bool members_holds(struct members *members, uint32_t tid)
{
	const enum standing standing = members->takes_all ? MEMBER : standing_of(members, tid);
	if (standing != STRANGER || machine_self()->proc_is_foreign)
		return standing == MEMBER;
	const bool holds = members->target->cgroup_id ? is_in_cgroup(members, tid)
						      : descends_from_member(members, tid);
	if (holds)
		set_standing(members, tid, MEMBER);
	return holds;
}

bool members_held(const struct members *members, uint32_t tid)
{
	return members->takes_all || standing_of(members, tid) != STRANGER;
}

uint32_t members_find_thread(struct members *members, uint32_t pid)
{
	const uint32_t tid = machine_self()->proc_is_foreign ? 0 : proc_find_live_thread(pid);
	if (!tid || !members_holds(members, tid))
		return 0;
	/* The worker is closed even to its own user, but maps just what the broker maps. */
	return pid == members->worker_pid ? machine_self()->pid : tid;
}
