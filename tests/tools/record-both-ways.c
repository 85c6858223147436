/*
 * Gives the same samples to two recorders: live.krec is unwound as they arrive, and the file that
 * the options name keeps raw stacks. record-both-ways --call-graph dwarf [OPTIONS] COMMAND...
 */
#include "libcommon/base/file.h"
#include "record/sandbox/confine.h"
#include "record/sandbox/requests.h"
#include "record/session.h"

#include <fcntl.h>
#include <unistd.h>

/* In place of krec's, since the broker would not open a second file. */
struct error *confine(u32_vec *kept)
{
	return NULL;
}

static void check(struct error *error)
{
	if (error) {
		fprintf(stderr, "record-both-ways: %s\n", error->message);
		exit(1);
	}
}

static int write_live(void *target, const void *bytes, size_t size)
{
	return file_write_all(*(int *)target, bytes, size);
}

/* False once COMMAND has ended. */
static bool process_queue(struct worker *worker, struct recorder *second)
{
	usleep(20000);
	const uint32_t flags = request_step(&(struct run_status){ 0 }, worker->sideband_lane);
	drain_now(worker->drain);
	if (worker->watch)
		kernel_watch_sync(worker->watch);
	const struct queue_batch batch = queue_take(worker->queue);
	for (size_t i = 0; i < batch.count; i++) {
		const struct queue_batch one = { batch.items + i, 1, batch.items[i].time_ns,
						 batch.queue };
		/* Whoever processes one of these frees it. */
		if (((const struct queue_entry *)one.items->record)->kind == ENTRY_KERNEL_CHANGE)
			continue;
		recorder_process(&worker->recorder, &one);
		recorder_process(second, &one);
	}
	return !(flags & STEP_IS_LAST);
}

static int work(const struct worker_input *input)
{
	static struct worker worker;
	check(worker_start(&worker, input));
	struct settings live = *input->settings;
	live.sampling.call_graph = CALL_GRAPH_LIVE;
	struct stream_table table = input->sampler->table;
	table.streams.data = xmemdup(table.streams.data, table.streams.len * sizeof(struct stream));
	vec_for_each(stream, &table.streams)
		stream->method.user_frames = USER_FRAMES_UNWOUND;
	static struct recorder recorder;
	struct sink_context context = worker.sink_context;
	context.objects = &recorder.objects;
	context.kernel = &recorder.kernel;
	context.settings = &live;
	struct destination destination = { &context };
	recorder_init(&recorder,
		      &(struct recorder_input){ &live, &table, input->specs, input->notes,
						&destination, input->has_kcore });
	recorder_read_state(&recorder);
	int fd = open("live.krec", O_WRONLY | O_CREAT | O_TRUNC, 0600);
	struct file_sink *file = file_sink_create(&context, write_live, &fd);
	destination.sink = file_sink_input(file);
	file_sink_set_start(file, worker.destination.start_ns);

	while (process_queue(&worker, &recorder))
		continue;
	process_queue(&worker, &recorder);
	const uint64_t end_ns = machine_now_ns();
	struct recording recording;
	check(file_sink_finish(file, end_ns)
		      ?: destination_finish(&worker.destination, end_ns, &recording));
	return 0;
}

int main(int argc, char **argv)
{
	struct settings settings;
	check(settings_parse(&settings, argc, argv));
	return session_run(&settings, work);
}
