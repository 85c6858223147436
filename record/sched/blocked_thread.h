/* Where a blocked thread sleeps, as /proc shows it, in the shape of a sample. For the main thread.
 */
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/sched/waits.h"
#include "record/code/kernel_objects.h"
#include "record/sandbox/hang_guard.h"

/* Set the first three members; the rest start as zeros. */
struct blocked_thread_reader {
	struct guard *guard;
	const struct kernel *kernel;
	uint32_t stack_size; /* bytes to copy */

	struct thread_job *job;
	u64_vec chain;
	struct hashmap addr_by_name; /* of the kernel's functions, as indexes into `addrs` */
	u64_vec addrs;
};

struct blocked_thread {
	struct perf_sample sample;
	enum wait_state state;
	uint64_t argument; /* the first of its system call, or 0 */
};

/* False unless the thread is blocked. The sample is borrowed until the next call. */
bool blocked_thread_read(struct blocked_thread_reader *reader, uint32_t pid, uint32_t tid,
			 struct blocked_thread *ret);
void blocked_thread_deinit(struct blocked_thread_reader *reader);
