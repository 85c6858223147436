#include "report/model/calltree.h"

#include "report/model/names.h"
#include "report/model/table_index.h"

enum {
	PREFETCH_DISTANCE = 12
};

/* One of the places in the stack tree that a node stands for. */
struct position {
	uint32_t stack; /* a root for CALL_TRUNCATED */
	uint32_t level; /* in the frame's inline chain */
	union {
		struct cost cost;	 /* going up */
		struct rank_range range; /* going down: the entries of `stacks` at and below it */
	};
};

typedef VEC(struct position) position_vec;

struct calltree_work {
	const struct stack_order *order;
	const stack_costs *stacks;
	stack_costs own_stacks;
	bool fold_recursion;
	/* The root's positions are those of its children, not their callers' or callees'. */
	bool root_is_blank;
	VEC(position_vec) positions; /* by node, until it is expanded */
	struct hashmap child_by_label;
	position_vec scratch;
};

static uint64_t label_of(const struct profile *profile, struct position at)
{
	if (profile_stack_is_root(at.stack))
		return hashmap_pair(CALL_TRUNCATED, 0);
	const uint32_t frame = profile->stacks.data[at.stack].frame;
	return at.level ? hashmap_pair(CALL_INLINED, frame_name(profile, frame, at.level))
			: hashmap_pair(CALL_FUNCTION, profile_frame_function(profile, frame)->row);
}

static inline void prefetch_ahead(const struct profile *profile, const position_vec *positions,
				  const struct position *at)
{
	if (positions->data + positions->len - at > PREFETCH_DISTANCE)
		cache_prefetch(&profile->stacks.data[at[PREFETCH_DISTANCE].stack]);
}

static uint32_t innermost_level(const struct profile *profile, uint32_t stack)
{
	return profile_stack_is_root(stack)
		       ? 0
		       : frame_levels(profile, profile->stacks.data[stack].frame) - 1;
}

static struct cost cost_at(const struct calltree *tree, struct position at)
{
	return tree->direction == CALLS_UP
		       ? at.cost
		       : stack_costs_sum(tree->work->stacks, at.range.first, at.range.end);
}

static bool has_caller(const struct profile *profile, struct position at)
{
	const struct profile_stack *node = &profile->stacks.data[at.stack];
	return at.level || node->depth > 1 || (node->depth && stack_end_is_truncated(node->end));
}

static struct position caller_of(const struct profile *profile, struct position at)
{
	if (at.level) {
		at.level--;
	} else {
		at.stack = profile->stacks.data[at.stack].parent;
		at.level = innermost_level(profile, at.stack);
	}
	return at;
}

/* The first entry of the range whose rank is at least `rank`, or the range's end. */
static uint32_t find_rank(const struct calltree_work *work, struct rank_range range, uint32_t rank)
{
	/* Most children hold few entries, so the search widens from the front. */
	for (uint32_t reach = 1; range.first < range.end;) {
		const uint32_t probe = range.first + MIN(reach - 1, (range.end - range.first) / 2);
		if (work->order->ranks[work->stacks->data[probe].stack].first < rank) {
			range.first = probe + 1;
			reach += MIN(reach, 1U << 30);
		} else {
			range.end = probe;
		}
	}
	return range.first;
}

static bool has_own_samples(const struct calltree *tree, struct position at)
{
	return tree->work->stacks->data[at.range.first].stack == at.stack &&
	       at.level == innermost_level(tree->profile, at.stack);
}

static void add_callees(const struct calltree *tree, struct position at, position_vec *out)
{
	const struct calltree_work *work = tree->work;
	if (at.level < innermost_level(tree->profile, at.stack)) {
		at.level++;
		vec_push(out, at);
		return;
	}
	struct rank_range rest = { at.range.first + has_own_samples(tree, at), at.range.end };
	const struct stack_links *links = work->order->links;
	for (uint32_t child = links[at.stack].first_child; rest.first < rest.end;
	     child = links[child].next_sibling) {
		const uint32_t end = links[child].next_sibling == NO_ID
					     ? rest.end
					     : find_rank(work, rest, work->order->ranks[child].end);
		if (end > rest.first)
			vec_push(out,
				 (struct position){ .stack = child, .range = { rest.first, end } });
		rest.first = end;
	}
}

