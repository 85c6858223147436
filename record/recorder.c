#include "record/recorder.h"

#include "libcommon/base/clock.h"
#include "record/host/cgroups.h"
#include "record/host/system_file.h"
#include "record/rings/drain.h"
#include "record/sandbox/requests.h"

/* A program that runs again and again is not loaded each time. */
#define OBJECT_LINGER_NS (10 * NS_PER_S)

enum {
	RECYCLE_INTERVAL = 256 /* records */
};

/* With more than this, they do not linger: each holds a descriptor. */
enum {
	MANY_OBJECTS = 2048
};

static void forward_poke(void *context, uint32_t serial, const struct text_poke *poke)
{
	struct sink *sink = ((struct destination *)context)->sink;
	sink->add_poke(sink, serial, poke);
}

static void forward_sample(void *context, const struct observation *observation)
{
	destination_add_sample(context, observation);
}

static void forward_life(void *context, const struct observed_thread *thread, uint64_t start_ns,
			 uint64_t end_ns)
{
	struct sink *sink = ((struct destination *)context)->sink;
	sink->add_life(sink, thread, start_ns, end_ns);
}

static void forward_command_line(void *context, const struct observed_thread *thread,
				 const char *text, uint64_t time_ns)
{
	struct sink *sink = ((struct destination *)context)->sink;
	sink->add_command_line(sink, thread, text, time_ns);
}

void recorder_init(struct recorder *recorder, const struct recorder_input *input)
{
	const struct settings *settings = input->settings;
	const struct perf_features *features = input->table->features;
	const bool embeds_code = settings->capture.embed == EMBED_CODE;
	*recorder = (struct recorder){ .input = *input, .end_ns = UINT64_MAX };
	objects_init(&recorder->objects);
	recorder->kernel = (struct kernel){
		.objects = &recorder->objects,
		.notes = input->notes,
		.mode = settings->capture.kcore,
		.has_kcore = input->has_kcore,
		.on_poke = forward_poke,
		.context = input->destination,
		.space = { .arch = arch_of_host(), .unknown_object = SERIAL_UNKNOWN_KERNEL },
		/* arm64 takes the request, but reports none. */
		.pokes_are_reported =
			features->text_poke && features->cpu_wide && arch_of_host() == ARCH_X86_64,
	};
	recorder->tracker.binaries =
		(struct binary_cache){ .objects = &recorder->objects,
				       .notes = input->notes,
				       .guard = &recorder->guard,
				       .needs_symbols = settings->capture.embed != EMBED_NONE };
	recorder->tracker.jits =
		(struct jit_context){ .guard = &recorder->guard, .keeps_code = embeds_code };
	recorder->tracker.follows_data = settings->sampling.data_addresses;
	event_fields_init(&recorder->fields, input->specs, input->table, input->notes);
	recorder->lineage.tracker = &recorder->tracker;
	recorder->command_lines =
		(struct command_lines){ &recorder->observer, input->notes, forward_command_line,
					input->destination, .repeats = settings->last_ns > 0 };
	runtimes_init(
		&recorder->runtimes,
		&(struct runtimes_input){ settings,
					  &recorder->tracker.tasks,
					  &recorder->tracker.binaries,
					  { input->table, input->drain, &recorder->kernel.space,
					    input->notes, .cpu_count = input->cpu_count } });
	observer_init(&recorder->observer, &recorder->tracker, &recorder->kernel.space,
		      &recorder->runtimes, embeds_code);
	if (input->unwind_threads)
		recorder->lookahead = lookahead_create(
			&(struct lookahead_input){ input->table, &recorder->tracker,
						   &recorder->lineage, input->destination },
			input->unwind_threads);
}

void recorder_deinit(struct recorder *recorder)
{
	lookahead_destroy(TAKE(recorder->lookahead));
	off_cpu_destroy(TAKE(recorder->off_cpu));
	observer_deinit(&recorder->observer);
	runtimes_deinit(&recorder->runtimes);
	extra_list_deinit(&recorder->extras);
	command_lines_deinit(&recorder->command_lines);
	event_fields_deinit(&recorder->fields);
	account_deinit(&recorder->account);
	lineage_deinit(&recorder->lineage);
	tracker_deinit(&recorder->tracker);
	kernel_deinit(&recorder->kernel);
	objects_deinit(&recorder->objects);
	guard_deinit(&recorder->guard);
}

