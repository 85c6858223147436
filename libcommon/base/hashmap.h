/* A hash map from 64-bit keys to 32-bit IDs. All zeros is an empty one. */
#pragma once

#include "libcommon/base/compiler.h"

struct hashmap_slot {
	uint64_t key;
	uint32_t value; /* NO_ID marks a free slot */
} __attribute__((packed, aligned(4)));

struct hashmap {
	struct hashmap_slot *slots;
	size_t len;
	size_t cap; /* zero, or a power of two */
	/* Odd, and random for each table, so that a hostile file cannot choose colliding keys. */
	uint64_t multiplier;
};

/* Makes room for `count` keys in all. */
void hashmap_reserve(struct hashmap *map, size_t count);
void hashmap_remove(struct hashmap *map, uint64_t key);
/* Empties the map and keeps its memory. */
void hashmap_clear(struct hashmap *map);
void hashmap_deinit(struct hashmap *map);
/* A 64-bit hash of some bytes. The same in every run and on every little-endian machine. */
uint64_t hashmap_hash_bytes(const void *bytes, size_t size, uint64_t seed);

static inline uint64_t hashmap_pair(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

/* A step of a hash: the two halves of the product, folded. */
static inline uint64_t hashmap_mix(uint64_t a, uint64_t b)
{
	const unsigned __int128 product = (unsigned __int128)a * b;
	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Random for each run, and set before main(). Nothing that is written may depend on it. */
extern uint64_t hashmap_secret;

/* What to add to a key that turns out to be another thing's. */
#define HASHMAP_NEXT_KEY UINT64_C(0xd6e8feb86659fd93)

/* One key for two numbers. Keys may collide, but a hostile file cannot make them. */
static inline uint64_t hashmap_key(uint64_t a, uint64_t b)
{
	return hashmap_mix(a ^ hashmap_secret, b ^ hashmap_secret * HASHMAP_NEXT_KEY);
}

static inline size_t hashmap_home(const struct hashmap *map, uint64_t key)
{
	const uint64_t folded = hashmap_mix(key, map->multiplier);
	return (size_t)(folded * 0x9e3779b97f4a7c15U >> 32) & (map->cap - 1);
}

/* For a key that will be looked up soon, in a map that may have left the cache. */
static inline void hashmap_prefetch(const struct hashmap *map, uint64_t key)
{
	if (map->cap)
		cache_prefetch(&map->slots[hashmap_home(map, key)]);
}

/* The slot that holds the key, or the free one where it would go. The map must have slots. */
static inline struct hashmap_slot *hashmap_probe(const struct hashmap *map, uint64_t key)
{
	size_t i = hashmap_home(map, key);
	while (map->slots[i].value != NO_ID && map->slots[i].key != key)
		i = (i + 1) & (map->cap - 1);
	return &map->slots[i];
}

/* The key's value, or NO_ID. */
static inline uint32_t hashmap_get(const struct hashmap *map, uint64_t key)
{
	return map->cap ? hashmap_probe(map, key)->value : NO_ID;
}

/* The key's value. A new key gets `fresh`, which must not be NO_ID. */
static inline uint32_t hashmap_intern(struct hashmap *map, uint64_t key, uint32_t fresh)
{
	if (UNLIKELY(map->len * 8 >= map->cap * 5))
		hashmap_reserve(map, map->len + 1);
	struct hashmap_slot *slot = hashmap_probe(map, key);
	if (slot->value == NO_ID) {
		*slot = (struct hashmap_slot){ key, fresh };
		map->len++;
	}
	return slot->value;
}

/* Adds or replaces. The value must not be NO_ID. */
static inline void hashmap_put(struct hashmap *map, uint64_t key, uint32_t value)
{
	if (hashmap_intern(map, key, value) != value)
		hashmap_probe(map, key)->value = value;
}

/* Visits the used slots, in an order that differs from run to run. */
#define hashmap_for_each(slot, map)                                                              \
	for (struct hashmap_slot *slot = (map)->slots; slot && slot < (map)->slots + (map)->cap; \
	     slot++)                                                                             \
		if (slot->value != NO_ID)
