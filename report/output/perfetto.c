/*
 * Perfetto's own trace format: each thread's states as slices, wakings as flows, and samples.
 * Perfetto sorts packets by time and keeps the order of ties, so threads are written one by one.
 */
#include "libcommon/base/facts.h"
#include "libcommon/base/text.h"
#include "report/model/field.h"
#include "report/model/places.h"
#include "report/model/summary.h"
#include "report/model/wall_clock.h"
#include "report/output/perfetto_tracks.h"
#include "report/output/protobuf.h"
#include "report/output/views.h"

#define STATE_RUNNING "running"

struct encoder {
	struct output *output;
	const struct selection *selection;
	const struct profile *profile;
	struct lives lives;
	struct perfetto_tracks tracks;
	bool *has_recorded_life; /* by thread */
	struct place_cache places;
	uint64_t last_flow;
	struct buffer message, annotation;

	/* Where the trace starts. In real time it is 0 unless every input has that. */
	uint64_t start_ns;
	uint64_t start_unix_ns;

	/* Of the input at hand. */
	struct perfetto_sequence sequence;
	uint64_t from_ns, to_ns;
	uint64_t shift_ns; /* from its clock to the trace's, modulo 2^64 */
	bool was_filtered; /* by --pack */
	bool lacks_waits;
	uint32_t sampled_event; /* or NO_ID */
};

/* A thread's track, as far as it is written. */
struct lane {
	uint32_t life;
	uint64_t end_ns;
	uint32_t waking; /* the sample of a waking at end_ns that has no flow yet, or NO_ID */
};

/* `field` gives the value's type. */
static void annotate(struct encoder *encoder, const char *name, uint32_t field, uint64_t value)
{
	protobuf_put_number(
		&encoder->annotation, ANNOTATION_NAME_IID,
		perfetto_sequence_intern_text(&encoder->sequence, INTERNED_ANNOTATION_NAMES, name));
	protobuf_put_number(&encoder->annotation, field, value);
	protobuf_put_nested(&encoder->message, EVENT_ANNOTATIONS, &encoder->annotation);
}

static void annotate_text(struct encoder *encoder, const char *name, const char *text)
{
	if (*text)
		annotate(encoder, name, ANNOTATION_STRING_IID,
			 perfetto_sequence_intern_text(&encoder->sequence,
						       INTERNED_ANNOTATION_STRINGS, text));
}

static void annotate_stack(struct encoder *encoder, const char *name, uint32_t stack)
{
	if (stack != NO_ID)
		annotate(encoder, name, ANNOTATION_STRING_IID,
			 perfetto_sequence_intern_stack_text(&encoder->sequence, stack));
}

static void annotate_wait(struct encoder *encoder, uint32_t sample, const struct wait *wait)
{
	const struct profile *profile = encoder->profile;
	const uint32_t stack = profile->samples.stack[sample];
	const struct place_in_code place =
		place_cache_find(&encoder->places, encoder->profile, stack);
	annotate_text(encoder, "place", profile_text(profile, place.own));
	if (wait_state_is_blocked(wait->state))
		annotate_text(encoder, "reason", profile_text(profile, place.reason));
	if (wait->lock_addr)
		annotate(encoder, "lock", ANNOTATION_POINTER, wait->lock_addr);
	annotate_text(encoder, "lock_name", profile_text(profile, wait->lock_name));
	if (wait->waker_tid)
		annotate(encoder, "waker_tid", ANNOTATION_UINT, wait->waker_tid);
	annotate_text(encoder, "waker_comm", profile_text(profile, wait->waker_comm));
	if (wait->interrupt != INTERRUPT_NONE)
		annotate_text(encoder, "interrupt", interrupt_names[wait->interrupt]);
	if (wait->is_estimate)
		annotate(encoder, "merged", ANNOTATION_UINT, wait->count);
	annotate_stack(encoder, "stack", stack);
	annotate_stack(encoder, "waker_stack", wait->waker_stack);
}

/* Writes an event with the fields that have gathered in `message`. The name may be NULL. */
static void put_event(struct encoder *encoder, uint32_t uuid, uint64_t time_ns,
		      enum perfetto_event_type type, const char *name)
{
	protobuf_put_number(&encoder->message, EVENT_TYPE, type);
	protobuf_put_number(&encoder->message, EVENT_TRACK_UUID, uuid);
	if (name)
		protobuf_put_number(&encoder->message, EVENT_NAME_IID,
				    perfetto_sequence_intern_text(&encoder->sequence,
								  INTERNED_EVENT_NAMES, name));
	perfetto_sequence_put(&encoder->sequence, time_ns + encoder->shift_ns, PACKET_TRACK_EVENT,
			      &encoder->message);
}