static void mark_target(struct recorder *recorder)
{
	const struct target *target = recorder->input.table->target;
	struct tasks *tasks = &recorder->tracker.tasks;
	if (target->command_pid) {
		/* Its exec can be sampled before its name is announced, and /proc may have a later
		 * one. */
		tasks_comm(tasks,
			   &(struct perf_comm){ target->command_pid, target->command_pid, false,
						"krec" },
			   0);
		/* Events on whole CPUs are on while it is still a copy of krec. */
		tasks_get(tasks, target->command_pid, target->command_pid)->process->selected =
			!target->filtered;
		recorder->lineage.awaited_pid = target->filtered ? target->command_pid : 0;
		return;
	}
	vec_for_each(tid, &target->sampled_tids) {
		struct task *task = tasks_find(tasks, *tid);
		if (task)
			task->selected = true;
	}
	vec_for_each(pid, &target->whole_pids) {
		struct process *process = tasks_find_process(tasks, *pid);
		if (process)
			process->selected = true;
	}
}

void recorder_read_state(struct recorder *recorder)
{
	const struct recorder_input *input = &recorder->input;
	const struct target *target = input->table->target;
	if (input->table->features->kernel_samples)
		kernel_load(&recorder->kernel);
	AUTO_VEC u32_vec everyone = { 0 };
	if (target->cpu_wide && !target->filtered)
		system_file_list_numbers(SYSTEM_PROCESSES, 0, &everyone);
	vec_for_each(pid, target->pids.len ? &target->pids : &everyone)
		tracker_scan(&recorder->tracker, *pid);
	mark_target(recorder);
	if (target->filtered)
		lineage_start(&recorder->lineage,
			      input->settings->target.tree && !target->command_pid);
	account_init(&recorder->account,
		     &(struct account_input){ input->settings, input->specs, input->table,
					      &recorder->tracker, input->notes });
	/* COMMAND uses no time until it starts, and may have ended by recorder_start(). */
	if (target->command_pid)
		account_read(&recorder->account);
}

static bool is_wanted(const struct recorder *recorder, const struct perf_origin *origin)
{
	return !recorder->input.table->target->filtered ||
	       lineage_holds(&recorder->lineage, origin);
}

/* Whether events that are opened now would see the thread. */
static bool is_covered(struct recorder *recorder, const struct task *task)
{
	const struct target_settings *target = &recorder->input.settings->target;
	if (settings_attaches(target))
		return task->selected || task->process->selected;
	if (target->cgroup)
		return cgroups_holds(recorder->input.table->target->cgroup_id,
				     cgroup_paths_find(&recorder->tracker.cgroups, 0,
						       task->process->serial, task->tid));
	return !settings_samples_command(target);
}

/* For the records of tasks, which with -G come from the whole machine. */
static bool is_sampled(struct recorder *recorder, const struct perf_origin *origin)
{
	const struct task *task = tasks_find(&recorder->tracker.tasks, origin->tid);
	return recorder->input.settings->target.cgroup ? task && is_covered(recorder, task)
						       : is_wanted(recorder, origin);
}

static bool will_be_sampled(void *recorder, const struct task *task)
{
	return is_covered(recorder, task);
}

void recorder_prepare(struct recorder *recorder)
{
	runtimes_start(&recorder->runtimes, will_be_sampled, recorder);
}

void recorder_start(struct recorder *recorder, uint64_t start_ns)
{
	const struct recorder_input *input = &recorder->input;
	const bool stores_argv = input->settings->capture.command_lines;
	if (!input->table->target->command_pid)
		account_read(&recorder->account);
	if (input->settings->sampling.off_cpu)
		recorder->off_cpu = off_cpu_create(&(struct off_cpu_options){
			.settings = input->settings,
			.table = input->table,
			.observer = &recorder->observer,
			.lineage = &recorder->lineage,
			.kernel = &recorder->kernel,
			.notes = input->notes,
			.event = (uint32_t)input->destination->context->events.len - 1,
			.start_ns = start_ns,
			.emit = forward_sample,
			.emit_life = forward_life,
			.context = input->destination });
	const struct tasks *tasks = &recorder->tracker.tasks;
	for (size_t i = 0, count = recorder->off_cpu || stores_argv ? tasks->tasks.len : 0;
	     i < count; i++) {
		const struct task *task = tasks->tasks.data[i];
		if (!is_covered(recorder, task))
			continue;
		if (recorder->off_cpu)
			off_cpu_add_existing(recorder->off_cpu, task);
		if (stores_argv && task->process->maps->space.mappings.len)
			command_lines_read_proc(&recorder->command_lines, task, start_ns);
	}
}

