#include "record/host/crew.h"
#include "tests/unit/unit.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
	THREADS = 5,
	ITEMS = 200,
};

struct job {
	pthread_barrier_t barrier;
	atomic_size_t next;
	size_t calls[1 + THREADS];
	size_t done[ITEMS];
};

static void meet(void *context, size_t member)
{
	struct job *job = context;
	pthread_barrier_wait(&job->barrier);
	job->calls[member]++;
}

TEST(every_member_can_be_in_a_job_at_once_under_its_own_number)
{
	struct crew *crew = crew_create("crew", THREADS);
	struct job job = { 0 };
	pthread_barrier_init(&job.barrier, NULL, 1 + THREADS);
	for (size_t round = 1; round <= 3; round++) {
		crew_run(crew, 100, meet, &job);
		for (size_t member = 0; member <= THREADS; member++)
			ck_assert_uint_eq(job.calls[member], round);
	}
	crew_destroy(crew);
}

static void take_items(void *context, size_t member)
{
	struct job *job = context;
	for (size_t item; (item = job->next++) < ITEMS;)
		job->done[item]++;
}

TEST(a_job_is_over_when_the_owners_run_returns)
{
	struct crew *crew = crew_create("crew", THREADS);
	for (size_t round = 0; round < 2000; round++) {
		struct job job = { 0 };
		crew_run(crew, round % (THREADS + 2), take_items, &job);
		for (size_t item = 0; item < ITEMS; item++)
			if (job.done[item] != 1)
				ck_abort_msg("item %zu was done %zu times", item, job.done[item]);
	}
	crew_destroy(crew);
}
