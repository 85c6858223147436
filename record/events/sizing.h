/* Sizes the rings, the rate and the stack copy together: each sample takes its whole request. */
#pragma once

#include "record/settings.h"

#define SIZING_MAX_RING_MEMORY (256 * MIB)

enum {
	SIZING_DEFAULT_RATE_HZ = 999,
	SIZING_MIN_RATE_HZ = 99,
};

struct sizing_input {
	const struct sampling_settings *sampling;
	uint32_t cpus;	       /* that get rings */
	uint32_t sampled_cpus; /* of those */
	uint32_t event_count;
	uint64_t fixed_rate_hz; /* on each CPU, of events whose rate is not chosen here */
	uint64_t max_rate_hz;
	uint64_t memory; /* that may be locked, for all rings */
	uint64_t page_size;
	bool has_bursts; /* an event samples each hit, however fast they come */
};

/* Ring sizes are for each CPU, and leave out the control page. */
struct sizing {
	uint64_t rate_hz;
	uint32_t stack_size;	  /* that the kernel copies */
	uint32_t deep_stack_size; /* up to which BPF copies more; or 0 */
	uint64_t sample_ring_size;
	uint64_t wait_ring_size; /* for the stacks of --off-cpu; else 0 */
	uint64_t sideband_ring_size;
	uint64_t kernel_ring_size;
	bool rate_clamped; /* to the kernel's limit */
	bool rate_lowered; /* these two for want of memory */
	bool stack_lowered;
};

static inline uint32_t sizing_whole_stack(const struct sizing *sizing)
{
	return sizing->deep_stack_size ?: sizing->stack_size;
}

/* Short of memory, it lowers a default rate first, and then a default stack size. */
struct sizing sizing_make(const struct sizing_input *input);
/* What its rings lock, control pages included. */
uint64_t sizing_memory(const struct sizing *sizing, const struct sizing_input *input);
/* Whether krec is known to have no limit on locked memory. */
bool sizing_may_lock_all(int64_t paranoid);
/* How much krec may lock for rings, at most SIZING_MAX_RING_MEMORY. */
uint64_t sizing_lockable_memory(int64_t paranoid);
