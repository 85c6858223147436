/*
 * krec from its rings to its file. The first byte picks the options, and the rest is a script of
 * records (perf_script.h). Every file must open whole, with the samples that krec counted.
 */
#include "record/recorder.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/perf_script.h"
#include "tests/fuzz/reopen.h"

#include <unistd.h>

enum {
	CPUS = 2,
	/* Small enough to wrap and to fill. */
	RING_SIZE = 8192,
	START_NS = 1000,
};

struct rig {
	struct settings settings;
	struct notes notes;
	struct perf_features features;
	struct target target;
	event_spec_vec specs;
	struct sampler sampler;
	struct cpu_rings rings[CPUS];
	struct queue *queue;
	struct pins *pins;
	struct drain *drain;
	struct recorder recorder;
	struct sink_context context;
	struct destination destination;
};

static void require(struct error *error)
{
	if (error) {
		fprintf(stderr, "%s\n", error->message);
		abort();
	}
}

static void choose_options(struct rig *rig, uint8_t choice, const char *path)
{
	rig->settings = (struct settings){
		.sampling = { .call_graph = choice % 4, .off_cpu = choice & 4 && choice % 4 },
		.target = { .all_cpus = (choice & 24) == 24, .tree = (choice & 24) == 8 },
		.capture = { .code_budget = MIB, .embed = choice & 128 ? EMBED_NONE : EMBED_CODE },
		.last_ns = choice & 64 ? 2 * NS_PER_S : 0,
		.output = path,
	};
	rig->features = (struct perf_features){ .cpu_wide = true,
						.cgroup = true,
						.build_id = true,
						.max_rate_hz = 1000,
						.max_chain = 6 };
	rig->target = (struct target){ .cpu_wide = choice & 8,
				       .filtered = rig->settings.target.tree,
				       .command_pid =
					       rig->settings.target.all_cpus ? 0 : SCRIPT_FIRST_PID,
				       .cgroup_fd = -1 };
}

/* A stream's ID is its index. */
static void make_sampler(struct rig *rig)
{
	struct sampler *sampler = &rig->sampler;
	*sampler = (struct sampler){
		.features = &rig->features,
		.target = &rig->target,
		.sizing = { .rate_hz = 999,
			    .stack_size =
				    settings_copies_stacks(&rig->settings.sampling) ? 128 : 0 }
	};
	require(event_spec_parse(&(struct event_dirs){ scratch_folder() }, "cpu-clock",
				 &rig->specs));
	const struct streams_input input = { &rig->settings.sampling, &rig->specs, &rig->features,
					     &sampler->sizing, &sampler->modules };
	streams_make(&input, &sampler->streams);
	sampler->layout = streams_layout(&input);
	for (uint32_t i = 0; i < sampler->streams.len; i++)
		if (sampler->streams.data[i].role <= STREAM_SLEEPS)
			hashmap_put(&sampler->stream_by_id, i, i);
	vec_push(&rig->context.events, (struct record_event){ "cpu-clock", UNIT_CPU_NS, 999 });
	if (rig->settings.sampling.off_cpu)
		vec_push(&rig->context.events,
			 (struct record_event){ "off-cpu", UNIT_OFF_CPU_NS, 0, 1 });
}

static struct ring make_ring(uint32_t cpu)
{
	return (struct ring){ -1, cpu, xcalloc(1, sizeof(struct perf_event_mmap_page)),
			      xcalloc(1, RING_SIZE), RING_SIZE };
}

