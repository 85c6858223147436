/* The annotated code of the page's hottest functions. */
#include "report/annotate/columns.h"
#include "report/output/page/page.h"

#define MIN_PERCENT 0.1

enum {
	MIN_LISTINGS = 20,
	MAX_LISTINGS = 100,
	MAX_WHOLE_LINES = 600, /* a longer listing keeps only what is near a sample */
	MAX_LINES = 30000,     /* of all listings, after which no more is started */
};

static uint32_t callee_label(const struct page *page, const struct annotation *annotation,
			     const struct annotation_line *line)
{
	const uint32_t function =
		line->callee == NO_ID
			? NO_ID
			: subject_find_function(page->output->selection->profile,
						&annotation->callees.data[line->callee].subject);
	return function == NO_ID ? 0 : page->flame.label_of_function[DIFF_NEW][function];
}

/* The order of its members is that of LINE_MEMBERS in function_view.js. */
static void put_line(struct page *page, const struct annotation *annotation,
		     const struct annotation_line *line)
{
	struct buffer *out = &page->json;
	json_open(out, NULL, '[');
	json_put_uint(out, NULL, line->kind);
	json_put_text(out, NULL, line->text);
	json_put_text(out, NULL, line->comment);
	if (line->kind == LINE_INSTRUCTION) {
		json_put_uint(out, NULL, line->offset);
		json_put_uint(out, NULL, line->label);
		json_put_int(out, NULL,
			     line->target_line == NO_ID ? -1 : (int64_t)line->target_line);
		json_put_uint(out, NULL, callee_label(page, annotation, line));
		json_put_uint(out, NULL, line->beneath.weight);
		json_put_uint(out, NULL, line->patched);
		vec_for_each(column, &annotation->columns)
			json_put_text(out, NULL, annotation_cell(annotation, column, line).text);
	}
	json_close(out, ']');
}

static void tag_samples(struct page *page, const struct annotation *annotation, uint32_t first_tag)
{
	CLEANUP(hashmap_deinit) struct hashmap line_of = { 0 };
	for (uint32_t i = 0; i < annotation->lines.len; i++)
		if (annotation->lines.data[i].kind == LINE_INSTRUCTION)
			hashmap_put(&line_of, annotation->lines.data[i].instruction, i);
	vec_for_each(hit, &annotation->hits) {
		const uint32_t line = hashmap_get(&line_of, hit->instruction);
		/* A runtime's inlined method has a listing of its own, and is in its host's too. */
		if (line != NO_ID && !page->tag_of_sample[hit->sample])
			page->tag_of_sample[hit->sample] = first_tag + line + 1;
	}
}

static void put_annotation(struct page *page, const struct annotation *annotation,
			   uint32_t first_tag)
{
	struct buffer *out = &page->json;
	AUTO_BUFFER struct buffer text = { 0 };
	json_put_uint(out, "firstTag", first_tag);
	json_put_uint(out, "total", annotation->total.weight);
	json_put_bool(out, "isByLine", annotation->is_by_line);
	json_open(out, "notes", '[');
	annotation_put_ratios(&text, annotation);
	if (text.len)
		page_put_text(page, NULL, &text);
	vec_for_each(column, &annotation->columns)
		if (annotation_legend(column))
			json_put_text(out, NULL, annotation_legend(column));
	vec_for_each(note, &annotation->notes)
		json_put_text(out, NULL, *note);
	json_close(out, ']');
	json_open(out, "columns", '[');
	vec_for_each(column, &annotation->columns)
		json_put_text(out, NULL, column->heading);
	json_close(out, ']');
	json_open(out, "lines", '[');
	vec_for_each(line, &annotation->lines)
		put_line(page, annotation, line);
	json_close(out, ']');
	tag_samples(page, annotation, first_tag);
}

/* Returns how many tags it has taken. */
static uint32_t put_listing(struct page *page, const struct subject *subject, uint32_t first_tag)
{
	const struct output *output = page->output;
	struct annotation_options options = output->options.annotation;
	options.lists_hits = true;
	AUTO_ANNOTATION struct annotation *annotation = NULL;
	struct error *error = annotation_create(output->selection, output->catalog, subject,
						&options, &annotation);
	if (!error && annotation->lines.len > MAX_WHOLE_LINES && !options.only_hot) {
		options.only_hot = true;
		annotation_destroy(TAKE(annotation));
		error = annotation_create(output->selection, output->catalog, subject, &options,
					  &annotation);
	}
	if (!error) {
		put_annotation(page, annotation, first_tag);
		return (uint32_t)annotation->lines.len;
	}
	json_put_text(&page->json, "error", error->message);
	error_destroy(error);
	return 0;
}

void page_put_listings(struct page *page)
{
	const struct output *output = page->output;
	const struct sort_keys keys = sort_keys_of(SORT_KEYS_DEFAULT);
	AUTO_TABLE struct table *table = table_create(output->selection, &keys, false);
	json_open(&page->json, "listings", '[');
	uint32_t tags = 0;
	for (size_t i = 0; output->catalog && i < MIN(table->rows.len, (size_t)MAX_LISTINGS); i++) {
		const struct table_row *row = &table->rows.data[i];
		if (i >= MIN_LISTINGS &&
		    (tags > MAX_LINES ||
		     selection_percent(output->selection, row->self) < MIN_PERCENT))
			break;
		const uint32_t function =
			output->selection->profile->frames.data[row->place.frame].function;
		const struct subject subject = subject_of_row(output->selection, function);
		json_open_line(&page->json);
		json_put_uint(&page->json, "label",
			      page->flame.label_of_function[DIFF_NEW][function]);
		tags += put_listing(page, &subject, tags);
		json_close(&page->json, '}');
		page_drain(page);
	}
	json_close(&page->json, ']');
}
