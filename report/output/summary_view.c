/* --summary: what a maintainer would ask for first, in a size that a mail or an issue takes. */
#include "libcommon/base/facts.h"
#include "libcommon/base/parse.h"
#include "libcommon/base/text.h"
#include "report/model/calltree.h"
#include "report/model/wait_lines.h"
#include "report/output/heading.h"
#include "report/output/views.h"

#include <inttypes.h>

/* With the titles and the blank lines, the limits add up to 60 lines. */
enum {
	WIDTH = 76,
	LABEL_WIDTH = 10,
	HEAD_LINES = 18,
	FUNCTIONS = 8,
	WAIT_LINES = 10,
	WAIT_ROWS = 3,
	INSTRUCTIONS = 9,
	COMMANDS = 6,
	CALLERS = 6,
	NAME_WIDTH = 44,
	MIN_CALLER_PERCENT = 10,
};

struct sheet {
	struct output *output;
	struct buffer line; /* in the making, and not yet safe */
	size_t lines;
};

/* Takes letters off the end of safe text until it has at most that width. Returns its length. */
static size_t fitting_length(const char *text, size_t width)
{
	AUTO_FREE char *copy = xstrndup(text, 4 * width);
	size_t len = strlen(copy);
	while (len && (((uint8_t)text[len] & 0xc0) == 0x80 || output_width(copy) > width))
		copy[--len] = '\0';
	return len;
}

/* Writes the line in at most so many, of which all but the first are indented. */
static void end_line(struct sheet *sheet, size_t max_lines, size_t indent)
{
	AUTO_BUFFER struct buffer safe = { 0 };
	text_put_safe(&safe, buffer_text(&sheet->line));
	sheet->line.len = 0;
	const char *rest = buffer_text(&safe);
	for (size_t i = 0; i < max_lines && (!i || *rest); i++, sheet->lines++) {
		const size_t margin = i ? indent : 0;
		size_t len = fitting_length(rest, WIDTH - margin);
		const bool is_cut = rest[len] && i + 1 == max_lines;
		const char *space = rest[len] ? memrchr(rest, ' ', len + 1) : NULL;
		if (is_cut)
			len = fitting_length(rest, WIDTH - margin - 3);
		else if (space && space - rest > WIDTH / 2)
			len = (size_t)(space - rest);
		buffer_printf(&sheet->output->text, "%*s%.*s%s\n", (int)margin, "", (int)len, rest,
			      is_cut ? "..." : "");
		rest += len + strspn(rest + len, " ");
	}
}

static struct buffer *start_item(struct sheet *sheet, const char *label)
{
	buffer_printf(&sheet->line, "%-*s", LABEL_WIDTH, label);
	return &sheet->line;
}

/* The last line of the head is kept for saying what did not fit. */
static bool end_item(struct sheet *sheet, size_t max_lines)
{
	const size_t room = HEAD_LINES - 1 - sheet->lines;
	if (sheet->line.len > LABEL_WIDTH)
		end_line(sheet, MIN(max_lines, room), LABEL_WIDTH);
	sheet->line.len = 0;
	return room;
}

static void put_fact(struct buffer *out, const struct profile *profile, const char *key,
		     const char *unit)
{
	vec_for_each(fact, &profile->inputs.data[0].facts) {
		if (strcmp(profile_text(profile, fact->key), key) != 0)
			continue;
		buffer_put_text(out, out->len > LABEL_WIDTH ? ", " : "");
		heading_put_fact(out, profile, fact);
		buffer_put_text(out, unit);
	}
}

static void write_machine(struct sheet *sheet, const struct profile *profile)
{
	struct buffer *line = start_item(sheet, "Machine");
	if (profile->inputs.len > 1)
		buffer_printf(line, "the first of %zu recordings", profile->inputs.len);
	put_fact(line, profile, FACT_HOST, "");
	put_fact(line, profile, FACT_CPU_MODEL, "");
	put_fact(line, profile, FACT_CPUS, " CPUs");
	put_fact(line, profile, FACT_MEMORY, "");
	put_fact(line, profile, FACT_ARCH, "");
	end_item(sheet, 2);
	start_item(sheet, "Kernel");
	put_fact(line, profile, FACT_KERNEL, "");
	put_fact(line, profile, FACT_OS, "");
	put_fact(line, profile, FACT_KERNEL_VERSION, "");
	end_item(sheet, 2);
	buffer_put_text(
		start_item(sheet, "Recorded"),
		output_duration(profile->inputs.data[0].end_ns - profile->inputs.data[0].start_ns)
			.text);
	put_fact(line, profile, FACT_START_UNIX_NS, "");
	put_fact(line, profile,
		 profile_fact(profile, 0, FACT_COMMAND_LINE) ? FACT_COMMAND_LINE : FACT_RECORDER,
		 "");
	end_item(sheet, 2);
}

