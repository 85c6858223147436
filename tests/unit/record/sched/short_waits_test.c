#include "record/sched/short_waits.h"
#include "tests/unit/unit.h"

static void add_up(void *context, const struct observation *observation)
{
	((uint64_t *)context)[observation->cpu] += observation->period;
}

/* The CPU stands for the place where it waited. */
static void add_sample(struct short_waits *waits, uint32_t tid, uint32_t place,
		       uint64_t duration_ns)
{
	const struct observation observation = { .period = duration_ns,
						 .cpu = place,
						 .thread = { .tid = tid, .cgroup = "" } };
	short_waits_add_sample(waits, &observation, 10);
}

TEST(a_busy_threads_samples_share_its_true_total_and_a_quiet_one_keeps_the_estimate)
{
	struct short_waits waits = { 0 };
	for (int i = 0; i < 5; i++) {
		add_sample(&waits, 1, 0, 30);
		add_sample(&waits, 1, 1, 10);
	}
	short_waits_add_time(&waits, 1, 3800);
	add_sample(&waits, 2, 2, 7);
	short_waits_add_time(&waits, 2, 5000);
	uint64_t totals[3] = { 0 };
	short_waits_release(&waits, 1, add_up, totals);
	short_waits_release(&waits, 2, add_up, totals);
	ck_assert_uint_eq(totals[0], 3000);
	ck_assert_uint_eq(totals[1], 1000);
	ck_assert_uint_eq(totals[2], 70);
	short_waits_deinit(&waits);
}
