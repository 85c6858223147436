#include "libcommon/jit/jit_tables.h"

#include "libcommon/jit/cpython.h"

#define MAX_CFI_PER_GENERATION (16 * MIB)

enum {
	/* More than one walk can ask for, with the steps that it tries and takes back. */
	TABLES_PER_GENERATION = 4 * STACK_MAX_DEPTH,
	/* Where each table has its function. Any aligned address but 0 would do. */
	CODE_VADDR = 0x10000,
	WORK_PER_TABLE = 256,
};

static void start_generation(struct jit_tables *tables)
{
	vec_for_each(table, &tables->previous)
		unwind_table_destroy(*table);
	tables->previous.len = 0;
	vec_for_each(table, &tables->current)
		vec_push(&tables->previous, *table);
	tables->current.len = tables->current_cfi_size = 0;
	hashmap_clear(&tables->current_by_symbol);
}

static struct unwind_table *make_table(struct jit_tables *tables, enum arch arch,
				       const struct jit_symbol *symbol)
{
	struct cfi_section sections[CFI_KIND_COUNT] = { 0 };
	if (!cpython_write_cfi(arch, symbol, CODE_VADDR, &sections[CFI_DEBUG_FRAME].bytes)) {
		if (!symbol->cfi_size ||
		    tables->current_cfi_size + symbol->cfi_size > MAX_CFI_PER_GENERATION)
			return NULL;
		tables->current_cfi_size += symbol->cfi_size;
		sections[CFI_EH_FRAME].elf_vaddr = CODE_VADDR + ((symbol->size + 7) & ~UINT64_C(7));
		buffer_put(&sections[CFI_EH_FRAME].bytes, symbol->cfi, symbol->cfi_size);
	}
	tables->work += WORK_PER_TABLE + symbol->cfi_size;
	const struct segment segment = { symbol->start, CODE_VADDR, symbol->size, true };
	const struct object_info info = { OBJECT_JIT, arch, .segments = &segment,
					  .segment_count = 1 };
	return unwind_table_create(&info, sections);
}

static struct unwind_table *table_of(struct jit_tables *tables, const struct jit_symbols *symbols,
				     enum arch arch, uint32_t id)
{
	const uint64_t key = hashmap_pair(symbols->serial, id);
	const uint32_t index = hashmap_get(&tables->current_by_symbol, key);
	if (index != NO_ID)
		return tables->current.data[index];
	if (tables->current.len == TABLES_PER_GENERATION)
		start_generation(tables);
	struct unwind_table *table = make_table(tables, arch, &symbols->symbols.data[id]);
	hashmap_put(&tables->current_by_symbol, key, (uint32_t)tables->current.len);
	vec_push(&tables->current, table);
	return table;
}

bool jit_tables_narrow(struct jit_tables *tables, struct jit_symbols *symbols, enum arch arch,
		       uint64_t runtime_addr, uint64_t time_ns, struct unwind_region *region)
{
	const uint32_t id = jit_symbols_find(symbols, runtime_addr, time_ns);
	tables->work += symbols->found.len;
	struct mapping *mapping = &region->mapping;
	uint64_t start = runtime_addr, end = runtime_addr + 1;
	if (id != NO_ID) {
		const struct jit_symbol *symbol = &symbols->symbols.data[id];
		start = MAX(mapping->start, symbol->start);
		end = MIN(mapping->end, symbol->start + MIN(symbol->size, ~symbol->start));
		if (jit_symbol_may_have_cfi(symbol))
			region->table = table_of(tables, symbols, arch, id);
	}
	*mapping = (struct mapping){ start, end, mapping->offset + (start - mapping->start),
				     mapping->object };
	return id != NO_ID;
}

void jit_tables_deinit(struct jit_tables *tables)
{
	vec_for_each(table, &tables->previous)
		unwind_table_destroy(*table);
	vec_for_each(table, &tables->current)
		unwind_table_destroy(*table);
	vec_deinit(&tables->previous);
	vec_deinit(&tables->current);
	hashmap_deinit(&tables->current_by_symbol);
}
