#include "record/rings/queue.h"

#include "libcommon/base/file.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#define BLOCK_SIZE (256 * KIB)

enum {
	SPARE_SHARE = 8, /* of the budget, which is kept for reuse */
	MIN_SPARE_BLOCKS = 64,
	/* Few enough that the consumer still finds them in the cache. */
	BLOCKS_PER_WAKEUP = 8,
};

struct block {
	uint64_t newest_ns;
	size_t used;
	uint8_t bytes[BLOCK_SIZE];
};

typedef VEC(struct block *) block_vec;

struct queue_lane {
	struct queue *queue;
	pthread_mutex_t lock;
	block_vec blocks;
	VEC(struct order_item) items;
	uint64_t complete_ns;
};

struct queue {
	size_t budget_blocks;
	atomic_size_t blocks_in_use;
	atomic_size_t peak_blocks;
	atomic_size_t blocks_since_take;
	int wakeup_fd;
	pthread_mutex_t spare_lock;
	block_vec spare;

	/* The consumer's own. */
	VEC(struct queue_lane *) lanes;
	block_vec taken;
	struct order order;
	uint64_t released_ns;
};

struct queue *queue_create(size_t budget)
{
	struct queue *queue = xcalloc(1, sizeof(*queue));
	queue->budget_blocks = budget / BLOCK_SIZE;
	queue->wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	pthread_mutex_init(&queue->spare_lock, NULL);
	return queue;
}

static void free_blocks(block_vec *blocks)
{
	vec_for_each(block, blocks)
		free(*block);
	vec_deinit(blocks);
}

void queue_destroy(struct queue *queue)
{
	if (!queue)
		return;
	vec_for_each(lane, &queue->lanes) {
		free_blocks(&(*lane)->blocks);
		vec_deinit(&(*lane)->items);
		free(*lane);
	}
	vec_deinit(&queue->lanes);
	free_blocks(&queue->spare);
	free_blocks(&queue->taken);
	order_deinit(&queue->order);
	file_close(&queue->wakeup_fd);
	free(queue);
}

struct queue_lane *queue_add_lane(struct queue *queue)
{
	struct queue_lane *lane = xcalloc(1, sizeof(*lane));
	lane->queue = queue;
	pthread_mutex_init(&lane->lock, NULL);
	vec_push(&queue->lanes, lane);
	return lane;
}

void queue_lane_lock(struct queue_lane *lane)
{
	pthread_mutex_lock(&lane->lock);
}

void queue_lane_unlock(struct queue_lane *lane, uint64_t complete_ns)
{
	lane->complete_ns = MAX(lane->complete_ns, complete_ns);
	pthread_mutex_unlock(&lane->lock);
}

static struct block *get_block(struct queue *queue)
{
	pthread_mutex_lock(&queue->spare_lock);
	struct block *block = queue->spare.len ? queue->spare.data[--queue->spare.len] : NULL;
	if (++queue->blocks_in_use > queue->peak_blocks)
		queue->peak_blocks++;
	pthread_mutex_unlock(&queue->spare_lock);
	block = block ?: xmalloc(sizeof(*block));
	block->newest_ns = block->used = 0;
	if (++queue->blocks_since_take == BLOCKS_PER_WAKEUP + queue->budget_blocks / 128)
		eventfd_write(queue->wakeup_fd, 1);
	return block;
}

static void put_block(struct queue *queue, struct block *block)
{
	pthread_mutex_lock(&queue->spare_lock);
	queue->blocks_in_use--;
	if (queue->spare.len < MAX(queue->budget_blocks / SPARE_SHARE, (size_t)MIN_SPARE_BLOCKS))
		vec_push(&queue->spare, TAKE(block));
	pthread_mutex_unlock(&queue->spare_lock);
	free(block);
}

struct queue_entry *queue_lane_append(struct queue_lane *lane, uint64_t time_ns,
				      enum entry_kind kind, uint32_t cpu, size_t record_size)
{
	const size_t total =
		MAX(offsetof(struct queue_entry, record) + record_size, sizeof(struct queue_entry));
	if (!lane->blocks.len || BLOCK_SIZE - lane->blocks.data[lane->blocks.len - 1]->used < total)
		vec_push(&lane->blocks, get_block(lane->queue));
	struct block *block = lane->blocks.data[lane->blocks.len - 1];
	struct queue_entry *entry = (void *)(block->bytes + block->used);
	block->used += total;
	block->newest_ns = MAX(block->newest_ns, time_ns);
	entry->kind = kind;
	entry->cpu = cpu;
	vec_push(&lane->items, (struct order_item){ time_ns, entry });
	return entry;
}

enum queue_pressure queue_lane_pressure(const struct queue_lane *lane)
{
	const size_t used = atomic_load_explicit(&lane->queue->blocks_in_use, memory_order_relaxed);
	const size_t budget = lane->queue->budget_blocks;
	if (LIKELY(used < budget - budget / 4))
		return PRESSURE_NONE;
	if (used < budget - budget / 8)
		return PRESSURE_SHED_STACKS;
	return used < budget ? PRESSURE_DROP_SAMPLES : PRESSURE_FULL;
}

static void recycle(struct queue *queue, uint64_t up_to_ns)
{
	size_t kept = 0;
	vec_for_each(block, &queue->taken) {
		if ((*block)->newest_ns <= up_to_ns)
			put_block(queue, *block);
		else
			queue->taken.data[kept++] = *block;
	}
	queue->taken.len = kept;
}

/* Returns up to when the lane is complete. */
static uint64_t take_lane(struct queue *queue, struct queue_lane *lane)
{
	pthread_mutex_lock(&lane->lock);
	vec_for_each(block, &lane->blocks)
		vec_push(&queue->taken, *block);
	vec_for_each(item, &lane->items)
		order_add(&queue->order, item->time_ns, item->record);
	lane->blocks.len = lane->items.len = 0;
	const uint64_t complete_ns = lane->complete_ns;
	pthread_mutex_unlock(&lane->lock);
	return complete_ns;
}

struct queue_batch queue_take(struct queue *queue)
{
	recycle(queue, queue->released_ns);
	eventfd_t ignored;
	eventfd_read(queue->wakeup_fd, &ignored);
	queue->blocks_since_take = 0;
	struct queue_batch batch = { .queue = queue, .complete_ns = UINT64_MAX };
	vec_for_each(lane, &queue->lanes) {
		const uint64_t complete_ns = take_lane(queue, *lane);
		batch.complete_ns = MIN(batch.complete_ns, complete_ns);
	}
	batch.items = order_release(&queue->order, batch.complete_ns, &batch.count);
	queue->released_ns = batch.complete_ns;
	return batch;
}

void queue_recycle(struct queue *queue, uint64_t before_ns)
{
	if (before_ns)
		recycle(queue, before_ns - 1);
}

int queue_fd(const struct queue *queue)
{
	return queue->wakeup_fd;
}

size_t queue_peak_memory(const struct queue *queue)
{
	return queue->peak_blocks * BLOCK_SIZE;
}
