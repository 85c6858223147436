#include "record/broker/broker.h"

#include "libcommon/base/text.h"
#include "record/broker/console.h"
#include "record/broker/jit_grants.h"
#include "record/broker/sampler_bpf.h"
#include "record/broker/side_channels.h"
#include "record/host/machine.h"
#include "record/host/signals.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>

/* Bits, for the table of requests. */
enum phase {
	PHASE_NEW = 1,
	PHASE_CONNECTED = 2,
	PHASE_SAMPLING = 4,
	PHASE_STOPPED = 8,
	ANY_PHASE = 15
};

struct broker {
	struct broker_input input;
	struct grants grants;
	struct side_channels *channels;
	struct console console;
	struct thread_news news;
	enum phase phase;
	uint64_t start_ns;
	bool command_ended_it;
	_Atomic bool has_new_interpreter;
};

static int open_channel(struct broker *broker, const struct message *request, struct message *reply)
{
	(void)request;
	return side_channels_open(broker->channels, reply);
}

static int ping(struct broker *broker, const struct message *request, struct message *reply)
{
	return side_channels_ping(broker->channels, request, reply);
}

static void put_new_ids(struct sampler *sampler, struct message *reply)
{
	buffer_put(&reply->payload, sampler->new_ids.data,
		   sampler->new_ids.len * sizeof(*sampler->new_ids.data));
	sampler->new_ids.len = 0;
}

static int connect_events(struct broker *broker, const struct message *request,
			  struct message *reply)
{
	(void)request;
	struct error *error = sampler_connect(broker->input.sampler);
	broker->phase = error ? PHASE_STOPPED : PHASE_CONNECTED;
	put_new_ids(broker->input.sampler, reply);
	return message_put_error(reply, error);
}

static int start(struct broker *broker, const struct message *request, struct message *reply)
{
	(void)request;
	broker->phase = PHASE_SAMPLING;
	reply->value = broker->start_ns = machine_now_ns();
	sampler_start(broker->input.sampler);
	return message_put_error(reply, broker->input.settings->command
						? workload_start(broker->input.workload)
						: NULL);
}

static int step(struct broker *broker, const struct message *request, struct message *reply)
{
	struct run_status status;
	if (!message_read(request, &status, sizeof(status)))
		return EINVAL;
	console_show_status(&broker->console, machine_now_ns() - broker->start_ns, &status);
	const struct target_settings *target = &broker->input.settings->target;
	const bool command_has_ended = workload_reap(broker->input.workload);
	/* After the reaping: Ctrl-C reaches krec no later than COMMAND. */
	const struct signals signals = signals_take();
	broker->command_ended_it |= command_has_ended && !signals.stop;
	if (command_has_ended || signals.stop ||
	    (settings_attaches(target) && !target_is_alive(target)))
		reply->id |= STEP_IS_LAST;
	if (signals.dump) {
		reply->id |= STEP_WANTS_DUMP;
		outputs_allow_dump(broker->input.outputs);
	}
	if (broker->input.sampler->new_ids.len)
		reply->id |= STEP_HAS_NEW_IDS;
	if (atomic_exchange(&broker->has_new_interpreter, false))
		reply->id |= STEP_IS_URGENT;
	reply->value = sideband_collect(broker->grants.sideband, &reply->payload);
	return 0;
}

static int follow_cpus(struct broker *broker, const struct message *request, struct message *reply)
{
	(void)request;
	reply->id = sampler_follow_cpus(broker->input.sampler);
	put_new_ids(broker->input.sampler, reply);
	return 0;
}

static int set_ration(struct broker *broker, const struct message *request, struct message *reply)
{
	(void)reply;
	if (request->id >= RATION_COUNT)
		return EINVAL;
	sampler_set_ration(broker->input.sampler, (enum ration)request->id, request->value);
	return 0;
}

static u32_vec read_numbers(const struct message *request)
{
	u32_vec numbers = { 0 };
	for (struct cursor in = cursor_make(request->payload.data, request->payload.len);
	     cursor_left(&in) >= sizeof(uint32_t);)
		vec_push(&numbers, cursor_u32(&in));
	return numbers;
}

