#include "report/model/flame.h"

#include "report/model/lives.h"
#include "report/model/names.h"

struct builder {
	struct flame *flame;
	enum flame_purpose purpose;
	const struct diff_match *match; /* or NULL */
	/* The main command of each side, if it is one that was renamed, and their joint name. */
	const char *renamed[DIFF_SIDES];
	char *joint_name;
	struct hashmap label_by_name;
	struct hashmap node_by_parent_and_label;

	/* Of the side in hand. */
	enum diff_side side;
	const struct profile *profile;
	uint32_t *node_of_stack;   /* NO_ID until it is needed */
	uint32_t *labels_of_frame; /* 0 until then, and else where its list starts */
	u32_vec label_lists;	   /* outermost first, each ended by NO_ID */
	u32_vec path;
};

/* Labels of one name and kind are the same, unless they are `apart` by that number. */
static uint32_t intern_label(struct builder *builder, const char *text, struct flame_label label,
			     uint32_t apart)
{
	struct flame *flame = builder->flame;
	const bool is_function = label.kind >= FLAME_USER;
	const size_t len = builder->match && is_function ? diff_name_length(text) : strlen(text);
	label.name = strpool_add_len(&flame->names, text, len);
	const enum flame_kind family = label.kind == FLAME_MODULE ? FLAME_KERNEL : label.kind;
	const uint32_t fresh = (uint32_t)flame->labels.len;
	const uint32_t index = hashmap_intern(
		&builder->label_by_name,
		hashmap_pair(label.name, apart << 4 | 2 * family | label.inlined), fresh);
	if (index == fresh)
		vec_push(&flame->labels, label);
	return index;
}

static uint32_t plain_label(struct builder *builder, const char *text, enum flame_kind kind)
{
	return intern_label(builder, text, (struct flame_label){ .kind = kind }, 0);
}

static uint32_t intern_node(struct builder *builder, uint32_t parent, uint32_t label)
{
	struct flame *flame = builder->flame;
	const uint32_t node =
		hashmap_intern(&builder->node_by_parent_and_label, hashmap_pair(parent, label),
			       (uint32_t)flame->nodes.len);
	if (node == flame->nodes.len)
		vec_push(&flame->nodes, (struct flame_node){ parent, label, 0 });
	return node;
}

static enum flame_kind kind_of(enum object_kind kind)
{
	if (kind == OBJECT_KERNEL || kind == OBJECT_UNKNOWN_KERNEL)
		return FLAME_KERNEL;
	return object_kind_is_kernel(kind) ? FLAME_MODULE
	       : object_kind_is_jit(kind)  ? FLAME_JIT
					   : FLAME_USER;
}

static uint32_t label_frame(struct builder *builder, uint32_t frame)
{
	const struct profile *profile = builder->profile;
	const enum diff_side side = builder->side;
	const uint32_t first = (uint32_t)builder->label_lists.len;
	const uint32_t function = profile->frames.data[frame].function;
	const struct profile_object *object = profile_frame_object(profile, frame);
	const struct diff_match *match =
		profile->functions.data[function].file ? NULL : builder->match;
	const bool is_dissolved = match && match->is_dissolved[side][function];
	const bool keeps_apart = builder->purpose == FLAME_FOR_TABLES && !builder->match;
	uint32_t *own = &builder->flame->label_of_function[side][function];
	/* With its lines, the other side shows a function that it has inlined. */
	for (uint32_t level = is_dissolved && !builder->flame->sides[!side]->profile->lines.len;
	     level < frame_levels(profile, frame); level++) {
		const char *name =
			match && !level ? diff_match_text(match, match->name_of[side][function])
					: profile_text(profile, frame_name(profile, frame, level));
		const uint32_t apart = !keeps_apart ? 0
				       : level	    ? object->name
						    : profile->functions.data[function].row;
		const struct flame_label label = { 0, kind_of(object->kind), level || is_dissolved,
						   side, function };
		vec_push(&builder->label_lists,
			 !level && *own ? *own : intern_label(builder, name, label, apart));
		*own = level ? *own : builder->label_lists.data[first];
	}
	vec_push(&builder->label_lists, NO_ID);
	return first;
}

