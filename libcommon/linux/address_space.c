#include "libcommon/linux/address_space.h"

/* Whether both put the same object at the same displacement. */
static bool same_placement(const struct mapping *a, const struct mapping *b)
{
	return a->object == b->object && a->start - a->offset == b->start - b->offset;
}

void address_space_unmap(struct address_space *space, uint64_t start, uint64_t end)
{
	if (start >= end)
		return;
	size_t first = vec_upper_bound(&space->mappings, end, start);
	const size_t last = vec_upper_bound(&space->mappings, start, end - 1);
	if (first >= last)
		return;
	struct mapping head = space->mappings.data[first], tail = space->mappings.data[last - 1];
	const bool keep_head = head.start<start, keep_tail = tail.end> end;
	vec_splice(&space->mappings, first, last - first, (size_t)keep_head + (size_t)keep_tail);
	if (keep_head) {
		head.end = start;
		space->mappings.data[first++] = head;
	}
	if (keep_tail) {
		tail.offset += end - tail.start;
		tail.start = end;
		space->mappings.data[first] = tail;
	}
}

void address_space_map(struct address_space *space, struct mapping mapping)
{
	if (mapping.start >= mapping.end)
		return;
	address_space_unmap(space, mapping.start, mapping.end);
	size_t first = vec_upper_bound(&space->mappings, start, mapping.start), last = first;
	const struct mapping *all = space->mappings.data;
	if (last < space->mappings.len && all[last].start == mapping.end &&
	    same_placement(&all[last], &mapping))
		mapping.end = all[last++].end;
	if (first && all[first - 1].end == mapping.start &&
	    same_placement(&all[first - 1], &mapping)) {
		mapping.start = all[--first].start;
		mapping.offset = all[first].offset;
	}
	vec_splice(&space->mappings, first, last - first, 1);
	space->mappings.data[first] = mapping;
}

bool address_space_has(const struct address_space *space, struct mapping mapping)
{
	const struct mapping *found = address_space_find(space, mapping.start);
	return found && found->end >= mapping.end && same_placement(found, &mapping);
}

void address_space_unmap_object(struct address_space *space, uint32_t object)
{
	size_t kept = 0;
	vec_for_each(mapping, &space->mappings)
		if (mapping->object != object)
			space->mappings.data[kept++] = *mapping;
	space->mappings.len = kept;
}

void address_space_deinit(struct address_space *space)
{
	vec_deinit(&space->mappings);
}
