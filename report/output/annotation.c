#include "report/output/annotation.h"

#include "libcommon/base/text.h"
#include "report/annotate/columns.h"
#include "report/output/heading.h"

#include <inttypes.h>

enum {
	MAX_SPOTS = 5,
	PERCENT_WIDTH = 8,
	COUNT_WIDTH = 9,
	COMMENT_COLUMN = 36,
};

/* Past this, no further function of the same name is started. */
#define MAX_LINES_LISTED 1000000

struct page {
	struct output *output;
	const struct annotation *annotation;
	bool show_bytes;
	int address_width;
	int bytes_width;
	int label_width;
	u32_vec column_widths; /* with the gap before each */
	int columns_width;
};

static const char *heat_of(double percent)
{
	return percent >= COST_HOT_PERCENT ? "1;31" : percent >= COST_WARM_PERCENT ? "33" : "";
}

static void put_styled(struct output *output, const char *sgr, const char *before, const char *text)
{
	output_style(output, sgr);
	buffer_put_text(&output->text, before);
	text_put_safe(&output->text, text);
	output_style(output, "");
}

static void put_percent(struct output *output, struct cost part, struct cost whole)
{
	const double percent = cost_percent(part.weight, whole.weight);
	output_style(output, heat_of(percent));
	if (part.samples)
		buffer_printf(&output->text, "%*.2f%%", PERCENT_WIDTH - 1, percent);
	else
		buffer_printf(&output->text, "%*s", PERCENT_WIDTH, "");
	output_style(output, "");
}

static void write_group(struct output *output, const struct annotation *annotation)
{
	struct buffer *out = &output->text;
	for (size_t i = 0; i < annotation->members.len; i++) {
		const struct annotation_member *member = &annotation->members.data[i];
		put_styled(output, "", "# Beside it, ", member->name);
		buffer_printf(out, ": self %.2f%% (%" PRIu64 " sample%s)",
			      cost_percent(member->self.weight, member->whole.weight),
			      member->self.samples, text_plural(member->self.samples));
		output_put_scaling(out, output->selection->profile,
				   annotation->group.events[i + 1]);
		buffer_put_u8(out, '\n');
	}
	if (!annotation->group.ratio_count)
		return;
	buffer_put_text(out, "# In its own code: ");
	annotation_put_ratios(out, annotation);
	buffer_put_u8(out, '\n');
}

static void write_summary(struct output *output, const struct annotation *annotation)
{
	struct buffer *out = &output->text;
	put_styled(output, "", "#\n# ", annotation->object_name);
	put_styled(output, "1", " ", annotation->name);
	buffer_printf(out,
		      ": self %.2f%% (%" PRIu64 " sample%s), total %.2f%% (%" PRIu64 " sample%s)\n",
		      selection_percent(output->selection, annotation->self),
		      annotation->self.samples, text_plural(annotation->self.samples),
		      selection_percent(output->selection, annotation->total),
		      annotation->total.samples, text_plural(annotation->total.samples));
	write_group(output, annotation);
	vec_for_each(note, &annotation->notes) {
		put_styled(output, "", "# Note: ", *note);
		buffer_put_u8(out, '\n');
	}
	const size_t count = MIN(annotation->spots.len, (size_t)MAX_SPOTS);
	size_t width = 0;
	for (size_t i = 0; i < count; i++)
		width = MAX(width, strlen(annotation->spots.data[i].place));
	for (size_t i = 0; i < count; i++) {
		const struct annotation_spot *spot = &annotation->spots.data[i];
		buffer_put_text(out, i ? "#" : "# Hottest lines:\n#");
		put_percent(output, spot->self, annotation->self);
		put_styled(output, "", "  ", spot->place);
		buffer_printf(out, "%*s", (int)(width - strlen(spot->place)), "");
		put_styled(output, "", "  ", spot->text);
		buffer_put_u8(out, '\n');
	}
}

static void write_instruction(const struct page *page, const struct annotation_line *line)
{
	struct output *output = page->output;
	struct buffer *out = &output->text;
	put_percent(output, line->self, page->annotation->self);
	if (line->self.samples)
		buffer_printf(out, "%*" PRIu64, COUNT_WIDTH, line->self.samples);
	else
		buffer_printf(out, "%*s", COUNT_WIDTH, "");
	put_percent(output, line->beneath, page->annotation->total);
	for (size_t i = 0; i < page->column_widths.len; i++)
		buffer_printf(
			out, "%*s", (int)page->column_widths.data[i],
			annotation_cell(page->annotation, &page->annotation->columns.data[i], line)
				.text);
	const bool is_asked_for =
		line - page->annotation->lines.data == page->annotation->asked_line;
	put_styled(output, "35", "",
		   is_asked_for	   ? (line->patched ? "=>*" : "=> ")
		   : line->patched ? " * "
				   : "   ");
	buffer_printf(out, page->annotation->is_by_line ? "%*" PRIu64 ": " : "%*" PRIx64 ": ",
		      page->address_width, line->addr);
	for (size_t i = 0; page->show_bytes && i < line->size; i++)
		buffer_printf(out, "%02x ", line->bytes[i]);
	char label[16] = "";
	if (line->label)
		snprintf(label, sizeof(label), "L%u:", line->label);
	buffer_printf(out, "%*s%-*s ", page->show_bytes ? page->bytes_width - 3 * line->size : 0,
		      "", page->label_width, label);
	put_styled(output, heat_of(cost_percent(line->self.weight, page->annotation->self.weight)),
		   "", line->text);
	if (*line->comment) {
		buffer_printf(
			out, "%*s",
			(int)(COMMENT_COLUMN - MIN(strlen(line->text), (size_t)COMMENT_COLUMN)),
			"");
		put_styled(output, "2", " # ", line->comment);
	}
}

