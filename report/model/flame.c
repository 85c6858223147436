#include "report/model/flame.h"

#include "report/model/groups.h"
#include "report/model/lives.h"
#include "report/model/names.h"

struct builder {
	struct flame *flame;
	const struct diff_match *match; /* or NULL */
	bool has_lines[DIFF_SIDES];
	/* The main command of each side, if it is one that was renamed, and their joint name. */
	const char *renamed[DIFF_SIDES];
	char *joint_name;
	struct hashmap label_by_name;
	struct hashmap node_by_parent_and_label;
};

/* The stack that was added last, which the next one mostly shares. */
struct trail {
	uint32_t stacks[STACK_MAX_DEPTH + 1];
	uint32_t nodes[STACK_MAX_DEPTH + 1];
	size_t len;
};

static uint32_t intern_label(struct builder *builder, const char *text, enum flame_kind kind,
			     bool inlined)
{
	struct flame *flame = builder->flame;
	const bool is_function = kind >= FLAME_USER;
	const size_t len = builder->match && is_function ? diff_name_length(text) : strlen(text);
	const str_id name = strpool_add_len(&flame->names, text, len);
	const enum flame_kind family = kind == FLAME_MODULE ? FLAME_KERNEL : kind;
	const uint32_t label =
		hashmap_intern(&builder->label_by_name, hashmap_pair(name, 2 * family + inlined),
			       (uint32_t)flame->labels.len);
	if (label == flame->labels.len)
		vec_push(&flame->labels, (struct flame_label){ name, kind, inlined });
	return label;
}

