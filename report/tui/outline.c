#include "report/tui/outline.h"

#include "report/tui/callpath.h"

enum {
	/* Past so many new rows, nothing more opens by itself. */
	MAX_ROWS_OPENED = 20000,
	MIN_NAME_WIDTH = 28,
};

/* Which rows below the first one open as well. */
struct opening {
	bool lone_children;
	uint64_t min_weight;	/* 0 for none by weight */
	struct hashmap *wanted; /* nodes, or NULL */
};

struct outline_row *outline_current(struct outline *outline)
{
	struct list *list = &outline->list;
	if (!outline->rows.len)
		return NULL;
	list->cursor = MIN(list->cursor, outline->rows.len - 1);
	return &outline->rows.data[list->cursor];
}

static size_t end_of_subtree(const struct outline *outline, size_t index)
{
	size_t end = index + 1;
	while (end < outline->rows.len &&
	       outline->rows.data[end].level > outline->rows.data[index].level)
		end++;
	return end;
}

/* Pushes them last first. */
static void push_children(outline_rows *stack, const struct outline_row *parent)
{
	const struct call_node *node = outline_node(parent);
	const bool chained = node->child_count == 1 && parent->level;
	for (uint32_t i = node->child_count; i-- > 0;) {
		const bool more = i + 1 < node->child_count;
		vec_push(stack,
			 (struct outline_row){
				 .tree = parent->tree,
				 .node = node->first_child + i,
				 .item = parent->item,
				 .level = parent->level + 1,
				 .indent = parent->indent + !chained,
				 .rails = chained ? parent->rails : parent->rails << 1 | more,
				 .chained = chained,
			 });
	}
}

static bool opens(const struct opening *opening, const struct outline_row *row)
{
	const struct call_node *node = outline_node(row);
	return (opening->lone_children && row->tree->nodes.data[node->parent].child_count == 1) ||
	       (opening->min_weight && node->total.weight >= opening->min_weight) ||
	       (opening->wanted && hashmap_get(opening->wanted, row->node) != NO_ID);
}

static void ensure_tree(struct outline *outline, struct outline_row *row)
{
	if (!row->tree)
		row->tree = outline->grow(outline->context, row->item);
}

/* Appends the row, opened, and what comes to be seen below it. */
static void append_opened(struct outline *outline, struct outline_row first,
			  const struct opening *opening, outline_rows *out)
{
	AUTO_VEC outline_rows stack = { 0 };
	ensure_tree(outline, &first);
	vec_push(&stack, first);
	while (stack.len) {
		struct outline_row row = stack.data[--stack.len];
		row.open = false;
		if (row.level == first.level ||
		    (out->len < MAX_ROWS_OPENED && opens(opening, &row))) {
			calltree_expand(row.tree, row.node);
			row.open = outline_node(&row)->child_count;
			push_children(&stack, &row);
		}
		vec_push(out, row);
	}
}

static void open_row(struct outline *outline, size_t index, struct opening opening)
{
	AUTO_VEC outline_rows fresh = { 0 };
	vec_reserve(&fresh, 1);
	append_opened(outline, outline->rows.data[index], &opening, &fresh);
	vec_splice(&outline->rows, index, end_of_subtree(outline, index) - index, fresh.len);
	memcpy(outline->rows.data + index, fresh.data, fresh.len * sizeof(*fresh.data));

	/* Scroll to show what was opened, as far as the cursor stays in sight. */
	struct list *list = &outline->list;
	if (index + fresh.len > list->top + list->height)
		list->top = index + fresh.len - list->height;
}

static void close_row(struct outline *outline, size_t index)
{
	vec_splice(&outline->rows, index + 1, end_of_subtree(outline, index) - index - 1, 0);
	outline->rows.data[index].open = false;
}

/* Opens the row at `index` down to one of its descendants, and moves there. */
static void open_down_to(struct outline *outline, size_t index, uint32_t node)
{
	const struct calltree *tree = outline->rows.data[index].tree;
	struct hashmap wanted = { 0 };
	for (uint32_t at = tree->nodes.data[node].parent; at != NO_ID;
	     at = tree->nodes.data[at].parent)
		hashmap_put(&wanted, at, 0);
	if (outline->rows.data[index].node != node)
		open_row(outline, index, (struct opening){ .wanted = &wanted });
	hashmap_deinit(&wanted);
	const size_t end = end_of_subtree(outline, index);
	while (index + 1 < end && outline->rows.data[index].node != node)
		index++;
	list_leap(&outline->list, index);
}

