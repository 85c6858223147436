#include "report/replay/mapping_sets.h"

#include "libcommon/linux/address_space.h"

enum {
	USUAL_RUN = 64,
	LONGEST_RUN = 512
};

static bool ends_a_run(const struct mapping *mapping)
{
	const uint64_t stirred = hashmap_mix(mapping->start, HASHMAP_NEXT_KEY);
	return hashmap_mix(stirred, HASHMAP_NEXT_KEY) % USUAL_RUN == 0;
}

static uint64_t hash_run(const struct mapping *mappings, size_t count)
{
	uint64_t hash = count;
	for (const struct mapping *it = mappings; it < mappings + count; it++)
		hash += hashmap_key(hashmap_key(it->start, it->end),
				    hashmap_key(it->offset, it->object));
	return hash;
}

static bool run_equals(const struct mapping_sets *sets, uint32_t run,
		       const struct mapping *mappings, size_t count)
{
	if (sets->runs.data[run].count != count)
		return false;
	const struct mapping *kept = sets->mappings.data + sets->runs.data[run].first;
	for (size_t i = 0; i < count; i++)
		if (kept[i].start != mappings[i].start || kept[i].end != mappings[i].end ||
		    kept[i].offset != mappings[i].offset || kept[i].object != mappings[i].object)
			return false;
	return true;
}

static void add_run(struct mapping_sets *sets, const struct mapping *mappings, size_t count,
		    struct budget *budget)
{
	const uint32_t fresh = (uint32_t)sets->runs.len;
	uint32_t run = hashmap_intern(&sets->run_by_hash, hash_run(mappings, count), fresh);
	if (run != fresh && !run_equals(sets, run, mappings, count))
		run = fresh;
	vec_push(&sets->run_ids, run);
	budget_charge(budget, COST_MAPPING_RUN, 1);
	if (run != fresh)
		return;
	vec_push(&sets->runs, (struct mapping_range){ sets->mappings.len, count });
	for (size_t i = 0; i < count; i++)
		vec_push(&sets->mappings, mappings[i]);
	budget_charge(budget, COST_STORED_MAPPING, count);
}

void mapping_sets_add(struct mapping_sets *sets, const struct mapping *mappings, size_t count,
		      struct budget *budget)
{
	const size_t first = sets->run_ids.len;

	for (size_t start = 0, end = 1; end <= count; end++) {
		if (end == count || end - start == LONGEST_RUN || ends_a_run(&mappings[end - 1])) {
			add_run(sets, mappings + start, end - start, budget);
			start = end;
		}
	}
	vec_push(&sets->sets, (struct mapping_range){ first, sets->run_ids.len - first });
}

static struct address_space run_at(const struct mapping_sets *sets, size_t position)
{
	const struct mapping_range run = sets->runs.data[sets->run_ids.data[position]];
	return (struct address_space){ .mappings = { sets->mappings.data + run.first, run.count,
						     0 } };
}

const struct mapping *mapping_sets_find(const struct mapping_sets *sets, uint32_t set,
					uint64_t runtime_addr)
{
	struct mapping_range left = sets->sets.data[set];
	if (!left.count)
		return NULL;
	while (left.count > 1) {
		const size_t half = left.count / 2;
		if (run_at(sets, left.first + half).mappings.data->start <= runtime_addr)
			left = (struct mapping_range){ left.first + half, left.count - half };
		else
			left.count = half;
	}
	const struct address_space run = run_at(sets, left.first);
	return address_space_find(&run, runtime_addr);
}

void mapping_sets_deinit(struct mapping_sets *sets)
{
	vec_deinit(&sets->sets);
	vec_deinit(&sets->run_ids);
	vec_deinit(&sets->runs);
	vec_deinit(&sets->mappings);
	hashmap_deinit(&sets->run_by_hash);
}