static uint32_t intern_node(struct builder *builder, uint32_t parent, uint32_t label)
{
	struct flame *flame = builder->flame;
	const uint32_t node =
		hashmap_intern(&builder->node_by_parent_and_label, hashmap_pair(parent, label),
			       (uint32_t)flame->nodes.len);
	if (node == flame->nodes.len)
		vec_push(&flame->nodes,
			 (struct flame_node){ .parent = parent,
					      .label = label,
					      .depth = flame->nodes.data[parent].depth + 1 });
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

/* `labels` gets each frame's labels, outermost first, from the index that is returned for it. */
static uint32_t *label_frames(struct builder *builder, const struct profile *profile,
			      enum diff_side side, u32_vec *labels)
{
	uint32_t *first_label = xcalloc(profile->frames.len + 1, sizeof(uint32_t));
	vec_reserve(labels, profile->frames.len);
	for (uint32_t frame = 0; frame < profile->frames.len; frame++) {
		const enum flame_kind kind = kind_of(profile_frame_object(profile, frame)->kind);
		const uint32_t function = profile->frames.data[frame].function;
		const struct diff_match *match =
			profile->functions.data[function].file ? NULL : builder->match;
		/* With its lines, the other side shows a function that it has inlined. */
		for (uint32_t level = match && match->is_dissolved[side][function] &&
				      !builder->has_lines[!side];
		     level < frame_levels(profile, frame); level++) {
			const char *name =
				match && !level
					? diff_match_text(match, match->name_of[side][function])
					: profile_text(profile, frame_name(profile, frame, level));
			vec_push(labels,
				 intern_label(
					 builder, name, kind,
					 level || (match && match->is_dissolved[side][function])));
		}
		first_label[frame + 1] = (uint32_t)labels->len;
	}
	return first_label;
}

/* Puts the stack on the trail. Returns how many steps at its start, the root included, stay. */
static size_t retrace(struct trail *trail, const struct profile *profile, uint32_t stack)
{
	const size_t len = profile->stacks.data[stack].depth + (size_t)1;
	size_t kept = len;
	for (; kept && (kept > trail->len || trail->stacks[kept - 1] != stack); kept--) {
		trail->stacks[kept - 1] = stack;
		stack = profile->stacks.data[stack].parent;
	}
	trail->len = len;
	return kept;
}

/* `state` is the label to end each stack with, or NO_ID. */
static void add_stacks(struct builder *builder, const struct selection *selection,
		       enum diff_side side, uint32_t state)
{
	const struct profile *profile = selection->profile;
	const struct sort_keys keys = sort_keys_of("comm");
	CLEANUP(stack_groups_deinit) struct stack_groups groups;
	stack_groups_init(&groups, selection, &keys);
	AUTO_VEC u32_vec labels = { 0 };
	AUTO_FREE uint32_t *first_label = label_frames(builder, profile, side, &labels);
	const uint32_t truncated = intern_label(builder, NAME_TRUNCATED, FLAME_TRUNCATED, false);
	AUTO_FREE struct trail *trail = xcalloc(1, sizeof(*trail));
	vec_for_each(group, &groups.groups) {
		const char *name = names_comm(profile, group->place.thread);
		const bool is_renamed =
			builder->joint_name && strcmp(name, builder->renamed[side]) == 0;
		const uint32_t comm = intern_label(builder, is_renamed ? builder->joint_name : name,
						   FLAME_COMM, false);
		trail->len = 0;
		for (uint32_t entry = group->first; entry < group->end; entry++) {
			const uint32_t stack = groups.stacks.data[entry].stack;
			if (!selection_keeps_stack(selection, stack))
				continue;
			size_t step = retrace(trail, profile, stack);
			if (!step) {
				const uint32_t top = intern_node(builder, 0, comm);
				trail->nodes[step++] =
					stack_end_is_truncated(trail->stacks[0])
						? intern_node(builder, top, truncated)
						: top;
			}
			uint32_t node = trail->nodes[step - 1];
			for (; step < trail->len; step++) {
				const uint32_t frame =
					profile->stacks.data[trail->stacks[step]].frame;
				for (uint32_t i = first_label[frame]; i < first_label[frame + 1];
				     i++)
					node = intern_node(builder, node, labels.data[i]);
				trail->nodes[step] = node;
			}
			node = state == NO_ID ? node : intern_node(builder, node, state);
			builder->flame->nodes.data[node].has_samples = true;
			builder->flame->nodes.data[node].self[side] +=
				stack_costs_sum(&groups.stacks, entry, entry + 1).weight;
		}
	}
}

/* Time on the CPU and each state off it are added in turn. */
static void add_side(struct builder *builder, const struct selection *selection,
		     enum diff_side side)
{
	if (selection->filter.weight != WEIGHT_WALL) {
		add_stacks(builder, selection, side, NO_ID);
		return;
	}
	const struct profile *profile = selection->profile;
	CLEANUP(lives_deinit) struct lives lives;
	lives_init(&lives, profile);
	AUTO_FREE uint8_t *states = xmalloc(profile->samples.len + 1);
	for (size_t i = 0; i < profile->samples.len; i++)
		states[i] = (uint8_t)(profile->samples.event[i] == selection->filter.event
					      ? WAIT_STATE_COUNT
					      : lives_read_wait(&lives, i).state);
	AUTO_FREE uint64_t *bits = xcalloc(profile->samples.len / 64 + 1, sizeof(*bits));
	struct selection part = *selection;
	part.sample_bits = bits;
	for (enum wait_state state = 0; state <= WAIT_STATE_COUNT; state++) {
		memset(bits, 0, (profile->samples.len / 64 + 1) * sizeof(*bits));
		for (size_t i = 0; i < profile->samples.len; i++)
			bits[i / 64] |=
				(uint64_t)(states[i] == state && selection_whole_has(selection, i))
				<< i % 64;
		AUTO_FREE char *name = state < WAIT_STATE_COUNT
					       ? xasprintf("[%s]", wait_state_names[state])
					       : NULL;
		add_stacks(builder, &part, side,
			   name ? intern_label(builder, name, FLAME_WAIT, false) : NO_ID);
	}
}

static int compare_labels(const void *left, const void *right, void *context)
{
	const struct flame *flame = context;
	const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	const struct flame_label *labels = flame->labels.data;
	return strcmp(flame_name(flame, a), flame_name(flame, b)) ?: COMPARE(labels[a].kind, labels[b].kind) ?: COMPARE(labels[a].inlined, labels[b].inlined);
}

/* All nodes but the root, sorted by their labels' names. */
static uint32_t *sort_by_name(struct flame *flame)
{
	AUTO_FREE uint32_t *labels = xcalloc(flame->labels.len, sizeof(uint32_t));
	for (uint32_t label = 0; label < flame->labels.len; label++)
		labels[label] = label;
	qsort_r(labels, flame->labels.len, sizeof(*labels), compare_labels, flame);
	AUTO_FREE uint32_t *next = xcalloc(flame->labels.len, sizeof(uint32_t));
	for (size_t node = 1; node < flame->nodes.len; node++)
		next[flame->nodes.data[node].label]++;
	for (uint32_t i = 0, start = 0; i < flame->labels.len; i++) {
		start += next[labels[i]];
		next[labels[i]] = start - next[labels[i]];
	}
	uint32_t *sorted = xcalloc(flame->nodes.len, sizeof(uint32_t));
	for (uint32_t node = 1; node < flame->nodes.len; node++)
		sorted[next[flame->nodes.data[node].label]++] = node;
	return sorted;
}

static void sum_and_order(struct flame *flame)
{
	struct flame_node *nodes = flame->nodes.data;
	const size_t count = flame->nodes.len;
	AUTO_FREE uint32_t *below = xcalloc(count, sizeof(uint32_t));
	for (size_t node = count; node--;) {
		for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
			nodes[node].total[side] += nodes[node].self[side];
			if (node)
				nodes[nodes[node].parent].total[side] += nodes[node].total[side];
		}
		if (node)
			below[nodes[node].parent] += below[node] + 1;
	}
	/* A node's place: first as a distance from its parent's, then from the root's. */
	AUTO_FREE uint32_t *by_name = sort_by_name(flame);
	AUTO_FREE uint32_t *taken = xcalloc(count, sizeof(uint32_t));
	AUTO_FREE uint32_t *place = xcalloc(count, sizeof(uint32_t));
	for (size_t i = 0; i + 1 < count; i++) {
		const uint32_t node = by_name[i];
		place[node] = 1 + taken[nodes[node].parent];
		taken[nodes[node].parent] += 1 + below[node];
	}
	vec_resize(&flame->order, count);
	for (uint32_t node = 1; node < count; node++) {
		place[node] += place[nodes[node].parent];
		flame->order.data[place[node]] = node;
	}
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
		const struct selection *base)
{
	*flame = (struct flame){ 0 };
	CLEANUP(diff_match_deinit) struct diff_match match = { 0 };
	struct builder builder = { .flame = flame, .match = base ? &match : NULL };
	if (base) {
		diff_match_init(&match, base, selection);
		builder.has_lines[DIFF_BASE] = base->profile->lines.len;
		builder.has_lines[DIFF_NEW] = selection->profile->lines.len;
		builder.renamed[DIFF_BASE] = lone_main_command(base, selection);
		builder.renamed[DIFF_NEW] = lone_main_command(selection, base);
	}
	if (builder.renamed[DIFF_BASE] && builder.renamed[DIFF_NEW])
		builder.joint_name = xasprintf("%s -> %s", builder.renamed[DIFF_BASE],
					       builder.renamed[DIFF_NEW]);
	const uint32_t all = intern_label(&builder, "all", FLAME_ROOT, false);
	vec_push(&flame->nodes, (struct flame_node){ .parent = NO_ID, .label = all });
	add_side(&builder, selection, DIFF_NEW);
	if (base)
		add_side(&builder, base, DIFF_BASE);
	hashmap_deinit(&builder.label_by_name);
	hashmap_deinit(&builder.node_by_parent_and_label);
	free(builder.joint_name);
	sum_and_order(flame);
}

void flame_deinit(struct flame *flame)
{
	strpool_deinit(&flame->names);
	vec_deinit(&flame->labels);
	vec_deinit(&flame->nodes);
	vec_deinit(&flame->order);
}
