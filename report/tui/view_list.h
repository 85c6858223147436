/* The one table of views, in the order of their digits. view_NAME.c defines `view_NAME`. */
#pragma once

/* clang-format off */
#define EACH_VIEW(row)                   \
	row(VIEW_FUNCTIONS, functions)   \
	row(VIEW_TREE, tree)             \
	row(VIEW_FLAME, flame)           \
	row(VIEW_ANNOTATION, annotation) \
	row(VIEW_TIMELINE, timeline)     \
	row(VIEW_INFO, info)             \
	row(VIEW_DIFF, diff)             \
	row(VIEW_WAITS, waits)
/* clang-format on */

#define VIEW_ID(id, name) id,

enum view_id {
	EACH_VIEW(VIEW_ID) VIEW_COUNT,
};
