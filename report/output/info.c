/* --info: the machine, the events, the code, and what is missing, as text or JSON. */
#include "libcommon/base/facts.h"
#include "libcommon/base/text.h"
#include "report/output/heading.h"
#include "report/output/info_fields.h"
#include "report/output/json.h"
#include "report/output/views.h"

#include <inttypes.h>

enum {
	MAX_BINARIES_PER_REASON = 8,
	LINE_WIDTH = 100,
};

static const char *const unit_names[EVENT_UNIT_COUNT] = {
	[UNIT_COUNT] = "events", [UNIT_CPU_NS] = "cpu_ns", [UNIT_OFF_CPU_NS] = "off_cpu_ns"
};

struct info {
	const struct profile *profile;
	struct summary summary;
	struct cost *events;
	uint64_t *object_samples; /* taken in each object */
	uint64_t unnamed_samples;
	u32_vec objects; /* most samples first */
};

static int compare_objects(const void *left, const void *right, void *object_samples)
{
	const uint64_t *samples = object_samples;
	const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	return COMPARE(samples[b], samples[a]) ?: COMPARE(a, b);
}

static void info_init(struct info *info, const struct selection *selection)
{
	const struct profile *profile = selection->profile;
	*info = (struct info){ .profile = profile,
			       .events = xcalloc(profile->events.len + 1, sizeof(struct cost)),
			       .object_samples =
				       xcalloc(profile->objects.len + 1, sizeof(uint64_t)) };
	summary_init(&info->summary, selection);
	summary_add_truncations(&info->summary, selection);
	selection_for_each(sample, selection) {
		const uint32_t frame = profile->stacks.data[profile->samples.stack[sample]].frame;
		cost_add(&info->events[profile->samples.event[sample]],
			 (struct cost){ profile->samples.period[sample], 1 });
		info->object_samples[profile_frame_function(profile, frame)->object]++;
		info->unnamed_samples += !profile_frame_function(profile, frame)->raw_name;
	}
	for (uint32_t object = 0; object < profile->objects.len; object++)
		vec_push(&info->objects, object);
	if (info->objects.len)
		qsort_r(info->objects.data, info->objects.len, sizeof(uint32_t), compare_objects,
			info->object_samples);
}

static void info_deinit(struct info *info)
{
	summary_deinit(&info->summary);
	free(info->events);
	free(info->object_samples);
	vec_deinit(&info->objects);
}

PRINTF_LIKE(2, 3) static void put_line(struct buffer *out, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO_FREE char *line = xvasprintf(format, args);
	va_end(args);
	text_put_safe(out, line);
	buffer_put_u8(out, '\n');
}

static void put_fact(struct buffer *out, const struct profile *profile,
		     const struct profile_fact *fact)
{
	AUTO_BUFFER struct buffer value = { 0 };
	const char *label = heading_put_fact(&value, profile, fact);
	if (label)
		put_line(out, "  %-18s %s", label, buffer_text(&value));
}

static void put_input(struct buffer *out, const struct profile *profile,
		      const struct profile_input *input)
{
	put_line(out, "%s", profile_text(profile, input->path));
	if (input->format_version)
		put_line(out, "  %-18s krec, version %u", "format", input->format_version);
	else
		put_line(out, "  %-18s perf.data", "format");
	put_line(out, "  %-18s %s", "size", text_size(input->file_size).text);
	/* The parts that matter, as --json gives them all. */
	vec_for_each(part, &input->parts)
		if (part->bytes >= input->file_size / 100)
			put_line(out, "    %-16s %s", profile_text(profile, part->name),
				 text_size(part->bytes).text);
	put_line(out, "  %-18s %s%s", "state", input->finished ? "finished" : "cut short",
		 input->damaged_chunks ? ", damaged" : "");
	put_line(out, "  %-18s %s", "duration",
		 output_duration(input->end_ns - input->start_ns).text);
	size_t unaffected = 0;
	vec_for_each(fact, &input->facts)
		if (!text_starts_with(profile_text(profile, fact->key), FACT_MITIGATION_PREFIX))
			put_fact(out, profile, fact);
	vec_for_each(fact, &input->facts) {
		const char *key = profile_text(profile, fact->key),
			   *value = profile_text(profile, fact->value);
		if (!text_starts_with(key, FACT_MITIGATION_PREFIX))
			continue;
		if (strcmp(value, "Not affected") == 0)
			unaffected++;
		else
			put_line(out, "  %-18s %s: %s", "vulnerability",
				 key + strlen(FACT_MITIGATION_PREFIX), value);
	}
	if (unaffected)
		put_line(out, "  %-18s not affected by %zu", "vulnerability", unaffected);
	buffer_put_u8(out, '\n');
}

