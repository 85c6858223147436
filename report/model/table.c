#include "report/model/table_index.h"

#include "libcommon/base/parallel.h"

enum {
	PREFETCH_DISTANCE = 16,
	MIN_SHARED_STACKS = 1 << 14, /* for a group's totals to be worth several threads */
};

/* Together, so that leaving a frame finds in the cache what entering it fetched. */
struct class_state {
	uint32_t active; /* how many of its frames are on the path */
	union {
		uint32_t row;	/* in the group at hand, or NO_ID */
		uint32_t frame; /* in a piece: the first that had a total */
	};
	struct cost total; /* in a piece */
};

/* A piece's part of a row's own cost, and the two ends of its part of the row's list of entries. */
struct class_self {
	struct cost cost;
	uint32_t frame;
	uint32_t first_entry;
	uint32_t last_entry;
};

struct path_step {
	uint32_t stack;
	uint32_t class;
	uint32_t first; /* the first of the groups' stacks below it */
};

/* A depth-first walk over the stack nodes that one group after another uses. */
struct walk {
	struct table *table;
	const struct profile_stack *nodes;
	uint32_t group;
	bool finds_occurrences; /* rather than totals */
	struct class_state *classes;
	struct class_self *selves; /* set in a piece, which leaves the rows alone */
	size_t depth;
	struct path_step path[STACK_MAX_DEPTH + 1];
};

static struct walk *walk_create(struct table *table)
{
	struct walk *walk = xcalloc(1, sizeof(*walk));
	walk->table = table;
	walk->nodes = table->selection->profile->stacks.data;
	walk->classes = xcalloc(table->index->class_count, sizeof(*walk->classes));
	for (size_t class = 0; class < table->index->class_count; class ++)
		walk->classes[class].row = NO_ID;
	return walk;
}

static void walk_destroy(struct walk *walk)
{
	free(walk->classes);
	free(walk->selves);
	free(walk);
}

static uint32_t add_row(struct walk *walk, uint32_t class, uint32_t frame)
{
	struct table *table = walk->table;
	const uint32_t id = (uint32_t)table->rows.len;
	struct place place = table->index->groups.groups.data[walk->group].place;
	place.frame = frame;
	vec_push(&table->rows, (struct table_row){ .place = place, .id = id });
	vec_push(&table->index->rows, (struct row_index){ walk->group, class, NO_ID, NO_ID });
	return walk->classes[class].row = id;
}

static inline uint32_t row_for(struct walk *walk, uint32_t class, uint32_t frame)
{
	const uint32_t row = walk->classes[class].row;
	return LIKELY(row != NO_ID) ? row : add_row(walk, class, frame);
}

static inline void prefetch_stack(const struct walk *walk, size_t entry)
{
	const struct table_index *index = walk->table->index;
	const stack_costs *stacks = &index->groups.stacks;
	if (entry + PREFETCH_DISTANCE >= stacks->len)
		return;
	/* A stack's new frames are consecutive nodes. */
	const struct profile_stack *node =
		&walk->nodes[stacks->data[entry + PREFETCH_DISTANCE].stack];
	cache_prefetch(node);
	cache_prefetch(node - 5);
	/* Nearer ones have arrived, so what they lead to can be asked for. */
	node = &walk->nodes[stacks->data[entry + PREFETCH_DISTANCE / 2].stack];
	cache_prefetch(&index->frame_class[node->depth ? node->frame : 0]);
	node = &walk->nodes[stacks->data[entry + PREFETCH_DISTANCE / 4].stack];
	const uint32_t class = node->depth ? index->frame_class[node->frame] : NO_ID;
	if (walk->selves && class != NO_ID) {
		cache_prefetch(&walk->classes[class]);
		cache_prefetch(&walk->selves[class]);
	}
}

static bool is_dissolved(const struct walk *walk, uint32_t stack)
{
	const bool *dissolved = walk->table->index->dissolved;
	return UNLIKELY(dissolved) && walk->nodes[stack].depth > 1 &&
	       dissolved[walk->table->selection->profile->frames.data[walk->nodes[stack].frame]
				 .function];
}

