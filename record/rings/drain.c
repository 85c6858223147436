#include "record/rings/drain.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/file.h"
#include "record/machine.h"
#include "record/thread.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

/*
 * What a sample depends on was in a ring before the sample was taken, so a pass proves everything
 * before its start complete. The margin is for records between their timestamp and their ring.
 */
#define MARGIN_NS (5 * NS_PER_MS)

enum {
	SAMPLE_TIME_OFFSET = 32,
	SAMPLE_CHAIN_OFFSET = 48,
	/* Holds a usual sample's fields up to its stack. */
	SAMPLE_START_SIZE = 512,
	/* Other records end with their time and their ID. */
	TRAILER_TIME_FROM_END = 16,
	/* A mapping record with the longest path. */
	MAX_SIDEBAND_SIZE = 4096 + 128,
	/* Sideband rings wake a thread for each record; this pause gathers those of a fork storm.
	 */
	SIDEBAND_PAUSE_US = 1000,
};

struct drainer {
	struct drain *drain;
	struct queue_lane *lane; /* its lock also guards the rings */
	struct cpu_rings *cpus;
	size_t cpu_count;
	uint64_t pass_ns; /* when the last pass began */
	struct thread thread;
};

struct drain {
	struct drain_options options;
	VEC(struct drainer) drainers;
	int stop_fd;
	atomic_uint_fast64_t dropped;
};

static uint8_t *copy_whole(struct drainer *drainer, const struct ring *ring, uint64_t time_ns,
			   uint32_t flags, size_t size)
{
	uint8_t *record = queue_lane_append(drainer->lane, time_ns,
					    (struct queue_entry){ ring->cpu, flags }, size);
	ring_copy(ring, 0, record, size);
	return record;
}

static size_t stack_field_offset(const struct perf_layout *layout, const struct ring *ring)
{
	size_t offset = SAMPLE_CHAIN_OFFSET;
	offset += 8 + 8 * (size_t)(uint16_t)ring_word(ring, offset);
	const bool has_regs = ring_word(ring, offset) != PERF_SAMPLE_REGS_ABI_NONE;
	return offset + 8 +
	       (has_regs ? 8 * (size_t)__builtin_popcountll(layout->regs_user_mask) : 0);
}

/* Copies only the part of the stack that the kernel filled: the rest is stale ring memory. */
static void copy_sample(struct drainer *drainer, const struct ring *ring, size_t size, bool shed)
{
	const struct perf_layout *layout = drainer->drain->options.layout;
	const uint64_t time_ns = ring_word(ring, SAMPLE_TIME_OFFSET);
	const bool has_stack = layout->sample_type & PERF_SAMPLE_STACK_USER;
	const size_t field = has_stack ? stack_field_offset(layout, ring) : size;
	const uint64_t room = field + 16 <= size ? ring_word(ring, field) : 0;
	if (!room || room > size - field - 16) {
		copy_whole(drainer, ring, time_ns, 0, size);
		return;
	}
	const size_t stack = field + 8, rest = stack + room + 8;
	const uint64_t used = shed ? 0 : MIN(ring_word(ring, stack + room), room);
	/* Room beyond the used bytes is what tells a whole stack from a cut one. */
	const uint64_t new_room = MIN(used / 8 * 8 + 8, room);
	const uint16_t new_size = (uint16_t)(size - room + new_room);
	const struct queue_entry entry = { ring->cpu, shed ? ENTRY_SHED : 0 };
	uint8_t *record = queue_lane_append(drainer->lane, time_ns, entry, new_size);
	ring_copy(ring, 0, record, stack + used);
	memcpy(record + offsetof(struct perf_event_header, size), &new_size, sizeof(new_size));
	memcpy(record + field, &new_room, 8);
	memcpy(record + stack + new_room, &used, 8);
	ring_copy(ring, rest, record + stack + new_room + 8, size - rest);
}

/* Ends the pass that began at `start`. Returns whether a record of this size may not have fitted.
 */
static bool end_pass(struct ring *ring, uint64_t start, uint64_t record_size)
{
	ring_end(ring);
	return ring->tail - start + ring_begin(ring) + record_size > ring->size;
}

static void drain_samples(struct drainer *drainer, struct ring *ring)
{
	const uint64_t start = ring->tail;
	if (!ring->control || !ring_begin(ring))
		return;
	for (struct perf_event_header header; ring_peek(ring, &header);
	     ring_skip(ring, header.size)) {
		const enum queue_pressure pressure = queue_lane_pressure(drainer->lane);
		const bool is_sample = header.type == PERF_RECORD_SAMPLE;
		ring_prefetch(ring, header.size - 8, SAMPLE_START_SIZE);
		if (is_sample && pressure < PRESSURE_DROP_SAMPLES)
			copy_sample(drainer, ring, header.size, pressure == PRESSURE_SHED_STACKS);
		else if (is_sample)
			drainer->drain->dropped++;
		else if (pressure < PRESSURE_FULL)
			copy_whole(drainer, ring,
				   ring_word(ring, header.size - (size_t)TRAILER_TIME_FROM_END), 0,
				   header.size);
		else if (header.type == PERF_RECORD_LOST)
			drainer->drain->dropped += ring_word(ring, 16);
	}
	ring->was_full |= end_pass(ring, start, UINT16_MAX);
}

