/* A cursor in a list that scrolls. All zeros is at the top. */
#pragma once

#include "report/tui/keys.h"

struct list {
	size_t cursor;
	size_t top;
	size_t height; /* when it was last drawn */
	bool recenter; /* after a leap: if the cursor is out of sight, show it in the middle */
};

/* Returns false if the action is no vertical movement. */
bool list_move(struct list *list, size_t count, enum action action);
void list_leap(struct list *list, size_t index);
/* Before drawing: brings the cursor into range and into sight. Returns the end of what is seen. */
size_t list_fit(struct list *list, size_t count, int height);
/* Moves to the item in row y. Returns true if the cursor was on it already. */
bool list_click(struct list *list, size_t count, int y);
