#include "libcommon/base/clock.h"
#include "report/model/activity.h"
#include "report/model/summary.h"
#include "tests/unit/synthetic.h"
#include "tests/unit/unit.h"

#define CONTAINER "fedcba9876543210fedcba9876543210fedcba9876543210fedcba9876543210"

static void add(struct profile *profile, uint32_t thread, uint16_t cpu, const char *stack,
		size_t count)
{
	synthetic_add_samples(profile,
			      (struct synthetic_sample){ .thread = thread,
							 .stack = synthetic_stack(profile, stack),
							 .cpu = cpu },
			      count);
}

/* The counts are powers of two, so that a sum tells which were kept. */
static struct profile *example(void)
{
	struct profile *profile = synthetic_create();
	const uint32_t db = synthetic_thread(profile, "db", 10, 10),
		       worker = synthetic_thread(profile, "db-worker", 10, 11);
	profile->threads.data[db].cgroup =
		strpool_add(&profile->strings, "/pods/crio-" CONTAINER ".scope");
	profile->threads.data[worker].cgroup = strpool_add(&profile->strings, "/pods2/a");
	add(profile, db, 0, "main;query", 1);
	add(profile, worker, 1, "main;[kernel]!vfs_read;[xfs]!xfs_read", 2);
	add(profile, synthetic_thread(profile, "java", 20, 20), 2, ";[jit]!hot;libc.so.6!memcpy",
	    4);
	add(profile, synthetic_thread(profile, "swapper", 0, 0), 3, "[kernel]!idle", 8);
	return profile;
}

static uint64_t count_kept(struct filter filter)
{
	struct profile *profile = example();
	struct selection *selection = selection_create(profile, &filter);
	uint64_t count = 0;
	selection_for_each(sample, selection)
		count++;
	ck_assert_uint_eq(count, selection->selected.samples);
	selection_destroy(selection);
	profile_destroy(profile);
	return count;
}

#define KEPT(...) count_kept((struct filter){ __VA_ARGS__ })
#define NAME(text)                             \
	{                                      \
		(const char *[]){ text }, 1, 1 \
	}
#define NUMBER(value)                       \
	{                                   \
		(uint32_t[]){ value }, 1, 1 \
	}

TEST(each_filter_keeps_its_samples)
{
	ck_assert_uint_eq(KEPT(0), 15);
	ck_assert_uint_eq(KEPT(.no_idle = true), 7);
	ck_assert_uint_eq(KEPT(.comms = NAME("db")), 1);
	ck_assert_uint_eq(KEPT(.pids = NUMBER(10)), 3);
	ck_assert_uint_eq(KEPT(.tids = NUMBER(11)), 2);
	ck_assert_uint_eq(KEPT(.cpus = NUMBER(2)), 4);
	ck_assert_uint_eq(KEPT(.symbols = NAME("memcpy")), 4);
	ck_assert_uint_eq(KEPT(.space = SPACE_KERNEL), 10);
	ck_assert_uint_eq(KEPT(.space = SPACE_KERNEL, .pids = NUMBER(10)), 2);
	ck_assert_uint_eq(KEPT(.event = 1), 0);
	ck_assert_uint_eq(KEPT(.event = 1, .all_events = true), 15);
}

TEST(binaries_and_cgroups_answer_to_each_of_their_names)
{
	ck_assert_uint_eq(KEPT(.dsos = NAME("xfs")), 2);
	ck_assert_uint_eq(KEPT(.dsos = NAME("[xfs]"), .wildcards = true), 2);
	ck_assert_uint_eq(KEPT(.dsos = NAME("[kernel.kallsyms]")), 8);
	ck_assert_uint_eq(KEPT(.dsos = NAME("/usr/bin/libc.so.6")), 4);
	ck_assert_uint_eq(KEPT(.cgroups = NAME("/pods")), 1);
	ck_assert_uint_eq(KEPT(.cgroups = NAME("pods2/")), 2);
	ck_assert_uint_eq(KEPT(.cgroups = NAME("fedcba987654")), 1);
	ck_assert_uint_eq(KEPT(.cgroups = NAME("/pods/crio-fedcba987654.scope")), 1);
}

TEST(a_star_is_a_wildcard_only_when_asked)
{
	ck_assert_uint_eq(KEPT(.comms = NAME("db*"), .wildcards = true), 3);
	ck_assert_uint_eq(KEPT(.symbols = NAME("*s_r*d"), .wildcards = true), 2);
	ck_assert_uint_eq(KEPT(.symbols = NAME("*s_r*x"), .wildcards = true), 0);
	ck_assert_uint_eq(KEPT(.comms = NAME("db*")), 0);
}

TEST(a_time_range_is_half_open_and_may_be_on_the_recordings_clock)
{
	ck_assert_uint_eq(KEPT(.from_ns = NS_PER_MS, .to_ns = 3 * NS_PER_MS), 2);
	ck_assert_uint_eq(KEPT(.from_ns = 7 * NS_PER_MS), 8);
	ck_assert_uint_eq(KEPT(.to_ns = 60 * NS_PER_S), 15);
	ck_assert_uint_eq(KEPT(.from_ns = 60 * NS_PER_S), 0);
	ck_assert_uint_eq(KEPT(.from_ns = 1000 * NS_PER_S + NS_PER_MS,
			       .to_ns = 1000 * NS_PER_S + 3 * NS_PER_MS),
			  2);
	ck_assert_uint_eq(KEPT(.from_ns = UINT64_MAX - 1), 0);
}

