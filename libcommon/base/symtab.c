#include "libcommon/base/symtab.h"

#include "libcommon/base/folding.h"
#include "libcommon/base/radix.h"
#include "libcommon/base/text.h"

void symtab_add(struct symtab *symtab, const struct symbol *symbol)
{
	struct symbol copy = *symbol;
	copy.size = MIN(copy.size, UINT64_MAX - copy.start);
	copy.name = arena_copy(&symtab->names, symbol->name, strlen(symbol->name));
	vec_push(&symtab->symbols, copy);
}

/* By address, and among aliases the one to keep first: the name that a caller would have typed. */
static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;
	if (a->start != b->start)
		return COMPARE(a->start, b->start);
	int order = COMPARE(!*a->name, !*b->name);
	order = order ?: COMPARE(a->kind, b->kind);
	order = order ?: COMPARE(a->unsized, b->unsized);
	/* Linux names each array of retpolines, and its first member is the thunk for rax. */
	order = order
			?: COMPARE(text_ends_with(a->name, "_thunk_array"),
				   text_ends_with(b->name, "_thunk_array"));
	order = order ?: COMPARE(b->binding, a->binding);
	order = order ?: COMPARE(strspn(a->name, "_"), strspn(b->name, "_"));
	order = order ?: COMPARE(strlen(b->name), strlen(a->name));
	order = order ?: strcmp(a->name, b->name);
	return order ?: COMPARE(b->size, a->size);
}

/* The innermost symbol that covers addr, from `index` outwards. */
static uint32_t covering(const struct symtab *symtab, uint32_t index, uint64_t addr)
{
	/* Real code nests two or three deep. The bound keeps a hostile table from being slow. */
	for (int depth = 0; index != NO_ID && depth < 32; depth++) {
		if (addr - symtab->symbols.data[index].start < symtab->symbols.data[index].size)
			return index;
		index = symtab->enclosing.data[index];
	}
	return NO_ID;
}

static struct symbol choose(struct symtab *symtab, struct symbol *aliases, size_t count)
{
	struct symbol best = aliases[0];
	bool differ = false;
	for (size_t i = 1; i < count; i++) {
		differ = differ || strcmp(aliases[i].name, aliases[0].name) != 0;
		if (compare_symbols(&aliases[i], &best) < 0)
			best = aliases[i];
	}
	if (differ && symtab->may_be_folded) {
		qsort(aliases, count, sizeof(*aliases), compare_symbols);
		best.name = folding_name(&best, aliases, count, &symtab->names);
	}
	return best;
}

void symtab_freeze(struct symtab *symtab)
{
	vec_radix_sort(&symtab->symbols);
	struct symbol *symbols = symtab->symbols.data;
	const size_t count = symtab->symbols.len;
	vec_resize(&symtab->enclosing, count);
	uint32_t kept = 0;
	for (size_t i = 0; i < count;) {
		struct symbol *aliases = &symbols[i];
		for (i++; i < count && symbols[i].start == aliases->start;)
			i++;
		struct symbol best = choose(symtab, aliases, (size_t)(symbols + i - aliases));
		if (best.unsized && i < count)
			best.size = MIN(best.size, symbols[i].start - best.start);
		const uint32_t outer = covering(symtab, kept ? kept - 1 : NO_ID, best.start);
		const bool is_label = best.unsized && outer != NO_ID && *symbols[outer].name;
		if (!best.size || is_label)
			continue;
		symtab->enclosing.data[kept] = outer;
		symbols[kept++] = best;
	}
	symtab->symbols.len = symtab->enclosing.len = kept;
}

const struct symbol *symtab_find(const struct symtab *symtab, uint64_t addr)
{
	/* Most of what a scan of code takes for an address lies outside the table. */
	size_t after = symtab->symbols.len;
	if (!after || addr < symtab->symbols.data[0].start)
		return NULL;
	if (addr < symtab->symbols.data[after - 1].start)
		after = vec_upper_bound(&symtab->symbols, start, addr);
	const uint32_t index = covering(symtab, (uint32_t)after - 1, addr);
	return index == NO_ID ? NULL : &symtab->symbols.data[index];
}

void symtab_deinit(struct symtab *symtab)
{
	vec_deinit(&symtab->symbols);
	vec_deinit(&symtab->enclosing);
	arena_deinit(&symtab->names);
}

size_t symtab_cold_parent_length(const char *name)
{
	for (const char *at = name; (at = strstr(at, ".cold")); at++) {
		const char *rest = at + strlen(".cold");
		if (!*rest || (*rest == '.' && !rest[1 + strspn(rest + 1, "0123456789")]))
			return (size_t)(at - name);
	}
	return 0;
}
