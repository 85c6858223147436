#include "libcommon/base/facts.h"
#include "report/model/diff.h"
#include "tests/unit/synthetic.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <stdio.h>

struct comparison {
	struct profile *profiles[DIFF_SIDES];
	struct selection *selections[DIFF_SIDES];
	struct diff diff;
};

static void compare(struct comparison *it, struct profile *base, struct profile *new,
		    enum cost_kind kind)
{
	*it = (struct comparison){ .profiles = { base, new } };
	const struct sort_keys keys = sort_keys_of(SORT_KEYS_DEFAULT);
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		it->selections[side] = selection_create(it->profiles[side], &(struct filter){ 0 });
	}
	diff_init(&it->diff, it->selections[DIFF_BASE], it->selections[DIFF_NEW], &keys, kind);
}

static void comparison_deinit(struct comparison *it)
{
	diff_deinit(&it->diff);
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {

		selection_destroy(it->selections[side]);
		profile_destroy(it->profiles[side]);
	}
}

#define AUTO_COMPARISON CLEANUP(comparison_deinit) struct comparison

static const char *name_at(const struct comparison *it, size_t rank)
{
	const struct diff_row *row = &it->diff.rows.data[rank];
	const struct profile *profile = it->profiles[diff_row_side(row)];
	return profile_text(
		profile,
		profile_frame_function(profile, row->rows[diff_row_side(row)]->place.frame)->name);
}

static double uniform(uint64_t *seed)
{
	return ((double)(unit_random(seed) >> 11) + 0.5) / 0x1p53;
}

struct workload {
	size_t functions; /* the nth takes 1/n as long as the first */
	double samples;	  /* expected in the first */
	double slowdown;  /* of f1, the second */
	bool uneven_periods;
};

/* Samples arrive as a Poisson process. */
static struct profile *simulate(uint64_t *seed, struct workload workload)
{
	struct profile *profile = synthetic_create();
	const uint32_t thread = synthetic_thread(profile, "app", 1, 1);
	for (size_t i = 0; i < workload.functions; i++) {
		AUTO_FREE char *text = xasprintf("main;f%zu", i);
		struct synthetic_sample sample = { .thread = thread,
						   .stack = synthetic_stack(profile, text) };
		double left = workload.samples / (double)(i + 1) *
			      (i == 1 && workload.slowdown ? workload.slowdown : 1);
		while ((left += log(uniform(seed))) > 0) {
			sample.period = workload.uneven_periods && unit_random(seed) % 10 == 0
						? 30000000
						: 0;
			synthetic_add_samples(profile, sample, 1);
		}
	}
	return profile;
}

TEST(two_runs_of_one_workload_flag_nothing_at_least_49_times_in_50)
{
	uint64_t seed = 1;
	size_t alarms = 0, runs = 0;
	for (; runs < 400; runs++) {
		struct workload workload = { (size_t[]){ 2, 5, 30, 200 }[runs % 4],
					     (double[]){ 30, 300, 1500 }[runs % 3], 0,
					     runs % 5 == 0 };
		struct profile *base = simulate(&seed, workload);
		workload.samples *= runs % 7 ? 1 : 2.5;
		AUTO_COMPARISON it;
		compare(&it, base, simulate(&seed, workload), COST_SELF);
		alarms += it.diff.significant_count > 0;
	}
	printf("# figure: %zu of %zu simulated pairs of like runs flag anything\n", alarms, runs);
	fflush(stdout);
	ck_assert_uint_le(alarms * 50, runs);
}

/*
 * A timer on a loop that gives four functions 4:3:2:1 of its time. A round takes `ticks`, give or
 * take the processor's speed, which wanders by `wander` from one tick to the next.
 */
static struct profile *simulate_loop(uint64_t *seed, double ticks, double wander, double slowdown,
				     size_t samples)
{
	static const char *const names[] = { "f0", "f1", "f2", "f3" };
	const double ends[] = { 4, 4 + 3 * slowdown, 6 + 3 * slowdown, 7 + 3 * slowdown };
	struct profile *profile = synthetic_create();
	double place = 10 * uniform(seed), speed = 1;
	for (size_t i = 0; i < samples; i++) {
		speed += (1 - speed) / 50 + wander * (2 * uniform(seed) - 1);
		place = fmod(place + 10 * speed / ticks, ends[3]);
		size_t function = 0;
		while (place >= ends[function])
			function++;
		synthetic_add(profile, names[function], 1);
	}
	return profile;
}