static void tally_sample(struct recorder *recorder, const struct stream *stream, uint64_t period,
			 bool is_targets)
{
	struct account *account = &recorder->account;
	if (!account_is_measured_by(account, stream))
		return;
	account->tally.all_periods += period;
	account->tally.periods += is_targets ? period : 0;
}

/* For a sample with a data address, once it is resolved. */
static void check_remaps_are_followed(struct recorder *recorder, const struct perf_sample *sample)
{
	const bool is_traced = recorder->input.table->remaps.enter_id != NO_ID;
	if (recorder->misses_remaps ||
	    (is_traced &&
	     (sample->in_kernel || !tasks_is_32_bit(recorder->observer.resolver.query.process))))
		return;
	recorder->misses_remaps = true;
	notes_add(recorder->input.notes, NOTE_OMITTED, NO_ID,
		  is_traced ? "" : "record as root, on a kernel with syscalls:sys_enter_mremap",
		  "%s" NOTE_REMAP_CAUSE, is_traced ? "in 32-bit processes, " : "");
}

static void follow_sample(struct recorder *recorder, const struct stream *stream,
			  struct perf_sample *sample, const struct early_stack *early)
{
	if (recorder->off_cpu && !stream->ration)
		off_cpu_see_ring(recorder->off_cpu, sample->origin.cpu, sample->origin.time_ns);
	const struct steering *steering = &recorder->runtimes.input.steering;
	if (UNLIKELY(steering->state == BPF_LOADED) &&
	    steering_is_superseded(steering,
				   tasks_find(&recorder->tracker.tasks, sample->origin.tid),
				   sample->origin.id))
		return;
	recorder->observer.occasion =
		(struct runtime_sample){ .extras = extra_list_take(&recorder->extras,
								   recorder->input.table, sample),
					 .takes_bpf = stream_takes_bpf(stream),
					 .is_on_cpu = stream->role == STREAM_SAMPLES };
	if (stream->role != STREAM_SAMPLES) {
		if (recorder->off_cpu && sample->origin.time_ns <= recorder->end_ns)
			off_cpu_add_sample(recorder->off_cpu, stream, sample);
		return;
	}
	const uint64_t period = stream->period ?: sample->period;
	if (UNLIKELY(stream->timer_ns && period > stream->timer_ns))
		recorder->merged_periods += period / stream->timer_ns - 1;
	const uint64_t counted = sample->counter_count
					 ? event_fields_count(&recorder->fields, stream, sample)
					 : period;
	const bool is_targets = is_wanted(recorder, &sample->origin);
	if (!is_targets || sample->origin.time_ns > recorder->end_ns ||
	    sample->origin.time_ns < recorder->first_ns) {
		tally_sample(recorder, stream, counted, is_targets);
		return;
	}
	struct observation observation;
	recorder->observer.early = early;
	observer_observe(&recorder->observer, sample, stream->method, &observation);
	if (UNLIKELY(sample->data_addr))
		check_remaps_are_followed(recorder, sample);
	observation.event = stream->event;
	observation.period = counted;
	observation.fields =
		event_fields_read(&recorder->fields, stream, &recorder->observer.resolver, sample);
	tally_sample(recorder, stream, counted, observation.thread.kind != THREAD_IDLE);
	destination_add_sample(recorder->input.destination, &observation);
}

static void process_sample(struct recorder *recorder, const struct stream *stream,
			   struct perf_sample *sample, const struct early_stack *early)
{
	follow_sample(recorder, stream, sample, early);
	recorder->observer.occasion = (struct runtime_sample){ 0 };
}

