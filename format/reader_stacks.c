/* Decoding runs of stack nodes. Whatever rests on a lost chunk becomes unknown, never different. */
#include "format/reader_state.h"

enum {
	FRAME_WEIGHT = 192
};

static const struct raw_frame lost_frame = { .object = NO_ID };

/* Returns the file's ID for it. */
static uint32_t define_frame(struct reader *reader, struct raw_frame frame)
{
	if (!reader_ok(reader) || !reader_charge(reader, FRAME_WEIGHT) ||
	    !reader_define(reader, &reader->frame_ids, reader->next_frame))
		return NO_ID;
	vec_push(&reader->frames, frame);
	if (reader->visitor->frame)
		reader->visitor->frame(reader->context, &frame);
	return (uint32_t)reader->next_frame++;
}

static uint32_t get_whole_frame(struct reader *reader, bool is_return)
{
	struct cursor *columns = reader->columns;
	const uint64_t object = cursor_varint(&columns[STACK_COLUMN_OBJECT]);
	uint64_t *top = &reader->tops[object % STACK_TOP_SLOTS];
	*top += cursor_delta(&columns[STACK_COLUMN_TOP]);
	const struct raw_frame frame = {
		.offset = *top << 24 | (uint64_t)cursor_u8(&columns[STACK_COLUMN_MIDDLE]) << 16 |
			  cursor_u16(&columns[STACK_COLUMN_LOW]),
		.object = reader_resolve(reader, &reader->ids[CHUNK_OBJECTS], object),
		.is_return = is_return,
	};
	return define_frame(reader, frame.object == NO_ID ? lost_frame : frame);
}

static uint32_t get_near_frame(struct reader *reader, uint32_t near_id)
{
	const uint64_t distance = layout_get_split(&reader->columns[STACK_COLUMN_LOW],
						   &reader->columns[STACK_COLUMN_NEAR]);
	const uint32_t near = reader_resolve(reader, &reader->frame_ids, near_id);
	if (near == NO_ID || reader->frames.data[near].object == NO_ID)
		return define_frame(reader, lost_frame);
	struct raw_frame frame = reader->frames.data[near];
	frame.offset += layout_unzigzag(distance);
	frame.is_return = true;
	return define_frame(reader, frame);
}

static uint32_t get_known_frame(struct reader *reader)
{
	const uint64_t id = layout_get_split(&reader->columns[STACK_COLUMN_LOW],
					     &reader->columns[STACK_COLUMN_FRAME]);
	reader->malformed |= id >= reader->next_frame;
	return (uint32_t)id;
}

static uint32_t get_callee(struct reader *reader, uint32_t caller, uint64_t step)
{
	struct hashmap *lists = &reader->callee_by_caller_and_slot;
	const uint64_t key = hashmap_pair(caller, (uint32_t)(step / 4));
	reader->malformed |= step / 4 >= NO_ID;
	uint32_t frame;
	switch ((enum listed_step)(step % 4)) {
	case LISTED_SEEN:
		frame = hashmap_get(lists, key);
		reader->has_dangling_id |= frame == NO_ID;
		return frame;
	case LISTED_KNOWN:
		frame = get_known_frame(reader);
		break;
	case LISTED_NEW:
		frame = get_whole_frame(reader, true);
		break;
	default:
		frame = get_near_frame(reader, step / 4 ? hashmap_get(lists, key - 1) : caller);
	}
	if (caller != NO_ID && frame != NO_ID)
		hashmap_put(lists, key, frame);
	return frame;
}

/* The file's ID for the next node's frame, or NO_ID. */
static uint32_t get_frame(struct reader *reader, uint32_t caller)
{
	const uint64_t step = cursor_varint(&reader->columns[STACK_COLUMN_STEP]);
	if (step >= STEP_LISTED)
		return get_callee(reader, caller, step - STEP_LISTED);
	return step == STEP_KNOWN ? get_known_frame(reader)
				  : get_whole_frame(reader, step == STEP_NEW_RETURN);
}

uint32_t reader_decode_stacks(struct reader *reader)
{
	struct cursor *columns = reader->columns;
	if (!reader->done) {
		reader->next_frame = cursor_varint(&columns[STACK_COLUMN_BASE]);
		memset(reader->tops, 0, sizeof(reader->tops));
		vec_resize(&reader->nodes,
			   STACK_END_COUNT + (size_t)reader->ids[CHUNK_STACKS].count);
	}
	const uint64_t first_id = (uint64_t)reader->header.first_id + reader->done;
	const uint64_t length = cursor_varint(&columns[STACK_COLUMN_LENGTH]);
	const uint64_t back =
		layout_get_split(&columns[STACK_COLUMN_LOW], &columns[STACK_COLUMN_PARENT]);
	reader->malformed |= !length || length > reader->header.count - reader->done ||
			     first_id < STACK_ROOT_IDS || back >= first_id;
	if (!reader_ok(reader))
		return 0;
	uint32_t parent = reader_resolve_stack(
		reader, back < STACK_ROOT_IDS ? back : first_id - 1 - (back - STACK_ROOT_IDS));
	struct read_node node = reader->nodes.data[parent];
	if (parent < STACK_END_COUNT)
		node.frame = NO_ID;
	reader_within(reader, node.depth + length, STACK_MAX_DEPTH, "frames in a stack");
	for (uint64_t i = 0; i < length; i++) {
		node = (struct read_node){ get_frame(reader, node.frame), node.depth + 1 };
		if (!reader_ok(reader) ||
		    !reader_define(reader, &reader->ids[CHUNK_STACKS], first_id + i))
			return 0;
		const uint32_t frame = reader_resolve(reader, &reader->frame_ids, node.frame);
		if (reader->visitor->stack)
			reader->visitor->stack(reader->context, parent, frame);
		parent = (uint32_t)reader->nodes.len;
		vec_push(&reader->nodes, node);
	}
	return (uint32_t)length;
}
