#include "report/symbols/image_state.h"
#include "report/symbols/local.h"

#define MAX_FUNCTION_SIZE (64 * MIB)
#define MAX_PIECES_PER_READ 16384

static const void *copy_array(struct arena *arena, const void *elements, size_t size)
{
	return size ? memcpy(arena_alloc(arena, size), elements, size) : NULL;
}

static const char *intern(struct image *image, const char *text)
{
	return strpool_get(&image->strings, strpool_add(&image->strings, text));
}

struct image *image_create(struct catalog *catalog, uint32_t input, const struct object_info *info,
			   const char *kernel_release)
{
	struct image *image = xmalloc(sizeof(*image));
	*image = (struct image){ catalog, (uint32_t)catalog->images.len, input, .info = *info };
	image->info.path = intern(image, info->path);
	image->info.segments = copy_array(&image->arena, info->segments,
					  info->segment_count * sizeof(*info->segments));
	struct module_section *sections =
		arena_alloc(&image->arena, info->section_count * sizeof(*sections));
	for (size_t i = 0; i < info->section_count; i++)
		sections[i] = (struct module_section){ intern(image, info->sections[i].name),
						       info->sections[i].runtime_addr };
	image->info.sections = sections;
	const bool is_plain_name =
		kernel_release && kernel_release[0] != '.' && !strchr(kernel_release, '/');
	image->kernel_release = intern(image, is_plain_name ? kernel_release : "");
	return image;
}

void image_destroy(struct image *image)
{
	struct recorded *recorded = &image->recorded;
	symtab_deinit(&recorded->symbols);
	jit_symbols_deinit(&recorded->jit);
	vec_deinit(&recorded->code);
	intervals_deinit(&recorded->code_ranges);
	vec_deinit(&recorded->chains);
	intervals_deinit(&recorded->chain_ranges);
	vec_deinit(&recorded->pokes);
	for (size_t i = 0; i < CFI_KIND_COUNT; i++)
		buffer_deinit(&recorded->cfi[i].bytes);
	local_destroy(image->local);
	symtab_deinit(&image->all_symbols);
	hashmap_deinit(&image->families.first);
	vec_deinit(&image->families.next);
	unwind_table_destroy(image->table);
	strpool_deinit(&image->strings);
	arena_deinit(&image->arena);
	free(image);
}

const struct object_info *image_info(const struct image *image)
{
	return &image->info;
}

void image_add_symbol(struct image *image, const struct symbol *symbol)
{
	symtab_add(&image->recorded.symbols, symbol);
	image->recorded.symbols_changed = true;
	image->recorded.symbols_added++;
	image->has_all_symbols = false;
	image->families.symtab = NULL;
}

void image_add_jit_symbol(struct image *image, const struct jit_symbol *symbol)
{
	jit_symbols_add(&image->recorded.jit, symbol);
}

void image_trust_sources(struct image *image, uint64_t recorded_unix_ns)
{
	image->recorded_here_unix_ns = recorded_unix_ns;
}

size_t image_symbol_count(const struct image *image)
{
	return image->recorded.symbols_added + image->recorded.jit.symbols.len;
}

void image_add_code(struct image *image, uint64_t addr, const void *bytes, size_t size)
{
	struct recorded *recorded = &image->recorded;
	size = MIN(size, UINT64_MAX - addr);
	intervals_add(&recorded->code_ranges, addr, size, (uint32_t)recorded->code.len);
	vec_push(&recorded->code,
		 (struct code_piece){ addr, size, copy_array(&image->arena, bytes, size) });
}

void image_add_poke(struct image *image, const struct text_poke *poke)
{
	struct text_poke copy = *poke;
	copy.old_bytes = (const uint8_t *)arena_copy(&image->arena, poke->old_bytes, poke->size);
	copy.new_bytes = (const uint8_t *)arena_copy(&image->arena, poke->new_bytes, poke->size);
	vec_push(&image->recorded.pokes, copy);
	image->recorded.pokes_changed = true;
}

