#include "record/sched/known_places.h"
#include "tests/unit/unit.h"

static const struct time_away brief = { .blocked_ns = 1000 }, lengthy = { .blocked_ns = 50000000 };

static void learn(struct known_places *places, struct wait_place place,
		  const struct time_away *away, uint64_t offset)
{
	struct raw_frame frame = { offset };
	known_places_learn(places, place, away, &(struct held_stack){ .frames = { &frame, 1 } });
}

TEST(a_long_wait_does_not_get_the_stack_of_short_ones_that_only_share_its_depth)
{
	CLEANUP(known_places_deinit) struct known_places places = { 0 };
	const struct wait_place place = { .key = 1 }, chained = { .key = 2, .has_chain = true };
	learn(&places, place, &brief, 7);
	learn(&places, chained, &brief, 8);
	ck_assert_uint_eq(known_places_find(&places, place, &brief)->frames.data[0].offset, 7);
	learn(&places, place, &lengthy, 7);
	ck_assert_ptr_null(known_places_find(&places, place, &lengthy));
	ck_assert_uint_eq(known_places_find(&places, chained, &lengthy)->frames.data[0].offset, 8);
	ck_assert_ptr_null(known_places_find(
		&places, place,
		&(struct time_away){ .runnable_ns = 1000, .state = WAIT_PREEMPTED }));
}

TEST(a_place_that_has_had_two_stacks_lends_only_to_short_waits_and_by_their_length)
{
	CLEANUP(known_places_deinit) struct known_places places = { 0 };
	const struct wait_place place = { .key = 1, .has_chain = true };
	learn(&places, place, &lengthy, 7);
	learn(&places, place, &lengthy, 8);
	ck_assert_ptr_null(known_places_find(&places, place, &lengthy));
	ck_assert_ptr_null(known_places_find(&places, place, &brief));
	const struct time_away longer = { .blocked_ns = 3000 };
	learn(&places, place, &brief, 7);
	learn(&places, place, &longer, 8);
	ck_assert_uint_eq(known_places_find(&places, place, &brief)->frames.data[0].offset, 7);
	ck_assert_uint_eq(known_places_find(&places, place, &longer)->frames.data[0].offset, 8);
}
