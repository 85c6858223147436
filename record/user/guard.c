#include "record/user/guard.h"

#include "libcommon/base/alloc.h"
#include "libcommon/base/clock.h"
#include "record/thread.h"

#include <errno.h>
#include <semaphore.h>

#define CHECK_INTERVAL_NS (250 * NS_PER_MS)

enum {
	/* Counted in checks rather than by the clock, which also runs while krec is stopped. */
	MAX_IDLE_CHECKS = 8,
	MAX_CHECKS = 120,
};

struct guard_worker {
	struct thread thread;
	sem_t start;
	sem_t done;
	void (*run)(void *job); /* NULL ends the thread */
	void *job;
};

static void serve(void *context)
{
	struct guard_worker *worker = context;
	thread_raise_priority(); /* the main thread waits for this one */
	for (;;) {
		while (sem_wait(&worker->start))
			continue;
		if (!worker->run)
			return;
		worker->run(worker->job);
		sem_post(&worker->done);
	}
}

static struct guard_worker *start_worker(void)
{
	struct guard_worker *worker = xcalloc(1, sizeof(*worker));
	sem_init(&worker->start, 0, 0);
	sem_init(&worker->done, 0, 0);
	if (error_discard(thread_start(&worker->thread, "krec-files", serve, worker)))
		free(TAKE(worker));
	return worker;
}

/* A job that uses the CPU is slow, not stuck. */
static bool wait_for_job(struct guard_worker *worker)
{
	uint64_t last_cpu_ns = 0;
	for (int checks = 0, idle = 0; checks < MAX_CHECKS && idle < MAX_IDLE_CHECKS; checks++) {
		const struct timespec deadline =
			clock_from_ns(clock_read_ns(CLOCK_REALTIME) + CHECK_INTERVAL_NS);
		do {
			if (sem_timedwait(&worker->done, &deadline) == 0)
				return true;
		} while (errno == EINTR);
		clockid_t clock;
		const uint64_t cpu_ns = pthread_getcpuclockid(worker->thread.handle, &clock)
						? 0
						: clock_read_ns(clock);
		idle = cpu_ns == last_cpu_ns ? idle + 1 : 0;
		last_cpu_ns = cpu_ns;
	}
	return false;
}

static void end_worker(struct guard_worker *worker)
{
	worker->run = NULL;
	sem_post(&worker->start);
	thread_join(&worker->thread);
	free(worker);
}

/* On a struggling machine, most jobs that seemed stuck do come back. */
static void end_returned_workers(struct guard *guard)
{
	for (uint32_t i = guard->abandoned_count; i--;) {
		if (sem_trywait(&guard->abandoned[i]->done))
			continue;
		end_worker(guard->abandoned[i]);
		guard->abandoned[i] = guard->abandoned[--guard->abandoned_count];
	}
}

bool guard_run(struct guard *guard, void (*run)(void *job), void *job)
{
	end_returned_workers(guard);
	if (!guard->worker && guard->abandoned_count < GUARD_MAX_ABANDONED)
		guard->worker = start_worker();
	if (!guard->worker)
		return false;
	guard->worker->run = run;
	guard->worker->job = job;
	sem_post(&guard->worker->start);
	if (wait_for_job(guard->worker))
		return true;
	guard->abandoned[guard->abandoned_count++] = TAKE(guard->worker);
	return false;
}

void guard_deinit(struct guard *guard)
{
	end_returned_workers(guard);
	if (guard->worker)
		end_worker(TAKE(guard->worker));
}
