/* Moving about in annotations: hot spots, searches, and following calls and jumps there and back.
 */
#include "libcommon/base/text.h"
#include "report/annotate/columns.h"
#include "report/tui/code_page.h"
#include "report/tui/view.h"

/* A place to come back to. */
struct bookmark {
	struct subject subject;
	uint64_t addr;
	size_t line; /* tells the forms at one address apart, while the lines stay the same */
	size_t row;  /* of the screen */
};

struct code {
	bool has_place;
	struct bookmark place; /* while the page is not loaded */
	struct code_page page; /* without an annotation before the first, or after an error */
	VEC(struct bookmark) trail;
	bool addresses;
	bool no_arrows;
};

static const struct annotation_line *current_line(const struct code *view)
{
	return &view->page.annotation->lines.data[view->page.list.cursor];
}

static struct bookmark bookmark_here(const struct code *view)
{
	const struct annotation *annotation = view->page.annotation;
	const struct list *list = &view->page.list;
	size_t line = list->cursor;
	while (annotation->lines.data[line].kind == LINE_REMARK)
		line--;
	while (line + 1 < annotation->lines.len &&
	       annotation->lines.data[line].kind != LINE_INSTRUCTION)
		line++;
	while (annotation->lines.data[line].kind != LINE_INSTRUCTION)
		line--;
	return (struct bookmark){ annotation->subject, annotation->lines.data[line].addr, line,
				  line - MIN(line, list->top) };
}

static void go_to_bookmark(struct code_page *page, const struct bookmark *mark)
{
	const struct annotation *annotation = page->annotation;
	size_t line = mark->line;
	if (line >= annotation->lines.len || annotation->lines.data[line].addr != mark->addr)
		line = annotation_line_at(annotation, mark->addr);
	page->list.cursor = line == NO_ID ? annotation_hottest_line(annotation) : line;
	page->list.top = page->list.cursor - MIN(page->list.cursor, mark->row);
}

/* Replaces the page, with the cursor on the hottest instruction, or changes nothing. */
static struct error *open_page(struct browser *browser, struct code *view,
			       const struct subject *subject)
{
	struct annotation *annotation = NULL;
	browser_announce(browser, "Annotating");
	struct error *error = annotation_create(browser->selection, browser->options.catalog,
						subject, &browser->options.annotation, &annotation);
	if (error)
		return error;
	code_page_deinit(&view->page);
	code_page_init(&view->page, annotation);
	list_leap(&view->page.list, annotation->asked_line != NO_ID
					    ? annotation->asked_line
					    : annotation_hottest_line(annotation));
	return NULL;
}

static void restore(struct browser *browser, struct code *view, const struct bookmark *mark)
{
	const struct annotation *shown = view->page.annotation;
	struct error *error = NULL;
	if (!shown || !subject_same_code(browser->profile, &shown->subject, &mark->subject))
		error = open_page(browser, view, &mark->subject);
	if (error) {
		browser_complain(browser, "Cannot annotate", error);
		return;
	}
	go_to_bookmark(&view->page, mark);
	view->page.list.recenter = false;
}

struct error *view_annotation_open(struct browser *browser, const struct subject *subject)
{
	struct code *view = browser->states[VIEW_ANNOTATION];
	struct error *error = open_page(browser, view, subject);
	if (error)
		return error;
	view->trail.len = 0;
	browser->loaded[VIEW_ANNOTATION] = true;
	browser_show(browser, VIEW_ANNOTATION);
	return NULL;
}

static void load(struct browser *browser, void *state)
{
	struct code *view = state;
	if (view->has_place)
		restore(browser, view, &view->place);
}

static void unload(void *state)
{
	struct code *view = state;
	view->has_place = view->page.annotation;
	if (view->has_place)
		view->place = bookmark_here(view);
	code_page_deinit(&view->page);
}

/* False if the new profile lacks its object. */
static bool translate(struct browser *browser, const struct profile *old, struct subject *subject)
{
	const struct profile_object *was = &old->objects.data[subject->object];
	subject->code.name = zooms_keep(&browser->zooms, subject->code.name);
	for (subject->object = 0; subject->object < browser->profile->objects.len;
	     subject->object++) {
		const struct profile_object *it = &browser->profile->objects.data[subject->object];
		struct image_function code;
		if (it->kind != was->kind || it->loaded_ns != was->loaded_ns ||
		    (was->id.size && !build_id_equal(&it->id, &was->id)) ||
		    !image_find_function(catalog_image(browser->options.catalog, subject->object),
					 subject->code.start, UINT64_MAX, &code) ||
		    strcmp(code.name, subject->code.name) != 0)
			continue;
		subject->code.jit_symbol = code.jit_symbol;
		return true;
	}
	return false;
}

