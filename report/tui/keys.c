#include "report/tui/keys.h"

enum {
	IN_FUNCTIONS = 1 << VIEW_FUNCTIONS,
	IN_TREE = 1 << VIEW_TREE,
	IN_FLAME = 1 << VIEW_FLAME,
	IN_CODE = 1 << VIEW_ANNOTATION,
	IN_TIMELINE = 1 << VIEW_TIMELINE,
	IN_INFO = 1 << VIEW_INFO,
	IN_DIFF = 1 << VIEW_DIFF,
	IN_WAITS = 1 << VIEW_WAITS,
	IN_SEARCHED = IN_TREE | IN_FLAME | IN_CODE | IN_INFO | IN_WAITS,
	IN_OUTLINES = IN_FUNCTIONS | IN_TREE,
	IN_NAMED = IN_OUTLINES | IN_FLAME | IN_DIFF, /* where the cursor is on a function */
	IN_ALL = (1 << VIEW_COUNT) - 1,
	HELP_KEYS_WIDTH = 16,
};

/* clang-format off */
const struct binding bindings[] = {
	{ { '+', ' ' }, ACTION_TOGGLE, IN_OUTLINES, "expand", "expand or collapse the row" },
	{ { PRESS_ENTER, '+' }, ACTION_ENTER, IN_FLAME, "zoom", "widen the frame to the whole screen" },
	{ { PRESS_ENTER, PRESS_RIGHT, 'l' }, ACTION_ENTER, IN_CODE, "follow", "follow the call or jump" },
	{ { PRESS_ESCAPE, PRESS_LEFT, 'h' }, ACTION_BACK, IN_CODE, "back", "come back from it" },
	{ { PRESS_ENTER }, ACTION_ENTER, IN_WAITS, "timeline", "go to the line's longest wait in the timeline" },
	{ { 'w' }, ACTION_WAKER, IN_TIMELINE, "waker", "go to the thread that ended the wait; Esc comes back" },
	{ { ' ', 'v' }, ACTION_MARK, IN_TIMELINE, "mark", "start a range here; or drag the mouse" },
	{ { PRESS_ENTER }, ACTION_ENTER, IN_TIMELINE, "zoom", "filter every view to the range" },
	{ { 'a' }, ACTION_ANNOTATE, IN_NAMED | IN_TIMELINE | IN_WAITS, "annotate", "annotate the function" },
	{ { 'c' }, ACTION_FLIP, IN_FUNCTIONS, "callers/ees", "switch between callers and callees" },
	{ { 'c' }, ACTION_FLIP, IN_TREE | IN_FLAME, "invert", "switch between top-down and bottom-up" },
	{ { 'c' }, ACTION_FLIP, IN_DIFF, "machines", "show all that differs between the machines" },
	{ { 's' }, ACTION_FLIP, IN_TIMELINE, "lanes", "lanes of states, or by CPU, thread, process or command" },
	{ { 'H' }, ACTION_HOTTEST, IN_TREE | IN_FLAME, "hot path", "follow the hottest path from here" },
	{ { 'H' }, ACTION_HOTTEST, IN_FUNCTIONS, NULL, "open the row's hottest path" },
	{ { 'H' }, ACTION_HOTTEST, IN_CODE, "hottest", "go to the hottest instruction" },
	{ { 'H' }, ACTION_HOTTEST, IN_TIMELINE, NULL, "go to the lane's busiest moment, or its longest wait" },
	{ { ']' }, ACTION_NEXT_SAMPLED, IN_TIMELINE, NULL, "go to the thread's next wait" },
	{ { '[' }, ACTION_PREVIOUS_SAMPLED, IN_TIMELINE, NULL, "go to the one before" },
	{ { PRESS_TAB }, ACTION_NEXT_HOT, IN_CODE, "next hot", "go to the next hottest" },
	{ { PRESS_BACKTAB }, ACTION_PREVIOUS_HOT, IN_CODE, NULL, "go to the one before it" },
	{ { ']' }, ACTION_NEXT_SAMPLED, IN_CODE, NULL, "go down to the next instruction with a cost" },
	{ { '[' }, ACTION_PREVIOUS_SAMPLED, IN_CODE, NULL, "go up to one" },
	{ { 's' }, ACTION_SOURCE, IN_CODE, "source", "show or hide the source" },
	{ { 'c' }, ACTION_ONLY_HOT, IN_CODE, NULL, "fold the code without samples, or show it" },
	{ { 'b' }, ACTION_BYTES, IN_CODE, "bytes", "show or hide the bytes" },
	{ { 'I' }, ACTION_SYNTAX, IN_CODE, "syntax", "switch between AT&T and Intel syntax" },
	{ { 'o' }, ACTION_ADDRESSES, IN_CODE, NULL, "switch between offsets and addresses" },
	{ { 'J' }, ACTION_ARROWS, IN_CODE, NULL, "show or hide the jump arrows" },
	{ { 'q' }, ACTION_LEAVE, IN_CODE, NULL, "leave the annotation" },
	{ { 'e' }, ACTION_EXPAND, IN_OUTLINES, NULL, "expand all below the row, down to 1% of it" },
	{ { 'E' }, ACTION_EXPAND_ALL, IN_OUTLINES, NULL, "expand every row, down to 0.5%" },
	{ { 'C' }, ACTION_COLLAPSE_ALL, IN_OUTLINES | IN_FLAME, NULL, "collapse everything" },
	{ { '/' }, ACTION_SEARCH, IN_FUNCTIONS | IN_DIFF, "filter", "keep functions whose name holds a text" },
	{ { '/' }, ACTION_SEARCH, IN_SEARCHED, "search", "search" },
	{ { 'n' }, ACTION_NEXT_MATCH, IN_SEARCHED, NULL, "go to the next match" },
	{ { 'N' }, ACTION_PREVIOUS_MATCH, IN_SEARCHED, NULL, "go to the previous match" },
	{ { PRESS_ENTER, 'm' }, ACTION_MENU, IN_NAMED, "menu", "list what can be done with the function" },
	{ { 's' }, ACTION_SORT_MENU, IN_FUNCTIONS, "sort", "choose the sort keys" },
	{ { 'o' }, ACTION_ORDER, IN_FUNCTIONS | IN_DIFF, "self/total", "rank by self or by total cost" },
	{ { '=' }, ACTION_ZOOM_VALUE, IN_FUNCTIONS | IN_DIFF, NULL, "zoom into the row's value of a field, or out" },
	{ { 'S' }, ACTION_STATS_MENU, IN_FUNCTIONS, NULL, "choose a field to summarise in each row" },
	{ { 'D' }, ACTION_MEASURES, IN_FUNCTIONS, NULL, "show all of the row's measures, and its histogram" },
	{ { 'D' }, ACTION_MEASURES, IN_CODE, NULL, "show the instruction's events and branches in full" },
	{ { 'x' }, ACTION_GROUP, IN_FUNCTIONS | IN_CODE, NULL, "show or hide the other events of the group" },
	{ { '#' }, ACTION_COUNTS, IN_OUTLINES | IN_CODE, NULL, "show or hide sample counts" },
	{ { 'w', 'V' }, ACTION_WHOLE_NAME, IN_NAMED | IN_CODE, NULL, "show the whole name, and its file" },
	{ { 'd' }, ACTION_ZOOM_DSO, IN_NAMED, "module", "zoom into the module or binary, or out" },
	{ { 't' }, ACTION_ZOOM_THREAD, IN_NAMED | IN_CODE, NULL, "zoom into a thread, or out" },
	{ { 't' }, ACTION_ZOOM_THREAD, IN_TIMELINE, "this lane", "zoom into the lane, or out" },
	{ { 't' }, ACTION_ZOOM_THREAD, IN_WAITS, "thread", "zoom into the line's thread, or out" },
	{ { 'c' }, ACTION_CLOCK, IN_TIMELINE, "clock", "switch between seconds and the time of day" },
	{ { 'k' }, ACTION_ZOOM_KERNEL, IN_NAMED, NULL, "zoom into the kernel; after a first j it moves up" },

	{ { 'K' }, ACTION_ZOOM_KERNEL, IN_ALL, NULL, "zoom into the kernel and modules, or out" },
	{ { 'U' }, ACTION_ZOOM_USER, IN_ALL, NULL, "zoom into user code, or out" },
	{ { 'F' }, ACTION_FOCUS, IN_ALL, NULL, "keep only the stacks that hold this function" },
	{ { 'X' }, ACTION_IGNORE, IN_ALL, NULL, "leave those stacks out" },
	{ { '*' }, ACTION_FOCUS_TYPED, IN_ALL, NULL, "type a name for F, such as ext4_*; !NAME for X" },
	{ { 'z' }, ACTION_ZOOM_IDLE, IN_ALL, NULL, "hide or show idle CPUs" },
	{ { 'T' }, ACTION_ZOOM_TIME, IN_ALL, NULL, "type a time range, in seconds or as times of day" },
	{ { 'f' }, ACTION_WHERE, IN_ALL, NULL, "type a filter on fields, such as count > 512" },
	{ { 'W' }, ACTION_WEIGHT_MENU, IN_ALL, NULL, "choose what a sample weighs" },
	{ { PRESS_ESCAPE, PRESS_BACKSPACE }, ACTION_BACK, IN_ALL, NULL, "undo the last zoom, filter or search" },
	{ { 'u' }, ACTION_LIFT_MENU, IN_ALL, NULL, "lift any one filter; or click on it" },
	{ { '1' }, ACTION_VIEW, IN_ALL, NULL, "show that view" },
	{ { '>' }, ACTION_NEXT_VIEW, IN_ALL, NULL, "show the next view" },
	{ { '<' }, ACTION_PREVIOUS_VIEW, IN_ALL, NULL, "show the previous view" },
	{ { 'i' }, ACTION_INFO, IN_ALL, NULL, "show the machine, the losses and what is missing" },
	{ { PRESS_TAB, '}' }, ACTION_NEXT_EVENT, IN_ALL, NULL, "switch to the next event" },
	{ { PRESS_BACKTAB, '{' }, ACTION_PREVIOUS_EVENT, IN_ALL, NULL, "switch to the previous event" },
	{ { 'P' }, ACTION_SAVE, IN_ALL, NULL, "save the view as text, in krep-N.txt" },
	{ { 'p' }, ACTION_FREEZE, IN_ALL, "pause", "with --top: freeze the picture, or let it go on" },
	{ { 'R' }, ACTION_SAVE_RECORDING, IN_ALL, NULL, "with --top: save these seconds, in krep-N.krec" },
	{ { 'M' }, ACTION_MOUSE, IN_ALL, NULL, "give the mouse to the terminal, or take it back" },
	{ { PRESS_UP, 'k', PRESS_CONTROL('P') }, ACTION_UP, IN_ALL, NULL, "move up" },
	{ { PRESS_DOWN, 'j', PRESS_CONTROL('N') }, ACTION_DOWN, IN_ALL, NULL, "move down" },
	{ { PRESS_LEFT, 'h', '-' }, ACTION_LEFT, IN_ALL, NULL, "move left, or collapse" },
	{ { PRESS_RIGHT, 'l' }, ACTION_RIGHT, IN_ALL, NULL, "move right, or expand" },
	{ { PRESS_PAGE_UP, PRESS_CONTROL('B') }, ACTION_PAGE_UP, IN_ALL, NULL, "move a page up" },
	{ { PRESS_PAGE_DOWN, PRESS_CONTROL('F'), ' ' }, ACTION_PAGE_DOWN, IN_ALL, NULL, "move a page down" },
	{ { PRESS_CONTROL('U') }, ACTION_HALF_UP, IN_ALL, NULL, "move half a page up" },
	{ { PRESS_CONTROL('D') }, ACTION_HALF_DOWN, IN_ALL, NULL, "move half a page down" },
	{ { PRESS_WHEEL_UP }, ACTION_WHEEL_UP, IN_ALL, NULL, NULL },
	{ { PRESS_WHEEL_DOWN }, ACTION_WHEEL_DOWN, IN_ALL, NULL, NULL },
	{ { PRESS_HOME, 'g' }, ACTION_FIRST, IN_ALL, NULL, "go to the start" },
	{ { PRESS_END, 'G' }, ACTION_LAST, IN_ALL, NULL, "go to the end" },
	{ { '?', PRESS_F1 }, ACTION_HELP, IN_ALL, "help", "show these keys" },
	{ { 'q', 'Q' }, ACTION_QUIT, IN_ALL, "quit", "quit" },
	{ { 0 }, ACTION_NONE, 0, NULL, NULL },
};

