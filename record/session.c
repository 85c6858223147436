#include "record/session.h"

#include "libcommon/base/clock.h"
#include "record/events/choice.h"
#include "record/fact_list.h"
#include "record/signals.h"
#include "record/thread.h"

#include <poll.h>
#include <sys/resource.h>

#define FLUSH_INTERVAL_NS (500 * NS_PER_MS)

enum {
	STEP_MS = 100,
	/* The rate of context switches can jump a thousandfold, and the rings must hold out. */
	OFF_CPU_STEP_MS = 20,
};

static void raise_limit(unsigned resource)
{
	struct rlimit limit;
	if (!getrlimit(resource, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(resource, &limit);
	}
}

static void pin_mapped_file(void *context, const struct perf_sideband *record)
{
	pins_request(context, pins_key(&record->mmap, record->origin.time_ns), &record->mmap);
}

static struct error *open_events(struct session *session)
{
	const struct settings *settings = session->settings;
	struct error *error = probe_features(&session->features);
	error = error
			?: target_init(&session->target, &settings->target, &session->features,
				       session->workload.pid);
	if (error)
		return error;
	tracefs_init(&session->tracefs);
	const struct event_sources sources = { PMU_DIR, session->tracefs.dir, "/proc/kallsyms" };
	error = event_choice_make(&(struct choice_input){ settings, &sources, &session->features,
							  &session->target, &session->notes },
				  &session->specs);
	return error
		       ?: sampler_init(
				  &session->sampler,
				  &(struct sampler_input){ settings, &session->specs,
							   &session->features, &session->target,
							   session->tracefs.dir, &session->notes });
}

static struct error *start_threads(struct session *session)
{
	struct sampler *sampler = &session->sampler;
	session->queue = queue_create(QUEUE_BUDGET);
	struct error *error = pins_create(&session->pins);
	if (error)
		return error;
	recorder_init(&session->recorder,
		      &(struct recorder_input){ session->settings, sampler, session->pins,
						&session->notes, &session->destination,
						&session->specs });
	error = drain_create(&(struct drain_options){ sampler->rings.data, sampler->rings.len,
						      &sampler->layout, session->queue,
						      pin_mapped_file, session->pins },
			     &session->drain);
	if (error || !session->features.kernel_samples)
		return error;
	return watch_create(&(struct watch_options){ sampler->kernel_rings.data,
						     sampler->kernel_rings.len, sampler->modules,
						     session->recorder.kernel.kcore,
						     session->queue },
			    &session->watch);
}

/* As a shell would take it back. */
static void put_command_line(struct buffer *out, char **argv)
{
	for (char **word = argv; *word; word++) {
		const bool is_plain = **word && !strpbrk(*word, " \t\n'\"\\$`&|;<>()*?[]{}#~!");
		buffer_printf(out, "%s%s", word == argv ? "" : " ", is_plain ? "" : "'");
		for (const char *at = *word; *at; at++)
			buffer_printf(out, *at == '\'' ? "'\\'%c" : "%c", *at);
		buffer_put_text(out, is_plain ? "" : "'");
	}
}

static void describe_run(struct session *session)
{
	const struct settings *settings = session->settings;
	struct sink_context *context = &session->sink_context;
	AUTO_BUFFER struct buffer command_line = { 0 };
	put_command_line(&command_line, settings->argv);
	fact_list_add_machine(&context->facts);
	fact_list_add(&context->facts, FACT_COMMAND_LINE, "%s", buffer_text(&command_line));
	fact_list_add(&context->facts, FACT_TARGET, "%s", settings_target_name(&settings->target));
	fact_list_add(&context->facts, FACT_CALL_GRAPH, "%s",
		      settings_call_graph_name(settings->sampling.call_graph));
	if (session->sampler.plan.stack_size)
		fact_list_add(&context->facts, FACT_STACK_SIZE, "%u",
			      session->sampler.plan.stack_size);
	fact_list_add(&context->facts, FACT_KCORE, "%s",
		      settings_kcore_name(settings->capture.kcore));
	fact_list_add(&context->facts, FACT_EMBED, "%s",
		      settings_embed_name(settings->capture.embed));
	vec_for_each(source, &session->sampler.sources) {
		const uint64_t rate = source->attr.sample_period;
		/* An event has a source for each of its PMUs. */
		if (source->role == SOURCE_SAMPLES && source->event == context->events.len)
			vec_push(&context->events,
				 (struct record_event){ source->name,
							session->specs.data[source->event].unit,
							source->attr.freq ? rate : 0,
							source->attr.freq ? 0 : rate });
		else if (source->role == SOURCE_SWITCHES)
			vec_push(&context->events,
				 (struct record_event){ source->name, UNIT_OFF_CPU_NS, 0, 1 });
	}
}

struct error *session_start(struct session *session, const struct settings *settings)
{
	*session = (struct session){ .settings = settings,
				     .tracefs.mount_fd = -1,
				     .target.cgroup_fd = -1 };
	session->sink_context = (struct sink_context){ .objects = &session->recorder.objects,
						       .kernel = &session->recorder.kernel,
						       .settings = settings,
						       .notes = &session->notes };
	struct error *error = settings->command
				      ? workload_init(&session->workload, settings->command,
						      output_file_is_stdout(settings->output))
				      : NULL;
	raise_limit(RLIMIT_NOFILE);
	raise_limit(RLIMIT_MEMLOCK);
	error = error ?: destination_init(&session->destination, &session->sink_context);
	error = error ?: signals_install();
	error = error ?: open_events(session);
	error = error ?: start_threads(session);
	if (error)
		return error;
	/* Changes first and the state after them, so that nothing falls between the two. */
	sampler_start_sideband(&session->sampler);
	recorder_read_state(&session->recorder);
	describe_run(session);
	error = destination_prepare(&session->destination);
	if (error)
		return error;
	/* On a crowded machine, a fair share of a CPU is too little to unwind for all of them. */
	thread_raise_priority();
	const uint64_t start_ns = session->flushed_ns = machine_now_ns();
	sampler_start(&session->sampler);
	error = settings->command ? workload_start(&session->workload) : NULL;
	error = error ?: destination_start(&session->destination, start_ns);
	if (error)
		return error;
	if (settings->duration_ns)
		session->recorder.end_ns = start_ns + settings->duration_ns;
	recorder_start(&session->recorder, start_ns);
	return NULL;
}

static void process_queue(struct session *session)
{
	const struct queue_batch batch = queue_take(session->queue);
	recorder_process(&session->recorder, &batch);
	session->processed_ns = MIN(batch.complete_ns, session->recorder.end_ns);
	recorder_note_dropped(&session->recorder, session->processed_ns,
			      drain_take_dropped(session->drain));
}

static void wait_for_work(const struct session *session)
{
	const uint64_t now_ns = machine_now_ns();
	uint64_t wake_ns = now_ns + (session->recorder.off_cpu || session->dump_ns ? OFF_CPU_STEP_MS
										   : STEP_MS) *
					    NS_PER_MS;
	wake_ns = MIN(wake_ns,
		      MIN(session->recorder.end_ns, session->flushed_ns + FLUSH_INTERVAL_NS));
	struct pollfd fds[] = { { signals_fd(), POLLIN, 0 },
				{ queue_fd(session->queue), POLLIN, 0 } };
	const struct timespec timeout = clock_from_ns(wake_ns - MIN(wake_ns, now_ns));
	ppoll(fds, ARRAY_SIZE(fds), &timeout, NULL);
}

enum session_state session_step(struct session *session)
{
	const struct target_settings *target = &session->settings->target;
	wait_for_work(session);
	const bool command_has_ended = workload_reap(&session->workload);
	/* After the reaping: Ctrl-C reaches krec no later than COMMAND. */
	const struct signals signals = signals_take();
	const uint64_t now_ns = machine_now_ns();
	session->command_ended_it = command_has_ended && !signals.stop;
	if (command_has_ended || signals.stop || now_ns >= session->recorder.end_ns ||
	    (settings_attaches(target) && !target_is_alive(target)))
		return SESSION_OVER;
	if (signals.dump && session->destination.flight && !session->dump_ns) {
		account_read(&session->recorder.account);
		session->dump_ns = machine_now_ns();
	}
	account_tick(&session->recorder.account, now_ns);

	drain_now(session->drain);
	if (session->watch)
		watch_sync(session->watch);
	process_queue(session);
	if (now_ns >= session->flushed_ns + FLUSH_INTERVAL_NS) {
		session->flushed_ns = now_ns;
		recorder_tidy(&session->recorder, session->processed_ns);
		destination_flush(&session->destination);
		/* Until now, what ran on that CPU went unrecorded. */
		if (sampler_follow_cpus(&session->sampler) && session->target.cpu_wide)
			recorder_note_gap(&session->recorder, session->processed_ns);
	}
	if (session->destination.error || session->destination.is_full)
		return SESSION_OVER;
	return session->dump_ns && session->processed_ns >= session->dump_ns ? SESSION_WANTS_DUMP
									     : SESSION_RUNNING;
}

struct error *session_dump(struct session *session, struct recording *ret)
{
	session->dump_ns = 0;
	recorder_settle(&session->recorder, session->processed_ns, false);
	return destination_dump(&session->destination, session->processed_ns, ret);
}

struct error *session_stop(struct session *session, struct recording *ret)
{
	/* First, so that it holds no time that the events were off for. */
	account_read(&session->recorder.account);
	sampler_stop(&session->sampler);
	const uint64_t now_ns = machine_now_ns();
	const uint64_t end_ns = session->recorder.end_ns = MIN(session->recorder.end_ns, now_ns);
	workload_terminate(&session->workload);
	drain_finish(session->drain);
	if (session->watch)
		watch_finish(session->watch);
	process_queue(session);
	recorder_settle(&session->recorder, end_ns, true);
	if (session->destination.is_full)
		notes_add(&session->notes, NOTE_BUDGET, NO_ID, "raise it for a longer recording",
			  "the recording stopped at --max-size");
	return destination_finish(&session->destination, end_ns, ret);
}

void session_deinit(struct session *session)
{
	if (!session->settings)
		return;
	drain_destroy(session->drain);
	watch_destroy(session->watch);
	sampler_deinit(&session->sampler);
	destination_deinit(&session->destination);
	recorder_deinit(&session->recorder);
	pins_destroy(session->pins);
	queue_destroy(session->queue);
	fact_list_deinit(&session->sink_context.facts);
	vec_deinit(&session->sink_context.events);
	target_deinit(&session->target);
	event_specs_deinit(&session->specs);
	tracefs_deinit(&session->tracefs);
	notes_deinit(&session->notes);
	workload_deinit(&session->workload);
}
