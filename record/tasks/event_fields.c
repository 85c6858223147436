#include "record/tasks/event_fields.h"

#include "libcommon/base/facts.h"
#include "record/sandbox/requests.h"

enum {
	REMAINDER_WARNING_PERCENT = 3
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
	*fields = (struct event_fields){ 0 };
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

const struct field_values *event_fields_read(struct event_fields *fields,
					     const struct stream *stream, struct resolver *resolver,
					     const struct perf_sample *sample)
{
	const struct planned_event *event =
		stream->event < fields->events.len ? &fields->events.data[stream->event] : NULL;
	if (!event || !event->plan.fields.len)
		return NULL;
	field_plan_read(&event->plan, resolver, sample, fields->increases, &fields->values);
	for (size_t i = 0; stream->variant && i < stream->variant->arguments.len; i++) {
		uint64_t value;
		if (event->first_argument + i < event->plan.fields.len &&
		    probe_argument_read(&stream->variant->arguments.data[i], &stream->layout,
					sample, &value))
			field_values_set(&fields->values, event->first_argument + i, value);
	}
	return &fields->values;
}

void event_fields_note_remainders(const struct event_fields *fields, const event_spec_vec *specs,
				  struct notes *notes)
{
	for (uint32_t event = 0; event < fields->events.len; event++) {
		const uint64_t count =
			specs->data[event].is_read ? request_event_totals(event).count : 0;
		const uint64_t held = fields->events.data[event].counted;
		if (held < count &&
		    100 * (double)(count - held) > REMAINDER_WARNING_PERCENT * (double)count)
			notes_add(notes, NOTE_OMITTED, NO_ID,
				  "sample the leader more often, or leave out :S",
				  "%.0f%% of %s came after a thread's last sample, and is in none",
				  100 * (double)(count - held) / (double)count,
				  specs->data[event].name);
	}
}
