/* The call tree of all samples, top-down or bottom-up. */
#include "libcommon/base/text.h"
#include "report/tui/outline.h"
#include "report/tui/view.h"

enum {
	COUNT_WIDTH = 10,
	MAX_OBJECT_WIDTH = 20,
};

struct tree {
	bool bottom_up;
	struct calltree *tree;
	struct outline outline;
	struct call_matches matches;
	call_path place;
	struct browser *browser;
	struct outline_memory memory; /* for a live profile */
};

static void load(struct browser *browser, void *state)
{
	struct tree *view = state;
	browser_need_lines(browser);
	view->tree =
		calltree_create(browser->selection, view->bottom_up ? CALLS_UP : CALLS_DOWN, true);
	calltree_expand(view->tree, CALLTREE_ROOT);
	const struct call_node *root = &view->tree->nodes.data[CALLTREE_ROOT];
	view->outline = (struct outline){ 0 };
	for (uint32_t i = 0; i < root->child_count; i++)
		vec_push(&view->outline.rows, (struct outline_row){ .tree = view->tree,
								    .node = root->first_child + i,
								    .item = i });
	view->browser = browser;
	if (browser->is_renewing)
		outline_recall(&view->outline, &view->memory);
	else
		outline_reveal(&view->outline, callpath_follow(&view->place, view->tree));
}

static void unload(void *state)
{
	struct tree *view = state;
	const struct outline_row *row = outline_current(&view->outline);
	if (row)
		callpath_save(&view->place, view->tree, view->outline.list.cursor ? row->node : 0);
	if (view->browser->is_renewing)
		outline_remember(&view->outline, &view->memory);
	calltree_destroy(TAKE(view->tree));
	vec_deinit(&view->outline.rows);
	callpath_forget_matches(&view->matches);
}

static void renew(struct browser *browser, void *state, const struct profile *old)
{
	callpath_translate(&((struct tree *)state)->place, old, browser->profile);
}

static void deinit(void *state)
{
	struct tree *view = state;
	vec_deinit(&view->place);
	hashmap_deinit(&view->memory.open);
}

static int object_width(const struct canvas *canvas)
{
	return MIN(canvas->width / 7, MAX_OBJECT_WIDTH);
}

static void draw_row(struct browser *browser, const struct tree *view, struct pen *pen,
		     const struct outline_row *row, uint32_t shift)
{
	const struct call_node *node = outline_node(row);
	const uint64_t whole = browser->selection->whole.weight;
	paint_percent(pen, node->total, whole);
	if (!view->bottom_up)
		paint_percent(pen, node->self, whole);
	if (browser->options.show_counts)
		pen_printf(pen, STYLE_PLAIN, "%*s", COUNT_WIDTH,
			   text_count(node->total.samples).text);
	pen->x += 2;
	const int next = pen->x + object_width(pen->canvas) + 1;
	paint_object(pen, browser->profile, node->function, object_width(pen->canvas));
	pen->x = next;
	outline_draw_branches(pen, row, shift, call_node_has_children(node));
	outline_draw_name(pen, row, buffer_text(&browser->search));
}

static void draw(struct browser *browser, void *state, struct canvas *canvas)
{
	struct tree *view = state;
	struct outline *outline = &view->outline;
	if (!outline->rows.len) {
		paint_empty(canvas, browser->selection);
		return;
	}
	struct pen pen = pen_at(canvas, 0, 0);
	pen_text(&pen, STYLE_BOLD, view->bottom_up ? "    Self" : "   Total    Self");
	if (browser->options.show_counts)
		pen_printf(&pen, STYLE_BOLD, "%*s", COUNT_WIDTH, "Samples");
	pen_printf(&pen, STYLE_BOLD, "  %-*s ", object_width(canvas), "Object");
	const size_t end = list_fit(&outline->list, outline->rows.len, canvas->height - 2);
	const uint32_t shift = canvas->on_paper ? 0 : outline_shift(outline, pen.end - pen.x);
	pen_text(&pen, STYLE_BOLD, view->bottom_up ? "  Bottom-up" : "  Top-down");
	pen_text(&pen, STYLE_DIM,
		 view->bottom_up ? ", opens into callers" : ", opens into callees");
	for (size_t i = outline->list.top; i < end; i++) {
		pen = pen_at(canvas, 0, 1 + (int)(i - outline->list.top));
		draw_row(browser, view, &pen, &outline->rows.data[i], shift);
		if (i == outline->list.cursor)
			canvas_select(canvas, pen.y, 0, canvas->width);
	}
	const struct outline_row *row = outline_current(outline);
	AUTO_BUFFER struct buffer facts = { 0 };
	outline_put_share(&facts, browser->selection, row);
	paint_detail(canvas, calltree_name(view->tree, row->node), buffer_text(&facts));
}

static bool act(struct browser *browser, void *state, struct command command)
{
	struct tree *view = state;
	if (command.action == ACTION_FLIP) {
		browser_unload(browser, VIEW_TREE);
		view->bottom_up ^= true;
		view->place.len = 0;
		return true;
	}
	if (browser_seeks(browser, command)) {
		const uint32_t node =
			browser_seek_node(browser, command, view->tree, &view->matches);
		if (node != NO_ID)
			outline_reveal(&view->outline, node);
		return true;
	}
	return outline_act(&view->outline, command.action, browser->selection->whole.weight);
}

static void click(struct browser *browser, void *state, struct input input)
{
	struct outline *outline = &((struct tree *)state)->outline;
	if (input.key == PRESS_MOUSE && list_click(&outline->list, outline->rows.len, input.y - 1))
		outline_act(outline, ACTION_TOGGLE, browser->selection->whole.weight);
}

static void focus(struct browser *browser, void *state, struct focus *ret)
{
	const struct outline_row *row = outline_current(&((struct tree *)state)->outline);
	if (row)
		focus_on_function(ret, browser->profile, outline_node(row)->function,
				  calltree_name(row->tree, row->node));
}

static size_t rows(struct browser *browser, void *state)
{
	(void)browser;
	return ((const struct tree *)state)->outline.rows.len + 1;
}

const struct view view_tree = {
	.title = "Tree",
	.state_size = sizeof(struct tree),
	.load = load,
	.unload = unload,
	.renew = renew,
	.deinit = deinit,
	.draw = draw,
	.act = act,
	.click = click,
	.focus = focus,
	.rows = rows,
};
