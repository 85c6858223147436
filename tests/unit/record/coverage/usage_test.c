#include "record/coverage/usage.h"
#include "tests/unit/unit.h"

static struct cursor text_of(const char *text)
{
	return cursor_make(text, strlen(text));
}

/* The fields are numbered as in proc(5). */
TEST(a_name_cannot_pass_for_a_tasks_times)
{
	struct task_usage usage;
	ck_assert(usage_parse_task(text_of("1 (a) R 9 9\n) S 4 5 6 7 -1 9 10 11 12 13 14 15 16 17 "
					   "-2 -19 20 0 22 23 24 25 26 27 28 29 30 31 32 33 34 35 "
					   "36 37 38 39 40 41 42 43 44\n"),
				   10, &usage));
	ck_assert(usage.own.user_ns == 140 && usage.own.system_ns == 150);
	ck_assert(usage.children.user_ns == 160 && usage.children.system_ns == 170);
	ck_assert(usage.own.guest_ns == 430 && usage.children.guest_ns == 440);
	ck_assert_uint_eq(usage.start_ticks, 22);
	ck_assert(!usage_parse_task(text_of("1 (a) S 4 5 6"), 10, &usage));
}

TEST(the_machines_time_is_that_of_the_chosen_cpus)
{
	const struct cursor text = text_of("cpu  9 9 9 9 9 9 9 9 0 0\n"
					   "cpu0 1 2 4 8 16 32 64 128 256 512\n"
					   "cpu12 1000 0 2000 0 0 0 0 0 0 0\n"
					   "intr 5 5\nctxt 77\n");
	const struct machine_usage all = usage_parse_machine(text, 1, &(u32_vec){ 0 });
	ck_assert(all.tasks.user_ns == 1003 && all.tasks.system_ns == 2004 &&
		  all.tasks.guest_ns == 768);
	ck_assert(all.other_ns == 248 && all.steal_ns == 128 && all.switches == 77 &&
		  all.cpus == 2);
	const struct machine_usage one =
		usage_parse_machine(text, 1, &(u32_vec){ (uint32_t[]){ 12 }, 1 });
	ck_assert(cpu_time_sum(one.tasks) == 3000 && one.cpus == 1);
}