static void renew(struct browser *browser, void *state, const struct profile *old)
{
	struct code *view = state;
	view->has_place = view->has_place && translate(browser, old, &view->place.subject);
	size_t kept = 0;
	vec_for_each(mark, &view->trail)
		if (translate(browser, old, &mark->subject))
			view->trail.data[kept++] = *mark;
	view->trail.len = kept;
}

static void deinit(void *state)
{
	vec_deinit(&((struct code *)state)->trail);
}

/* The source line that the cursor's instruction belongs to, or NULL. */
static const struct annotation_line *source_of_cursor(const struct code *view)
{
	const struct annotation *annotation = view->page.annotation;
	for (size_t i = view->page.list.cursor + 1; annotation->has_source && i-- > 0;)
		if (annotation->lines.data[i].kind == LINE_SOURCE)
			return &annotation->lines.data[i];
	return NULL;
}

static void draw_detail(struct browser *browser, const struct code *view, struct canvas *canvas)
{
	const struct annotation_line *line = current_line(view), *source = source_of_cursor(view);
	AUTO_BUFFER struct buffer trail = { 0 };
	AUTO_BUFFER struct buffer facts = { 0 };
	if (line->kind == LINE_REMARK) {
		paint_detail(canvas, "", line->text);
		return;
	}
	if (view->trail.len) {
		buffer_put_text(&trail, "from ");
		subject_put_name(&trail, browser->profile,
				 &view->trail.data[view->trail.len - 1].subject);
	}
	if (line->kind == LINE_INSTRUCTION) {
		buffer_printf(&facts, "%s of ", text_count(line->self.samples).text);
		paint_put_samples(&facts, view->page.annotation->self.samples);
	}
	if (line->beneath.samples)
		buffer_printf(&facts, ", %s beneath", text_count(line->beneath.samples).text);
	if (source)
		buffer_printf(&facts, "%s%s", facts.len ? "; " : "", source->comment);
	paint_detail(canvas, buffer_text(&trail), buffer_text(&facts));
}

static void draw(struct browser *browser, void *state, struct canvas *canvas)
{
	struct code *view = state;
	if (!view->page.annotation) {
		struct pen pen = pen_at(canvas, 2, canvas->height / 2);
		pen_text(&pen, STYLE_PLAIN, "Press a on a function in another view.");
		return;
	}
	const struct code_looks looks = { .counts = browser->options.show_counts,
					  .bytes = browser->options.show_bytes,
					  .addresses = view->addresses,
					  .no_arrows = view->no_arrows,
					  .highlight = buffer_text(&browser->search),
					  .whole = browser->selection->whole.weight };
	code_page_draw(&view->page, canvas, &looks);
	draw_detail(browser, view, canvas);
}

static void follow(struct browser *browser, struct code *view)
{
	const struct annotation_line *line = current_line(view);
	const struct bookmark here = bookmark_here(view);
	if (line->target_line != NO_ID) {
		list_leap(&view->page.list, line->target_line);
	} else if (line->callee != NO_ID) {
		const struct annotation_callee callee =
			view->page.annotation->callees.data[line->callee];
		struct error *error = open_page(browser, view, &callee.subject);
		if (error) {
			browser_complain(browser, "Cannot follow", error);
			return;
		}
		const uint32_t entry = annotation_line_at(view->page.annotation, callee.addr);
		if (callee.addr != view->page.annotation->subject.code.start && entry != NO_ID)
			list_leap(&view->page.list, entry);
	} else {
		browser_say(browser, "This is no call or jump with a known target.");
		return;
	}
	browser->search.len = 0;
	vec_push(&view->trail, here);
}

static void step_by_heat(struct browser *browser, struct code_page *page, enum action action)
{
	const size_t count = page->hot.len;
	size_t rank = 0;
	if (!count) {
		browser_say(browser, "This function has no samples under these filters.");
		return;
	}
	while (rank < count && page->hot.data[rank] != page->list.cursor)
		rank++;
	if (rank == count || action == ACTION_HOTTEST)
		rank = 0;
	else
		rank = (rank + (action == ACTION_NEXT_HOT ? 1 : count - 1)) % count;
	list_leap(&page->list, page->hot.data[rank]);
}

/* Goes to the next line that holds the text, or for NULL that has a cost, going round. */
static bool step_by_line(struct code_page *page, const char *text, bool backwards)
{
	const size_t count = page->annotation->lines.len;
	for (size_t step = 1; step <= count; step++) {
		const size_t at = (page->list.cursor + (backwards ? count - step : step)) % count;
		const struct annotation_line *line = &page->annotation->lines.data[at];
		if (text ? code_page_line_matches(line, text)
			 : annotation_line_is_sampled(page->annotation, line)) {
			list_leap(&page->list, at);
			return true;
		}
	}
	return false;
}

