#include "record/output/file_sink.h"

#include "format/layout.h"

#include <inttypes.h>
#include <stdio.h>

#define MAX_PENDING (8 * MIB)
/* Of --max-size, what the last sample and the file's end may need, beside a raw stack. */
#define END_RESERVE (16 * KIB)

/* Past this many, hints are forgotten. */
enum {
	MAX_REMEMBERED = 1 << 17
};

/* Adding up what is pending costs too much for each sample, unless --max-size depends on it. */
enum {
	PENDING_CHECK_INTERVAL = 16
};

enum {
	MAX_PREFIX = 1024 /* frames */
};

struct sink_process {
	uint32_t serial;
	uint32_t id;
};

struct file_sink {
	struct sink input;
	const struct sink_context *context;
	struct writer *writer;
	struct embed *embed;
	struct sink_totals totals;
	bool is_full;
	bool has_failed;
	struct error *error;
	size_t notes_written;
	uint64_t start_ns;

	VEC(struct sink_process) processes;
	uint32_t newest_process;
	struct hashmap process_by_serial;
	struct hashmap thread_by_key;
	struct hashmap maps_by_hash;
	struct hashmap hinted;
	VEC(struct mapping) mappings;
	struct field_values fields; /* it has branches of its own, and borrows the texts */
	struct raw_frame frames[STACK_MAX_DEPTH];
};

static bool is_raw(const struct file_sink *sink)
{
	return sink->context->settings->sampling.call_graph == CALL_GRAPH_DWARF;
}

void file_sink_destroy(struct file_sink *sink)
{
	if (!sink)
		return;
	error_destroy(sink->error);
	embed_destroy(sink->embed);
	writer_destroy(sink->writer);
	vec_deinit(&sink->processes);
	hashmap_deinit(&sink->process_by_serial);
	hashmap_deinit(&sink->thread_by_key);
	hashmap_deinit(&sink->maps_by_hash);
	hashmap_deinit(&sink->hinted);
	vec_deinit(&sink->mappings);
	vec_deinit(&sink->fields.branches);
	free(sink);
}

static void put_number(struct file_sink *sink, const char *key, uint64_t number)
{
	char text[24];
	snprintf(text, sizeof(text), "%" PRIu64, number);
	writer_put_fact(sink->writer, key, text);
}

void file_sink_set_start(struct file_sink *sink, uint64_t time_ns)
{
	sink->start_ns = time_ns;
	put_number(sink, FACT_START_NS, time_ns);
	put_number(sink, FACT_START_UNIX_NS, machine_to_unix_ns(time_ns));
}

static void put_cpu_time(struct file_sink *sink)
{
	if (sink->totals.gaps.cpu_ns)
		put_number(sink, FACT_CPU_NS, sink->totals.gaps.cpu_ns);
}

static void put_multiplexing(struct file_sink *sink)
{
	const struct event_fields *fields = sink->context->fields;
	for (size_t event = 0; event < fields->events.len; event++) {
		AUTO_FREE char *key = xasprintf(FACT_MULTIPLEXED_PREFIX "%zu", event);
		if (fields->events.data[event].counted_ppm)
			put_number(sink, key, fields->events.data[event].counted_ppm);
	}
}

/* A warning is written at once, so that a file that is cut has it. */
void file_sink_set_gaps(struct file_sink *sink, const struct cpu_gaps *gaps)
{
	const struct cpu_gaps before = sink->totals.gaps;
	sink->totals.gaps = *gaps;
	if (memcmp(before.missing_ns, gaps->missing_ns, sizeof(gaps->missing_ns)) == 0)
		return;
	put_cpu_time(sink);
	if (gaps->is_unprivileged)
		writer_put_fact(sink->writer, FACT_UNPRIVILEGED, gaps->is_root ? "root" : "yes");
	for (enum cpu_gap gap = 0; gap < CPU_GAP_COUNT; gap++) {
		AUTO_FREE char *key = xasprintf(FACT_CPU_MISSING_PREFIX "%s", cpu_gap_key(gap));
		if (gaps->missing_ns[gap] != before.missing_ns[gap])
			put_number(sink, key, gaps->missing_ns[gap]);
	}
}

static struct sink_process *get_process(struct file_sink *sink,
					const struct observed_thread *thread)
{
	const uint32_t fresh = (uint32_t)sink->processes.len;
	const uint32_t index =
		hashmap_intern(&sink->process_by_serial, thread->process_serial, fresh);
	if (index == fresh)
		vec_push(&sink->processes,
			 (struct sink_process){ .serial = thread->process_serial });
	struct sink_process *process = &sink->processes.data[index];
	if (index == fresh || sink->newest_process - process->id >= HORIZON_THREADS)
		process->id = sink->newest_process = writer_put_process(
			sink->writer, &(struct record_process){ thread->pid, thread->parent_pid,
								thread->process_start_ns });
	return process;
}