TEST(a_loop_that_drifts_in_and_out_of_step_with_the_timer_raises_few_alarms)
{
	uint64_t seed = 4;
	size_t alarms = 0, runs = 0;
	for (; runs < 400; runs++) {
		const double ticks = (double[]){ 0.5, 1.0 / 3, 2.0 / 3, 1.5 }[runs % 4];
		struct profile *base = simulate_loop(&seed, ticks, 0.02, 1, 1100);
		AUTO_COMPARISON it;
		compare(&it, base, simulate_loop(&seed, ticks, 0.02, 1, 1100), COST_SELF);
		alarms += it.diff.significant_count > 0;
	}
	printf("# figure: %zu of %zu simulated pairs in step with the timer flag anything\n",
	       alarms, runs);
	fflush(stdout);
	ck_assert_uint_le(alarms * 50, runs);
}

TEST(a_program_with_long_phases_is_not_taken_for_noisy)
{
	uint64_t seed = 5;
	struct profile *base = simulate_loop(&seed, 500, 0, 1, 5000);
	AUTO_COMPARISON it;
	compare(&it, base, simulate_loop(&seed, 500, 0, 1.2, 5300), COST_SELF);
	ck_assert_str_eq(name_at(&it, 0), "f1");
	ck_assert_uint_eq(it.diff.significant_count, 1);
}

TEST(a_function_that_is_20_percent_slower_ranks_first_and_alone)
{
	uint64_t seed = 2;
	for (size_t run = 0; run < 30; run++) {
		struct workload workload = { (size_t[]){ 2, 5, 40 }[run % 3], 8000, 0, false };
		struct profile *base = simulate(&seed, workload);
		workload.slowdown = 1.2;
		workload.samples *= run % 2 ? 1 : 1.5;
		AUTO_COMPARISON it;
		compare(&it, base, simulate(&seed, workload), COST_SELF);
		ck_assert_str_eq(name_at(&it, 0), "f1");
		ck_assert_uint_eq(it.diff.significant_count, 1);
		ck_assert_double_eq_tol(it.diff.rows.data[0].ratio, 1.2, 0.1);
	}
}

TEST(a_function_that_got_faster_ranks_first_too)
{
	uint64_t seed = 3;
	struct profile *base = simulate(&seed, (struct workload){ 2, 8000, 1.3, false });
	AUTO_COMPARISON it;
	compare(&it, base, simulate(&seed, (struct workload){ 2, 8000, 0, false }), COST_SELF);
	ck_assert_str_eq(name_at(&it, 0), "f1");
	ck_assert(it.diff.rows.data[0].significant && it.diff.rows.data[0].change < 0);
}

TEST(functions_match_across_suffixes_modules_and_renamed_binaries)
{
	struct profile *base = synthetic_create(), *new = synthetic_create();
	synthetic_add(base, "[xfs]!xfs_read.isra.0", 400);
	synthetic_add(base, "app-1.0!parse", 300);
	synthetic_add(base, "libc.so.6!parse", 200);
	synthetic_add(base, "[kernel]!old", 100);
	synthetic_add(new, "[kernel]!xfs_read.constprop.3", 399);
	synthetic_add(new, "[kernel]!xfs_read.cold", 1);
	synthetic_add(new, "app-1.1!parse", 300);
	synthetic_add(new, "libc.so.6!parse", 200);
	synthetic_add(new, "[kernel]!fresh", 150);
	profile_set_fact(new, 0, FACT_KERNEL, "6.12.0");
	profile_set_fact(new, 0, FACT_COMMAND_LINE, "not of the machine");
	AUTO_COMPARISON it;
	compare(&it, base, new, COST_SELF);
	ck_assert_uint_eq(it.diff.rows.len, 5);
	ck_assert_uint_eq(it.diff.significant_count, 2);
	ck_assert_str_eq(name_at(&it, 0), "fresh");
	ck_assert_double_eq_tol(it.diff.rows.data[0].change, 15, 1e-9);
	ck_assert_str_eq(name_at(&it, 1), "old");
	ck_assert_uint_eq(it.diff.facts.len, 2);
	ck_assert_str_eq(it.diff.facts.data[0].values[DIFF_NEW], "6.12.0");
	ck_assert_str_eq(it.diff.facts.data[1].values[DIFF_BASE], "[xfs]");
	ck_assert_ptr_null(it.diff.facts.data[1].values[DIFF_NEW]);
}

