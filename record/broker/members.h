/*
 * Which processes are sampled, by the broker's own knowledge: the target, the kernel's records of
 * forks and exits, and /proc where those are silent. The worker gets the memory, the files and the
 * private parts of /proc of these members alone. Safe for any thread.
 */
#pragma once

#include "libcommon/linux/perf_record.h"
#include "record/events/target.h"

struct members;

/* The settings and the target are borrowed. */
struct members *members_create(const struct target_settings *settings, const struct target *target,
			       uint32_t worker_pid);
void members_destroy(struct members *members);

/* Takes each record of a task or a mapping, in time order. Returns whether it is of a member. */
bool members_follow(struct members *members, const struct perf_sideband *record);
/* Whether the thread is a member's. It can block on a process that is stuck. */
bool members_holds(struct members *members, uint32_t tid);
/* Likewise by the records alone, which never blocks. */
bool members_lists(const struct members *members, uint32_t tid);
/* Whether the last thread that is known to have had this ID was a member's. It may have ended. */
bool members_held(const struct members *members, uint32_t tid);
/* As proc_find_live_thread(), but 0 unless that is a member's and /proc can be used. */
uint32_t members_find_thread(struct members *members, uint32_t pid);
