/* One perf ring buffer, read in place. For one reader at a time. */
#pragma once

#include "libcommon/base/clock.h"
#include "libcommon/base/vec.h"
#include "libcommon/linux/kernel_abi.h"

/*
 * What a sample depends on was in a ring before the sample was taken, so a pass proves everything
 * before its start complete. The margin is for records between their timestamp and their ring.
 */
#define RING_MARGIN_NS (5 * NS_PER_MS)

/* All zeros is one that is not open. */
struct ring {
	int fd; /* events write here through PERF_EVENT_IOC_SET_OUTPUT */
	uint32_t cpu;
	bool is_rationed; /* it holds only stacks that krec can do without */
	struct perf_event_mmap_page *control;
	const uint8_t *data;
	uint64_t size; /* a power of two */
	uint64_t head; /* these two during a pass */
	uint64_t tail;
};

/*
 * The ring belongs to a dummy event on krec itself, so it outlives the tasks that write to it and
 * its CPU's going offline. Both return 0 or an errno. A mapping does not pass through fork, so it
 * is the reader's to make, before any event is sent to the ring.
 */
MUST_USE int ring_open(struct ring *ring, uint32_t cpu, uint64_t size, uint32_t wakeup_bytes);
MUST_USE int ring_map(struct ring *ring);
/* These two accept a ring of all zeros. */
void ring_unmap(struct ring *ring);
void ring_close(struct ring *ring);

typedef VEC(struct ring) ring_vec;

bool ring_is_empty(const struct ring *ring);
/* Starts a pass over what the ring holds now, and returns how many bytes that is. */
uint64_t ring_begin(struct ring *ring);
/* The header of the pass's next record. False at its end. */
bool ring_peek(struct ring *ring, struct perf_event_header *ret);
/* Copies part of that record, which may wrap around the ring's end. */
void ring_copy(const struct ring *ring, size_t offset, void *out, size_t size);
void ring_skip(struct ring *ring, size_t record_size);
/* Gives the kernel back the room of the records skipped. */
void ring_end(struct ring *ring);
/* Likewise, for a pass that began at `start`. Says whether such a record may not have fitted. */
bool ring_end_and_check(struct ring *ring, uint64_t start, uint64_t record_size);
/* The time of a record other than a sample, which ends with that and its ID. */
uint64_t ring_trailer_time(const struct ring *ring, size_t record_size);

/* Asks the CPU for bytes at an offset from the record's start, which may lie in the next. */
static inline void ring_prefetch(const struct ring *ring, size_t offset, size_t size)
{
	for (size_t at = offset; at < offset + size; at += CACHE_LINE)
		cache_prefetch(ring->data + ((ring->tail + at) & (ring->size - 1)));
}

/* The 8 bytes at an aligned offset in the record. */
static inline uint64_t ring_word(const struct ring *ring, size_t offset)
{
	return *(const uint64_t *)(const void *)(ring->data +
						 ((ring->tail + offset) & (ring->size - 1)));
}
