#include "record/coverage/verdict.h"

/* What /proc rounds away, and what runs before and after the events. */
#define SLACK_NS (30 * NS_PER_MS)
/* What it takes to start and to end a task, where its own events cannot see. */
#define LEAST_BIRTH_NS (NS_PER_MS / 10)
#define MOST_BIRTH_NS (NS_PER_MS / 2)
/* A woken task is charged from its waking, although the CPU takes about this long to get to it. */
#define SWITCH_NS (10 * UINT64_C(1000))

static uint64_t scale(uint64_t value, uint64_t part, uint64_t whole)
{
	return whole ? (uint64_t)((unsigned __int128)value * MIN(part, whole) / whole) : 0;
}

static uint64_t square_root(uint64_t value)
{
	uint64_t root = 0;
	for (uint64_t bit = UINT64_C(1) << 31; bit; bit /= 2)
		root |= (root | bit) * (root | bit) <= value ? bit : 0;
	return root;
}

/* Three standard deviations of a time that is estimated by looking once in each interval. */
static uint64_t chance_ns(uint64_t time_ns, uint64_t interval_ns)
{
	return 3 * square_root(time_ns) * square_root(interval_ns);
}

static uint64_t charged_ns(const struct yardstick *yardstick, const struct balance *balance)
{
	const struct machine_usage *machine = &balance->machine;
	const uint64_t sum = cpu_time_sum(balance->charged);
	/* Ticks can beat with a workload. Idle time is measured, and bounds their error. */
	if (yardstick->is_for_machine)
		return MIN(sum,
			   usage_increase(balance->duration_ns * machine->cpus, machine->other_ns));
	/* Events also see the processes that no one waits for, but their clock runs through steal.
	 */
	return MAX(sum, usage_increase(balance->watched_ns, machine->steal_ns));
}

struct inquiry {
	struct cpu_gaps gaps;
	uint64_t unexplained_ns;
};

/* Returns how much it could put down to that cause. */
static uint64_t blame(struct inquiry *inquiry, enum cpu_gap gap, uint64_t at_most_ns)
{
	const uint64_t time_ns = MIN(inquiry->unexplained_ns, at_most_ns);
	inquiry->gaps.missing_ns[gap] += time_ns;
	inquiry->unexplained_ns -= time_ns;
	return time_ns;
}

/* A brief one visits few CPUs. */
static uint64_t timers_of_a_thread(const struct balance *balance)
{
	return MIN(MAX(balance->machine.cpus, 1U), 4U);
}

/* What a process uses after the last reading of it goes to its parent's account. */
static uint64_t last_stretches_ns(const struct balance *balance, const struct unseen_usage *usage)
{
	return usage->ends * MAX(balance->machine.cpus, 1U) * VERDICT_INTERVAL_NS;
}

/* What events on threads miss. unsampled_ns is the time that they ran without a sample. */
static void blame_threads(struct inquiry *inquiry, const struct yardstick *yardstick,
			  const struct balance *balance, uint64_t charged, uint64_t unsampled_ns)
{
	const uint64_t births = balance->tally.births;
	const uint64_t births_ns = usage_increase(births, balance->setid.ends) * LEAST_BIRTH_NS;
	uint64_t unwatched_ns = usage_increase(charged, balance->watched_ns + balance->waiting_ns);
	unwatched_ns -= blame(inquiry, GAP_SETID, MIN(unwatched_ns, balance->setid.time_ns));
	unwatched_ns -= blame(inquiry, GAP_SETID,
			      MIN(usage_increase(unwatched_ns, births_ns),
				  last_stretches_ns(balance, &balance->setid)));
	unwatched_ns -= blame(inquiry, GAP_EARLIER_CHILDREN,
			      MIN(usage_increase(unwatched_ns, births_ns),
				  last_stretches_ns(balance, &balance->earlier)));
	/* A thread has a timer on each CPU, and what it runs short of a period there has no sample.
	 */
	const uint64_t rest_ns = timers_of_a_thread(balance) * yardstick->period_ns;
	const uint64_t newborn_ns = MIN(unsampled_ns, births * rest_ns);
	blame(inquiry, GAP_SHORT_LIVED, newborn_ns + MIN(unwatched_ns, births * MOST_BIRTH_NS));
	/* One thread's rest is within the slack of any verdict. */
	if (yardstick->first_threads > 1)
		blame(inquiry, GAP_QUIET_THREADS,
		      MIN(unsampled_ns - newborn_ns, yardstick->first_threads * rest_ns));
}

/* The part of the charged time that the event's modes leave out. */
struct omission {
	uint64_t time_ns;
	uint64_t error_ns;
};

static struct omission find_omission(const struct yardstick *yardstick,
				     const struct balance *balance, uint64_t charged)
{
	if (!yardstick->omits_user && !yardstick->omits_kernel)
		return (struct omission){ 0 };
	const uint64_t sorted_ns = cpu_time_sum(balance->charged);
	const uint64_t system_ns = scale(charged, balance->charged.system_ns, sorted_ns);
	const uint64_t user_ns = charged - system_ns;
	return (struct omission){
		(yardstick->omits_kernel ? system_ns : 0) + (yardstick->omits_user ? user_ns : 0),
		/* Time that only the events saw may be of either mode. */
		chance_ns(MIN(system_ns, user_ns) + VERDICT_TICK_NS, VERDICT_TICK_NS) +
			usage_increase(charged, sorted_ns),
	};
}

