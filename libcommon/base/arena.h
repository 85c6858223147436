/* Many small allocations that never move and are freed together. All zeros is an empty arena. */
#pragma once

#include "libcommon/base/vec.h"

struct arena {
	VEC(void *) blocks;
	uint8_t *next;
	size_t left;
	size_t total_size; /* of all blocks */
};

/* Results last until arena_deinit(). This one is aligned to 8 bytes and not zeroed. */
ALLOCATES void *arena_alloc(struct arena *arena, size_t size);
/* A copy of the bytes, not aligned, with a NUL after it. */
ALLOCATES char *arena_copy(struct arena *arena, const void *bytes, size_t size);
void arena_deinit(struct arena *arena);
