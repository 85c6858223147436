/* One record for each sample: in the layout of perf script, or as JSON Lines. */
#include "libcommon/base/clock.h"
#include "libcommon/base/text.h"
#include "report/model/names.h"
#include "report/model/summary.h"
#include "report/model/where.h"
#include "report/output/field_text.h"
#include "report/output/json.h"
#include "report/output/text_cache.h"
#include "report/output/views.h"

#include <inttypes.h>

static bool shows(const struct output *output, enum script_column column)
{
	return (output->options.script_columns ?: SCRIPT_USUAL) & column;
}

static void put_frame_line(struct buffer *out, const struct output *output, uint32_t frame,
			   uint32_t level)
{
	const struct profile *profile = output->selection->profile;
	const uint64_t addr = profile->frames.data[frame].addr;
	const struct profile_function *function = profile_frame_function(profile, frame);
	const struct profile_object *object = profile_frame_object(profile, frame);
	if (shows(output, SCRIPT_IP))
		buffer_printf(out, "%16" PRIx64, addr);
	if (shows(output, SCRIPT_SYM)) {
		buffer_put_u8(out, ' ');
		text_put_safe(out, profile_text(profile, frame_name(profile, frame, level)));
		if (shows(output, SCRIPT_SYMOFF) && function->raw_name && addr >= function->start &&
		    !object_traits[object->kind].is_runtime)
			buffer_printf(out, "+0x%" PRIx64, addr - function->start);
	}
	const str_id where =
		object->kind == OBJECT_BINARY && object->path ? object->path : object->name;
	if (shows(output, SCRIPT_DSO) || (level && shows(output, SCRIPT_SYM))) {
		buffer_put_text(out, " (");
		text_put_safe(out, level ? "inlined" : profile_text(profile, where));
		buffer_put_u8(out, ')');
	}
	buffer_put_u8(out, '\n');
	const struct profile_line *line = frame_line(profile, frame, level);
	if (shows(output, SCRIPT_SRCLINE) && line && line->file) {
		buffer_put_text(out, "  ");
		text_put_safe(out, text_basename(profile_text(profile, line->file)));
		buffer_printf(out, ":%u\n", line->line);
	}
}

static void make_frame_lines(struct buffer *out, const void *context, uint32_t frame)
{
	const struct output *output = context;
	for (uint32_t level = frame_levels(output->selection->profile, frame); level--;) {
		buffer_put_u8(out, '\t');
		put_frame_line(out, output, frame, level);
	}
}

static void put_thread(struct output *output, uint32_t index, size_t comm_width)
{
	const struct profile *profile = output->selection->profile;
	const struct profile_thread *thread = &profile->threads.data[index];
	struct buffer *out = &output->text;
	const char *comm = names_comm(profile, index);
	if (shows(output, SCRIPT_COMM)) {
		output_pad(output, comm, comm_width);
		/* Readers of this layout skip lines that start with '#'. */
		if (*comm == '#')
			buffer_printf(out, "\\x%02x", *comm++);
		text_put_safe(out, comm);
		buffer_put_u8(out, ' ');
	}
	if (shows(output, SCRIPT_PID) && shows(output, SCRIPT_TID))
		buffer_printf(out, "%5d/%-5d ", (int32_t)thread->pid, (int32_t)thread->tid);
	else if (shows(output, SCRIPT_PID | SCRIPT_TID))
		buffer_printf(out, "%5d ",
			      (int32_t)(shows(output, SCRIPT_PID) ? thread->pid : thread->tid));
}

static void put_sample_line(struct output *output, size_t sample, size_t comm_width)
{
	const struct profile *profile = output->selection->profile;
	const struct profile_samples *samples = &profile->samples;
	struct buffer *out = &output->text;
	const bool shows_ns = output->options.shows_ns;
	put_thread(output, samples->thread[sample], comm_width);
	if (shows(output, SCRIPT_CPU) && samples->cpu[sample] != PROFILE_NO_CPU)
		buffer_printf(out, "[%03u] ", samples->cpu[sample]);
	if (shows(output, SCRIPT_TIME))
		buffer_printf(out, "%5" PRIu64 ".%0*" PRIu64 ": ",
			      samples->time_ns[sample] / NS_PER_S, shows_ns ? 9 : 6,
			      samples->time_ns[sample] % NS_PER_S / (shows_ns ? 1 : NS_PER_US));
	/* A tracepoint's line has it only where a list of columns asks for it. */
	if (shows(output, SCRIPT_PERIOD) &&
	    (!shows(output, SCRIPT_FIELDS) || !field_text_is_traced(profile, sample)))
		buffer_printf(out, "%10" PRIu64 " ", samples->period[sample]);
	if (!shows(output, SCRIPT_EVENT))
		return;
	text_put_safe(out,
		      profile_text(profile, profile->events.data[samples->event[sample]].name));
	buffer_put_text(out, ": ");
}

