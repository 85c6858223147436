/* Interning stacks in a tree, and coding each new branch as a run of nodes below a known one. */
#include "format/writer_state.h"

enum {
	/* Nodes; there are never more frames or list slots than nodes. */
	FAST_BUDGET = HORIZON_STACKS,
	SMALL_BUDGET = 1 << 24,
	NEAR_DISTANCE = 1 << 15,
	MAX_PREFETCHED = 256, /* frames of a stack */
};

void stack_table_deinit(struct stack_table *table)
{
	vec_deinit(&table->frames);
	vec_deinit(&table->nodes);
	vec_deinit(&table->new_frames);
	hashmap_deinit(&table->frame_by_hash);
	hashmap_deinit(&table->node_by_path);
	hashmap_deinit(&table->slot_by_caller_and_callee);
}

/* IDs go on counting, so that those given out stay valid. */
static void start_anew(struct stack_table *table)
{
	table->frame_base += (uint32_t)table->frames.len;
	if (table->nodes.len)
		table->node_base += (uint32_t)table->nodes.len - STACK_ROOT_IDS;
	table->frames.len = table->nodes.len = 0;
	hashmap_clear(&table->frame_by_hash);
	hashmap_clear(&table->node_by_path);
	hashmap_clear(&table->slot_by_caller_and_callee);
	for (size_t root = 0; root < STACK_ROOT_IDS; root++)
		vec_push(&table->nodes, (struct stack_node){ NO_ID, NO_ID });
}

static uint32_t node_id(const struct stack_table *table, uint32_t node)
{
	return node < STACK_ROOT_IDS ? node : table->node_base + node;
}

static uint64_t first_key(const struct raw_frame *frame)
{
	return hashmap_key(frame->offset, hashmap_pair(frame->object, frame->is_return));
}

/* The frame's index, or NO_ID and the key to file it under. */
static uint32_t find_frame(const struct stack_table *table, const struct raw_frame *frame,
			   uint64_t *key)
{
	for (*key = first_key(frame);; *key += HASHMAP_NEXT_KEY) {
		const uint32_t index = hashmap_get(&table->frame_by_hash, *key);
		if (index == NO_ID || raw_frame_equal(&table->frames.data[index].frame, frame))
			return index;
	}
}

static bool is_child(const struct stack_table *table, uint32_t node, uint32_t parent,
		     const struct raw_frame *frame)
{
	return table->nodes.data[node].parent == parent &&
	       raw_frame_equal(&table->frames.data[table->nodes.data[node].frame].frame, frame);
}

/* The node, or NO_ID. `key` starts as the path's hash, and ends as the key to file it under. */
static uint32_t find_child(const struct stack_table *table, uint32_t parent,
			   const struct raw_frame *frame, uint64_t *key)
{
	for (uint32_t node; (node = hashmap_get(&table->node_by_path, *key)) != NO_ID;
	     *key += HASHMAP_NEXT_KEY)
		if (is_child(table, node, parent, frame))
			return node;
	const uint32_t next = parent + 1;
	return next < table->nodes.len && is_child(table, next, parent, frame) ? next : NO_ID;
}

/*
 * The workload empties the caches between batches. A path's hash needs no node, so the misses of a
 * whole stack can overlap.
 */
static void prefetch_paths(const struct stack_table *table, enum stack_end end,
			   const struct raw_frame *frames, size_t count)
{
	uint64_t paths[MAX_PREFETCHED], hash = end;
	const size_t depth = MIN(count, ARRAY_SIZE(paths));
	for (size_t i = 0; i < depth; i++) {
		paths[i] = hash = hashmap_key(hash, first_key(&frames[count - 1 - i]));
		hashmap_prefetch(&table->node_by_path, hash);
	}
	for (size_t i = 0; i < depth; i++) {
		const uint32_t node = hashmap_get(&table->node_by_path, paths[i]);
		if (node != NO_ID)
			cache_prefetch(&table->nodes.data[node]);
	}
}

/* Follows the frames from the outermost, while they are known. Returns the key for the next. */
static uint64_t descend(const struct stack_table *table, struct stack_prefix *prefix,
			const struct raw_frame *frames, size_t count)
{
	for (size_t i = count; i--; prefix->count++) {
		const uint64_t hash = hashmap_key(prefix->path_hash, first_key(&frames[i]));
		uint64_t key = hash;
		const uint32_t child = find_child(table, prefix->node, &frames[i], &key);
		if (child == NO_ID)
			return key;
		prefix->node = child;
		prefix->path_hash = hash;
	}
	return 0;
}

