#include "report/tui/code_page.h"

#include "libcommon/base/text.h"
#include "report/annotate/columns.h"
#include "report/tui/paint.h"

#include <inttypes.h>
#include <stdio.h>

enum {
	COUNT_WIDTH = 8,
	MAX_NOTES_SHOWN = 2,
	MAX_BYTES_SHOWN = 8,
	COMMENT_COLUMN = 30,
	MAX_HEADING_WIDTH = 12,
	MIN_CODE_WIDTH = 30, /* that further columns must leave, from the address on */
};

static int compare_heat(const void *left, const void *right, void *context)
{
	const struct annotation *annotation = context;
	const uint32_t i = *(const uint32_t *)left, j = *(const uint32_t *)right;
	const struct annotation_line *lines = annotation->lines.data;
	return annotation_compare_heat(annotation, &lines[j], &lines[i]) ?: COMPARE(i, j);
}

static int hex_digits(uint64_t value)
{
	return (64 - __builtin_clzll(value | 1) + 3) / 4;
}

void code_page_init(struct code_page *page, struct annotation *annotation)
{
	*page = (struct code_page){ .annotation = annotation };
	arrows_init(&page->arrows, annotation);
	for (uint32_t i = 0; i < annotation->lines.len; i++) {
		const struct annotation_line *line = &annotation->lines.data[i];
		if (annotation_line_is_sampled(annotation, line))
			vec_push(&page->hot, i);
		const int decimal =
			annotation->is_by_line ? snprintf(NULL, 0, "%u", line->offset) : 0;
		page->offset_width = MAX(page->offset_width, decimal ?: hex_digits(line->offset));
		page->address_width = MAX(page->address_width, decimal ?: hex_digits(line->addr));
		page->bytes_width =
			MAX(page->bytes_width, 2 * MIN(line->size, MAX_BYTES_SHOWN) + 2);
	}
	if (page->hot.len)
		qsort_r(page->hot.data, page->hot.len, sizeof(*page->hot.data), compare_heat,
			annotation);
	vec_for_each(column, &annotation->columns)
		vec_push(&page->cell_widths, (uint32_t)annotation_cell_width(annotation, column));
	if (annotation->label_count)
		page->label_width = snprintf(NULL, 0, "L%u:", annotation->label_count);
}

void code_page_deinit(struct code_page *page)
{
	annotation_destroy(TAKE(page->annotation));
	arrows_deinit(&page->arrows);
	vec_deinit(&page->hot);
	vec_deinit(&page->cell_widths);
}

int code_page_heading_rows(const struct code_page *page)
{
	return 1 + (page->annotation->columns.len > 0) +
	       (int)MIN(page->annotation->notes.len, MAX_NOTES_SHOWN);
}

bool code_page_line_matches(const struct annotation_line *line, const char *text)
{
	return *text && (strcasestr(line->text, text) || strcasestr(line->comment, text));
}

static bool has_calls(const struct annotation *annotation)
{
	return annotation->total.samples > annotation->self.samples;
}

static int costs_width(const struct code_page *page, const struct code_looks *looks)
{
	return PERCENT_WIDTH * (1 + has_calls(page->annotation)) +
	       (looks->counts ? COUNT_WIDTH : 0);
}

/* With the gap before it. */
static int column_width(const struct code_page *page, const struct canvas *canvas, size_t column)
{
	const int heading = canvas_measure(canvas, page->annotation->columns.data[column].heading);
	return 2 + MAX((int)page->cell_widths.data[column], MIN(heading, MAX_HEADING_WIDTH));
}

/* How many of the annotation's columns there is room for. *ret_end is where they end. */
static size_t fit_columns(const struct code_page *page, const struct canvas *canvas,
			  const struct code_looks *looks, int *ret_end)
{
	size_t count = 0;
	for (*ret_end = costs_width(page, looks); count < page->cell_widths.len; count++) {
		const int width = column_width(page, canvas, count);
		if (*ret_end + width > canvas->width - MIN_CODE_WIDTH)
			break;
		*ret_end += width;
	}
	return count;
}

