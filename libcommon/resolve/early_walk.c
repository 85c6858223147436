#include "libcommon/resolve/early_walk.h"

#include "libcommon/base/alloc.h"

enum {
	FRAME_ROOM = 1 << 17,
	LOOKUP_ROOM = 1 << 14,
};

struct early_walker {
	struct unwinder *unwinder;
	size_t frame_count;
	size_t lookup_count;
	struct raw_frame frames[FRAME_ROOM];
	struct region_lookup lookups[LOOKUP_ROOM];
};

/* Stands between a walk and its space. */
struct lookup_log {
	const struct unwind_space *space;
	struct region_lookup *lookups;
	uint32_t count;
	bool has_failed;
};

struct early_walker *early_walker_create(void)
{
	struct early_walker *walker = xmalloc(sizeof(*walker));
	walker->unwinder = unwinder_create();
	early_walker_clear(walker);
	return walker;
}

void early_walker_destroy(struct early_walker *walker)
{
	if (walker)
		unwinder_destroy(walker->unwinder);
	free(walker);
}

void early_walker_clear(struct early_walker *walker)
{
	walker->frame_count = walker->lookup_count = 0;
}

bool early_walker_is_full(const struct early_walker *walker)
{
	return walker->frame_count + EARLY_WALK_MAX_DEPTH > FRAME_ROOM ||
	       walker->lookup_count + EARLY_WALK_MAX_LOOKUPS > LOOKUP_ROOM;
}

static bool find_and_log(void *context, uint64_t runtime_addr, struct unwind_region *ret)
{
	struct lookup_log *log = context;
	const bool is_mapped = log->space->find(log->space->context, runtime_addr, ret);
	log->has_failed |= (is_mapped && !ret->table) || log->count == EARLY_WALK_MAX_LOOKUPS;
	if (log->has_failed)
		return false;
	log->lookups[log->count++] =
		is_mapped ? (struct region_lookup){ runtime_addr, unwind_table_serial(ret->table),
						    ret->mapping, ret->kind }
			  : (struct region_lookup){ .runtime_addr = runtime_addr };
	return is_mapped;
}

bool early_walk_make(struct early_walker *walker, const struct user_state *state,
		     const struct unwind_space *space, struct early_walk *ret)
{
	if (early_walker_is_full(walker))
		return false;
	struct lookup_log log = { .space = space,
				  .lookups = walker->lookups + walker->lookup_count };
	const struct unwind_space logged = { find_and_log, &log, space->unknown_object, NULL };
	struct unwind_result result = { .frames = walker->frames + walker->frame_count,
					.max = EARLY_WALK_MAX_DEPTH };
	/* A step adds at most two frames, so with two to spare no limit has had a say. */
	if (!unwind_stack_read_only(walker->unwinder, state, &logged, &result) || log.has_failed ||
	    result.count + 2 > result.max)
		return false;
	*ret = (struct early_walk){ .stack = state->stack,
				    .frames = result.frames,
				    .lookups = log.lookups,
				    .frame_count = (uint32_t)result.count,
				    .lookup_count = log.count,
				    .end = result.end,
				    .missing_size = result.missing_size };
	walker->frame_count += result.count;
	walker->lookup_count += log.count;
	return true;
}

static bool still_holds(const struct region_lookup *lookup, const struct unwind_space *space)
{
	struct unwind_region region;
	if (!space->find(space->context, lookup->runtime_addr, &region))
		return !lookup->table_serial;
	const struct mapping *now = &region.mapping, *then = &lookup->mapping;
	return region.table && unwind_table_serial(region.table) == lookup->table_serial &&
	       region.kind == lookup->kind && now->start == then->start && now->end == then->end &&
	       now->offset == then->offset && now->object == then->object;
}

bool early_walk_take(const struct early_walk *walk, const struct user_state *state,
		     const struct unwind_space *space, struct unwind_result *result)
{
	if (state->stack != walk->stack || result->stack_pointers ||
	    result->max < EARLY_WALK_MAX_DEPTH)
		return false;
	for (uint32_t i = 0; i < walk->lookup_count; i++)
		if (!still_holds(&walk->lookups[i], space))
			return false;
	memcpy(result->frames, walk->frames, walk->frame_count * sizeof(*walk->frames));
	result->count = walk->frame_count;
	result->end = walk->end;
	result->missing_size = walk->missing_size;
	return true;
}
