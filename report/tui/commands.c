/* The commands that mean the same in every view. */
#include "libcommon/base/file.h"
#include "libcommon/base/text.h"
#include "report/model/names.h"
#include "report/model/time_range.h"
#include "report/tui/field_commands.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

enum {
	MAX_THREADS_OFFERED = 50,
	SAVED_WIDTH = 200,
	MAX_SAVED_ROWS = 20000,
	MAX_SAVED_FILES = 1000,
};

static void switch_event(struct browser *browser, uint32_t event)
{
	browser->zooms.filter.event = event;
	browser->zooms.changed = true;
}

static void annotate(struct browser *browser, struct command command)
{
	(void)command;
	const struct focus focus = browser_focus(browser);
	if (focus.function == NO_ID) {
		browser_say(browser, "The cursor is not on a function.");
		return;
	}
	/* The call that waits has no cost in another event. */
	const uint32_t event = browser->zooms.filter.event;
	const bool switches =
		focus.event != NO_ID && !selection_takes_event(browser->selection, focus.event);
	if (switches) {
		switch_event(browser, focus.event);
		browser_view_state(browser);
	}
	const struct subject subject = subject_of_row(browser->selection, focus.function);
	struct error *error = view_annotation_open(browser, &subject);
	if (error)
		browser_complain(browser, "Cannot annotate", error);
	if (error && switches)
		switch_event(browser, event);
	else if (switches)
		browser_say(browser, "The event is now %s. } switches to the next.",
			    profile_text(browser->profile,
					 browser->profile->events.data[focus.event].name));
}

static const char *object_name(const struct browser *browser, uint32_t object)
{
	return profile_text(browser->profile, browser->profile->objects.data[object].name);
}

static void open_menu(struct browser *browser, struct command command)
{
	(void)command;
	const struct focus focus = browser_focus(browser);
	const struct filter *filter = &browser->zooms.filter;
	struct dialog *menu = &browser->dialog;
	dialog_open(menu, DIALOG_MENU, "Actions");
	if (focus.function != NO_ID)
		dialog_add_item(
			menu, 'a', ACTION_ANNOTATE, 0, "Annotate %s",
			profile_text(browser->profile,
				     browser->profile->functions.data[focus.function].name));
	if (keys_look_up('+', browser->view, false).action == ACTION_TOGGLE) {
		dialog_add_item(menu, '+', ACTION_TOGGLE, 0, "Expand or collapse");
		dialog_add_item(menu, 'H', ACTION_HOTTEST, 0, "Open the hottest path");
	}
	if (filter->dsos.len)
		dialog_add_item(menu, 'd', ACTION_ZOOM_DSO, 0, "Zoom out of %s",
				filter->dsos.data[0]);
	else if (focus.object != NO_ID)
		dialog_add_item(menu, 'd', ACTION_ZOOM_DSO, 0, "Zoom into %s",
				object_name(browser, focus.object));
	dialog_add_item(menu, 't', ACTION_ZOOM_THREAD, 0, "Zoom %s %s",
			zooms_have_thread(&browser->zooms) ? "out of the" : focus.place_key ? "into this" : "into a",
			zooms_have_thread(&browser->zooms) ? "thread" : focus.place_key ?: "thread...");
	dialog_add_item(menu, 'K', ACTION_ZOOM_KERNEL, 0, "Zoom %s the kernel",
			filter->space == SPACE_KERNEL ? "out of" : "into");
	dialog_add_item(menu, 'U', ACTION_ZOOM_USER, 0, "Zoom %s user code",
			filter->space == SPACE_USER ? "out of" : "into");
	if (focus.function != NO_ID) {
		dialog_add_item(menu, 'F', ACTION_FOCUS, 0, "Keep only the stacks that hold it");
		dialog_add_item(menu, 'X', ACTION_IGNORE, 0, "Leave those stacks out");
	}
	field_commands_add_actions(browser, &focus);
	if (focus.name)
		dialog_add_item(menu, 'w', ACTION_WHOLE_NAME, 0, "Show the whole name");
	dialog_add_item(menu, 'P', ACTION_SAVE, 0, "Save this view as text");
}

static void put_field(struct buffer *out, const char *label, const char *text)
{
	if (!*text)
		return;
	buffer_printf(out, "%-10s", label);
	text_put_safe(out, text);
	buffer_put_u8(out, '\n');
}

