#include "report/output/heading.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/facts.h"
#include "libcommon/base/parse.h"
#include "libcommon/base/text.h"
#include "report/model/field.h"
#include "report/model/time_range.h"
#include "report/output/json.h"

#include <inttypes.h>

enum {
	MAX_MACHINES_NAMED = 4,
	MAX_FIELDS_WIDTH = 100,
	MAX_OMISSIONS = 8,
};

void heading_put_machine(struct buffer *out, const struct profile *profile)
{
	for (uint32_t i = 0; i < MIN(profile->inputs.len, (size_t)MAX_MACHINES_NAMED); i++) {
		const struct profile_input *input = &profile->inputs.data[i];
		const char *host = profile_fact(profile, i, FACT_HOST);
		const char *kernel = profile_fact(profile, i, FACT_KERNEL),
			   *arch = profile_fact(profile, i, FACT_ARCH);
		buffer_printf(out, "%s%s", i ? "; " : "", host && *host ? host : "unnamed host");
		if (kernel)
			buffer_printf(out, ", Linux %s", kernel);
		if (arch)
			buffer_printf(out, ", %s", arch);
		buffer_printf(out, ", %s", output_duration(input->end_ns - input->start_ns).text);
	}
	if (profile->inputs.len > MAX_MACHINES_NAMED)
		buffer_printf(out, "; and %zu more", profile->inputs.len - MAX_MACHINES_NAMED);
}

void heading_put_filter(struct buffer *out, const struct filter *filter)
{
	AUTO_BUFFER struct buffer text = { 0 };
	filter_put_names(&text, " --comms ", &filter->comms);
	filter_put_numbers(&text, " --pid ", &filter->pids);
	filter_put_numbers(&text, " --tid ", &filter->tids);
	filter_put_numbers(&text, " --cpu ", &filter->cpus);
	filter_put_names(&text, " --cgroups ", &filter->cgroups);
	filter_put_names(&text, " --focus ", &filter->focus);
	filter_put_names(&text, " --ignore ", &filter->ignore);
	filter_put_names(&text, " --dsos ", &filter->dsos);
	filter_put_names(&text, " --symbols ", &filter->symbols);
	vec_for_each(where, &filter->wheres)
		buffer_printf(&text, " --where '%s'", *where);
	if (filter->from_ns || filter->to_ns)
		buffer_printf(&text, " --time %.15g,", (double)filter->from_ns / NS_PER_S);
	if (filter->to_ns)
		buffer_printf(&text, "%.15g", (double)filter->to_ns / NS_PER_S);
	if (filter->hides_unnamed)
		buffer_put_text(&text, " --hide-unresolved");
	if (filter->no_idle)
		buffer_put_text(&text, " --no-idle");
	if (text.len)
		buffer_put(out, text.data + 1, text.len - 1);
}

void heading_put_quality(struct buffer *out, const struct summary *summary)
{
	buffer_printf(out, "Lost: %" PRIu64 "; idle: %.1f%%", summary->lost, summary->idle_percent);
	if (summary->max_stack)
		buffer_printf(out, "; stacks are cut to %u frames", summary->max_stack);
	else if (summary->user_stacks)
		buffer_printf(out, "; complete user stacks: %.1f%%",
			      heading_complete_percent(summary));
	else if (!summary->has_call_graphs && summary->all_samples)
		buffer_put_text(out, "; no call graphs (record with -g)");
}

/* Writes the line and empties it. */
static void write_line(struct output *output, const char *label, struct buffer *line)
{
	buffer_printf(&output->text, "# %s", label);
	text_put_safe(&output->text, buffer_text(line));
	buffer_put_u8(&output->text, '\n');
	line->len = 0;
}

void heading_put_omissions(struct buffer *out, const struct profile *profile)
{
	CLEANUP(hashmap_deinit) struct hashmap said = { 0 };
	vec_for_each(input, &profile->inputs) {
		vec_for_each(note, &input->notes) {
			const size_t count = said.len;
			if (strcmp(profile_text(profile, note->topic), NOTE_OMITTED) == 0 &&
			    hashmap_intern(&said, note->cause, (uint32_t)count) == count &&
			    count < MAX_OMISSIONS)
				buffer_printf(out, "%s%s", count ? "; " : "Note: ",
					      profile_text(profile, note->cause));
		}
	}
	if (said.len > MAX_OMISSIONS)
		buffer_printf(out, "; and %zu more, which --info lists", said.len - MAX_OMISSIONS);
}

