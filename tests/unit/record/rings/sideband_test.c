#include "record/rings/sideband.h"

#include "record/events/features.h"
#include "tests/unit/record/rig.h"
#include "tests/unit/unit.h"

static const struct perf_layout layout = { .sample_type = PROBE_ORIGIN_FIELDS,
					   .sample_id_all = true };

static struct ring rings[2];
static u64_vec announced;

static bool produce_fork(struct ring *ring, uint64_t time_ns)
{
	const uint64_t record[] = { PERF_RECORD_FORK | UINT64_C(56) << 48, 0, 0, 0, 0, time_ns, 1 };
	return rig_produce(ring, record, sizeof(record));
}

static bool announce(void *context, const struct perf_sideband *record)
{
	vec_push(&announced, (uint64_t)record->origin.time_ns);
	return true;
}

static struct queue_batch collect(void)
{
	static struct queue *queue;
	queue = queue_create(QUEUE_BUDGET);
	struct sideband *sideband;
	assert_ok(sideband_create(&(struct sideband_options){ rings, 2, &layout, announce },
				  &sideband));
	AUTO_BUFFER struct buffer collected = { 0 };
	const uint64_t complete_ns = sideband_collect(sideband, &collected);
	sideband_enqueue(queue_add_lane(queue), &collected, complete_ns);
	sideband_destroy(sideband);
	return queue_take(queue);
}

static void make_rings(void)
{
	for (uint32_t cpu = 0; cpu < 2; cpu++)
		rings[cpu] = rig_make_ring(cpu, -1, 32768);
}

TEST(the_broker_sees_the_records_of_all_rings_in_time_order)
{
	make_rings();
	for (uint64_t time_ns = 1; time_ns <= 20; time_ns++)
		ck_assert(produce_fork(&rings[time_ns % 3 == 0], time_ns));
	ck_assert_uint_eq(collect().count, 20);
	ck_assert_uint_eq(announced.len, 20);
	for (size_t i = 0; i < announced.len; i++)
		ck_assert_uint_eq(announced.data[i], i + 1);
}

TEST(a_full_sideband_ring_marks_a_gap_before_the_kernel_reports_one)
{
	make_rings();
	uint64_t time_ns = 1;
	while (produce_fork(&rings[1], time_ns))
		time_ns++;
	const struct queue_batch batch = collect();
	ck_assert_uint_eq(batch.count, time_ns);
	const struct order_item *last = &batch.items[batch.count - 1];
	ck_assert_uint_eq(((const struct queue_entry *)last->record)->kind, ENTRY_SIDEBAND_GAP);
	ck_assert_uint_eq(last->time_ns, time_ns - 1);
}
