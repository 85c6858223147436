/* One page that needs neither krep nor a network: summary, flame graph, table and hot code. */
#include "libcommon/base/text.h"
#include "libcommon/base/version.h"
#include "report/output/asset.h"
#include "report/output/escape.h"
#include "report/output/heading.h"
#include "report/output/html_code.h"
#include "report/output/svg.h"
#include "report/output/views.h"

#include <inttypes.h>
#include <math.h>

ASSET(html_style, "page.css");
ASSET(html_script, "page.js");

/* Rows past the first MAX_ROWS are shown only if their total cost is at least this. */
#define MIN_TOTAL_PERCENT 1.0

enum {
	MAX_ROWS = 1000,
	MAX_TRUNCATIONS = 10,
};

/* Appends the text between two tags, unless it is empty, and empties it. */
static void put_between(struct buffer *out, const char *open, struct buffer *text,
			const char *close)
{
	if (!text->len)
		return;
	buffer_put_text(out, open);
	escape_markup(out, buffer_text(text));
	buffer_put_text(out, close);
	text->len = 0;
}

static void put_head(struct buffer *out, const struct selection *selection)
{
	AUTO_BUFFER struct buffer text = { 0 };
	buffer_put_text(out,
			"<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n"
			"<meta name=viewport content=\"width=device-width\">\n"
			"<meta name=generator content=\"krep " PROGRAM_VERSION "\">\n"
			"<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; "
			"style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n");
	heading_put_machine(&text, selection->profile);
	put_between(out, "<title>Profile: ", &text, "</title>\n");
	buffer_printf(out, "<style>\n%s</style>\n<header>\n", html_style);
	heading_put_machine(&text, selection->profile);
	put_between(out, "<h1>", &text, "</h1>\n");
	buffer_printf(&text, "Profile of %s ", output_event_name(selection));
	heading_put_filter(&text, &selection->filter);
	put_between(out, "<p>", &text, "</p>\n");
	buffer_put_text(out, "<nav><a href=#flame>Flame graph</a><a href=#functions>Functions</a>"
			     "<a href=#code>Hot code</a><a "
			     "href=#machine>Recording</a></nav>\n</header>\n<main>\n");
}

static void put_figures(struct buffer *out, const struct selection *selection,
			const struct summary *summary)
{
	buffer_printf(out, "<div class=figures><div><b>%s</b>samples</div>",
		      text_count(selection->selected.samples).text);
	if (selection->filter.weight != WEIGHT_SAMPLES)
		buffer_printf(out, "<div><b>%s</b>%s</div>",
			      output_weight(selection, selection->selected.weight).text,
			      selection->filter.weight == WEIGHT_WALL	   ? "on and off the CPU"
			      : selection->filter.weight == WEIGHT_LATENCY ? "of wall-clock time"
									   : "in total");
	buffer_printf(out, "<div><b>%s</b>samples lost</div><div><b>%.1f%%</b>idle</div>",
		      text_count(summary->lost).text, summary->idle_percent);
	if (summary->user_stacks)
		buffer_printf(out, "<div><b>%.1f%%</b>complete user stacks</div>",
			      heading_complete_percent(summary));
	buffer_put_text(out, "</div>\n");
	AUTO_BUFFER struct buffer faults = { 0 };
	summary_put_faults(&faults, summary);
	put_between(out, "<p class=warning>Warning: ", &faults, "</p>\n");
}

static void put_costs(struct buffer *out, const struct selection *selection, struct cost self,
		      struct cost total)
{
	buffer_printf(out, "<tr data-self=%" PRIu64 ">", self.weight);
	const struct cost costs[] = { self, total };
	for (size_t i = 0; i < ARRAY_SIZE(costs); i++) {
		const double percent = selection_percent(selection, costs[i]);
		if (i && !total.samples)
			buffer_put_text(out, "<td>");
		else
			buffer_printf(out, "<td class=\"number bar\" style=--p:%.1f%%>%.2f%%",
				      percent, percent);
	}
	buffer_printf(out, "<td class=number>%" PRIu64, self.samples);
}