static void put_samples(struct buffer *out, const struct info *info,
			const struct selection *selection)
{
	const struct summary *summary = &info->summary;
	const size_t threads = info->profile->threads.len, processes = info->profile->processes.len;
	put_line(out, "Samples: %" PRIu64 ", from %zu thread%s of %zu process%s",
		 selection->selected.samples, threads, text_plural(threads), processes,
		 processes == 1 ? "" : "es");
	vec_for_each(event, &info->profile->events) {
		const struct cost cost = info->events[event - info->profile->events.data];
		AUTO_FREE char *rate =
			event->frequency_hz ? xasprintf(", at %" PRIu64 " Hz", event->frequency_hz)
			: event->period	    ? xasprintf(", with period %" PRIu64, event->period)
					    : xstrdup("");
		const uint32_t index = (uint32_t)(event - info->profile->events.data);
		AUTO_BUFFER struct buffer scaling = { 0 };
		output_put_scaling(&scaling, info->profile, index);
		put_line(out, "  %10" PRIu64 "  of %s%s, worth %s%s", cost.samples,
			 profile_text(info->profile, event->name), rate,
			 event->unit == UNIT_COUNT ? text_count(cost.weight).text
						   : output_duration(cost.weight).text,
			 buffer_text(&scaling));
		info_fields_put_text(out, info->profile, index);
	}
	put_line(out, "  %10" PRIu64 "  idle", summary->idle.samples);
	put_line(out, "  %10" PRIu64 "  in code without a name", info->unnamed_samples);
	put_line(out, "  %10" PRIu64 "  lost", summary->lost);
	AUTO_BUFFER struct buffer faults = { 0 };
	summary_put_faults(&faults, summary);
	if (faults.len)
		put_line(out, "  Warning: %s", buffer_text(&faults));
	if (summary->counters[COUNTER_SKIPPED])
		put_line(out, "  Records of unknown types, skipped: %" PRIu64,
			 summary->counters[COUNTER_SKIPPED]);
}

static void put_reason(struct buffer *out, const struct info *info, enum stack_end end)
{
	const struct summary *summary = &info->summary;
	put_line(out, "  %10" PRIu64 " %6.2f%%  %s%s", summary->stack_ends[end],
		 cost_percent(summary->stack_ends[end], summary->user_stacks),
		 end == END_COMPLETE ? "complete: " : "truncated: ",
		 summary_explain_end(end)->cause);
	size_t count = 0;
	const char *usual = summary_explain_end(end)->remedy, *special = NULL;
	bool needs_usual = false;
	vec_for_each(truncation, &summary->truncations) {
		if (truncation->end != end || ++count > MAX_BINARIES_PER_REASON)
			continue;
		const char *name = profile_text(
			info->profile, info->profile->objects.data[truncation->object].name);
		put_line(out, "  %20s%" PRIu64 " in %s", "", truncation->samples, name);
		const char *remedy = summary_remedy(info->profile, truncation);
		needs_usual |= remedy == usual;
		special = remedy == usual ? special : remedy;
	}
	if (count > MAX_BINARIES_PER_REASON)
		put_line(out, "  %20sand %zu more binaries", "", count - MAX_BINARIES_PER_REASON);
	if (needs_usual && *usual)
		put_line(out, "  %20sremedy: %s", "", usual);
	if (special && *special)
		put_line(out, "  %20sremedy: %s", "", special);
}

