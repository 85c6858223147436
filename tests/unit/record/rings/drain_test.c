#include "libcommon/base/buffer.h"
#include "record/events/features.h"
#include "record/host/machine.h"
#include "record/rings/drain.h"
#include "tests/unit/record/rig.h"
#include "tests/unit/unit.h"

#include <sys/eventfd.h>
#include <unistd.h>

enum {
	CPUS = 256,
	RING_SIZE = 32768,
	STACK_ROOM = 4096,
	STALE = 0xee
};

static const struct perf_layout layout = {
	.arch = ARCH_X86_64,
	.sample_type = PROBE_ORIGIN_FIELDS | PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD |
		       PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |
		       PERF_SAMPLE_CGROUP,
	.regs_user_mask = 0x180,
	.sample_id_all = true,
};

static struct ring rings[CPUS];
static struct stream_table table;
static struct queue *queue;
static struct drain *drain;

/* With `busy`, the drain threads find their rings readable all the time. */
static void start(size_t budget, bool busy)
{
	const int fd = eventfd(busy, 0);
	for (uint32_t cpu = 0; cpu < CPUS; cpu++)
		rings[cpu] = rig_make_ring(cpu, fd, RING_SIZE);
	vec_push(&table.streams, (struct stream){ .layout = layout });
	hashmap_put(&table.stream_by_id, 1, 0);
	queue = queue_create(budget);
	assert_ok(drain_create(&(struct drain_options){ rings, CPUS, &table, queue }, &drain));
}

static void stop(void)
{
	drain_destroy(drain);
	queue_destroy(queue);
}

static bool produce(struct ring *ring, uint32_t type, const struct buffer *body)
{
	const struct perf_event_header header = { type, PERF_RECORD_MISC_USER, 8 + body->len };
	AUTO_BUFFER struct buffer record = { 0 };
	buffer_put(&record, &header, sizeof(header));
	buffer_put(&record, body->data, body->len);
	return rig_produce(ring, record.data, record.len);
}

/* The number is its IP and its cgroup, and gives the length and contents of its stack. */
static bool produce_sample(uint32_t cpu, uint64_t time_ns, uint64_t number)
{
	AUTO_BUFFER struct buffer body = { 0 };
	const uint64_t used = number % (STACK_ROOM + 1);
	const uint64_t words[] = {
		1, number, 7,	      time_ns, 1, 1, PERF_CONTEXT_USER, PERF_SAMPLE_REGS_ABI_64,
		0, 0,	   STACK_ROOM
	};
	buffer_put(&body, words, sizeof(words));
	memset(buffer_extend(&body, used), (int)(number % 100), used);
	memset(buffer_extend(&body, STACK_ROOM - used), STALE, STACK_ROOM - used);
	buffer_put_uint(&body, used, 8);
	buffer_put_uint(&body, number, 8);
	return produce(&rings[cpu], PERF_RECORD_SAMPLE, &body);
}

static struct perf_sample decode(const struct order_item *item)
{
	const struct perf_event_header *record =
		&((const struct queue_entry *)item->record)->record;
	struct perf_sample sample;
	ck_assert(perf_decode_sample(&layout, record, record->size, &sample));
	return sample;
}

static uint64_t check_batch(uint64_t next)
{
	const struct queue_batch batch = queue_take(queue);
	for (size_t i = 0; i < batch.count; i++, next++) {
		const struct perf_sample sample = decode(&batch.items[i]);
		const size_t used = next % (STACK_ROOM + 1);
		ck_assert(sample.ip == next && sample.cgroup_id == next &&
			  sample.user.stack_size == used &&
			  sample.user.stack_filled == (used == STACK_ROOM) &&
			  !memchr(sample.user.stack, STALE, used) &&
			  (!used || sample.user.stack[used - 1] == next % 100));
	}
	return next;
}

TEST(samples_of_256_rings_come_out_whole_and_in_time_order)
{
	start(QUEUE_BUDGET, true);
	/* Ahead of the clock, so that however slow this thread is, no sample counts as late. */
	const uint64_t first_ns = machine_now_ns() + UINT64_C(1000000000000);
	uint64_t seed = 7, next = 0;
	for (uint64_t number = 0; number < 12000; number++) {
		const uint32_t cpu = unit_random(&seed) % CPUS;
		while (!produce_sample(cpu, first_ns + number, number))
			usleep(100);
		if (number % 1000 == 0)
			next = check_batch(next);
	}
	ck_assert_uint_eq(next, 0);
	drain_finish(drain);
	ck_assert_uint_eq(check_batch(next), 12000);
	ck_assert_uint_eq(drain_take_dropped(drain), 0);
	stop();
}