static void draw_titles(const struct code_page *page, struct pen *pen,
			const struct code_looks *looks)
{
	const struct annotation *annotation = page->annotation;
	pen_printf(pen, STYLE_BOLD, "%*s", PERCENT_WIDTH, "Self");
	if (looks->counts)
		pen_printf(pen, STYLE_BOLD, "%*s", COUNT_WIDTH, "Samples");
	if (has_calls(annotation))
		pen_printf(pen, STYLE_BOLD, "%*s", PERCENT_WIDTH, "Beneath");
	int end;
	const size_t count = fit_columns(page, pen->canvas, looks, &end);
	for (size_t i = 0; i < count; i++)
		paint_title(pen, annotation->columns.data[i].heading,
			    column_width(page, pen->canvas, i), 2);
	pen->x += 2;
	if (count < annotation->columns.len)
		pen_printf(pen, STYLE_DIM, "+%zu more: D shows all",
			   annotation->columns.len - count);
	else if (count && annotation->columns.data[count - 1].kind == COLUMN_MISPREDICTED)
		pen_text(pen, STYLE_DIM, "(of the taken ones)");
}

/* Further columns leave no room for the name beside their titles, so it gets a row of its own. */
static void draw_heading(const struct code_page *page, struct canvas *canvas,
			 const struct code_looks *looks)
{
	const struct annotation *annotation = page->annotation;
	const bool has_columns = annotation->columns.len;
	struct pen pen = pen_at(canvas, 0, has_columns ? code_page_heading_rows(page) - 1 : 0);
	draw_titles(page, &pen, looks);
	if (has_columns)
		pen = pen_at(canvas, 1, 0);
	AUTO_BUFFER struct buffer facts = { 0 };
	buffer_printf(&facts, "  self %.2f%%, total %.2f%%%s",
		      cost_percent(annotation->self.weight, looks->whole),
		      cost_percent(annotation->total.weight, looks->whole),
		      annotation->group.ratio_count ? "; " : "");
	annotation_put_ratios(&facts, annotation);
	const char *share = buffer_text(&facts);
	pen_name(&pen, STYLE_DIM, annotation->object_name, canvas->width / 5);
	pen.x++;
	pen_name(&pen, STYLE_BOLD, annotation->name,
		 MAX(pen.end - pen.x - (int)strlen(share), canvas->width / 4));
	pen_text(&pen, STYLE_DIM, share);
	for (size_t i = 0; i < MIN(annotation->notes.len, MAX_NOTES_SHOWN); i++) {
		pen = pen_at(canvas, 1, 1 + (int)i);
		pen_printf(&pen, STYLE_PATCHED, "note: %s", annotation->notes.data[i]);
	}
}

static int margin_column(const struct code_page *page, const struct canvas *canvas,
			 const struct code_looks *looks)
{
	int columns_end;
	fit_columns(page, canvas, looks, &columns_end);
	return columns_end + 2 + (looks->addresses ? page->address_width : page->offset_width) + 1 +
	       (looks->bytes ? page->bytes_width : 0);
}

static void draw_numbers(const struct code_page *page, struct pen *pen,
			 const struct annotation_line *line, const struct code_looks *looks)
{
	paint_percent(pen, line->self, page->annotation->self.weight);
	if (looks->counts)
		pen_printf(pen, STYLE_PLAIN, "%*s", COUNT_WIDTH,
			   line->self.samples ? text_count(line->self.samples).text : "");
	if (has_calls(page->annotation))
		paint_percent(pen, line->beneath, page->annotation->total.weight);
	int end;
	for (size_t i = 0, count = fit_columns(page, pen->canvas, looks, &end); i < count; i++)
		pen_printf(
			pen, STYLE_PLAIN, "%*s", column_width(page, pen->canvas, i),
			annotation_cell(page->annotation, &page->annotation->columns.data[i], line)
				.text);
	pen_text(pen, STYLE_PATCHED, line->patched ? " *" : "  ");
	pen_printf(pen, STYLE_DIM, page->annotation->is_by_line ? "%*" PRIu64 " " : "%*" PRIx64 " ",
		   looks->addresses ? page->address_width : page->offset_width,
		   looks->addresses ? line->addr : line->offset);
	for (size_t i = 0;
	     looks->bytes && !page->annotation->is_by_line && i < MIN(line->size, MAX_BYTES_SHOWN);
	     i++)
		pen_printf(pen, STYLE_DIM, "%02x", line->bytes[i]);
	if (looks->bytes && line->size > MAX_BYTES_SHOWN)
		pen_text(pen, STYLE_DIM, "+");
}

