/* A table's insides, shared by the files that make it up. */
#pragma once

#include "libcommon/unwind/code/analysis.h"
#include "libcommon/unwind/rule.h"

#include <pthread.h>
#include <stdatomic.h>

struct answer {
	struct rule rule;
	uint32_t row; /* of the analysis, if the rule is derived */
};

enum {
	SEARCHED_KIND_COUNT = 2 /* of CFI */
};

struct unwind_table {
	uint64_t serial;
	const struct abi *abi;
	uint64_t entry_vaddr;
	VEC(struct segment) segments;
	struct cfi_section sections[CFI_KIND_COUNT];
	struct cfi cfis[SEARCHED_KIND_COUNT];

	pthread_mutex_t lock; /* for the rest */
	struct cfi_index indexes[SEARCHED_KIND_COUNT];
	bool is_indexed[SEARCHED_KIND_COUNT];
	struct hashmap answer_by_query;
	VEC(struct answer) answers;
	struct hashmap verdicts; /* on the rarer questions */
	struct analysis analysis;
	atomic_size_t memory;
};

bool table_to_vaddr(const struct unwind_table *table, uint64_t file_offset, uint64_t *ret);
bool table_can_analyse(const struct unwind_table *table);

/* Takes the lock, and returns what table_end_question() needs. */
uint64_t table_begin_question(struct unwind_table *table);
void table_end_question(struct unwind_table *table, uint64_t decoded_before,
			struct inquiry *inquiry);

/* The caller of these holds the lock. */
bool table_find_fde(struct unwind_table *table, uint64_t elf_vaddr, struct fde *ret);
/* The start of the entry of CFI that covers the address, or 0. `owner` is the table. */
uint64_t table_function_at(void *owner, uint64_t elf_vaddr);
enum call_check table_check_call(struct unwind_table *table, uint64_t return_vaddr);