static void add_successors(const struct calltree *tree, struct position at, position_vec *out)
{
	if (tree->direction == CALLS_DOWN)
		add_callees(tree, at, out);
	else if (has_caller(tree->profile, at))
		vec_push(out, caller_of(tree->profile, at));
}

/* Going up, a position moves to its outermost direct recursion. */
static void settle_up(struct calltree *tree, struct call_node *node, position_vec *positions)
{
	const struct profile *profile = tree->profile;
	const uint64_t label = label_of(profile, positions->data[0]);
	vec_for_each(at, positions) {
		prefetch_ahead(profile, positions, at);
		while (tree->work->fold_recursion && has_caller(profile, *at) &&
		       label_of(profile, caller_of(profile, *at)) == label) {
			*at = caller_of(profile, *at);
			node->recursive = true;
		}
		if (!has_caller(profile, *at))
			cost_add(&node->self, at->cost);
	}
}

/* Going down, direct recursions join the positions. */
static void settle_down(struct calltree *tree, struct call_node *node, position_vec *positions)
{
	struct calltree_work *work = tree->work;
	const uint64_t label = label_of(tree->profile, positions->data[0]);
	for (size_t i = 0; i < positions->len; i++) {
		const struct position at = positions->data[i];
		if (has_own_samples(tree, at))
			cost_add(&node->self,
				 stack_costs_sum(work->stacks, at.range.first, at.range.first + 1));
		if (!work->fold_recursion)
			continue;
		work->scratch.len = 0;
		add_callees(tree, at, &work->scratch);
		vec_for_each(callee, &work->scratch) {
			if (label_of(tree->profile, *callee) == label) {
				vec_push(positions, *callee);
				node->recursive = true;
			}
		}
	}
}

/* Names a node after its positions, of which there is at least one, and works out its self cost. */
static void settle(struct calltree *tree, struct call_node *node, position_vec *positions)
{
	const struct position at = positions->data[0];
	if (!profile_stack_is_root(at.stack)) {
		const uint32_t frame = tree->profile->stacks.data[at.stack].frame;
		node->function = tree->profile->frames.data[frame].function;
		node->name = frame_name(tree->profile, frame, at.level);
	}
	if (tree->direction == CALLS_UP)
		settle_up(tree, node, positions);
	else
		settle_down(tree, node, positions);
}

struct child {
	struct call_node node;
	position_vec positions;
	uint64_t label;
};

static const char *name_of(const struct profile *profile, const struct call_node *node)
{
	if (node->kind == CALL_TRUNCATED)
		return NAME_TRUNCATED;
	return node->function == NO_ID ? "all" : profile_text(profile, node->name);
}

static int compare_children(const void *left, const void *right, void *tree)
{
	const struct profile *profile = ((const struct calltree *)tree)->profile;
	const struct child *a = left, *b = right;
	return COMPARE(b->node.total.weight, a->node.total.weight) ?: strcmp(name_of(profile, &a->node), name_of(profile, &b->node)) ?: COMPARE(a->label, b->label);
}

static void add_position(const struct calltree *tree, struct child *child, struct position at)
{
	cost_add(&child->node.total, cost_at(tree, at));
	struct position *last =
		child->positions.len ? &child->positions.data[child->positions.len - 1] : NULL;
	if (tree->direction == CALLS_UP && last && last->stack == at.stack &&
	    last->level == at.level)
		cost_add(&last->cost, at.cost);
	else
		vec_push(&child->positions, at);
}

