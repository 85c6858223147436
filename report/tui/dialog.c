#include "report/tui/dialog.h"

#include "libcommon/base/text.h"
#include "report/tui/shorten.h"

enum {
	MAX_TYPED = 200,
	MAX_TEXT_WIDTH = 96,
	/* The header's rows stay in sight, for they show what is lost. */
	TOP_MARGIN = 2,
};

void dialog_deinit(struct dialog *dialog)
{
	vec_for_each(item, &dialog->items)
		free(item->label);
	vec_deinit(&dialog->items);
	textpane_deinit(&dialog->pane);
	buffer_deinit(&dialog->typed);
}

void dialog_open(struct dialog *dialog, enum dialog_kind kind, const char *title)
{
	dialog_deinit(dialog);
	*dialog = (struct dialog){ .kind = kind, .title = title };
}

void dialog_prompt(struct dialog *dialog, const char *title, enum action action)
{
	dialog_open(dialog, DIALOG_PROMPT, title);
	dialog->prompt_action = action;
}

void dialog_add_item(struct dialog *dialog, char key, enum action action, uint32_t argument,
		     const char *format, ...)
{
	va_list args;
	va_start(args, format);
	char *label = xvasprintf(format, args);
	va_end(args);
	vec_push(&dialog->items, (struct menu_item){ label, key, { action, argument, NULL } });
}

static struct command handle_prompt(struct dialog *dialog, uint32_t key)
{
	struct buffer *typed = &dialog->typed;
	const bool cancelled = key == PRESS_ESCAPE || (key == PRESS_BACKSPACE && !typed->len);
	if (cancelled || key == PRESS_CONTROL('U')) {
		typed->len = 0;
	} else if (key == PRESS_BACKSPACE) {
		while (--typed->len && (typed->data[typed->len] & 0xc0) == 0x80)
			;
	} else if (key < PRESS_UP && text_is_printable(key) && typed->len < MAX_TYPED) {
		canvas_put_character(typed, key);
	} else if (key != PRESS_ENTER) {
		return (struct command){ 0 };
	}
	if (cancelled || key == PRESS_ENTER)
		dialog->kind = DIALOG_NONE;
	if (key != PRESS_ENTER && dialog->prompt_action != ACTION_SEARCH_TYPED)
		return (struct command){ 0 };
	return (struct command){ dialog->prompt_action, key == PRESS_ENTER, buffer_text(typed) };
}

static struct command handle_menu(struct dialog *dialog, struct input input, enum action action)
{
	struct list *list = &dialog->list;
	bool chosen = action == ACTION_ENTER || action == ACTION_RIGHT;
	if (input.key == PRESS_MOUSE) {
		list->cursor = dialog->items.len;
		list_click(list, dialog->items.len, input.y - dialog->first_row);
		chosen = true;
	}
	for (size_t i = 0; i < dialog->items.len; i++) {
		if (input.key && input.key == (uint8_t)dialog->items.data[i].key) {
			list->cursor = i;
			chosen = true;
		}
	}
	if (chosen || action == ACTION_BACK || action == ACTION_QUIT || action == ACTION_LEFT)
		dialog->kind = DIALOG_NONE;
	if (chosen && list->cursor < dialog->items.len)
		return dialog->items.data[list->cursor].command;
	list_move(list, dialog->items.len, action);
	return (struct command){ 0 };
}

struct command dialog_handle(struct dialog *dialog, struct input input)
{
	const enum action action = keys_look_up_movement(input.key);
	if (dialog->kind == DIALOG_PROMPT)
		return handle_prompt(dialog, input.key);
	if (dialog->kind == DIALOG_MENU)
		return handle_menu(dialog, input, action);
	if (!textpane_move(&dialog->pane, action) && input.key != PRESS_MOUSE_RELEASE)
		dialog->kind = DIALOG_NONE;
	return (struct command){ 0 };
}

