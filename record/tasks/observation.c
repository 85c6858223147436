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
}

static const void *take_padded(struct cursor *in, size_t size)
{
	return cursor_bytes(in, size + -size % 8);
}

struct observation observation_unpack(struct cursor *in)
{
	struct observation observation = { 0 };
	if (cursor_left(in) >= sizeof(observation))
		memcpy(&observation, take_padded(in, sizeof(observation)), sizeof(observation));
	size_t sizes[PART_COUNT];
	list_sizes(&observation, sizes);
	observation.frames = take_padded(in, sizes[0]);
	observation.mappings = take_padded(in, sizes[1]);
	observation.user.regs = take_padded(in, sizes[2]);
	observation.user.fp_chain = take_padded(in, sizes[3]);
	observation.user.stack = take_padded(in, sizes[4]);
	observation.thread.cgroup = cursor_string(in);
	cursor_bytes(in, -in->pos % 8);
	return observation;
}
