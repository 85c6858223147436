#include "record/rings/sideband.h"

#include "libcommon/base/cursor.h"
#include "libcommon/base/file.h"
#include "record/host/machine.h"
#include "record/host/thread.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* For a worker that is held up, by a slow disk perhaps. */
#define MAX_GATHERED (32 * MIB)
/* So long without a record ends a storm. */
#define CALM_NS (10 * NS_PER_MS)

enum {
	/* A mapping record with the longest path. */
	MAX_RECORD_SIZE = 4096 + 128,
	/* A sample here starts with its ID, its task and its time. */
	SAMPLE_TIME_OFFSET = 24,
	/* The rings wake the thread for each record; this pause gathers those of a fork storm. */
	PAUSE_US = 1000,
	/* After so many passes in a row with nothing urgent, the storm is one of known programs. */
	DULL_PASSES = 16,
	DULL_PAUSE_US = 3000,
};

/* What precedes each record. */
struct item {
	uint64_t time_ns;
	uint32_t cpu;
	uint32_t size; /* 0 marks a gap */
};

struct sideband {
	struct sideband_options options;
	struct thread thread;
	int stop_fd;
	pthread_mutex_t lock; /* guards the rings and all below */
	struct buffer gathered;
	bool is_full;
	uint64_t dull_passes;
	uint64_t pass_ns; /* when the last pass began */
	struct order order;
};

static uint8_t *add_item(struct buffer *out, struct item item)
{
	buffer_put(out, &item, sizeof(item));
	return buffer_extend(out, item.size);
}

/* False at the end. */
static bool next_item(struct cursor *in, struct item *ret, const uint8_t **ret_record)
{
	*ret = (struct item){ .time_ns = cursor_u64(in) };
	ret->cpu = cursor_u32(in);
	ret->size = cursor_u32(in);
	*ret_record = cursor_bytes(in, ret->size);
	return !in->failed;
}

static void copy_ring(struct sideband *sideband, struct ring *ring)
{
	const uint64_t start = ring->tail;
	if (!ring_begin(ring))
		return;
	struct item item = { sideband->pass_ns, ring->cpu, 0 };
	for (struct perf_event_header header; ring_peek(ring, &header);
	     ring_skip(ring, header.size)) {
		item.time_ns = header.type == PERF_RECORD_SAMPLE
				       ? ring_word(ring, SAMPLE_TIME_OFFSET)
				       : ring_trailer_time(ring, header.size);
		item.size = header.size;
		ring_copy(ring, 0, add_item(&sideband->gathered, item), header.size);
	}
	/* The kernel reports a loss only after it, when samples may already have been misread. */
	item.size = 0;
	if (ring_end_and_check(ring, start, MIN((uint64_t)MAX_RECORD_SIZE, ring->size / 4)))
		add_item(&sideband->gathered, item);
}

/* Nothing is granted for a mapping of data, and -d brings many. A sample is of mremap. */
static bool maps_data(const uint8_t *record)
{
	struct perf_event_header header;
	memcpy(&header, record, sizeof(header));
	return header.type == PERF_RECORD_SAMPLE ||
	       (header.type == PERF_RECORD_MMAP2 && header.misc & PERF_RECORD_MISC_MMAP_DATA);
}

static void announce(struct sideband *sideband, size_t from)
{
	const struct sideband_options *options = &sideband->options;
	struct cursor in =
		cursor_make(sideband->gathered.data + from, sideband->gathered.len - from);
	struct item item;
	for (const uint8_t *record; next_item(&in, &item, &record);)
		if (item.size && !maps_data(record))
			order_add(&sideband->order, item.time_ns, record);
	size_t count;
	const struct order_item *items = order_release(&sideband->order, UINT64_MAX, &count);
	for (size_t i = 0; i < count; i++) {
		const struct perf_event_header *record = items[i].record;
		struct perf_sideband decoded;
		if (perf_decode_sideband(options->layout, record, record->size, &decoded) &&
		    options->on_record(options->context, &decoded))
			sideband->dull_passes = 0;
	}
}