static bool keeps_thread(const struct encoder *encoder, uint32_t thread)
{
	return filter_keeps_thread(&encoder->selection->filter, encoder->profile, thread);
}

/* Marks the lane's waking on the waker's track, and starts `last_flow` there. False if it cannot.
 */
static bool put_waking(struct encoder *encoder, const struct lane *lane)
{
	const struct wait wait = lives_read_wait(&encoder->lives, lane->waking);
	const uint32_t waker = lives_waker_of(&encoder->lives, lane->waking);
	/* Merged waits are not at the moments at which they happened. */
	if (wait.is_estimate || wait.interrupt != INTERRUPT_NONE || waker == NO_ID ||
	    !keeps_thread(encoder, encoder->lives.all.data[waker].thread))
		return false;
	const struct profile_thread *woken =
		&encoder->profile->threads.data[encoder->profile->samples.thread[lane->waking]];
	const uint32_t uuid = perfetto_tracks_wakes_of_life(&encoder->tracks, waker);
	annotate(encoder, "woken_tid", ANNOTATION_UINT, woken->tid);
	annotate_text(encoder, "woken_comm", profile_text(encoder->profile, woken->comm));
	annotate_stack(encoder, "stack", wait.waker_stack);
	protobuf_put_fixed64(&encoder->message, EVENT_FLOW_IDS, ++encoder->last_flow);
	put_event(encoder, uuid, lane->end_ns, TYPE_INSTANT, "wakes");
	return true;
}

/* Writes what is in the time range of a slice from the lane's end. No wait means that it runs. */
static void put_slice(struct encoder *encoder, const struct lane *lane, uint64_t end_ns,
		      uint32_t sample, const struct wait *wait)
{
	const uint64_t start_ns = MAX(lane->end_ns, encoder->from_ns);
	end_ns = MIN(end_ns, encoder->to_ns);
	if (start_ns >= end_ns)
		return;
	const uint32_t uuid = perfetto_tracks_of_life(&encoder->tracks, lane->life).uuid;
	if (lane->waking != NO_ID && start_ns == lane->end_ns && put_waking(encoder, lane))
		protobuf_put_fixed64(&encoder->message, EVENT_TERMINATING_FLOW_IDS,
				     encoder->last_flow);
	if (wait)
		annotate_wait(encoder, sample, wait);
	put_event(encoder, uuid, start_ns, TYPE_SLICE_BEGIN,
		  wait ? wait_state_names[wait->state] : STATE_RUNNING);
	put_event(encoder, uuid, end_ns, TYPE_SLICE_END, NULL);
}

/* Takes the lane up to that time, through a stretch without waits. */
static void advance(struct encoder *encoder, struct lane *lane, uint64_t time_ns, bool is_running)
{
	if (time_ns <= lane->end_ns)
		return;
	if (is_running)
		put_slice(encoder, lane, time_ns, NO_ID, NULL);
	lane->end_ns = time_ns;
	lane->waking = NO_ID;
}

/* Whether every wait of the life is known and shown, so that the thread ran between them. */
static bool shows_every_wait(const struct encoder *encoder, const struct life *life)
{
	const struct filter *filter = &encoder->selection->filter;
	if (filter->cpus.len || filter->wheres.len || filter_picks_code(filter) ||
	    filter->weight == WEIGHT_FIELD || encoder->lacks_waits)
		return false;
	if (encoder->has_recorded_life[life->thread])
		return true;
	/* A cut file lacks lives but no waits. One from before there were states has only some. */
	if (encoder->was_filtered || !life->waits.count)
		return false;
	const struct field_cell cell =
		field_cell_at(encoder->profile, encoder->lives.samples.data[life->waits.first], 0);
	return cell.schema && cell.schema->is_of_waits;
}

