#include "record/rings/drain.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/file.h"
#include "record/host/machine.h"
#include "record/host/thread.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* A thread whose CPUs are busy makes a pass more often than this. */
#define NEGLECT_NS (10 * NS_PER_MS)

enum {
	/* Every sample starts with its ID, its IP, its task and its time. */
	SAMPLE_ID_OFFSET = 8,
	SAMPLE_TIME_OFFSET = 32,
	/* Holds a usual sample's fields up to its stack. */
	SAMPLE_START_SIZE = 512,
	/* Each task's exit wakes the reader. While the rings are nearly empty, it skips some. */
	NEARLY_EMPTY_SHARE = 16,
	PAUSE_US = 3000,
};

struct drainer {
	struct drain *drain;
	struct queue_lane *lane; /* its lock also guards the rings */
	struct ring *rings;
	size_t ring_count;
	atomic_uint_fast64_t pass_ns; /* when the last one began */
	struct thread thread;
};

struct drain {
	struct drain_options options;
	VEC(struct drainer) drainers;
	int stop_fd;
	atomic_uint_fast64_t dropped;
	atomic_bool was_full;
};

static uint8_t *append(struct drainer *drainer, const struct ring *ring, uint64_t time_ns,
		       enum entry_kind kind, size_t size)
{
	return queue_entry_bytes(queue_lane_append(drainer->lane, time_ns, kind, ring->cpu, size));
}

static uint64_t word_at(const void *ring, size_t offset)
{
	return ring_word(ring, offset);
}

/* Copies only the part of the stack that the kernel filled: the rest is stale ring memory. */
static void copy_sample(struct drainer *drainer, const struct ring *ring,
			const struct stream *stream, size_t size, bool shed)
{
	const uint64_t time_ns = ring_word(ring, SAMPLE_TIME_OFFSET);
	if (UNLIKELY(atomic_load_explicit(&drainer->drain->dropped, memory_order_relaxed)))
		queue_lane_append(drainer->lane, time_ns, ENTRY_DROPPED, ring->cpu, 0)->dropped =
			drain_take_dropped(drainer->drain);
	const size_t field = stream ? perf_find_stack_field(&stream->layout, word_at, ring) : 0;
	const uint64_t room = field && field + 16 <= size ? ring_word(ring, field) : 0;
	if (!room || room % 8 || room > size - field - 16) {
		ring_copy(ring, 0, append(drainer, ring, time_ns, ENTRY_SAMPLE, size), size);
		return;
	}
	const size_t stack = field + 8, rest = stack + room + 8;
	const uint64_t used = shed ? 0 : MIN(ring_word(ring, stack + room), room);
	/* Room beyond the used bytes is what tells a whole stack from a cut one. */
	const uint64_t new_room = MIN(used / 8 * 8 + 8, room);
	const uint16_t new_size = (uint16_t)(size - room + new_room);
	uint8_t *record =
		append(drainer, ring, time_ns, shed ? ENTRY_SHED_SAMPLE : ENTRY_SAMPLE, new_size);
	ring_copy(ring, 0, record, stack + used);
	memcpy(record + offsetof(struct perf_event_header, size), &new_size, sizeof(new_size));
	memcpy(record + field, &new_room, 8);
	memcpy(record + stack + new_room, &used, 8);
	ring_copy(ring, rest, record + stack + new_room + 8, size - rest);
}

static const struct stream *stream_at(const struct drainer *drainer, const struct ring *ring,
				      size_t offset)
{
	return stream_table_find(drainer->drain->options.table,
				 ring_word(ring, offset + SAMPLE_ID_OFFSET));
}

/*
 * Extras are stamped a little before or after their sample, so they take its time, and stay just
 * before it in the queue. False if the sample has yet to be written.
 */
static bool take_extras(struct drainer *drainer, struct ring *ring, bool are_wanted)
{
	struct perf_event_header header;
	size_t end = 0;
	for (;; end += header.size) {
		if (end >= ring->head - ring->tail)
			return false;
		ring_copy(ring, end, &header, sizeof(header));
		if (!header.size || header.type != PERF_RECORD_SAMPLE ||
		    stream_at(drainer, ring, end) != &drainer->drain->options.table->extras)
			break;
	}
	are_wanted &= header.type == PERF_RECORD_SAMPLE;
	const uint64_t time_ns = ring_word(ring, end + SAMPLE_TIME_OFFSET);
	for (const uint64_t last = ring->tail + end; ring->tail < last && ring_peek(ring, &header);
	     ring_skip(ring, header.size))
		if (are_wanted)
			ring_copy(ring, 0, append(drainer, ring, time_ns, ENTRY_EXTRA, header.size),
				  header.size);
	return true;
}

