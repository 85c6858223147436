#include "record/lookahead.h"
#include "tests/unit/unit.h"

TEST(threads_are_for_many_cpus_and_leave_the_main_thread_one_of_its_own)
{
	static const struct {
		size_t sampled, usable, threads;
	} rows[] = { { 2, 2, 0 },	 { 31, 512, 0 }, { 32, 32, 2 }, { 512, 512, 31 },
		     { 4096, 4096, 31 }, { 512, 4, 3 },	 { 512, 1, 0 } };
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		ck_assert_uint_eq(lookahead_thread_count(rows[i].sampled, rows[i].usable),
				  rows[i].threads);
}