void heading_put_samples(struct buffer *out, const struct selection *selection)
{
	const struct filter *filter = &selection->filter;
	const bool lists_branches = selection->profile->lists_branches;
	buffer_printf(out, "%s: %" PRIu64 " of event '%s'", lists_branches ? "Branches" : "Samples",
		      selection->whole.samples, output_event_name(selection));
	if (filter->weight == WEIGHT_FIELD) {
		buffer_printf(out, ", whose %s adds up to %s", filter->weight_field,
			      output_weight(selection, selection->whole.weight).text);
		const struct field *field =
			field_of_event(selection->profile, filter->event, filter->weight_field);
		if (field && field->type != FIELD_COUNTER &&
		    selection->profile->events.data[filter->event].period != 1)
			buffer_put_text(out, " in these samples alone (-c 1 records every event)");
		if (selection->negative_weights)
			buffer_printf(out, " with %" PRIu64 " negative value%s as 0",
				      selection->negative_weights,
				      text_plural(selection->negative_weights));
		if (selection->without_weight)
			buffer_printf(out, "; %" PRIu64 " more have none",
				      selection->without_weight);
	} else if (filter->weight > WEIGHT_FIELD) {
		buffer_printf(out,
			      filter->weight == WEIGHT_WALL
				      ? " and of waits, worth %s on and off the CPU"
				      : ", worth %s of wall-clock time (each divided by the "
					"threads running)",
			      output_weight(selection, selection->whole.weight).text);
	} else if (filter->weight == WEIGHT_PERIOD && !lists_branches) {
		buffer_printf(out, ", worth %s",
			      output_weight(selection, selection->whole.weight).text);
		output_put_scaling(out, selection->profile, filter->event);
	}
}

/* Those of the event's first schema, as far as one line holds them. */
static void put_fields(struct buffer *out, const struct selection *selection)
{
	vec_for_each(schema, &selection->profile->schemas) {
		if (schema->event != selection->filter.event || out->len)
			continue;
		vec_for_each(field, &schema->fields) {
			if (field_is_hidden(field))
				continue;
			buffer_put_text(out, out->len ? ", " : "Fields: ");
			if (out->len > MAX_FIELDS_WIDTH) {
				buffer_put_text(out, "and more that --info lists");
				break;
			}
			buffer_put_text(out, field->name);
			if (field->type == FIELD_SYSCALL)
				buffer_put_text(out, " (or " FIELD_SYSCALL_ALIAS ")");
			if (field_storage_of(field) == STORED_BRANCHES)
				buffer_put_text(out, " (-b lists them)");
		}
	}
}

void heading_write(struct output *output, const struct selection *selection, const char *label)
{
	AUTO_SUMMARY struct summary summary;
	summary_init(&summary, selection);
	AUTO_BUFFER struct buffer line = { 0 };
	heading_put_machine(&line, selection->profile);
	write_line(output, label, &line);
	AUTO_FREE char *indent = xasprintf("%*s", (int)strlen(label), "");

	heading_put_samples(&line, selection);
	write_line(output, indent, &line);
	put_fields(&line, selection);
	if (line.len)
		write_line(output, indent, &line);
	heading_put_quality(&line, &summary);
	write_line(output, indent, &line);

	AUTO_BUFFER struct buffer detail = { 0 };
	heading_put_filter(&detail, &selection->filter);
	if (detail.len) {
		const bool shows_totals =
			output->options.order == COST_TOTAL || !selection->selected.samples;
		const uint64_t kept = shows_totals ? selection_count_through_code(selection)
						   : selection->selected.samples;
		buffer_printf(&line, "Filter: %s keeps %" PRIu64 " of %" PRIu64 " samples",
			      buffer_text(&detail), kept, summary.event.samples);
		if (kept > selection->selected.samples)
			buffer_printf(&line, ", %" PRIu64 " of them in its callees",
				      kept - selection->selected.samples);
		if (selection->filter.is_by_clock)
			time_range_put_times(&line, selection->profile, &selection->filter);
		write_line(output, indent, &line);
	}
	detail.len = 0;
	summary_put_faults(&detail, &summary);
	if (detail.len) {
		buffer_printf(&line, "Warning: %s", buffer_text(&detail));
		write_line(output, indent, &line);
	}
	heading_put_omissions(&line, selection->profile);
	if (line.len)
		write_line(output, indent, &line);
}

