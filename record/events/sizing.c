#include "record/events/sizing.h"

#include "libcommon/base/file.h"
#include "libcommon/linux/kernel_abi.h"
#include "record/host/machine.h"

#include <sys/resource.h>

enum {
	TOTAL_RATE_HZ = 16000,
	/* A ring should outlast a scheduling delay of the drain thread. */
	WANTED_RING_MS = 200,
	NEEDED_RING_MS = 40,
	NEEDED_RING_SAMPLES = 7,
	MIN_STACK_SIZE = 2048,
	/* A sample without its stack copy: registers and a typical callchain. */
	SAMPLE_OVERHEAD = 400,
	MAX_RECORD_SIZE = 65536,
	/* A loop of system calls, and the size of a tracepoint's sample without a stack. */
	BURST_RATE_HZ = 250000,
	BURST_SAMPLE_SIZE = 160,
	/* With stack copies, no ring outlasts a burst. So many samples outlast a time slice. */
	BURST_RING_SAMPLES = 2000,
	MIN_BURST_STACK_SIZE = 16384,
};

/* For --off-cpu: a fifth of a second of 200,000 switches and wakings, and a thousand stacks. */
#define SWITCHES_RING_SIZE (8 * MIB)
#define WAIT_RING_STACKS 1000

static uint64_t power_at_most(uint64_t value)
{
	return value ? UINT64_C(1) << (63 - __builtin_clzll(value)) : 0;
}

static uint64_t power_at_least(uint64_t value)
{
	return power_at_most(2 * value - 1);
}

static uint64_t ring_for(const struct sizing *sizing, const struct sizing_input *input, uint64_t ms)
{
	const uint64_t rate = sizing->rate_hz * input->event_count + input->fixed_rate_hz;
	const uint64_t sample_size = MIN(sizing->stack_size + SAMPLE_OVERHEAD, MAX_RECORD_SIZE) +
				     (uint64_t)sizing->deep_stack_size;
	return MAX(rate * ms / 1000, NEEDED_RING_SAMPLES) * sample_size;
}

static uint64_t ring_for_bursts(const struct sizing *sizing, const struct sizing_input *input)
{
	const uint64_t sample_size = input->sampling->call_graph == CALL_GRAPH_NONE
					     ? BURST_SAMPLE_SIZE
					     : sizing->stack_size + SAMPLE_OVERHEAD;
	return input->has_bursts ? sample_size * BURST_RATE_HZ * WANTED_RING_MS / 1000 : 0;
}

static void choose_rate(struct sizing *sizing, const struct sizing_input *input)
{
	const uint64_t asked = input->sampling->frequency_hz;
	sizing->rate_hz = asked ?: SIZING_DEFAULT_RATE_HZ;
	/* One less than a round number, so as not to beat with timers. */
	if (!asked && sizing->rate_hz * input->sampled_cpus > TOTAL_RATE_HZ)
		sizing->rate_hz = MAX(TOTAL_RATE_HZ / input->sampled_cpus / 10 * 10,
				      SIZING_MIN_RATE_HZ + 1U) -
				  1;
	sizing->rate_clamped =
		input->event_count && sizing->rate_hz > input->max_rate_hz && asked != UINT64_MAX;
	sizing->rate_hz = MIN(sizing->rate_hz, input->max_rate_hz);
}

static void fit_into_ring(struct sizing *sizing, const struct sizing_input *input)
{
	const struct sampling_settings *sampling = input->sampling;
	const uint64_t ring = sizing->sample_ring_size;
	while (ring_for(sizing, input, NEEDED_RING_MS) > ring && !sampling->frequency_hz &&
	       input->event_count && sizing->rate_hz > SIZING_MIN_RATE_HZ) {
		sizing->rate_hz = MAX(sizing->rate_hz / 2, (uint64_t)SIZING_MIN_RATE_HZ);
		sizing->rate_lowered = true;
	}
	/* A size that the user chose stands, unless not one sample would fit. */
	while (2 * (uint64_t)sizing->deep_stack_size > ring) {
		sizing->deep_stack_size /=
			sizing->deep_stack_size / 2 > MAX_STACK_SIZE ? 2 : UINT32_MAX;
		sizing->stack_lowered = true;
	}
	while (sizing->stack_size > MIN_STACK_SIZE &&
	       (sampling->stack_size ? 2 * (uint64_t)sizing->stack_size > ring
				     : ring_for(sizing, input, 0) > ring)) {
		sizing->stack_size = (uint32_t)power_at_most(sizing->stack_size - 1);
		sizing->stack_lowered = true;
	}
}

