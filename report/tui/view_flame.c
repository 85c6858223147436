/* A flame graph that hangs from its root, so that it scrolls as a page does. */
#include "report/model/names.h"
#include "report/tui/view.h"

struct box {
	uint32_t node;
	size_t depth;
	int from;
	int to;
	double start;  /* where it would begin, were columns divisible */
	uint32_t twin; /* the same calls in the tree of waits, or NO_ID */
};

struct flame {
	bool bottom_up;
	struct calltree *tree;
	/* With time on and off the CPU together, these have the latter alone. Else NULL. */
	struct selection *waits;
	struct calltree *wait_tree;
	uint32_t zoom; /* the node that is as wide as the screen */
	uint32_t cursor;
	VEC(struct box) boxes; /* by depth and column, as deep as was needed */
	struct list depths;
	int width;
	struct call_matches matches;
	char *weighed_text; /* the search that `matched` is for */
	struct cost matched;
	call_path zoom_place;
	call_path cursor_place;
};

static const char *const kind_names[] = {
	[CODE_USER] = "user", [CODE_KERNEL] = "kernel", [CODE_MODULE] = "module",
	[CODE_JIT] = "jit",   [CODE_NONE] = "waiting",
};

static const struct call_node *node_at(const struct flame *view, uint32_t node)
{
	return &view->tree->nodes.data[node];
}

static size_t depth_of(const struct flame *view, uint32_t node)
{
	size_t depth = 0;
	for (; node != CALLTREE_ROOT; node = node_at(view, node)->parent)
		depth++;
	return depth;
}

static void load(struct browser *browser, void *state)
{
	struct flame *view = state;
	browser_need_lines(browser);
	view->tree =
		calltree_create(browser->selection, view->bottom_up ? CALLS_UP : CALLS_DOWN, false);
	struct filter filter = browser->selection->filter;
	filter.event = profile_find_event(browser->profile, UNIT_OFF_CPU_NS);
	if (filter.weight == WEIGHT_WALL && filter.event != NO_ID) {
		filter.weight = WEIGHT_PERIOD;
		view->waits = selection_create(browser->profile, &filter);
		view->wait_tree = calltree_create(view->waits, view->tree->direction, false);
	}
	view->zoom = callpath_follow(&view->zoom_place, view->tree);
	view->cursor = callpath_follow(&view->cursor_place, view->tree);
	view->width = browser->screen.width;
}

static void unload(void *state)
{
	struct flame *view = state;
	callpath_save(&view->zoom_place, view->tree, view->zoom);
	callpath_save(&view->cursor_place, view->tree, view->cursor);
	calltree_destroy(TAKE(view->tree));
	calltree_destroy(TAKE(view->wait_tree));
	selection_destroy(TAKE(view->waits));
	callpath_forget_matches(&view->matches);
	free(TAKE(view->weighed_text));
	vec_deinit(&view->boxes);
}

static void renew(struct browser *browser, void *state, const struct profile *old)
{
	struct flame *view = state;
	callpath_translate(&view->zoom_place, old, browser->profile);
	callpath_translate(&view->cursor_place, old, browser->profile);
}

static void deinit(void *state)
{
	struct flame *view = state;
	vec_deinit(&view->zoom_place);
	vec_deinit(&view->cursor_place);
}

static uint32_t twin_of(struct flame *view, uint32_t node, uint32_t parents_twin)
{
	if (parents_twin == NO_ID)
		return NO_ID;
	calltree_expand(view->wait_tree, parents_twin);
	const struct call_node *nodes = view->wait_tree->nodes.data, *it = node_at(view, node);
	const struct profile_function *functions = view->tree->profile->functions.data;
	for (uint32_t i = 0; i < nodes[parents_twin].child_count; i++) {
		const uint32_t twin = nodes[parents_twin].first_child + i;
		if (nodes[twin].kind == it->kind && nodes[twin].name == it->name &&
		    (it->kind != CALL_FUNCTION ||
		     functions[nodes[twin].function].row == functions[it->function].row))
			return twin;
	}
	return NO_ID;
}

static double waiting_percent(const struct flame *view, const struct box *box)
{
	return box->twin == NO_ID
		       ? 0
		       : cost_percent(view->wait_tree->nodes.data[box->twin].total.weight,
				      node_at(view, box->node)->total.weight);
}