/* The page sorts by data-value, since the texts have units. */
static void put_measures(struct buffer *out, const struct measures *measures,
			 const struct table_row *row)
{
	vec_for_each(measure, &measures->list)
		buffer_printf(out, "<td class=number data-value=\"%s\">%s",
			      measures_number(measures, measure, row).text,
			      measures_text(measures, measure, row).text);
}

/* `annotated` gives the listing of each function's row that has one. */
static void put_row(struct buffer *out, const struct measures *measures,
		    const struct table_row *row, const struct hashmap *annotated)
{
	const struct table *table = measures->table;
	const struct profile *profile = table->selection->profile;
	put_costs(out, table->selection, row->self, row->total);
	put_measures(out, measures, row);
	AUTO_BUFFER struct buffer text = { 0 };
	for (size_t i = 0; i < table->keys.len; i++) {
		sort_key_put(&text, table->keys.keys[i], profile, row->place);
		if (strcmp(table->keys.keys[i]->name, "sym") != 0) {
			buffer_put_text(out, "<td class=name>");
			put_between(out, "", &text, "");
			continue;
		}
		const struct profile_function *function =
			profile_frame_function(profile, row->place.frame);
		const uint32_t listing = hashmap_get(annotated, function->row);
		if (listing != NO_ID)
			buffer_printf(out, "<td><a class=name href=#f%u>", listing);
		put_between(out, listing != NO_ID ? "" : "<td><span class=name>", &text,
			    listing != NO_ID ? "</a>" : "</span>");
		buffer_put_text(out, "<a class=find href=#flame data-name=\"");
		escape_markup(out, profile_text(profile, function->name));
		buffer_put_text(out, "\">in the graph</a>");
	}
	buffer_put_u8(out, '\n');
}

static void put_headings(struct buffer *out, const struct view_options *options,
			 const struct measures *measures)
{
	const struct table *table = measures->table;
	buffer_put_text(out, "<section id=functions><h2>Functions</h2>\n");
	AUTO_BUFFER struct buffer overall = { 0 };
	measures_put_overall(&overall, measures);
	put_between(out, "<p class=remark>", &overall, "</p>\n");
	buffer_printf(out,
		      "<input id=filter type=search "
		      "placeholder=Filter aria-label=Filter>\n"
		      "<div class=scroll><table><thead><tr><th class=number%s>Self<th "
		      "class=number%s>Total<th class=number>Samples",
		      options->order == COST_SELF ? " aria-sort=descending" : "",
		      options->order == COST_TOTAL ? " aria-sort=descending" : "");
	vec_for_each(measure, &measures->list) {
		buffer_put_text(out, "<th class=number>");
		escape_markup(out, measure->heading);
	}
	for (size_t i = 0; i < table->keys.len; i++) {
		buffer_put_text(out, "<th>");
		escape_markup(out, table->keys.keys[i]->heading);
	}
	buffer_put_text(out, "<tbody>\n");
}

static void put_table(struct buffer *out, const struct output *output,
		      const struct hashmap *annotated)
{
	const struct view_options *options = &output->options;
	AUTO_TABLE struct table *table = table_create(output->selection, &options->keys, true);
	table_sort(table, options->order);
	AUTO_MEASURES struct measures measures;
	measures_init(&measures, table, &options->measures, options->order);
	put_headings(out, options, &measures);
	struct cost rest = { 0 };
	size_t shown = 0;
	vec_for_each(row, &table->rows) {
		const double beside = measures_largest_share(&measures, row);
		const double total = selection_percent(output->selection, row->total);
		const double ranked =
			selection_percent(output->selection, table_row_cost(row, options->order));
		if ((shown < MAX_ROWS || fmax(total, beside) >= MIN_TOTAL_PERCENT) &&
		    fmax(ranked, beside) >= options->percent_limit) {
			put_row(out, &measures, row, annotated);
			shown++;
		} else {
			cost_add(&rest, row->self);
		}
	}
	if (shown < table->rows.len) {
		buffer_put_text(out, "<tfoot>");
		put_costs(out, output->selection, rest, (struct cost){ 0 });
		buffer_printf(out, "<td colspan=%zu>%s smaller rows\n",
			      measures.list.len + table->keys.len,
			      text_count(table->rows.len - shown).text);
	}
	buffer_put_text(out, "</table></div></section>\n");
}