/* Any thread will do: whole CPUs, which these replace, show the worker more. */
static int move_stacks(struct broker *broker, const struct message *request, struct message *reply)
{
	(void)reply;
	AUTO_VEC u32_vec tids = read_numbers(request);
	return sampler_move_stacks(broker->input.sampler, &tids) ? 0 : EINVAL;
}

static int load_bpf(struct broker *broker, const struct message *request, struct message *reply)
{
	(void)request;
	struct sampler *sampler = broker->input.sampler;
	if (!(broker->input.settings->capture.runtimes & RUNTIME_PYTHON))
		return EACCES;
	struct error *error = sampler_bpf_load(sampler, broker->input.settings);
	if (error)
		return message_put_error(reply, error);
	sampler_bpf_update(sampler);
	put_new_ids(sampler, reply);
	return 0;
}

static int attach_bpf(struct broker *broker, const struct message *request, struct message *reply)
{
	struct sampler *sampler = broker->input.sampler;
	AUTO_VEC u32_vec numbers = read_numbers(request);
	if (request->id >= BPF_PLACE_COUNT || !sampler->bpf)
		return EINVAL;
	sideband_catch_up(broker->grants.sideband);
	vec_for_each(tid, &numbers)
		if (request->id == BPF_ON_TWINS &&
		    (!*tid || *tid > INT32_MAX || !members_lists(broker->grants.members, *tid)))
			return EACCES;
	vec_sort(&numbers, vec_compare_u32);
	reply->id = sampler_bpf_place(sampler, (enum bpf_place)request->id, &numbers);
	put_new_ids(sampler, reply);
	return 0;
}

static int read_event(struct broker *broker, const struct message *request, struct message *reply)
{
	const struct event_totals totals = sampler_read_event(broker->input.sampler, request->id);
	buffer_put(&reply->payload, &totals, sizeof(totals));
	return 0;
}

static int stop(struct broker *broker, const struct message *request, struct message *reply)
{
	(void)request;
	broker->phase = PHASE_STOPPED;
	sampler_stop(broker->input.sampler);
	reply->value = machine_now_ns();
	workload_terminate(broker->input.workload);
	sideband_collect(broker->grants.sideband, &reply->payload);
	return 0;
}

static int count_lost(struct broker *broker, const struct message *request, struct message *reply)
{
	(void)request;
	const struct losses lost = sampler_count_lost(broker->input.sampler);
	buffer_put(&reply->payload, &lost, sizeof(lost));
	return 0;
}

static int serve_output(struct broker *broker, const struct message *request, struct message *reply)
{
	/* Until sampling has begun, no earlier recording is touched. */
	if (request->code == REQUEST_OUTPUT_COMMIT && !broker->start_ns)
		return EINVAL;
	return outputs_answer(broker->input.outputs, request, reply);
}

static int answer(struct broker *broker, const struct message *request, struct message *reply)
{
	static const struct {
		int (*function)(struct broker *broker, const struct message *request,
				struct message *reply);
		uint32_t phases;
	} table[REQUEST_COUNT] = {
		[REQUEST_PING] = { ping, ANY_PHASE },
		[REQUEST_CHANNEL] = { open_channel, ANY_PHASE },
		[REQUEST_CONNECT] = { connect_events, PHASE_NEW },
		[REQUEST_START] = { start, PHASE_CONNECTED },
		[REQUEST_STEP] = { step, PHASE_SAMPLING },
		[REQUEST_FOLLOW_CPUS] = { follow_cpus, PHASE_SAMPLING },
		[REQUEST_RATION] = { set_ration, PHASE_SAMPLING },
		[REQUEST_STACKS_ON_THREADS] = { move_stacks, PHASE_SAMPLING },
		[REQUEST_BPF_LOAD] = { load_bpf, PHASE_CONNECTED | PHASE_SAMPLING },
		[REQUEST_BPF_ATTACH] = { attach_bpf, PHASE_CONNECTED | PHASE_SAMPLING },
		[REQUEST_EVENT_TOTALS] = { read_event, ANY_PHASE },
		[REQUEST_STOP] = { stop, PHASE_SAMPLING },
		[REQUEST_LOSSES] = { count_lost, PHASE_STOPPED },
		[REQUEST_OUTPUT_OPEN] = { serve_output, ANY_PHASE },
		[REQUEST_OUTPUT_WRITE] = { serve_output, ANY_PHASE },
		[REQUEST_OUTPUT_COMMIT] = { serve_output, ANY_PHASE },
		[REQUEST_OUTPUT_CLOSE] = { serve_output, ANY_PHASE },
	};
	if (request->code >= REQUEST_COUNT || !table[request->code].function)
		return grants_answer(&broker->grants, request, reply);
	return table[request->code].phases & broker->phase
		       ? table[request->code].function(broker, request, reply)
		       : EINVAL;
}