TEST(an_event_is_found_without_its_modifiers)
{
	struct profile *profile = example();
	const uint32_t cycles = synthetic_add_event(profile, "cycles:pp", UNIT_COUNT);
	struct filter filter = { 0 };
	assert_ok(filter_set_event(&filter, profile, "cycles"));
	ck_assert_uint_eq(filter.event, cycles);
	assert_error(filter_set_event(&filter, profile, "cyc"),
		     "choose from: cpu-clock, cycles:pp");
	profile_destroy(profile);
}

TEST(the_summary_names_the_code_in_which_stacks_end)
{
	struct profile *profile = example();
	add(profile, 0, 0, ";libz.so!inflate+4;query", 2);
	add(profile, 0, 0, ";libz.so!deflate", 3);
	profile->inputs.data[0].finished = false;
	profile->inputs.data[0].counters[COUNTER_LOST] = 4;
	profile->inputs.data[0].counters[COUNTER_DROPPED] = 1;
	struct selection *selection =
		selection_create(profile, &(struct filter){ .no_idle = true });
	struct summary summary;
	summary_init(&summary, selection);
	summary_add_truncations(&summary, selection);
	ck_assert_uint_eq(summary.event.samples - selection->whole.samples, 8);
	ck_assert_uint_eq(summary.idle.samples, 0);
	ck_assert_uint_eq(summary.user_stacks, 12);
	ck_assert_uint_eq(summary.complete_user_stacks, 3);
	ck_assert_uint_eq(summary.truncations.len, 2);
	const struct truncation *first = summary.truncations.data;
	ck_assert_str_eq(profile_text(profile, profile->objects.data[first->object].name),
			 "libz.so");
	ck_assert_uint_eq(first->samples, 5);
	ck_assert_ptr_nonnull(strstr(summary_remedy(profile, first), "unwind-tables"));
	ck_assert_ptr_nonnull(strstr(summary_remedy(profile, first + 1), "have the JIT keep"));
	ck_assert_ptr_null(strstr(summary_remedy(profile, first + 1), "Java"));
	AUTO_BUFFER struct buffer faults = { 0 };
	summary_put_faults(&faults, &summary);
	ck_assert_str_eq(buffer_text(&faults), "cut short; 5 samples lost (20.0%)");
	summary_deinit(&summary);
	selection_destroy(selection);
	profile_destroy(profile);
}

static void assert_buckets(const uint64_t *buckets, const uint64_t *expected_ms, size_t count)
{
	for (size_t i = 0; i < count; i++)
		ck_assert_uint_eq(buckets[i], expected_ms[i] * NS_PER_MS);
}

TEST(activity_has_a_lane_for_each_cpu)
{
	struct profile *profile = example();
	struct selection *selection = selection_create(profile, &(struct filter){ 0 });
	struct activity activity;
	activity_init(&activity, selection, sort_keys_of("cpu").keys[0], 0, 0, 3);
	ck_assert_uint_eq(activity.lanes.len, 4);
	assert_buckets(activity.sum, (uint64_t[]){ 5, 5, 5 }, 3);
	assert_buckets(activity.lanes.data[2].buckets, (uint64_t[]){ 2, 2, 0 }, 3);
	activity_deinit(&activity);
	selection_destroy(selection);
	profile_destroy(profile);
}

TEST(a_wait_is_spread_over_its_time_and_clipped_to_the_range)
{
	struct profile *profile = example();
	const uint16_t event = (uint16_t)synthetic_add_event(profile, "off-cpu", UNIT_OFF_CPU_NS);
	synthetic_add_samples(profile,
			      (struct synthetic_sample){ .stack = synthetic_stack(profile, "wait"),
							 .event = event,
							 .period = 10 * NS_PER_MS },
			      1);
	struct selection *selection = selection_create(profile, &(struct filter){ .event = event });
	struct activity activity;
	activity_init(&activity, selection, sort_keys_of("tid").keys[0], 0, 16 * NS_PER_MS, 4);
	assert_buckets(activity.sum, (uint64_t[]){ 0, 3, 4, 3 }, 4);
	activity_deinit(&activity);
	activity_init(&activity, selection, sort_keys_of("tid").keys[0], 8 * NS_PER_MS,
		      20 * NS_PER_MS, 3);
	assert_buckets(activity.sum, (uint64_t[]){ 4, 3, 0 }, 3);
	activity_deinit(&activity);

	selection_refilter(selection, &(struct filter){ .event = event,
							.from_ns = 7 * NS_PER_MS,
							.to_ns = 10 * NS_PER_MS });
	ck_assert_uint_eq(selection->whole.weight, 3 * NS_PER_MS);
	activity_init(&activity, selection, sort_keys_of("tid").keys[0], 0, 16 * NS_PER_MS, 4);
	assert_buckets(activity.sum, (uint64_t[]){ 0, 1, 2, 0 }, 4);
	activity_deinit(&activity);
	selection_refilter(selection, &(struct filter){ .event = event, .to_ns = 5 * NS_PER_MS });
	ck_assert_uint_eq(selection->whole.samples, 0);
	selection_destroy(selection);
	profile_destroy(profile);
}

TEST(a_range_of_time_is_kept_of_each_of_several_long_inputs)
{
	struct profile *profile = synthetic_create();
	synthetic_add(profile, "main;first", 70001);
	synthetic_add_input(profile, "second");
	synthetic_add(profile, "main;second", 90003);
	struct selection *selection = selection_create(
		profile, &(struct filter){ .from_ns = 7 * NS_PER_MS, .to_ns = 80000 * NS_PER_MS });
	for (size_t i = 0; i < profile->samples.len; i++) {
		const size_t ms = i < 70001 ? i : i - 70001;
		if (selection_whole_has(selection, i) != (ms >= 7 && ms < 80000))
			ck_abort_msg("sample %zu", i);
	}
	selection_destroy(selection);
	profile_destroy(profile);
}
