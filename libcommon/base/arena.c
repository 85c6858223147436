#include "libcommon/base/arena.h"

static void *take(struct arena *arena, size_t size, size_t alignment)
{
	size_t padding = -(uintptr_t)arena->next & (alignment - 1);
	if (!arena->next || arena->left < padding || arena->left - padding < size) {
		const size_t usual = MIN(MAX(arena->total_size, KIB), MIB);
		arena->left = MAX(usual, size);
		arena->next = xmalloc(arena->left);
		arena->total_size += arena->left;
		vec_push(&arena->blocks, arena->next);
		padding = 0;
	}
	uint8_t *result = arena->next + padding;
	arena->next = result + size;
	arena->left -= padding + size;
	return result;
}

void *arena_alloc(struct arena *arena, size_t size)
{
	return take(arena, size, 8);
}

char *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
	char *copy = take(arena, size + 1, 1);
	if (size)
		memcpy(copy, bytes, size);
	copy[size] = '\0';
	return copy;
}

void arena_deinit(struct arena *arena)
{
	vec_for_each(block, &arena->blocks)
		free(*block);
	vec_deinit(&arena->blocks);
	*arena = (struct arena){ 0 };
}