void image_add_lines(struct image *image, uint64_t start, uint64_t size,
		     const struct source_line *chain, size_t depth)
{
	struct recorded *recorded = &image->recorded;
	struct source_line *levels = arena_alloc(&image->arena, depth * sizeof(*levels));
	for (size_t i = 0; i < depth; i++)
		levels[i] = (struct source_line){ intern(image, chain[i].function),
						  intern(image, chain[i].file), chain[i].line };
	intervals_add(&recorded->chain_ranges, start, size, (uint32_t)recorded->chains.len);
	vec_push(&recorded->chains, (struct line_chain){ levels, depth });
}

void image_add_cfi(struct image *image, enum cfi_kind kind, struct cfi_section *section)
{
	buffer_deinit(&image->recorded.cfi[kind].bytes);
	image->recorded.cfi[kind] = *section;
	section->bytes = (struct buffer){ 0 };
	image->has_table = image->table;
}

uint64_t image_offset_to_addr(const struct image *image, uint64_t offset)
{
	uint64_t addr = offset;
	if (object_traits[image->info.kind].is_elf)
		segments_to_vaddr(image->info.segments, image->info.segment_count, offset, &addr);
	return addr;
}

const struct symtab *image_recorded_symbols(struct image *image)
{
	if (image->recorded.symbols_changed)
		symtab_freeze(&image->recorded.symbols);
	image->recorded.symbols_changed = false;
	image->recorded.sorted_symbols = image->recorded.symbols.symbols.len;
	return &image->recorded.symbols;
}

void image_mark_symbols(struct image *image)
{
	image_recorded_symbols(image);
}

const struct symbol *image_marked_symbol_at(struct image *image, uint64_t addr)
{
	struct recorded *recorded = &image->recorded;
	const VEC(struct symbol) sorted = { recorded->symbols.symbols.data,
					    recorded->sorted_symbols, 0 };
	/* They are mostly asked for in their order. */
	size_t index = recorded->last_found + 1;
	if (index >= sorted.len || sorted.data[index].start != addr)
		index = vec_upper_bound(&sorted, start, addr) - 1;
	recorded->last_found = index;
	return index < sorted.len && sorted.data[index].start == addr ? &sorted.data[index] : NULL;
}

const struct symbol *image_find_symbol(struct image *image, uint64_t addr)
{
	const struct symbol *symbol = symtab_find(image_recorded_symbols(image), addr);
	return symbol && *symbol->name ? symbol : symtab_find(local_symbols(image), addr);
}

static bool find_by_cfi(struct image *image, uint64_t addr, struct image_function *ret)
{
	struct unwind_table *table = image_unwind_table(image);
	uint64_t elf_vaddr = addr, start;
	if (!table || (!image->info.segment_count && !local_to_vaddr(image, addr, &elf_vaddr)) ||
	    !unwind_table_find_function(table, elf_vaddr, &start, &ret->size))
		return false;
	ret->start = addr - (elf_vaddr - start);
	return true;
}

bool image_has_cfi_at(struct image *image, uint64_t addr)
{
	struct image_function function;
	return find_by_cfi(image, addr, &function);
}

bool image_find_named_function(struct image *image, uint64_t addr, uint64_t time_ns,
			       struct image_function *ret)
{
	*ret = (struct image_function){ .name = "", .jit_symbol = NO_ID };
	const uint32_t id = jit_symbols_find(&image->recorded.jit, addr, time_ns);
	if (id != NO_ID) {
		const struct jit_symbol *symbol = &image->recorded.jit.symbols.data[id];
		*ret = (struct image_function){ symbol->start, symbol->size, symbol->name, id };
		return true;
	}
	const struct symbol *symbol = image_find_symbol(image, addr);
	if (!symbol || symbol->kind != SYMBOL_FUNCTION)
		symbol = symtab_find(image_recorded_symbols(image), addr);
	if (!symbol || symbol->kind != SYMBOL_FUNCTION)
		return false;
	*ret = (struct image_function){ symbol->start, symbol->size, symbol->name, NO_ID };
	return true;
}

