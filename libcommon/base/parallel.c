#include "libcommon/base/parallel.h"

#include "libcommon/base/alloc.h"

#include <sched.h>
#include <signal.h>

enum {
	MAX_THREADS = 256
};

/* The C library sets address space aside for each thread, which counts under ulimit -v. */
#define ADDRESS_SPACE_FOR_A_THREAD (1024 * MIB)

struct job {
	parallel_piece *piece;
	void *context;
	size_t count;
	size_t next;
};

size_t parallel_width(void)
{
	cpu_set_t cpus[8];
	const int count =
		sched_getaffinity(0, sizeof(cpus), cpus) ? 1 : CPU_COUNT_S(sizeof(cpus), cpus);
	return (size_t)MIN((uint64_t)MIN(count, MAX_THREADS),
			   1 + alloc_limit() / ADDRESS_SPACE_FOR_A_THREAD);
}

static void *work(void *context)
{
	struct job *job = context;
	for (size_t index;
	     (index = __atomic_fetch_add(&job->next, 1, __ATOMIC_RELAXED)) < job->count;)
		job->piece(job->context, index);
	return NULL;
}

/* Signals stay with the thread that expects them. */
static bool start_thread(pthread_t *thread, void *(*run)(void *context), void *context)
{
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	const bool has_started = pthread_create(thread, NULL, run, context) == 0;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return has_started;
}

void parallel_for(size_t count, parallel_piece *piece, void *context)
{
	struct job job = { piece, context, count, 0 };
	const size_t wanted = count > 1 ? MIN(count, parallel_width()) - 1 : 0;
	pthread_t threads[MAX_THREADS];
	size_t started = 0;
	while (started < wanted && start_thread(&threads[started], work, &job))
		started++;
	work(&job);
	while (started)
		pthread_join(threads[--started], NULL);
}

static void *run_task(void *context)
{
	const struct parallel_task *task = context;
	task->piece(task->context, 0);
	return NULL;
}

void parallel_start(struct parallel_task *task, parallel_piece *piece, void *context)
{
	*task = (struct parallel_task){ .piece = piece, .context = context };
	task->has_thread = parallel_width() > 1 && start_thread(&task->thread, run_task, task);
	if (!task->has_thread)
		run_task(task);
}

void parallel_finish(struct parallel_task *task)
{
	if (task->has_thread)
		pthread_join(task->thread, NULL);
	task->has_thread = false;
}
