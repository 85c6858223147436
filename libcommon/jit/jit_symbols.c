#include "libcommon/jit/jit_symbols.h"

#include "libcommon/jit/cpython.h"

#include <stdatomic.h>

/* An address that more symbols than this have held stays unnamed. */
#define MAX_TENANTS 4096

bool jit_symbol_may_have_cfi(const struct jit_symbol *symbol)
{
	return symbol->cfi_size || cpython_is_trampoline_name(symbol->name);
}

void jit_symbols_add(struct jit_symbols *jit, const struct jit_symbol *symbol)
{
	static atomic_uint last_serial;
	if (!jit->symbols.len)
		jit->serial = atomic_fetch_add(&last_serial, 1);
	struct jit_symbol copy = *symbol;
	copy.name = arena_copy(&jit->arena, symbol->name, symbol->name ? strlen(symbol->name) : 0);
	if (symbol->code)
		copy.code = (const uint8_t *)arena_copy(&jit->arena, symbol->code, symbol->size);
	if (symbol->cfi_size)
		copy.cfi = (const uint8_t *)arena_copy(&jit->arena, symbol->cfi, symbol->cfi_size);
	jit->may_have_cfi |= jit_symbol_may_have_cfi(&copy);
	vec_push(&jit->symbols, copy);
}

static void index_new_symbols(struct jit_symbols *jit)
{
	const uint32_t count = (uint32_t)jit->symbols.len;
	const bool merges = count - jit->in_ranges > jit->in_ranges / 16;
	for (uint32_t id = merges ? jit->in_ranges : jit->in_either; id < count; id++)
		intervals_add(merges ? &jit->ranges : &jit->young_ranges,
			      jit->symbols.data[id].start, jit->symbols.data[id].size, id);
	jit->in_either = count;
	if (merges) {
		jit->in_ranges = count;
		intervals_deinit(&jit->young_ranges);
	}
}

/* Fills jit->found with all that ever held the address. */
static void find_tenants(struct jit_symbols *jit, uint64_t addr)
{
	if (jit->in_either < jit->symbols.len)
		index_new_symbols(jit);
	if (!intervals_find(&jit->ranges, addr, 1, MAX_TENANTS, &jit->found))
		return;
	if (!intervals_find(&jit->young_ranges, addr, 1, MAX_TENANTS - jit->found.len,
			    &jit->found_young))
		jit->found.len = 0;
	vec_for_each(id, &jit->found_young)
		vec_push(&jit->found, *id);
}

/* The last to have come by then; failing that, the first whose time is too rough to rule it out. */
static bool is_better(const struct jit_symbols *jit, uint32_t id, uint32_t best, uint64_t time_ns)
{
	const struct jit_symbol *symbol = &jit->symbols.data[id];
	const bool has_come = symbol->since_ns <= time_ns;
	if (!has_come && !symbol->time_is_rough)
		return false;
	if (best == NO_ID)
		return true;
	const uint64_t best_ns = jit->symbols.data[best].since_ns;
	if (symbol->since_ns == best_ns)
		return id > best;
	if (best_ns > time_ns)
		return symbol->since_ns < best_ns;
	return has_come && symbol->since_ns > best_ns;
}

static uint32_t best_tenant(const struct jit_symbols *jit, uint64_t time_ns, bool takes_rough)
{
	uint32_t best = NO_ID;
	vec_for_each(id, &jit->found)
		if ((takes_rough || !jit->symbols.data[*id].time_is_rough) &&
		    is_better(jit, *id, best, time_ns))
			best = *id;
	return best;
}

/* Whether a jitdump has caught up with this line of a map, and so knows the address better. */
static bool is_superseded(const struct jit_symbols *jit, const struct jit_symbol *line)
{
	vec_for_each(id, &jit->found) {
		const struct jit_symbol *other = &jit->symbols.data[*id];
		if (!other->time_is_rough && other->since_ns >= line->since_ns &&
		    other->start == line->start && other->size == line->size &&
		    strcmp(other->name, line->name) == 0)
			return true;
	}
	return false;
}

uint32_t jit_symbols_find(struct jit_symbols *jit, uint64_t addr, uint64_t time_ns)
{
	find_tenants(jit, addr);
	const uint32_t best = best_tenant(jit, time_ns, true);
	if (best == NO_ID || !jit->symbols.data[best].time_is_rough ||
	    !is_superseded(jit, &jit->symbols.data[best]))
		return best;
	const uint32_t exact = best_tenant(jit, time_ns, false);
	return exact == NO_ID ? best : exact;
}

bool jit_symbols_depend_on_time(struct jit_symbols *jit, uint64_t addr)
{
	return jit_symbols_find(jit, addr, 0) != jit_symbols_find(jit, addr, UINT64_MAX);
}

struct jit_tenure jit_symbols_tenure(struct jit_symbols *jit, uint64_t addr, uint64_t time_ns)
{
	find_tenants(jit, addr);
	struct jit_tenure tenure = { UINT64_MAX, jit->found.len };
	vec_for_each(id, &jit->found)
		if (jit->symbols.data[*id].since_ns > time_ns)
			tenure.until_ns = MIN(tenure.until_ns, jit->symbols.data[*id].since_ns);
	return tenure;
}

void jit_symbols_deinit(struct jit_symbols *jit)
{
	vec_deinit(&jit->symbols);
	vec_deinit(&jit->found);
	vec_deinit(&jit->found_young);
	intervals_deinit(&jit->ranges);
	intervals_deinit(&jit->young_ranges);
	arena_deinit(&jit->arena);
}
