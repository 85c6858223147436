/* Where a blocked thread sleeps, as /proc shows it, in the shape of a sample. For the main thread.
 */
#pragma once

#include "libcommon/base/buffer.h"
#include "record/kernel/kernel.h"
#include "record/user/guard.h"

/* Set the first three members; the rest start as zeros. */
struct sleeper {
	struct guard *guard;
	const struct kernel *kernel;
	uint32_t stack_size; /* bytes to copy, or 0 to take the user frame alone */

	struct sleeper_job *job;
	u64_vec chain;
	struct hashmap addr_by_name; /* of the kernel's functions, as indexes into `addrs` */
	u64_vec addrs;
};

/* False unless the thread is blocked. The sample is borrowed until the next call. */
bool sleeper_read(struct sleeper *sleeper, uint32_t pid, uint32_t tid, struct perf_sample *ret);
void sleeper_deinit(struct sleeper *sleeper);