static bool is_worth_a_warning(const struct cpu_gaps *gaps, const struct yardstick *yardstick,
			       const struct balance *balance)
{
	const uint64_t missing_ns = cpu_gaps_missing_ns(gaps);
	return missing_ns > gaps->cpu_ns / 100 * VERDICT_WARNING_PERCENT &&
	       missing_ns > SLACK_NS + timers_of_a_thread(balance) * yardstick->period_ns;
}

static void blame_the_unknown(struct inquiry *inquiry, const struct yardstick *yardstick,
			      const struct balance *balance, uint64_t charged)
{
	const struct machine_usage *machine = &balance->machine;
	const uint64_t left_ns = usage_increase(inquiry->unexplained_ns,
						machine->steal_ns + machine->switches * SWITCH_NS);
	uint64_t noise_ns = chance_ns(charged, yardstick->period_ns);
	if (yardstick->is_for_machine)
		noise_ns += chance_ns(charged, VERDICT_TICK_NS) +
			    balance->duration_ns * machine->cpus / 200;
	/* Cycles are no exact measure of time, so it takes a known cause to raise the alarm. */
	if ((yardstick->is_clock || is_worth_a_warning(&inquiry->gaps, yardstick, balance)) &&
	    left_ns > noise_ns)
		blame(inquiry, balance->tally.has_met_bpf ? GAP_BPF : GAP_UNKNOWN, left_ns);
}

/* A throttled counter stands still, so its own count does not show the gap. */
static uint64_t stopped_ns(const struct yardstick *yardstick, const struct balance *balance,
			   uint64_t charged)
{
	/* Part of that time, the target was not running anyway. */
	const uint64_t cpus = yardstick->is_on_threads ? 1 : MAX(balance->machine.cpus, 1U);
	return scale(balance->tally.throttled_ns, charged, balance->duration_ns * cpus);
}

struct cpu_gaps verdict_make(const struct yardstick *yardstick, const struct balance *balance)
{
	const struct tally *tally = &balance->tally;
	const uint64_t charged = charged_ns(yardstick, balance);
	const struct omission omission = find_omission(yardstick, balance, charged);
	const uint64_t wanted_ns =
		yardstick->kernel_is_refused ? charged : charged - omission.time_ns;
	const uint64_t guest_ns =
		yardstick->omits_guests && !yardstick->omits_user ? balance->charged.guest_ns : 0;
	/* The next three are of the time in the modes that the event counts. */
	const uint64_t counted_ns = usage_increase(charged, omission.time_ns + guest_ns);
	const uint64_t waiting_ns = scale(
		counted_ns, balance->waiting_ns,
		yardstick->is_on_threads ? charged : balance->running_ns + balance->waiting_ns);
	const uint64_t throttled_ns =
		yardstick->is_clock
			? 0
			: scale(stopped_ns(yardstick, balance, charged), counted_ns, charged);
	const uint64_t running_ns = usage_increase(
		yardstick->is_on_threads ? scale(balance->watched_ns, counted_ns, charged)
					 : counted_ns - waiting_ns,
		throttled_ns);
	const uint64_t sampled_ns =
		yardstick->is_clock ? tally->periods
		: balance->counted  ? scale(running_ns, tally->all_periods, balance->counted)
				    : running_ns;

	struct inquiry inquiry = {
		.gaps = { .cpu_ns = wanted_ns + balance->earlier.time_ns,
			  .missing_ns[GAP_EARLIER_CHILDREN] = balance->earlier.time_ns },
		.unexplained_ns = usage_increase(
			wanted_ns,
			sampled_ns + (yardstick->kernel_is_refused ? 0 : omission.error_ns)),
	};
	blame(&inquiry, GAP_GUESTS, guest_ns);
	blame(&inquiry, GAP_MULTIPLEXED, waiting_ns);
	blame(&inquiry, GAP_THROTTLED, throttled_ns);
	uint64_t dropped_ns = blame(&inquiry, GAP_LOST, tally->lost * yardstick->period_ns);
	if (yardstick->is_clock)
		dropped_ns += blame(&inquiry, GAP_THROTTLED, tally->throttles * VERDICT_TICK_NS);
	if (yardstick->kernel_is_refused)
		blame(&inquiry, GAP_KERNEL, omission.time_ns);
	if (yardstick->is_on_threads)
		blame_threads(&inquiry, yardstick, balance, charged,
			      usage_increase(running_ns, sampled_ns + dropped_ns));
	if (yardstick->kernel_is_refused)
		blame(&inquiry, GAP_KERNEL, omission.error_ns);
	blame_the_unknown(&inquiry, yardstick, balance, charged);

	return is_worth_a_warning(&inquiry.gaps, yardstick, balance)
		       ? inquiry.gaps
		       : (struct cpu_gaps){ .cpu_ns = inquiry.gaps.cpu_ns };
}
