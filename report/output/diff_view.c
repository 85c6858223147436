/* The table of --diff, as text, JSON or CSV. */
#include "libcommon/base/text.h"
#include "report/model/diff.h"
#include "report/output/columns.h"
#include "report/output/heading.h"
#include "report/output/json.h"
#include "report/output/views.h"

#include <inttypes.h>
#include <math.h>

enum {
	MAX_MODULES_NAMED = 20,
	MAX_PATHS = 20, /* each takes a pass over all stacks */
	STORY_INDENT = 12,
};

static const char *const side_names[DIFF_SIDES] = { "base", "new" };

static void write_text(struct output *output, const struct diff *diff);

static void write_diff(struct output *output, void (*write)(struct output *, const struct diff *))
{
	const struct view_options *options = &output->options;
	CLEANUP(diff_deinit) struct diff diff;
	diff_init(&diff, output->base, output->selection, &options->keys, options->order);
	size_t kept = 0;
	vec_for_each(row, &diff.rows)
		if (fmax(row->percent[DIFF_BASE], row->percent[DIFF_NEW]) >= options->percent_limit)
			diff.rows.data[kept++] = *row;
	diff.rows.len = output_row_count(output, kept);
	write(output, &diff);
	if (write == write_text)
		output_put_more_rows(output, kept - diff.rows.len);
}

static const struct profile *profile_of(const struct diff *diff, const struct diff_row *row)
{
	return diff->tables[diff_row_side(row)]->selection->profile;
}

static struct place place_of(const struct diff_row *row)
{
	return row->rows[diff_row_side(row)]->place;
}

static void write_modules(struct buffer *out, const struct diff *diff, enum diff_side side)
{
	size_t count = 0;
	vec_for_each(fact, &diff->facts) {
		if (strcmp(fact->key, "module") != 0 || !fact->values[side])
			continue;
		if (!count++)
			buffer_printf(out, "#   modules only in %s:", side_names[side]);
		if (count <= MAX_MODULES_NAMED) {
			buffer_put_u8(out, ' ');
			text_put_safe(out, fact->values[side]);
		}
	}
	if (count > MAX_MODULES_NAMED)
		buffer_printf(out, " and %zu more", count - MAX_MODULES_NAMED);
	buffer_put_text(out, count ? "\n" : "");
}

static void write_facts(struct buffer *out, const struct diff *diff)
{
	buffer_put_text(out, diff->facts.len ? "# The machines differ in:\n"
					     : "# The machines are alike.\n");
	vec_for_each(fact, &diff->facts) {
		if (strcmp(fact->key, "module") == 0)
			continue;
		AUTO_FREE char *line = xasprintf("#   %s: %s -> %s", fact->key,
						 fact->values[DIFF_BASE] ?: "(none)",
						 fact->values[DIFF_NEW] ?: "(none)");
		text_put_safe(out, line);
		buffer_put_u8(out, '\n');
	}
	write_modules(out, diff, DIFF_BASE);
	write_modules(out, diff, DIFF_NEW);
}

static void write_figures(struct output *output, const struct diff_row *row)
{
	struct buffer *out = &output->text;
	output_style(output, !row->significant ? "2" : row->change > 0 ? "31" : "32");
	buffer_printf(out, "%+8.2f%% %c", row->change, row->significant ? '*' : '~');
	if (!row->cost[DIFF_BASE].samples || !row->cost[DIFF_NEW].samples)
		buffer_printf(out, "%8s", row->cost[DIFF_NEW].samples ? "new" : "gone");
	else
		buffer_printf(out, "%7.2fx", row->ratio);
	output_style(output, "");
	buffer_printf(out, "%8.2f%%%8.2f%%", row->percent[DIFF_BASE], row->percent[DIFF_NEW]);
	if (output->options.show_samples)
		buffer_printf(out, " %9" PRIu64 " %9" PRIu64, row->cost[DIFF_BASE].samples,
			      row->cost[DIFF_NEW].samples);
}

static bool has_path(const struct diff *diff, const struct diff_row *row)
{
	return row->significant && row < diff->rows.data + MAX_PATHS;
}

/* Each line starts with '#', so that the rows can still be picked out. */
static void write_story(struct output *output, const struct diff *diff, const struct diff_row *row)
{
	AUTO_BUFFER struct buffer story = { 0 }, safe = { 0 };
	if (row->significant && output->options.graph != GRAPH_NONE)
		diff_put_story(&story, diff, row, has_path(diff, row));
	text_put_safe(&safe, buffer_text(&story));
	const size_t room = output_line_width(output) - STORY_INDENT;
	for (const char *rest = buffer_text(&safe); *rest;) {
		const char *space = strlen(rest) > room ? memrchr(rest, ' ', room + 1) : NULL;
		const size_t length = space		    ? (size_t)(space - rest)
				      : strlen(rest) > room ? strcspn(rest, " ")
							    : strlen(rest);
		output_style(output, "2");
		buffer_printf(&output->text, "%-*s%.*s", STORY_INDENT, "#", (int)length, rest);
		output_style(output, "");
		buffer_put_u8(&output->text, '\n');
		rest += length + strspn(rest + length, " ");
	}
}