static void put_whole_frame(struct stack_table *table, struct buffer *columns,
			    const struct raw_frame *frame)
{
	uint64_t *top = &table->tops[frame->object % STACK_TOP_SLOTS];
	buffer_put_varint(&columns[STACK_COLUMN_OBJECT], frame->object);
	buffer_put_uint(&columns[STACK_COLUMN_LOW], frame->offset, 2);
	buffer_put_u8(&columns[STACK_COLUMN_MIDDLE], (uint8_t)(frame->offset >> 16));
	buffer_put_delta(&columns[STACK_COLUMN_TOP], (frame->offset >> 24) - *top);
	*top = frame->offset >> 24;
}

static void put_known_frame(const struct stack_table *table, struct buffer *columns, uint32_t index)
{
	layout_put_split(&columns[STACK_COLUMN_LOW], &columns[STACK_COLUMN_FRAME],
			 table->frame_base + index);
}

/* A call site mostly calls one function, so its callees are few, and close to each other. */
static uint64_t put_callee(struct stack_table *table, struct buffer *columns, uint32_t caller_index,
			   uint32_t index, bool is_new)
{
	struct known_frame *caller = &table->frames.data[caller_index];
	const uint64_t slot =
		hashmap_intern(&table->slot_by_caller_and_callee, hashmap_pair(caller_index, index),
			       caller->callee_count);
	if (slot != caller->callee_count)
		return 4 * slot + LISTED_SEEN;
	const struct raw_frame *frame = &table->frames.data[index].frame;
	const struct raw_frame *near =
		slot ? &table->frames.data[caller->last_callee].frame : &caller->frame;
	caller->callee_count++;
	caller->last_callee = index;
	if (!is_new) {
		put_known_frame(table, columns, index);
		return 4 * slot + LISTED_KNOWN;
	}
	const uint64_t distance = layout_zigzag(frame->offset - near->offset);
	if (near->object != frame->object || distance >= NEAR_DISTANCE) {
		put_whole_frame(table, columns, frame);
		return 4 * slot + LISTED_NEW;
	}
	layout_put_split(&columns[STACK_COLUMN_LOW], &columns[STACK_COLUMN_NEAR], distance);
	return 4 * slot + LISTED_NEW_NEAR;
}

static uint32_t add_node(struct stack_table *table, struct buffer *columns, uint32_t parent,
			 const struct raw_frame *frame)
{
	uint64_t key;
	uint32_t index = find_frame(table, frame, &key);
	const bool is_new = index == NO_ID;
	if (is_new) {
		index = (uint32_t)table->frames.len;
		hashmap_intern(&table->frame_by_hash, key, index);
		vec_push(&table->frames, (struct known_frame){ .frame = *frame });
		vec_push(&table->new_frames, *frame);
	}
	const uint32_t caller = table->nodes.data[parent].frame;
	uint64_t step = STEP_KNOWN;
	if (frame->is_return && caller != NO_ID && table->frames.data[caller].frame.is_return) {
		step = STEP_LISTED + put_callee(table, columns, caller, index, is_new);
	} else if (is_new) {
		step = frame->is_return ? STEP_NEW_RETURN : STEP_NEW_SAMPLED;
		put_whole_frame(table, columns, frame);
	} else {
		put_known_frame(table, columns, index);
	}
	buffer_put_varint(&columns[STACK_COLUMN_STEP], step);
	vec_push(&table->nodes, (struct stack_node){ index, parent });
	return (uint32_t)table->nodes.len - 1;
}

/* Makes add_node()'s cache misses overlap. */
static void prefetch_run(const struct stack_table *table, uint32_t caller,
			 const struct raw_frame *frames, size_t count)
{
	for (size_t i = count; i--;)
		hashmap_prefetch(&table->frame_by_hash, first_key(&frames[i]));
	uint32_t fresh = (uint32_t)table->frames.len;
	for (size_t i = count; i--;) {
		uint32_t index = hashmap_get(&table->frame_by_hash, first_key(&frames[i]));
		if (index == NO_ID)
			index = fresh++;
		else
			cache_prefetch(&table->frames.data[index]);
		if (frames[i].is_return)
			hashmap_prefetch(&table->slot_by_caller_and_callee,
					 hashmap_pair(caller, index));
		caller = index;
	}
}

