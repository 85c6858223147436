/*
 * Carries records from the threads that empty rings to the one that works on them, in time order
 * and in bounded memory. Each producer has a lane, and says up to when its lane is complete.
 */
#pragma once

#include "libcommon/linux/kernel_abi.h"
#include "libcommon/linux/order.h"

#define QUEUE_BUDGET (128 * MIB)

/* A CPU's samples with their stacks fill 2 MB in about a tenth of a second. */
static inline size_t queue_budget_for(size_t sampled_cpus)
{
	return MAX(QUEUE_BUDGET, sampled_cpus * 2 * MIB);
}

enum entry_kind {
	/* These hold a perf record. */
	ENTRY_SAMPLE,
	ENTRY_SHED_SAMPLE, /* its stack copy was dropped */
	ENTRY_EXTRA,	   /* of the sample that follows it, whose time it has */
	ENTRY_NOTICE,	   /* another record from a ring of samples: a loss, a switch, throttling */
	ENTRY_SIDEBAND,	   /* of mappings, tasks or the kernel's text */
	/* From this time on, mapping and task records may be missing. It holds nothing. */
	ENTRY_SIDEBAND_GAP,
	ENTRY_DROPPED, /* samples did not fit into the queue, just before this time */
	ENTRY_KERNEL_CHANGE,
};

/* What an order_item from the queue points to. */
struct queue_entry {
	enum entry_kind kind;
	uint32_t cpu;
	/* It takes only the room that its kind needs; a record goes on past its header. */
	union {
		struct perf_event_header record;
		uint64_t dropped;
		struct kernel_change *change; /* whoever takes the entry destroys it */
	};
};

/* The whole record, aligned to 8 bytes. */
static inline uint8_t *queue_entry_bytes(struct queue_entry *entry)
{
	return (uint8_t *)entry + offsetof(struct queue_entry, record);
}

/* Another CPU wrote the record, and the unwinder's reads of it depend on each other. */
static inline void queue_entry_prefetch(const struct queue_entry *entry)
{
	/* More would push the record in hand out of the cache. */
	if (entry->kind == ENTRY_SAMPLE)
		cache_prefetch_range(entry, MIN(entry->record.size, 4 * KIB));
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
/* An entry for the caller to fill. A record's size is a multiple of 8 below 64 KB; else pass 0. */
struct queue_entry *queue_lane_append(struct queue_lane *lane, uint64_t time_ns,
				      enum entry_kind kind, uint32_t cpu, size_t record_size);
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
