#include "report/replay/sample_order.h"

/* A list of them ends with one without data. */
struct column {
	uint8_t *data;
	size_t width;
};

enum {
	/* The average distance up to which moving samples one by one is the quicker way. */
	NEARLY_SORTED = 256,
};

static void move_back(const struct column *columns, size_t from, size_t to)
{
	for (const struct column *column = columns; column->data; column++) {
		uint8_t held[sizeof(uint64_t)], *place = column->data + to * column->width;
		memcpy(held, column->data + from * column->width, column->width);
		memmove(place + column->width, place, (from - to) * column->width);
		memcpy(place, held, column->width);
	}
}

static bool sort_by_insertion(const struct column *columns, const uint64_t *times, size_t count)
{
	uint64_t moved = 0;
	for (size_t from = 1; from < count; from++) {
		size_t to = from;
		while (to && times[to - 1] > times[from])
			to--;
		if (to == from)
			continue;
		moved += from - to;
		if (moved > (uint64_t)NEARLY_SORTED * count)
			return false;
		move_back(columns, from, to);
	}
	return true;
}

static int compare_times(const void *left, const void *right, void *context)
{
	const size_t a = *(const size_t *)left, b = *(const size_t *)right;
	const uint64_t *times = context;
	return COMPARE(times[a], times[b]) ?: COMPARE(a, b);
}

static void sort_by_index(const struct column *columns, uint64_t *times, size_t count)
{
	AUTO_FREE size_t *order = xreallocarray(NULL, count, sizeof(*order));
	for (size_t i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order, count, sizeof(*order), compare_times, times);
	for (const struct column *column = columns; column->data; column++) {
		AUTO_FREE uint8_t *old = xmemdup(column->data, count * column->width);
		for (size_t i = 0; i < count; i++)
			memcpy(column->data + i * column->width, old + order[i] * column->width,
			       column->width);
	}
}

#define COLUMN(array)                                          \
	{                                                      \
		(uint8_t *)((array) + first), sizeof(*(array)) \
	}

void sample_order_sort(struct profile_samples *samples, size_t first)
{
	if (first == samples->len)
		return;
	const struct column columns[] = {
		COLUMN(samples->time_ns),
		COLUMN(samples->period),
		COLUMN(samples->thread),
		COLUMN(samples->stack),
		COLUMN(samples->cpu),
		COLUMN(samples->event),
		{ samples->fields ? (uint8_t *)(samples->fields + first) : NULL,
		  sizeof(*samples->fields) },
		{ 0 },
	};
	if (!sort_by_insertion(columns, samples->time_ns + first, samples->len - first))
		sort_by_index(columns, samples->time_ns + first, samples->len - first);
}