static struct error *serve_requests(struct broker *broker)
{
	const int socket = broker->input.socket;
	AUTO_MESSAGE struct message request = { 0 };
	for (;;) {
		struct pollfd fds[] = {
			{ broker->console.log_fd, POLLIN, 0 },
			{ socket, POLLIN, 0 },
			/* Before that, events cannot be connected to their rings. */
			{ broker->phase == PHASE_SAMPLING ? broker->news.fd : -1, POLLIN, 0 }
		};
		if (poll(fds, ARRAY_SIZE(fds), -1) < 0)
			continue;
		if (fds[0].revents)
			console_relay(&broker->console);
		if (fds[2].revents) {
			AUTO_VEC thread_change_vec changes = thread_news_take(&broker->news);
			sampler_follow_threads(broker->input.sampler, &changes);
		}
		if (!fds[1].revents)
			continue;
		if (!channel_receive_request(socket, &request))
			return errno == EMSGSIZE ? error_format("the worker sent a malformed "
								"request, and was ended")
						 : NULL;
		AUTO_MESSAGE struct message reply = { 0 };
		reply.code = (uint32_t)answer(broker, &request, &reply);
		if (!channel_send(socket, &reply))
			return NULL;
	}
}

static bool follow_record(void *context, const struct perf_sideband *record)
{
	struct broker *broker = context;
	const bool is_news = thread_news_add(&broker->news, record);
	const bool has_new_file = grants_follow(&broker->grants, record);
	if (record->type == PERF_RECORD_MMAP2 && record->mmap.executable &&
	    broker->input.settings->capture.runtimes & RUNTIME_PYTHON &&
	    text_starts_with_any(text_basename(record->mmap.path),
				 object_traits[OBJECT_PYTHON].binaries) &&
	    members_lists(broker->grants.members, record->mmap.tid)) {
		broker->has_new_interpreter = true;
		signals_wake();
	}
	return has_new_file || is_news;
}

struct error *broker_serve(const struct broker_input *input, struct broker_result *ret)
{
	struct sampler *sampler = input->sampler;
	const struct target_settings *target = &input->settings->target;
	struct broker *broker = xmalloc(sizeof(*broker));
	*broker = (struct broker){
		.input = *input,
		.grants = { .members = members_create(target, sampler->table.target,
						      input->worker_pid),
			    .jits = jit_grants_create(),
			    .kcore = input->kcore,
			    .bpf = &sampler->bpf,
			    .shows_all_maps = sampler->table.target->cpu_wide,
			    .trusts_target = settings_samples_command(target) },
		.channels = side_channels_create(&broker->grants),
		.phase = PHASE_NEW,
	};
	console_init(&broker->console, input->settings, input->log_fd);
	const struct sideband_options sideband = { sampler->sideband_rings.data,
						   sampler->sideband_rings.len,
						   &sampler->table.sideband_layout,
						   follow_record,
						   broker,
						   input->settings->capture.command_lines };
	struct error *error = thread_news_init(&broker->news, sampler_follows_threads(sampler));
	error = error ?: mapped_files_create(&broker->grants.files);
	if (input->settings->capture.command_lines)
		error = error ?: exec_arguments_create(&broker->grants.arguments);
	error = error ?: sideband_create(&sideband, &broker->grants.sideband);
	error = error ?: serve_requests(broker);
	console_deinit(&broker->console);
	*ret = (struct broker_result){ broker->command_ended_it,
				       !side_channels_destroy(broker->channels) };
	if (ret->is_stuck)
		return error;
	sideband_destroy(broker->grants.sideband);
	mapped_files_destroy(broker->grants.files);
	exec_arguments_destroy(broker->grants.arguments);
	jit_grants_destroy(broker->grants.jits);
	members_destroy(broker->grants.members);
	thread_news_deinit(&broker->news);
	free(broker);
	return error;
}