static void draw_code(const struct code_page *page, struct pen *pen,
		      const struct annotation_line *line, bool match)
{
	const int start = pen->x + page->label_width + 1;
	if (line->label)
		pen_printf(pen, STYLE_KEY, "L%u:", line->label);
	pen->x = start;
	if (line->kind == LINE_INSTRUCTION) {
		const double heat = cost_percent(line->self.weight, page->annotation->self.weight);
		const enum style style = match ? STYLE_MATCH : paint_heat(heat);
		/* Only the last word, a target's name, can be long. */
		const size_t head = line->callee == NO_ID ? 0 : strcspn(line->text, " ");
		pen_printf(pen, style, "%.*s", (int)head, line->text);
		pen_name(pen, style, line->text + head, pen->end - pen->x);
		if (!*line->comment)
			return;
		const int slack = pen->end - canvas_measure(pen->canvas, line->comment) - 2;
		pen->x = MAX(pen->x + 2, MIN(start + COMMENT_COLUMN, slack));
		pen_text(pen, STYLE_DIM, "# ");
		pen_name(pen, match ? style : STYLE_DIM, line->comment, pen->end - pen->x);
	} else if (line->kind == LINE_SOURCE) {
		pen_text(pen, match ? STYLE_MATCH : STYLE_SOURCE,
			 *line->text ? line->text : line->comment);
		if (*line->text)
			pen_printf(pen, STYLE_DIM, "  // %s", line->comment);
	} else if (line->kind == LINE_FOLD) {
		pen_printf(pen, STYLE_DIM, "... %s", line->text);
	} else if (line->kind == LINE_PART) {
		pen_printf(pen, STYLE_BOLD, "%s:", line->text);
	} else {
		pen_printf(pen, match ? STYLE_MATCH : STYLE_PATCHED,
			   line->kind == LINE_FORM ? "%s:" : "^ %s", line->text);
	}
}

/* The whole function in one column: where the screen is, and where the samples are. */
static void draw_strip(const struct code_page *page, struct canvas *canvas)
{
	const struct annotation *annotation = page->annotation;
	const size_t count = annotation->lines.len, height = (size_t)canvas->height;
	if (count <= height || !height)
		return;
	AUTO_FREE uint64_t *weights = xcalloc(height, sizeof(*weights));
	vec_for_each(line, &page->hot)
		weights[*line * height / count] += annotation->lines.data[*line].self.weight;
	const size_t first = page->list.top * height / count;
	const size_t last = (page->list.top + height - 1) * height / count;
	for (size_t y = 0; y < height; y++) {
		const enum style heat =
			paint_heat(cost_percent(weights[y], annotation->self.weight));
		const bool seen = y >= first && y <= last;
		struct pen pen = pen_at(canvas, canvas->width - 2, (int)y);
		pen_text(&pen, heat, heat == STYLE_PLAIN ? " " : canvas_glyph(canvas, "•", "*"));
		pen_text(&pen, STYLE_DIM,
			 seen ? canvas_glyph(canvas, "┃", "#") : canvas_glyph(canvas, "│", "|"));
	}
}

void code_page_draw(struct code_page *page, struct canvas *canvas, const struct code_looks *looks)
{
	const struct annotation *annotation = page->annotation;
	const int heading = code_page_heading_rows(page),
		  margin = margin_column(page, canvas, looks);
	draw_heading(page, canvas, looks);
	struct canvas body = canvas_rows(canvas, heading, canvas->height - heading - 1);
	const size_t end = list_fit(&page->list, annotation->lines.len, body.height);
	for (size_t i = page->list.top; i < end; i++) {
		const struct annotation_line *line = &annotation->lines.data[i];
		struct pen pen = { &body, 0, (int)(i - page->list.top), body.width - 2 };
		if (line->kind == LINE_INSTRUCTION)
			draw_numbers(page, &pen, line, looks);
		pen.x = margin + (looks->no_arrows ? 0 : page->arrows.width);
		draw_code(page, &pen, line, code_page_line_matches(line, looks->highlight));
	}
	if (!looks->no_arrows)
		arrows_draw(&page->arrows, &body, margin, page->list.top,
			    canvas->on_paper ? SIZE_MAX : page->list.cursor);
	draw_strip(page, &body);
	canvas_select(&body, (int)(page->list.cursor - page->list.top), 0, body.width - 2);
}
