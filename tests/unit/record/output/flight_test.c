#include "record/output/file_sink.h"
#include "record/output/flight.h"
#include "tests/unit/unit.h"

/* Several blocks' worth. */
enum {
	SAMPLES = 30000
};

static struct flight *fill(uint64_t window_ns, size_t budget)
{
	struct flight *flight = flight_create(window_ns, budget);
	struct sink *sink = flight_input(flight);
	uint64_t seed = 1;
	for (uint64_t time = 1; time <= SAMPLES; time++) {
		const struct raw_frame frame = { unit_random(&seed), SERIAL_UNKNOWN_USER, false };
		sink->add_sample(sink, &(struct observation){
					       .time_ns = time,
					       .period = 1,
					       .thread = { .pid = 1, .tid = 1, .cgroup = "/odd" },
					       .frames = &frame,
					       .frame_count = 1 });
		if (time % 100)
			continue;
		/* Its size breaks the alignment of what follows, unless that is mended. */
		const uint8_t *bytes = (const uint8_t *)"abc";
		sink->add_poke(sink, SERIAL_UNKNOWN_KERNEL,
			       &(struct text_poke){ time, 0, bytes, bytes, 3, false });
		sink->add_count(sink, COUNTER_LOST, time, 2);
	}
	return flight;
}

static int discard(void *target, const void *bytes, size_t size)
{
	return 0;
}

static struct sink_totals play(struct flight *flight)
{
	struct objects objects;
	objects_init(&objects);
	static const struct kernel kernel;
	static const struct settings settings;
	static struct notes notes;
	static const struct event_fields fields;
	const struct sink_context context = { .fields = &fields,
					      .objects = &objects,
					      .kernel = &kernel,
					      .settings = &settings,
					      .notes = &notes };
	struct file_sink *sink = file_sink_create(&context, discard, NULL);
	flight_play(flight, flight_start_ns(flight, SAMPLES), file_sink_input(sink));
	assert_ok(file_sink_finish(sink, SAMPLES));
	const struct sink_totals totals = file_sink_totals(sink);
	file_sink_destroy(sink);
	objects_deinit(&objects);
	return totals;
}

TEST(each_playing_gives_exactly_the_samples_and_losses_of_the_window)
{
	struct flight *flight = fill(9999, FLIGHT_BUDGET);
	for (int playing = 0; playing < 2; playing++) {
		const struct sink_totals totals = play(flight);
		ck_assert_uint_eq(totals.samples, 10000);
		ck_assert_uint_eq(totals.counters[COUNTER_LOST], 200);
	}
	flight_destroy(flight);
}

TEST(short_of_memory_the_window_starts_later_and_has_no_hole)
{
	/* Each sample holds 8 random bytes, so they cannot all fit. */
	struct flight *flight = fill(SAMPLES, 4 * SAMPLES);
	const uint64_t start_ns = flight_start_ns(flight, SAMPLES);
	ck_assert(start_ns > 0 && start_ns < SAMPLES);
	const uint64_t samples = play(flight).samples;
	ck_assert(samples == SAMPLES - start_ns || samples == SAMPLES - start_ns + 1);
	flight_destroy(flight);
}