/* Positions with the label `folded` are the parent's own. */
static void add_children(struct calltree *tree, uint32_t parent, const position_vec *positions,
			 uint64_t folded)
{
	struct calltree_work *work = tree->work;
	AUTO_VEC VEC(struct child) children = { 0 };
	vec_reserve(&children, 1);
	vec_for_each(at, positions) {
		prefetch_ahead(tree->profile, positions, at);
		const uint64_t label = label_of(tree->profile, *at);
		if (label == folded)
			continue;
		const uint32_t index =
			hashmap_intern(&work->child_by_label, label, (uint32_t)children.len);
		if (index == children.len) {
			const struct call_node node = { .kind = (enum call_kind)(label >> 32),
							.function = NO_ID,
							.parent = parent };
			vec_push(&children, (struct child){ .node = node, .label = label });
		}
		add_position(tree, &children.data[index], *at);
	}
	vec_for_each(child, &children) {
		hashmap_remove(&work->child_by_label, child->label);
		settle(tree, &child->node, &child->positions);
	}
	if (children.len > 1)
		qsort_r(children.data, children.len, sizeof(*children.data), compare_children,
			tree);
	tree->nodes.data[parent].first_child = (uint32_t)tree->nodes.len;
	tree->nodes.data[parent].child_count = (uint32_t)children.len;
	vec_for_each(child, &children) {
		vec_push(&tree->nodes, child->node);
		vec_push(&work->positions, child->positions);
	}
}

void calltree_expand(struct calltree *tree, uint32_t node)
{
	if (tree->nodes.data[node].expanded)
		return;
	tree->nodes.data[node].expanded = true;
	struct calltree_work *work = tree->work;
	AUTO_VEC position_vec own = work->positions.data[node];
	work->positions.data[node] = (position_vec){ 0 };
	const uint64_t no_label = hashmap_pair(CALL_ROOT, 0);
	if (node == CALLTREE_ROOT && work->root_is_blank) {
		add_children(tree, node, &own, no_label);
	} else if (own.len) {
		AUTO_VEC position_vec next = { 0 };
		vec_reserve(&next, own.len);
		vec_for_each(at, &own) {
			prefetch_ahead(tree->profile, &own, at);
			add_successors(tree, *at, &next);
		}
		add_children(tree, node, &next,
			     work->fold_recursion ? label_of(tree->profile, own.data[0])
						  : no_label);
	}
}

static struct calltree *create_empty(struct selection *selection, enum call_direction direction,
				     bool fold_recursion)
{
	if (direction == CALLS_DOWN)
		stack_order_link(&selection->order, selection->profile);
	struct calltree_work *work = xmalloc(sizeof(*work));
	*work = (struct calltree_work){ .order = &selection->order,
					.stacks = &work->own_stacks,
					.fold_recursion = fold_recursion,
					.root_is_blank = true };
	struct calltree *tree = xmalloc(sizeof(*tree));
	*tree = (struct calltree){ .profile = selection->profile,
				   .direction = direction,
				   .work = work };
	vec_push(&tree->nodes, (struct call_node){ .function = NO_ID, .parent = NO_ID });
	vec_push(&work->positions, (position_vec){ 0 });
	return tree;
}

static void start_up_from(struct calltree *tree, uint32_t stack, struct cost cost)
{
	const uint32_t level =
		tree->work->root_is_blank ? innermost_level(tree->profile, stack) : 0;
	vec_push(&tree->work->positions.data[CALLTREE_ROOT],
		 (struct position){ .stack = stack, .level = level, .cost = cost });
}

/* Starts from the outermost frames of all the tree's stacks. */
static void start_down_from_roots(struct calltree *tree)
{
	struct calltree_work *work = tree->work;
	position_vec *positions = &work->positions.data[CALLTREE_ROOT];
	struct rank_range rest = { 0, (uint32_t)work->stacks->len };
	for (enum stack_end root = 0; root < STACK_END_COUNT; root++) {
		const uint32_t end = find_rank(work, rest, work->order->ranks[root].end);
		const struct position at = { .stack = root, .range = { rest.first, end } };
		if (end > rest.first && stack_end_is_truncated(root))
			vec_push(positions, at);
		else if (end > rest.first)
			add_callees(tree, at, positions);
		rest.first = end;
	}
}

static struct calltree *finish_root(struct calltree *tree)
{
	struct call_node *root = &tree->nodes.data[CALLTREE_ROOT];
	position_vec *positions = &tree->work->positions.data[CALLTREE_ROOT];
	vec_for_each(at, positions)
		cost_add(&root->total, cost_at(tree, *at));
	if (positions->len && !tree->work->root_is_blank)
		settle(tree, root, positions);
	return tree;
}

