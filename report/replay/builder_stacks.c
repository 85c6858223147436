/* The interning phase: an input's distinct frames and stacks, still without names. */
#include "report/replay/builder.h"

#include <inttypes.h>

#define HASHED_KEY (UINT64_C(1) << 63)

void builder_push_frame(struct builder *builder, struct built_frame built)
{
	budget_charge(&builder->budget, COST_FRAME, 1);
	vec_push(&builder->known->frames, built);
	vec_push(&builder->known->roots, ROOT_UNJUDGED);
	vec_push(&builder->profile->frames,
		 (struct profile_frame){ .function = NO_ID, .is_return = built.raw.is_return });
}

/* Nearly every frame fits in its key, which spares the cache miss of comparing it. */
static inline uint64_t key_of(struct raw_frame frame)
{
	const uint64_t low = frame.offset + (UINT64_C(1) << 39);
	return !(low >> 40) && !(frame.object >> 22)
		       ? (uint64_t)frame.object << 41 | low << 1 | frame.is_return
		       : hashmap_key(frame.offset, hashmap_pair(frame.is_return, frame.object)) |
				 HASHED_KEY;
}

uint32_t builder_frame(struct builder *builder, struct raw_frame frame)
{
	if (UNLIKELY(frame.object == NO_ID))
		frame = (struct raw_frame){ .object = builder_unknown_object(builder, false) };
	if (UNLIKELY(builder->moves_kernel_code))
		frame.offset = builder_place_addr(builder, frame.object, frame.offset);
	uint64_t key = key_of(frame);
	const bool fits = !(key & HASHED_KEY);
	for (;; key = (key + HASHMAP_NEXT_KEY) | HASHED_KEY) {
		const uint32_t fresh = (uint32_t)builder->profile->frames.len;
		const uint32_t index = hashmap_intern(&builder->known->frame_by_hash, key, fresh);
		if (index == fresh)
			builder_push_frame(builder, (struct built_frame){ .raw = frame });
		if (fits || raw_frame_equal(&built_frame(builder, index)->raw, &frame))
			return index;
	}
}

uint32_t builder_call(struct builder *builder, uint32_t parent, uint32_t frame)
{
	const struct profile_stack above = builder->profile->stacks.data[parent];
	if (UNLIKELY(above.depth >= STACK_MAX_DEPTH))
		return parent;
	/* These two do not say if they are whole. main's caller often has no name. */
	if ((above.end == END_FRAME_POINTER || above.end == END_BRANCH_STACK) && above.depth <= 1 &&
	    builder_is_thread_root(builder, frame))
		parent = above.depth ? builder_intern_stack(builder, END_COMPLETE, above.frame)
				     : END_COMPLETE;
	return UNLIKELY(builder->reshapes_stacks)
		       ? builder_call_with_runtimes(builder, parent, frame)
		       : builder_intern_stack(builder, parent, frame);
}

uint32_t builder_stack(struct builder *builder, uint32_t thread, enum stack_end end,
		       const struct raw_frame *frames, size_t count)
{
	struct recent_stack *recent = &builder->recent[thread % RECENT_STACKS];
	const size_t reach = recent->end == end ? MIN(recent->levels.len, count) : 0;
	size_t depth = 0;
	while (depth < reach &&
	       raw_frame_equal(&recent->levels.data[depth].frame, &frames[count - 1 - depth]))
		depth++;
	uint32_t stack = depth ? recent->levels.data[depth - 1].stack : end;
	if (depth == count)
		return stack;
	vec_reserve(&recent->levels, count);
	for (size_t i = 0; i < count - depth; i++)
		hashmap_prefetch(&builder->known->frame_by_hash, key_of(frames[i]));
	for (; depth < count; depth++) {
		const struct raw_frame frame = frames[count - 1 - depth];
		stack = builder_call(builder, stack, builder_frame(builder, frame));
		recent->levels.data[depth] = (struct recent_level){ frame, stack };
	}
	recent->end = end;
	recent->levels.len = count;
	return stack;
}

void builder_let_wait(struct builder *builder, size_t sample, const struct raw_frame *frames,
		      size_t count)
{
	struct waiting_stack *waiting = &builder->waiting[builder->waiting_count++];
	waiting->sample = sample;
	waiting->count = count;
	for (size_t i = 0; i < count; i++) {
		waiting->frames[count - 1 - i] = frames[i];
		hashmap_prefetch(&builder->known->frame_by_hash, key_of(frames[i]));
	}
	if (builder->waiting_count == WAITING_STACKS)
		builder_intern_waiting(builder);
}

/*
 * Shallow stacks have little in common with the one before, so each of their lookups misses the
 * cache. Taken level by level, the misses of many overlap.
 */
void builder_intern_waiting(struct builder *builder)
{
	struct profile *profile = builder->profile;
	struct waiting_stack *left[WAITING_STACKS];
	size_t count = builder->waiting_count;
	builder->waiting_count = 0;
	for (size_t i = 0; i < count; i++)
		left[i] = &builder->waiting[i];
	for (size_t level = 0; count; level++) {
		uint32_t frames[WAITING_STACKS];
		for (size_t i = 0; i < count; i++) {
			frames[i] = builder_frame(builder, left[i]->frames[level]);
			cache_prefetch(&builder->known->roots.data[frames[i]]);
			profile_prefetch_stack(profile, profile->samples.stack[left[i]->sample],
					       frames[i]);
		}
		size_t kept = 0;
		for (size_t i = 0; i < count; i++) {
			uint32_t *stack = &profile->samples.stack[left[i]->sample];
			*stack = builder_call(builder, *stack, frames[i]);
			left[kept] = left[i];
			kept += left[i]->count > level + 1;
		}
		count = kept;
	}
}

/* Fills builder->path with the stack's frames, leaf first. */
static void list_frames(struct builder *builder, uint32_t stack)
{
	const struct profile_stack *stacks = builder->profile->stacks.data;
	budget_charge(&builder->budget, COST_STEP, stacks[stack].depth);
	builder->path.len = 0;
	for (; !profile_stack_is_root(stack); stack = stacks[stack].parent)
		if (!builder->profile->frames.data[stacks[stack].frame].is_inlined)
			vec_push(&builder->path, stacks[stack].frame);
}

uint32_t builder_join(struct builder *builder, uint32_t outer, uint32_t inner)
{
	list_frames(builder, inner);
	for (size_t i = builder->path.len; i--;)
		outer = builder_call(builder, outer, builder->path.data[i]);
	return outer;
}