static const struct {
	uint32_t key;
	const char *name;
} key_names[] = {
	{ ' ', "Space" }, { PRESS_TAB, "Tab" }, { PRESS_ENTER, "Enter" }, { PRESS_ESCAPE, "Esc" },
	{ PRESS_BACKSPACE, "Bksp" }, { PRESS_UP, "Up" }, { PRESS_DOWN, "Down" },
	{ PRESS_LEFT, "Left" }, { PRESS_RIGHT, "Right" }, { PRESS_PAGE_UP, "PgUp" },
	{ PRESS_PAGE_DOWN, "PgDn" }, { PRESS_HOME, "Home" }, { PRESS_END, "End" },
	{ PRESS_BACKTAB, "Shift-Tab" }, { PRESS_F1, "F1" }, { '1', "1 2 3 ..." },
};
/* clang-format on */

static bool has_key(const struct binding *binding, uint32_t key)
{
	if (binding->action == ACTION_VIEW)
		return key - binding->keys[0] < VIEW_COUNT;
	for (size_t i = 0; i < ARRAY_SIZE(binding->keys); i++)
		if (key && binding->keys[i] == key)
			return true;
	return false;
}

static const struct binding *find_binding(uint32_t key, uint32_t views, bool vi)
{
	const struct binding *it = bindings;
	while (it->keys[0] && ((it->views & views) != views || !has_key(it, key) ||
			       (vi && key == 'k' && it->action != ACTION_UP)))
		it++;
	return it;
}