static void show_whole_name(struct browser *browser, struct command command)
{
	(void)command;
	const struct profile *profile = browser->profile;
	const struct focus focus = browser_focus(browser);
	if (!focus.name && focus.object == NO_ID)
		return;
	dialog_open(&browser->dialog, DIALOG_TEXT, "Details");
	struct buffer *text = &browser->dialog.pane.text;
	put_field(text, "name", focus.name ?: "");
	if (focus.function != NO_ID) {
		const struct profile_function *function = &profile->functions.data[focus.function];
		if (strcmp(profile_text(profile, function->name), focus.name ?: "") != 0)
			put_field(text, "inside", profile_text(profile, function->name));
		if (function->raw_name != function->name)
			put_field(text, "symbol", profile_text(profile, function->raw_name));
		buffer_printf(text, "%-10s0x%" PRIx64 ", %s\n", "address", function->start,
			      function->size ? text_size(function->size).text : "size unknown");
	}
	if (focus.object != NO_ID) {
		const struct profile_object *object = &profile->objects.data[focus.object];
		put_field(text, "object", profile_text(profile, object->path ?: object->name));
		if (!object->id.is_content_hash)
			put_field(text, "build ID", build_id_format(&object->id).text);
	}
}

static void zoom_dso(struct browser *browser, struct command command)
{
	(void)command;
	const struct focus focus = browser_focus(browser);
	if (zooms_lift(&browser->zooms, ZOOM_DSO))
		return;
	if (focus.object == NO_ID) {
		browser_say(browser, "The cursor is not on a module or a binary.");
		return;
	}
	struct filter *filter = zooms_begin(&browser->zooms, ZOOM_DSO);
	vec_push(&filter->dsos, zooms_keep(&browser->zooms, object_name(browser, focus.object)));
}

static void pick_stacks(struct browser *browser, struct command command)
{
	const struct focus focus = browser_focus(browser);
	const char *name =
		command.action == ACTION_FOCUS_TYPED ? command.text
		: focus.name || focus.function == NO_ID
			? focus.name
			: profile_text(browser->profile,
				       browser->profile->functions.data[focus.function].name);
	if (command.action != ACTION_FOCUS_TYPED && focus.function == NO_ID)
		name = focus.object == NO_ID ? NULL : object_name(browser, focus.object);
	if (!name) {
		dialog_prompt(&browser->dialog, "Stacks that hold NAME, or !NAME for the others",
			      ACTION_FOCUS_TYPED);
		return;
	}
	const bool is_negated = command.action == ACTION_FOCUS_TYPED && *name == '!';
	browser_need_lines(browser);
	if (!name[is_negated])
		zooms_lift(&browser->zooms, is_negated ? ZOOM_IGNORE : ZOOM_FOCUS);
	else
		zooms_pick_stacks(&browser->zooms,
				  is_negated || command.action == ACTION_IGNORE ? ZOOM_IGNORE
										: ZOOM_FOCUS,
				  name + is_negated);
}

struct thread_cost {
	uint32_t thread;
	uint64_t weight;
};

static int compare_threads(const void *left, const void *right)
{
	const struct thread_cost *a = left, *b = right;
	return COMPARE(b->weight, a->weight) ?: COMPARE(a->thread, b->thread);
}