void outline_reveal(struct outline *outline, uint32_t node)
{
	if (!outline->rows.len || node == CALLTREE_ROOT)
		return;
	const struct calltree *tree = outline->rows.data[0].tree;
	uint32_t top = node;
	while (tree->nodes.data[top].parent != CALLTREE_ROOT)
		top = tree->nodes.data[top].parent;
	for (size_t i = 0; i < outline->rows.len; i++) {
		if (outline->rows.data[i].node == top) {
			open_down_to(outline, i, node);
			return;
		}
	}
}

/* Opens every top row of at least that weight, or with 0 closes them all. */
static void redo_all(struct outline *outline, uint64_t min_weight)
{
	const uint32_t item = outline_current(outline)->item;
	const struct opening opening = { .min_weight = min_weight };
	outline_rows rows = { 0 };
	vec_for_each(row, &outline->rows) {
		if (row->level)
			continue;
		if (row->item == item)
			list_leap(&outline->list, rows.len);
		row->open = false;
		if (min_weight && rows.len < MAX_ROWS_OPENED &&
		    (row->tree ? outline_node(row)->total.weight >= min_weight
			       : outline->weighs(outline->context, row->item, min_weight)))
			append_opened(outline, *row, &opening, &rows);
		else
			vec_push(&rows, *row);
	}
	vec_deinit(&outline->rows);
	outline->rows = rows;
}

/* The start of the chain that the row is in, or from there the parent's. */
static void climb(struct outline *outline)
{
	const struct outline_row *rows = outline->rows.data;
	size_t at = outline->list.cursor;
	const uint32_t level = rows[at].level;
	while (level && (rows[at].level >= level || rows[at].chained ||
			 rows[at].indent > rows[outline->list.cursor].indent))
		at--;
	outline->list.cursor = at;
}

bool outline_act(struct outline *outline, enum action action, uint64_t whole)
{
	struct outline_row *row = outline_current(outline);
	const size_t index = outline->list.cursor;
	if (!row || list_move(&outline->list, outline->rows.len, action))
		return row;
	if (row->open && (action == ACTION_TOGGLE || (action == ACTION_LEFT && !row->chained))) {
		close_row(outline, index);
	} else if (action == ACTION_LEFT) {
		climb(outline);
	} else if (action == ACTION_RIGHT && row->open) {
		outline->list.cursor++;
	} else if (action == ACTION_TOGGLE || action == ACTION_RIGHT) {
		open_row(outline, index, (struct opening){ .lone_children = true });
	} else if (action == ACTION_EXPAND) {
		ensure_tree(outline, row);
		open_row(outline, index,
			 (struct opening){ .min_weight =
						   outline_node(row)->total.weight / 100 + 1 });
	} else if (action == ACTION_HOTTEST) {
		ensure_tree(outline, row);
		open_down_to(outline, index, callpath_hottest(row->tree, row->node));
	} else if (action == ACTION_EXPAND_ALL || action == ACTION_COLLAPSE_ALL) {
		redo_all(outline, action == ACTION_EXPAND_ALL ? whole / 200 + 1 : 0);
	} else {
		return false;
	}
	return true;
}

uint32_t outline_shift(const struct outline *outline, int width)
{
	if (outline->list.cursor >= outline->rows.len)
		return 0;
	const uint32_t indent = outline->rows.data[outline->list.cursor].indent;
	const uint32_t room = (uint32_t)MAX((width - MIN_NAME_WIDTH) / 2, 2);
	/* In steps, so that the picture does not slide at every move. */
	const uint32_t step = room / 2;
	return indent <= room ? 0 : (indent - room + step - 1) / step * step;
}

