#include "record/sandbox/hang_guard.h"

#include "libcommon/base/alloc.h"
#include "libcommon/base/clock.h"
#include "record/host/thread.h"
#include "record/sandbox/client.h"

#include <errno.h>
#include <semaphore.h>

#define CHECK_INTERVAL_NS (250 * NS_PER_MS)

enum {
	/* Counted in checks rather than by the clock, which also runs while krec is stopped. */
	MAX_IDLE_CHECKS = 8,
	MAX_CHECKS = 120,
};

struct guard_runner {
	struct thread thread;
	struct side_channel_end channel;
	sem_t start;
	sem_t done;
	void (*run)(void *job); /* NULL ends the thread */
	void *job;
};

static void serve(void *context)
{
	struct guard_runner *runner = context;
	for (;;) {
		while (sem_wait(&runner->start))
			continue;
		if (!runner->run)
			return;
		client_use_channel(runner->channel.is_open ? runner->channel.socket : -1);
		runner->run(runner->job);
		sem_post(&runner->done);
	}
}

static struct guard_runner *start_runner(void)
{
	struct guard_runner *runner = xcalloc(1, sizeof(*runner));
	sem_init(&runner->start, 0, 0);
	sem_init(&runner->done, 0, 0);
	if (error_discard(thread_start(&runner->thread, THREAD_FILES, serve, runner)))
		free(TAKE(runner));
	return runner;
}

/* A job that uses the CPU, here or in the broker, is slow and not stuck. */
static bool wait_for_job(struct guard_runner *runner)
{
	uint64_t last_cpu_ns = 0;
	for (int checks = 0, idle = 0; checks < MAX_CHECKS && idle < MAX_IDLE_CHECKS; checks++) {
		const struct timespec deadline =
			clock_from_ns(clock_read_ns(CLOCK_REALTIME) + CHECK_INTERVAL_NS);
		do {
			if (sem_timedwait(&runner->done, &deadline) == 0)
				return true;
		} while (errno == EINTR);
		const uint64_t cpu_ns =
			thread_cpu_ns(&runner->thread) + client_channel_cpu_ns(&runner->channel);
		idle = cpu_ns == last_cpu_ns ? idle + 1 : 0;
		last_cpu_ns = cpu_ns;
	}
	return false;
}

static void end_runner(struct guard_runner *runner)
{
	runner->run = NULL;
	sem_post(&runner->start);
	thread_join(&runner->thread);
	client_close_channel(&runner->channel);
	free(runner);
}

/* On a struggling machine, most jobs that seemed stuck do come back. */
static void end_returned_runners(struct guard *guard)
{
	for (uint32_t i = guard->abandoned_count; i--;) {
		if (sem_trywait(&guard->abandoned[i]->done))
			continue;
		end_runner(guard->abandoned[i]);
		guard->abandoned[i] = guard->abandoned[--guard->abandoned_count];
	}
}

bool guard_run(struct guard *guard, void (*run)(void *job), void *job)
{
	end_returned_runners(guard);
	if (!guard->runner && guard->abandoned_count < GUARD_MAX_ABANDONED)
		guard->runner = start_runner();
	if (!guard->runner)
		return false;
	if (!guard->runner->channel.is_open)
		error_discard(client_open_channel(&guard->runner->channel));
	guard->runner->run = run;
	guard->runner->job = job;
	sem_post(&guard->runner->start);
	if (wait_for_job(guard->runner))
		return true;
	guard->abandoned[guard->abandoned_count++] = TAKE(guard->runner);
	return false;
}

void guard_deinit(struct guard *guard)
{
	end_returned_runners(guard);
	if (guard->runner)
		end_runner(TAKE(guard->runner));
}
