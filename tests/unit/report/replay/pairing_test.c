#include "libcommon/base/facts.h"
#include "tests/unit/report/replay/fielded.h"
#include "tests/unit/unit.h"

enum {
	IN,
	OUT
};

static struct made_up start(const char *entry, const char *entry_fields, const char *exit,
			    const char *exit_fields)
{
	struct made_up recording = fielded_start();
	struct record_event event = fielded_event(entry, entry_fields);
	writer_put_event(recording.writer, &event);
	event = fielded_event(exit, exit_fields);
	writer_put_event(recording.writer, &event);
	return recording;
}

#define PUT(...) fielded_put(&recording, (struct fielded_sample){ __VA_ARGS__ })

static const struct profile *load(struct made_up *recording)
{
	return replay_profile(fielded_load(recording));
}

static bool has_note(const struct profile *profile, const char *words)
{
	vec_for_each(note, &profile->inputs.data[0].notes)
		if (strstr(profile_text(profile, note->cause), words))
			return true;
	return false;
}

TEST(each_thread_has_its_own_system_call_and_the_entry_gets_the_result)
{
	struct made_up recording =
		start("raw_syscalls:sys_enter", "id", "raw_syscalls:sys_exit", "id ret");
	PUT(1, OUT, 0, { 59, 0 }); /* it began before the recording */
	PUT(10, IN, 0, { 0 });
	PUT(20, IN, 1, { 0 });
	PUT(25, OUT, 1, { 0, 7 });
	PUT(110, OUT, 0, { 0, 8 });
	PUT(120, IN, 0, { 15 }); /* it returns as another */
	PUT(130, OUT, 0, { -1, 9 });
	const struct profile *profile = load(&recording);
	ck_assert_str_eq(fielded_column(profile, "duration"), "- 100 5 5 100 - -");
	ck_assert_str_eq(fielded_column(profile, "ret"), "0 8 7 7 8 - 9");
}

TEST(a_request_ends_in_any_thread_and_in_any_order)
{
	const char *const fields = "dev sector nr_sector";
	struct made_up recording =
		start("block:block_rq_issue", fields, "block:block_rq_complete", fields);
	PUT(10, IN, 0, { 1, 64, 8 });
	PUT(11, IN, 0, { 2, 64, 8 });
	PUT(12, IN, 0, { 1, 72, 8 });
	PUT(20, OUT, 1, { 1, 72, 8 });
	PUT(30, OUT, 2, { 1, 64, 8 });
	PUT(40, IN, 0, { 2, 64, 8 }); /* after it was put back */
	PUT(45, OUT, 1, { 2, 64, 8 });
	ck_assert_str_eq(fielded_column(load(&recording), "duration"), "20 - 8 8 20 5 5");
}

TEST(a_recursive_call_pairs_from_the_inside_and_a_mutex_from_its_first_beginning)
{
	struct made_up recording = start("uprobe:/a/b:f", "", "uretprobe:/a/b:f", "");
	for (uint64_t i = 0; i < 6; i++)
		PUT(10 * i, i / 3);
	ck_assert_str_eq(fielded_column(load(&recording), "duration"), "50 30 10 10 30 50");

	recording = start("lock:contention_begin", "lock_addr", "lock:contention_end", "lock_addr");
	PUT(10, IN, 0, { 8 });
	PUT(12, IN, 0, { 8 });
	PUT(13, IN, 0, { 16 });
	PUT(14, OUT, 0, { 16 });
	PUT(50, OUT, 0, { 8 });
	ck_assert_str_eq(fielded_column(load(&recording), "duration"), "40 - 1 1 40");
}

TEST(probes_of_different_functions_and_different_system_calls_do_not_pair)
{
	static const char *const pairs[][2] = { { "kprobe:f", "kretprobe:g" },
						{ "syscalls:sys_enter_read",
						  "syscalls:sys_exit_readv" },
						{ "kprobe:f", "uretprobe:f" } };
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		struct made_up recording = start(pairs[i][0], "", pairs[i][1], "");
		PUT(1, IN);
		PUT(2, OUT);
		ck_assert_str_eq(fielded_column(load(&recording), "duration"), "- -");
	}
}

TEST(no_pair_reaches_across_lost_samples)
{
	struct made_up recording =
		start("syscalls:sys_enter_read", "", "syscalls:sys_exit_read", "");
	PUT(10, IN);
	writer_put_count(recording.writer, COUNTER_LOST, 900, 2);
	PUT(900, OUT);
	PUT(910, IN);
	PUT(913, OUT);
	const struct profile *profile = load(&recording);
	ck_assert_str_eq(fielded_column(profile, "duration"), "- - 3 3");
	ck_assert(has_note(profile, "while samples were lost has no duration"));
}

TEST(events_that_skip_samples_in_different_ways_do_not_pair_and_say_so)
{
	static const char *const calls[] = { "syscalls:sys_enter_read", "syscalls:sys_exit_read" };
	static const char *const probes[] = { "probe_p:f", "probe_p:f__return" };
	static const char *const locks[] = { "lock:contention_begin", "lock:contention_end" };
	static const struct {
		uint64_t period;
		const char *filters[2], *durations, *note;
		const char *const *names;
	} cases[] = { { 10, { 0 }, "- -", "not every one is sampled" },
		      { 1, { "fd == 3", "ret < 0" }, "- -", "their filters differ" },
		      { 1, { "fd == 3", NULL }, "1 1" },
		      { 1, { NULL, "ret < 0" }, "1 1" },
		      { 1, { "n == 3", NULL }, "- -", "their filters differ", probes },
		      { 1, { NULL, "n == 3" }, "- -", "their filters differ", probes },
		      { 1, { NULL, "ret < 0" }, "- -", "their filters differ", locks },
		      { 1, { "flags & 1", NULL }, "1 1", NULL, locks },
		      { 1, { "CPU == 0", "CPU == 0" }, "1 1" } };
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct made_up recording = fielded_start();
		for (uint32_t end = IN; end <= OUT; end++) {
			struct record_event event =
				fielded_event((cases[i].names ?: calls)[end], "lock_addr");
			event.period = cases[i].period;
			event.filter = cases[i].filters[end];
			writer_put_event(recording.writer, &event);
			PUT(1 + end, end);
		}
		const struct profile *profile = load(&recording);
		ck_assert_str_eq(fielded_column(profile, "duration"), cases[i].durations);
		ck_assert(has_note(profile, cases[i].note ?: "durations") ==
			  (cases[i].note != NULL));
	}
}

TEST(requests_that_mostly_lack_their_completion_get_a_note)
{
	for (int64_t completed = 1; completed <= 10; completed += 9) {
		struct made_up recording = start("block:block_io_start", "dev sector",
						 "block:block_io_done", "dev sector");
		for (int64_t sector = 0; sector < 10; sector++) {
			PUT(1 + 2 * sector, IN, 0, { 1, sector });
			if (sector < completed)
				PUT(2 + 2 * sector, OUT, 0, { 1, sector });
		}
		ck_assert(has_note(load(&recording), "have no exit") == (completed == 1));
	}
}