/* Gives the tree one whole stack. They must come by rank. */
static void add_stack(struct calltree *tree, const stack_costs *stacks, size_t entry)
{
	if (entry + PREFETCH_DISTANCE < stacks->len)
		cache_prefetch(
			&tree->profile->stacks.data[stacks->data[entry + PREFETCH_DISTANCE].stack]);
	const struct cost cost = stack_costs_sum(stacks, entry, entry + 1);
	if (tree->direction == CALLS_UP)
		start_up_from(tree, stacks->data[entry].stack, cost);
	else
		stack_costs_push(&tree->work->own_stacks, stacks->data[entry].stack, cost);
}

struct calltree *calltree_create(struct selection *selection, enum call_direction direction,
				 bool fold_recursion)
{
	struct calltree *tree = create_empty(selection, direction, fold_recursion);
	const stack_costs *stacks = &selection->stacks;
	if (direction == CALLS_DOWN && !selection->function_kept) {
		tree->work->stacks = stacks;
	} else {
		for (size_t entry = 0; entry < stacks->len; entry++)
			if (selection_keeps_stack(selection, stacks->data[entry].stack))
				add_stack(tree, stacks, entry);
	}
	if (direction == CALLS_DOWN)
		start_down_from_roots(tree);
	return finish_root(tree);
}

static void start_from_self(struct calltree *tree, const struct table_index *index, uint32_t id)
{
	AUTO_VEC u32_vec entries = { 0 };
	for (uint32_t entry = index->rows.data[id].last_self; entry != NO_ID;
	     entry = index->previous_self[entry])
		vec_push(&entries, entry);
	for (size_t i = entries.len; i--;)
		add_stack(tree, &index->groups.stacks, entries.data[i]);
	if (tree->direction == CALLS_DOWN)
		start_down_from_roots(tree);
}

static void start_from_occurrences(struct calltree *tree, const struct table_index *index,
				   uint32_t id)
{
	const stack_costs *stacks = tree->work->stacks = &index->groups.stacks;
	for (uint32_t next = index->rows.data[id].first_occurrence; next != NO_ID;) {
		const struct occurrence *it = &index->occurrences.data[next];
		if (tree->direction == CALLS_UP)
			start_up_from(tree, it->stack, stack_costs_sum(stacks, it->first, it->end));
		else
			vec_push(&tree->work->positions.data[CALLTREE_ROOT],
				 (struct position){ .stack = it->stack,
						    .range = { it->first, it->end } });
		next = it->next;
	}
}

void calltree_prepare_rows(struct table *table, enum call_direction direction, enum cost_kind kind)
{
	if (direction == CALLS_DOWN)
		stack_order_link(&table->selection->order, table->selection->profile);
	if (kind == COST_TOTAL)
		table_find_occurrences(table);
}

struct calltree *calltree_of_row(struct table *table, const struct table_row *row,
				 enum call_direction direction, enum cost_kind kind,
				 bool fold_recursion)
{
	struct calltree *tree = create_empty(table->selection, direction, fold_recursion);
	if (!sort_keys_have_scope(&table->keys, SCOPE_FRAME) && !table->selection->function_kept)
		kind = COST_SELF;
	tree->work->root_is_blank = !sort_keys_have(&table->keys, "sym") ||
				    (kind == COST_SELF && direction == CALLS_DOWN);
	if (kind == COST_SELF) {
		start_from_self(tree, table->index, row->id);
	} else {
		table_find_occurrences(table);
		start_from_occurrences(tree, table->index, row->id);
	}
	return finish_root(tree);
}

void calltree_destroy(struct calltree *tree)
{
	if (!tree)
		return;
	struct calltree_work *work = tree->work;
	vec_for_each(positions, &work->positions)
		vec_deinit(positions);
	vec_deinit(&work->positions);
	vec_deinit(&work->own_stacks);
	vec_deinit(&work->scratch);
	hashmap_deinit(&work->child_by_label);
	free(work);
	vec_deinit(&tree->nodes);
	free(tree);
}

const char *calltree_name(const struct calltree *tree, uint32_t node)
{
	return name_of(tree->profile, &tree->nodes.data[node]);
}
