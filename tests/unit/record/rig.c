#include "tests/unit/record/rig.h"

#include "libcommon/base/file.h"
#include "record/sandbox/client.h"
#include "record/sandbox/requests.h"

#include <sys/socket.h>

void rig_require(struct error *error)
{
	if (error) {
		fprintf(stderr, "%s\n", error->message);
		abort();
	}
}

struct ring rig_make_ring(uint32_t cpu, int fd, size_t size)
{
	return (struct ring){ .fd = fd,
			      .cpu = cpu,
			      .control = xcalloc(1, sizeof(struct perf_event_mmap_page)),
			      .data = xcalloc(1, size),
			      .size = size };
}

bool rig_produce(struct ring *ring, const void *record, size_t size)
{
	const uint64_t head = ring->control->data_head;
	if (head + size - __atomic_load_n(&ring->control->data_tail, __ATOMIC_ACQUIRE) > ring->size)
		return false;
	for (size_t i = 0; i < size; i += 8)
		memcpy((uint8_t *)ring->data + (head + i) % ring->size, (const uint8_t *)record + i,
		       8);
	__atomic_store_n(&ring->control->data_head, head + size, __ATOMIC_RELEASE);
	return true;
}

static void free_rings(ring_vec *rings)
{
	vec_for_each(ring, rings) {
		free(ring->control);
		free((void *)ring->data);
	}
	vec_deinit(rings);
}

static void make_sampler(struct rig *rig)
{
	struct stream_table *table = &rig->sampler.table;
	rig->sampler.specs = &rig->specs;
	if (!rig->features.max_rate_hz)
		rig->features = (struct perf_features){ .cpu_wide = true,
							.cgroup = true,
							.build_id = true,
							.max_rate_hz = 1000,
							.max_chain = 6 };
	*table = (struct stream_table){
		.features = &rig->features,
		.target = &rig->target,
		.sizing = { .rate_hz = 999,
			    .stack_size = settings_copies_stacks(&rig->settings.sampling)
						  ? rig->stack_size
						  : 0 },
		.modules = { NO_ID, NO_ID, NO_ID, NO_ID },
		.sched = { { 1, { RIG_RAW_PID } },
			   { 2, { RIG_RAW_PID, RIG_RAW_STATE, RIG_RAW_NEXT } },
			   { 3, { RIG_RAW_PID } } },
		.sideband_layout = streams_sideband_layout(&rig->features),
	};
	rig_require(
		event_spec_parse(&(struct event_dirs){ "/nonexistent" }, rig->events, &rig->specs));
	streams_make(&(struct streams_input){ &rig->settings.sampling, &rig->specs, &rig->features,
					      &table->sizing, &table->modules,
					      .sched = &table->sched },
		     &table->streams);
	for (uint32_t i = 0; i < table->streams.len; i++)
		if (table->streams.data[i].role < STREAM_SIDEBAND)
			hashmap_put(&table->stream_by_id, i, i);
	rig->cpu_count = rig->cpu_count ?: RIG_CPUS;
	for (uint32_t cpu = 0; cpu < rig->cpu_count; cpu++) {
		vec_push(&rig->sampler.sample_rings, rig_make_ring(cpu, -1, rig->ring_size));
		vec_push(&rig->sampler.sideband_rings, rig_make_ring(cpu, -1, rig->ring_size));
	}
}

static void serve(void *context)
{
	struct rig *rig = context;
	struct broker_result result;
	rig->broker_error = broker_serve(
		&(struct broker_input){ &rig->settings, &rig->sampler, &rig->workload,
					&rig->outputs, .socket = rig->sockets[0], .log_fd = -1 },
		&result);
	shutdown(rig->sockets[0], SHUT_RDWR);
}

void rig_start_broker(struct rig *rig)
{
	static char *argv[] = { "krec", NULL };
	rig->settings.argv = argv;
	rig->settings.quiet = true;
	make_sampler(rig);
	if (channel_open(rig->sockets))
		abort();
	rig_require(outputs_init(&rig->outputs, &rig->settings)
			    ?: thread_start(&rig->broker, "broker", serve, rig));
	client_use_channel(rig->sockets[1]);
}

struct error *rig_stop_broker(struct rig *rig)
{
	client_use_channel(-1);
	file_close(&rig->sockets[1]);
	thread_join(&rig->broker);
	file_close(&rig->sockets[0]);
	outputs_deinit(&rig->outputs);
	free_rings(&rig->sampler.sample_rings);
	free_rings(&rig->sampler.sideband_rings);
	hashmap_deinit(&rig->sampler.table.stream_by_id);
	sampler_deinit(&rig->sampler);
	target_deinit(&rig->target);
	event_specs_deinit(&rig->specs);
	notes_deinit(&rig->notes);
	return rig->broker_error;
}

void rig_start(struct rig *rig)
{
	rig_start_broker(rig);
	struct stream_table *table = &rig->sampler.table;
	rig->queue = queue_create(queue_budget_for(rig->cpu_count));
	rig->lane = queue_add_lane(rig->queue);
	AUTO_VEC stream_id_vec ids = { 0 };
	rig_require(drain_create(&(struct drain_options){ rig->sampler.sample_rings.data,
							  rig->cpu_count, table, rig->queue },
				 &rig->drain)
			    ?: request_connect(&ids));
	recorder_init(&rig->recorder,
		      &(struct recorder_input){ &rig->settings, table, &rig->specs, &rig->notes,
						&rig->destination,
						.unwind_threads = rig->unwind_threads });
	/* Else it would read this machine's processes. */
	if (rig->target.command_pid)
		recorder_read_state(&rig->recorder);
	rig->context = (struct sink_context){ &rig->recorder.objects, &rig->recorder.kernel,
					      &rig->settings, &rig->recorder.fields, &rig->notes };
	sink_context_describe(&rig->context, &(fact_list){ 0 }, table, &rig->specs);
	rig_require(destination_init(&rig->destination, &rig->context) ?: request_start(&(uint64_t){ 0 }) ?: destination_start(&rig->destination, RIG_START_NS));
	recorder_start(&rig->recorder, RIG_START_NS);
}

/* The test's clock is not the machine's, but records pass through the queue by the latter. */
static void process_queue(struct rig *rig, uint64_t now_ns)
{
	struct queue_batch batch = queue_take(rig->queue);
	batch.complete_ns = now_ns;
	recorder_process(&rig->recorder, &batch);
	recorder_tidy(&rig->recorder, now_ns);
	destination_flush(&rig->destination);
}

void rig_process(struct rig *rig, uint64_t now_ns)
{
	request_step(&(struct run_status){ 0 }, rig->lane);
	drain_now(rig->drain);
	process_queue(rig, now_ns);
}

struct recording rig_dump(struct rig *rig, uint64_t end_ns)
{
	struct recording recording;
	outputs_allow_dump(&rig->outputs);
	recorder_settle(&rig->recorder, end_ns);
	rig_require(destination_dump(&rig->destination, end_ns, &recording));
	return recording;
}

struct recording rig_stop(struct rig *rig, uint64_t end_ns)
{
	struct recording recording;
	request_stop(rig->lane);
	drain_finish(rig->drain);
	process_queue(rig, end_ns);
	recorder_finish(&rig->recorder, end_ns, request_losses());
	rig_require(destination_finish(&rig->destination, end_ns, &recording));
	drain_destroy(rig->drain);
	destination_deinit(&rig->destination);
	recorder_deinit(&rig->recorder);
	queue_destroy(rig->queue);
	sink_context_deinit(&rig->context);
	rig_require(rig_stop_broker(rig));
	return recording;
}