static void process_loss(struct recorder *recorder, const struct queue_entry *entry,
			 const struct perf_sideband *record)
{
	const bool is_sideband = entry->kind == ENTRY_SIDEBAND;
	destination_add_count(recorder->input.destination,
			      is_sideband ? COUNTER_LOST_SIDEBAND : COUNTER_LOST,
			      record->origin.time_ns, record->lost);
	recorder->reported.sideband += is_sideband ? record->lost : 0;
	recorder->account.tally.lost += is_sideband ? 0 : record->lost;
	if (record->type != PERF_RECORD_LOST)
		recorder->lost_by_pmu += record->lost;
	if (is_sideband || record->type != PERF_RECORD_LOST)
		return;
	recorder->reported.samples += record->lost;
	if (recorder->off_cpu && record->origin.time_ns <= recorder->end_ns)
		off_cpu_note_loss(recorder->off_cpu, entry->cpu, record->origin.time_ns,
				  record->lost);
}

static void process_change(struct recorder *recorder, const struct perf_sideband *record)
{
	if (UNLIKELY(tracker_is_false_exit(&recorder->tracker, record))) {
		if (recorder->input.table->target->cpu_wide)
			return;
		/* For events on threads it is the end, since no more records will come. */
		account_add_setid(&recorder->account,
				  tasks_find(&recorder->tracker.tasks, record->task.tid));
	}
	recorder->account.tally.births += record->type == PERF_RECORD_FORK;
	const bool is_in_time = record->origin.time_ns <= recorder->end_ns;
	if (recorder->off_cpu && is_in_time)
		off_cpu_follow(recorder->off_cpu, record);
	tracker_apply(&recorder->tracker, record);
	lineage_follow(&recorder->lineage, record);
	if (record->type == PERF_RECORD_MMAP2 && record->mmap.executable && is_in_time &&
	    runtimes_know_name(&recorder->runtimes, record->mmap.path))
		runtimes_see_mapping(&recorder->runtimes, &record->mmap,
				     is_sampled(recorder, &record->origin));
	if (recorder->input.settings->capture.command_lines && is_in_time &&
	    is_sampled(recorder, &record->origin))
		command_lines_follow(&recorder->command_lines, record);
}

static void process_remap(struct recorder *recorder, const struct perf_event_header *record)
{
	const struct stream_table *table = recorder->input.table;
	struct perf_sample sample;
	if (table->remaps.enter_id != NO_ID &&
	    perf_decode_sample(&table->remap_layout, record, record->size, &sample))
		remaps_apply(&recorder->tracker.remaps, &table->remaps, &recorder->tracker.tasks,
			     &sample);
}

static void process_sideband(struct recorder *recorder, const struct queue_entry *entry)
{
	const struct perf_event_header *header = &entry->record;
	if (header->type == PERF_RECORD_SAMPLE) {
		process_remap(recorder, header);
		return;
	}
	struct perf_sideband record;
	if (!perf_decode_sideband(&recorder->input.table->sideband_layout, header, header->size,
				  &record))
		return;
	record.origin.cpu = entry->cpu;
	switch (record.type) {
	case PERF_RECORD_SWITCH:
		if (recorder->off_cpu && record.origin.time_ns <= recorder->end_ns)
			off_cpu_switch(recorder->off_cpu, &record);
		break;
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		process_loss(recorder, entry, &record);
		break;
	case PERF_RECORD_THROTTLE:
		account_add_throttle(&recorder->account, &record);
		destination_add_count(recorder->input.destination, COUNTER_THROTTLED,
				      record.origin.time_ns, 1);
		break;
	case PERF_RECORD_UNTHROTTLE:
		account_add_throttle(&recorder->account, &record);
		break;
	case PERF_RECORD_TEXT_POKE:
		kernel_apply_poke(&recorder->kernel, &record.poke, record.origin.time_ns);
		break;
	default:
		if (entry->kind == ENTRY_NOTICE && recorder->off_cpu)
			off_cpu_follow_stranger(recorder->off_cpu, &record);
		else
			process_change(recorder, &record);
	}
}

static void mend_after_gap(struct recorder *recorder, uint64_t time_ns, uint64_t taken_ns)
{
	tracker_note_gap(&recorder->tracker, time_ns);
	if (recorder->input.table->target->filtered && !machine_self()->proc_is_foreign)
		lineage_mend(&recorder->lineage, taken_ns);
}

void recorder_note_gap(struct recorder *recorder, uint64_t time_ns)
{
	mend_after_gap(recorder, time_ns, machine_now_ns());
}

void recorder_note_dropped(struct recorder *recorder, uint64_t time_ns, uint64_t count)
{
	recorder->account.tally.lost += count;
	destination_add_count(recorder->input.destination, COUNTER_DROPPED, time_ns, count);
}