static void add_exit(struct sink *input, uint32_t process_serial, uint64_t time_ns)
{
	struct file_sink *sink = (struct file_sink *)input;

	const uint32_t index = hashmap_get(&sink->process_by_serial, process_serial);
	if (index == NO_ID || sink->is_full)
		return;
	writer_put_exit(sink->writer, sink->processes.data[index].id, time_ns);
	sink->processes.data[index] = sink->processes.data[--sink->processes.len];
	hashmap_put(&sink->process_by_serial, sink->processes.data[index].serial, index);
	hashmap_remove(&sink->process_by_serial, process_serial);
}

static uint32_t get_thread(struct file_sink *sink, const struct observed_thread *thread)
{
	uint32_t id = hashmap_get(&sink->thread_by_key, thread->key);
	if (LIKELY(id != NO_ID))
		return id;
	if (sink->thread_by_key.len >= HORIZON_THREADS)
		hashmap_clear(&sink->thread_by_key);
	id = writer_put_thread(
		sink->writer, &(struct record_thread){ thread->kind, get_process(sink, thread)->id,
						       thread->tid, thread->comm, thread->cgroup });
	hashmap_put(&sink->thread_by_key, thread->key, id);
	return id;
}

/* What --max-size leaves once all that has gathered is written. */
static int64_t room_left(const struct file_sink *sink)
{
	const uint64_t limit = sink->context->settings->capture.max_size;
	const uint64_t used = writer_bytes_written(sink->writer) +
			      writer_bytes_pending(sink->writer) +
			      embed_bytes_pending(sink->embed) + END_RESERVE +
			      (is_raw(sink) ? MAX_STACK_SIZE : 0);
	return limit ? (int64_t)(limit - used) : INT64_MAX;
}

static void add_life(struct sink *input, const struct observed_thread *thread, uint64_t start_ns,
		     uint64_t end_ns)
{
	struct file_sink *sink = (struct file_sink *)input;
	if (!sink->is_full)
		writer_put_life(sink->writer,
				&(struct record_life){ get_thread(sink, thread),
						       MIN(MAX(start_ns, sink->start_ns), end_ns),
						       end_ns });
}

static void add_command_line(struct sink *input, const struct observed_thread *thread,
			     const char *text, uint64_t time_ns)
{
	struct file_sink *sink = (struct file_sink *)input;
	(void)time_ns;
	if (room_left(sink) <= (int64_t)strlen(text))
		return;
	get_thread(sink, thread);
	writer_put_command_line(sink->writer, get_process(sink, thread)->id, text);
}

static uint32_t get_maps(struct file_sink *sink, const struct observation *observation)
{
	uint64_t hash = observation->thread.process_serial;
	for (size_t i = 0; i < observation->mapping_count; i++) {
		const struct mapping *it = &observation->mappings[i];
		hash = hashmap_key(hashmap_key(hash, it->object),
				   hashmap_key(hashmap_key(it->start, it->end), it->offset));
	}
	uint32_t id = hashmap_get(&sink->maps_by_hash, hash);
	if (id != NO_ID)
		return id;
	if (sink->maps_by_hash.len >= HORIZON_THREADS)
		hashmap_clear(&sink->maps_by_hash);
	vec_resize(&sink->mappings, observation->mapping_count);
	for (size_t i = 0; i < observation->mapping_count; i++) {
		sink->mappings.data[i] = observation->mappings[i];
		sink->mappings.data[i].object =
			embed_object(sink->embed, observation->mappings[i].object);
	}
	id = writer_put_maps(sink->writer,
			     &(struct record_maps){ get_process(sink, &observation->thread)->id,
						    observation->time_ns, sink->mappings.data,
						    sink->mappings.len });
	hashmap_put(&sink->maps_by_hash, hash, id);
	return id;
}

static void embed_new_frames(struct file_sink *sink)
{
	size_t count;
	const struct raw_frame *frames = writer_new_frames(sink->writer, &count);
	for (size_t i = 0; i < count; i++)
		embed_frame(sink->embed, &frames[i]);
}

/* The frames' objects are IDs in the recording. */
static uint32_t intern_stack(struct file_sink *sink, enum stack_end end,
			     const struct raw_frame *frames, size_t count)
{
	const uint32_t stack = writer_intern_stack(sink->writer, end, frames, count);
	embed_new_frames(sink);
	return stack;
}

