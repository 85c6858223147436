/* The page's markup, and what it says of the recording as a whole. */
#include "report/output/page/page.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/facts.h"
#include "libcommon/base/parse.h"
#include "libcommon/base/text.h"
#include "libcommon/base/version.h"
#include "report/output/asset.h"
#include "report/output/escape.h"
#include "report/output/heading.h"
#include "report/output/views.h"

ASSET(page_style, "page.css");
ASSET(page_patterns, "patterns.js");
ASSET(page_profile, "profile.js");
ASSET(page_boxes, "boxes.js");
ASSET(page_state, "state.js");
ASSET(page_elements, "elements.js");
ASSET(page_flame, "flame_view.js");
ASSET(page_timeline, "timeline.js");
ASSET(page_tables, "table_views.js");
ASSET(page_function, "function_view.js");
ASSET(page_main, "main.js");

enum {
	MAX_TRUNCATIONS = 10,
	MAX_INPUTS_DESCRIBED = 20,
	MAX_EVENTS = 32,
	MAX_SLICES = 400,
};

void page_drain(struct page *page)
{
	for (const char *rest = buffer_text(&page->json); *rest;) {
		const size_t len = strcspn(rest, "<");
		buffer_put(&page->output->text, rest, len);
		buffer_put_text(&page->output->text, rest[len] ? "\\u003c" : "");
		rest += len + (rest[len] != '\0');
	}
	page->json.len = 0;
	output_drain(page->output);
}

void page_put_text(struct page *page, const char *key, struct buffer *text)
{
	json_put_text(&page->json, key, buffer_text(text));
	text->len = 0;
}

static void put_pair(struct page *page, const char *key, const char *value, const char *remedy)
{
	json_open(&page->json, NULL, '[');
	json_put_text(&page->json, NULL, key);
	json_put_text(&page->json, NULL, value);
	json_put_text(&page->json, NULL, remedy);
	json_close(&page->json, ']');
}

static void put_input(struct page *page, const struct profile *profile,
		      const struct profile_input *input, const char *side)
{
	AUTO_BUFFER struct buffer text = { 0 };
	json_open(&page->json, NULL, '{');
	buffer_printf(&text, "%s%s", side,
		      profile_fact(profile, (uint32_t)(input - profile->inputs.data), FACT_HOST)
			      ?: "unnamed host");
	page_put_text(page, "title", &text);
	json_open(&page->json, "pairs", '[');
	vec_for_each(note, &input->notes) {
		heading_put_note(&text, profile, note);
		put_pair(page, "note", buffer_text(&text), profile_text(profile, note->remedy));
		text.len = 0;
	}
	vec_for_each(fact, &input->facts) {
		const char *key = heading_put_fact(&text, profile, fact);
		if (key)
			put_pair(page, key, buffer_text(&text), "");
		text.len = 0;
	}
	buffer_put_text(&page->json, "]}");
}

static void put_inputs(struct page *page, const struct selection *selection, const char *side)
{
	const struct profile *profile = selection->profile;
	for (size_t i = 0; i < MIN(profile->inputs.len, (size_t)MAX_INPUTS_DESCRIBED); i++)
		put_input(page, profile, &profile->inputs.data[i], side);
	if (profile->inputs.len > MAX_INPUTS_DESCRIBED)
		buffer_printf(
			&page->json,
			",{\"title\":\"And %zu more, which krep --info describes\",\"pairs\":[]}",
			profile->inputs.len - MAX_INPUTS_DESCRIBED);
}

static void put_trust(struct page *page, const struct selection *selection)
{
	const struct profile *profile = selection->profile;
	AUTO_SUMMARY struct summary summary;
	summary_init(&summary, selection);
	summary_add_truncations(&summary, selection);
	AUTO_BUFFER struct buffer text = { 0 };
	json_open(&page->json, NULL, '{');
	heading_put_machine(&text, profile);
	page_put_text(page, "machine", &text);
	heading_put_samples(&text, selection);
	page_put_text(page, "samples", &text);
	heading_put_quality(&text, &summary);
	page_put_text(page, "quality", &text);
	heading_put_filter(&text, &selection->filter);
	page_put_text(page, "filter", &text);
	summary_put_faults(&text, &summary);
	page_put_text(page, "faults", &text);
	heading_put_omissions(&text, profile);
	page_put_text(page, "omissions", &text);
	json_put_real(&page->json, "meanWeight",
		      (double)selection->whole.weight / (double)MAX(selection->whole.samples, 1U));
	json_open(&page->json, "truncations", '[');
	for (size_t i = 0; i < MIN(summary.truncations.len, (size_t)MAX_TRUNCATIONS); i++) {
		const struct truncation *it = &summary.truncations.data[i];
		buffer_printf(&text, "%s in %s: %s", text_count(it->samples).text,
			      profile_text(profile, profile->objects.data[it->object].name),
			      summary_explain_end(it->end)->cause);
		put_pair(page, "truncated stacks", buffer_text(&text), summary_remedy(profile, it));
		text.len = 0;
	}
	buffer_put_text(&page->json, "]}");
}

