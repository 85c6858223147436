/* The kernel's own accounts of CPU time, as /proc and the cgroup file system give them. */
#pragma once

#include "libcommon/base/cursor.h"
#include "libcommon/base/vec.h"

struct cpu_time {
	uint64_t user_ns;
	uint64_t system_ns;
	uint64_t guest_ns; /* the part of user_ns in virtual machines, where the kernel tells */
};

static inline uint64_t cpu_time_sum(struct cpu_time time)
{
	return time.user_ns + time.system_ns;
}

/* The kernel's accounts can fall, as when a CPU goes offline. That counts as no increase. */
static inline uint64_t usage_increase(uint64_t now, uint64_t before)
{
	return now - MIN(now, before);
}

static inline struct cpu_time cpu_time_since(struct cpu_time now, struct cpu_time before)
{
	return (struct cpu_time){ usage_increase(now.user_ns, before.user_ns),
				  usage_increase(now.system_ns, before.system_ns),
				  usage_increase(now.guest_ns, before.guest_ns) };
}

static inline void cpu_time_add(struct cpu_time *sum, struct cpu_time more)
{
	sum->user_ns += more.user_ns;
	sum->system_ns += more.system_ns;
	sum->guest_ns += more.guest_ns;
}

/* Of processes that events on threads do not see. */
struct unseen_usage {
	uint64_t time_ns; /* as far as it was read while they lived */
	uint64_t ends;
};

struct task_usage {
	uint64_t start_ticks; /* tells the holders of a PID apart */
	struct cpu_time own;
	struct cpu_time children; /* of those that it has waited for */
};

struct machine_usage {
	struct cpu_time tasks; /* counted in timer ticks, and so an estimate */
	uint64_t other_ns;     /* idle, in interrupts or stolen */
	uint64_t steal_ns;
	uint64_t switches; /* on all CPUs */
	uint32_t cpus;
};

/* Parses /proc/PID/stat, whose name field is the process's own choice. */
MUST_USE bool usage_parse_task(struct cursor text, uint64_t tick_ns, struct task_usage *ret);
/* Parses /proc/stat, and adds up the CPUs of a sorted list, or all if that is empty. */
struct machine_usage usage_parse_machine(struct cursor text, uint64_t tick_ns, const u32_vec *cpus);

/* Of a whole process, or of one thread. It can block on a process that is stuck in exec. */
MUST_USE bool usage_read_task(uint32_t id, bool is_thread, struct task_usage *ret);
struct machine_usage usage_read_machine(const u32_vec *cpus);
/* False for a cgroup of version 1, which keeps no account beside its events. */
MUST_USE bool usage_read_cgroup(int cpu_stat_fd, struct cpu_time *ret);
/* Of the children that krec has waited for. */
struct cpu_time usage_read_children(void);