static void write_text(struct output *output, const struct diff *diff)
{
	struct buffer *out = &output->text;
	heading_write(output, output->base, "Base: ");
	heading_write(output, output->selection, "New:  ");
	write_facts(out, diff);
	buffer_printf(
		out,
		"# What kept its proportions weighs %.2fx as much in new. With that taken out, "
		"Change is what\n"
		"# a row's %s cost adds to the base's whole. * marks a real change, ~ sampling "
		"noise.\n"
		"# Changes beyond sampling noise: %zu\n#\n#  Change     Ratio     Base      New%s",
		diff->scale, diff->kind == COST_TOTAL ? "total" : "self", diff->significant_count,
		output->options.show_samples ? "    Base n     New n" : "");
	CLEANUP(columns_deinit) struct columns columns;
	columns_init(&columns, &output->options.keys);
	vec_for_each(row, &diff->rows)
		columns_measure(&columns, profile_of(diff, row), place_of(row));
	columns_write_headings(&columns, output);
	vec_for_each(row, &diff->rows) {
		write_figures(output, row);
		columns_write(&columns, output, profile_of(diff, row), place_of(row));
		write_story(output, diff, row);
		if (!output_drain(output))
			break;
	}
}

void diff_text_write(struct output *output)
{
	write_diff(output, write_text);
}

static void put_json_story(struct buffer *out, const struct diff *diff, const struct diff_row *row)
{
	const str_id name = diff_row_name(diff, row);
	vec_for_each(alias, &diff->match.aliases)
		if (alias->name == name && !alias->is_inlined)
			json_put_text(out, row->rows[DIFF_NEW] ? "was" : "now",
				      diff_match_text(&diff->match,
						      row->rows[DIFF_NEW] ? alias->other : name));
	json_open(out, "includes", '[');
	vec_for_each(alias, &diff->match.aliases)
		if (alias->name == name && alias->is_inlined)
			json_put_text(out, NULL, diff_match_text(&diff->match, alias->other));
	json_close(out, ']');
	AUTO_VEC u32_vec path = { 0 };
	const double percent = has_path(diff, row) ? diff_find_path(diff, row, &path) : 0;
	if (!path.len)
		return;
	json_put_real(out, "under_percent", percent);
	json_open(out, "under", '[');
	vec_for_each(caller, &path)
		json_put_text(out, NULL, diff_match_text(&diff->match, *caller));
	json_close(out, ']');
}

static void put_json_row(struct buffer *out, const struct diff *diff, const struct diff_row *row)
{
	json_open_line(out);
	columns_put_json(out, &diff->tables[DIFF_NEW]->keys, profile_of(diff, row), place_of(row));
	json_put_real(out, "change", row->change);
	json_put_real(out, "ratio", row->ratio);
	json_put_real(out, "sigmas", row->sigmas);
	json_put_bool(out, "significant", row->significant);
	put_json_story(out, diff, row);
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		json_open(out, side_names[side], '{');
		json_put_real(out, "percent", row->percent[side]);
		json_put_uint(out, "samples", row->cost[side].samples);
		json_put_uint(out, "weight", row->cost[side].weight);
		json_close(out, '}');
	}
	json_close(out, '}');
}

static void write_json(struct output *output, const struct diff *diff)
{
	struct buffer *out = &output->text;
	buffer_put_u8(out, '{');
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		json_open(out, side_names[side], '{');
		heading_write_json(output, diff->tables[side]->selection);
		json_close(out, '}');
	}
	json_put_text(out, "cost", diff->kind == COST_TOTAL ? "total" : "self");
	json_put_real(out, "scale", diff->scale);
	json_open(out, "machines", '[');
	vec_for_each(fact, &diff->facts) {
		json_open_line(out);
		json_put_text(out, "key", fact->key);
		json_put_text(out, "base", fact->values[DIFF_BASE]);
		json_put_text(out, "new", fact->values[DIFF_NEW]);
		json_close(out, '}');
	}
	json_close(out, ']');
	json_open(out, "rows", '[');
	vec_for_each(row, &diff->rows) {
		put_json_row(out, diff, row);
		if (!output_drain(output))
			break;
	}
	buffer_put_text(out, "]}\n");
}

void diff_json_write(struct output *output)
{
	write_diff(output, write_json);
}

static void write_csv(struct output *output, const struct diff *diff)
{
	struct buffer *out = &output->text;
	buffer_put_text(out, "change,ratio,sigmas,significant");
	columns_put_csv_headings(out, &output->options.keys);
	buffer_put_text(out, ",base_percent,base_samples,base,new_percent,new_samples,new\n");
	vec_for_each(row, &diff->rows) {
		buffer_printf(out, "%.4f,", row->change);
		if (isfinite(row->ratio))
			buffer_printf(out, "%.4f", row->ratio);
		buffer_printf(out, ",%.2f,%s", row->sigmas, row->significant ? "true" : "false");
		columns_put_csv(out, &output->options.keys, profile_of(diff, row), place_of(row));
		for (enum diff_side side = 0; side < DIFF_SIDES; side++)
			buffer_printf(out, ",%.4f,%" PRIu64 ",%" PRIu64, row->percent[side],
				      row->cost[side].samples, row->cost[side].weight);
		buffer_put_u8(out, '\n');
		if (!output_drain(output))
			break;
	}
}

void diff_csv_write(struct output *output)
{
	write_diff(output, write_csv);
}
