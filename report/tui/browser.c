#include "libcommon/base/text.h"
#include "report/model/places.h"
#include "report/model/summary.h"
#include "report/tui/field_commands.h"

#define VIEW_ROW(id, name) [id] = &view_##name,
const struct view *const views[VIEW_COUNT] = { EACH_VIEW(VIEW_ROW) };

static void put_faults(struct buffer *out, const struct profile *profile)
{
	AUTO_SUMMARY struct summary summary = { 0 };
	summary_add_inputs(&summary, profile);
	summary_put_brief_faults(out, &summary);
}

void browser_describe_profile(struct browser *browser)
{
	browser->selection = selection_create(browser->profile, &browser->zooms.filter);
	browser->wait_event = profile_find_event(browser->profile, UNIT_OFF_CPU_NS);
	vec_for_each(schema, &browser->profile->schemas)
		browser->has_states |= schema->is_of_waits;
	browser->faults.len = 0;
	put_faults(&browser->faults, browser->profile);
}

struct browser *browser_create(const struct browser_options *options)
{
	struct browser *browser = xmalloc(sizeof(*browser));
	*browser = (struct browser){
		.options = *options,
		.profile = options->profile,
		.zooms = { .filter = filter_copy(options->filter) },
		.chosen_keys = options->keys,
		.chosen_stats = options->measures.stats_field,
		.view = options->base ? VIEW_DIFF : VIEW_FUNCTIONS,
		.screen = { .width = 80, .height = 24 },
	};
	for (enum view_id view = 0; view < VIEW_COUNT; view++)
		browser->states[view] = xcalloc(1, views[view]->state_size);
	browser_describe_profile(browser);
	if (options->starts_at_waits)
		browser_show(browser, VIEW_WAITS);
	if (options->base)
		put_faults(&browser->base_faults, options->base->profile);
	return browser;
}

void browser_unload(struct browser *browser, enum view_id view)
{
	if (browser->loaded[view])
		views[view]->unload(browser->states[view]);
	browser->loaded[view] = false;
}

void browser_destroy(struct browser *browser)
{
	for (enum view_id view = 0; view < VIEW_COUNT; view++) {
		browser_unload(browser, view);
		if (views[view]->deinit)
			views[view]->deinit(browser->states[view]);
		free(browser->states[view]);
	}
	selection_destroy(browser->selection);
	zooms_deinit(&browser->zooms);
	arena_deinit(&browser->arena);
	dialog_deinit(&browser->dialog);
	buffer_deinit(&browser->faults);
	buffer_deinit(&browser->base_faults);
	buffer_deinit(&browser->message);
	buffer_deinit(&browser->status);
	buffer_deinit(&browser->search);
	buffer_deinit(&browser->refused_where);
	vec_deinit(&browser->buttons);
	free(browser);
}

void browser_on_delay(struct browser *browser, void (*redraw)(void *context), void *context)
{
	browser->redraw = redraw;
	browser->redraw_context = context;
}

void *browser_view_state(struct browser *browser)
{
	if (browser->zooms.changed) {
		for (enum view_id view = 0; view < VIEW_COUNT; view++)
			browser_unload(browser, view);
		struct filter filter = field_commands_suit_event(browser);
		selection_refilter(browser->selection, &filter);
		filter_deinit(&filter);
		browser->zooms.changed = false;
	}
	void *state = browser->states[browser->view];
	if (!browser->loaded[browser->view])
		views[browser->view]->load(browser, state);
	browser->loaded[browser->view] = true;
	return state;
}

bool browser_has_view(const struct browser *browser, enum view_id view)
{
	return view < VIEW_COUNT && (view != VIEW_DIFF || browser->options.base) &&
	       (view != VIEW_WAITS || browser->wait_event != NO_ID);
}

void browser_show(struct browser *browser, enum view_id view)
{
	if (view == browser->view || !browser_has_view(browser, view))
		return;
	browser->origin = browser->view;
	browser->view = view;
	browser->search.len = 0;
}

const struct selection *browser_shown_selection(struct browser *browser)
{
	const struct view *view = views[browser->view];
	const void *state = browser_view_state(browser);
	return view->selection ? view->selection(state) : browser->selection;
}

void focus_on_sample(struct focus *focus, const struct profile *profile, uint32_t sample)
{
	const uint32_t frame = places_find(profile, profile->samples.stack[sample]).frame;
	focus_on_function(focus, profile, profile->frames.data[frame].function, NULL);
	focus->event = profile->samples.event[sample];
}

struct focus browser_focus(struct browser *browser)
{
	struct focus focus = { .function = NO_ID, .object = NO_ID, .event = NO_ID };
	void *state = browser_view_state(browser);
	if (views[browser->view]->focus)
		views[browser->view]->focus(browser, state, &focus);
	return focus;
}

void browser_say(struct browser *browser, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO_FREE char *text = xvasprintf(format, args);
	va_end(args);
	browser->message.len = 0;
	buffer_put_text(&browser->message, text);
}

