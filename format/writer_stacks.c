/* Interning stacks in a tree, and coding each new branch as a run of nodes below a known one. */
#include "format/writer_state.h"

enum {
	/* Nodes; there are never more frames or list slots than nodes. */
	FAST_BUDGET = HORIZON_STACKS,
	SMALL_BUDGET = 1 << 24,
	NEAR_DISTANCE = 1 << 15,
};

void stack_table_deinit(struct stack_table *table)
{
	vec_deinit(&table->frames);
	vec_deinit(&table->nodes);
	vec_deinit(&table->new_frames);
	vec_deinit(&table->paths);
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
static void hash_paths(struct stack_table *table, enum stack_end end,
		       const struct raw_frame *frames, size_t count)
{
	vec_resize(&table->paths, count);
	uint64_t hash = end;
	for (size_t i = count; i--;) {
		table->paths.data[i] = hash = hashmap_key(hash, first_key(&frames[i]));
		hashmap_prefetch(&table->node_by_path, hash);
	}
	for (size_t i = count; i--;) {
		const uint32_t node = hashmap_get(&table->node_by_path, table->paths.data[i]);
		if (node != NO_ID)
			__builtin_prefetch(&table->nodes.data[node]);
	}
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
	for (size_t i = count; i--;) {
		const uint32_t index = hashmap_get(&table->frame_by_hash, first_key(&frames[i]));
		if (index != NO_ID) {
			__builtin_prefetch(&table->frames.data[index]);
			hashmap_prefetch(&table->slot_by_caller_and_callee,
					 hashmap_pair(caller, index));
		}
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

uint32_t writer_intern_stack(struct writer *writer, enum stack_end end,
			     const struct raw_frame *frames, size_t count)
{
	struct stack_table *table = &writer->stacks;
	const size_t budget = writer->effort == WRITER_FAST ? FAST_BUDGET : SMALL_BUDGET;
	if (UNLIKELY(!table->nodes.len || table->nodes.len >= budget))
		start_anew(table);
	if (UNLIKELY(count > STACK_MAX_DEPTH)) {
		count = STACK_MAX_DEPTH;
		end = END_DEPTH_LIMIT;
	}
	table->new_frames.len = 0;
	hash_paths(table, end, frames, count);
	uint32_t node = end;
	for (; count; count--) {
		uint64_t key = table->paths.data[count - 1];
		const uint32_t child = find_child(table, node, &frames[count - 1], &key);
		if (child == NO_ID) {
			hashmap_intern(&table->node_by_path, key, (uint32_t)table->nodes.len);
			return node_id(table, add_run(writer, node, frames, count));
		}
		node = child;
	}
	return node_id(table, node);
}

const struct raw_frame *writer_new_frames(const struct writer *writer, size_t *ret_count)
{
	*ret_count = writer->stacks.new_frames.len;
	return writer->stacks.new_frames.data;
}
