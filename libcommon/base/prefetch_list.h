/* Memory that one thread finds another will soon read. The addresses may be stale by then. */
#pragma once

#include "libcommon/base/hashmap.h"

/* All zeros is an empty one. */
struct prefetch_list {
	size_t count;
	const void *addresses[47];
};

/* What does not fit is left out. */
static inline void prefetch_list_add(struct prefetch_list *list, const void *address)
{
	if (list->count < ARRAY_SIZE(list->addresses))
		list->addresses[list->count++] = address;
}

static inline void prefetch_list_add_slot(struct prefetch_list *list, const struct hashmap *map,
					  uint64_t key)
{
	if (!map->cap)
		return;
	const struct hashmap_slot *first = &map->slots[hashmap_home(map, key)];
	const uint8_t *last = (const uint8_t *)(hashmap_probe(map, key) + 1) - 1;
	prefetch_list_add(list, first);
	if ((uintptr_t)first / CACHE_LINE != (uintptr_t)last / CACHE_LINE)
		prefetch_list_add(list, last);
}

static inline void prefetch_list_issue(const struct prefetch_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		cache_prefetch(list->addresses[i]);
}
