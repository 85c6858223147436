#include "report/tui/callpath.h"

enum {
	MAX_MATCHES = 200,
	MAX_NODES_SEARCHED = 100000,
};

void callpath_save(call_path *path, const struct calltree *tree, uint32_t node)
{
	path->len = 0;
	for (; node != CALLTREE_ROOT; node = tree->nodes.data[node].parent)
		vec_push(path, (struct call_step){ tree->nodes.data[node].function,
						   tree->nodes.data[node].name });
}

static uint32_t row_of(const struct calltree *tree, uint32_t function)
{
	return function == NO_ID ? NO_ID : tree->profile->functions.data[function].row;
}

uint32_t callpath_follow(const call_path *path, struct calltree *tree)
{
	uint32_t node = CALLTREE_ROOT;
	for (size_t i = path->len; i-- > 0;) {
		calltree_expand(tree, node);
		const struct call_node *nodes = tree->nodes.data;
		const uint32_t end = nodes[node].first_child + nodes[node].child_count;
		uint32_t child = nodes[node].first_child;
		while (child < end && (nodes[child].name != path->data[i].name ||
				       row_of(tree, nodes[child].function) !=
					       row_of(tree, path->data[i].function)))
			child++;
		if (child == end)
			break;
		node = child;
	}
	return node;
}

static uint32_t find_namesake(const struct profile *old, uint32_t function,
			      const struct profile *new)
{
	const struct profile_function *it = &old->functions.data[function];
	const str_id name = strpool_find(&new->strings, profile_text(old, it->name));
	const str_id object =
		strpool_find(&new->strings, profile_text(old, old->objects.data[it->object].name));
	for (uint32_t i = 0; i < new->functions.len; i++)
		if (new->functions.data[i].name ==
		    name &&new->objects.data[new->functions.data[i].object].name == object)
			return i;
	return NO_ID;
}

void callpath_translate(call_path *path, const struct profile *old, const struct profile *new)
{
	for (size_t i = path->len; i--;) {
		struct call_step *step = &path->data[i];
		if (step->function == NO_ID)
			continue;
		*step = (struct call_step){ find_namesake(old, step->function, new),
					    strpool_find(&new->strings,
							 profile_text(old, step->name)) };
		if (step->function == NO_ID || step->name == NO_ID) {
			vec_splice(path, 0, i + 1, 0);
			return;
		}
	}
}

uint32_t callpath_hottest(struct calltree *tree, uint32_t node)
{
	for (bool first = true;; first = false) {
		calltree_expand(tree, node);
		const struct call_node *it = &tree->nodes.data[node];
		if (!it->child_count ||
		    (!first && it->self.weight > tree->nodes.data[it->first_child].total.weight))
			return node;
		node = it->first_child;
	}
}

static bool costs_more(const struct calltree *tree, uint32_t a, uint32_t b)
{
	return (COMPARE(tree->nodes.data[a].total.weight, tree->nodes.data[b].total.weight)
			?: COMPARE(b, a)) > 0;
}

static void heap_push(u32_vec *heap, const struct calltree *tree, uint32_t node)
{
	size_t at = heap->len;
	vec_push(heap, node);
	for (; at && costs_more(tree, node, heap->data[(at - 1) / 2]); at = (at - 1) / 2)
		heap->data[at] = heap->data[(at - 1) / 2];
	heap->data[at] = node;
}

static uint32_t heap_pop(u32_vec *heap, const struct calltree *tree)
{
	const uint32_t top = heap->data[0], moved = heap->data[--heap->len];
	size_t at = 0;
	for (size_t child; (child = 2 * at + 1) < heap->len; at = child) {
		child += child + 1 < heap->len &&
			 costs_more(tree, heap->data[child + 1], heap->data[child]);
		if (!costs_more(tree, heap->data[child], moved))
			break;
		heap->data[at] = heap->data[child];
	}
	heap->data[at] = moved;
	return top;
}

static void search(struct calltree *tree, const char *text, u32_vec *out)
{
	AUTO_VEC u32_vec heap = { 0 };
	out->len = 0;
	heap_push(&heap, tree, CALLTREE_ROOT);
	for (size_t i = 0; i < MAX_NODES_SEARCHED && heap.len && out->len < MAX_MATCHES; i++) {
		const uint32_t node = heap_pop(&heap, tree);
		const uint32_t parent = tree->nodes.data[node].parent;
		/* Siblings come by falling cost, so each can wait until the one before is taken. */
		if (parent != NO_ID && node + 1 < tree->nodes.data[parent].first_child +
							  tree->nodes.data[parent].child_count)
			heap_push(&heap, tree, node + 1);
		if (parent != NO_ID && strcasestr(calltree_name(tree, node), text)) {
			vec_push(out, node);
			continue;
		}
		calltree_expand(tree, node);
		if (tree->nodes.data[node].child_count)
			heap_push(&heap, tree, tree->nodes.data[node].first_child);
	}
}

uint32_t callpath_next_match(struct call_matches *matches, struct calltree *tree, const char *text,
			     bool backwards)
{
	const size_t count = matches->nodes.len;
	if (!matches->text || strcmp(matches->text, text) != 0) {
		callpath_forget_matches(matches);
		matches->text = xstrdup(text);
		search(tree, text, &matches->nodes);
	} else if (count) {
		matches->current = (matches->current + (backwards ? count - 1 : 1)) % count;
	}
	return matches->nodes.len ? matches->nodes.data[matches->current] : NO_ID;
}

void callpath_forget_matches(struct call_matches *matches)
{
	free(TAKE(matches->text));
	vec_deinit(&matches->nodes);
	matches->current = 0;
}
