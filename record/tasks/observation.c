#include "record/tasks/observation.h"

enum {
	PART_COUNT = 5
};

static void list_sizes(const struct observation *observation, size_t sizes[PART_COUNT])
{
	const struct user_state *user = &observation->user;
	sizes[0] = (observation->frame_count + observation->hint_count) * sizeof(struct raw_frame);
	sizes[1] = observation->mapping_count * sizeof(struct mapping);
	sizes[2] = 8 * (size_t)__builtin_popcountll(user->regs_mask);
	sizes[3] = 8 * user->fp_chain_len;
	sizes[4] = user->stack_size;
}

static void put_padded(struct buffer *out, const void *bytes, size_t size)
{
	buffer_put(out, bytes, size);
	buffer_put_uint(out, 0, -size % 8);
}

static size_t values_size(uint64_t present)
{
	return present ? sizeof(uint64_t) * (size_t)(64 - __builtin_clzll(present)) : 0;
}

static void pack_fields(const struct field_values *fields, struct buffer *out)
{
	const uint64_t head[] = { fields->present, fields->texts.len, fields->branches.len,
				  fields->stack.count,
				  hashmap_pair(fields->stack.end, fields->stack.field) };
	put_padded(out, head, sizeof(head));
	put_padded(out, fields->values, values_size(fields->present));
	put_padded(out, fields->texts.data, fields->texts.len);
	put_padded(out, fields->branches.data, fields->branches.len * sizeof(struct branch));
	put_padded(out, fields->stack.frames, fields->stack.count * sizeof(struct raw_frame));
}

void observation_pack(const struct observation *observation, struct buffer *out)
{
	const void *parts[PART_COUNT] = { observation->frames, observation->mappings,
					  observation->user.regs, observation->user.fp_chain,
					  observation->user.stack };
	size_t sizes[PART_COUNT];
	list_sizes(observation, sizes);
	put_padded(out, observation, sizeof(*observation));
	for (size_t i = 0; i < PART_COUNT; i++)
		put_padded(out, parts[i], sizes[i]);
	put_padded(out, observation->thread.cgroup, strlen(observation->thread.cgroup) + 1);
	if (observation->fields)
		pack_fields(observation->fields, out);
}

static const void *take_padded(struct cursor *in, size_t size)
{
	return cursor_bytes(in, size + -size % 8);
}

static void unpack_fields(struct cursor *in, struct field_values *fields)
{
	fields->present = cursor_u64(in);
	fields->texts.len = cursor_u64(in);
	fields->branches.len = cursor_u64(in);
	fields->stack.count = cursor_u64(in);
	fields->stack.field = cursor_u32(in);
	fields->stack.end = cursor_u32(in);
	for (size_t i = 0; i < values_size(fields->present) / sizeof(uint64_t); i++)
		fields->values[i] = cursor_u64(in);
	fields->texts.data = (void *)take_padded(in, fields->texts.len);
	fields->branches.data =
		(void *)take_padded(in, fields->branches.len * sizeof(struct branch));
	fields->stack.frames = take_padded(in, fields->stack.count * sizeof(struct raw_frame));
}

struct observation observation_unpack(struct cursor *in, struct field_values *fields)
{
	struct observation observation = { 0 };
	if (cursor_left(in) >= sizeof(observation))
		memcpy(&observation, take_padded(in, sizeof(observation)), sizeof(observation));
	size_t sizes[PART_COUNT];
	list_sizes(&observation, sizes);
	observation.frames = take_padded(in, sizes[0]);
	observation.prefix = NULL;
	observation.mappings = take_padded(in, sizes[1]);
	observation.user.regs = take_padded(in, sizes[2]);
	observation.user.fp_chain = take_padded(in, sizes[3]);
	observation.user.stack = take_padded(in, sizes[4]);
	observation.thread.cgroup = cursor_string(in);
	cursor_bytes(in, -in->pos % 8);
	if (observation.fields) {
		unpack_fields(in, fields);
		observation.fields = fields;
	}
	return observation;
}
