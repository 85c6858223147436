/* Finds the descendants of some processes in /proc, reading each other process only once. */
#pragma once

#include "libcommon/base/hashmap.h"
#include "libcommon/base/vec.h"

struct descendant {
	uint32_t pid;
	uint32_t parent_pid;
	bool is_running; /* not a zombie */
};

typedef VEC(struct descendant) descendant_vec;

/*
 * Appends the processes that descend from a key of `ancestors` and are neither among those nor in
 * `seen`, parents first. krec and what it started are left out, unless they are ancestors.
 * `seen` is sorted, and becomes the list of all processes. Never blocks.
 */
void descendants_find(const struct hashmap *ancestors, u32_vec *seen, descendant_vec *out);