void outline_draw_branches(struct pen *pen, const struct outline_row *row, uint32_t shift,
			   bool can_open)
{
	const struct canvas *canvas = pen->canvas;
	if (row->indent < shift && row->level)
		pen_text(pen, STYLE_DIM, canvas_glyph(canvas, "«", "<"));
	for (uint32_t i = shift + 1; i <= row->indent && pen->x < pen->end; i++) {
		const uint32_t distance = row->indent - i;
		const bool rail = distance < 64 && row->rails >> distance & 1;
		if (distance || row->chained)
			pen_text(pen, STYLE_DIM, rail ? canvas_glyph(canvas, "│ ", "| ") : "  ");
		else if (rail)
			pen_text(pen, STYLE_DIM, canvas_glyph(canvas, "├─", "|-"));
		else
			pen_text(pen, STYLE_DIM, canvas_glyph(canvas, "└─", "`-"));
	}
	const char *mark = " ";
	if (!row->open && can_open)
		mark = canvas_glyph(canvas, "▸", "+");
	else if (row->open && (!row->chained || outline_node(row)->child_count > 1))
		mark = canvas_glyph(canvas, "▾", "-");
	pen_printf(pen, STYLE_DIM, "%s ", mark);
}

void outline_draw_name(struct pen *pen, const struct outline_row *row, const char *highlight)
{
	const struct call_node *node = outline_node(row);
	const char *name = calltree_name(row->tree, row->node);
	const char *remark = node->kind == CALL_INLINED ? " (inlined)"
			     : node->recursive		? " (recursive)"
							: "";
	enum style style = node->kind == CALL_TRUNCATED ? STYLE_DIM : STYLE_PLAIN;
	if (*highlight && strcasestr(name, highlight))
		style = STYLE_MATCH;
	const int room = pen->end - pen->x - (int)strlen(remark);
	pen_name(pen, style, name, MAX(room, MIN_NAME_WIDTH / 2));
	pen_text(pen, STYLE_DIM, remark);
}

void outline_put_share(struct buffer *out, const struct selection *selection,
		       const struct outline_row *row)
{
	const struct call_node *node = outline_node(row);
	paint_put_samples(out, node->total.samples);
	paint_put_time(out, selection, node->total);
	if (row->level)
		buffer_printf(out, ", %.1f%% of the branch above",
			      cost_percent(node->total.weight,
					   row->tree->nodes.data[node->parent].total.weight));
}

/* `keys` has those of the rows above, by level. */
static uint64_t key_of(const struct outline *outline, const struct outline_row *row, u64_vec *keys)
{
	vec_resize(keys, row->level + (size_t)1);
	if (!row->level && outline->key)
		return keys->data[0] = outline->key(outline->context, row->item);
	const char *name = calltree_name(row->tree, row->node);
	return keys->data[row->level] = hashmap_hash_bytes(
		       name, strlen(name), row->level ? keys->data[row->level - 1] : 0);
}

void outline_remember(const struct outline *outline, struct outline_memory *memory)
{
	AUTO_VEC u64_vec keys = { 0 };
	hashmap_deinit(&memory->open);
	*memory = (struct outline_memory){ .list = outline->list };
	for (size_t i = 0; i < outline->rows.len; i++) {
		const struct outline_row *row = &outline->rows.data[i];
		const bool has_cursor = i == outline->list.cursor && (i || row->open);
		const uint64_t key = row->open || has_cursor ? key_of(outline, row, &keys) : 0;
		if (row->open)
			hashmap_put(&memory->open, key, 0);
		memory->cursor = has_cursor ? key : memory->cursor;
	}
}

void outline_recall(struct outline *outline, const struct outline_memory *memory)
{
	AUTO_VEC u64_vec keys = { 0 };
	struct list list = memory->list;
	for (size_t i = 0; (memory->open.len || memory->cursor) && i < outline->rows.len; i++) {
		const uint64_t key = key_of(outline, &outline->rows.data[i], &keys);
		if (key == memory->cursor) {
			list.cursor = i;
			list.top = i - MIN(i, memory->list.cursor -
						      MIN(memory->list.cursor, memory->list.top));
		}
		if (hashmap_get(&memory->open, key) != NO_ID)
			open_row(outline, i, (struct opening){ 0 });
	}
	outline->list = list;
	outline->list.top = memory->list.top ? list.top : 0;
}
