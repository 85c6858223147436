#include "record/code/routines.h"

enum {
	FIRST_ADDR = 4096,
	MAX_LINES = 1 << 20,
};

static const char *intern(struct routines *routines, const char *text)
{
	return strpool_get(&routines->texts, strpool_add(&routines->texts, text));
}

/* With a gap, so that a return address at the end of one routine is not in the next. */
static uint64_t next_addr(const struct routines *routines)
{
	const struct routine *last =
		routines->all.len ? &routines->all.data[routines->all.len - 1] : NULL;
	return last ? last->start + last->size + 1 : FIRST_ADDR;
}

uint32_t routines_add_source(struct routines *routines, const char *name, const char *file,
			     uint32_t first_line, uint32_t last_line)
{
	const uint32_t size = MIN(last_line - MIN(first_line, last_line), (uint32_t)MAX_LINES) + 2;
	const uint64_t key = hashmap_key(hashmap_pair(strpool_add(&routines->texts, name),
						      strpool_add(&routines->texts, file)),
					 hashmap_pair(first_line, size));
	const uint32_t index =
		hashmap_intern(&routines->source_by_hash, key, (uint32_t)routines->all.len);
	if (index == routines->all.len)
		vec_push(&routines->all, (struct routine){ .start = next_addr(routines),
							   .size = size,
							   .first_line = first_line,
							   .name = intern(routines, name),
							   .file = intern(routines, file) });
	return index;
}

uint32_t routines_add_machine_code(struct routines *routines, const char *name, const char *file,
				   uint64_t runtime_addr, uint32_t size)
{
	const uint64_t free_addr = next_addr(routines);
	vec_push(&routines->all,
		 (struct routine){ .start = free_addr + (runtime_addr - free_addr) % CACHE_LINE,
				   .size = size,
				   .name = intern(routines, name),
				   .file = intern(routines, file),
				   .is_machine_code = true });
	return (uint32_t)routines->all.len - 1;
}

void routines_add_place(struct routines *routines, struct routine_place place)
{
	const size_t size = place.depth * sizeof(*place.chain);
	place.chain = memcpy(arena_alloc(&routines->arena, size), place.chain, size);
	if (place.size == 1)
		hashmap_put(&routines->place_by_addr, place.start, (uint32_t)routines->places.len);
	vec_push(&routines->places, place);
}

void routines_add_code(struct routines *routines, uint32_t index, const uint8_t *code,
		       uint32_t first_place)
{
	struct routine *routine = &routines->all.data[index];
	routine->code = (const uint8_t *)arena_copy(&routines->arena, code, routine->size);
	routine->first_place = first_place;
	routine->place_count = (uint32_t)routines->places.len - first_place;
}

uint64_t routine_line_addr(const struct routine *routine, uint32_t line)
{
	return routine->start + MIN(line - routine->first_line, routine->size - 1);
}

uint32_t routine_line_at(const struct routine *routine, uint64_t addr)
{
	const uint32_t offset = (uint32_t)(addr - routine->start);
	return offset + 1 < routine->size ? routine->first_line + offset : 0;
}

const struct routine *routines_find(const struct routines *routines, uint64_t addr)
{
	const size_t after = vec_upper_bound(&routines->all, start, addr);
	const struct routine *routine = after ? &routines->all.data[after - 1] : NULL;
	return routine && addr - routine->start < routine->size ? routine : NULL;
}

const struct routine_place *routines_find_place(const struct routines *routines, uint64_t addr)
{
	const uint32_t index = hashmap_get(&routines->place_by_addr, addr);
	return index == NO_ID ? NULL : &routines->places.data[index];
}

size_t routines_memory(const struct routines *routines)
{
	/* Each with its share of the maps. */
	return 2 * routines->all.cap * sizeof(struct routine) +
	       2 * routines->places.cap * sizeof(struct routine_place) +
	       routines->texts.arena.total_size + routines->arena.total_size;
}

void routines_destroy(struct routines *routines)
{
	if (!routines)
		return;
	vec_deinit(&routines->all);
	vec_deinit(&routines->places);
	hashmap_deinit(&routines->source_by_hash);
	hashmap_deinit(&routines->place_by_addr);
	strpool_deinit(&routines->texts);
	arena_deinit(&routines->arena);
	free(routines);
}