static uint32_t own_frame(const struct walk *walk, uint32_t entry)
{
	uint32_t stack = walk->table->index->groups.stacks.data[entry].stack;
	while (is_dissolved(walk, stack))
		stack = walk->nodes[stack].parent;
	return walk->nodes[stack].frame;
}

static inline void add_self(struct walk *walk, uint32_t entry, uint32_t frame)
{
	struct table_index *index = walk->table->index;
	const uint32_t class = index->frame_class[frame];
	if (class == NO_ID)
		return;
	const uint32_t row = row_for(walk, class, frame);
	cost_add(&walk->table->rows.data[row].self,
		 stack_costs_sum(&index->groups.stacks, entry, entry + 1));
	index->previous_self[entry] = index->rows.data[row].last_self;
	index->rows.data[row].last_self = entry;
}

/* Leaves the frames below `depth`, whose stacks stop before the entry `end`. */
static void leave_to(struct walk *walk, size_t depth, uint32_t end)
{
	struct table_index *index = walk->table->index;
	for (; walk->depth > depth; walk->depth--) {
		const struct path_step *step = &walk->path[walk->depth];
		if (step->class == NO_ID || --walk->classes[step->class].active)
			continue;
		if (walk->selves) {
			struct class_state *state = &walk->classes[step->class];
			if (UNLIKELY(!state->total.samples))
				state->frame = walk->nodes[step->stack].frame;
			cost_add(&state->total,
				 stack_costs_sum(&index->groups.stacks, step->first, end));
			continue;
		}
		const uint32_t row = row_for(walk, step->class, walk->nodes[step->stack].frame);
		if (walk->finds_occurrences) {
			uint32_t *head = &index->rows.data[row].first_occurrence;
			vec_push(&index->occurrences,
				 (struct occurrence){ step->stack, step->first, end, *head });
			*head = (uint32_t)index->occurrences.len - 1;
		} else {
			cost_add(&walk->table->rows.data[row].total,
				 stack_costs_sum(&index->groups.stacks, step->first, end));
		}
	}
}

static void move_to(struct walk *walk, uint32_t entry)
{
	const struct table_index *index = walk->table->index;
	const uint32_t leaf = index->groups.stacks.data[entry].stack;
	const size_t leaf_depth = walk->nodes[leaf].depth;
	size_t shared = leaf_depth;
	for (uint32_t stack = leaf;
	     shared && (shared > walk->depth || walk->path[shared].stack != stack); shared--)
		stack = walk->nodes[stack].parent;
	leave_to(walk, shared, entry);
	uint32_t stack = leaf;
	for (size_t depth = leaf_depth; depth > shared; depth--) {
		const uint32_t class = is_dissolved(walk, stack)
					       ? NO_ID
					       : index->frame_class[walk->nodes[stack].frame];
		walk->path[depth] = (struct path_step){ stack, class, entry };
		if (class != NO_ID)
			walk->classes[class].active++;
		stack = walk->nodes[stack].parent;
	}
	walk->depth = leaf_depth;
}

static void walk_group(struct walk *walk)
{
	const struct stack_group *group = &walk->table->index->groups.groups.data[walk->group];
	for (uint32_t entry = group->first; entry < group->end; entry++) {
		prefetch_stack(walk, entry);
		if (walk->table->has_totals)
			move_to(walk, entry);
		if (!walk->finds_occurrences)
			add_self(walk, entry, own_frame(walk, entry));
	}
	leave_to(walk, 0, group->end);
}

/* Each piece adds up the costs of a range of a group's stacks. */
struct shared_walk {
	struct walk *walk;
	VEC(struct walk *) ranges;
};

static inline void add_self_to_piece(struct walk *walk, uint32_t entry, uint32_t frame)
{
	struct table_index *index = walk->table->index;
	const uint32_t class = index->frame_class[frame];
	if (class == NO_ID)
		return;
	struct class_self *self = &walk->selves[class];
	if (!self->cost.samples)
		*self = (struct class_self){ .frame = frame, .first_entry = entry };
	cost_add(&self->cost, stack_costs_sum(&index->groups.stacks, entry, entry + 1));
	index->previous_self[entry] = self->last_entry;
	self->last_entry = entry;
}

