#include "report/model/state_lanes.h"

#include "libcommon/base/clock.h"
#include "tests/unit/report/tui/small_waits.h"
#include "tests/unit/small_kernel.h"
#include "tests/unit/unit.h"

struct rig {
	struct small_run run;
	struct state_lanes lanes;
};

static struct lane_span ms(uint64_t from, uint64_t to)
{
	return (struct lane_span){ from * NS_PER_MS, to * NS_PER_MS };
}

/* Takes the path. */
static void rig_init(struct rig *rig, char *path)
{
	small_run_start(&rig->run, "%s", path);
	free(path);
	state_lanes_init(&rig->lanes, rig->run.invocation.main.selection->profile);
}

static void rig_deinit(struct rig *rig)
{
	state_lanes_deinit(&rig->lanes);
	small_run_finish(&rig->run);
}

static uint32_t life_of(const struct rig *rig, uint32_t tid)
{
	return lives_find(&rig->lanes.lives, 0, tid, UINT64_MAX);
}

static void assert_lanes(const struct rig *rig, const char *tids)
{
	const struct lives *lives = &rig->lanes.lives;
	AUTO_BUFFER struct buffer text = { 0 };
	vec_for_each(lane, &rig->lanes.lanes)
		buffer_printf(&text, "%s%u", text.len ? " " : "",
			      lives->profile->threads.data[lives->all.data[lane->life].thread].tid);
	ck_assert_str_eq(buffer_text(&text), tids);
}

TEST(a_cell_has_the_time_in_each_state_within_the_span_and_the_life)
{
	CLEANUP(rig_deinit) struct rig rig;
	rig_init(&rig, small_waits_write());
	static const struct {
		uint32_t tid;
		uint64_t from, to, expected[LANE_STATE_COUNT];
	} cases[] = {
		{ 11, 0, 105, { 35, 10, 0, 40, 20 } },
		{ 11, 45, 62, { 6, 4, 0, 5, 2 } },
		{ 12, 20, 21, { 0, 0, 1, 0, 0 } },
		{ 13, 0, 105, { 30, 0, 0, 0, 36 } },
		{ 13, 70, 105, { 0 } },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct lane_cell cell = state_lanes_cell(
			&rig.lanes, life_of(&rig, cases[i].tid), ms(cases[i].from, cases[i].to));
		for (enum lane_state state = 0; state < LANE_STATE_COUNT; state++)
			ck_assert_uint_eq(cell.time_ns[state],
					  cases[i].expected[state] * NS_PER_MS);
	}
}

TEST(sleep_hides_only_the_smallest_shares_of_a_cell)
{
	static const struct {
		struct lane_cell cell;
		enum lane_state state;
	} cases[] = {
		{ { { 0 } }, LANE_STATE_COUNT },
		{ { { 1 } }, LANE_RUNNING },
		{ { { 10, 0, 0, 0, 990 } }, LANE_RUNNING },
		{ { { 9, 0, 0, 0, 991 } }, LANE_ASLEEP },
		{ { { 500, 500 } }, LANE_RUNNING },
		{ { { 499, 501 } }, LANE_RUNNABLE },
		{ { { 50, 100, 250, 0, 600 } }, LANE_UNINTERRUPTIBLE },
		{ { { 50, 0, 0, 200, 750 } }, LANE_RUNNING },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		ck_assert_int_eq(lane_cell_state(&cases[i].cell), cases[i].state);
}

TEST(lanes_are_of_the_threads_that_lived_in_the_range_with_the_sleepers_last)
{
	CLEANUP(rig_deinit) struct rig rig;
	rig_init(&rig, small_waits_write());
	CLEANUP(filter_deinit) struct filter filter = { 0 };
	state_lanes_choose(&rig.lanes, &filter, ms(0, 105));
	assert_lanes(&rig, "11 12 13 14");
	state_lanes_choose(&rig.lanes, &filter, ms(52, 70));
	assert_lanes(&rig, "13 11 12 14");
	state_lanes_choose(&rig.lanes, &filter, ms(70, 105));
	assert_lanes(&rig, "11 14 12");
	vec_push(&filter.comms, "idler");
	state_lanes_choose(&rig.lanes, &filter, ms(0, 105));
	ck_assert_uint_eq(state_lanes_include(&rig.lanes, life_of(&rig, 12)), 1);
	ck_assert_uint_eq(state_lanes_include(&rig.lanes, life_of(&rig, 14)), 0);
	assert_lanes(&rig, "14 12");
}

TEST(a_file_without_states_has_no_lanes)
{
	CLEANUP(rig_deinit) struct rig rig;
	rig_init(&rig, small_waits_write_stateless());
	state_lanes_choose(&rig.lanes, &(struct filter){ 0 }, ms(0, 105));
	assert_lanes(&rig, "");
}

TEST(a_waker_leads_to_its_own_wait_unless_it_was_running)
{
	CLEANUP(rig_deinit) struct rig rig;
	rig_init(&rig, small_waits_write());
	const struct state_lanes *lanes = &rig.lanes;
	const uint32_t runnable =
		state_lanes_main_wait(lanes, life_of(&rig, 11), ms(0, 60), LANE_RUNNABLE);
	struct lane_spot spot = state_lanes_waker(lanes, state_lanes_woken_wait(lanes, runnable));
	ck_assert_uint_eq(spot.life, life_of(&rig, 12));
	ck_assert_uint_eq(spot.time_ns, 48 * NS_PER_MS - 1);
	ck_assert_uint_eq(state_lanes_span(lanes, spot.sample).from_ns, 8 * NS_PER_MS);
	spot = state_lanes_waker(lanes, state_lanes_next_wait(lanes, life_of(&rig, 14), 0, false));
	ck_assert_uint_eq(spot.life, life_of(&rig, 11));
	ck_assert_uint_eq(spot.time_ns, 6 * NS_PER_MS);
	ck_assert_uint_eq(spot.sample, NO_ID);
}

TEST(cells_add_up_to_the_life_even_where_waits_contradict_each_other)
{
	for (unsigned seed = 0; seed < 20; seed++) {
		CLEANUP(rig_deinit) struct rig rig;
		rig_init(&rig, small_waits_write_nonsense(seed));
		state_lanes_choose(&rig.lanes, &(struct filter){ 0 }, ms(0, 100));
		vec_for_each(lane, &rig.lanes.lanes) {
			uint64_t lived_ns = 0;
			for (uint64_t at = 0; at < 100; at += 5) {
				const struct lane_cell cell =
					state_lanes_cell(&rig.lanes, lane->life, ms(at, at + 5));
				ck_assert_uint_le(cell.time_ns[LANE_RUNNING], 5 * NS_PER_MS);
				lived_ns += lane_cell_lived_ns(&cell);
			}
			ck_assert_uint_eq(lived_ns, lane_cell_lived_ns(&lane->sum));
		}
	}
}
