#include "report/tui/arrows.h"

enum {
	MAX_LANES = 3,
	MAX_STANDING_SPAN = 40, /* a longer arrow has an end out of sight, and only adds clutter */
};

/* The sides of a cell that a line touches. */
enum {
	NORTH = 1,
	SOUTH = 2,
	EAST = 4,
	WEST = 8,
	HEAD = 16,
	LIT = 32,
};

static uint32_t span_of(const struct arrow *arrow)
{
	return MAX(arrow->from, arrow->to) - MIN(arrow->from, arrow->to);
}

static int compare_arrows(const void *left, const void *right)
{
	const struct arrow *a = left, *b = right;
	return COMPARE(span_of(a), span_of(b)) ?: COMPARE(a->from, b->from);
}

void arrows_init(struct arrows *arrows, const struct annotation *annotation)
{
	*arrows = (struct arrows){ 0 };
	for (uint32_t i = 0; i < annotation->lines.len; i++)
		if (annotation->lines.data[i].target_line != NO_ID)
			vec_push(&arrows->all,
				 (struct arrow){ i, annotation->lines.data[i].target_line, -1 });
	vec_sort(&arrows->all, compare_arrows);
	AUTO_FREE uint8_t *taken = xcalloc(annotation->lines.len, 1);
	int lanes = 0;
	vec_for_each(arrow, &arrows->all) {
		const uint32_t first = MIN(arrow->from, arrow->to), span = span_of(arrow);
		if (span > MAX_STANDING_SPAN)
			break;
		unsigned int busy = 0;
		for (uint32_t i = 0; i <= span; i++)
			busy |= taken[first + i];
		const int lane = __builtin_ctz(~busy);
		if (lane >= MAX_LANES)
			continue;
		for (uint32_t i = 0; i <= span; i++)
			taken[first + i] |= (uint8_t)(1 << lane);
		arrow->lane = lane;
		lanes = MAX(lanes, lane + 1);
	}
	arrows->width = arrows->all.len ? lanes + 2 : 0;
}

struct grid {
	uint8_t *cells;
	size_t width;
	size_t top;
	size_t end;
};

static void mark(const struct grid *grid, size_t line, size_t column, unsigned int sides)
{
	uint8_t *cell = &grid->cells[(line - grid->top) * grid->width + column];
	/* A lit arrow is drawn over the others, rather than joined to them. */
	if (sides & LIT && !(*cell & LIT))
		*cell = 0;
	if (sides & LIT || !(*cell & LIT))
		*cell |= (uint8_t)sides;
}

static void trace(const struct grid *grid, const struct arrow *arrow, unsigned int lit)
{
	const size_t first = MIN(arrow->from, arrow->to), last = MAX(arrow->from, arrow->to);
	const size_t column = arrow->lane < 0 ? 0 : grid->width - 2 - (size_t)arrow->lane;
	for (size_t line = MAX(first, grid->top); line <= last && line < grid->end; line++) {
		const bool is_end = line == first || line == last;
		mark(grid, line, column,
		     (line > first ? NORTH : 0) | (line < last ? SOUTH : 0) | (is_end ? EAST : 0) |
			     lit);
		for (size_t x = column + 1; is_end && x < grid->width; x++)
			mark(grid, line, x,
			     EAST | WEST | (x + 1 == grid->width && line == arrow->to ? HEAD : 0) |
				     lit);
	}
}

static const char *glyph_of(const struct canvas *canvas, uint8_t cell)
{
	static const char *const lines[] = { " ", "│", "│", "│", "─", "└", "┌", "├",
					     "─", "┘", "┐", "┤", "─", "┴", "┬", "┼" };
	static const char *const plain[] = { " ", "|", "|", "|", "-", "`", ",", "+",
					     "-", "+", "+", "+", "-", "+", "+", "+" };
	if (cell & HEAD)
		return canvas_glyph(canvas, "→", ">");
	return canvas_glyph(canvas, lines[cell & 15], plain[cell & 15]);
}

void arrows_draw(const struct arrows *arrows, struct canvas *canvas, int x, size_t top,
		 size_t cursor)
{
	const size_t width = (size_t)arrows->width, height = (size_t)canvas->height;
	AUTO_FREE uint8_t *cells = xcalloc(width * height + 1, 1);
	const struct grid grid = { cells, width, top, top + height };
	vec_for_each(arrow, &arrows->all) {
		const bool lit = arrow->from == cursor || arrow->to == cursor;
		if (lit || arrow->lane >= 0)
			trace(&grid, arrow, lit ? LIT : 0);
	}
	for (size_t y = 0; y < height; y++) {
		struct pen pen = pen_at(canvas, x, (int)y);
		for (const uint8_t *cell = cells + y * width; cell < cells + (y + 1) * width;
		     cell++)
			pen_text(&pen, *cell & LIT ? STYLE_KEY : STYLE_DIM,
				 glyph_of(canvas, *cell));
	}
}

void arrows_deinit(struct arrows *arrows)
{
	vec_deinit(&arrows->all);
}
