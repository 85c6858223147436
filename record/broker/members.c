#include "record/broker/members.h"

#include "libcommon/base/clock.h"
#include "record/host/cgroups.h"
#include "record/host/machine.h"
#include "record/host/proc.h"
#include "record/host/proc_access.h"
#include "record/host/system_file.h"

#include <stdatomic.h>

/* /proc gives the start of a process in clock ticks. */
#define TICK_NS (10 * NS_PER_MS)
#define START_SLACK_NS (2 * TICK_NS)

enum {
	MAX_TID = 1 << 23 /* twice the kernel's limit */,
	MAX_ANCESTORS = 1024
};

enum standing {
	STRANGER,
	/* Events on a thread end when it exits or runs a setuid program. */
	FORMER_MEMBER,
	MEMBER,
};

struct members {
	const struct target_settings *settings;
	const struct target *target;
	bool takes_all;
	uint32_t worker_pid;
	uint64_t since_boot_ns;
	uint64_t latest_record_ns;
	/* For a member, plus the ticks from then to its last sign. Only pages in use take memory.
	 */
	_Atomic uint32_t *standing_by_tid;
};

static enum standing standing_of(const struct members *members, uint32_t tid)
{
	const uint32_t word = tid < MAX_TID ? members->standing_by_tid[tid] : STRANGER;
	return word >= MEMBER ? MEMBER : (enum standing)word;
}

static uint32_t member_at(const struct members *members, uint64_t boot_ns)
{
	const uint64_t ticks = (boot_ns - MIN(boot_ns, members->since_boot_ns)) / TICK_NS;
	return (uint32_t)MIN(MEMBER + ticks, (uint64_t)UINT32_MAX);
}

static void set_standing(struct members *members, uint32_t tid, enum standing standing)
{
	if (tid && tid < MAX_TID && (standing == MEMBER || standing_of(members, tid) != standing))
		members->standing_by_tid[tid] =
			standing == MEMBER ? member_at(members, clock_read_ns(CLOCK_BOOTTIME))
					   : standing;
}

/*
 * A member's ID can pass to a stranger with no word: a record is lost, or a thread runs exec and
 * takes its leader's ID. That stranger is younger than the member's last sign.
 */
static enum standing checked_standing(const struct members *members, uint32_t tid)
{
	const enum standing standing = standing_of(members, tid);
	struct proc_stat stat;
	if (standing != MEMBER || machine_self()->proc_is_foreign || !proc_read_stat(tid, &stat))
		return standing;
	return member_at(members, stat.start_boot_ns) > members->standing_by_tid[tid] ? STRANGER
										      : MEMBER;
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
		.since_boot_ns = clock_read_ns(CLOCK_BOOTTIME) - START_SLACK_NS,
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
	/* The rings are read in turn, so a thread's record can come after that of its end. */
	if (record->origin.time_ns >= members->latest_record_ns ||
	    standing_of(members, tid) != FORMER_MEMBER)
		set_standing(members, tid, standing);
	members->latest_record_ns = MAX(members->latest_record_ns, record->origin.time_ns);
	return standing == MEMBER;
}

static bool has_member_thread(const struct members *members, uint32_t pid)
{
	if (standing_of(members, pid) != FORMER_MEMBER)
		return checked_standing(members, pid) == MEMBER;
	AUTO_VEC u32_vec tids = { 0 };
	system_file_list_numbers(SYSTEM_THREADS, pid, &tids);
	vec_for_each(tid, &tids)
		if (checked_standing(members, *tid) == MEMBER)
			return true;
	return false;
}

/* Without --tree, a child is sampled only if it was born after the events were opened. */
static bool follows_its_parent(const struct members *members, uint32_t pid)
{
	struct proc_stat stat;
	return members->settings->tree ||
	       (proc_read_stat(pid, &stat) && stat.start_boot_ns >= members->since_boot_ns);
}

/* For a thread that was there before the first record, or whose fork record was lost. */
static bool descends_from_member(const struct members *members, uint32_t tid)
{
	struct proc_status status;
	uint32_t uid = NO_ID;
	for (int steps = 0; steps < MAX_ANCESTORS && proc_read_status(tid, &status); steps++) {
		uid = steps ? uid : status.uid;
		/* A subreaper also adopts the orphans of a setuid program, which are not sampled.
		 */
		if (has_member_thread(members, status.pid))
			return members->target->cpu_wide || !status.uid || status.uid == uid;
		if (standing_of(members, status.pid) == FORMER_MEMBER ||
		    status.pid == machine_self()->pid || !follows_its_parent(members, status.pid))
			return false;
		tid = status.parent_pid;
	}
	return false;
}

bool members_holds(struct members *members, uint32_t tid)
{
	const enum standing standing = members->takes_all ? MEMBER : checked_standing(members, tid);
	if (standing != STRANGER || machine_self()->proc_is_foreign)
		return standing == MEMBER;
	const bool holds = members->target->cgroup_id ? is_in_cgroup(members, tid)
						      : descends_from_member(members, tid);
	if (holds)
		set_standing(members, tid, MEMBER);
	return holds;
}

bool members_lists(const struct members *members, uint32_t tid)
{
	return members->takes_all || standing_of(members, tid) == MEMBER;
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