void browser_complain(struct browser *browser, const char *title, struct error *error)
{
	dialog_open(&browser->dialog, DIALOG_TEXT, title);
	text_put_safe(&browser->dialog.pane.text, error->message);
	error_destroy(error);
}

void browser_announce(struct browser *browser, const char *what)
{
	if (!browser->redraw || browser->is_renewing)
		return;
	AUTO_BUFFER struct buffer announcement = browser->message;
	browser->message = (struct buffer){ 0 };
	browser_say(browser, "%s...", what);
	browser->redraw(browser->redraw_context);
	const struct buffer earlier = announcement;
	announcement = browser->message;
	browser->message = earlier;
}

void browser_need_lines(struct browser *browser)
{
	if (browser->has_lines || !browser->options.add_lines)
		return;
	browser->has_lines = true;
	browser_announce(browser, "Reading debug information");
	browser->options.add_lines(browser->options.context);
	browser_unload(browser, VIEW_INFO);
}

bool browser_seeks(const struct browser *browser, struct command command)
{
	return browser->search.len &&
	       (command.action == ACTION_NEXT_MATCH || command.action == ACTION_PREVIOUS_MATCH ||
		(command.action == ACTION_SEARCH_TYPED && command.argument));
}

uint32_t browser_seek_node(struct browser *browser, struct command command, struct calltree *tree,
			   struct call_matches *matches)
{
	const char *text = buffer_text(&browser->search);
	if (command.action == ACTION_SEARCH_TYPED)
		callpath_forget_matches(matches);
	const uint32_t node =
		callpath_next_match(matches, tree, text, command.action == ACTION_PREVIOUS_MATCH);
	if (node == NO_ID)
		browser_say(browser, "No name here holds '%s'.", text);
	else
		browser_say(browser, "Match %zu of %zu, costliest first. n and N go on.",
			    matches->current + 1, matches->nodes.len);
	return node;
}

struct error *browser_annotate_name(struct browser *browser, const char *name)
{
	AUTO_VEC subject_list found = { 0 };
	struct catalog *catalog = browser->options.catalog;
	if (!error_discard(subject_find(browser->selection, catalog, name, &found)))
		return view_annotation_open(browser, &found.data[0]);
	/* Only the lines can tell that the name is that of an inlined function. */
	browser_need_lines(browser);
	return subject_find(browser->selection, catalog, name, &found)
		       ?: view_annotation_open(browser, &found.data[0]);
}

void browser_perform(struct browser *browser, struct command command)
{
	if (command.action == ACTION_NONE)
		return;
	/* Keys that are typed faster than a filter can follow cost nothing this way. */
	if (command.action == ACTION_SEARCH_TYPED && views[browser->view]->search_filters) {
		zooms_set_search(&browser->zooms, command.text);
		return;
	}
	if (command.action == ACTION_SEARCH_TYPED) {
		browser->search.len = 0;
		buffer_put_text(&browser->search, command.text);
	}
	void *state = browser_view_state(browser);
	if (!views[browser->view]->act(browser, state, command))
		commands_perform(browser, command);
}

static void handle_click(struct browser *browser, struct input input)
{
	vec_for_each(button, &browser->buttons) {
		if (input.key == PRESS_MOUSE && input.y == button->y && input.x >= button->from &&
		    input.x < button->to) {
			browser_perform(browser, button->command);
			return;
		}
	}
	input.y -= HEADER_ROWS;
	void *state = browser_view_state(browser);
	if (views[browser->view]->click)
		views[browser->view]->click(browser, state, input);
}

bool browser_handle(struct browser *browser, struct input input)
{
	if (input.key != PRESS_MOUSE_RELEASE)
		browser->message.len = 0;
	if (browser->dialog.kind != DIALOG_NONE) {
		browser_perform(browser, dialog_handle(&browser->dialog, input));
	} else if (input.key == PRESS_MOUSE || input.key == PRESS_MOUSE_RELEASE) {
		handle_click(browser, input);
	} else {
		browser->vi |= input.key == 'j';
		browser_perform(browser, keys_look_up(input.key, browser->view, browser->vi));
	}
	return !browser->done;
}

void browser_draw(struct browser *browser, struct canvas *canvas)
{
	browser->screen = *canvas;
	browser->screen.cells = NULL;
	void *state = browser_view_state(browser);
	struct canvas body =
		canvas_rows(canvas, HEADER_ROWS, canvas->height - HEADER_ROWS - FOOTER_ROWS);
	views[browser->view]->draw(browser, state, &body);
	browser->buttons.len = 0;
	chrome_draw_header(browser, canvas);
	chrome_draw_footer(browser, canvas);
	dialog_draw(&browser->dialog, canvas);
}

void browser_draw_delay(struct browser *browser, struct canvas *canvas)
{
	chrome_draw_footer(browser, canvas);
}

bool browser_wants_mouse(const struct browser *browser)
{
	return !browser->mouse_released;
}
