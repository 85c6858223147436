#include "record/sched/rations.h"

#include "libcommon/base/clock.h"
#include "record/events/wait_streams.h"
#include "record/sandbox/requests.h"

#define RATE_WINDOW_NS (15 * NS_PER_MS)
#define MAX_BACKLOG 32

void rations_adjust(struct rations *rations, uint64_t now_ns, size_t backlog)
{
	rations->counted_ns = rations->counted_ns ?: now_ns;
	const uint64_t window_ns = now_ns - MIN(rations->counted_ns, now_ns);
	if (window_ns < RATE_WINDOW_NS)
		return;
	for (enum ration ration = RATION_TARGET; ration < RATION_COUNT; ration++) {
		uint64_t most = 0;
		for (size_t i = ration; i < rations->counts.len; i += RATION_COUNT) {
			most = MAX(most, rations->counts.data[i]);
			rations->counts.data[i] = 0;
		}
		const uint64_t rate_hz = most * NS_PER_S / window_ns;
		/* Up at once, and down by steps. */
		rations->rates_hz[ration] = MAX(rate_hz, rations->rates_hz[ration] * 3 / 4);
		if (ration == RATION_TARGET && backlog > MAX_BACKLOG)
			rations->rates_hz[ration] = 0;
		const uint64_t period = wait_streams_period_for(rations->rates_hz[ration]);
		if (period != MAX(rations->periods[ration], 1U))
			request_ration(ration, period);
		rations->periods[ration] = period;
	}
	rations->counted_ns = now_ns;
	rations->crowding /= 2;
}

bool rations_are_crowded(const struct rations *rations)
{
	return rations->place == STACKS_ON_CPUS && rations->crowding > 0 &&
	       rations_are_short(rations, RATION_TARGET);
}

bool rations_move_to_threads(struct rations *rations, const u32_vec *tids)
{
	rations->place = request_stacks_on_threads(tids) ? STACKS_ON_THREADS : STACKS_CROWDED;
	if (rations->place == STACKS_CROWDED)
		return false;
	rations->rates_hz[RATION_TARGET] = rations->periods[RATION_TARGET] = 0;
	for (size_t i = RATION_TARGET; i < rations->counts.len; i += RATION_COUNT)
		rations->counts.data[i] = 0;
	return true;
}

void rations_deinit(struct rations *rations)
{
	vec_deinit(&rations->counts);
}