static void put_code(struct output *output, const struct info *info)
{
	const struct profile *profile = info->profile;
	struct buffer *out = &output->text;
	buffer_put_text(out, "\nCode with samples\n");
	vec_for_each(index, &info->objects) {
		const struct profile_object *object = &profile->objects.data[*index];
		if (!info->object_samples[*index])
			break;
		const bool has_path = object->path && object->kind != OBJECT_MODULE &&
				      object->kind != OBJECT_KERNEL;
		put_line(out, "  %10" PRIu64 "  %-40s  %s", info->object_samples[*index],
			 object->id.size ? build_id_format(&object->id).text : "(no build ID)",
			 profile_text(profile, has_path ? object->path : object->name));
	}
	size_t column = 0;
	vec_for_each(object, &profile->objects) {
		if (object->kind != OBJECT_MODULE)
			continue;
		const char *name = profile_text(profile, object->name);
		if (!column || column + strlen(name) >= LINE_WIDTH) {
			buffer_put_text(out, column ? "\n " : "\nModules\n ");
			column = 1;
		}
		buffer_put_u8(out, ' ');
		text_put_safe(out, name);
		column += 1 + strlen(name);
	}
	buffer_put_text(out, column ? "\n" : "");
}

static void put_notes(struct buffer *out, const struct profile *profile)
{
	size_t count = 0;
	vec_for_each(input, &profile->inputs) {
		vec_for_each(note, &input->notes) {
			buffer_put_text(out, count++ ? "" : "\nNotes\n");
			AUTO_BUFFER struct buffer cause = { 0 };
			heading_put_note(&cause, profile, note);
			put_line(out, "  %s: %s", profile_text(profile, note->topic),
				 buffer_text(&cause));
			if (note->remedy)
				put_line(out, "    remedy: %s",
					 profile_text(profile, note->remedy));
		}
	}
}

void info_text_write(struct output *output)
{
	CLEANUP(info_deinit) struct info info;
	info_init(&info, output->selection);
	struct buffer *out = &output->text;
	vec_for_each(input, &info.profile->inputs)
		put_input(out, info.profile, input);
	put_samples(out, &info, output->selection);
	if (info.summary.user_stacks)
		buffer_printf(out, "\nUser stacks: %" PRIu64 "\n", info.summary.user_stacks);
	for (enum stack_end end = END_COMPLETE; end < STACK_END_COUNT; end++)
		if (info.summary.stack_ends[end])
			put_reason(out, &info, end);
	put_notes(out, info.profile);
	put_code(output, &info);
}

static void put_json_inputs(struct buffer *out, const struct profile *profile)
{
	json_open(out, "inputs", '[');
	vec_for_each(input, &profile->inputs) {
		json_open_line(out);
		json_put_text(out, "path", profile_text(profile, input->path));
		json_put_uint(out, "size", input->file_size);
		json_put_uint(out, "format_version", input->format_version);
		json_put_bool(out, "finished", input->finished);
		json_put_uint(out, "samples", input->sample_count);
		json_put_uint(out, "start_ns", input->start_ns);
		json_put_uint(out, "end_ns", input->end_ns);
		json_open(out, "bytes", '{');
		vec_for_each(part, &input->parts)
			json_put_uint(out, profile_text(profile, part->name), part->bytes);
		json_close(out, '}');
		json_open(out, "facts", '{');
		vec_for_each(fact, &input->facts)
			json_put_text(out, profile_text(profile, fact->key),
				      profile_text(profile, fact->value));
		buffer_put_text(out, "}}");
	}
	json_close(out, ']');
	json_open(out, "notes", '[');
	vec_for_each(input, &profile->inputs) {
		vec_for_each(note, &input->notes) {
			json_open_line(out);
			json_put_text(out, "topic", profile_text(profile, note->topic));
			json_put_text(
				out, "object",
				note->object < profile->objects.len
					? profile_text(profile,
						       profile->objects.data[note->object].name)
					: NULL);
			json_put_text(out, "cause", profile_text(profile, note->cause));
			json_put_text(out, "remedy", profile_text(profile, note->remedy));
			json_close(out, '}');
		}
	}
	json_close(out, ']');
}