static void write_commands(struct sheet *sheet)
{
	struct selection *selection = sheet->output->selection;
	const struct sort_keys keys = sort_keys_of("comm");
	AUTO_TABLE struct table *table = table_create(selection, &keys, false);
	struct buffer *line = start_item(sheet, "Ran");
	for (size_t i = 0; i < MIN(table->rows.len, (size_t)COMMANDS); i++) {
		buffer_put_text(line, i ? ", " : "");
		sort_key_put(line, keys.keys[0], selection->profile, table->rows.data[i].place);
		buffer_printf(line, " %.1f%%",
			      selection_percent(selection, table->rows.data[i].self));
	}
	if (table->rows.len > COMMANDS)
		buffer_printf(line, ", and %zu more", table->rows.len - COMMANDS);
	end_item(sheet, 2);
}

static void write_trust(struct sheet *sheet)
{
	const struct selection *selection = sheet->output->selection;
	const struct profile *profile = selection->profile;
	AUTO_SUMMARY struct summary summary;
	summary_init(&summary, selection);
	heading_put_samples(start_item(sheet, "Profile"), selection);
	end_item(sheet, 2);
	AUTO_FREE bool *has_samples = profile_events_with_samples(profile);
	struct buffer *others = start_item(sheet, "Also");
	for (uint32_t event = 0; event < profile->events.len; event++)
		if (has_samples[event] && event != selection->filter.event &&
		    profile->events.data[event].unit != UNIT_OFF_CPU_NS)
			buffer_printf(others, "%s%s",
				      others->len > LABEL_WIDTH ? ", " : "with --event: ",
				      profile_text(profile, profile->events.data[event].name));
	end_item(sheet, 1);
	heading_put_filter(start_item(sheet, "Filter"), &selection->filter);
	end_item(sheet, 1);
	heading_put_quality(start_item(sheet, "Trust"), &summary);
	end_item(sheet, 1);
	summary_put_faults(start_item(sheet, "Warning"), &summary);
	end_item(sheet, 3);
	size_t left_out = 0;
	CLEANUP(hashmap_deinit) struct hashmap said = { 0 };
	vec_for_each(input, &profile->inputs) {
		vec_for_each(note, &input->notes) {
			if (strcmp(profile_text(profile, note->topic), NOTE_DETAIL) == 0 ||
			    hashmap_get(&said, note->cause) != NO_ID)
				continue;
			hashmap_put(&said, note->cause, 0);
			heading_put_note(start_item(sheet, "Note"), profile, note);
			left_out += !end_item(sheet, 3);
		}
	}
	if (!left_out)
		return;
	buffer_printf(start_item(sheet, ""), "and %zu more note%s, which --info lists", left_out,
		      text_plural(left_out));
	end_line(sheet, 1, 0);
}

PRINTF_LIKE(2, 3) static void write_title(struct sheet *sheet, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO_FREE char *title = xvasprintf(format, args);
	va_end(args);
	end_line(sheet, 1, 0);
	buffer_put_text(&sheet->line, title);
	end_line(sheet, 1, 0);
}

static void put_name(struct buffer *out, const char *name, size_t width)
{
	AUTO_BUFFER struct buffer safe = { 0 };
	text_put_safe(&safe, name);
	const char *text = buffer_text(&safe);
	const bool is_cut = text[fitting_length(text, width)];
	buffer_put(out, text, fitting_length(text, is_cut ? width - 3 : width));
	buffer_put_text(out, is_cut ? "..." : "");
}

