#include "libcommon/base/hashmap.h"

#include "libcommon/base/alloc.h"
#include "libcommon/base/clock.h"

#include <string.h>

uint64_t hashmap_secret;

static uint64_t random_bits(const void *address)
{
	return hashmap_mix(clock_now_ns() ^ (uintptr_t)address, 0x9e3779b97f4a7c15U);
}

static __attribute__((constructor)) void choose_secret(void)
{
	hashmap_secret = random_bits(&hashmap_secret);
}

uint64_t hashmap_hash_bytes(const void *bytes, size_t size, uint64_t seed)
{
	const uint8_t *at = bytes;
	uint64_t hash = seed ^ hashmap_mix(size + 1, 0x9e3779b97f4a7c15U);
	for (; size >= 8; at += 8, size -= 8) {
		uint64_t word;
		memcpy(&word, at, 8);
		hash += hashmap_mix(hash ^ word, 0xd6e8feb86659fd93U);
	}
	uint64_t rest = 0;
	if (size)
		memcpy(&rest, at, size);
	hash += hashmap_mix(hash ^ rest, 0xd6e8feb86659fd93U);
	return hashmap_mix(hash, 0xbf58476d1ce4e5b9U);
}

void hashmap_reserve(struct hashmap *map, size_t count)
{
	size_t cap = MAX(map->cap, (size_t)16);
	while (count * 8 > cap * 5)
		cap *= 2;
	if (cap == map->cap)
		return;
	struct hashmap grown = { .slots = xreallocarray(NULL, cap, sizeof(*grown.slots)),
				 .cap = cap };
	hashmap_clear(&grown);
	/* A lasting multiplier keeps the copy close to sequential. */
	grown.multiplier = map->cap ? map->multiplier : random_bits(map) | 1;
	hashmap_for_each(slot, map)
		*hashmap_probe(&grown, slot->key) = *slot;
	grown.len = map->len;
	free(map->slots);
	*map = grown;
}

void hashmap_remove(struct hashmap *map, uint64_t key)
{
	if (hashmap_get(map, key) == NO_ID)
		return;
	const size_t mask = map->cap - 1;
	size_t hole = (size_t)(hashmap_probe(map, key) - map->slots);
	/* Pull back each later entry of the run that the hole would cut off from its home. */
	for (size_t i = (hole + 1) & mask; map->slots[i].value != NO_ID; i = (i + 1) & mask) {
		const size_t home = hashmap_home(map, map->slots[i].key);
		if (((i - home) & mask) >= ((i - hole) & mask)) {
			map->slots[hole] = map->slots[i];
			hole = i;
		}
	}
	map->slots[hole].value = NO_ID;
	map->len--;
}

void hashmap_clear(struct hashmap *map)
{
	if (map->cap)
		memset(map->slots, 0xff, map->cap * sizeof(*map->slots));
	map->len = 0;
}

void hashmap_deinit(struct hashmap *map)
{
	free(map->slots);
	*map = (struct hashmap){ 0 };
}