/* Lists the threads that have the function on their stacks; for NO_ID, all of them. */
static void offer_threads(struct browser *browser, uint32_t function)
{
	const struct profile *profile = browser->profile;
	const struct selection *selection = browser_shown_selection(browser);
	AUTO_FREE bool *has = xcalloc(profile->stacks.len, sizeof(*has));
	for (size_t i = STACK_END_COUNT; i < profile->stacks.len; i++)
		has[i] = function == NO_ID || has[profile->stacks.data[i].parent] ||
			 profile_frame_function(profile, profile->stacks.data[i].frame)->row ==
				 profile->functions.data[function].row;
	AUTO_VEC VEC(struct thread_cost) threads = { 0 };
	for (uint32_t i = 0; i < profile->threads.len; i++)
		vec_push(&threads, (struct thread_cost){ .thread = i });
	for (size_t i = 0; i < profile->samples.len && threads.len; i++)
		if (selection_whole_has(selection, i) && has[profile->samples.stack[i]])
			threads.data[profile->samples.thread[i]].weight +=
				selection_cost(selection, i).weight;
	vec_sort(&threads, compare_threads);

	struct dialog *menu = &browser->dialog;
	dialog_open(menu, DIALOG_MENU, function == NO_ID ? "Threads" : "Threads that ran it");
	for (size_t i = 0; i < MIN(threads.len, MAX_THREADS_OFFERED) && threads.data[i].weight;
	     i++) {
		const uint32_t thread = threads.data[i].thread;
		const char *comm = names_comm(profile, thread);
		dialog_add_item(menu, 0, ACTION_ZOOM_TID, thread, "%6.2f%%  %s, tid %u",
				cost_percent(threads.data[i].weight, selection->whole.weight), comm,
				profile->threads.data[thread].tid);
		if (i)
			continue;
		dialog_add_item(menu, 'p', ACTION_ZOOM_PID, thread, "         all of process %u",
				profile->threads.data[thread].pid);
		dialog_add_item(menu, 'c', ACTION_ZOOM_COMM, thread, "         all called %s",
				comm);
	}
	if (!menu->items.len)
		menu->kind = DIALOG_NONE;
}

static void zoom_thread(struct browser *browser, struct command command)
{
	(void)command;
	struct zooms *zooms = &browser->zooms;
	const struct focus focus = browser_focus(browser);
	if (focus.place_key &&
	    zooms_toggle_place(zooms, browser->profile, focus.place_key, focus.place))
		return;
	if (!zooms_lift(zooms, ZOOM_TID) && !zooms_lift(zooms, ZOOM_PID) &&
	    !zooms_lift(zooms, ZOOM_COMM))
		offer_threads(browser, focus.function);
}

static void zoom_to_offer(struct browser *browser, struct command command)
{
	const char *key = command.action == ACTION_ZOOM_TID   ? "tid"
			  : command.action == ACTION_ZOOM_PID ? "pid"
							      : "comm";
	zooms_toggle_place(&browser->zooms, browser->profile, key,
			   (struct place){ .thread = command.argument });
}

static void zoom_space(struct browser *browser, struct command command)
{
	const enum code_space space =
		command.action == ACTION_ZOOM_USER ? SPACE_USER : SPACE_KERNEL;
	if (browser->zooms.filter.space == space)
		zooms_lift(&browser->zooms, ZOOM_SPACE);
	else
		zooms_begin(&browser->zooms, ZOOM_SPACE)->space = space;
}

static void zoom_idle(struct browser *browser, struct command command)
{
	(void)command;
	if (!zooms_lift(&browser->zooms, ZOOM_IDLE))
		zooms_begin(&browser->zooms, ZOOM_IDLE)->no_idle = true;
}

static void ask(struct browser *browser, struct command command)
{
	if (command.action == ACTION_ZOOM_TIME)
		dialog_prompt(&browser->dialog, "FROM,TO in seconds or as times of day",
			      ACTION_TIME_TYPED);
	else
		dialog_prompt(&browser->dialog,
			      views[browser->view]->search_filters ? "Names that hold" : "Search",
			      ACTION_SEARCH_TYPED);
}

static void zoom_time(struct browser *browser, struct command command)
{
	struct filter range = { 0 };
	struct error *error =
		*command.text ? time_range_apply(command.text, browser->profile, &range) : NULL;
	if (error) {
		browser_complain(browser, "Cannot zoom", error);
	} else if (!range.from_ns && !range.to_ns) {
		zooms_lift(&browser->zooms, ZOOM_TIME);
	} else {
		struct filter *filter = zooms_begin(&browser->zooms, ZOOM_TIME);
		filter->from_ns = range.from_ns;
		filter->to_ns = range.to_ns;
		filter->origin_unix_ns = range.origin_unix_ns;
	}
}

static void offer_lifts(struct browser *browser, struct command command)
{
	(void)command;
	AUTO_BUFFER struct buffer label = { 0 };
	dialog_open(&browser->dialog, DIALOG_MENU, "Lift a filter");
	for (enum zoom_kind kind = 0; kind < ZOOM_KIND_COUNT; kind++, label.len = 0) {
		zooms_put_label(&label, &browser->zooms.filter, kind);
		if (label.len)
			dialog_add_item(&browser->dialog, 0, ACTION_LIFT, kind, "%s",
					buffer_text(&label));
	}
	if (!browser->dialog.items.len) {
		browser->dialog.kind = DIALOG_NONE;
		browser_say(browser, "No filter is set.");
	}
}

