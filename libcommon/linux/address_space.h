/* A set of executable mappings that do not overlap. All zeros is an empty one. */
#pragma once

#include "libcommon/base/kinds.h"
#include "libcommon/base/vec.h"

struct address_space {
	VEC(struct mapping) mappings; /* by address */
};

/* Replaces whatever was in the range, and joins neighbours that continue each other. */
void address_space_map(struct address_space *space, struct mapping mapping);
/* Whether mapping it would change nothing. */
bool address_space_has(const struct address_space *space, struct mapping mapping);
void address_space_unmap(struct address_space *space, uint64_t start, uint64_t end);
void address_space_unmap_object(struct address_space *space, uint32_t object);
void address_space_deinit(struct address_space *space);

/* The mapping that holds the address, or NULL. Borrowed until the space changes. */
static inline const struct mapping *address_space_find(const struct address_space *space,
						       uint64_t runtime_addr)
{
	const size_t after = vec_upper_bound(&space->mappings, start, runtime_addr);
	if (!after || runtime_addr >= space->mappings.data[after - 1].end)
		return NULL;
	return &space->mappings.data[after - 1];
}