static void mark_gap(struct drainer *drainer, const struct ring *ring, uint64_t time_ns)
{
	const struct perf_event_header gap = { .type = RECORD_SIDEBAND_GAP, .size = sizeof(gap) };
	memcpy(queue_lane_append(drainer->lane, time_ns,
				 (struct queue_entry){ ring->cpu, ENTRY_SIDEBAND_RING },
				 sizeof(gap)),
	       &gap, sizeof(gap));
}

static void drain_sideband(struct drainer *drainer, struct ring *ring)
{
	const struct drain_options *options = &drainer->drain->options;
	const uint64_t start = ring->tail;
	if (!ring_begin(ring))
		return;
	uint64_t time_ns = drainer->pass_ns;
	bool has_gap = false;
	for (struct perf_event_header header; ring_peek(ring, &header);
	     ring_skip(ring, header.size)) {
		has_gap = has_gap || queue_lane_pressure(drainer->lane) == PRESSURE_FULL;
		if (has_gap)
			continue;
		time_ns = ring_word(ring, header.size - (size_t)TRAILER_TIME_FROM_END);
		const uint8_t *record =
			copy_whole(drainer, ring, time_ns, ENTRY_SIDEBAND_RING, header.size);
		struct perf_sideband decoded;
		if (header.type == PERF_RECORD_MMAP2 && options->on_mmap &&
		    perf_decode_sideband(options->layout, record, header.size, &decoded))
			options->on_mmap(options->context, &decoded);
	}
	/* The kernel reports a loss only after it, when samples may already have been misread. */
	if (end_pass(ring, start, MIN((uint64_t)MAX_SIDEBAND_SIZE, ring->size / 4)) || has_gap)
		mark_gap(drainer, ring, time_ns);
}

static void run_pass(struct drainer *drainer, bool is_last)
{
	queue_lane_lock(drainer->lane);
	const uint64_t start_ns = machine_now_ns();
	for (size_t i = 0; i < drainer->cpu_count; i++)
		drain_sideband(drainer, &drainer->cpus[i].sideband);
	for (size_t i = 0; i < drainer->cpu_count; i++)
		drain_samples(drainer, &drainer->cpus[i].samples);
	drainer->pass_ns = start_ns;
	queue_lane_unlock(drainer->lane, is_last ? UINT64_MAX : start_ns - MARGIN_NS);
}

static void run_drainer(void *context)
{
	struct drainer *drainer = context;
	thread_raise_priority();
	struct pollfd fds[1 + 2 * DRAIN_CPUS_PER_THREAD] = { { drainer->drain->stop_fd, POLLIN,
							       0 } };
	nfds_t count = 1;
	for (size_t i = 0; i < drainer->cpu_count; i++)
		fds[count++] = (struct pollfd){ drainer->cpus[i].sideband.fd, POLLIN, 0 };
	for (size_t i = 0; i < drainer->cpu_count; i++)
		if (drainer->cpus[i].samples.control)
			fds[count++] = (struct pollfd){ drainer->cpus[i].samples.fd, POLLIN, 0 };
	while (poll(fds, count, -1) < 0 || !fds[0].revents) {
		run_pass(drainer, false);
		bool by_sideband = false;
		for (size_t i = 1; i <= drainer->cpu_count; i++)
			by_sideband |= fds[i].revents != 0;
		if (by_sideband)
			usleep(SIDEBAND_PAUSE_US);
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
	for (size_t first = 0; first < options->cpu_count; first += DRAIN_CPUS_PER_THREAD)
		vec_push(&drain->drainers,
			 (struct drainer){ .drain = drain,
					   .lane = queue_add_lane(options->queue),
					   .cpus = options->cpus + first,
					   .cpu_count = MIN(options->cpu_count - first,
							    (size_t)DRAIN_CPUS_PER_THREAD) });
	struct error *error = NULL;
	vec_for_each(drainer, &drain->drainers)
		error = error ?: thread_start(&drainer->thread, "krec-drain", run_drainer, drainer);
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

void drain_finish(struct drain *drain)
{
	stop_threads(drain);
	vec_for_each(drainer, &drain->drainers)
		run_pass(drainer, true);
}

uint64_t drain_take_dropped(struct drain *drain)
{
	return atomic_exchange(&drain->dropped, 0);
}
