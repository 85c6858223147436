/* Merges records from many rings into time order. All zeros is an empty order. */
#pragma once

#include "libcommon/base/vec.h"

struct order_item {
	uint64_t time_ns;
	const void *record; /* the caller's, and kept alive by it */
};

struct order {
	VEC(struct order_item) items;
	VEC(struct order_item) scratch;
	size_t released; /* leading items that the last release handed out */
};

static inline void order_add(struct order *order, uint64_t time_ns, const void *record)
{
	vec_push(&order->items, (struct order_item){ time_ns, record });
}

/*
 * Takes out the items up to and including up_to_ns, oldest first; equal times keep the order of
 * adding. Borrowed until the next call of any function here.
 */
const struct order_item *order_release(struct order *order, uint64_t up_to_ns, size_t *ret_count);
void order_deinit(struct order *order);
