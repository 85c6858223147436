#include "libcommon/base/hashmap.h"
#include "libcommon/unwind/rule.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
	/* The dynamic linker's _start, which has no CFI, is shorter than this. */
	MAX_ENTRY_CODE = 0x60,
	/* The cache starts afresh at this size, so that a long recording's memory stays flat. */
	MAX_CACHED_RULES = 1 << 18,
};

/* In the order in which they are searched. */
static const enum cfi_kind searched_kinds[] = { CFI_EH_FRAME, CFI_DEBUG_FRAME };

struct unwind_table {
	uint64_t serial;
	const struct abi *abi;
	uint64_t entry_vaddr;
	VEC(struct segment) segments;
	struct cfi_section sections[CFI_KIND_COUNT];
	struct cfi cfis[ARRAY_SIZE(searched_kinds)];

	pthread_mutex_t lock; /* for the rest */
	struct cfi_index indexes[ARRAY_SIZE(searched_kinds)];
	bool is_indexed[ARRAY_SIZE(searched_kinds)];
	struct hashmap rule_by_offset;
	VEC(struct rule) rules;
	atomic_size_t memory;
};

static void update_memory(struct unwind_table *table)
{
	size_t size = sizeof(*table) + table->rules.cap * sizeof(struct rule) +
		      table->rule_by_offset.cap * sizeof(struct hashmap_slot);
	for (size_t i = 0; i < CFI_KIND_COUNT; i++)
		size += table->sections[i].bytes.len;
	for (size_t i = 0; i < ARRAY_SIZE(table->indexes); i++)
		size += table->indexes[i].places.cap * sizeof(struct fde_place);
	atomic_store_explicit(&table->memory, size, memory_order_relaxed);
}

struct unwind_table *unwind_table_create(const struct object_info *info,
					 struct cfi_section sections[CFI_KIND_COUNT])
{
	/* Walkers' caches outlive tables, and a new table may get an old one's address. */
	static atomic_uint_fast64_t last_serial;
	struct unwind_table *table = xcalloc(1, sizeof(*table));
	table->serial = atomic_fetch_add(&last_serial, 1) + 1;
	table->abi = abi_find(info->arch);
	table->entry_vaddr = info->entry_vaddr;
	for (size_t i = 0; i < info->segment_count; i++)
		vec_push(&table->segments, info->segments[i]);
	for (size_t i = 0; i < CFI_KIND_COUNT; i++) {
		table->sections[i] = sections[i];
		sections[i].bytes = (struct buffer){ 0 };
	}
	for (size_t i = 0; i < ARRAY_SIZE(searched_kinds); i++)
		table->cfis[i] = (struct cfi){ &table->sections[searched_kinds[i]],
					       searched_kinds[i] == CFI_EH_FRAME,
					       table->abi ? table->abi->word_size : 8 };
	pthread_mutex_init(&table->lock, NULL);
	update_memory(table);
	return table;
}

struct unwind_table *unwind_table_load(struct binary *binary)
{
	struct object_info info = { 0 };
	binary_describe(binary, &info);
	struct cfi_section sections[CFI_KIND_COUNT];
	for (enum cfi_kind kind = 0; kind < CFI_KIND_COUNT; kind++)
		error_discard(binary_read_cfi(binary, kind, &sections[kind]));
	return unwind_table_create(&info, sections);
}

void unwind_table_destroy(struct unwind_table *table)
{
	if (!table)
		return;
	for (size_t i = 0; i < CFI_KIND_COUNT; i++)
		buffer_deinit(&table->sections[i].bytes);
	for (size_t i = 0; i < ARRAY_SIZE(table->indexes); i++)
		cfi_index_deinit(&table->indexes[i]);
	vec_deinit(&table->segments);
	vec_deinit(&table->rules);
	hashmap_deinit(&table->rule_by_offset);
	pthread_mutex_destroy(&table->lock);
	free(table);
}

