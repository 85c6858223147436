#include "libcommon/base/clock.h"
#include "libcommon/base/facts.h"
#include "report/model/places.h"
#include "report/model/time_range.h"
#include "report/model/wall_clock.h"
#include "tests/unit/synthetic.h"
#include "tests/unit/unit.h"

static void add_at(struct profile *profile, uint32_t pid, uint16_t cpu, uint64_t end_ms)
{
	synthetic_add_samples(profile,
			      (struct synthetic_sample){ synthetic_thread(profile, "app", pid, pid),
							 synthetic_stack(profile, "main"), cpu },
			      1);
	profile->samples.time_ns[profile->samples.len - 1] = end_ms * NS_PER_MS;
}

TEST(a_sample_is_divided_by_the_threads_that_ran_with_it_but_not_by_idle_cpus)
{
	struct profile *profile = synthetic_create();
	add_at(profile, 1, 0, 10);
	add_at(profile, 0, 1, 10);
	for (uint16_t cpu = 0; cpu < 4; cpu++)
		add_at(profile, 1U + cpu, cpu, 11);
	add_at(profile, 2, 1, 20);
	uint64_t weights[7] = { 0 };
	const uint64_t expected[] = { 1000000, 0, 250000, 250000, 250000, 250000, 1000000 };
	wall_clock_share(profile, 0, weights);
	ck_assert_mem_eq(weights, expected, sizeof(expected));
	profile_destroy(profile);
}

/* It runs from 23:59:58 to 00:00:08 in a zone two hours east. */
static struct profile *around_midnight(void)
{
	struct profile *profile = synthetic_create();
	struct profile_input *input = profile->inputs.data;
	input->start_unix_ns = (UINT64_C(1700006400) - 7202) * NS_PER_S;
	input->end_ns = input->start_ns + 10 * NS_PER_S;
	profile_set_fact(profile, 0, FACT_UTC_OFFSET, "+0200");
	return profile;
}

TEST(times_of_day_may_cross_midnight_and_be_written_as_logs_do)
{
	static const char *const texts[] = { "23:59:59.5,00:00:01",
					     " 23:59:59.500000000001 , 0:00:01 ",
					     "23:59:59,500,00:00:01,000",
					     "2023-11-14 23:59:59.5,2023-11-15T00:00:01",
					     "21:59:59.5Z,22:00:01",
					     "21:59:59.5 UTC,22:00:01 UTC",
					     "21:59:59.5,22:00:01",
					     "16:59:59.5-05:00,17:00:01-0500",
					     "23:59:59.5 EET,00:00:01 EET",
					     "21:59:59.5 GMT,22:00:01 GMT",
					     "Nov 14 23:59:59.5,Nov 15 00:00:01",
					     "1699999199.5,1699999201",
					     "1.5,3" };
	struct profile *profile = around_midnight();
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		struct filter filter = { 0 };
		assert_ok(time_range_apply(texts[i], profile, &filter));
		ck_assert_msg(filter.from_ns == 1500 * NS_PER_MS && filter.to_ns == 3 * NS_PER_S,
			      "%s", texts[i]);
	}
	profile_destroy(profile);
}

TEST(a_range_of_times_may_be_open_or_far_wider_than_the_recording)
{
	static const struct {
		const char *text;
		uint64_t from_ms, to_ms;
	} cases[] = { { "23:59:59,500,", 1500, 0 }, { ",23:59:59,500", 0, 1500 },
		      { ",21:59:59.5", 0, 1500 },   { "21:59:59.5,", 1500, 0 },
		      { "23:00,", 0, 0 },	    { "00:00:01,23:00", 3000, 0 },
		      { "01:00,23:59:59", 0, 1000 } };
	struct profile *profile = around_midnight();
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct filter filter = { 0 };
		assert_ok(time_range_apply(cases[i].text, profile, &filter));
		ck_assert_msg(filter.from_ns == cases[i].from_ms * NS_PER_MS &&
				      filter.to_ns == cases[i].to_ms * NS_PER_MS,
			      "%s", cases[i].text);
	}
	profile_destroy(profile);
}

TEST(a_time_of_day_that_is_malformed_or_outside_the_recording_is_an_error)
{
	struct profile *profile = around_midnight();
	struct filter filter = { 0 };
	assert_error(time_range_apply("12:07:00,12:07:01", profile, &filter),
		     "23:59:58.000 to 00:00:08.000 +0200");
	assert_error(time_range_apply("00:00:03,00:00:01", profile, &filter), "no range within");
	assert_error(time_range_check("23:59:59"), "is not FROM,TO");
	assert_error(time_range_check("25:00:00,"), "is not FROM,TO");
	assert_error(time_range_check("23:59:59,500"), "mixes");
	profile->inputs.data[0].start_unix_ns = 0;
	assert_error(time_range_apply("23:59:59,", profile, &filter), "no real time");
	profile_destroy(profile);
}

TEST(a_place_is_the_last_function_that_is_not_the_runtimes_or_the_kernels)
{
	static const char *const cases[][3] = {
		{ "main;serve;libc.so.6!epoll_wait;[kernel]!do_syscall_64;[kernel]!ep_poll;[kernel]"
		  "!schedule",
		  "serve", "ep_poll" },
		{ "main;lookup;pthread_mutex_lock;__lll_lock_wait;[kernel]!futex_wait", "lookup",
		  "futex_wait" },
		{ "main;read_config;read", "read_config", "" },
		{ "main.main;main.get;sync.(*Mutex).Lock;runtime.futex", "main.get", "" },
		{ "main;outer>inlined_wait;libc.so.6!poll", "inlined_wait", "" },
		{ "[kernel]!kthread;[kernel]!worker_thread", "", "worker_thread" },
	};
	struct profile *profile = synthetic_create();
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct place_in_code place =
			places_find(profile, synthetic_stack(profile, cases[i][0]));
		ck_assert_str_eq(profile_text(profile, place.own), cases[i][1]);
		ck_assert_str_eq(profile_text(profile, place.reason), cases[i][2]);
	}
	profile_destroy(profile);
}
