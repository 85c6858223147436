/* The machine, the events, the modules, the losses and what is missing: the text of --info. */
#include "report/tui/view.h"

struct info {
	struct textpane pane;
	int width;  /* that it is wrapped to */
	size_t top; /* when it was last dropped */
};

static void load(struct browser *browser, void *state)
{
	struct info *view = state;
	/* It is about the recording, whatever the other views have been narrowed to. */
	const struct filter everything = { .all_events = true };
	AUTO_SELECTION struct selection *selection =
		selection_create(browser->profile, &everything);
	browser->options.put_info(&view->pane.text, selection);
	view->width = browser->screen.width;
	textpane_wrap(&view->pane, &browser->screen, view->width - 2);
	view->pane.top = browser->is_renewing ? MIN(view->top, view->pane.rows.len) : 0;
}

static void unload(void *state)
{
	struct info *view = state;
	view->top = view->pane.top;
	textpane_deinit(&view->pane);
}

static void draw(struct browser *browser, void *state, struct canvas *canvas)
{
	struct info *view = state;
	struct textpane *pane = &view->pane;
	if (view->width != canvas->width)
		textpane_wrap(pane, canvas, canvas->width - 2);
	view->width = canvas->width;
	struct canvas body = canvas_rows(canvas, 0, canvas->height - 1);
	textpane_draw(pane, &body, 1, buffer_text(&browser->search));
	AUTO_FREE char *place = xasprintf(
		"%zu of %zu lines", MIN(pane->top + pane->height, pane->rows.len), pane->rows.len);
	paint_detail(canvas, "", place);
}

static bool act(struct browser *browser, void *state, struct command command)
{
	struct info *view = state;
	if (!browser_seeks(browser, command))
		return textpane_move(&view->pane, command.action);
	if (!textpane_find(&view->pane, buffer_text(&browser->search),
			   command.action == ACTION_PREVIOUS_MATCH))
		browser_say(browser, "No line holds '%s'.", buffer_text(&browser->search));
	return true;
}

static size_t rows(struct browser *browser, void *state)
{
	(void)browser;
	return ((const struct info *)state)->pane.rows.len;
}

const struct view view_info = {
	.title = "Info",
	.state_size = sizeof(struct info),
	.load = load,
	.unload = unload,
	.draw = draw,
	.act = act,
	.rows = rows,
};