static void lift(struct browser *browser, struct command command)
{
	zooms_lift(&browser->zooms, (enum zoom_kind)command.argument);
}

static void go_back(struct browser *browser, struct command command)
{
	(void)command;
	if (browser->search.len)
		browser->search.len = 0;
	else if (browser->view == VIEW_INFO)
		browser_show(browser, browser->origin);
	else if (!zooms_undo(&browser->zooms))
		browser_say(browser, "Nothing to undo. q quits.");
}

/* An annotation is of whatever the cursor is on, if that is a function. */
static void show_view(struct browser *browser, struct command command)
{
	const enum view_id view = command.action == ACTION_INFO ? VIEW_INFO : command.argument;
	if (view == VIEW_ANNOTATION && browser->view != view &&
	    browser_focus(browser).function != NO_ID)
		annotate(browser, command);
	else if (command.action == ACTION_INFO && browser->view == VIEW_INFO)
		browser_show(browser, browser->origin);
	else
		browser_show(browser, view);
}

static void cycle_views(struct browser *browser, struct command command)
{
	enum view_id view = browser->view;
	do
		view = (view + (command.action == ACTION_NEXT_VIEW ? 1 : VIEW_COUNT - 1)) %
		       VIEW_COUNT;
	while (!browser_has_view(browser, view));
	browser_show(browser, view);
}

static void cycle_events(struct browser *browser, struct command command)
{
	const uint32_t count = (uint32_t)browser->profile->events.len;
	const uint32_t step = command.action == ACTION_NEXT_EVENT ? 1 : count - 1;
	if (count < 2) {
		browser_say(browser, "The recording has no other event. Digits switch views.");
		return;
	}
	switch_event(browser, (browser->zooms.filter.event + step) % count);
}

/* Appends the breadcrumb and all of the view, however long. */
static void put_whole_view(struct buffer *out, struct browser *browser)
{
	const struct view *view = views[browser->view];
	void *state = browser_view_state(browser);
	const size_t rows = view->rows(browser, state);
	CLEANUP(canvas_deinit) struct canvas page = { .utf8 = browser->screen.utf8 };
	canvas_reset(&page, view->fills_width ? browser->screen.width : SAVED_WIDTH,
		     HEADER_ROWS + (int)MIN(rows, MAX_SAVED_ROWS) + 1);
	page.on_paper = true;
	struct canvas body = canvas_rows(&page, HEADER_ROWS, page.height);
	view->draw(browser, state, &body);
	const size_t buttons = browser->buttons.len;
	chrome_draw_header(browser, &page);
	browser->buttons.len = buttons;
	const struct canvas kept = canvas_rows(&page, 1, page.height - 2);
	canvas_put_text(out, &kept);
	if (rows > MAX_SAVED_ROWS)
		buffer_printf(out, "... and %zu more rows\n", rows - MAX_SAVED_ROWS);
}