static void show_columns(struct browser *browser, const struct code *view)
{
	const struct annotation *annotation = view->page.annotation;
	if (!annotation->columns.len) {
		browser_say(browser, "No branch stack shows this function. x adds other events.");
		return;
	}
	dialog_open(&browser->dialog, DIALOG_TEXT, "This instruction");
	struct buffer *out = &browser->dialog.pane.text;
	text_put_safe(out, current_line(view)->text);
	vec_for_each(column, &annotation->columns) {
		const struct short_text cell =
			annotation_cell(annotation, column, current_line(view));
		buffer_printf(out, "\n %15s  ", *cell.text ? cell.text : "-");
		text_put_safe(out, column->heading);
	}
	buffer_put_text(out, "\n\n");
	if (annotation->group.ratio_count) {
		buffer_put_text(out, "In the function's own code: ");
		annotation_put_ratios(out, annotation);
		buffer_put_text(out, ".\n");
	}
	vec_for_each(column, &annotation->columns)
		if (annotation_legend(column))
			buffer_printf(out, "%s\n", annotation_legend(column));
}

static bool toggle(struct browser *browser, struct code *view, enum action action)
{
	struct annotation_options *options = &browser->options.annotation;
	if (action == ACTION_BYTES) {
		browser->options.show_bytes ^= true;
	} else if (action == ACTION_ADDRESSES) {
		view->addresses ^= true;
	} else if (action == ACTION_ARROWS) {
		view->no_arrows ^= true;
	} else if (action == ACTION_SYNTAX) {
		options->syntax = options->syntax == SYNTAX_ATT ? SYNTAX_INTEL : SYNTAX_ATT;
		browser_unload(browser, VIEW_ANNOTATION);
	} else if (action == ACTION_ONLY_HOT) {
		options->only_hot ^= true;
		browser_unload(browser, VIEW_ANNOTATION);
	} else if (action != ACTION_SOURCE) {
		return false;
	} else if (!options->no_source && !view->page.annotation->has_source) {
		browser_say(browser,
			    "No source lines: they need a debug file (--debug-dir, --vmlinux).");
	} else {
		options->no_source ^= true;
		browser_unload(browser, VIEW_ANNOTATION);
	}
	return true;
}

static bool act(struct browser *browser, void *state, struct command command)
{
	struct code *view = state;
	struct code_page *page = &view->page;
	const enum action action = command.action;
	const bool back = action == ACTION_BACK && !browser->search.len;
	if (action == ACTION_LEAVE || (back && !view->trail.len)) {
		browser_show(browser, browser->origin);
	} else if (!page->annotation) {
		return false;
	} else if (back) {
		restore(browser, view, &view->trail.data[--view->trail.len]);
	} else if (action == ACTION_ENTER) {
		follow(browser, view);
	} else if (action == ACTION_MEASURES) {
		show_columns(browser, view);
	} else if (action == ACTION_HOTTEST || action == ACTION_NEXT_HOT ||
		   action == ACTION_PREVIOUS_HOT) {
		step_by_heat(browser, page, action);
	} else if (action == ACTION_NEXT_SAMPLED || action == ACTION_PREVIOUS_SAMPLED) {
		step_by_line(page, NULL, action == ACTION_PREVIOUS_SAMPLED);
	} else if (browser_seeks(browser, command)) {
		if (!step_by_line(page, buffer_text(&browser->search),
				  action == ACTION_PREVIOUS_MATCH))
			browser_say(browser, "No line holds '%s'.", buffer_text(&browser->search));
	} else {
		return toggle(browser, view, action) ||
		       list_move(&page->list, page->annotation->lines.len, action);
	}
	return true;
}

static void click(struct browser *browser, void *state, struct input input)
{
	struct code *view = state;
	struct code_page *page = &view->page;
	if (!page->annotation || input.key != PRESS_MOUSE)
		return;
	const size_t count = page->annotation->lines.len;
	const int y = input.y - code_page_heading_rows(page);
	if (input.x >= browser->screen.width - 2 && y >= 0 && (size_t)y < page->list.height)
		list_leap(&page->list, (2 * (size_t)y + 1) * count / (2 * page->list.height));
	else if (list_click(&page->list, count, y))
		follow(browser, view);
}

static void focus(struct browser *browser, void *state, struct focus *ret)
{
	const struct annotation *annotation = ((const struct code *)state)->page.annotation;
	if (!annotation)
		return;
	ret->object = annotation->subject.object;
	ret->name = annotation->name;
	for (uint32_t i = 0; i < browser->profile->functions.len; i++) {
		const struct subject sampled = subject_of_function(browser->profile, i);
		if (subject_same_code(browser->profile, &sampled, &annotation->subject))
			ret->function = i;
	}
}

static size_t rows(struct browser *browser, void *state)
{
	(void)browser;
	const struct code_page *page = &((const struct code *)state)->page;
	return page->annotation ? page->annotation->lines.len + (size_t)code_page_heading_rows(page)
				: 1;
}

const struct view view_annotation = {
	.title = "Code",
	.state_size = sizeof(struct code),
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