TEST(total_cost_shows_a_change_that_is_spread_over_callees)
{
	struct profile *sides[DIFF_SIDES] = { synthetic_create(), synthetic_create() };
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		synthetic_add(sides[side], "steady", 5000);
		for (size_t i = 0; i < 40; i++) {
			AUTO_FREE char *text = xasprintf("caller;small%zu", i);
			synthetic_add(sides[side], text, side == DIFF_NEW ? 45 : 20);
		}
	}
	AUTO_COMPARISON it;
	compare(&it, sides[DIFF_BASE], sides[DIFF_NEW], COST_TOTAL);
	ck_assert_str_eq(name_at(&it, 0), "caller");
	ck_assert_uint_eq(it.diff.significant_count, 1);
}

TEST(when_most_functions_change_that_is_not_taken_for_noise)
{
	struct profile *base = synthetic_create(), *new = synthetic_create();
	for (size_t i = 0; i < 11; i++) {
		AUTO_FREE char *name = xasprintf("f%zu", i);
		synthetic_add(base, name, 1000);
		synthetic_add(new, name, (size_t)(1000 * pow(1.5, (double)i - 5)));
	}
	AUTO_COMPARISON it;
	compare(&it, base, new, COST_SELF);
	ck_assert_uint_eq(it.diff.significant_count, 10);
}

TEST(an_empty_side_flags_nothing)
{
	struct profile *new = synthetic_create();
	synthetic_add(new, "spin", 500);
	AUTO_COMPARISON it;
	compare(&it, synthetic_create(), new, COST_SELF);
	ck_assert_uint_eq(it.diff.significant_count, 0);
	ck_assert_double_eq(it.diff.rows.data[0].percent[DIFF_NEW], 100);
}

static void compare_builds(struct comparison *it, struct profile *base, struct profile *new)
{
	vec_for_each(object, &base->objects)
		object->id = (struct build_id){ .bytes = { 1 }, .size = 1 };
	vec_for_each(object, &new->objects)
		object->id = (struct build_id){ .bytes = { 2 }, .size = 1 };
	compare(it, base, new, COST_SELF);
}

static const char *story_at(const struct comparison *it, size_t rank, struct buffer *out)
{
	diff_put_story(out, &it->diff, &it->diff.rows.data[rank], true);
	return buffer_text(out);
}

TEST(a_function_that_only_changed_its_name_is_not_marked)
{
	const char *const pairs[][2] = { { "kmalloc", "kmalloc_noprof" },
					 { "page_add_rmap", "folio_add_rmap_ptes" } };
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		struct profile *sides[DIFF_SIDES] = { synthetic_create(), synthetic_create() };
		for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
			AUTO_FREE char *own = xasprintf("main;fault;%s", pairs[i][side]);
			AUTO_FREE char *below = xasprintf("%s;count", own);
			synthetic_add(sides[side], "main;steady", 4000);
			synthetic_add(sides[side], own, 900);
			synthetic_add(sides[side], below, 300);
		}
		AUTO_COMPARISON it;
		compare_builds(&it, sides[DIFF_BASE], sides[DIFF_NEW]);
		ck_assert_uint_eq(it.diff.significant_count, 0);
		ck_assert_uint_eq(it.diff.rows.len, 3);
	}
}