static void start(struct rig *rig)
{
	rig->context = (struct sink_context){ &rig->recorder.objects, &rig->recorder.kernel,
					      &rig->settings, &rig->notes };
	make_sampler(rig);
	for (uint32_t cpu = 0; cpu < CPUS; cpu++)
		rig->rings[cpu] = (struct cpu_rings){ make_ring(cpu), make_ring(cpu) };
	rig->queue = queue_create(QUEUE_BUDGET);
	require(destination_init(&rig->destination, &rig->context) ?: pins_create(&rig->pins));
	recorder_init(&rig->recorder,
		      &(struct recorder_input){ &rig->settings, &rig->sampler, rig->pins,
						&rig->notes, &rig->destination, &rig->specs });
	require(drain_create(
		&(struct drain_options){ rig->rings, CPUS, &rig->sampler.layout, rig->queue },
		&rig->drain));
	/* Else it would read this machine's processes. */
	if (rig->target.command_pid)
		recorder_read_state(&rig->recorder);
	require(destination_prepare(&rig->destination)
			?: destination_start(&rig->destination, START_NS));
	recorder_start(&rig->recorder, START_NS);
}

/* As the kernel does. A record that does not fit is lost. */
static void produce(struct ring *ring, const struct buffer *record)
{
	const uint64_t head = ring->control->data_head;
	if (head + record->len - ring->control->data_tail > RING_SIZE)
		return;
	for (size_t i = 0; i < record->len; i += 8)
		memcpy((uint8_t *)ring->data + (head + i) % RING_SIZE, record->data + i, 8);
	ring->control->data_head = head + record->len;
}

/* The script's clock is not the machine's, so records pass through the queue by the latter. */
static void process(struct rig *rig, uint64_t now_ns)
{
	struct queue_batch batch = queue_take(rig->queue);
	batch.complete_ns = now_ns;
	recorder_process(&rig->recorder, &batch);
	recorder_tidy(&rig->recorder, now_ns);
	destination_flush(&rig->destination);
}

static void check_file(const struct rig *rig, struct recording *recording)
{
	const struct reopened found = reopen_recording(recording->path);
	if (found.samples != recording->totals.samples ||
	    (rig->target.filtered && found.highest_pid >= SCRIPT_FIRST_STRANGER))
		abort();
	unlink(recording->path);
	free(recording->path);
}

static void stop(struct rig *rig, uint64_t end_ns)
{
	drain_finish(rig->drain);
	process(rig, end_ns);
	recorder_settle(&rig->recorder, end_ns, true);
	struct recording recording;
	require(destination_finish(&rig->destination, end_ns, &recording));
	check_file(rig, &recording);
	drain_destroy(rig->drain);
	sampler_deinit(&rig->sampler);
	destination_deinit(&rig->destination);
	recorder_deinit(&rig->recorder);
	pins_destroy(rig->pins);
	queue_destroy(rig->queue);
	for (uint32_t cpu = 0; cpu < CPUS; cpu++) {
		free(rig->rings[cpu].samples.control);
		free(rig->rings[cpu].sideband.control);
		free((void *)rig->rings[cpu].samples.data);
		free((void *)rig->rings[cpu].sideband.data);
	}
	vec_deinit(&rig->context.events);
	event_specs_deinit(&rig->specs);
	notes_deinit(&rig->notes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *path = xasprintf("%s/run.krec", scratch_folder());
	scratch_write("jit-1.dump", "", 0);
	struct rig rig = { 0 };
	struct script script = { cursor_make(data, size), &rig.sampler.layout, START_NS };
	choose_options(&rig, cursor_u8(&script.in), path);
	start(&rig);
	while (cursor_left(&script.in)) {
		const uint8_t step = script_step(&script);
		struct cpu_rings *rings = &rig.rings[script.in.pos % CPUS];
		produce(script.is_sideband ? &rings->sideband : &rings->samples, &script.record);
		if (step == STEP_PROCESS || step == STEP_DUMP) {
			drain_now(rig.drain);
			process(&rig, script.time_ns);
		}
		if (step == STEP_DUMP && rig.destination.flight) {
			struct recording recording;
			recorder_settle(&rig.recorder, script.time_ns, false);
			require(destination_dump(&rig.destination, script.time_ns, &recording));
			check_file(&rig, &recording);
		}
	}
	stop(&rig, script.time_ns);
	buffer_deinit(&script.record);
	return 0;
}