/* Where every hit is to be counted, a lost sample is worse than a very deep stack that is cut. */
static void fit_bursts(struct sizing *sizing, const struct sizing_input *input)
{
	const struct sampling_settings *sampling = input->sampling;
	if (!input->has_bursts || input->event_count || sampling->off_cpu || sampling->stack_size ||
	    sampling->ring_size)
		return;
	while (sizing->stack_size > MIN_BURST_STACK_SIZE &&
	       sizing->sample_ring_size / (sizing->stack_size + SAMPLE_OVERHEAD) <
		       BURST_RING_SAMPLES)
		sizing->stack_size = (uint32_t)power_at_most(sizing->stack_size - 1);
}

struct sizing sizing_make(const struct sizing_input *input)
{
	const struct sampling_settings *sampling = input->sampling;
	struct sizing sizing = { 0 };
	choose_rate(&sizing, input);
	if (settings_copies_stacks(sampling))
		sizing.stack_size =
			MIN(sampling->stack_size ?: MAX_STACK_SIZE, (uint32_t)MAX_STACK_SIZE);
	sizing.deep_stack_size = sampling->stack_size > MAX_STACK_SIZE ? sampling->stack_size : 0;

	const uint64_t share = input->memory / input->cpus, page = input->page_size;
	/* Programs map data far more often than code. */
	const uint64_t sideband = sampling->data_addresses ? 2 * MIB : 512 * KIB;
	sizing.sideband_ring_size = MAX(MIN(power_at_most(share / 8), sideband), page);
	sizing.kernel_ring_size = MAX(MIN(power_at_most(share / 16), 2 * MIB), page);
	const uint64_t taken =
		input->cpus * (sizing.sideband_ring_size + sizing.kernel_ring_size + 3 * page);
	const uint64_t room = (input->memory - MIN(taken, input->memory)) / input->sampled_cpus;
	const uint64_t steady = MAX(ring_for(&sizing, input, WANTED_RING_MS), 512 * KIB);
	const uint64_t wanted = power_at_least(MAX(MAX(steady, ring_for_bursts(&sizing, input)),
						   sampling->off_cpu ? SWITCHES_RING_SIZE : 0));
	const uint64_t most = MAX(power_at_most(sampling->off_cpu ? room / 2 : room), page);
	sizing.sample_ring_size = sampling->ring_size ?: MIN(wanted, most);
	if (sampling->off_cpu)
		sizing.wait_ring_size =
			sampling->ring_size
				?: MIN(power_at_least(
					       WAIT_RING_STACKS *
					       (uint64_t)(sizing.stack_size + 4 * SAMPLE_OVERHEAD)),
				       most);
	fit_bursts(&sizing, input);
	fit_into_ring(&sizing, input);
	return sizing;
}

uint64_t sizing_memory(const struct sizing *sizing, const struct sizing_input *input)
{
	return input->cpus * (sizing->sideband_ring_size + sizing->kernel_ring_size +
			      2 * input->page_size) +
	       input->sampled_cpus * (sizing->sample_ring_size + sizing->wait_ring_size +
				      (sizing->wait_ring_size ? 2 : 1) * input->page_size);
}

bool sizing_may_lock_all(int64_t paranoid)
{
	return paranoid < 0 ||
	       (machine_has_capability(CAP_IPC_LOCK) && !machine_self()->in_user_namespace);
}

uint64_t sizing_lockable_memory(int64_t paranoid)
{
	struct rlimit limit;
	if (paranoid < 0 || machine_has_capability(CAP_IPC_LOCK) ||
	    getrlimit(RLIMIT_MEMLOCK, &limit))
		return SIZING_MAX_RING_MEMORY;
	AUTO_VEC u32_vec online = { 0 };
	machine_list_cpus("online", &online);
	const uint64_t allowance =
		(uint64_t)file_read_int("/proc/sys/kernel/perf_event_mlock_kb", 516) * KIB;
	return MIN(MIN(limit.rlim_cur, SIZING_MAX_RING_MEMORY) + allowance * online.len,
		   SIZING_MAX_RING_MEMORY);
}