static void process_entry(struct recorder *recorder, const struct order_item *item,
			  uint64_t taken_ns)
{
	const struct queue_entry *entry = item->record;
	account_advance(&recorder->account, item->time_ns);
	switch (entry->kind) {
	case ENTRY_SAMPLE:
	case ENTRY_SHED_SAMPLE: {
		struct perf_sample sample;
		const struct stream *stream =
			drain_decode_sample(recorder->input.table, entry, &sample);
		if (stream)
			process_sample(recorder, stream, &sample, NULL);
		break;
	}
	case ENTRY_EXTRA:
		extra_list_add(&recorder->extras, recorder->input.table, entry, item->time_ns);
		break;
	case ENTRY_NOTICE:
	case ENTRY_SIDEBAND:
		process_sideband(recorder, entry);
		break;
	case ENTRY_SIDEBAND_GAP:
		mend_after_gap(recorder, item->time_ns, taken_ns);
		break;
	case ENTRY_DROPPED:
		recorder_note_dropped(recorder, item->time_ns, entry->dropped);
		if (recorder->off_cpu && item->time_ns <= recorder->end_ns)
			off_cpu_note_loss(recorder->off_cpu, entry->cpu, item->time_ns,
					  entry->dropped);
		break;
	case ENTRY_KERNEL_CHANGE:
		kernel_apply_change(&recorder->kernel, entry->change);
		kernel_change_destroy(entry->change);
		break;
	}
}

static void process_alone(struct recorder *recorder, const struct queue_batch *batch, size_t start,
			  uint64_t taken_ns)
{
	resolver_expect(&recorder->observer.resolver, batch->count - start);
	for (size_t i = start; i < batch->count; i++) {
		if (i + 2 < batch->count)
			cache_prefetch(batch->items[i + 2].record);
		if (i + 1 < batch->count)
			queue_entry_prefetch(batch->items[i + 1].record);
		if (UNLIKELY(i && i % RECYCLE_INTERVAL == 0))
			queue_recycle(batch->queue, batch->items[i].time_ns);
		process_entry(recorder, &batch->items[i], taken_ns);
	}
}

/* Returns how many records it has done. */
static size_t process_in_slices(struct recorder *recorder, const struct queue_batch *batch,
				uint64_t taken_ns)
{
	size_t done = 0;
	while (done < batch->count) {
		const struct order_item *items = batch->items + done;
		const size_t count = MIN(batch->count - done, (size_t)LOOKAHEAD_SLICE);
		if (done)
			queue_recycle(batch->queue, items->time_ns);
		struct preview *previews = lookahead_run(recorder->lookahead, items, count);
		if (!previews)
			break;
		for (size_t i = 0; i < count; i++) {
			lookahead_prefetch(recorder->lookahead, i);
			struct preview *preview = &previews[i];
			if (!preview->stream) {
				process_entry(recorder, &items[i], taken_ns);
				continue;
			}
			account_advance(&recorder->account, items[i].time_ns);
			process_sample(recorder, preview->stream, &preview->sample,
				       &preview->stack);
		}
		done += count;
	}
	return done;
}

void recorder_process(struct recorder *recorder, const struct queue_batch *batch)
{
	const uint64_t taken_ns = machine_now_ns();
	const size_t done = recorder->lookahead ? process_in_slices(recorder, batch, taken_ns) : 0;
	process_alone(recorder, batch, done, taken_ns);
	recorder->extras.waiting.len = 0;
	if (batch->complete_ns < recorder->end_ns)
		steering_update(&recorder->runtimes.input.steering);
	recorder->account.tally.has_met_bpf |= recorder->runtimes.input.steering.has_met_other_bpf;
	/* The last reading waits for the losses that only the end reveals. */
	if (batch->complete_ns != UINT64_MAX)
		account_advance(&recorder->account, batch->complete_ns);
	if (recorder->off_cpu && batch->complete_ns < recorder->end_ns)
		off_cpu_tick(recorder->off_cpu, batch->complete_ns);
}

static void forward_exit(void *context, const struct process *process)
{
	struct recorder *recorder = context;
	struct sink *sink = recorder->input.destination->sink;
	sink->add_exit(sink, process->serial, process->end_ns);
	runtimes_forget_process(&recorder->runtimes, process);
}