static void join_self(struct walk *walk, uint32_t class, const struct class_self *self)
{
	struct table_index *index = walk->table->index;
	if (!self->cost.samples)
		return;
	const uint32_t row = row_for(walk, class, self->frame);
	cost_add(&walk->table->rows.data[row].self, self->cost);
	index->previous_self[self->first_entry] = index->rows.data[row].last_self;
	index->rows.data[row].last_self = self->last_entry;
}

static void walk_piece(void *context, size_t piece)
{
	const struct shared_walk *shared = context;
	struct table *table = shared->walk->table;
	const struct stack_group *group = &table->index->groups.groups.data[shared->walk->group];
	struct walk *walk = shared->ranges.data[piece] = walk_create(table);
	walk->selves = xcalloc(table->index->class_count, sizeof(*walk->selves));
	const uint64_t count = group->end - group->first;
	const uint32_t end = group->first + (uint32_t)(count * (piece + 1) / shared->ranges.len);
	for (uint32_t entry = group->first + (uint32_t)(count * piece / shared->ranges.len);
	     entry < end; entry++) {
		prefetch_stack(walk, entry);
		move_to(walk, entry);
		add_self_to_piece(walk, entry, own_frame(walk, entry));
	}
	leave_to(walk, 0, end);
}

static void walk_group_in_parallel(struct walk *walk, size_t most_ranges)
{
	const struct table_index *index = walk->table->index;
	struct shared_walk shared = { .walk = walk };
	vec_resize(&shared.ranges, MIN(4 * parallel_width(), most_ranges));
	parallel_for(shared.ranges.len, walk_piece, &shared);
	for (uint32_t class = 0; class < index->class_count; class ++) {
		vec_for_each(range, &shared.ranges)
			join_self(walk, class, &(*range)->selves[class]);
		vec_for_each(range, &shared.ranges) {
			const struct class_state *state = &(*range)->classes[class];
			if (!state->total.samples)
				continue;
			const uint32_t row = row_for(walk, class, state->frame);
			cost_add(&walk->table->rows.data[row].total, state->total);
		}
	}
	vec_for_each(range, &shared.ranges)
		walk_destroy(*range);
	vec_deinit(&shared.ranges);
}

static void add_rows(struct table *table)
{
	struct table_index *index = table->index;
	struct walk *walk = walk_create(table);
	for (; walk->group < index->groups.groups.len; walk->group++) {
		const size_t first_row = index->rows.len;
		const struct stack_group *group = &index->groups.groups.data[walk->group];
		const size_t ranges = (group->end - group->first) /
				      MAX(index->class_count, (size_t)MIN_SHARED_STACKS);
		if (table->has_totals && ranges > 1)
			walk_group_in_parallel(walk, ranges);
		else
			walk_group(walk);
		for (size_t row = first_row; row < index->rows.len; row++)
			walk->classes[index->rows.data[row].class].row = NO_ID;
	}
	walk_destroy(walk);
}

void table_find_occurrences(struct table *table)
{
	struct table_index *index = table->index;
	if (index->occurrences.len || !table->has_totals)
		return;
	struct walk *walk = walk_create(table);
	walk->finds_occurrences = true;
	for (uint32_t row = 0; walk->group < index->groups.groups.len; walk->group++) {
		for (; row < index->rows.len && index->rows.data[row].group == walk->group; row++)
			walk->classes[index->rows.data[row].class].row = row;
		walk_group(walk);
	}
	walk_destroy(walk);
}

struct table *table_create(struct selection *selection, const struct sort_keys *keys,
			   bool with_totals)
{
	return table_create_without(selection, keys, with_totals, NULL);
}

