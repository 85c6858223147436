#include "report/replay/perf_omissions.h"

#include "libcommon/base/facts.h"

enum {
	/* As many as perf adds by itself, to mend a chain. */
	MAX_HELPING_REGISTERS = 1,
	/* Below this share of the time, an event is taken to have been multiplexed. */
	COUNTED_PERCENT = 90,
};

#define BRANCH_DETAILS (PERF_SAMPLE_BRANCH_TYPE_SAVE | PERF_BRANCH_COUNTERS)

/*
 * A thread's counter on one CPU also counts as enabled while the thread runs on the others, so the
 * totals prove nothing. Only the time between a thread's successive samples on one counter does.
 */
static void add_times(struct perf_omissions *omissions, uint32_t event,
		      const struct perf_layout *layout, const struct perf_sample *sample)
{
	struct timed_reading now = { .id = perf_sample_counter(layout, sample, 0).id };
	if (!perf_sample_counter_times(layout, sample, &now.times.enabled_ns,
				       &now.times.running_ns))
		return;
	const uint32_t index = hashmap_intern(&omissions->reading_by_event_and_tid,
					      hashmap_pair(event, sample->origin.tid),
					      (uint32_t)omissions->last_readings.len);
	if (index == omissions->last_readings.len)
		vec_push(&omissions->last_readings, now);
	struct timed_reading *last = &omissions->last_readings.data[index];
	vec_resize(&omissions->times, MAX(omissions->times.len, event + (size_t)1));
	if (last->id == now.id && now.times.enabled_ns >= last->times.enabled_ns &&
	    now.times.running_ns >= last->times.running_ns) {
		struct counter_times *sum = &omissions->times.data[event];
		sum->enabled_ns += now.times.enabled_ns - last->times.enabled_ns;
		sum->running_ns += now.times.running_ns - last->times.running_ns;
	}
	*last = now;
}

void perf_omissions_add_sample(struct perf_omissions *omissions,
			       const struct perf_event_entry *entry,
			       const struct perf_known_event *known,
			       const struct perf_sample *sample)
{
	const struct perf_event_attr *attr = &entry->attr;
	/* With nothing to hold, it has four bytes of padding. */
	omissions->has_unread_data |= sample->raw_size > 4 && !known->format;
	omissions->has_data_addresses |=
		(int64_t)sample->data_addr > 0 && perf_events_has_addresses(attr);
	if (sample->user.regs && !known->method.copies_stack)
		omissions->has_user_registers |=
			__builtin_popcountll(attr->sample_regs_user) > MAX_HELPING_REGISTERS;
	if (sample->branch_count && attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) {
		omissions->has_unused_calls |= known->method.user_frames != USER_FRAMES_BRANCHES;
	} else if (sample->branch_count) {
		omissions->has_branch_details |= (attr->branch_sample_type & BRANCH_DETAILS) != 0;
		omissions->has_long_branch_stacks |= sample->branch_count > FIELD_MAX_BRANCHES;
	}
	if (!sample->counter_count)
		return;
	omissions->has_large_groups |=
		sample->counter_count > known->plan.counters.len + 1 &&
		(known->plan.fields.len == FIELDS_MAX || sample->counter_count > FIELDS_MAX);
	/* The kernel's own events never wait for a counter. */
	if (attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT &&
	    attr->type != PERF_TYPE_BREAKPOINT)
		add_times(omissions, known->index, &entry->layout, sample);
}

static void note_multiplexing(const struct perf_omissions *omissions, struct builder *builder)
{
	const struct profile *profile = builder->profile;
	for (size_t event = 0; event < omissions->times.len; event++) {
		const struct counter_times times = omissions->times.data[event];
		if (times.running_ns >= times.enabled_ns / 100 * COUNTED_PERCENT)
			continue;
		const struct profile_event *it = &profile->events.data[event];
		AUTO_FREE char *cause = xasprintf(
			"%s%s had a counter for about %.0f%% of the time, and the counts are not "
			"scaled up",
			it->leader == NO_ID ? "" : "the group of ", profile_text(profile, it->name),
			100.0 * (double)times.running_ns / (double)times.enabled_ns);
		builder_add_note(builder, NOTE_OMITTED, NO_ID, cause,
				 "record fewer events at once");
	}
}

void perf_omissions_note(const struct perf_omissions *omissions, struct builder *builder,
			 const struct perf_header *header, const struct perf_stream_result *result)
{
	const struct perf_contents *held = &result->contents;
	const uint64_t fields = held->sample_fields;
	const struct {
		bool is_held;
		const char *what;
	} kinds[] = {
		{ fields & PERF_SAMPLE_AUX || held->has_type[PERF_TOOL_AUXTRACE] ||
			  held->has_type[PERF_RECORD_AUX],
		  "a hardware trace" },
		{ fields & PERF_SAMPLE_REGS_INTR || omissions->has_user_registers,
		  "register values" },
		{ omissions->has_unread_data, "raw data without a format" },
		{ omissions->has_unused_calls, "LBR call stacks beside copied stacks" },
		{ omissions->has_branch_details, "the types and event counts of branches" },
		{ omissions->has_long_branch_stacks, "the older part of long branch stacks" },
		{ omissions->has_large_groups, "the last members of large groups" },
		{ held->has_type[PERF_RECORD_SWITCH] || held->has_type[PERF_RECORD_SWITCH_CPU_WIDE],
		  "context-switch records" },
		{ held->has_type[PERF_RECORD_NAMESPACES], "namespaces" },
		{ held->has_type[PERF_RECORD_TEXT_POKE], "changes to the kernel's code" },
		{ held->has_type[PERF_RECORD_READ], "the final counts of threads" },
		{ held->has_type[PERF_TOOL_STAT], "counts from perf stat" },
		{ held->has_guest_samples, "the code addresses of samples in virtual machines" },
		{ header->has_symbol_tables, "simpleperf's symbol tables" },
		{ result->skipped, "records of unknown types" },
	};
	note_multiplexing(omissions, builder);
	if (omissions->has_data_addresses)
		builder_add_note(builder, NOTE_OMITTED, NO_ID, NOTE_REMAP_CAUSE,
				 "krec -d follows it");
	AUTO_BUFFER struct buffer list = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (kinds[i].is_held)
			buffer_printf(&list, "%s%s", list.len ? ", " : "", kinds[i].what);
	if (!list.len)
		return;
	AUTO_FREE char *cause = xasprintf("in the perf.data but not shown: %s", buffer_text(&list));
	profile_add_note(builder->profile, builder->input, NOTE_OMITTED, NO_ID, cause,
			 header->is_by_simpleperf ? "simpleperf dump reads them"
						  : "perf script reads them");
}

void perf_omissions_deinit(struct perf_omissions *omissions)
{
	vec_deinit(&omissions->times);
	vec_deinit(&omissions->last_readings);
	hashmap_deinit(&omissions->reading_by_event_and_tid);
}