static void forget_object(void *context, const struct object *object)
{
	struct sink *sink = context;
	sink->forget_object(sink, object->serial);
}

static void judge(struct recorder *recorder, uint64_t end_ns)
{
	struct destination *destination = recorder->input.destination;
	if (recorder->input.table->target->filtered && destination->lost)
		notes_add(recorder->input.notes, NOTE_LOSS, NO_ID, "",
			  "whole CPUs were sampled, so the count of lost samples includes other "
			  "processes'");
	const struct cpu_gaps gaps =
		account_judge(&recorder->account, destination_window_start(destination, end_ns));
	destination_set_gaps(destination, &gaps);
}

void recorder_tidy(struct recorder *recorder, uint64_t now_ns)
{
	struct sink *sink = recorder->input.destination->sink;
	vec_for_each(object, &recorder->objects.all)
		if ((*object)->jit && (*object)->used_ns + NS_PER_S > (*object)->jit->read_ns)
			jit_update((*object)->jit);
	judge(recorder, now_ns);
	tracker_collect(&recorder->tracker, now_ns, forward_exit, recorder);
	runtimes_tidy(&recorder->runtimes, now_ns);
	counter_log_collect(&recorder->fields.counters, &recorder->tracker.tasks);
	const uint64_t keep_ns =
		recorder->input.settings->last_ns +
		(recorder->objects.all.len > MANY_OBJECTS ? NS_PER_S : OBJECT_LINGER_NS);
	objects_collect(&recorder->objects, now_ns - MIN(now_ns, keep_ns), forget_object, sink);
}

/* A loss is reported only with the next record that fits, and there may be none. */
static void add_last_losses(struct recorder *recorder, uint64_t end_ns, struct losses lost)
{
	struct destination *destination = recorder->input.destination;
	const uint64_t samples =
		usage_increase(lost.samples, recorder->reported.samples + recorder->merged_periods);
	recorder->account.tally.lost += samples;
	destination_add_count(destination, COUNTER_LOST, end_ns, samples);
	destination_add_count(destination, COUNTER_LOST_SIDEBAND, end_ns,
			      usage_increase(lost.sideband, recorder->reported.sideband));
}

/* So that a group's totals are what it counted. Whole CPUs would add the counts of strangers. */
static void add_remainders(struct recorder *recorder, uint64_t end_ns)
{
	const struct recorder_input *input = &recorder->input;
	const struct perf_origin nobody = {
		.time_ns = end_ns, .pid = NO_ID, .tid = NO_ID, .cpu = NO_ID
	};
	for (uint32_t event = 0; event < input->specs->len; event++) {
		if (input->table->target->filtered) {
			event_fields_note_strangers(&recorder->fields, input->specs, event);
			continue;
		}
		uint64_t period;
		const struct field_values *counts = event_fields_take_remainder(
			&recorder->fields, input->specs, event, &period);
		if (!counts)
			continue;
		struct observation observation;
		observer_observe_thread(&recorder->observer, &nobody, 0, END_NO_USER, &observation);
		observation.event = event;
		observation.period = period;
		observation.fields = counts;
		destination_add_sample(input->destination, &observation);
	}
}

static void write_what_is_open(struct recorder *recorder, uint64_t end_ns)
{
	if (recorder->off_cpu)
		off_cpu_settle(recorder->off_cpu, end_ns);
	command_lines_repeat(&recorder->command_lines, end_ns);
	runtimes_note_counts(&recorder->runtimes);
	kernel_find_unreported_pokes(&recorder->kernel);
	account_find_multiplexing(&recorder->account, &recorder->fields);
}

void recorder_settle(struct recorder *recorder, uint64_t end_ns)
{
	write_what_is_open(recorder, end_ns);
	judge(recorder, end_ns);
}

void recorder_finish(struct recorder *recorder, uint64_t end_ns, struct losses lost)
{
	write_what_is_open(recorder, end_ns);
	add_last_losses(recorder, end_ns, lost);
	account_note_multiplexing(&recorder->account);
	add_remainders(recorder, end_ns);
	account_advance(&recorder->account, UINT64_MAX);
	vec_for_each(process, &recorder->tracker.tasks.processes)
		if ((*process)->end_ns)
			forward_exit(recorder, *process);
	judge(recorder, end_ns);
}
