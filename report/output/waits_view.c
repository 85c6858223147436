/* --waits, as text or JSON. */
#include "libcommon/base/text.h"
#include "report/model/names.h"
#include "report/model/wait_lines.h"
#include "report/output/field_text.h"
#include "report/output/heading.h"
#include "report/output/json.h"
#include "report/output/views.h"

enum {
	ROWS_SHOWN = 20,
	IDLE_ROWS_SHOWN = 10,
	/* In JSON, chains are followed for so many paths. */
	MAX_PATHS_EXPLAINED = 2000,
};

static void drop_small_rows(struct wait_table *table, const struct output *output)
{
	size_t kept = 0;
	vec_for_each(row, &table->rows) {
		const uint64_t whole_ns =
			row->is_idle ? table->idle_ns : table->blocked_ns + table->runnable_ns;
		if (cost_percent(row->sum.time_ns, whole_ns) >= output->options.percent_limit)
			table->rows.data[kept++] = *row;
	}
	table->rows.len = kept;
}

void waits_text_write(struct output *output)
{
	struct buffer *out = &output->text;
	CLEANUP(wait_table_deinit) struct wait_table table;
	wait_table_init(&table, output->selection);
	drop_small_rows(&table, output);
	/* Here the code filters keep a wait by any of its frames. */
	struct selection counted = *output->selection;
	counted.selected.samples = table.samples.len;
	heading_write(output, &counted, "");
	buffer_printf(out, "# %u thread%s: %s blocked, ", table.threads, text_plural(table.threads),
		      output_duration(table.blocked_ns).text);
	if (table.lives.has_states)
		buffer_printf(out, "%s waiting for a CPU, ",
			      output_duration(table.runnable_ns).text);
	buffer_printf(out, "%s idle\n", output_duration(table.idle_ns).text);
	if (!table.lives.has_states)
		buffer_put_text(out, "# Note: the file has no states or wakers; this krec's "
				     "--off-cpu records them\n");
	else if (!summary_has_call_graphs(table.lives.profile))
		buffer_put_text(out, "# Note: without stacks, few idle waits can be told from the "
				     "others; record with -g\n");
	buffer_put_u8(out, '\n');
	CLEANUP(wait_lines_deinit) wait_line_vec lines = { 0 };
	wait_lines_make(&lines, &table,
			(struct wait_line_limits){ output_line_width(output),
						   output->options.max_rows ?: ROWS_SHOWN,
						   output->options.max_rows ?: IDLE_ROWS_SHOWN });
	vec_for_each(line, &lines) {
		const bool stands_out =
			line->kind == WAIT_LINE_TITLE || line->kind == WAIT_LINE_CAUSE;
		if (stands_out)
			output_style(output, line->kind == WAIT_LINE_TITLE ? "1" : "33");
		text_put_safe(out, line->text);
		if (stands_out)
			output_style(output, "");
		buffer_put_u8(out, '\n');
	}
}

struct json_writer {
	struct buffer *out;
	const struct profile *profile;
	struct wait_table table;
	struct field_writer stacks;
	size_t paths_explained;
};

static void put_name(struct json_writer *writer, const char *key, str_id name)
{
	json_put_text(writer->out, key, name ? profile_text(writer->profile, name) : NULL);
}

static void put_stack(struct json_writer *writer, const char *key, uint32_t stack)
{
	if (stack == NO_ID)
		json_put_text(writer->out, key, NULL);
	else
		field_text_put_json_stack(&writer->stacks, writer->out, key, writer->profile,
					  stack);
}

static void put_where(struct json_writer *writer, struct place_in_code place, str_id lock_name,
		      uint64_t lock_addr)
{
	put_name(writer, "place", place.own);
	put_name(writer, "reason", place.reason);
	if (lock_name || !lock_addr)
		put_name(writer, "lock", lock_name);
	else
		json_put_address(writer->out, "lock", lock_addr);
}

static void put_interrupt(struct buffer *out, enum interrupt_kind kind)
{
	json_put_text(out, "interrupt", kind ? interrupt_names[kind] : NULL);
}

static void put_sum(struct buffer *out, const struct wait_sum *sum)
{
	json_put_uint(out, "time_ns", sum->time_ns);
	json_put_uint(out, "count", sum->count);
	json_put_uint(out, "mean_ns", sum->time_ns / sum->count);
	json_put_uint(out, "max_ns", sum->longest_ns);
	json_put_uint(out, "estimated_ns", sum->estimated_ns);
}