static void write_other_line(const struct page *page, const struct annotation_line *line)
{
	struct output *output = page->output;
	const int code_column = 2 * PERCENT_WIDTH + COUNT_WIDTH + page->columns_width + 3 +
				page->address_width + 2 + page->bytes_width + page->label_width + 1;
	buffer_printf(&output->text, "%*s", code_column, "");
	if (line->kind == LINE_SOURCE) {
		put_styled(output, "36", "", line->text);
		put_styled(output, "2", *line->text ? "  // " : "// ", line->comment);
	} else if (line->kind == LINE_FOLD) {
		put_styled(output, "2", "... ", line->text);
	} else if (line->kind == LINE_REMARK) {
		put_styled(output, "35", "^ ", line->text);
	} else {
		put_styled(output, line->kind == LINE_PART ? "1" : "35", "", line->text);
		buffer_put_u8(&output->text, ':');
	}
}

/* Writes the legend and the headings, and sets the widths of the columns that they head. */
static void write_headings(struct page *page, bool patched)
{
	struct output *output = page->output;
	struct buffer *out = &output->text;
	buffer_printf(
		out,
		"# Self is a share of the function's self cost, Beneath (calls, interrupts) of "
		"its total.%s\n",
		patched ? " * is patched." : "");
	vec_for_each(column, &page->annotation->columns)
		if (annotation_legend(column))
			buffer_printf(out, "# %s\n", annotation_legend(column));
	buffer_put_text(out, "#\n#   Self  Samples Beneath");
	vec_for_each(column, &page->annotation->columns) {
		AUTO_BUFFER struct buffer heading = { 0 };
		text_put_safe(&heading, column->heading);
		const size_t width =
			2 + MAX(output_width(buffer_text(&heading)),
				(size_t)annotation_cell_width(page->annotation, column));
		output_pad(output, buffer_text(&heading), width);
		buffer_put(out, heading.data, heading.len);
		vec_push(&page->column_widths, (uint32_t)width);
		page->columns_width += (int)width;
	}
	buffer_put_text(out, page->annotation->is_by_line ? "      Line\n" : "   Address\n");
}

static void write_listing(struct output *output, const struct annotation *annotation,
			  bool show_bytes)
{
	show_bytes &= !annotation->is_by_line;
	struct page page = { .output = output,
			     .annotation = annotation,
			     .show_bytes = show_bytes,
			     .address_width = (int)strlen("Address") };
	bool patched = false;
	vec_for_each(line, &annotation->lines) {
		page.address_width =
			MAX(page.address_width, (67 - __builtin_clzll(line->addr | 1)) / 4);
		page.bytes_width = MAX(page.bytes_width, show_bytes ? 3 * line->size : 0);
		patched |= line->patched;
	}
	if (annotation->label_count)
		page.label_width = snprintf(NULL, 0, "L%u:", annotation->label_count);
	write_summary(output, annotation);
	write_headings(&page, patched);
	vec_for_each(line, &annotation->lines) {
		if (line->kind == LINE_INSTRUCTION)
			write_instruction(&page, line);
		else
			write_other_line(&page, line);
		buffer_put_u8(&output->text, '\n');
		if (!output_drain(output))
			break;
	}
	vec_deinit(&page.column_widths);
}

struct error *annotation_text_write(struct output *output, const char *name, bool show_bytes)
{
	AUTO_VEC subject_list subjects = { 0 };
	struct error *error = subject_find(output->selection, output->catalog, name, &subjects);
	for (size_t i = 0, lines = 0; !error && i < subjects.len && !output->errnum; i++) {
		if (lines > MAX_LINES_LISTED) {
			buffer_printf(&output->text, "\n# %zu more with this name are left out\n",
				      subjects.len - i);
			break;
		}
		AUTO_ANNOTATION struct annotation *annotation = NULL;
		error = annotation_create(output->selection, output->catalog, &subjects.data[i],
					  &output->options.annotation, &annotation);
		if (!i && !error)
			heading_write(output, output->selection, "");
		if (subjects.len > 1 && (i || !error))
			buffer_printf(&output->text, "%s# Function %zu of %zu with this name\n",
				      i ? "\n" : "", i + 1, subjects.len);
		if (!error) {
			write_listing(output, annotation, show_bytes);
			lines += annotation->lines.len;
		} else if (i) {
			put_styled(output, "", "# ", error->message);
			buffer_put_u8(&output->text, '\n');
			error_destroy(TAKE(error));
		}
	}
	return error;
}