struct table *table_create_without(struct selection *selection, const struct sort_keys *keys,
				   bool with_totals, const bool *dissolved)
{
	const struct profile *profile = selection->profile;
	struct table_index *index = xcalloc(1, sizeof(*index));
	index->dissolved = dissolved;
	stack_groups_init(&index->groups, selection, keys);
	index->previous_self = xcalloc(index->groups.stacks.len + 1, sizeof(uint32_t));
	index->frame_class = sort_keys_classify(keys, SCOPE_FRAME, profile, profile->frames.len,
						&index->class_count);
	for (uint32_t frame = 0; frame < profile->frames.len; frame++)
		if (!selection_keeps_frame(selection, frame))
			index->frame_class[frame] = NO_ID;

	struct table *table = xmalloc(sizeof(*table));
	*table = (struct table){
		.selection = selection, .keys = *keys, .has_totals = with_totals, .index = index
	};
	vec_reserve(&table->rows, index->class_count);
	vec_reserve(&index->rows, index->class_count);
	add_rows(table);
	table_sort(table, COST_SELF);
	return table;
}

bool table_would_fit(const struct selection *selection, const struct sort_keys *keys,
		     bool with_totals, uint64_t max_rows)
{
	const struct profile *profile = selection->profile;
	const bool is_by_sample =
		sort_keys_have_scope(keys, SCOPE_SAMPLE) || sort_keys_have_scope(keys, SCOPE_CPU);
	if (!is_by_sample && (!sort_keys_have_scope(keys, SCOPE_THREAD) ||
			      profile->threads.len * profile->frames.len <= max_rows))
		return true;
	size_t classes;
	free(sort_keys_classify(keys, SCOPE_FRAME, profile, profile->frames.len, &classes));
	AUTO_FREE uint32_t *groups = stack_groups_classify(profile, keys);
	AUTO_VEC u32_vec rows_by_group = { 0 };
	uint64_t rows = 0;
	for (size_t i = 0; i < profile->samples.len && rows <= max_rows; i++) {
		if (!selection_whole_has(selection, i))
			continue;
		vec_resize(&rows_by_group, MAX(rows_by_group.len, groups[i] + (size_t)1));
		uint32_t *own = &rows_by_group.data[groups[i]];
		const uint32_t more = (uint32_t)MIN(
			with_totals ? profile->stacks.data[profile->samples.stack[i]].depth
				    : (size_t)1,
			classes - *own);
		*own += more;
		rows += more;
	}
	return rows <= max_rows;
}

void table_destroy(struct table *table)
{
	if (!table)
		return;
	stack_groups_deinit(&table->index->groups);
	free(table->index->frame_class);
	free(table->index->previous_self);
	vec_deinit(&table->index->rows);
	vec_deinit(&table->index->occurrences);
	free(table->index);
	vec_deinit(&table->rows);
	free(table);
}

void table_add_empty_row(struct table *table, struct place place)
{
	vec_push(&table->rows,
		 (struct table_row){ .place = place, .id = (uint32_t)table->rows.len });
	vec_push(&table->index->rows,
		 (struct row_index){ NO_ID, table->index->frame_class[place.frame], NO_ID, NO_ID });
}

struct row_order {
	const struct table *table;
	enum cost_kind by;
};

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct table_row *a = left, *b = right;
	const struct row_order *order = context;
	/* Of two rows with one total, the caller comes first. */
	if (order->by == COST_TOTAL && a->total.weight != b->total.weight)
		return COMPARE(b->total.weight, a->total.weight);
	if (a->self.weight != b->self.weight)
		return COMPARE(b->self.weight, a->self.weight) * (order->by == COST_TOTAL ? -1 : 1);
	return sort_keys_compare(&order->table->keys, order->table->selection->profile, a->place,
				 b->place);
}

void table_sort(struct table *table, enum cost_kind by)
{
	struct row_order order = { table, by };
	if (table->rows.len)
		qsort_r(table->rows.data, table->rows.len, sizeof(*table->rows.data), compare_rows,
			&order);
}

uint32_t table_row_function(const struct table *table, const struct table_row *row)
{
	if (!sort_keys_have(&table->keys, "sym"))
		return NO_ID;
	return table->selection->profile->frames.data[row->place.frame].function;
}
