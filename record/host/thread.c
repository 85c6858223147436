#include "record/host/thread.h"

#include "libcommon/base/alloc.h"
#include "libcommon/base/clock.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#define STACK_SIZE (4 * MIB)
#define GUARD_SIZE (64 * KIB)

static void *enter(void *argument)
{
	const struct thread *thread = argument;
	/* From within, since naming another thread takes /proc. */
	prctl(PR_SET_NAME, thread->name);
	thread->run(thread->context);
	return NULL;
}

struct error *thread_start(struct thread *thread, const char *name, void (*run)(void *context),
			   void *context)
{
	/*
	 * The kernel copies a sampled stack until it meets a hole. Without one above their own, the
	 * threads that drain the rings would fill them with 64 KB for each sample of themselves.
	 */
	uint8_t *stack = mmap(NULL, STACK_SIZE + 2 * GUARD_SIZE, PROT_NONE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
	if (stack == MAP_FAILED || mprotect(stack + GUARD_SIZE, STACK_SIZE, PROT_READ | PROT_WRITE))
		alloc_fail();
	*thread = (struct thread){ .name = name, .run = run, .context = context, .stack = stack };
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, stack + GUARD_SIZE, STACK_SIZE);
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	const int errnum = pthread_create(&thread->handle, &attributes, enter, thread);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	if (errnum)
		return error_errno(errnum, "cannot start a thread (see ulimit -u and -v)");
	thread->running = true;
	return NULL;
}

uint64_t thread_cpu_ns(const struct thread *thread)
{
	clockid_t clock;
	struct timespec used;
	return !thread->running || pthread_getcpuclockid(thread->handle, &clock) ||
			       clock_gettime(clock, &used)
		       ? 0
		       : clock_to_ns(used);
}

static void release(struct thread *thread)
{
	if (thread->stack)
		munmap(TAKE(thread->stack), STACK_SIZE + 2 * GUARD_SIZE);
	thread->running = false;
}

void thread_join(struct thread *thread)
{
	if (thread->running)
		pthread_join(thread->handle, NULL);
	release(thread);
}

bool thread_join_briefly(struct thread *thread)
{
	/* Their owner from here on, so that a leak checker can tell them from what is forgotten. */
	static const struct thread *volatile abandoned;
	const struct timespec deadline =
		clock_from_ns(clock_read_ns(CLOCK_REALTIME) + 200 * NS_PER_MS);
	if (thread->running && pthread_timedjoin_np(thread->handle, NULL, &deadline)) {
		thread->next_abandoned = abandoned;
		abandoned = thread;
		return false;
	}
	release(thread);
	return true;
}

void thread_raise_priority(void)
{
	setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) - 10);
}