bool image_find_function(struct image *image, uint64_t addr, uint64_t time_ns,
			 struct image_function *ret)
{
	return image_find_named_function(image, addr, time_ns, ret) ||
	       find_by_cfi(image, addr, ret);
}

const struct jit_symbol *image_jit_symbol(const struct image *image, uint32_t index)
{
	return &image->recorded.jit.symbols.data[index];
}

bool image_depends_on_time(struct image *image, uint64_t addr)
{
	return jit_symbols_depend_on_time(&image->recorded.jit, addr);
}

struct jit_tenure image_jit_tenure(struct image *image, uint64_t addr, uint64_t time_ns)
{
	return jit_symbols_tenure(&image->recorded.jit, addr, time_ns);
}

uint64_t image_narrow_jit_region(struct image *image, uint64_t addr, uint64_t time_ns,
				 struct unwind_region *region)
{
	struct jit_tables *tables = &image->catalog->jit_tables;
	const uint64_t work_before = tables->work;
	if (image->recorded.jit.may_have_cfi)
		jit_tables_narrow(tables, &image->recorded.jit, image->info.arch, addr, time_ns,
				  region);
	return tables->work - work_before;
}

const struct symtab *image_symbols(struct image *image)
{
	const struct symtab *recorded = image_recorded_symbols(image);
	if (!image->local || !local_symbols(image)->symbols.len)
		return recorded;
	struct symtab *all = &image->all_symbols;
	if (image->has_all_symbols)
		return all;
	/* The names stay with the two tables. */
	all->symbols.len = 0;
	vec_for_each(symbol, &recorded->symbols)
		vec_push(&all->symbols, *symbol);
	vec_for_each(symbol, &local_symbols(image)->symbols) {
		const struct symbol *known = symtab_find(recorded, symbol->start);
		if (!known || !*known->name)
			vec_push(&all->symbols, *symbol);
	}
	symtab_freeze(all);
	image->has_all_symbols = true;
	return all;
}

static uint64_t family_key(const char *name)
{
	return hashmap_hash_bytes(name, symtab_cold_parent_length(name) ?: strlen(name), 0);
}

static void index_families(struct families *families, const struct symtab *symtab)
{
	families->symtab = symtab;
	hashmap_deinit(&families->first);
	hashmap_reserve(&families->first, symtab->symbols.len);
	vec_resize(&families->next, symtab->symbols.len);
	for (uint32_t i = (uint32_t)symtab->symbols.len; i--;) {
		if (symtab->symbols.data[i].kind != SYMBOL_FUNCTION)
			continue;
		const uint64_t key = family_key(symtab->symbols.data[i].name);
		families->next.data[i] = hashmap_get(&families->first, key);
		hashmap_put(&families->first, key, i);
	}
}

const struct symbol *image_next_relative(struct image *image, const char *name,
					 const struct symbol *previous)
{
	struct families *families = &image->families;
	const struct symtab *symtab = image_symbols(image);
	if (families->symtab != symtab)
		index_families(families, symtab);
	const uint32_t index = previous ? families->next.data[previous - symtab->symbols.data]
					: hashmap_get(&families->first, family_key(name));
	return index == NO_ID ? NULL : &symtab->symbols.data[index];
}

static bool read_for_unwinder(void *context, uint64_t elf_vaddr, uint8_t *out, size_t size)
{
	struct image *image = context;
	AUTO_FREE uint8_t *present = xmalloc(size);
	if (image->info.segment_count && image_read_recorded(image, elf_vaddr, size, out, present))
		return true;
	struct binary *file = local_code_file(image);
	return file && binary_read(file, elf_vaddr, out, size);
}

