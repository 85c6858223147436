#include "record/events/sizing.h"
#include "tests/unit/unit.h"

static struct sizing make(struct sampling_settings sampling, uint32_t cpus, uint64_t memory)
{
	sampling.call_graph = CALL_GRAPH_LIVE;
	const struct sizing_input input = { &sampling, cpus, cpus, 1, 0, 100000, memory, 4096 };
	const struct sizing sizing = sizing_make(&input);
	ck_assert_uint_le(sizing_memory(&sizing, &input), memory);
	return sizing;
}

TEST(the_rings_stay_within_their_budget_from_one_cpu_to_a_thousand)
{
	for (uint32_t cpus = 1; cpus <= 1024; cpus++) {
		const struct sizing sizing =
			make((struct sampling_settings){ 0 }, cpus, SIZING_MAX_RING_MEMORY);
		ck_assert_uint_ge(sizing.rate_hz, 99);
		ck_assert(sizing.rate_hz == 99 || sizing.rate_hz * cpus <= 16000);
		ck_assert(cpus > 16 || sizing.rate_hz == 999);
		ck_assert(cpus > 256 || sizing.stack_size == 65528);
	}
}

TEST(short_of_memory_a_default_rate_goes_down_before_the_stack_size)
{
	struct sizing sizing = make((struct sampling_settings){ 0 }, 2, 2 * MIB);
	ck_assert(sizing.rate_lowered && !sizing.stack_lowered && sizing.rate_hz < 999);
	sizing = make((struct sampling_settings){ 0 }, 2, 512 * KIB);
	ck_assert(sizing.rate_hz == 99 && sizing.stack_lowered && sizing.stack_size < 65528);
}

TEST(a_rate_that_the_user_chose_yields_only_to_the_kernels_limit)
{
	struct sizing sizing = make((struct sampling_settings){ .frequency_hz = 4000 }, 2, 2 * MIB);
	ck_assert(sizing.rate_hz == 4000 && !sizing.rate_clamped);
	sizing = make((struct sampling_settings){ .frequency_hz = 200000 }, 2,
		      SIZING_MAX_RING_MEMORY);
	ck_assert(sizing.rate_hz == 100000 && sizing.rate_clamped);
}

TEST(a_rate_that_no_event_uses_is_not_said_to_be_lowered)
{
	const struct sizing_input input = {
		&(struct sampling_settings){ .period = 1000000 }, 2, 2, 0, 4000, 500, 2 * MIB, 4096
	};
	ck_assert(!sizing_make(&input).rate_clamped);
}

static struct sizing make_for_bursts(struct sampling_settings sampling, uint32_t cpus)
{
	const struct sizing_input input = {
		&sampling, cpus, cpus, 0, 4000, 100000, SIZING_MAX_RING_MEMORY, 4096, true
	};
	const struct sizing sizing = sizing_make(&input);
	ck_assert_uint_le(sizing_memory(&sizing, &input), SIZING_MAX_RING_MEMORY);
	return sizing;
}

TEST(a_ring_outlasts_100_ms_of_a_loop_of_system_calls_where_the_budget_allows)
{
	/* A sample of raw_syscalls:sys_enter has 128 bytes, and the reader wakes at a quarter. */
	for (uint32_t cpus = 1; cpus <= 1024; cpus++) {
		const struct sizing sizing = make_for_bursts((struct sampling_settings){ 0 }, cpus);
		ck_assert(cpus > 48 || sizing.sample_ring_size / 4 * 3 >= 200000 / 10 * 128);
	}
}

TEST(for_bursts_a_default_stack_copy_shrinks_but_a_chosen_one_stands)
{
	struct sampling_settings sampling = { .call_graph = CALL_GRAPH_LIVE };
	ck_assert_uint_eq(make_for_bursts(sampling, 2).stack_size, 32768);
	ck_assert_uint_eq(make_for_bursts(sampling, 64).stack_size, 16384);
	sampling.stack_size = 65528;
	ck_assert_uint_eq(make_for_bursts(sampling, 64).stack_size, 65528);
}