/* Opens the first free one of krep-N.ENDING. The caller frees *ret_path. */
static int open_fresh_file(const char *ending, mode_t mode, char **ret_path)
{
	for (int i = 1;; i++) {
		*ret_path = xasprintf("krep-%d.%s", i, ending);
		const int fd = open(*ret_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
		if (fd >= 0 || errno != EEXIST || i == MAX_SAVED_FILES)
			return fd;
		free(*ret_path);
	}
}

static void save_view(struct browser *browser, struct command command)
{
	(void)command;
	AUTO_BUFFER struct buffer text = { 0 };
	put_whole_view(&text, browser);
	AUTO_FREE char *path = NULL;
	AUTO_CLOSE int fd = open_fresh_file("txt", 0666, &path);
	const int failure = fd < 0 ? errno : file_write_all(fd, text.data, text.len);
	if (failure)
		browser_say(browser, "Cannot write %s: %s.", path, strerror(failure));
	else
		browser_say(browser, "Saved as %s.", path);
}

static void save_recording(struct browser *browser, struct command command)
{
	(void)command;
	const struct browser_live *live = &browser->options.live;
	if (!live->save) {
		browser_say(browser, "That is for --top. To save part of a file, run krep --pack.");
		return;
	}
	browser_announce(browser, "Saving");
	AUTO_FREE char *path = NULL;
	AUTO_CLOSE int fd = open_fresh_file("krec", 0600, &path);
	struct error *error =
		fd < 0 ? error_errno(errno, "cannot create it") : live->save(live->context, fd);
	if (error)
		browser_complain(browser, "Cannot save", error_prefix(error, "%s", path));
	else
		browser_say(browser, "Saved as %s.", path);
}

static void toggle_freeze(struct browser *browser, struct command command)
{
	(void)command;
	browser->is_frozen = !browser_is_frozen(browser);
	if (!browser->options.live.advance)
		browser_say(browser, "That is for --top.");
	else if (!browser->is_frozen)
		zooms_lift(&browser->zooms, ZOOM_TIME);
}

static void toggle_counts(struct browser *browser, struct command command)
{
	(void)command;
	browser->options.show_counts ^= true;
}

static void toggle_order(struct browser *browser, struct command command)
{
	(void)command;
	browser_unload(browser, VIEW_FUNCTIONS);
	browser_unload(browser, VIEW_DIFF);
	browser->options.order = browser->options.order == COST_SELF ? COST_TOTAL : COST_SELF;
}

static void toggle_mouse(struct browser *browser, struct command command)
{
	(void)command;
	browser->mouse_released ^= true;
	browser_say(browser, browser->mouse_released
				     ? "The mouse now selects text. M takes it back."
				     : "The mouse now drives krep.");
}

static void show_help(struct browser *browser, struct command command)
{
	(void)command;
	dialog_open(&browser->dialog, DIALOG_TEXT, "Keys");
	keys_put_help(&browser->dialog.pane.text, browser->view, views[browser->view]->title,
		      browser->vi);
}

static void quit(struct browser *browser, struct command command)
{
	(void)command;
	browser->done = true;
}

void commands_perform(struct browser *browser, struct command command)
{
	static void (*const handlers[ACTION_COUNT])(struct browser *, struct command) = {
		[ACTION_MENU] = open_menu,
		[ACTION_ANNOTATE] = annotate,
		[ACTION_WHOLE_NAME] = show_whole_name,
		[ACTION_ZOOM_DSO] = zoom_dso,
		[ACTION_FOCUS] = pick_stacks,
		[ACTION_IGNORE] = pick_stacks,
		[ACTION_FOCUS_TYPED] = pick_stacks,
		[ACTION_ZOOM_THREAD] = zoom_thread,
		[ACTION_ZOOM_TID] = zoom_to_offer,
		[ACTION_ZOOM_PID] = zoom_to_offer,
		[ACTION_ZOOM_COMM] = zoom_to_offer,
		[ACTION_ZOOM_KERNEL] = zoom_space,
		[ACTION_ZOOM_USER] = zoom_space,
		[ACTION_ZOOM_IDLE] = zoom_idle,
		[ACTION_ZOOM_TIME] = ask,
		[ACTION_SEARCH] = ask,
		[ACTION_TIME_TYPED] = zoom_time,
		[ACTION_LIFT_MENU] = offer_lifts,
		[ACTION_LIFT] = lift,
		[ACTION_BACK] = go_back,
		[ACTION_VIEW] = show_view,
		[ACTION_INFO] = show_view,
		[ACTION_NEXT_VIEW] = cycle_views,
		[ACTION_PREVIOUS_VIEW] = cycle_views,
		[ACTION_NEXT_EVENT] = cycle_events,
		[ACTION_PREVIOUS_EVENT] = cycle_events,
		[ACTION_SAVE] = save_view,
		[ACTION_SAVE_RECORDING] = save_recording,
		[ACTION_FREEZE] = toggle_freeze,
		[ACTION_COUNTS] = toggle_counts,
		[ACTION_ORDER] = toggle_order,
		[ACTION_MOUSE] = toggle_mouse,
		[ACTION_HELP] = show_help,
		[ACTION_QUIT] = quit,
	};
	if (handlers[command.action])
		handlers[command.action](browser, command);
	else
		field_commands_perform(browser, command);
}
