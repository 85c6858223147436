#include "record/tasks/stack_holes.h"

#include "libcommon/base/alloc.h"
#include "libcommon/base/clock.h"
#include "record/sandbox/requests.h"

/* Samples that were taken before a hole was filled keep coming for a while. */
#define SAME_HOLE_NS NS_PER_S
#define ANY_HOLE_NS (2 * NS_PER_MS)

struct fill_job {
	uint32_t tid;
	uint64_t runtime_addr;
	size_t size;
	uint8_t bytes[];
};

static void fill(void *argument)
{
	struct fill_job *job = argument;
	request_memory(job->tid, job->runtime_addr, job->bytes, job->size);
}

void stack_holes_fill(struct stack_holes *holes, struct guard *guard, uint32_t tid,
		      uint64_t runtime_addr, uint64_t size, uint64_t time_ns)
{
	struct filled_hole *hole = &holes->recent[(runtime_addr + tid) % ARRAY_SIZE(holes->recent)];
	/* No copy could get past a larger one. */
	if (size > 64 * KIB || time_ns < holes->filled_ns + ANY_HOLE_NS ||
	    (hole->tid == tid && hole->runtime_addr == runtime_addr &&
	     time_ns < hole->time_ns + SAME_HOLE_NS))
		return;
	*hole = (struct filled_hole){ runtime_addr, time_ns, tid };
	holes->filled_ns = time_ns;
	struct fill_job *job = xmalloc(sizeof(*job) + size);
	*job = (struct fill_job){ tid, runtime_addr, size };
	if (guard_run(guard, fill, job))
		free(job);
}
