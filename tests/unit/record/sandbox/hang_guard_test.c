#include "record/sandbox/hang_guard.h"
#include "tests/unit/unit.h"

#include <semaphore.h>
#include <unistd.h>

static void block(void *semaphore)
{
	sem_wait(semaphore);
}

static void count(void *number)
{
	++*(int *)number;
}

TEST(a_stuck_job_is_left_behind_and_its_thread_is_ended_if_it_returns)
{
	static sem_t semaphore;
	sem_init(&semaphore, 0, 0);
	struct guard guard = { 0 };
	int runs = 0;
	ck_assert(!guard_run(&guard, block, &semaphore));
	ck_assert(guard_run(&guard, count, &runs));
	ck_assert_int_eq(runs, 1);
	ck_assert_uint_eq(guard.abandoned_count, 1);
	sem_post(&semaphore);
	while (guard.abandoned_count) {
		usleep(1000);
		ck_assert(guard_run(&guard, count, &runs));
	}
	guard_deinit(&guard);
}
