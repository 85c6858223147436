#include "libcommon/sched/thread_clock.h"

#include "libcommon/base/clock.h"

/* A waking that is older than this at the switch is not the one that ends the wait. */
#define EARLY_WAKING_NS NS_PER_MS

void thread_clock_leave(struct thread_clock *clock, uint64_t time_ns, enum wait_state state)
{
	if (clock->left_ns || clock->woken_ns + EARLY_WAKING_NS < time_ns)
		clock->woken_ns = 0;
	clock->left_ns = MAX(time_ns, 2U);
	clock->woken_ns = MIN(clock->woken_ns, clock->left_ns - 1);
	clock->state = state;
}

bool thread_clock_wake(struct thread_clock *clock, uint64_t time_ns)
{
	if (clock->left_ns && !thread_clock_is_blocked(clock))
		return false;
	clock->woken_ns = MAX(time_ns, clock->left_ns);
	return true;
}

static struct time_away measure(const struct thread_clock *clock, uint64_t time_ns)
{
	struct time_away away = { .start_ns = clock->left_ns, .state = clock->state };
	if (!clock->left_ns || time_ns <= clock->left_ns)
		return away;
	uint64_t runnable_from_ns = clock->left_ns;
	if (wait_state_is_blocked(clock->state)) {
		away.has_waking = clock->woken_ns >= clock->left_ns && clock->woken_ns <= time_ns;
		runnable_from_ns = away.has_waking ? clock->woken_ns : time_ns;
	}
	away.has_waking |= clock->state == WAIT_WOKEN;
	away.blocked_ns = runnable_from_ns - clock->left_ns;
	away.runnable_ns = time_ns - runnable_from_ns;
	return away;
}

struct time_away thread_clock_return(struct thread_clock *clock, uint64_t time_ns)
{
	if (thread_clock_is_blocked(clock) && clock->woken_ns)
		clock->woken_ns = clock->left_ns;
	const struct time_away away = measure(clock, time_ns);
	*clock = (struct thread_clock){ 0 };
	return away;
}

struct time_away thread_clock_split(struct thread_clock *clock, uint64_t time_ns)
{
	const struct time_away away = measure(clock, time_ns);
	if (!time_away_length(&away))
		return away;
	*clock = (struct thread_clock){ .left_ns = time_ns,
					.woken_ns = clock->woken_ns > time_ns ? clock->woken_ns : 0,
					.state = away.has_waking ? WAIT_WOKEN : clock->state };
	return away;
}
