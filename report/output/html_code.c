#include "report/output/html_code.h"

#include "report/annotate/columns.h"
#include "report/output/escape.h"

#define MIN_FUNCTION_PERCENT 0.25

enum {
	MAX_FUNCTIONS = 20,
	/* A longer listing keeps only what is near a sample. */
	MAX_WHOLE_LINES = 600,
	CONTEXT_LINES = 6,
};

static void put_percent(struct buffer *out, struct cost part, struct cost whole)
{
	buffer_put_text(out, "<td class=number>");
	if (part.samples)
		buffer_printf(out, "%.2f%%", cost_percent(part.weight, whole.weight));
}

static void put_comment(struct buffer *out, const char *comment)
{
	if (*comment) {
		buffer_put_text(out, "  <i>");
		escape_markup(out, comment);
		buffer_put_text(out, "</i>");
	}
}

static void put_instruction(struct buffer *out, const struct annotation *annotation,
			    size_t function, const struct annotation_line *line, bool is_hottest)
{
	const double percent = cost_percent(line->self.weight, annotation->self.weight);
	buffer_printf(out, "<tr class=\"%s%s%s\"",
		      percent >= COST_HOT_PERCENT    ? "hot"
		      : percent >= COST_WARM_PERCENT ? "warm"
						     : "",
		      is_hottest ? " hottest" : "", line->patched ? " patched" : "");
	if (line->label)
		buffer_printf(out, " id=f%zu-%zu", function,
			      (size_t)(line - annotation->lines.data));
	buffer_put_u8(out, '>');
	put_percent(out, line->self, annotation->self);
	put_percent(out, line->beneath, annotation->total);
	vec_for_each(column, &annotation->columns)
		buffer_printf(out, "<td class=number>%s",
			      annotation_cell(annotation, column, line).text);
	buffer_printf(out,
		      annotation->is_by_line ? "<td class=\"number place\">%u<td>"
					     : "<td class=\"number place\">+0x%x<td>",
		      line->offset);
	if (line->label)
		buffer_printf(out, "L%u:", line->label);
	buffer_put_text(out, "<td>");
	if (line->target_line != NO_ID)
		buffer_printf(out, "<a href=#f%zu-%u>", function, line->target_line);
	escape_markup(out, line->text);
	buffer_put_text(out, line->target_line != NO_ID ? "</a>" : "");
	put_comment(out, line->comment);
	buffer_put_u8(out, '\n');
}

static bool is_near_sample(const struct annotation *annotation, size_t index)
{
	const size_t end = MIN(index + CONTEXT_LINES + 1, annotation->lines.len);
	for (size_t i = index - MIN(index, (size_t)CONTEXT_LINES); i < end; i++)
		if (annotation_line_is_sampled(annotation, &annotation->lines.data[i]))
			return true;
	return false;
}

static void put_headings(struct buffer *out, const struct annotation *annotation)
{
	if (annotation->columns.len) {
		buffer_put_text(out, "<p class=remark>");
		annotation_put_ratios(out, annotation);
		buffer_put_text(out, annotation->group.ratio_count ? "." : "");
		vec_for_each(column, &annotation->columns)
			if (annotation_legend(column))
				buffer_printf(out, " %s", annotation_legend(column));
		buffer_put_text(out, "</p>\n");
	}
	vec_for_each(note, &annotation->notes) {
		buffer_put_text(out, "<p class=remark>");
		escape_markup(out, *note);
		buffer_put_text(out, "</p>\n");
	}
	buffer_put_text(out,
			"<div class=scroll><table class=code><thead><tr><th class=number>Self<th "
			"class=number>Beneath");
	vec_for_each(column, &annotation->columns) {
		buffer_put_text(out, "<th class=number>");
		escape_markup(out, column->heading);
	}
	buffer_put_text(out, "<th class=number>Offset<th><th>Instruction<tbody>\n");
}

static void put_listing(struct buffer *out, const struct annotation *annotation, size_t function)
{
	put_headings(out, annotation);
	const size_t margin_cells = 4 + annotation->columns.len;
	const uint32_t hottest = annotation_hottest_line(annotation);
	bool in_gap = false;
	for (size_t i = 0; i < annotation->lines.len; i++) {
		const struct annotation_line *line = &annotation->lines.data[i];
		const bool is_left_out =
			annotation->lines.len > MAX_WHOLE_LINES && !is_near_sample(annotation, i);
		if (is_left_out && !in_gap)
			buffer_printf(
				out,
				"<tr><td colspan=%zu><td><i>&hellip; no samples &hellip;</i>\n",
				margin_cells);
		in_gap = is_left_out;
		if (is_left_out)
			continue;
		if (line->kind == LINE_INSTRUCTION) {
			put_instruction(out, annotation, function, line, i == hottest);
			continue;
		}
		buffer_printf(out, "<tr class=%s><td colspan=%zu><td>",
			      line->kind == LINE_SOURCE ? "source" : "aside", margin_cells);
		escape_markup(out, line->text);
		put_comment(out, line->comment);
		buffer_put_u8(out, '\n');
	}
	buffer_put_text(out, "</table></div>\n");
}

static void put_function(struct buffer *out, const struct output *output, const struct table *table,
			 size_t index)
{
	const struct profile *profile = output->selection->profile;
	const struct table_row *row = &table->rows.data[index];
	buffer_printf(out, "<details id=f%zu%s><summary><b>%.2f%%</b>", index, index ? "" : " open",
		      selection_percent(output->selection, row->self));
	escape_markup(out, profile_text(profile,
					profile_frame_function(profile, row->place.frame)->name));
	buffer_put_text(out, " <span>");
	escape_markup(out,
		      profile_text(profile, profile_frame_object(profile, row->place.frame)->name));
	buffer_put_text(out, "</span></summary>\n");
	const struct subject subject =
		subject_of_row(output->selection, table_row_function(table, row));
	AUTO_ANNOTATION struct annotation *annotation = NULL;
	struct error *error = annotation_create(output->selection, output->catalog, &subject,
						&output->options.annotation, &annotation);
	if (error) {
		buffer_put_text(out, "<p class=remark>");
		escape_markup(out, error->message);
		buffer_put_text(out, "</p>\n");
		error_destroy(error);
	} else {
		put_listing(out, annotation, index);
	}
	buffer_put_text(out, "</details>\n");
}

size_t html_put_code(struct buffer *out, const struct output *output, const struct table *table)
{
	size_t count = 0;
	for (; output->catalog && count < MIN(table->rows.len, (size_t)MAX_FUNCTIONS); count++) {
		const struct cost self = table->rows.data[count].self;
		if (!self.samples ||
		    (count && selection_percent(output->selection, self) < MIN_FUNCTION_PERCENT))
			break;
		put_function(out, output, table, count);
	}
	return count;
}
