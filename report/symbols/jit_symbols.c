#include "report/symbols/jit_symbols.h"

/* An address that more symbols than this have held stays unnamed. */
#define MAX_TENANTS 4096

void jit_symbols_add(struct jit_symbols *jit, const struct jit_symbol *symbol)
{
	struct jit_symbol copy = *symbol;
	copy.name = arena_copy(&jit->arena, symbol->name, symbol->name ? strlen(symbol->name) : 0);
	if (symbol->code)
		copy.code = (const uint8_t *)arena_copy(&jit->arena, symbol->code, symbol->size);
	intervals_add(&jit->ranges, copy.start, copy.size, (uint32_t)jit->symbols.len);
	vec_push(&jit->symbols, copy);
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

uint32_t jit_symbols_find(struct jit_symbols *jit, uint64_t addr, uint64_t time_ns)
{
	uint32_t best = NO_ID;
	intervals_find(&jit->ranges, addr, 1, MAX_TENANTS, &jit->found);
	vec_for_each(id, &jit->found)
		if (is_better(jit, *id, best, time_ns))
			best = *id;
	return best;
}

bool jit_symbols_depend_on_time(struct jit_symbols *jit, uint64_t addr)
{
	return jit_symbols_find(jit, addr, 0) != jit_symbols_find(jit, addr, UINT64_MAX);
}

struct jit_tenure jit_symbols_tenure(struct jit_symbols *jit, uint64_t addr, uint64_t time_ns)
{
	intervals_find(&jit->ranges, addr, 1, MAX_TENANTS, &jit->found);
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
	intervals_deinit(&jit->ranges);
	arena_deinit(&jit->arena);
}
