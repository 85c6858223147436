#include "libcommon/base/radix.h"

enum {
	DIGIT_BITS = 11,
	DIGITS = 1 << DIGIT_BITS,
};

static uint64_t key_at(const uint8_t *elements, size_t index, size_t element_size)
{
	uint64_t key;
	memcpy(&key, elements + index * element_size, sizeof(key));
	return key;
}

/* Moves each element to the place that `order` gives it, cycle by cycle. Destroys `order`. */
static void permute(uint8_t *elements, size_t count, size_t size, uint32_t *order)
{
	AUTO_FREE void *spare = xmalloc(size);
	for (uint32_t first = 0; first < count; first++) {
		if (order[first] == first)
			continue;
		memcpy(spare, elements + first * size, size);
		for (uint32_t to = first, from; order[to] != to; to = from) {
			from = order[to];
			order[to] = to;
			memcpy(elements + to * size, from == first ? spare : elements + from * size,
			       size);
		}
	}
}

void radix_sort(void *elements, size_t count, size_t element_size)
{
	uint64_t varying = 0;
	bool sorted = true;
	for (size_t i = 1; i < count; i++) {
		const uint64_t before = key_at(elements, i - 1, element_size);
		const uint64_t key = key_at(elements, i, element_size);
		varying |= before ^ key;
		sorted &= before <= key;
	}
	if (sorted)
		return;
	if (count > UINT32_MAX)
		alloc_fail();
	AUTO_FREE uint32_t *room = xreallocarray(NULL, count, 2 * sizeof(*room));
	uint32_t *order = room, *next = room + count;
	for (uint32_t i = 0; i < count; i++)
		order[i] = i;
	while (varying) {
		const int shift = __builtin_ctzll(varying);
		varying &= ~((uint64_t)(DIGITS - 1) << shift);
		uint32_t places[DIGITS + 1] = { 0 };
		for (size_t i = 0; i < count; i++)
			places[(key_at(elements, i, element_size) >> shift) % DIGITS + 1]++;
		for (size_t digit = 1; digit < DIGITS; digit++)
			places[digit] += places[digit - 1];
		for (size_t i = 0; i < count; i++) {
			const uint64_t key = key_at(elements, order[i], element_size);
			next[places[(key >> shift) % DIGITS]++] = order[i];
		}
		uint32_t *done = next;
		next = order;
		order = done;
	}
	permute(elements, count, element_size, order);
}