/* The names that the command line mentions. They may be borrowed from `where`. */
static void list_wanted_fields(const struct output *output, struct where *where, name_list *names)
{
	const struct filter *filter = &output->selection->filter;
	const struct sort_keys *keys = &output->options.keys;
	for (size_t i = 0; i < keys->len; i++)
		if (keys->keys[i]->scope == SCOPE_SAMPLE)
			vec_push(names, keys->keys[i]->name);
	if (filter->weight == WEIGHT_FIELD)
		vec_push(names, filter->weight_field);
	if (output->options.measures.stats_field)
		vec_push(names, output->options.measures.stats_field);
	vec_for_each(text, &filter->wheres)
		error_discard(where_parse(*text, where));
	vec_for_each(node, &where->nodes)
		if (node->name)
			vec_push(names, node->name);
}

void script_text_write(struct output *output)
{
	const struct profile *profile = output->selection->profile;
	const bool shows_code = shows(output, SCRIPT_IP | SCRIPT_SYM | SCRIPT_DSO);
	const bool has_stacks = shows_code && output->options.graph != GRAPH_NONE &&
				summary_has_call_graphs(profile);
	struct buffer *out = &output->text;
	AUTO_TEXT_CACHE struct text_cache frames = { 0 };
	CLEANUP(field_writer_deinit) struct field_writer fields = { 0 };
	AUTO_WHERE struct where where = { 0 };
	AUTO_VEC name_list wanted = { 0 };
	list_wanted_fields(output, &where, &wanted);
	selection_for_each(sample, output->selection) {
		put_sample_line(output, sample, has_stacks ? 0 : 16);
		if (shows(output, SCRIPT_FIELDS))
			field_text_put(&fields, out, profile, sample, &wanted);
		const bool ends_here =
			has_stacks || !shows_code ||
			(shows(output, SCRIPT_FIELDS) && field_text_is_traced(profile, sample));
		buffer_put_u8(out, ends_here ? '\n' : ' ');
		const struct profile_stack *node =
			&profile->stacks.data[profile->samples.stack[sample]];
		if (has_stacks) {
			for (; node->depth; node = &profile->stacks.data[node->parent])
				text_cache_put(&frames, out, make_frame_lines, output, node->frame);
			buffer_put_u8(out, '\n');
		} else if (!ends_here) {
			put_frame_line(out, output, node->frame, 0);
		}
		if (!output_drain(output))
			break;
	}
}

static void make_json_thread(struct buffer *out, const void *context, uint32_t index)
{
	const struct profile *profile = context;
	const struct profile_thread *thread = &profile->threads.data[index];
	buffer_put_u8(out, '{');
	json_put_text(out, "host", profile_text(profile, profile->inputs.data[thread->input].host));
	json_put_text(out, "comm", names_comm(profile, index));
	json_put_uint(out, "pid", thread->pid);
	json_put_uint(out, "tid", thread->tid);
	json_put_text(out, "cgroup", thread->cgroup ? profile_text(profile, thread->cgroup) : NULL);
}

static void put_json_sample(struct buffer *out, const struct profile *profile, size_t sample)
{
	const struct profile_samples *samples = &profile->samples;
	const struct profile_stack *leaf = &profile->stacks.data[samples->stack[sample]];
	if (samples->cpu[sample] == PROFILE_NO_CPU)
		json_put_text(out, "cpu", NULL);
	else
		json_put_uint(out, "cpu", samples->cpu[sample]);
	json_put_uint(out, "time_ns", samples->time_ns[sample]);
	json_put_text(out, "event",
		      profile_text(profile, profile->events.data[samples->event[sample]].name));
	json_put_uint(out, "period", samples->period[sample]);
	json_put_text(out, "sym", profile_text(profile, frame_name(profile, leaf->frame, 0)));
	json_put_text(out, "dso",
		      profile_text(profile, profile_frame_object(profile, leaf->frame)->name));
	json_put_text(out, "stack_end", summary_explain_end(leaf->end)->key);
}

void script_json_write(struct output *output)
{
	const struct profile *profile = output->selection->profile;
	struct buffer *out = &output->text;
	AUTO_TEXT_CACHE struct text_cache threads = { 0 };
	CLEANUP(field_writer_deinit) struct field_writer fields = { 0 };
	selection_for_each(sample, output->selection) {
		text_cache_put(&threads, out, make_json_thread, profile,
			       profile->samples.thread[sample]);
		put_json_sample(out, profile, sample);
		if (profile->schemas.len)
			field_text_put_json(&fields, out, profile, sample);
		if (output->options.graph != GRAPH_NONE)
			field_text_put_json_stack(&fields, out, "stack", profile,
						  profile->samples.stack[sample]);
		buffer_put_text(out, "}\n");
		if (!output_drain(output))
			break;
	}
}
