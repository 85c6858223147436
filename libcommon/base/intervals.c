#include "libcommon/base/intervals.h"

#include "libcommon/base/radix.h"

/* Keeps a hostile pile of ranges from making each lookup slow. */
#define MAX_OVERLAPS 4096

static uint64_t end_of(uint64_t start, uint64_t size)
{
	return start + MIN(size, UINT64_MAX - start);
}

void intervals_add(struct intervals *intervals, uint64_t start, uint64_t size, uint32_t id)
{
	if (!size)
		return;
	vec_push(&intervals->items, (struct interval){ start, end_of(start, size), .id = id });
	intervals->is_frozen = false;
}

static uint64_t set_max_ends(struct interval *items, size_t count)
{
	if (!count)
		return 0;
	const size_t middle = count / 2;
	const uint64_t left = set_max_ends(items, middle);
	const uint64_t right = set_max_ends(items + middle + 1, count - middle - 1);
	return items[middle].max_end = MAX(items[middle].end, MAX(left, right));
}

struct search {
	uint64_t start, end;
	size_t max, count;
	uint32_t lowest, highest;
	u32_vec *ids; /* or NULL */
};

static void visit(const struct interval *items, size_t count, struct search *search)
{
	if (!count || search->count > search->max)
		return;
	const size_t middle = count / 2;
	const struct interval *item = &items[middle];
	if (item->max_end <= search->start)
		return;
	visit(items, middle, search);
	if (item->start >= search->end)
		return;
	if (item->end > search->start) {
		search->lowest = search->count ? MIN(search->lowest, item->id) : item->id;
		search->highest = search->count ? MAX(search->highest, item->id) : item->id;
		search->count++;
		if (search->ids)
			vec_push(search->ids, item->id);
	}
	visit(item + 1, count - middle - 1, search);
}

static struct search run(struct intervals *intervals, uint64_t start, uint64_t size, size_t max,
			 u32_vec *ids)
{
	if (!intervals->is_frozen) {
		vec_radix_sort(&intervals->items);
		set_max_ends(intervals->items.data, intervals->items.len);
		intervals->is_frozen = true;
	}
	struct search search = { start, end_of(start, size), max, 0, NO_ID, NO_ID, ids };
	visit(intervals->items.data, intervals->items.len, &search);
	return search;
}

bool intervals_find(struct intervals *intervals, uint64_t start, uint64_t size, size_t max,
		    u32_vec *ids)
{
	ids->len = 0;
	if (run(intervals, start, size, max, ids).count <= max)
		return true;
	ids->len = 0;
	return false;
}

uint32_t intervals_lowest(struct intervals *intervals, uint64_t addr)
{
	return run(intervals, addr, 1, MAX_OVERLAPS, NULL).lowest;
}

uint32_t intervals_highest(struct intervals *intervals, uint64_t addr)
{
	return run(intervals, addr, 1, MAX_OVERLAPS, NULL).highest;
}

void intervals_deinit(struct intervals *intervals)
{
	vec_deinit(&intervals->items);
}