struct unwind_table *image_unwind_table(struct image *image)
{
	if (image->has_table || object_kind_is_kernel(image->info.kind))
		return image->table;
	image->has_table = true;
	struct object_info info = image->info;
	struct cfi_section *sections = image->recorded.cfi;
	local_improve_cfi(image, &info, sections);
	/* A binary that was read has a table even without CFI: it may have frame pointers. */
	if (!info.segment_count)
		return NULL;
	image->table = unwind_table_create(&info, sections);
	unwind_table_set_code(image->table, (struct code_reader){ read_for_unwinder, image });
	return image->table;
}

size_t image_find_lines(struct image *image, uint64_t addr, const struct source_line **ret_chain)
{
	const uint32_t id = intervals_highest(&image->recorded.chain_ranges, addr);
	if (id == NO_ID)
		return local_find_lines(image, addr, ret_chain);
	*ret_chain = image->recorded.chains.data[id].levels;
	return image->recorded.chains.data[id].depth;
}

bool image_read_recorded(struct image *image, uint64_t addr, size_t size, uint8_t *bytes,
			 uint8_t *present)
{
	AUTO_VEC u32_vec ids = { 0 };
	memset(present, 0, size);
	if (size > UINT64_MAX - addr)
		return false;
	intervals_find(&image->recorded.code_ranges, addr, size, MAX_PIECES_PER_READ, &ids);
	vec_sort(&ids, vec_compare_u32);
	/* Where pieces overlap, the first one captured is written last. */
	while (ids.len) {
		const struct code_piece *piece = &image->recorded.code.data[ids.data[--ids.len]];
		const uint64_t start = MAX(addr, piece->addr);
		const size_t len = MIN(addr + size, piece->addr + piece->size) - start;
		memcpy(bytes + (start - addr), piece->bytes + (start - piece->addr), len);
		memset(present + (start - addr), 1, len);
	}
	return !memchr(present, 0, size);
}

enum code_origin image_read_code(struct image *image, const struct image_function *function,
				 struct buffer *out)
{
	const size_t size = function->size;
	if (!size || size > MAX_FUNCTION_SIZE)
		return CODE_MISSING;
	if (function->jit_symbol < image->recorded.jit.symbols.len) {
		const struct jit_symbol *symbol =
			&image->recorded.jit.symbols.data[function->jit_symbol];
		if (symbol->code) {
			buffer_put(out, symbol->code, symbol->size);
			return CODE_RECORDED;
		}
	}
	AUTO_FREE uint8_t *flags = xmalloc(size);
	uint8_t *bytes = buffer_extend(out, size);
	if (image_read_recorded(image, function->start, size, bytes, flags))
		return CODE_RECORDED;
	if (local_read_code(image, function->start, size, bytes, flags))
		return CODE_FROM_FILE;
	out->len -= size;
	return CODE_MISSING;
}

struct numbered_poke {
	struct text_poke poke;
	size_t number;
};

static int compare_pokes(const void *left, const void *right)
{
	const struct numbered_poke *a = left, *b = right;
	return COMPARE(a->poke.time_ns, b->poke.time_ns) ?: COMPARE(a->number, b->number);
}

const struct text_poke *image_pokes(struct image *image, size_t *ret_count)
{
	struct recorded *recorded = &image->recorded;
	if (recorded->pokes_changed) {
		AUTO_VEC VEC(struct numbered_poke) sorted = { 0 };
		vec_for_each(poke, &recorded->pokes)
			vec_push(&sorted, (struct numbered_poke){ *poke, sorted.len });
		vec_sort(&sorted, compare_pokes);
		for (size_t i = 0; i < sorted.len; i++)
			recorded->pokes.data[i] = sorted.data[i].poke;
		recorded->pokes_changed = false;
	}
	*ret_count = recorded->pokes.len;
	return recorded->pokes.data;
}
