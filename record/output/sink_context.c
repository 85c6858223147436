#include "record/output/sink_context.h"

#include "libcommon/base/text.h"
#include "libcommon/sched/waits.h"

static void add_settings(fact_list *facts, const struct settings *settings, uint32_t stack_size)
{
	AUTO_BUFFER struct buffer command_line = { 0 };
	for (char **word = settings->argv; *word; word++)
		text_put_shell_word(&command_line, *word);
	fact_list_add(facts, FACT_COMMAND_LINE, "%s", buffer_text(&command_line));
	fact_list_add(facts, FACT_TARGET, "%s", settings_target_name(&settings->target));
	if (settings->target.cpus.len)
		fact_list_add(facts, FACT_RECORDED_CPUS, "%zu", settings->target.cpus.len);
	fact_list_add(facts, FACT_CALL_GRAPH, "%s",
		      settings_call_graph_name(settings->sampling.call_graph));
	if (stack_size)
		fact_list_add(facts, FACT_STACK_SIZE, "%u", stack_size);
	fact_list_add(facts, FACT_KCORE, "%s", settings_kcore_name(settings->capture.kcore));
	fact_list_add(facts, FACT_EMBED, "%s", settings_embed_name(settings->capture.embed));
}

static struct record_event describe_event(const struct stream *stream,
					  const struct event_spec *spec,
					  const struct planned_event *planned)
{
	const uint64_t rate = stream->attr.sample_period;
	return (struct record_event){ .name = stream->name,
				      .unit = spec->unit,
				      .frequency_hz = stream->attr.freq ? rate : 0,
				      .period = stream->attr.freq ? 0 : rate,
				      .fields = planned->plan.fields.data,
				      .field_count = planned->plan.fields.len,
				      .format = planned->format ? spec->format : NULL,
				      .filter = spec->filter,
				      .is_grouped = spec->leader != NO_ID,
				      .leader = spec->leader };
}

void sink_context_describe(struct sink_context *context, const fact_list *machine_facts,
			   const struct stream_table *table, const event_spec_vec *specs)
{
	vec_for_each(fact, machine_facts)
		fact_list_add(&context->facts, fact->key, "%s", fact->value);
	add_settings(&context->facts, context->settings, sizing_whole_stack(&table->sizing));
	vec_for_each(stream, &table->streams) {
		if (stream->attr.type == PERF_TYPE_BREAKPOINT)
			vec_push(&context->breakpoints, stream->attr.bp_addr);
		/* An event has a stream for each of its PMUs. */
		if (stream->role == STREAM_SAMPLES && stream->event == context->events.len)
			vec_push(&context->events,
				 describe_event(stream, &specs->data[stream->event],
						&context->fields->events.data[stream->event]));
		else if (stream->role == STREAM_SWITCHES)
			vec_push(&context->events,
				 (struct record_event){ stream->name, UNIT_OFF_CPU_NS, .period = 1,
							.fields = wait_fields,
							.field_count = WAIT_FIELD_COUNT });
	}
}

void sink_context_deinit(struct sink_context *context)
{
	fact_list_deinit(&context->facts);
	vec_deinit(&context->events);
	vec_deinit(&context->breakpoints);
}
