#include "report/tui/list.h"

enum {
	WHEEL_STEP = 3,
	SCROLL_MARGIN = 2,
};

static size_t minus(size_t a, size_t b)
{
	return a > b ? a - b : 0;
}

bool list_move(struct list *list, size_t count, enum action action)
{
	const size_t page = MAX(list->height, 2) - 1, half = (page + 1) / 2;
	const struct {
		enum action up;
		enum action down;
		size_t step;
		bool scrolls;
	} moves[] = {
		{ ACTION_UP, ACTION_DOWN, 1, false },
		{ ACTION_WHEEL_UP, ACTION_WHEEL_DOWN, WHEEL_STEP, true },
		{ ACTION_HALF_UP, ACTION_HALF_DOWN, half, true },
		{ ACTION_PAGE_UP, ACTION_PAGE_DOWN, page, true },
		{ ACTION_FIRST, ACTION_LAST, count, false },
	};
	for (size_t i = 0; i < ARRAY_SIZE(moves); i++) {
		const size_t step = moves[i].step, scroll = moves[i].scrolls ? step : 0;
		if (action == moves[i].up) {
			list->cursor = minus(list->cursor, step);
			list->top = minus(list->top, scroll);
			return true;
		}
		if (action == moves[i].down) {
			list->cursor = MIN(list->cursor + step, minus(count, 1));
			list->top += scroll;
			return true;
		}
	}
	return false;
}

void list_leap(struct list *list, size_t index)
{
	list->cursor = index;
	list->recenter = true;
}

size_t list_fit(struct list *list, size_t count, int height)
{
	list->height = (size_t)MAX(height, 0);
	list->cursor = MIN(list->cursor, minus(count, 1));
	const size_t margin = MIN((size_t)SCROLL_MARGIN, minus(list->height, 1) / 2);
	const size_t lowest = minus(list->cursor + margin + 1, list->height);
	const size_t highest = minus(list->cursor, margin);
	if (list->recenter && (list->top < lowest || list->top > highest))
		list->top = minus(list->cursor, list->height / 2);
	list->recenter = false;
	list->top = MIN(MAX(list->top, lowest), highest);
	list->top = MIN(list->top, minus(count, list->height));
	return MIN(list->top + list->height, count);
}

bool list_click(struct list *list, size_t count, int y)
{
	const size_t index = list->top + (size_t)y;
	if (y < 0 || (size_t)y >= list->height || index >= count)
		return false;
	const bool again = index == list->cursor;
	list->cursor = index;
	return again;
}