static void add_children(struct flame *view, struct box parent)
{
	calltree_expand(view->tree, parent.node);
	const struct call_node *node = node_at(view, parent.node);
	const uint64_t whole = node_at(view, view->zoom)->total.weight;
	double start = parent.start;
	for (uint32_t i = 0; i < node->child_count; i++) {
		const uint32_t child = node->first_child + i;
		const double width =
			cost_percent(node_at(view, child)->total.weight, whole) / 100 * view->width;
		const int from = (int)(start + 0.5), to = (int)MIN(start + width + 0.5, parent.to);
		/* The rest are narrower still, and one that rounding let in would mislead. */
		if (width < 0.5 || from >= parent.to)
			return;
		if (to > from)
			vec_push(&view->boxes,
				 (struct box){ child, parent.depth + 1, from, to, start,
					       twin_of(view, child, parent.twin) });
		start += width;
	}
}

static void lay_out(struct flame *view, size_t max_depth)
{
	const size_t zoom_depth = depth_of(view, view->zoom);
	vec_resize(&view->boxes, zoom_depth + 1);
	uint32_t node = view->zoom;
	for (size_t depth = zoom_depth + 1; depth-- > 0; node = node_at(view, node)->parent)
		view->boxes.data[depth] = (struct box){ node, depth, 0, view->width, 0, NO_ID };
	view->boxes.data[0].twin = view->wait_tree ? CALLTREE_ROOT : NO_ID;
	for (struct box *box = view->boxes.data + 1; box <= view->boxes.data + zoom_depth; box++)
		box->twin = twin_of(view, box->node, box[-1].twin);
	for (size_t i = zoom_depth; i < view->boxes.len && view->boxes.data[i].depth < max_depth;
	     i++)
		add_children(view, view->boxes.data[i]);
}

static const struct box *box_of(const struct flame *view, uint32_t node)
{
	vec_for_each(box, &view->boxes)
		if (box->node == node)
			return box;
	return NULL;
}

/* Lays out down to `below` rows under the cursor, which moves up until it has a box. */
static const struct box *find_cursor(struct flame *view, size_t below)
{
	lay_out(view, depth_of(view, view->cursor) + below);
	const struct box *box;
	while (!(box = box_of(view, view->cursor)))
		view->cursor = node_at(view, view->cursor)->parent;
	return box;
}

/* Moves there, and zooms as little as it takes for the node to be legible. */
static void reveal(struct flame *view, uint32_t node)
{
	const double limit = (double)node_at(view, node)->total.weight * MAX(view->width / 4, 1);
	view->cursor = view->zoom = node;
	while (view->zoom != CALLTREE_ROOT &&
	       (double)node_at(view, node_at(view, view->zoom)->parent)->total.weight <= limit)
		view->zoom = node_at(view, view->zoom)->parent;
	view->depths.recenter = true;
}

static const char *name_of(const struct flame *view, uint32_t node)
{
	return node == CALLTREE_ROOT ? "all" : calltree_name(view->tree, node);
}

/* The cost of the stacks that have a matching name anywhere, however narrow its box. */
static struct cost weigh_matches(const struct selection *selection, const char *text)
{
	const struct profile *profile = selection->profile;
	AUTO_FREE bool *names = xcalloc(strpool_count(&profile->strings), sizeof(bool));
	AUTO_FREE bool *frames = xcalloc(profile->frames.len + 1, sizeof(bool));
	AUTO_FREE bool *stacks = xcalloc(profile->stacks.len, sizeof(bool));
	for (str_id id = 0; id < strpool_count(&profile->strings); id++)
		names[id] = strcasestr(profile_text(profile, id), text);
	for (uint32_t frame = 0; frame < profile->frames.len; frame++)
		for (uint32_t level = 0; level < frame_levels(profile, frame); level++)
			frames[frame] |= names[frame_name(profile, frame, level)];
	for (size_t i = STACK_END_COUNT; i < profile->stacks.len; i++)
		stacks[i] = stacks[profile->stacks.data[i].parent] ||
			    frames[profile->stacks.data[i].frame];
	struct cost sum = { 0 };
	for (size_t i = 0; i < selection->stacks.len; i++) {
		const uint32_t stack = selection->stacks.data[i].stack;
		if (stacks[stack] && selection_keeps_stack(selection, stack))
			cost_add(&sum, stack_costs_sum(&selection->stacks, i, i + 1));
	}
	return sum;
}