static void draw_edge(struct pen pen, const char *left, const char *label, const char *right)
{
	const char *line = canvas_glyph(pen.canvas, "─", "-");
	pen_text(&pen, STYLE_PLAIN, canvas_glyph(pen.canvas, left, "+"));
	pen_right(&pen, STYLE_PLAIN, canvas_glyph(pen.canvas, right, "+"));
	pen_text(&pen, STYLE_PLAIN, line);
	if (*label)
		pen_printf(&pen, STYLE_BOLD, " %s ", label);
	pen_fill(&pen, STYLE_PLAIN, line, pen.end);
}

/* Draws a frame in the middle, and returns its inside. *ret_x is where the contents start. */
static struct canvas draw_box(struct dialog *dialog, struct canvas *canvas, int width, size_t rows,
			      int *ret_x)
{
	const int room = MAX(canvas->height - TOP_MARGIN - 3, 1);
	const int height = (int)MIN(rows, (size_t)room);
	const int x = MAX((canvas->width - width - 4) / 2, 0);
	dialog->first_row = TOP_MARGIN + 1 + (room - height) / 2;
	struct pen pen = { canvas, x, dialog->first_row - 1, MIN(x + width + 4, canvas->width) };
	draw_edge(pen, "┌", dialog->title, "┐");
	for (pen.y++; pen.y < dialog->first_row + height; pen.y++) {
		struct pen row = pen;
		pen_text(&row, STYLE_PLAIN, canvas_glyph(canvas, "│", "|"));
		pen_right(&row, STYLE_PLAIN, canvas_glyph(canvas, "│", "|"));
		pen_fill(&row, STYLE_PLAIN, " ", row.end);
	}
	draw_edge(pen, "└", rows > (size_t)height ? "Up and Down scroll, Esc closes" : "", "┘");
	*ret_x = x + 2;
	return canvas_rows(canvas, dialog->first_row, height);
}

static void draw_menu(struct dialog *dialog, struct canvas *canvas)
{
	int width = canvas_measure(canvas, dialog->title) + 2, x;
	vec_for_each(item, &dialog->items)
		width = MAX(width, canvas_measure(canvas, item->label) + 3);
	width = MIN(width, canvas->width - 4);
	struct canvas inside = draw_box(dialog, canvas, width, dialog->items.len, &x);
	const size_t end = list_fit(&dialog->list, dialog->items.len, inside.height);
	for (size_t i = dialog->list.top; i < end; i++) {
		const struct menu_item *item = &dialog->items.data[i];
		struct pen pen = { &inside, x, (int)(i - dialog->list.top), x + width };
		pen_printf(&pen, STYLE_KEY, "%c  ", item->key ?: ' ');
		pen_text(&pen, STYLE_PLAIN, item->label);
		if (i == dialog->list.cursor)
			canvas_select(&inside, pen.y, x - 1, x + width + 1);
	}
}

static void draw_prompt(struct dialog *dialog, struct canvas *canvas)
{
	struct pen pen = pen_at(canvas, 0, canvas->height - 1);
	pen_fill(&pen, STYLE_PLAIN, " ", canvas->width);
	pen.x = 1;
	pen_printf(&pen, STYLE_KEY, "%s: ", dialog->title);
	pen_name(&pen, STYLE_PLAIN, buffer_text(&dialog->typed), pen.end - pen.x - 1);
	canvas_select(canvas, pen.y, pen.x, pen.x + 1);
}

void dialog_draw(struct dialog *dialog, struct canvas *canvas)
{
	if (dialog->kind == DIALOG_MENU) {
		draw_menu(dialog, canvas);
	} else if (dialog->kind == DIALOG_PROMPT) {
		draw_prompt(dialog, canvas);
	} else if (dialog->kind == DIALOG_TEXT) {
		int width = MIN(canvas->width - 6, MAX_TEXT_WIDTH), x;
		textpane_wrap(&dialog->pane, canvas, width);
		struct canvas inside = draw_box(dialog, canvas, width, dialog->pane.rows.len, &x);
		textpane_draw(&dialog->pane, &inside, x, "");
	}
}