static uint32_t find_node(struct builder *builder, uint32_t stack)
{
	const struct profile_stack *stacks = builder->profile->stacks.data;
	uint32_t *known = builder->node_of_stack;
	for (builder->path.len = 0; known[stack] == NO_ID && !profile_stack_is_root(stack);
	     stack = stacks[stack].parent)
		vec_push(&builder->path, stack);
	if (known[stack] == NO_ID)
		known[stack] =
			stack_end_is_truncated(stack)
				? intern_node(builder, 0,
					      plain_label(builder, NAME_TRUNCATED, FLAME_TRUNCATED))
				: 0;
	uint32_t node = known[stack];
	while (builder->path.len) {
		stack = builder->path.data[--builder->path.len];
		uint32_t *list = &builder->labels_of_frame[stacks[stack].frame];
		*list = *list ?: label_frame(builder, stacks[stack].frame);
		for (const uint32_t *label = builder->label_lists.data + *list; *label != NO_ID;
		     label++)
			node = intern_node(builder, node, *label);
		known[stack] = node;
	}
	return node;
}

static void label_thread(struct builder *builder, uint32_t thread)
{
	uint32_t *label = &builder->flame->comm_of_thread[builder->side][thread];
	if (*label)
		return;
	const char *name = names_comm(builder->profile, thread);
	const bool is_renamed =
		builder->joint_name && strcmp(name, builder->renamed[builder->side]) == 0;
	*label = plain_label(builder, is_renamed ? builder->joint_name : name, FLAME_COMM);
}

static void add_samples(struct builder *builder, size_t first_item)
{
	struct flame *flame = builder->flame;
	const struct selection *selection = flame->sides[builder->side];
	const struct profile *profile = builder->profile;
	const bool is_wall = selection->filter.weight == WEIGHT_WALL;
	CLEANUP(lives_deinit) struct lives lives = { .wait_event = NO_ID };
	if (is_wall || (builder->purpose == FLAME_FOR_TABLES &&
			selection->filter.event == profile_find_event(profile, UNIT_OFF_CPU_NS)))
		lives_init(&lives, profile);
	uint32_t states[WAIT_STATE_COUNT] = { 0 };
	for (size_t i = 0; i < profile->samples.len; i++) {
		const bool is_kept = selection_has(selection, i);
		if (!is_kept &&
		    (builder->purpose == FLAME_FOR_NAMES || !selection_whole_has(selection, i)))
			continue;
		uint32_t node = is_kept ? find_node(builder, profile->samples.stack[i]) : 0;
		if (is_kept && profile->samples.event[i] == lives.wait_event &&
		    (is_wall || lives.has_states)) {
			const enum wait_state state = lives_read_wait(&lives, i).state;
			AUTO_FREE char *name =
				states[state] ? NULL : xasprintf("[%s]", wait_state_names[state]);
			states[state] = states[state] ?: plain_label(builder, name, FLAME_WAIT);
			node = intern_node(builder, node, states[state]);
		}
		label_thread(builder, profile->samples.thread[i]);
		flame->node_of_item[first_item + i] = node;
		vec_push(&flame->items, (uint32_t)(first_item + i));
	}
}

static void add_side(struct builder *builder, enum diff_side side)
{
	struct flame *flame = builder->flame;
	const struct profile *profile = builder->profile = flame->sides[side]->profile;
	builder->side = side;
	flame->comm_of_thread[side] = xcalloc(profile->threads.len + 1, sizeof(uint32_t));
	flame->label_of_function[side] = xcalloc(profile->functions.len + 1, sizeof(uint32_t));
	builder->labels_of_frame = xcalloc(profile->frames.len + 1, sizeof(uint32_t));
	builder->node_of_stack = xreallocarray(NULL, profile->stacks.len, sizeof(uint32_t));
	memset(builder->node_of_stack, 0xff, profile->stacks.len * sizeof(uint32_t));
	vec_resize(&builder->label_lists, 1);
	add_samples(builder, side == DIFF_BASE ? flame->first_base : 0);
	free(builder->labels_of_frame);
	free(builder->node_of_stack);
}