static void draw_legend(struct browser *browser, struct flame *view, struct canvas *canvas)
{
	struct pen pen = pen_at(canvas, 1, 0);
	for (enum code_kind kind = CODE_NONE + (view->wait_tree != NULL); kind-- > 0;) {
		AUTO_FREE char *label =
			canvas->colors ? xasprintf(" %s ", kind_names[kind])
				       : xasprintf(" %c:%s", *kind_names[kind], kind_names[kind]);
		pen_right(&pen, canvas->colors ? (enum style)(STYLE_BOX + (int)kind) : STYLE_DIM,
			  label);
	}
	pen_text(&pen, STYLE_BOLD, view->bottom_up ? "Bottom-up" : "Top-down");
	const char *text = buffer_text(&browser->search);
	if (!*text)
		return;
	if (!view->weighed_text || strcmp(view->weighed_text, text) != 0) {
		free(view->weighed_text);
		view->weighed_text = xstrdup(text);
		view->matched = weigh_matches(browser->selection, text);
	}
	pen.x += 2;
	pen_printf(&pen, STYLE_MATCH, " %.2f%% match '%s' ",
		   selection_percent(browser->selection, view->matched), text);
}

/* Without colours a letter gives the kind, and dots the extent. */
static void draw_box(struct browser *browser, const struct flame *view, struct canvas *canvas,
		     const struct box *box, int y)
{
	const struct call_node *node = node_at(view, box->node);
	const bool waits = node->function != NO_ID && waiting_percent(view, box) > 50;
	const enum code_kind kind =
		waits ? CODE_NONE : paint_kind_of_function(browser->profile, node->function);
	const char *name = name_of(view, box->node), *text = buffer_text(&browser->search);
	const bool shaded = ((size_t)(box - view->boxes.data)) % 2;
	enum style style = (enum style)((shaded ? STYLE_BOX_SHADED : STYLE_BOX) + (int)kind);
	const bool match = *text && box->node != CALLTREE_ROOT && strcasestr(name, text);
	if (match)
		style = STYLE_MATCH;
	struct pen pen = { canvas, box->from, y, box->to };
	pen_text(&pen, style, canvas->colors ? canvas_glyph(canvas, "▏", "|") : "|");
	if (!canvas->colors && (kind != CODE_NONE || waits))
		pen_printf(&pen, style, "%c:", *kind_names[kind]);
	pen_name(&pen, style, name, pen.end - pen.x);
	AUTO_FREE char *share =
		xasprintf(" %.2f%%", selection_percent(browser->selection, node->total));
	const bool narrows = node->parent == NO_ID ||
			     node->total.weight < node_at(view, node->parent)->total.weight;
	if (narrows && pen.end - pen.x > (int)strlen(share))
		pen_text(&pen, style, share);
	pen_text(&pen, style, " ");
	pen_fill(&pen, style, canvas->colors ? " " : match ? "*" : ".", pen.end);
	if (box->node == view->cursor)
		canvas_select(canvas, y, box->from, box->to);
}

static void draw(struct browser *browser, void *state, struct canvas *canvas)
{
	struct flame *view = state;
	if (!node_at(view, CALLTREE_ROOT)->total.samples) {
		paint_empty(canvas, browser->selection);
		return;
	}
	view->width = canvas->width;
	view->depths.cursor = find_cursor(view, (size_t)canvas->height)->depth;
	const size_t depths = view->boxes.data[view->boxes.len - 1].depth + 1;
	const size_t end = list_fit(&view->depths, depths, canvas->height - 2);
	vec_for_each(box, &view->boxes)
		if (box->depth >= view->depths.top && box->depth < end)
			draw_box(browser, view, canvas, box,
				 1 + (int)(box->depth - view->depths.top));
	draw_legend(browser, view, canvas);

	const struct call_node *node = node_at(view, view->cursor);
	AUTO_BUFFER struct buffer facts = { 0 };
	if (node->function != NO_ID)
		buffer_printf(&facts, "%s%s  ", node->kind == CALL_INLINED ? "inlined, " : "",
			      paint_object_name(browser->profile, node->function));
	buffer_printf(&facts, "%.2f%%, ", selection_percent(browser->selection, node->total));
	if (!view->bottom_up)
		buffer_printf(&facts, "self %.2f%%, ",
			      selection_percent(browser->selection, node->self));
	if (view->wait_tree)
		buffer_printf(&facts, "%.0f%% waiting, ",
			      waiting_percent(view, box_of(view, view->cursor)));
	paint_put_samples(&facts, node->total.samples);
	paint_put_time(&facts, browser->selection, node->total);
	paint_detail(canvas, name_of(view, view->cursor), buffer_text(&facts));
}

