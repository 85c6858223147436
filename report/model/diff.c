#include "report/model/diff_noise.h"

#include "libcommon/base/facts.h"
#include "libcommon/base/text.h"

#include <math.h>

/* For each object: whether it is a binary that the other profile has too, by name. */
static bool *find_shared_objects(const struct profile *profile, const struct profile *other)
{
	CLEANUP(strpool_deinit) struct strpool names = { 0 };
	vec_for_each(object, &other->objects)
		strpool_add(&names, profile_text(other, object->name));
	bool *shared = xcalloc(profile->objects.len + 1, sizeof(bool));
	for (size_t i = 0; i < profile->objects.len; i++) {
		const struct profile_object *object = &profile->objects.data[i];
		shared[i] = !object_kind_is_kernel(object->kind) &&
			    strpool_find(&names, profile_text(profile, object->name)) != NO_ID;
	}
	return shared;
}

/*
 * A function is the same one in a module or built in, and in a binary that was renamed, so its
 * binary is part of its name only where both sides have that binary.
 */
static void put_name(struct buffer *out, const struct diff *diff, enum diff_side side,
		     const struct table_row *row, const bool *shared)
{
	const struct table *table = diff->tables[side];
	const struct profile *profile = table->selection->profile;
	const uint32_t function = table_row_function(table, row);
	for (size_t i = 0; i < table->keys.len; i++) {
		const struct sort_key *key = table->keys.keys[i];
		if (strcmp(key->name, "sym") == 0)
			buffer_put_text(out, strpool_get(&diff->match.names,
							 diff->match.name_of[side][function]));
		else if (function == NO_ID || strcmp(key->name, "dso") != 0 ||
			 shared[profile->functions.data[function].object])
			sort_key_put(out, key, profile, row->place);
		buffer_put_u8(out, '\n');
	}
}

typedef VEC(struct self_costs) self_costs_vec;

static void add_side(struct diff *diff, enum diff_side side, struct strpool *names,
		     self_costs_vec *selves)
{
	const struct table *table = diff->tables[side];
	AUTO_FREE bool *shared = find_shared_objects(table->selection->profile,
						     diff->tables[!side]->selection->profile);
	AUTO_BUFFER struct buffer name = { 0 };
	vec_reserve(selves, table->rows.len);
	vec_reserve(&diff->rows, table->rows.len);
	vec_for_each(from, &table->rows) {
		name.len = 0;
		buffer_put_u8(&name, '\n');
		put_name(&name, diff, side, from, shared);
		const size_t index = strpool_add(names, buffer_text(&name)) - 1;
		if (index == diff->rows.len) {
			vec_resize(&diff->rows, index + 1);
			vec_resize(selves, index + 1);
		}
		struct diff_row *row = &diff->rows.data[index];
		struct cost *self = &selves->data[index].sides[side];
		cost_add(self, from->self);
		if (!row->rows[side] || table_row_cost(from, diff->kind).weight >
						table_row_cost(row->rows[side], diff->kind).weight)
			row->rows[side] = from;
		/* A function calls its own parts, so their totals do not add up. */
		row->cost[side] =
			diff->kind == COST_TOTAL && row->rows[side]->total.weight > self->weight
				? row->rows[side]->total
				: *self;
		row->percent[side] = selection_percent(table->selection, row->cost[side]);
	}
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct diff *diff = context;
	const struct diff_row *a = left, *b = right;
	const enum diff_side side = diff_row_side(a);
	int order = COMPARE(b->significant, a->significant) ?: COMPARE(fabs(b->change), fabs(a->change)) ?: COMPARE(b->change, a->change) ?: COMPARE(diff_row_side(b), side);
	const struct table *table = diff->tables[side];
	return order
		       ?: sort_keys_compare(&table->keys, table->selection->profile,
					    a->rows[side]->place, b->rows[side]->place);
}

static bool describes_machine(const char *key)
{
	static const char *const keys[] = { FACT_HOST,
					    FACT_ARCH,
					    FACT_KERNEL,
					    FACT_KERNEL_VERSION,
					    FACT_KERNEL_BUILD_ID,
					    FACT_OS,
					    FACT_CPU_MODEL,
					    FACT_CPUS,
					    FACT_MEMORY,
					    FACT_TARGET,
					    FACT_CALL_GRAPH };
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (strcmp(key, keys[i]) == 0)
			return true;
	return text_starts_with(key, FACT_MITIGATION_PREFIX);
}

/* Modules have no value of their own: each is a fact that is there or not. */
static void add_fact(struct diff *diff, struct strpool *names, enum diff_side side, const char *key,
		     const char *value)
{
	AUTO_FREE char *name = xasprintf("%s=%s", key, strcmp(key, "module") == 0 ? value : "");
	const size_t index = strpool_add(names, name) - 1;
	if (index == diff->facts.len)
		vec_push(&diff->facts, (struct diff_fact){ .key = key });
	diff->facts.data[index].values[side] = value;
}

static void add_facts(struct diff *diff)
{
	CLEANUP(strpool_deinit) struct strpool names = { 0 };
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		const struct profile *profile = diff->tables[side]->selection->profile;
		if (!profile->inputs.len)
			continue;
		vec_for_each(fact, &profile->inputs.data[0].facts)
			if (describes_machine(profile_text(profile, fact->key)))
				add_fact(diff, &names, side, profile_text(profile, fact->key),
					 profile_text(profile, fact->value));
	}
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		const struct profile *profile = diff->tables[side]->selection->profile;
		vec_for_each(object, &profile->objects)
			if (object->kind == OBJECT_MODULE && object->input == 0)
				add_fact(diff, &names, side, "module",
					 profile_text(profile, object->name));
	}
	size_t kept = 0;
	vec_for_each(fact, &diff->facts)
		if (!fact->values[DIFF_BASE] || !fact->values[DIFF_NEW] ||
		    strcmp(fact->values[DIFF_BASE], fact->values[DIFF_NEW]) != 0)
			diff->facts.data[kept++] = *fact;
	diff->facts.len = kept;
}

void diff_init(struct diff *diff, struct selection *base, struct selection *new,
	       const struct sort_keys *keys, enum cost_kind kind)
{
	*diff = (struct diff){ .kind = kind };
	diff_match_init(&diff->match, base, new);
	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		diff->tables[side] = table_create_without(
			side == DIFF_BASE ? base : new, keys, kind == COST_TOTAL,
			sort_keys_have(keys, "sym") ? diff->match.is_dissolved[side] : NULL);
	CLEANUP(strpool_deinit) struct strpool names = { 0 };
	AUTO_VEC self_costs_vec selves = { 0 };
	add_side(diff, DIFF_BASE, &names, &selves);
	add_side(diff, DIFF_NEW, &names, &selves);
	diff_judge_rows(diff, selves.data);
	size_t kept = 0;
	vec_for_each(row, &diff->rows)
		if (row->cost[DIFF_BASE].samples || row->cost[DIFF_NEW].samples)
			diff->rows.data[kept++] = *row;
	diff->rows.len = kept;
	if (kept)
		qsort_r(diff->rows.data, kept, sizeof(*diff->rows.data), compare_rows, diff);
	add_facts(diff);
}

void diff_deinit(struct diff *diff)
{
	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		table_destroy(diff->tables[side]);
	diff_match_deinit(&diff->match);
	vec_deinit(&diff->rows);
	vec_deinit(&diff->facts);
}