static void count_pass(void *context)
{
	++*(uint64_t *)context;
}

TEST(wake_ups_that_bring_nothing_do_not_keep_the_thread_busy)
{
	uint64_t passes = 0;
	rings[0] = rig_make_ring(0, eventfd(1, 0), RING_SIZE);
	queue = queue_create(QUEUE_BUDGET);
	const uint64_t start_ns = machine_now_ns();
	assert_ok(drain_create(
		&(struct drain_options){ rings, 1, &table, queue, count_pass, &passes }, &drain));
	usleep(50000);
	stop();
	ck_assert_uint_le(passes, 1 + (machine_now_ns() - start_ns) / NS_PER_MS);
}

TEST(memory_stays_flat_while_the_consumer_keeps_up)
{
	start(QUEUE_BUDGET, false);
	uint64_t number = 0, next = 0;
	for (int round = 0; round < 40; round++) {
		for (uint32_t i = 0; i < 4 * CPUS; i++, number++)
			ck_assert(produce_sample(i * 37 % CPUS, 1 + number, number));
		drain_now(drain);
		next = check_batch(next);
	}
	ck_assert_uint_eq(next, number);
	ck_assert_uint_le(queue_peak_memory(queue), 16 * MIB);
	stop();
}

TEST(rings_that_no_thread_empties_are_not_left_for_long)
{
	start(QUEUE_BUDGET, false);
	drain_now(drain);
	ck_assert(produce_sample(CPUS - 1, 1, 0));
	while (!check_batch(0)) {
		usleep(1000);
		drain_neglected(drain);
	}
	stop();
}

TEST(a_long_batch_makes_room_as_it_is_worked_on)
{
	start(16 * MIB, false);
	struct queue_lane *lane = queue_add_lane(queue);
	uint64_t produced = 0;
	while (queue_lane_pressure(lane) == PRESSURE_NONE) {
		for (uint32_t cpu = 0; cpu < CPUS; cpu++)
			ck_assert(produce_sample(cpu, ++produced, STACK_ROOM));
		drain_now(drain);
	}
	queue_lane_lock(lane);
	queue_lane_unlock(lane, UINT64_MAX);
	const struct queue_batch batch = queue_take(queue);
	ck_assert_int_ne(queue_lane_pressure(lane), PRESSURE_NONE);
	queue_recycle(queue, batch.items[batch.count / 2].time_ns);
	ck_assert_int_eq(queue_lane_pressure(lane), PRESSURE_NONE);
	for (size_t i = batch.count / 2; i < batch.count; i++)
		ck_assert_uint_eq(decode(&batch.items[i]).ip, STACK_ROOM);
	stop();
}

TEST(behind_it_sheds_stacks_first_then_drops_samples_and_counts_all)
{
	const size_t budget = 16 * MIB;
	start(budget, false);
	uint64_t produced = 0;
	for (int round = 0; round < 80; round++) {
		for (uint32_t i = 0; i < 4 * CPUS; i++)
			ck_assert(produce_sample(i % CPUS, ++produced, STACK_ROOM));
		drain_now(drain);
	}
	ck_assert_uint_le(queue_peak_memory(queue), budget);
	const struct queue_batch batch = queue_take(queue);
	size_t shed = 0;
	for (size_t i = 0; i < batch.count; i++)
		shed += ((const struct queue_entry *)batch.items[i].record)->kind ==
			ENTRY_SHED_SAMPLE;
	const uint64_t dropped = drain_take_dropped(drain);
	ck_assert(shed > 0 && dropped > 0);
	ck_assert_uint_eq(decode(&batch.items[0]).user.stack_size, STACK_ROOM);
	ck_assert_uint_eq(decode(&batch.items[batch.count - 1]).user.stack_size, 0);
	ck_assert_uint_eq(batch.count + dropped, produced);
	stop();
}