static uint32_t add_run(struct writer *writer, uint32_t node, const struct raw_frame *frames,
			size_t count)
{
	struct stack_table *table = &writer->stacks;
	struct buffer *columns = writer->streams[CHUNK_STACKS].columns;
	if (!writer->streams[CHUNK_STACKS].count) {
		buffer_put_varint(&columns[STACK_COLUMN_BASE],
				  table->frame_base + table->frames.len);
		memset(table->tops, 0, sizeof(table->tops));
	}
	buffer_put_varint(&columns[STACK_COLUMN_LENGTH], count);
	layout_put_split(&columns[STACK_COLUMN_LOW], &columns[STACK_COLUMN_PARENT],
			 node < STACK_ROOT_IDS ? node
					       : table->nodes.len - 1 - node + STACK_ROOT_IDS);
	prefetch_run(table, table->nodes.data[node].frame, frames, count);
	for (size_t i = count; i--;)
		node = add_node(table, columns, node, &frames[i]);
	writer_charge(writer, CHUNK_STACKS, WEIGHT_FRAME * table->new_frames.len);
	writer_end_records(writer, CHUNK_STACKS, (uint32_t)count);
	return node;
}

static bool must_start_anew(const struct writer *writer)
{
	const size_t budget = writer->effort == WRITER_FAST ? FAST_BUDGET : SMALL_BUDGET;
	return !writer->stacks.nodes.len || writer->stacks.nodes.len >= budget;
}

static void list_node(const struct stack_table *table, uint32_t node, struct prefetch_list *list)
{
	if (node < STACK_ROOT_IDS || node >= table->nodes.len)
		return;
	prefetch_list_add(list, &table->nodes.data[node]);
	prefetch_list_add(list, &table->frames.data[table->nodes.data[node].frame]);
}

/* What adding the frames below that node will read. */
static void list_run(const struct stack_table *table, uint32_t node, const struct raw_frame *frames,
		     size_t count, struct prefetch_list *list)
{
	list_node(table, node, list);
	uint32_t caller = table->nodes.data[node].frame;
	for (size_t i = count; i-- && list->count < ARRAY_SIZE(list->addresses);) {
		uint64_t key;
		const uint32_t index = find_frame(table, &frames[i], &key);
		prefetch_list_add_slot(list, &table->frame_by_hash, key);
		if (index != NO_ID)
			prefetch_list_add(list, &table->frames.data[index]);
		if (index != NO_ID && frames[i].is_return)
			prefetch_list_add_slot(list, &table->slot_by_caller_and_callee,
					       hashmap_pair(caller, index));
		caller = index;
	}
}

struct stack_prefix writer_find_prefix(const struct writer *writer, enum stack_end end,
				       const struct raw_frame *frames, size_t count,
				       struct prefetch_list *list)
{
	const struct stack_table *table = &writer->stacks;
	struct stack_prefix prefix = { 0, end, table->node_base, end };
	if (!count || !table->nodes.len)
		return prefix;
	prefetch_paths(table, end, frames, count);
	descend(table, &prefix, frames + 1, count - 1);
	const size_t rest = count - prefix.count;
	const uint64_t key = hashmap_key(prefix.path_hash, first_key(&frames[rest - 1]));
	prefetch_list_add_slot(list, &table->node_by_path, key);
	list_node(table, hashmap_get(&table->node_by_path, key), list);
	list_node(table, prefix.node + 1, list);
	list_run(table, prefix.node, frames, rest, list);
	return prefix;
}

bool writer_knows_prefix(const struct writer *writer, const struct stack_prefix *prefix)
{
	return prefix->count && prefix->node_base == writer->stacks.node_base &&
	       !must_start_anew(writer);
}

uint32_t writer_extend_stack(struct writer *writer, const struct stack_prefix *prefix,
			     const struct raw_frame *frames, size_t count)
{
	struct stack_table *table = &writer->stacks;
	table->new_frames.len = 0;
	struct stack_prefix known = *prefix;
	const uint64_t key = descend(table, &known, frames, count);
	count -= known.count - prefix->count;
	if (!count)
		return node_id(table, known.node);
	hashmap_intern(&table->node_by_path, key, (uint32_t)table->nodes.len);
	return node_id(table, add_run(writer, known.node, frames, count));
}

uint32_t writer_intern_stack(struct writer *writer, enum stack_end end,
			     const struct raw_frame *frames, size_t count)
{
	if (UNLIKELY(must_start_anew(writer)))
		start_anew(&writer->stacks);
	if (UNLIKELY(count > STACK_MAX_DEPTH)) {
		count = STACK_MAX_DEPTH;
		end = END_DEPTH_LIMIT;
	}
	prefetch_paths(&writer->stacks, end, frames, count);
	return writer_extend_stack(writer, &(struct stack_prefix){ .node = end, .path_hash = end },
				   frames, count);
}

const struct raw_frame *writer_new_frames(const struct writer *writer, size_t *ret_count)
{
	*ret_count = writer->stacks.new_frames.len;
	return writer->stacks.new_frames.data;
}
