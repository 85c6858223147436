/*
 * Carries records from the threads that empty rings to the one that works on them, in time order
 * and in bounded memory. Each producer has a lane, and says up to when its lane is complete.
 */
#pragma once

#include "libcommon/linux/order.h"

#include <linux/perf_event.h>

#define QUEUE_BUDGET (128 * MIB)

/* Types of krec's own, beside the kernel's PERF_RECORD_*. */
enum {
	/* A sideband ring was full: from this time on, mapping and task records may be missing. */
	RECORD_SIDEBAND_GAP = 0x10000,
	/* The header is followed by a pointer to a struct kernel_change. */
	RECORD_KERNEL_CHANGE,
};

enum entry_flag {
	ENTRY_SIDEBAND_RING = 1,
	ENTRY_SHED = 2, /* a sample whose stack copy was dropped */
};

/* What an order_item from the queue points to. */
struct queue_entry {
	uint32_t cpu;
	uint32_t flags;
};

/* The record that follows an entry, aligned to 8 bytes. */
static inline const struct perf_event_header *queue_entry_record(const struct queue_entry *entry)
{
	return (const void *)(entry + 1);
}

/* What producers do as the budget runs out, in this order. */
enum queue_pressure {
	PRESSURE_NONE,
	PRESSURE_SHED_STACKS,  /* three quarters are used */
	PRESSURE_DROP_SAMPLES, /* seven eighths */
	PRESSURE_FULL,
};

struct queue;
struct queue_lane;

struct queue *queue_create(size_t budget);
void queue_destroy(struct queue *queue);
/* For the consumer's thread. The lane lasts as long as the queue. */
struct queue_lane *queue_add_lane(struct queue *queue);

/* Producers append between these two. complete_ns may be 0, to leave it as it is. */
void queue_lane_lock(struct queue_lane *lane);
void queue_lane_unlock(struct queue_lane *lane, uint64_t complete_ns);
/* Room for a record of `size` bytes, a multiple of 8 below 64 KB, for the caller to fill. */
uint8_t *queue_lane_append(struct queue_lane *lane, uint64_t time_ns, struct queue_entry entry,
			   size_t size);
enum queue_pressure queue_lane_pressure(const struct queue_lane *lane);

struct queue_batch {
	const struct order_item *items;
	size_t count;
	uint64_t complete_ns; /* every record up to this time has now been handed out */
	struct queue *queue;
};

/* The records that all lanes have completed. They last until the next call. */
struct queue_batch queue_take(struct queue *queue);
/* Ends the life of those before this time early, so that a long batch makes room as it goes. */
void queue_recycle(struct queue *queue, uint64_t before_ns);
/* Readable when enough has gathered to be worth taking early. */
int queue_fd(const struct queue *queue);
/* The most memory that records have held. */
size_t queue_peak_memory(const struct queue *queue);