struct command keys_look_up(uint32_t key, enum view_id view, bool vi)
{
	const struct binding *binding = find_binding(key, 1U << view, vi);
	return (struct command){ .action = binding->action,
				 .argument = binding->action == ACTION_VIEW ? key - binding->keys[0]
									    : 0 };
}

enum action keys_look_up_movement(uint32_t key)
{
	return key == PRESS_ENTER ? ACTION_ENTER : find_binding(key, IN_ALL, true)->action;
}

static void put_key_name(struct buffer *out, uint32_t key)
{
	for (size_t i = 0; i < ARRAY_SIZE(key_names); i++) {
		if (key_names[i].key == key) {
			buffer_put_text(out, key_names[i].name);
			return;
		}
	}
	if (key < ' ')
		buffer_printf(out, "^%c", (int)key + '@');
	else
		buffer_put_u8(out, (uint8_t)key);
}

void keys_put_names(struct buffer *out, const struct binding *binding, enum view_id view, bool vi,
		    size_t max)
{
	for (size_t i = 0, count = 0; i < ARRAY_SIZE(binding->keys) && count < max; i++) {
		if (!binding->keys[i] || find_binding(binding->keys[i], 1U << view, vi) != binding)
			continue;
		buffer_put_text(out, count++ ? " " : "");
		put_key_name(out, binding->keys[i]);
	}
}

void keys_put_help(struct buffer *out, enum view_id view, const char *title, bool vi)
{
	AUTO_BUFFER struct buffer names = { 0 };
	bool general = false;
	buffer_printf(out, "%s\n", title);
	for (const struct binding *it = bindings; it->keys[0]; it++) {
		if (it->views == IN_ALL && !general)
			buffer_put_text(out, "\nEvery view\n");
		general = it->views == IN_ALL;
		names.len = 0;
		keys_put_names(&names, it, view, vi, ARRAY_SIZE(it->keys));
		if (names.len && it->help)
			buffer_printf(out, "  %-*s %s\n", HELP_KEYS_WIDTH, buffer_text(&names),
				      it->help);
	}
}
