/*
 * What runs in user space at the moment being processed: threads, their mappings and the objects
 * behind those. It follows the kernel's records, and reads /proc for what they miss.
 */
#pragma once

#include "libcommon/unwind/unwind.h"
#include "record/code/binary_cache.h"
#include "record/code/jit.h"
#include "record/tasks/cgroup_paths.h"
#include "record/tasks/remaps.h"

/* Set `binaries` as its header says, `jits` and `follows_data`; the rest start as zeros. For the
 * main thread. */
struct tracker {
	struct binary_cache binaries;
	struct jit_context jits;
	bool follows_data; /* all mappings, for data addresses */
	struct tasks tasks;
	struct remaps remaps;
	struct cgroup_paths cgroups;
	/* Records may be missing between these times. Both are 0 until some are. */
	uint64_t gap_start_ns;
	uint64_t gap_end_ns;
	uint64_t swept_ns;
};

/* Reads a process that was running before the recording. Call it once records are being written. */
void tracker_scan(struct tracker *tracker, uint32_t pid);
/* Applies a mapping, task or cgroup record. */
void tracker_apply(struct tracker *tracker, const struct perf_sideband *record);
/*
 * Whether the record is the false exit that the kernel writes when it takes a task's events away,
 * because that has called exec on a setuid program or the like. The task runs on.
 */
bool tracker_is_false_exit(const struct tracker *tracker, const struct perf_sideband *record);
/* From this time until now, such records may have been lost. */
void tracker_note_gap(struct tracker *tracker, uint64_t time_ns);

/* Before a sample: if records of its thread may be missing, reads that again from /proc. */
struct task *tracker_refresh(struct tracker *tracker, uint32_t pid, uint32_t tid);

/* The object behind a mapping of the process, opened on first need. Corrects mapping->offset. */
struct object *tracker_resolve(struct tracker *tracker, struct process *process,
			       struct mapping *mapping);

/* Forgets what ended well before now_ns. `on_process` sees each process before it goes. */
void tracker_collect(struct tracker *tracker, uint64_t now_ns,
		     void (*on_process)(void *context, const struct process *process),
		     void *context);
void tracker_deinit(struct tracker *tracker);
