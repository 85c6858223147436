#include "libcommon/linux/order.h"

static size_t run_end(const struct order_item *items, size_t start, size_t count)
{
	size_t end = MIN(start + 1, count);
	while (end < count && items[end - 1].time_ns <= items[end].time_ns)
		end++;
	return end;
}

static void merge(const struct order_item *items, size_t start, size_t middle, size_t end,
		  struct order_item *out)
{
	size_t left = start, right = middle;
	out += start;
	while (left < middle && right < end)
		*out++ =
			items[right].time_ns < items[left].time_ns ? items[right++] : items[left++];
	memcpy(out, items + left, (middle - left) * sizeof(*out));
	memcpy(out + (middle - left), items + right, (end - right) * sizeof(*out));
}

/* Each ring gives a sorted run, so merging runs takes log(rings) passes. */
static void sort_runs(struct order *order)
{
	const size_t count = order->items.len;
	while (run_end(order->items.data, 0, count) < count) {
		vec_reserve(&order->scratch, order->items.cap);
		struct order_item *from = order->items.data;
		for (size_t start = 0, end; start < count; start = end) {
			const size_t middle = run_end(from, start, count);
			end = run_end(from, middle, count);
			merge(from, start, middle, end, order->scratch.data);
		}
		const size_t cap = order->items.cap;
		order->items.data = order->scratch.data;
		order->items.cap = order->scratch.cap;
		order->scratch.data = from;
		order->scratch.cap = cap;
	}
}

const struct order_item *order_release(struct order *order, uint64_t up_to_ns, size_t *ret_count)
{
	vec_splice(&order->items, 0, order->released, 0);
	sort_runs(order);
	*ret_count = order->released = vec_upper_bound(&order->items, time_ns, up_to_ns);
	return order->items.data;
}

void order_deinit(struct order *order)
{
	vec_deinit(&order->items);
	vec_deinit(&order->scratch);
	order->released = 0;
}
