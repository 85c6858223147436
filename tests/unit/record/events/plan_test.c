#include "record/events/plan.h"
#include "tests/unit/unit.h"

static struct plan make(struct sampling_settings sampling, uint32_t cpus, uint64_t memory)
{
	sampling.call_graph = CALL_GRAPH_LIVE;
	const struct plan_input input = { &sampling, cpus, cpus, 1, 0, 100000, memory, 4096 };
	const struct plan plan = plan_make(&input);
	ck_assert_uint_le(plan_memory(&plan, &input), memory);
	return plan;
}

TEST(the_rings_stay_within_their_budget_from_one_cpu_to_a_thousand)
{
	for (uint32_t cpus = 1; cpus <= 1024; cpus++) {
		const struct plan plan =
			make((struct sampling_settings){ 0 }, cpus, PLAN_MAX_RING_MEMORY);
		ck_assert_uint_ge(plan.rate_hz, 99);
		ck_assert(plan.rate_hz == 99 || plan.rate_hz * cpus <= 16000);
		ck_assert(cpus > 16 || plan.rate_hz == 999);
		ck_assert(cpus > 256 || plan.stack_size == 65528);
	}
}

TEST(short_of_memory_a_default_rate_goes_down_before_the_stack_size)
{
	struct plan plan = make((struct sampling_settings){ 0 }, 2, 2 * MIB);
	ck_assert(plan.rate_lowered && !plan.stack_lowered && plan.rate_hz < 999);
	plan = make((struct sampling_settings){ 0 }, 2, 512 * KIB);
	ck_assert(plan.rate_hz == 99 && plan.stack_lowered && plan.stack_size < 65528);
}

TEST(a_rate_that_the_user_chose_yields_only_to_the_kernels_limit)
{
	struct plan plan = make((struct sampling_settings){ .frequency_hz = 4000 }, 2, 2 * MIB);
	ck_assert(plan.rate_hz == 4000 && !plan.rate_clamped);
	plan = make((struct sampling_settings){ .frequency_hz = 200000 }, 2, PLAN_MAX_RING_MEMORY);
	ck_assert(plan.rate_hz == 100000 && plan.rate_clamped);
}

TEST(a_rate_that_no_event_uses_is_not_said_to_be_lowered)
{
	const struct plan_input input = {
		&(struct sampling_settings){ .period = 1000000 }, 2, 2, 0, 4000, 500, 2 * MIB, 4096
	};
	ck_assert(!plan_make(&input).rate_clamped);
}