/* Copies them to sink->frames, with the IDs that their objects have in the recording. */
static void embed_frames(struct file_sink *sink, const struct raw_frame *frames, size_t count)
{
	for (uint32_t i = 0, serial = NO_ID, id = NO_ID; i < count; i++) {
		sink->frames[i] = frames[i];
		if (sink->frames[i].object != serial)
			id = embed_object(sink->embed, serial = sink->frames[i].object);
		sink->frames[i].object = id;
	}
}

static const struct field_values *get_fields(struct file_sink *sink,
					     const struct field_values *fields)
{
	if (!fields || (!fields->branches.len && !fields->stack.count))
		return fields;
	field_values_borrow(&sink->fields, fields);
	const struct field_stack *stack = &fields->stack;
	if (stack->count) {
		embed_frames(sink, stack->frames, stack->count);
		sink->fields.values[stack->field] =
			intern_stack(sink, stack->end, sink->frames, stack->count);
	}
	vec_for_each(branch, &sink->fields.branches) {
		for (size_t i = 0; i < ARRAY_SIZE(branch->ends); i++)
			branch->ends[i].object = embed_object(sink->embed, branch->ends[i].object);
		branch->stack =
			intern_stack(sink, END_NO_USER, branch->ends, ARRAY_SIZE(branch->ends));
	}
	return &sink->fields;
}

struct stack_prefix file_sink_find_prefix(const struct file_sink *sink, enum stack_end end,
					  const struct raw_frame *frames, size_t count,
					  struct prefetch_list *list)
{
	struct raw_frame outer[MAX_PREFIX];
	const size_t outer_count = MIN(count, ARRAY_SIZE(outer));
	for (uint32_t i = 0, serial = NO_ID, id = NO_ID; i < outer_count; i++) {
		outer[i] = frames[count - outer_count + i];
		if (outer[i].object != serial)
			id = embed_find_object(sink->embed, serial = outer[i].object);
		outer[i].object = id;
	}
	return writer_find_prefix(sink->writer, end, outer, outer_count, list);
}

static uint32_t extend_stack(struct file_sink *sink, const struct observation *observation)
{
	const size_t count = observation->frame_count - observation->prefix->count;
	embed_frames(sink, observation->frames, count);
	const uint32_t stack =
		writer_extend_stack(sink->writer, observation->prefix, sink->frames, count);
	embed_new_frames(sink);
	return stack;
}

static uint32_t get_stack(struct file_sink *sink, const struct observation *observation)
{
	if (observation->prefix && writer_knows_prefix(sink->writer, observation->prefix))
		return extend_stack(sink, observation);
	const size_t count = observation->frame_count + observation->hint_count;
	embed_frames(sink, observation->frames, count);
	const uint32_t stack =
		intern_stack(sink, observation->end, sink->frames, observation->frame_count);

	if (sink->hinted.len >= MAX_REMEMBERED)
		hashmap_clear(&sink->hinted);
	const size_t hinted_before = sink->hinted.len;
	for (size_t i = observation->frame_count; i < count; i++) {
		const size_t known = sink->hinted.len;
		hashmap_intern(&sink->hinted,
			       sink->frames[i].offset ^ (uint64_t)sink->frames[i].object << 48, 0);
		if (sink->hinted.len > known)
			embed_frame(sink->embed, &sink->frames[i]);
	}
	if (observation->is_raw)
		writer_expect_frames(sink->writer, count, sink->hinted.len - hinted_before);
	return stack;
}

static bool needs_flush(const struct file_sink *sink)
{
	if (!sink->context->settings->capture.max_size &&
	    sink->totals.samples % PENDING_CHECK_INTERVAL)
		return false;
	/* Code and CFI are added at the flush, so samples must not take all the room before it. */
	const uint64_t pending = writer_bytes_pending(sink->writer);
	return pending > MAX_PENDING || room_left(sink) < (int64_t)(3 * pending);
}

static void put_sample(struct file_sink *sink, const struct observation *observation)
{
	/* A wait may have begun before a flight recorder's window. */
	const bool is_wait = observation->event < sink->context->events.len &&
			     sink->context->events.data[observation->event].unit == UNIT_OFF_CPU_NS;
	const uint64_t most =
		is_wait ? observation->time_ns - MIN(sink->start_ns, observation->time_ns)
			: UINT64_MAX;
	const struct record_sample sample = { .time_ns = observation->time_ns,
					      .period = MIN(observation->period, most),
					      .event = observation->event,
					      .thread = get_thread(sink, &observation->thread),
					      .cpu = observation->cpu,
					      .stack = get_stack(sink, observation),
					      .fields = get_fields(sink, observation->fields) };
	sink->totals.samples++;
	if (observation->is_raw) {
		const struct record_raw_sample raw = { sample, get_maps(sink, observation),
						       embed_object(sink->embed,
								    SERIAL_UNKNOWN_USER),
						       observation->stack_addr, observation->user };
		writer_put_raw_sample(sink->writer, &raw);
		sink->totals.raw_samples++;
		return;
	}
	writer_put_sample(sink->writer, &sample);
	sink->totals.ends[observation->end]++;
}