static int compare_labels(const void *left, const void *right, void *context)
{
	const struct flame *flame = context;
	const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	const struct flame_label *labels = flame->labels.data;
	return strcmp(flame_name(flame, a), flame_name(flame, b)) ?: COMPARE(labels[a].kind, labels[b].kind) ?: COMPARE(labels[a].inlined, labels[b].inlined) ?: COMPARE(a, b);
}

/* By label: its place among all, by name. The caller frees it. */
static uint32_t *rank_labels(struct flame *flame)
{
	AUTO_FREE uint32_t *labels = xcalloc(flame->labels.len, sizeof(uint32_t));
	for (uint32_t label = 0; label < flame->labels.len; label++)
		labels[label] = label;
	qsort_r(labels, flame->labels.len, sizeof(*labels), compare_labels, flame);
	uint32_t *ranks = xcalloc(flame->labels.len, sizeof(uint32_t));
	for (uint32_t rank = 0; rank < flame->labels.len; rank++)
		ranks[labels[rank]] = rank;
	return ranks;
}

/* Sorts the list by the keys, which are by position and below `limit`. Equal ones keep their order.
 */
static void sort_by_keys(u32_vec *list, const uint32_t *keys, size_t limit)
{
	AUTO_FREE uint32_t *next = xcalloc(limit + 1, sizeof(uint32_t));
	for (size_t i = 0; i < list->len; i++)
		next[keys[i] + 1]++;
	for (size_t key = 1; key < limit; key++)
		next[key] += next[key - 1];
	uint32_t *sorted = xcalloc(list->len + 1, sizeof(uint32_t));
	for (size_t i = 0; i < list->len; i++)
		sorted[next[keys[i]]++] = list->data[i];
	free(list->data);
	*list = (u32_vec){ sorted, list->len, list->len + 1 };
}

static void number_depth_first(struct flame *flame, const uint32_t *ranks)
{
	struct flame_node *nodes = flame->nodes.data;
	const size_t count = flame->nodes.len;
	AUTO_FREE uint32_t *place = xcalloc(count, sizeof(uint32_t));
	AUTO_VEC u32_vec by_name = { 0 };
	for (uint32_t node = 1; node < count; node++) {
		place[by_name.len] = ranks[nodes[node].label];
		vec_push(&by_name, node);
	}
	sort_by_keys(&by_name, place, flame->labels.len);
	/* `end` first counts those beneath a node, and its place starts as one from its parent's.
	 */
	for (size_t node = count; --node;)
		nodes[nodes[node].parent].end += nodes[node].end + 1;
	AUTO_FREE uint32_t *taken = xcalloc(count, sizeof(uint32_t));
	place[0] = 0;
	vec_for_each(node, &by_name) {
		place[*node] = 1 + taken[nodes[*node].parent];
		taken[nodes[*node].parent] += 1 + nodes[*node].end;
	}
	struct flame_node *sorted = xcalloc(count, sizeof(*sorted));
	sorted[0] = (struct flame_node){ NO_ID, 0, (uint32_t)count };
	for (size_t node = 1; node < count; node++) {
		const uint32_t parent = place[nodes[node].parent];
		place[node] += parent;
		sorted[place[node]] = (struct flame_node){ parent, nodes[node].label,
							   place[node] + 1 + nodes[node].end };
	}
	vec_for_each(item, &flame->items)
		flame->node_of_item[*item] = place[flame->node_of_item[*item]];
	free(nodes);
	flame->nodes.data = sorted;
	flame->nodes.cap = count;
}