void heading_write_facts(struct output *output)
{
	const struct profile *profile = output->selection->profile;
	AUTO_BUFFER struct buffer line = { 0 };
	vec_for_each(input, &profile->inputs) {
		vec_for_each(fact, &input->facts) {
			AUTO_BUFFER struct buffer value = { 0 };
			const char *key = heading_put_fact(&value, profile, fact);
			if (!key)
				continue;
			buffer_printf(&line, "%s: %s", key, buffer_text(&value));
			write_line(output, "", &line);
		}
		buffer_put_text(&output->text, "#\n");
	}
}

void heading_put_json_gaps(struct buffer *out, const struct summary *summary)
{
	if (!summary->gaps.cpu_ns)
		return;
	json_put_uint(out, "cpu_ns", summary->gaps.cpu_ns);
	json_open(out, "cpu_missing_ns", '{');
	for (enum cpu_gap gap = 0; gap < CPU_GAP_COUNT; gap++)
		if (summary->gaps.missing_ns[gap])
			json_put_uint(out, cpu_gap_key(gap), summary->gaps.missing_ns[gap]);
	json_close(out, '}');
}

void heading_write_json(struct output *output, const struct selection *selection)
{
	struct buffer *out = &output->text;
	AUTO_SUMMARY struct summary summary;
	summary_init(&summary, selection);
	json_put_text(out, "event", output_event_name(selection));
	const struct filter *filter = &selection->filter;
	json_put_text(out, "unit",
		      selection_weighs_time(selection)	? "ns"
		      : filter->weight == WEIGHT_FIELD	? filter->weight_field
		      : filter->weight == WEIGHT_PERIOD ? "events"
							: "samples");
	output_put_json_scaling(out, selection->profile, filter->event);
	json_put_uint(out, "samples", selection->whole.samples);
	json_put_uint(out, "weight", selection->whole.weight);
	json_put_uint(out, "lost", summary.lost);
	heading_put_json_gaps(out, &summary);
	json_put_bool(out, "finished", !summary.cut_inputs);
	json_put_uint(out, "damaged_chunks", summary.damaged_chunks);
	json_put_uint(out, "user_stacks", summary.user_stacks);
	json_put_uint(out, "complete_user_stacks", summary.complete_user_stacks);
	json_put_uint(out, "user_stack_weight", summary.user_weight);
	json_put_uint(out, "complete_user_stack_weight", summary.complete_user_weight);
}

void heading_put_note(struct buffer *out, const struct profile *profile,
		      const struct profile_note *note)
{
	const char *cause = profile_text(profile, note->cause);
	const char *name = note->object < profile->objects.len
				   ? profile_text(profile, profile->objects.data[note->object].name)
				   : "";
	if (!strstr(cause, name))
		buffer_printf(out, "%s: ", name);
	buffer_put_text(out, cause);
}

double heading_complete_percent(const struct summary *summary)
{
	const bool has_weight = summary->user_weight;
	const unsigned __int128 part =
		has_weight ? summary->complete_user_weight : summary->complete_user_stacks;
	const uint64_t tenths = (uint64_t)MIN(
		part * 1000 / (has_weight ? summary->user_weight : MAX(summary->user_stacks, 1U)),
		1000U);
	return (double)tenths / 10;
}

const char *heading_put_fact(struct buffer *out, const struct profile *profile,
			     const struct profile_fact *fact)
{
	const char *key = profile_text(profile, fact->key),
		   *value = profile_text(profile, fact->value);
	if (strcmp(key, FACT_START_NS) == 0 || strcmp(key, FACT_END_NS) == 0 ||
	    strcmp(key, FACT_SCRIPTS_UNIX_NS) == 0 || strcmp(key, FACT_TIME_STEP_NS) == 0 ||
	    text_starts_with(key, FACT_MULTIPLEXED_PREFIX) ||
	    text_starts_with(key, FACT_SCALED_PREFIX) ||
	    (cpu_gaps_has_fact(key) && strcmp(key, FACT_CPU_NS) != 0))
		return NULL;
	uint64_t number = 0;
	const bool is_number = parse_u64(value, &number);
	if (strcmp(key, FACT_CPU_NS) == 0 && is_number) {
		buffer_printf(out, "%s by the kernel's account", output_duration(number).text);
		return "cpu_time";
	}
	struct tm parts;
	if (strcmp(key, FACT_START_UNIX_NS) == 0 && is_number &&
	    gmtime_r(&(time_t){ (time_t)(number / NS_PER_S) }, &parts)) {
		char date[64];
		buffer_put(out, date, strftime(date, sizeof(date), "%F %T UTC", &parts));
		return "started";
	}
	buffer_put_text(out, strcmp(key, FACT_MEMORY) == 0 && is_number ? text_size(number).text
									: value);
	return key;
}