static void move_sideways(struct flame *view, bool right)
{
	const struct box *box = find_cursor(view, 0);
	const size_t next = (size_t)(box - view->boxes.data) + (right ? 1 : SIZE_MAX);
	if (next < view->boxes.len && view->boxes.data[next].depth == box->depth)
		view->cursor = view->boxes.data[next].node;
}

/* Goes up through callers, or down through the widest callees. */
static bool move_vertically(struct flame *view, enum action action)
{
	struct list goal = view->depths;
	const size_t from = goal.cursor = depth_of(view, view->cursor);
	if (!list_move(&goal, from + STACK_MAX_DEPTH, action))
		return false;
	for (size_t depth = from; depth > goal.cursor; depth--)
		view->cursor = node_at(view, view->cursor)->parent;
	lay_out(view, goal.cursor);
	vec_for_each(box, &view->boxes)
		if (box->depth > from && box->depth <= goal.cursor &&
		    node_at(view, box->node)->parent == view->cursor)
			view->cursor = box->node;
	return true;
}

/* Out to the nearest caller that is twice as wide, so that each step shows something new. */
static void zoom_out(struct flame *view)
{
	const uint64_t weight = node_at(view, view->zoom)->total.weight;
	do
		view->zoom = node_at(view, view->zoom)->parent;
	while (view->zoom != CALLTREE_ROOT && node_at(view, view->zoom)->total.weight / 2 < weight);
}

static bool act(struct browser *browser, void *state, struct command command)
{
	struct flame *view = state;
	const enum action action = command.action;
	if (browser_seeks(browser, command)) {
		const uint32_t node =
			browser_seek_node(browser, command, view->tree, &view->matches);
		if (node != NO_ID)
			reveal(view, node);
	} else if (action == ACTION_LEFT || action == ACTION_RIGHT) {
		move_sideways(view, action == ACTION_RIGHT);
	} else if (action == ACTION_ENTER) {
		view->zoom = view->cursor;
	} else if (action == ACTION_BACK && view->zoom != CALLTREE_ROOT && !browser->search.len) {
		zoom_out(view);
	} else if (action == ACTION_COLLAPSE_ALL) {
		view->zoom = view->cursor = CALLTREE_ROOT;
	} else if (action == ACTION_HOTTEST) {
		reveal(view, callpath_hottest(view->tree, view->cursor));
	} else if (action == ACTION_FLIP) {
		view->zoom = view->cursor = CALLTREE_ROOT;
		browser_unload(browser, VIEW_FLAME);
		view->bottom_up ^= true;
	} else {
		return move_vertically(view, action);
	}
	return true;
}

static void click(struct browser *browser, void *state, struct input input)
{
	(void)browser;
	struct flame *view = state;
	if (input.key != PRESS_MOUSE || input.y < 1 || (size_t)input.y > view->depths.height)
		return;
	vec_for_each(box, &view->boxes) {
		if (box->depth == view->depths.top + (size_t)input.y - 1 && input.x >= box->from &&
		    input.x < box->to) {
			if (view->cursor == box->node)
				view->zoom = box->node;
			view->cursor = box->node;
		}
	}
}

static void focus(struct browser *browser, void *state, struct focus *ret)
{
	const struct flame *view = state;
	focus_on_function(ret, browser->profile, node_at(view, view->cursor)->function,
			  name_of(view, view->cursor));
}

static size_t rows(struct browser *browser, void *state)
{
	(void)browser;
	struct flame *view = state;
	lay_out(view, STACK_MAX_DEPTH);
	return view->boxes.data[view->boxes.len - 1].depth + 2;
}

const struct view view_flame = {
	.title = "Flame",
	.state_size = sizeof(struct flame),
	.fills_width = true,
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