static void put_functions(struct output *output)
{
	const struct profile *profile = output->selection->profile;
	const struct sort_keys keys = sort_keys_of(SORT_KEYS_DEFAULT);
	AUTO_TABLE struct table *hottest = table_create(output->selection, &keys, false);
	AUTO_BUFFER struct buffer code = { 0 };
	CLEANUP(hashmap_deinit) struct hashmap annotated = { 0 };
	const size_t count = html_put_code(&code, output, hottest);
	for (uint32_t i = 0; i < count; i++)
		hashmap_put(&annotated,
			    profile_frame_function(profile, hottest->rows.data[i].place.frame)->row,
			    i);
	put_table(&output->text, output, &annotated);
	buffer_put_text(
		&output->text,
		"<section id=code><h2>Hot code</h2>\n<p class=remark>Self is an instruction's "
		"share of its function's own cost. "
		"Beneath is its share of the function's total, spent in what it called.</p>\n");
	buffer_put(&output->text, code.data, code.len);
	buffer_put_text(&output->text, "</section>\n");
}

static void put_pair(struct buffer *out, const char *key, const char *value, const char *remedy)
{
	buffer_put_text(out, "<tr><th>");
	escape_markup(out, key);
	buffer_put_text(out, "<td>");
	escape_markup(out, value);
	buffer_put_text(out, *remedy ? "; " : "");
	escape_markup(out, remedy);
	buffer_put_u8(out, '\n');
}

static void put_recording(struct buffer *out, const struct profile *profile,
			  const struct summary *summary)
{
	buffer_put_text(out, "<section id=machine><h2>Recording</h2>\n<div class=scroll><table>\n");
	for (size_t i = 0; i < MIN(summary->truncations.len, (size_t)MAX_TRUNCATIONS); i++) {
		const struct truncation *it = &summary->truncations.data[i];
		AUTO_FREE char *text =
			xasprintf("%" PRIu64 " in %s: %s", it->samples,
				  profile_text(profile, profile->objects.data[it->object].name),
				  summary_explain_end(it->end)->cause);
		put_pair(out, "truncated stacks", text, summary_remedy(profile, it));
	}
	vec_for_each(input, &profile->inputs) {
		vec_for_each(note, &input->notes) {
			AUTO_BUFFER struct buffer cause = { 0 };
			heading_put_note(&cause, profile, note);
			put_pair(out, "note", buffer_text(&cause),
				 profile_text(profile, note->remedy));
		}
		vec_for_each(fact, &input->facts) {
			AUTO_BUFFER struct buffer value = { 0 };
			const char *key = heading_put_fact(&value, profile, fact);
			if (key)
				put_pair(out, key, buffer_text(&value), "");
		}
	}
	buffer_put_text(out, "</table></div></section>\n");
}

void html_write(struct output *output)
{
	const struct selection *selection = output->selection;
	struct buffer *out = &output->text;
	AUTO_SUMMARY struct summary summary;
	summary_init(&summary, selection);
	summary_add_truncations(&summary, selection);
	put_head(out, selection);
	put_figures(out, selection, &summary);
	buffer_put_text(out, "<section id=flame><h2>Flame graph</h2>\n<div class=scroll>\n");
	svg_write_bare(output);
	buffer_put_text(out, "</div></section>\n");
	put_functions(output);
	put_recording(out, selection->profile, &summary);
	buffer_printf(out, "</main>\n<script>\n%s</script>\n</html>\n", html_script);
}