static void put_event(struct page *page)
{
	struct output *output = page->output;
	const struct selection *selection = output->selection;
	const struct filter *filter = &selection->filter;
	flame_init(&page->flame, selection, output->base, FLAME_FOR_TABLES);
	page->tag_of_sample = xcalloc(selection->profile->samples.len + 1, sizeof(uint32_t));
	json_open_line(&page->json);
	json_put_text(&page->json, "name",
		      filter->weight == WEIGHT_WALL ? "wall clock" : output_event_name(selection));
	json_put_text(&page->json, "unit",
		      selection_weighs_time(selection)	? "ns"
		      : filter->weight == WEIGHT_FIELD	? filter->weight_field
		      : filter->weight == WEIGHT_PERIOD ? "events"
							: "samples");
	json_open(&page->json, "sides", '[');
	put_trust(page, selection);
	if (output->base)
		put_trust(page, output->base);
	json_close(&page->json, ']');
	if (output_event(selection).unit == UNIT_OFF_CPU_NS && filter->weight == WEIGHT_PERIOD &&
	    !output->base)
		page_put_waits(page);
	else
		page_put_listings(page);
	page_put_table(page);
	page_put_stacks(page);
	json_close(&page->json, '}');
	page_drain(page);
	flame_deinit(&page->flame);
	free(TAKE(page->tag_of_sample));
}

/* The selection's comes first. Returns how many are left out. */
static size_t put_events(struct page *page)
{
	struct output *output = page->output;
	struct selection *selection = output->selection;
	const struct profile *profile = selection->profile;
	const uint32_t first = selection->filter.event;
	put_event(page);
	if (!output->options.each_event || output->base || selection->filter.weight > WEIGHT_FIELD)
		return 0;
	AUTO_FREE bool *has_samples = profile_events_with_samples(profile);
	size_t count = 1;
	for (uint32_t event = 0; event < profile->events.len; event++) {
		struct filter filter = selection->filter;
		filter.event = event;
		if (event == first || !has_samples[event] ||
		    error_discard(output_check_fields(&output->options, &filter, profile, event)) ||
		    (profile->events.data[event].unit != UNIT_OFF_CPU_NS && count++ >= MAX_EVENTS))
			continue;
		selection_refilter(selection, &filter);
		put_event(page);
	}
	return count - MIN(count, (size_t)MAX_EVENTS);
}

/* A round length, so that any range of slices can be given to --time. */
static uint64_t choose_slice(const struct profile *profile, uint64_t *ret_duration_ns)
{
	uint64_t slice_ns = NS_PER_US, rounded_ns = 0;
	*ret_duration_ns = 0;
	for (uint32_t i = 0; i < profile->inputs.len; i++) {
		const struct profile_input *input = &profile->inputs.data[i];
		*ret_duration_ns = MAX(*ret_duration_ns, input->end_ns - input->start_ns);
		if (parse_u64(profile_fact(profile, i, FACT_TIME_STEP_NS) ?: "", &rounded_ns))
			slice_ns = MAX(slice_ns, MIN(rounded_ns, UINT64_MAX / 16));
	}
	for (unsigned step = 0; *ret_duration_ns / slice_ns >= MAX_SLICES; step++)
		slice_ns = !rounded_ns && step % 3 == 1 ? slice_ns / 2 * 5 : slice_ns * 2;
	return slice_ns;
}

static void put_data(struct output *output)
{
	struct page page = { .output = output };
	uint64_t duration_ns;
	page.slice_ns = choose_slice(output->selection->profile, &duration_ns);
	buffer_put_u8(&page.json, '{');
	json_put_uint(&page.json, "sliceNs", page.slice_ns);
	json_put_uint(&page.json, "slices", output->base ? 1 : duration_ns / page.slice_ns + 1);
	json_open(&page.json, "inputs", '[');
	put_inputs(&page, output->selection, output->base ? "New: " : "");
	if (output->base)
		put_inputs(&page, output->base, "Base: ");
	json_close(&page.json, ']');
	json_open(&page.json, "events", '[');
	const size_t left_out = put_events(&page);
	json_close(&page.json, ']');
	json_put_uint(&page.json, "eventsLeftOut", left_out);
	json_close(&page.json, '}');
	page_drain(&page);
	buffer_deinit(&page.json);
}

void html_write(struct output *output)
{
	const char *const scripts[] = { page_patterns, page_profile, page_boxes,    page_state,
					page_elements, page_flame,   page_timeline, page_tables,
					page_function, page_main };
	struct buffer *out = &output->text;
	AUTO_BUFFER struct buffer title = { 0 };
	heading_put_machine(&title, output->selection->profile);
	buffer_put_text(
		out, "<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n"
		     "<meta name=viewport content=\"width=device-width\">\n"
		     "<meta name=generator content=\"krep " PROGRAM_VERSION "\">\n"
		     "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; "
		     "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n<title>Profile: ");
	escape_markup(out, buffer_text(&title));
	buffer_printf(out,
		      "</title>\n<style>\n%s</style>\n<body>\n"
		      "<noscript>This profile needs JavaScript. krep --summary prints its main "
		      "points as text.</noscript>\n"
		      "<script id=profile type=application/json>",
		      page_style);
	put_data(output);
	buffer_put_text(out, "</script>\n<script>\n");
	for (size_t i = 0; i < ARRAY_SIZE(scripts); i++)
		buffer_printf(out, "%s\n", scripts[i]);
	buffer_put_text(out, "</script>\n</html>\n");
}