TEST(a_function_that_one_build_inlines_is_charged_to_its_caller_on_both_sides)
{
	struct profile *base = synthetic_create(), *new = synthetic_create();
	synthetic_add(base, "main;steady", 4000);
	synthetic_add(new, "main;steady", 4000);
	synthetic_add(base, "main;open", 200);
	synthetic_add(base, "main;open;check", 800);
	synthetic_add(new, "main;open", 1000);
	AUTO_COMPARISON it;
	compare_builds(&it, base, new);
	ck_assert_uint_eq(it.diff.significant_count, 0);
	ck_assert_uint_eq(it.diff.rows.len, 2);
}

TEST(a_new_cost_is_not_taken_for_inlining_and_its_call_path_is_named)
{
	struct profile *sides[DIFF_SIDES] = { synthetic_create(), synthetic_create() };
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		synthetic_add(sides[side], "main;steady", 8000);
		synthetic_add(sides[side], "main;read", 1000);
		synthetic_add(sides[side], "main;read;lock", 500);
		synthetic_add(sides[side], "main;write;lock", side == DIFF_NEW ? 2500 : 500);
	}
	synthetic_add(sides[DIFF_NEW], "main;read;tracer", 900);
	AUTO_COMPARISON it;
	compare_builds(&it, sides[DIFF_BASE], sides[DIFF_NEW]);
	ck_assert_uint_eq(it.diff.significant_count, 2);
	ck_assert_str_eq(name_at(&it, 0), "lock");
	ck_assert_str_eq(name_at(&it, 1), "tracer");
	AUTO_BUFFER struct buffer story = { 0 };
	ck_assert_ptr_nonnull(strstr(story_at(&it, 0, &story), "under write"));
}

TEST(rare_functions_are_not_paired_for_having_one_caller)
{
	struct profile *base = synthetic_create(), *new = synthetic_create();
	synthetic_add(base, "main;steady", 4000);
	synthetic_add(new, "main;steady", 4000);
	synthetic_add(base, "main;idle_enter", 3);
	synthetic_add(new, "main;idle_exit", 3);
	AUTO_COMPARISON it;
	compare_builds(&it, base, new);
	ck_assert_uint_eq(it.diff.match.aliases.len, 0);
}

TEST(a_row_that_takes_the_place_of_all_others_is_marked)
{
	struct profile *base = synthetic_create(), *new = synthetic_create();
	synthetic_add(base, "old", 300);
	synthetic_add(new, "fresh", 300);
	AUTO_COMPARISON it;
	compare(&it, base, new, COST_SELF);
	ck_assert_uint_eq(it.diff.significant_count, 2);
}

TEST(focus_follows_a_function_to_its_old_name)
{
	struct profile *base = synthetic_create(), *new = synthetic_create();
	synthetic_add(base, "main;steady", 400);
	synthetic_add(new, "main;steady", 400);
	synthetic_add(base, "main;alloc;clear", 70);
	synthetic_add(new, "main;alloc_noprof;clear", 90);
	AUTO_COMPARISON it;
	compare_builds(&it, base, new);
	const char *name = "alloc_noprof";
	const struct filter filter = { .focus = { &name, 1 } };
	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		selection_refilter(it.selections[side], &filter);
	diff_match_widen(it.selections, DIFF_BASE);
	ck_assert_uint_eq(it.selections[DIFF_BASE]->whole.samples, 70);
}

TEST(a_new_tree_of_functions_is_one_row_and_so_are_variants_of_unlike_cost)
{
	struct profile *base = synthetic_create(), *new = synthetic_create();
	synthetic_add(base, "main;read", 4000);
	synthetic_add(new, "main;read", 4000);
	synthetic_add(base, "main;memset_erms", 2000);
	synthetic_add(new, "main;memset_orig", 100);
	synthetic_add(base, "main;memset_erms;timer", 9);
	synthetic_add(new, "main;memset_orig;timer", 1);
	synthetic_add(new, "main;read;tracer;reserve", 200);
	synthetic_add(new, "main;read;tracer;reserve;clock", 300);
	AUTO_COMPARISON it;
	compare_builds(&it, base, new);
	ck_assert_uint_eq(it.diff.significant_count, 2);
	ck_assert_str_eq(name_at(&it, 0), "memset_orig");
	ck_assert_str_eq(name_at(&it, 1), "tracer");
	ck_assert_uint_eq(it.diff.rows.data[1].cost[DIFF_NEW].samples, 500);
}