/* The caller holds the lock. */
static bool find_fde(struct unwind_table *table, uint64_t elf_vaddr, struct fde *ret)
{
	for (size_t i = 0; i < ARRAY_SIZE(searched_kinds); i++) {
		const struct cfi *cfi = &table->cfis[i];
		if (!table->is_indexed[i]) {
			cfi_index_init(&table->indexes[i], cfi,
				       cfi->is_eh_frame ? &table->sections[CFI_EH_FRAME_HDR]
							: NULL);
			table->is_indexed[i] = true;
			update_memory(table);
		}
		if (cfi_find(cfi, &table->indexes[i], elf_vaddr, ret))
			return true;
	}
	return false;
}

static bool find_fde_unlocked(struct unwind_table *table, uint64_t elf_vaddr, struct fde *ret)
{
	pthread_mutex_lock(&table->lock);
	const bool found = find_fde(table, elf_vaddr, ret);
	pthread_mutex_unlock(&table->lock);
	return found;
}

bool unwind_table_find_function(struct unwind_table *table, uint64_t elf_vaddr, uint64_t *ret_start,
				uint64_t *ret_size)
{
	struct fde fde;
	if (!find_fde_unlocked(table, elf_vaddr, &fde))
		return false;
	*ret_start = fde.start;
	*ret_size = fde.size;
	return true;
}

static struct rule compute_rule(struct unwind_table *table, uint64_t file_offset)
{
	struct rule rule = { .kind = RULE_NONE };
	uint64_t elf_vaddr;
	struct fde fde;
	if (!table->abi ||
	    !segments_to_vaddr(table->segments.data, table->segments.len, file_offset, &elf_vaddr))
		return rule;
	if (find_fde(table, elf_vaddr, &fde))
		return rule_from_fde(table->abi, &fde, elf_vaddr);
	if (find_fde(table, elf_vaddr + 1, &fde)) {
		/* Not every signal trampoline's CFI covers the byte before it, as it should. */
		if (fde.cie.is_signal_frame)
			return rule_from_fde(table->abi, &fde, elf_vaddr + 1);
		rule.flags |= RULE_BEFORE_FUNCTION;
	}
	if (table->entry_vaddr && elf_vaddr - table->entry_vaddr < MAX_ENTRY_CODE &&
	    !find_fde(table, table->entry_vaddr, &fde))
		rule.flags |= RULE_STARTS_THREAD;
	return rule;
}

struct rule unwind_table_rule(struct unwind_table *table, uint64_t file_offset)
{
	pthread_mutex_lock(&table->lock);
	if (table->rules.len == MAX_CACHED_RULES) {
		table->rules.len = 0;
		hashmap_clear(&table->rule_by_offset);
	}
	const uint32_t id =
		hashmap_intern(&table->rule_by_offset, file_offset, (uint32_t)table->rules.len);
	if (id == table->rules.len) {
		vec_push(&table->rules, compute_rule(table, file_offset));
		update_memory(table);
	}
	const struct rule rule = table->rules.data[id];
	pthread_mutex_unlock(&table->lock);
	return rule;
}

bool unwind_table_row(struct unwind_table *table, uint64_t file_offset, struct row *ret)
{
	uint64_t elf_vaddr;
	struct fde fde;
	if (!segments_to_vaddr(table->segments.data, table->segments.len, file_offset, &elf_vaddr))
		return false;
	return (find_fde_unlocked(table, elf_vaddr, &fde) ||
		(find_fde_unlocked(table, ++elf_vaddr, &fde) && fde.cie.is_signal_frame)) &&
	       row_compute(&fde, elf_vaddr, ret);
}

uint64_t unwind_table_serial(const struct unwind_table *table)
{
	return table->serial;
}

const struct abi *unwind_table_abi(const struct unwind_table *table)
{
	return table->abi;
}

const struct cfi_section *unwind_table_section(const struct unwind_table *table, enum cfi_kind kind)
{
	return &table->sections[kind];
}

size_t unwind_table_memory(const struct unwind_table *table)
{
	return atomic_load_explicit(&table->memory, memory_order_relaxed);
}
