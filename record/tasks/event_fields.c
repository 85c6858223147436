#include "record/tasks/event_fields.h"

#include "libcommon/base/facts.h"
#include "record/sandbox/requests.h"

enum {
	REMAINDER_WARNING_PERCENT = 3,
};

static struct trace_format *parse_format(const struct event_spec *spec, struct notes *notes)
{
	AUTO_FREE char *system = xstrndup(spec->name, strcspn(spec->name, ":"));
	struct trace_format *format = NULL;
	struct error *error =
		trace_format_parse(system, spec->format, strlen(spec->format), &format);
	if (error)
		notes_add(notes, NOTE_OMITTED, NO_ID, "", "the fields of %s are not stored: %s",
			  spec->name, error->message);
	else if (trace_format_left_out(format))
		notes_add(notes, NOTE_OMITTED, NO_ID, "",
			  "the last %zu fields of %s are not stored", trace_format_left_out(format),
			  spec->name);
	error_destroy(error);
	return format;
}

static void plan_event(struct event_fields *fields, const event_spec_vec *specs,
		       const struct stream *stream, struct notes *notes)
{
	const uint32_t index = stream->event;
	const struct event_spec *spec = &specs->data[index];
	struct planned_event *event = &fields->events.data[index];
	event->format = spec->format ? parse_format(spec, notes) : NULL;
	field_plan_init(&event->plan, &stream->layout, event->format);
	event->first_argument = (uint32_t)event->plan.fields.len;
	vec_for_each(argument, &spec->arguments)
		field_plan_add(&event->plan, (struct field){ argument->name, argument->type,
							     HOLDS_ARGUMENT, NO_ID });
	for (uint32_t member = index + 1; member < specs->len && specs->data[member].is_read &&
					  specs->data[member].leader == index;
	     member++)
		if (!field_plan_add_counter(&event->plan, specs->data[member].name, member,
					    member - index))
			notes_add(notes, NOTE_OMITTED, NO_ID, "make the group smaller",
				  "the counts of %s are not stored", specs->data[member].name);
}

void event_fields_init(struct event_fields *fields, const event_spec_vec *specs,
		       const struct stream_table *table, struct notes *notes)
{
	*fields = (struct event_fields){ .notes = notes };
	vec_resize(&fields->events, specs->len);
	AUTO_FREE bool *is_planned = xcalloc(specs->len + 1, sizeof(bool));
	vec_for_each(stream, &table->streams) {
		if (stream->role != STREAM_SAMPLES || stream->event >= specs->len ||
		    is_planned[stream->event] || specs->data[stream->event].is_read)
			continue;
		is_planned[stream->event] = true;
		plan_event(fields, specs, stream, notes);
	}
}

void event_fields_deinit(struct event_fields *fields)
{
	vec_for_each(event, &fields->events) {
		field_plan_deinit(&event->plan);
		trace_format_destroy(event->format);
	}
	vec_deinit(&fields->events);
	counter_log_deinit(&fields->counters);
	field_values_deinit(&fields->values);
}

uint64_t event_fields_count(struct event_fields *fields, const struct stream *stream,
			    const struct perf_sample *sample)
{
	counter_log_advance(&fields->counters, &stream->layout, sample, stream->attr.inherit,
			    fields->increases);
	const size_t count = MIN(sample->counter_count, (uint32_t)FIELDS_MAX);
	for (size_t i = 0; i < count && stream->event + i < fields->events.len; i++)
		fields->events.data[stream->event + i].counted += fields->increases[i];
	return fields->increases[0];
}

static void read_arguments(struct event_fields *fields, const struct stream *stream,
			   const struct perf_sample *sample)
{
	struct planned_event *event = &fields->events.data[stream->event];
	const probe_argument_vec *arguments = &stream->variant->arguments;
	for (size_t i = 0; i < MIN(arguments->len, event->plan.fields.len - event->first_argument);
	     i++) {
		const struct probe_argument *argument = &arguments->data[i];
		uint64_t value;
		if (probe_argument_read(argument, &stream->layout, sample, &value)) {
			field_values_set(&fields->values, event->first_argument + i, value);
		} else if (argument->place == ARGUMENT_STACK && !event->has_missed_argument) {
			event->has_missed_argument = true;
			notes_add(fields->notes, NOTE_OMITTED, NO_ID,
				  "record with -g, which copies more of it",
				  "some samples of %s lack %s, which lay outside their copy of the "
				  "stack",
				  stream->name, argument->name);
		}
	}
}

const struct field_values *event_fields_read(struct event_fields *fields,
					     const struct stream *stream, struct resolver *resolver,
					     const struct perf_sample *sample)
{
	const struct planned_event *event =
		stream->event < fields->events.len ? &fields->events.data[stream->event] : NULL;
	if (!event || !event->plan.fields.len)
		return NULL;
	field_plan_read(&event->plan, resolver, sample, fields->increases, &fields->values);
	if (stream->variant)
		read_arguments(fields, stream, sample);
	return &fields->values;
}

const struct field_values *event_fields_take_remainder(struct event_fields *fields,
						       const event_spec_vec *specs, uint32_t leader,
						       uint64_t *ret_period)
{
	const struct field_plan *plan = &fields->events.data[leader].plan;
	field_values_clear(&fields->values);
	bool any = false;
	for (size_t i = 0; i < plan->counters.len; i++) {
		const uint32_t member = leader + plan->counters.data[i];
		const uint64_t count = request_event_totals(member).count;
		const uint64_t rest = count - MIN(count, fields->events.data[member].counted);
		field_values_set(&fields->values, plan->first_counter + i, rest);
		any |= rest > 0;
		if (100 * (double)rest > REMAINDER_WARNING_PERCENT * (double)count)
			notes_add(fields->notes, NOTE_OMITTED, NO_ID,
				  "sample the leader more often, or leave out :S",
				  "%.0f%% of %s came after a thread's last sample, and is shown as "
				  "[unknown]",
				  100 * (double)rest / (double)count, specs->data[member].name);
	}
	const uint64_t count = any ? request_event_totals(leader).count : 0;
	*ret_period = count - MIN(count, fields->events.data[leader].counted);
	return any ? &fields->values : NULL;
}

void event_fields_note_strangers(const struct event_fields *fields, const event_spec_vec *specs,
				 uint32_t leader)
{
	if (fields->events.data[leader].plan.counters.len)
		notes_add(fields->notes, NOTE_OMITTED, NO_ID,
			  "leave out :S, or record without --tree and probes",
			  "the group of %s counts whole CPUs, so each sample has all that ran "
			  "there since the one before, and its totals are not the target's",
			  specs->data[leader].name);
}