static void run_pass(struct sideband *sideband)
{
	const uint64_t start_ns = machine_now_ns();
	const size_t before = sideband->gathered.len;
	for (size_t i = 0; i < sideband->options.ring_count; i++)
		copy_ring(sideband, &sideband->options.rings[i]);
	if (sideband->gathered.len > before)
		announce(sideband, before);
	if (before > MAX_GATHERED) {
		sideband->gathered.len = before;
		if (!sideband->is_full)
			add_item(&sideband->gathered,
				 (struct item){ .time_ns = sideband->pass_ns });
		sideband->is_full = true;
	}
	sideband->pass_ns = start_ns;
}

static void run(void *context)
{
	struct sideband *sideband = context;
	AUTO_VEC VEC(struct pollfd) fds = { 0 };
	vec_push(&fds, (struct pollfd){ sideband->stop_fd, POLLIN, 0 });
	for (size_t i = 0; i < sideband->options.ring_count; i++)
		vec_push(&fds, (struct pollfd){ sideband->options.rings[i].fd, POLLIN, 0 });
	while (poll(fds.data, fds.len, -1) < 0 || !fds.data[0].revents) {
		pthread_mutex_lock(&sideband->lock);
		if (machine_now_ns() > sideband->pass_ns + CALM_NS)
			sideband->dull_passes = 0;
		run_pass(sideband);
		const bool is_dull = ++sideband->dull_passes > DULL_PASSES;
		pthread_mutex_unlock(&sideband->lock);
		if (!sideband->options.never_pauses)
			usleep(is_dull ? DULL_PAUSE_US : PAUSE_US);
	}
}

struct error *sideband_create(const struct sideband_options *options, struct sideband **ret)
{
	struct sideband *sideband = *ret = xcalloc(1, sizeof(*sideband));
	sideband->options = *options;
	pthread_mutex_init(&sideband->lock, NULL);
	sideband->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (sideband->stop_fd < 0)
		return error_errno(errno,
				   "cannot start; raise the limit on open files (ulimit -n)");
	return thread_start(&sideband->thread, THREAD_SIDEBAND, run, sideband);
}

void sideband_destroy(struct sideband *sideband)
{
	if (!sideband)
		return;
	eventfd_write(sideband->stop_fd, 1);
	thread_join(&sideband->thread);
	file_close(&sideband->stop_fd);
	buffer_deinit(&sideband->gathered);
	order_deinit(&sideband->order);
	free(sideband);
}

void sideband_catch_up(struct sideband *sideband)
{
	pthread_mutex_lock(&sideband->lock);
	run_pass(sideband);
	pthread_mutex_unlock(&sideband->lock);
}

uint64_t sideband_collect(struct sideband *sideband, struct buffer *out)
{
	pthread_mutex_lock(&sideband->lock);
	run_pass(sideband);
	const struct buffer spare = { out->data, 0, out->cap };
	*out = sideband->gathered;
	sideband->gathered = spare;
	sideband->is_full = false;
	const uint64_t complete_ns = sideband->pass_ns - RING_MARGIN_NS;
	pthread_mutex_unlock(&sideband->lock);
	return complete_ns;
}

void sideband_enqueue(struct queue_lane *lane, const struct buffer *collected, uint64_t complete_ns)
{
	struct cursor in = cursor_make(collected->data, collected->len);
	struct item item, gap = { .time_ns = UINT64_MAX };
	queue_lane_lock(lane);
	for (const uint8_t *record; next_item(&in, &item, &record);) {
		if (queue_lane_pressure(lane) == PRESSURE_FULL)
			gap = item.time_ns < gap.time_ns ? item : gap;
		else if (!item.size)
			queue_lane_append(lane, item.time_ns, ENTRY_SIDEBAND_GAP, item.cpu, 0);
		else
			memcpy(queue_entry_bytes(queue_lane_append(
				       lane, item.time_ns, ENTRY_SIDEBAND, item.cpu, item.size)),
			       record, item.size);
	}
	if (gap.time_ns != UINT64_MAX)
		queue_lane_append(lane, gap.time_ns, ENTRY_SIDEBAND_GAP, gap.cpu, 0);
	queue_lane_unlock(lane, complete_ns);
}