static void put_causes(struct json_writer *writer, const struct wait_path *path)
{
	struct buffer *out = writer->out;
	CLEANUP(wait_causes_deinit) struct wait_causes causes;
	wait_causes_init(&causes, &writer->table, path);
	json_open(out, "wakers", '[');
	vec_for_each(waker, &causes.wakers) {
		json_open(out, NULL, '{');
		put_name(writer, "comm", waker->comm);
		put_interrupt(out, waker->interrupt);
		json_put_bool(out, "unended", waker->is_unended);
		json_put_bool(out, "fatal", waker->is_fatal);
		json_put_uint(out, "time_ns", waker->time_ns);
		json_put_uint(out, "count", waker->count);
		json_put_uint(out, "estimated_ns", waker->estimated_ns);
		put_stack(writer, "stack", waker->stack);
		json_close(out, '}');
	}
	json_close(out, ']');
	json_open(out, "causes", '[');
	vec_for_each(cause, &causes.chain) {
		json_open(out, NULL, '{');
		json_put_uint(out, "depth", cause->depth);
		json_put_real(out, "percent", cause->percent);
		put_name(writer, "comm", cause->comm);
		json_put_text(out, "state",
			      cause->kind == CAUSE_RUNNING	    ? "running"
			      : cause->kind != CAUSE_WAITING	    ? NULL
			      : wait_state_is_blocked(cause->state) ? wait_state_names[cause->state]
								    : "runnable");
		put_interrupt(out, cause->interrupt);
		put_where(writer, cause->place, cause->lock_name, 0);
		json_close(out, '}');
	}
	json_close(out, ']');
}

static void put_row(struct json_writer *writer, const struct wait_row *row)
{
	struct buffer *out = writer->out;
	json_open_line(out);
	put_name(writer, "comm", row->comm);
	json_put_uint(out, "threads", row->threads);
	json_put_text(out, "state", wait_state_names[row->state]);
	json_put_bool(out, "idle", row->is_idle);
	put_where(writer, row->place, row->lock_name, row->has_many_locks ? 0 : row->lock_addr);
	put_sum(out, &row->sum);
	json_open(out, "paths", '[');
	for (uint32_t i = 0; i < row->path_count; i++) {
		const struct wait_path *path = &writer->table.paths.data[row->first_path + i];
		json_open(out, NULL, '{');
		put_sum(out, &path->sum);
		put_stack(writer, "stack", path->stack);
		if (wait_state_is_blocked(row->state) &&
		    writer->paths_explained++ < MAX_PATHS_EXPLAINED)
			put_causes(writer, path);
		json_close(out, '}');
	}
	buffer_put_text(out, "]}");
}

static void put_single(struct json_writer *writer, uint32_t sample)
{
	struct buffer *out = writer->out;
	const struct profile *profile = writer->profile;
	const struct wait wait = wait_table_read(&writer->table, sample);
	json_open_line(out);
	json_put_text(out, "comm", names_comm(profile, profile->samples.thread[sample]));
	json_put_uint(out, "tid", profile->threads.data[profile->samples.thread[sample]].tid);
	json_put_uint(out, "start_ns", wait.start_ns);
	json_put_uint(out, "time_ns", wait.end_ns - wait.start_ns);
	put_where(writer, wait_table_place(&writer->table, profile->samples.stack[sample]),
		  wait.lock_name, wait.lock_addr);
	field_text_put_json(&writer->stacks, out, profile, sample);
	put_stack(writer, "stack", profile->samples.stack[sample]);
	json_close(out, '}');
}

void waits_json_write(struct output *output)
{
	struct buffer *out = &output->text;
	struct json_writer writer = { .out = out, .profile = output->selection->profile };
	struct wait_table *table = &writer.table;
	wait_table_init(table, output->selection);
	drop_small_rows(table, output);
	buffer_put_u8(out, '{');
	heading_write_json(output, output->selection);
	json_put_uint(out, "blocked_ns", table->blocked_ns);
	json_put_uint(out, "runnable_ns", table->runnable_ns);
	json_put_uint(out, "idle_ns", table->idle_ns);
	json_open(out, "places", '[');
	for (size_t i = 0; i < table->rows.len; i++) {
		put_row(&writer, &table->rows.data[i]);
		if (!output_drain(output))
			break;
	}
	json_close(out, ']');
	json_open(out, "longest", '[');
	vec_for_each(sample, &table->longest)
		put_single(&writer, *sample);
	buffer_put_text(out, "]}\n");
	wait_table_deinit(table);
	field_writer_deinit(&writer.stacks);
}