static void put_life(struct encoder *encoder, uint32_t index)
{
	const struct life *life = &encoder->lives.all.data[index];
	const bool shows_running = shows_every_wait(encoder, life);
	struct lane lane = { index, life->start_ns, NO_ID };
	bool was_woken = false;
	for (uint32_t i = 0; i < life->waits.count && output_drain(encoder->output); i++) {
		const uint32_t sample = encoder->lives.samples.data[life->waits.first + i];
		const struct wait wait = lives_read_wait(&encoder->lives, sample);
		/* One waking can be followed by a wait for the CPU that is stored in parts. */
		const bool continues = was_woken && wait.start_ns <= lane.end_ns;
		was_woken = wait.state == WAIT_WOKEN;
		advance(encoder, &lane, wait.start_ns,
			shows_running &&
				keeps_thread(encoder, encoder->profile->samples.thread[sample]));
		if (was_woken && !continues)
			lane.waking = sample;
		const bool is_shown = selection_has(encoder->selection, sample);
		if (is_shown)
			put_slice(encoder, &lane, wait.end_ns, sample, &wait);
		lane.end_ns = MAX(lane.end_ns, wait.end_ns);
		lane.waking = wait_state_is_blocked(wait.state) ? sample : NO_ID;
	}
	advance(encoder, &lane, life->end_ns, shows_running && keeps_thread(encoder, life->thread));
}

static void put_samples(struct encoder *encoder, const struct profile_input *input)
{
	const struct profile *profile = encoder->profile;
	const struct profile_samples *samples = &profile->samples;
	struct buffer *message = &encoder->message;
	AUTO_FREE uint64_t *count_by_cpu = xcalloc(PROFILE_NO_CPU + 1, sizeof(uint64_t));
	const size_t end = input->first_sample + input->sample_count;
	for (size_t i = input->first_sample; i < end && output_drain(encoder->output); i++) {
		if (samples->event[i] != encoder->sampled_event ||
		    !selection_has(encoder->selection, i))
			continue;
		const struct perfetto_thread thread =
			perfetto_tracks_of_sample(&encoder->tracks, i);
		const uint32_t stack = samples->stack[i];
		const bool in_kernel = object_kind_is_kernel(
			profile_frame_object(profile, profile->stacks.data[stack].frame)->kind);
		if (samples->cpu[i] != PROFILE_NO_CPU)
			protobuf_put_number(message, SAMPLE_CPU, samples->cpu[i]);
		protobuf_put_number(message, SAMPLE_PID, thread.pid);
		protobuf_put_number(message, SAMPLE_TID, thread.tid);
		protobuf_put_number(message, SAMPLE_CALLSTACK_IID,
				    perfetto_sequence_intern_callstack(&encoder->sequence, stack));
		protobuf_put_number(message, SAMPLE_CPU_MODE,
				    in_kernel ? CPU_MODE_KERNEL : CPU_MODE_USER);
		count_by_cpu[samples->cpu[i]] += samples->period[i];
		protobuf_put_number(message, SAMPLE_TIMEBASE_COUNT, count_by_cpu[samples->cpu[i]]);
		perfetto_sequence_put(&encoder->sequence, samples->time_ns[i] + encoder->shift_ns,
				      PACKET_PERF_SAMPLE, message);
	}
}

static void put_faults(struct encoder *encoder, const struct profile_input *input)
{
	AUTO_SUMMARY struct summary summary = { 0 };
	summary_add_inputs(&summary, encoder->profile);
	AUTO_BUFFER struct buffer faults = { 0 };
	summary_put_faults(&faults, &summary);
	if (faults.len)
		put_event(encoder, perfetto_tracks_add(&encoder->tracks, "Warning", 0),
			  MAX(input->start_ns, encoder->from_ns), TYPE_INSTANT,
			  buffer_text(&faults));
}

/*
 * Perfetto's flame graph counts samples, so it gets those of one event, or NO_ID. Time on the CPU
 * that was derived from the waits is left out: the slices have it, and its samples vary in length.
 */
static uint32_t choose_sampled_event(const struct encoder *encoder,
				     const struct profile_input *input)
{
	const struct profile *profile = encoder->profile;
	const struct filter *filter = &encoder->selection->filter;
	AUTO_FREE bool *has_samples = xcalloc(profile->events.len + 1, sizeof(bool));
	for (size_t i = 0; i < input->sample_count; i++)
		has_samples[profile->samples.event[input->first_sample + i]] = true;
	for (uint32_t event = 0; filter->all_events && event < profile->events.len; event++) {
		const char *name = profile_text(profile, profile->events.data[event].name);
		if (has_samples[event] && wall_clock_is_cpu_time(profile, event))
			return strcmp(name, RUNS_EVENT) == 0 ? NO_ID : event;
	}
	const bool has_event = filter->event < profile->events.len && has_samples[filter->event];
	return has_event && filter->event != encoder->lives.wait_event ? filter->event : NO_ID;
}