/* One caller's chain for as long as it has most of the cost; else the main ones side by side. */
static void write_callers(struct sheet *sheet, struct table *table, const struct table_row *row)
{
	AUTO_CALLTREE struct calltree *tree =
		calltree_of_row(table, row, CALLS_UP, COST_SELF, true);
	calltree_expand(tree, CALLTREE_ROOT);
	const struct call_node root = tree->nodes.data[CALLTREE_ROOT];
	struct buffer *line = &sheet->line;
	for (uint32_t i = 0; i < MIN(root.child_count, 2U); i++) {
		uint32_t node = root.first_child + i;
		const double percent =
			cost_percent(tree->nodes.data[node].total.weight, root.total.weight);
		if (i && percent < MIN_CALLER_PERCENT)
			break;
		buffer_printf(line, "%s%.0f%% ", i ? "; " : "           from ", percent);
		const bool is_alone = !i && (root.child_count == 1 ||
					     cost_percent(tree->nodes.data[node + 1].total.weight,
							  root.total.weight) < MIN_CALLER_PERCENT);
		put_name(line, calltree_name(tree, node),
			 is_alone ? NAME_WIDTH + 10 : NAME_WIDTH / 2 + 2);
		for (size_t depth = 0; is_alone && depth < CALLERS; depth++) {
			calltree_expand(tree, node);
			const struct call_node *callee = &tree->nodes.data[node];
			node = callee->first_child;
			if (!callee->child_count ||
			    tree->nodes.data[node].total.weight < root.total.weight / 2 ||
			    line->len + strlen(" < ") + strlen(calltree_name(tree, node)) > WIDTH)
				break;
			buffer_printf(line, " < %s", calltree_name(tree, node));
		}
	}
	if (line->len)
		end_line(sheet, 1, 0);
}

static void write_functions(struct sheet *sheet, struct table *table)
{
	const struct profile *profile = table->selection->profile;
	write_title(sheet, "Hottest functions, by their own cost");
	for (size_t i = 0; i < MIN(table->rows.len, (size_t)FUNCTIONS); i++) {
		const struct table_row *row = &table->rows.data[i];
		const struct profile_function *function =
			profile_frame_function(profile, row->place.frame);
		buffer_printf(&sheet->line, "%7.2f%%  ",
			      selection_percent(table->selection, row->self));
		put_name(&sheet->line, profile_text(profile, function->name), NAME_WIDTH);
		buffer_printf(
			&sheet->line, "  %s",
			profile_text(profile,
				     function->place
					     ?: profile->objects.data[function->object].name));
		end_line(sheet, 1, 0);
		write_callers(sheet, table, row);
	}
}

static void write_waits(struct sheet *sheet)
{
	const struct selection *shown = sheet->output->selection;
	struct filter filter = shown->filter;
	filter.event = profile_find_event(shown->profile, UNIT_OFF_CPU_NS);
	filter.weight = WEIGHT_PERIOD;
	if (filter.event == NO_ID)
		return;
	AUTO_SELECTION struct selection *waits = selection_create(shown->profile, &filter);
	CLEANUP(wait_table_deinit) struct wait_table table;
	wait_table_init(&table, waits);
	write_title(sheet, "Main waits: %s blocked, %s for a CPU, %s idle",
		    output_duration(table.blocked_ns).text, output_duration(table.runnable_ns).text,
		    output_duration(table.idle_ns).text);
	const size_t last_line = sheet->lines + WAIT_LINES;
	for (size_t i = 0; i < MIN(table.rows.len, (size_t)WAIT_ROWS); i++) {
		const struct wait_row *row = &table.rows.data[i];
		buffer_printf(&sheet->line, "%9s %s", text_duration(row->sum.time_ns).text,
			      row->is_idle ? "idle: " : "");
		wait_lines_put_row(&sheet->line, shown->profile, row);
		end_line(sheet, MIN(last_line - sheet->lines, (size_t)2), LABEL_WIDTH);
		buffer_printf(&sheet->line, "%*s", LABEL_WIDTH + 1, "");
		if (wait_lines_put_main_waker(&sheet->line, &table, row))
			end_line(sheet, MIN(last_line - sheet->lines, (size_t)1), 0);
		sheet->line.len = 0;
	}
}

static int compare_heat(const void *left, const void *right, void *context)
{
	const struct annotation_line *lines = context;
	const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	return COMPARE(lines[b].self.weight, lines[a].self.weight) ?: COMPARE(a, b);
}

