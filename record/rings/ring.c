#include "record/rings/ring.h"

#include "libcommon/base/file.h"
#include "record/events/features.h"
#include "record/host/perf_api.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

int ring_open(struct ring *ring, uint32_t cpu, uint64_t size, uint32_t wakeup_bytes)
{
	const struct perf_event_attr attr = features_dummy_attr(wakeup_bytes);
	const int fd = perf_api_open(&attr, 0, (int)cpu, 0);
	if (fd < 0)
		return errno;
	*ring = (struct ring){ .fd = fd, .cpu = cpu, .size = size };
	return 0;
}

int ring_map(struct ring *ring)
{
	const size_t page_size = (size_t)getpagesize();
	/* Writable, or the kernel would overwrite what has not been read. */
	uint8_t *memory =
		mmap(NULL, page_size + ring->size, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
	if (memory == MAP_FAILED)
		return errno;
	ring->control = (void *)memory;
	ring->data = memory + page_size;
	return 0;
}

void ring_unmap(struct ring *ring)
{
	if (ring->control)
		munmap(TAKE(ring->control), (size_t)getpagesize() + ring->size);
}

void ring_close(struct ring *ring)
{
	ring_unmap(ring);
	if (ring->size)
		file_close(&ring->fd);
	*ring = (struct ring){ 0 };
}

bool ring_is_empty(const struct ring *ring)
{
	return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) == ring->tail;
}

uint64_t ring_begin(struct ring *ring)
{
	ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	return ring->head - ring->tail;
}

bool ring_peek(struct ring *ring, struct perf_event_header *ret)
{
	if (ring->tail == ring->head)
		return false;
	ring_copy(ring, 0, ret, sizeof(*ret));
	if (ret->size >= sizeof(*ret) && ret->size % 8 == 0 && ret->size <= ring->head - ring->tail)
		return true;
	/* Only a kernel bug leads here, and the next sure boundary is the head. */
	ring->tail = ring->head;
	return false;
}

void ring_copy(const struct ring *ring, size_t offset, void *out, size_t size)
{
	const size_t start = (ring->tail + offset) & (ring->size - 1);
	const size_t first = MIN(size, ring->size - start);
	memcpy(out, ring->data + start, first);
	memcpy((uint8_t *)out + first, ring->data, size - first);
}

void ring_skip(struct ring *ring, size_t record_size)
{
	ring->tail += record_size;
}

void ring_end(struct ring *ring)
{
	__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}

bool ring_end_and_check(struct ring *ring, uint64_t start, uint64_t record_size)
{
	ring_end(ring);
	return ring->tail - start + ring_begin(ring) + record_size > ring->size;
}

uint64_t ring_trailer_time(const struct ring *ring, size_t record_size)
{
	return ring_word(ring, record_size - 16);
}