static void sort_items(struct flame *flame, const uint32_t *ranks, enum flame_purpose purpose)
{
	u32_vec *items = &flame->items;
	AUTO_FREE uint32_t *keys = xcalloc(items->len + 1, sizeof(uint32_t));
	const size_t threads = flame->sides[DIFF_NEW]->profile->threads.len;
	if (purpose == FLAME_FOR_TABLES) {
		uint32_t highest = 0;
		for (size_t i = 0; i < items->len; i++) {
			const struct flame_item item = flame_item_at(flame, i);
			keys[i] = item.thread + (item.side == DIFF_BASE ? (uint32_t)threads : 0);
			highest = MAX(highest, keys[i]);
		}
		sort_by_keys(items, keys, highest + (size_t)1);
	}
	for (size_t i = 0; i < items->len; i++)
		keys[i] = flame->node_of_item[items->data[i]];
	sort_by_keys(items, keys, flame->nodes.len);
	for (size_t i = 0; i < items->len; i++)
		keys[i] = ranks[flame_item_at(flame, i).comm];
	sort_by_keys(items, keys, flame->labels.len);
}

/* The command with most samples, unless the other side has samples of it too. Else NULL. */
static const char *lone_main_command(const struct selection *selection,
				     const struct selection *other)
{
	const struct profile *profile = selection->profile;
	AUTO_FREE size_t *counts = xcalloc(strpool_count(&profile->strings), sizeof(*counts));
	str_id most = 0;
	selection_for_each(sample, selection) {
		const str_id comm = profile->threads.data[profile->samples.thread[sample]].comm;
		if (++counts[comm] > counts[most])
			most = comm;
	}
	const str_id there = strpool_find(&other->profile->strings, profile_text(profile, most));
	selection_for_each(sample, other)
		if (other->profile->threads.data[other->profile->samples.thread[sample]].comm ==
		    there)
			return NULL;
	return most ? profile_text(profile, most) : NULL;
}

void flame_init(struct flame *flame, const struct selection *selection,
		const struct selection *base, enum flame_purpose purpose)
{
	*flame = (struct flame){ .sides = { [DIFF_BASE] = base, [DIFF_NEW] = selection },
				 .first_base = selection->profile->samples.len };
	flame->node_of_item = xcalloc(
		flame->first_base + (base ? base->profile->samples.len : 0) + 1, sizeof(uint32_t));
	CLEANUP(diff_match_deinit) struct diff_match match = { 0 };
	struct builder builder = { .flame = flame,
				   .purpose = purpose,
				   .match = base ? &match : NULL };
	if (base) {
		diff_match_init(&match, base, selection);
		builder.renamed[DIFF_BASE] = lone_main_command(base, selection);
		builder.renamed[DIFF_NEW] = lone_main_command(selection, base);
	}
	if (builder.renamed[DIFF_BASE] && builder.renamed[DIFF_NEW])
		builder.joint_name = xasprintf("%s -> %s", builder.renamed[DIFF_BASE],
					       builder.renamed[DIFF_NEW]);
	vec_push(&flame->nodes,
		 (struct flame_node){ NO_ID, plain_label(&builder, "all", FLAME_ROOT), 0 });
	add_side(&builder, DIFF_NEW);
	if (base)
		add_side(&builder, DIFF_BASE);
	hashmap_deinit(&builder.label_by_name);
	hashmap_deinit(&builder.node_by_parent_and_label);
	vec_deinit(&builder.label_lists);
	vec_deinit(&builder.path);
	free(builder.joint_name);
	AUTO_FREE uint32_t *ranks = rank_labels(flame);
	number_depth_first(flame, ranks);
	sort_items(flame, ranks, purpose);
}

void flame_deinit(struct flame *flame)
{
	strpool_deinit(&flame->names);
	vec_deinit(&flame->labels);
	vec_deinit(&flame->nodes);
	vec_deinit(&flame->items);
	free(flame->node_of_item);
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		free(flame->comm_of_thread[side]);
		free(flame->label_of_function[side]);
	}
}
