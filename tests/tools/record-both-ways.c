/*
 * Gives the same samples to two recorders: live.krec is unwound as they arrive, and the file that
 * the options name keeps raw stacks. record-both-ways --call-graph dwarf [OPTIONS] COMMAND...
 */
#include "record/session.h"

#include <unistd.h>

static void check(struct error *error)
{
	if (error) {
		fprintf(stderr, "record-both-ways: %s\n", error->message);
		exit(1);
	}
}

static void process_queue(struct session *session, struct recorder *second)
{
	usleep(20000);
	drain_now(session->drain);
	if (session->watch)
		watch_sync(session->watch);
	const struct queue_batch batch = queue_take(session->queue);
	for (size_t i = 0; i < batch.count; i++) {
		const struct queue_batch one = { batch.items + i, 1, batch.items[i].time_ns,
						 batch.queue };
		/* Whoever processes one of these frees it. */
		if (queue_entry_record(one.items->record)->type == RECORD_KERNEL_CHANGE)
			continue;
		recorder_process(&session->recorder, &one);
		recorder_process(second, &one);
	}
}

static void finish(struct destination *destination, uint64_t end_ns)
{
	struct recording recording;
	check(destination_finish(destination, end_ns, &recording));
	free(recording.path);
}

int main(int argc, char **argv)
{
	struct settings raw;
	struct session session;
	check(settings_parse(&raw, argc, argv));
	check(session_start(&session, &raw));

	struct settings live = raw;
	live.sampling.call_graph = CALL_GRAPH_LIVE;
	live.output = "live.krec";
	struct recorder recorder;
	struct destination destination;
	struct sink_context context = session.sink_context;
	context.objects = &recorder.objects;
	context.kernel = &recorder.kernel;
	context.settings = &live;
	check(destination_init(&destination, &context));
	recorder_init(&recorder,
		      &(struct recorder_input){ &live, &session.sampler, session.pins,
						&session.notes, &destination, &session.specs });
	recorder_read_state(&recorder);
	check(destination_prepare(&destination));
	check(destination_start(&destination, session.destination.start_ns));

	while (!workload_reap(&session.workload))
		process_queue(&session, &recorder);
	process_queue(&session, &recorder);
	const uint64_t end_ns = machine_now_ns();
	finish(&destination, end_ns);
	finish(&session.destination, end_ns);
	destination_deinit(&destination);
	recorder_deinit(&recorder);
	session_deinit(&session);
	settings_deinit(&raw);
	return 0;
}
