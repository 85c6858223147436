#include "record/thread.h"

#include "libcommon/base/clock.h"

#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

static void *enter(void *argument)
{
	const struct thread *thread = argument;
	thread->run(thread->context);
	return NULL;
}

struct error *thread_start(struct thread *thread, const char *name, void (*run)(void *context),
			   void *context)
{
	*thread = (struct thread){ .run = run, .context = context };
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, MIB);
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	const int errnum = pthread_create(&thread->handle, &attributes, enter, thread);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	if (errnum)
		return error_errno(errnum, "cannot start a thread (see ulimit -u and -v)");
	pthread_setname_np(thread->handle, name);
	thread->running = true;
	return NULL;
}

void thread_join(struct thread *thread)
{
	if (thread->running)
		pthread_join(thread->handle, NULL);
	thread->running = false;
}

bool thread_join_briefly(struct thread *thread)
{
	const struct timespec deadline =
		clock_from_ns(clock_read_ns(CLOCK_REALTIME) + 200 * NS_PER_MS);
	if (thread->running && pthread_timedjoin_np(thread->handle, NULL, &deadline))
		return false;
	thread->running = false;
	return true;
}

void thread_raise_priority(void)
{
	const id_t self = (id_t)gettid();
	setpriority(PRIO_PROCESS, self, getpriority(PRIO_PROCESS, self) - 10);
}