static void add_sample(struct sink *input, const struct observation *observation)
{
	struct file_sink *sink = (struct file_sink *)input;
	if (sink->is_full || sink->has_failed)
		return;
	put_sample(sink, observation);
	if (needs_flush(sink))
		file_sink_flush(sink);
}

static void add_count(struct sink *input, enum counter counter, uint64_t time_ns, uint64_t count)
{
	struct file_sink *sink = (struct file_sink *)input;
	if (sink->is_full)
		return;
	writer_put_count(sink->writer, counter, time_ns, count);
	sink->totals.counters[counter] += count;
}

static void add_poke(struct sink *input, uint32_t serial, const struct text_poke *poke)
{
	struct file_sink *sink = (struct file_sink *)input;

	embed_poke(sink->embed, serial, poke);
}

static void put_notes(struct file_sink *sink)
{
	for (; sink->notes_written < sink->context->notes->notes.len; sink->notes_written++) {
		const struct note *note = &sink->context->notes->notes.data[sink->notes_written];
		const uint32_t object = embed_find_object(sink->embed, note->object);
		/* A note on something that this recording does not hold would only disclose it. */
		if (object != NO_ID || note->object == NO_ID)
			writer_put_note(sink->writer,
					&(struct record_note){ note->topic, object, note->cause,
							       note->remedy });
	}
}

static void forget_object(struct sink *input, uint32_t serial)
{
	struct file_sink *sink = (struct file_sink *)input;

	embed_close(sink->embed, serial);
	put_notes(sink);
	embed_forget(sink->embed, serial);
}

/* Tracepoints and probes lie in a few functions, and the list of all would outweigh their samples.
 */
static bool lists_kernel(const struct sink_context *context)
{
	vec_for_each(event, &context->events)
		if (!event->format && !(event->field_count && event->period == 1))
			return true;
	return context->settings->capture.kcore == KCORE_FULL;
}

struct file_sink *file_sink_create(const struct sink_context *context,
				   int (*write)(void *target, const void *bytes, size_t size),
				   void *target)
{
	struct file_sink *sink = xcalloc(1, sizeof(*sink));
	sink->input = (struct sink){ add_sample, add_count,	   add_poke,	 add_exit,
				     add_life,	 add_command_line, forget_object };
	sink->context = context;
	sink->writer = writer_create_with(write, target, WRITER_FAST);
	sink->embed = embed_create(
		&(struct embed_options){ sink->writer, context->objects, context->kernel,
					 &context->settings->capture, context->notes, is_raw(sink),
					 context->settings->sampling.call_graph != CALL_GRAPH_NONE,
					 lists_kernel(context), &context->breakpoints });
	vec_for_each(fact, &context->facts)
		writer_put_fact(sink->writer, fact->key, fact->value);
	vec_for_each(event, &context->events)
		writer_put_event(sink->writer, event);
	return sink;
}

struct sink *file_sink_input(struct file_sink *sink)
{
	return &sink->input;
}

bool file_sink_is_full(const struct file_sink *sink)
{
	return sink->is_full;
}

bool file_sink_has_failed(const struct file_sink *sink)
{
	return sink->has_failed;
}

void file_sink_flush(struct file_sink *sink)
{
	if (sink->has_failed)
		return;
	embed_flush(sink->embed, false);
	put_notes(sink);
	sink->error = writer_flush(sink->writer);
	sink->has_failed = sink->error;
	sink->is_full |= room_left(sink) < (int64_t)(4 * KIB);
}

struct error *file_sink_take_error(struct file_sink *sink)
{
	return TAKE(sink->error);
}

struct error *file_sink_finish(struct file_sink *sink, uint64_t end_ns)
{
	if (sink->error)
		return TAKE(sink->error);
	embed_flush(sink->embed, true);
	put_notes(sink);
	put_cpu_time(sink);
	put_multiplexing(sink);
	const uint64_t *scripts_unix_ns = sink->context->scripts_unix_ns;
	if (scripts_unix_ns && *scripts_unix_ns != UINT64_MAX)
		put_number(sink, FACT_SCRIPTS_UNIX_NS, *scripts_unix_ns);
	put_number(sink, FACT_END_NS, end_ns);
	return writer_finish(sink->writer);
}

struct sink_totals file_sink_totals(const struct file_sink *sink)
{
	struct sink_totals totals = sink->totals;
	totals.file_size = writer_bytes_written(sink->writer);
	totals.user_code_size = embed_user_code_size(sink->embed);
	return totals;
}