/* A sample's address is often that of the instruction after the slow one, so both are shown. */
static void choose_lines(const struct annotation *annotation, u32_vec *chosen)
{
	const struct annotation_line *lines = annotation->lines.data;
	AUTO_VEC u32_vec hot = { 0 };
	vec_reserve(&hot, 1);
	for (uint32_t i = 0; i < annotation->lines.len; i++)
		if (lines[i].kind == LINE_INSTRUCTION && lines[i].self.samples)
			vec_push(&hot, i);
	qsort_r(hot.data, hot.len, sizeof(*hot.data), compare_heat, (void *)lines);
	AUTO_FREE bool *is_chosen = xcalloc(annotation->lines.len, sizeof(bool));
	for (size_t i = 0; i < hot.len && chosen->len + 2 <= INSTRUCTIONS; i++) {
		for (uint32_t at = hot.data[i], count = annotation->is_by_line ? 1 : 2;
		     count && at != NO_ID && lines[at].kind != LINE_FOLD; at--) {
			count -= lines[at].kind == LINE_INSTRUCTION;
			if (lines[at].kind == LINE_INSTRUCTION && !is_chosen[at])
				vec_push(chosen, at);
			is_chosen[at] = true;
		}
	}
	vec_sort(chosen, vec_compare_u32);
}

static void write_instructions(struct sheet *sheet, const struct table *table,
			       const struct table_row *row)
{
	const struct output *output = sheet->output;
	const struct profile *profile = output->selection->profile;
	const struct subject subject =
		subject_of_row(output->selection, table_row_function(table, row));
	AUTO_ANNOTATION struct annotation *annotation = NULL;
	struct error *error = annotation_create(output->selection, output->catalog, &subject,
						&output->options.annotation, &annotation);
	write_title(sheet, "Hottest %s of %s",
		    !error && annotation->is_by_line ? "lines" : "instructions",
		    profile_text(profile, profile_frame_function(profile, row->place.frame)->name));
	if (error) {
		buffer_printf(&sheet->line, "  %s", error->message);
		end_line(sheet, 3, 2);
		error_destroy(error);
		return;
	}
	AUTO_VEC u32_vec chosen = { 0 };
	choose_lines(annotation, &chosen);
	vec_for_each(index, &chosen) {
		const struct annotation_line *line = &annotation->lines.data[*index];
		if (line->self.samples)
			buffer_printf(&sheet->line, "%7.2f%%",
				      cost_percent(line->self.weight, annotation->self.weight));
		buffer_printf(&sheet->line,
			      annotation->is_by_line ? "%*s  %5u: %s%s%s" : "%*s  +0x%-4x %s%s%s",
			      line->self.samples ? 0 : 8, "", line->offset, line->text,
			      *line->comment ? "  # " : "", line->comment);
		end_line(sheet, 1, 0);
	}
}

/* The instruction at which an idle CPU halts tells nobody anything. */
static const struct table_row *first_busy_row(const struct table *table)
{
	const struct profile *profile = table->selection->profile;
	struct filter filter = table->selection->filter;
	filter.no_idle = true;
	AUTO_SELECTION struct selection *busy = selection_create(profile, &filter);
	AUTO_TABLE struct table *hottest = table_create(busy, &table->keys, false);
	vec_for_each(row, &table->rows)
		if (!hottest->rows.len || !sort_keys_compare(&table->keys, profile, row->place,
							     hottest->rows.data[0].place))
			return row;
	return NULL;
}

void summary_text_write(struct output *output)
{
	struct sheet sheet = { .output = output };
	write_machine(&sheet, output->selection->profile);
	write_commands(&sheet);
	write_trust(&sheet);
	const struct sort_keys keys = sort_keys_of(SORT_KEYS_DEFAULT);
	AUTO_TABLE struct table *table = table_create(output->selection, &keys, false);
	/* Every wait ends in the scheduler. */
	const bool has_functions =
		table->rows.len && output_event(output->selection).unit != UNIT_OFF_CPU_NS;
	if (has_functions)
		write_functions(&sheet, table);
	write_waits(&sheet);
	const struct table_row *first =
		has_functions && output->catalog ? first_busy_row(table) : NULL;
	if (first)
		write_instructions(&sheet, table, first);
	buffer_deinit(&sheet.line);
}
