#include "libcommon/sched/thread_clock.h"
#include "tests/unit/unit.h"

#define MS UINT64_C(1000000)

static void assert_away(struct time_away away, uint64_t blocked_ns, uint64_t runnable_ns,
			bool has_waking)
{
	ck_assert_uint_eq(away.blocked_ns, blocked_ns);
	ck_assert_uint_eq(away.runnable_ns, runnable_ns);
	ck_assert_int_eq(away.has_waking, has_waking);
}

TEST(a_waking_divides_the_time_away_and_a_second_one_changes_nothing)
{
	struct thread_clock clock = { 0 };
	thread_clock_leave(&clock, 100, WAIT_UNINTERRUPTIBLE);
	ck_assert(thread_clock_wake(&clock, 130));
	ck_assert(!thread_clock_wake(&clock, 140));
	assert_away(thread_clock_return(&clock, 200), 30, 70, true);
	assert_away(thread_clock_return(&clock, 300), 0, 0, false);
}

TEST(a_preempted_thread_is_runnable_throughout_even_if_it_is_woken)
{
	struct thread_clock clock = { 0 };
	thread_clock_leave(&clock, 100, WAIT_PREEMPTED);
	ck_assert(!thread_clock_wake(&clock, 130));
	assert_away(thread_clock_return(&clock, 200), 0, 100, false);
}

TEST(a_waking_just_before_the_switch_counts_only_if_no_other_follows)
{
	struct thread_clock clock = { 0 };
	ck_assert(thread_clock_wake(&clock, 90));
	thread_clock_leave(&clock, 100, WAIT_SLEEPING);
	struct thread_clock other = clock;
	assert_away(thread_clock_return(&clock, 200), 0, 100, true);
	ck_assert(thread_clock_wake(&other, 180));
	assert_away(thread_clock_return(&other, 200), 80, 20, true);
}

TEST(a_waking_long_before_the_switch_is_forgotten)
{
	struct thread_clock clock = { 0 };
	thread_clock_wake(&clock, MS);
	thread_clock_leave(&clock, 5 * MS, WAIT_SLEEPING);
	assert_away(thread_clock_return(&clock, 6 * MS), MS, 0, false);
}

TEST(the_parts_of_a_wait_add_up_to_it)
{
	struct thread_clock clock = { 0 };
	thread_clock_leave(&clock, 100, WAIT_SLEEPING);
	assert_away(thread_clock_split(&clock, 150), 50, 0, false);
	thread_clock_wake(&clock, 160);
	assert_away(thread_clock_split(&clock, 170), 10, 10, true);
	assert_away(thread_clock_return(&clock, 200), 0, 30, true);
}