/* Returns how many bytes the ring held. */
static uint64_t drain_samples(struct drainer *drainer, struct ring *ring)
{
	const uint64_t start = ring->tail, held = ring->control ? ring_begin(ring) : 0;
	if (!held)
		return 0;
	for (struct perf_event_header header; ring_peek(ring, &header);
	     ring_skip(ring, header.size)) {
		const enum queue_pressure pressure = queue_lane_pressure(drainer->lane);
		const bool is_sample = header.type == PERF_RECORD_SAMPLE;
		const bool is_switch = header.type == PERF_RECORD_SWITCH ||
				       header.type == PERF_RECORD_SWITCH_CPU_WIDE;
		const struct stream *stream = is_sample ? stream_at(drainer, ring, 0) : NULL;
		if (UNLIKELY(stream && stream->role == STREAM_EXTRAS)) {
			if (!take_extras(drainer, ring, pressure == PRESSURE_NONE))
				break;
			header.size = 0;
			continue;
		}
		ring_prefetch(ring, header.size - 8, SAMPLE_START_SIZE);
		if (ring->is_rationed && (!is_sample || pressure != PRESSURE_NONE))
			continue;
		if (is_sample && pressure < PRESSURE_DROP_SAMPLES)
			copy_sample(drainer, ring, stream, header.size,
				    pressure == PRESSURE_SHED_STACKS);
		else if (is_sample || (is_switch && pressure >= PRESSURE_FULL))
			drainer->drain->dropped++;
		else if (pressure < PRESSURE_FULL)
			ring_copy(ring, 0,
				  append(drainer, ring, ring_trailer_time(ring, header.size),
					 ENTRY_NOTICE, header.size),
				  header.size);
		else if (header.type == PERF_RECORD_LOST)
			drainer->drain->dropped += ring_word(ring, 16);
	}
	if (ring_end_and_check(ring, start, UINT16_MAX) && !ring->is_rationed)
		drainer->drain->was_full = true;
	return held;
}

/* Says whether any ring was filling up. */
static bool run_pass(struct drainer *drainer, bool is_last)
{
	bool is_busy = false;
	queue_lane_lock(drainer->lane);
	const uint64_t start_ns = machine_now_ns();
	atomic_store_explicit(&drainer->pass_ns, start_ns, memory_order_relaxed);
	for (struct ring *ring = drainer->rings; ring < drainer->rings + drainer->ring_count;
	     ring++)
		is_busy |= drain_samples(drainer, ring) > ring->size / NEARLY_EMPTY_SHARE;
	queue_lane_unlock(drainer->lane, is_last ? UINT64_MAX : start_ns - RING_MARGIN_NS);
	return is_busy;
}

static void run_drainer(void *context)
{
	struct drainer *drainer = context;
	const struct drain *drain = drainer->drain;
	struct pollfd fds[1 + DRAIN_CPUS_PER_THREAD] = { { drain->stop_fd, POLLIN, 0 } };
	nfds_t count = 1;
	for (size_t i = 0; i < drainer->ring_count; i++)
		if (drainer->rings[i].control)
			fds[count++] = (struct pollfd){ drainer->rings[i].fd, POLLIN, 0 };
	while (poll(fds, count, -1) < 0 || !fds[0].revents) {
		if (drain->options.before_pass)
			drain->options.before_pass(drain->options.context);
		if (!run_pass(drainer, false))
			usleep(PAUSE_US);
	}
}

struct error *drain_create(const struct drain_options *options, struct drain **ret)
{
	struct drain *drain = *ret = xcalloc(1, sizeof(*drain));
	drain->options = *options;
	drain->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (drain->stop_fd < 0)
		return error_errno(errno,
				   "cannot start; raise the limit on open files (ulimit -n)");
	for (size_t first = 0; first < options->ring_count; first += DRAIN_CPUS_PER_THREAD)
		vec_push(&drain->drainers,
			 (struct drainer){ .drain = drain,
					   .lane = queue_add_lane(options->queue),
					   .rings = options->rings + first,
					   .ring_count = MIN(options->ring_count - first,
							     (size_t)DRAIN_CPUS_PER_THREAD) });
	struct error *error = NULL;
	vec_for_each(drainer, &drain->drainers)
		error = error ?: thread_start(&drainer->thread, THREAD_DRAIN, run_drainer, drainer);
	return error;
}

static void stop_threads(struct drain *drain)
{
	eventfd_write(drain->stop_fd, 1);
	vec_for_each(drainer, &drain->drainers)
		thread_join(&drainer->thread);
}

void drain_destroy(struct drain *drain)
{
	if (!drain)
		return;
	stop_threads(drain);
	vec_deinit(&drain->drainers);
	file_close(&drain->stop_fd);
	free(drain);
}

void drain_now(struct drain *drain)
{
	vec_for_each(drainer, &drain->drainers)
		run_pass(drainer, false);
}

void drain_neglected(struct drain *drain)
{
	const uint64_t now_ns = machine_now_ns();
	vec_for_each(drainer, &drain->drainers)
		if (drainer->pass_ns + NEGLECT_NS < now_ns)
			run_pass(drainer, false);
}

void drain_finish(struct drain *drain)
{
	stop_threads(drain);
	vec_for_each(drainer, &drain->drainers)
		run_pass(drainer, true);
}

void drain_add_ids(struct drain *drain, const stream_id_vec *ids)
{
	vec_for_each(drainer, &drain->drainers)
		queue_lane_lock(drainer->lane);
	vec_for_each(it, ids)
		hashmap_put(&drain->options.table->stream_by_id, it->id, (uint32_t)it->stream);
	vec_for_each(drainer, &drain->drainers)
		queue_lane_unlock(drainer->lane, 0);
}

bool drain_was_ever_full(const struct drain *drain)
{
	return drain->was_full;
}

uint64_t drain_take_dropped(struct drain *drain)
{
	return atomic_exchange(&drain->dropped, 0);
}

const struct stream *drain_decode_sample(const struct stream_table *table,
					 const struct queue_entry *entry, struct perf_sample *ret)
{
	const struct perf_event_header *record = &entry->record;
	struct cursor fields = cursor_make(record, record->size);
	cursor_bytes(&fields, SAMPLE_ID_OFFSET);
	const struct stream *stream = stream_table_find(table, cursor_u64(&fields));
	if (!stream || !perf_decode_sample(&stream->layout, record, record->size, ret))
		return NULL;
	ret->origin.cpu = entry->cpu;
	ret->is_shed = entry->kind == ENTRY_SHED_SAMPLE && stream->role == STREAM_SAMPLES;
	return stream;
}