static void put_json_lists(struct buffer *out, const struct info *info)
{
	const struct profile *profile = info->profile;
	json_open(out, "events", '[');
	vec_for_each(event, &profile->events) {
		json_open_line(out);
		json_put_text(out, "name", profile_text(profile, event->name));
		json_put_text(out, "unit", unit_names[event->unit]);
		json_put_uint(out, "frequency_hz", event->frequency_hz);
		json_put_uint(out, "period", event->period);
		json_put_uint(out, "samples", info->events[event - profile->events.data].samples);
		json_put_uint(out, "weight", info->events[event - profile->events.data].weight);
		output_put_json_scaling(out, profile, (uint32_t)(event - profile->events.data));
		info_fields_put_json(out, profile, (uint32_t)(event - profile->events.data));
		json_close(out, '}');
	}
	json_close(out, ']');
	json_open(out, "truncated_stacks", '[');
	vec_for_each(truncation, &info->summary.truncations) {
		json_open_line(out);
		json_put_text(out, "reason", summary_explain_end(truncation->end)->key);
		json_put_text(
			out, "object",
			profile_text(profile, profile->objects.data[truncation->object].name));
		json_put_uint(out, "samples", truncation->samples);
		json_put_text(out, "remedy", summary_remedy(profile, truncation));
		json_close(out, '}');
	}
	json_close(out, ']');
	json_open(out, "objects", '[');
	vec_for_each(index, &info->objects) {
		const struct profile_object *object = &profile->objects.data[*index];
		json_open_line(out);
		json_put_text(out, "name", profile_text(profile, object->name));
		json_put_text(out, "kind", object_traits[object->kind].name);
		json_put_text(out, "path", profile_text(profile, object->path));
		json_put_text(out, "build_id",
			      object->id.size ? build_id_format(&object->id).text : NULL);
		json_put_uint(out, "samples", info->object_samples[*index]);
		json_close(out, '}');
	}
	json_close(out, ']');
}

void info_json_write(struct output *output)
{
	CLEANUP(info_deinit) struct info info;
	info_init(&info, output->selection);
	const struct profile *profile = info.profile;
	const struct summary *summary = &info.summary;
	struct buffer *out = &output->text;
	buffer_put_u8(out, '{');
	json_put_uint(out, "format_version", profile->inputs.data[0].format_version);
	json_put_text(out, "host", profile_fact(profile, 0, FACT_HOST));
	json_put_text(out, "arch", profile_fact(profile, 0, FACT_ARCH));
	json_put_text(out, "kernel", profile_fact(profile, 0, FACT_KERNEL));
	json_put_uint(out, "duration_ns", summary->duration_ns);
	json_put_uint(out, "samples", output->selection->selected.samples);
	json_put_uint(out, "idle_samples", summary->idle.samples);
	json_put_uint(out, "unnamed_samples", info.unnamed_samples);
	json_put_uint(out, "lost", summary->lost);
	json_put_uint(out, "lost_sideband", summary->counters[COUNTER_LOST_SIDEBAND]);
	json_put_uint(out, "throttled", summary->counters[COUNTER_THROTTLED]);
	json_put_uint(out, "skipped_records", summary->counters[COUNTER_SKIPPED]);
	heading_put_json_gaps(out, summary);
	json_put_bool(out, "finished", !summary->cut_inputs);
	json_put_uint(out, "damaged_chunks", summary->damaged_chunks);
	json_put_uint(out, "user_stacks", summary->user_stacks);
	json_put_uint(out, "complete_user_stacks", summary->complete_user_stacks);
	json_open(out, "stack_ends", '{');
	for (enum stack_end end = 0; end < STACK_END_COUNT; end++)
		json_put_uint(out, summary_explain_end(end)->key, summary->stack_ends[end]);
	json_close(out, '}');
	put_json_inputs(out, profile);
	put_json_lists(out, &info);
	buffer_put_text(out, "}\n");
}