/* Each input is a sequence. Its lives are those from `*next_life` on, which is moved past them. */
static void put_input(struct encoder *encoder, uint32_t index, uint32_t *next_life)
{
	const struct profile *profile = encoder->profile;
	const struct profile_input *input = &profile->inputs.data[index];
	const uint64_t trace_ns =
		encoder->start_ns +
		(encoder->start_unix_ns ? input->start_unix_ns - encoder->start_unix_ns : 0);
	encoder->shift_ns = trace_ns - input->start_ns;
	filter_time_range(&encoder->selection->filter, input, &encoder->from_ns, &encoder->to_ns);
	/* A wait may have begun before the trace's clock was at 0. */
	encoder->from_ns = MAX(encoder->from_ns, input->start_ns - MIN(input->start_ns, trace_ns));
	encoder->was_filtered = profile_fact(profile, index, FACT_FILTERED_OUT);
	encoder->lacks_waits = input->lacks_waits;
	encoder->sampled_event = choose_sampled_event(encoder, input);

	perfetto_sequence_init(
		&encoder->sequence, encoder->output, index + 1,
		encoder->sampled_event == NO_ID
			? NULL
			: profile_text(profile, profile->events.data[encoder->sampled_event].name));
	if (!index)
		put_faults(encoder, input);
	const struct lives *lives = &encoder->lives;
	const bool shows_waits = lives->wait_event != NO_ID &&
				 selection_takes_event(encoder->selection, lives->wait_event);
	for (; shows_waits && *next_life < lives->all.len &&
	       profile->threads.data[lives->all.data[*next_life].thread].input == index &&
	       output_drain(encoder->output);
	     ++*next_life)
		put_life(encoder, *next_life);
	put_samples(encoder, input);
	perfetto_sequence_deinit(&encoder->sequence);
}

/* The trace has the clock of the input that started first, or else all start with the first. */
static void choose_clock(struct encoder *encoder)
{
	const struct profile_input *earliest = encoder->profile->inputs.data;
	vec_for_each(input, &encoder->profile->inputs)
		if (input->start_unix_ns < earliest->start_unix_ns)
			earliest = input;
	encoder->start_unix_ns = earliest->start_unix_ns;
	encoder->start_ns =
		(earliest->start_unix_ns ? earliest : encoder->profile->inputs.data)->start_ns;
}

static void put_clock(struct buffer *snapshot, uint32_t id, uint64_t time_ns)
{
	AUTO_BUFFER struct buffer clock = { 0 };
	protobuf_put_number(&clock, SNAPSHOT_CLOCK_ID, id);
	protobuf_put_number(&clock, SNAPSHOT_CLOCK_TIMESTAMP, time_ns);
	protobuf_put_nested(snapshot, SNAPSHOT_CLOCKS, &clock);
}

static void put_clocks(struct encoder *encoder)
{
	AUTO_BUFFER struct buffer packet = { 0 }, snapshot = { 0 };
	put_clock(&snapshot, BUILTIN_CLOCK_MONOTONIC, encoder->start_ns);
	if (encoder->start_unix_ns)
		put_clock(&snapshot, BUILTIN_CLOCK_REALTIME, encoder->start_unix_ns);
	protobuf_put_number(&snapshot, SNAPSHOT_PRIMARY_CLOCK, BUILTIN_CLOCK_MONOTONIC);
	protobuf_put_nested(&packet, PACKET_CLOCK_SNAPSHOT, &snapshot);
	protobuf_put_nested(&encoder->output->text, TRACE_PACKET, &packet);
}

void perfetto_write(struct output *output)
{
	const struct profile *profile = output->selection->profile;
	struct encoder encoder = { output, output->selection, profile,
				   .has_recorded_life =
					   xcalloc(profile->threads.len + 1, sizeof(bool)) };
	vec_for_each(life, &profile->lives)
		encoder.has_recorded_life[life->thread] = true;
	lives_init(&encoder.lives, profile);
	perfetto_tracks_init(&encoder.tracks, &encoder.lives, &encoder.sequence);
	choose_clock(&encoder);
	put_clocks(&encoder);
	uint32_t next_life = 0;
	for (uint32_t input = 0; input < profile->inputs.len; input++)
		put_input(&encoder, input, &next_life);

	perfetto_tracks_deinit(&encoder.tracks);
	lives_deinit(&encoder.lives);
	free(encoder.has_recorded_life);
	place_cache_deinit(&encoder.places);
	buffer_deinit(&encoder.message);
	buffer_deinit(&encoder.annotation);
}
