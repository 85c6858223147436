#include "report/model/wait_causes.h"

#include "tests/unit/report/tui/small_waits.h"
#include "tests/unit/small_kernel.h"
#include "tests/unit/unit.h"

/* Each wait of the crowd's four threads lasts 3 us. */
static void check_crowd(uint64_t waits)
{
	AUTO_FREE char *path = small_waits_write_crowd(4, waits / 4);
	struct small_run run;
	small_run_start(&run, "-e off-cpu %s", path);
	struct wait_table table;
	wait_table_init(&table, run.invocation.main.selection);
	uint64_t woken = 0, time_ns = 0;
	vec_for_each(it, &table.paths) {
		struct wait_causes causes;
		wait_causes_init(&causes, &table, it);
		vec_for_each(waker, &causes.wakers) {
			woken += waker->is_thread ? waker->count : 0;
			time_ns += waker->time_ns;
		}
		double percent = 0;
		vec_for_each(cause, &causes.chain)
			percent += cause->depth ? 0 : cause->percent;
		ck_assert_double_eq_tol(percent, 100, 2);
		wait_causes_deinit(&causes);
	}
	ck_assert_uint_eq(woken, waits);
	ck_assert_uint_eq(time_ns, 3000 * waits);
	wait_table_deinit(&table);
	small_run_finish(&run);
}

TEST(every_wait_has_its_waker_and_every_moment_its_cause)
{
	check_crowd(400);
}

TEST(so_they_have_where_a_second_thread_adds_up_the_wakers)
{
	check_crowd(80000);
}
