/* The types of one input's kernel and modules, and what lies at an offset in one. They may be
 * hostile. */
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/base/kernel_types.h"
#include "libcommon/base/strpool.h"

/* All zeros is an empty one. Lookups mark what they use, which is all that packing must keep. */
struct type_table {
	VEC(struct known_type {
		struct kernel_type type;
		bool is_used;
		bool *member_is_used;
	}) types;
	VEC(struct typed_symbol {
		uint32_t image;
		const char *name;
		type_ref type;
		bool is_used;
	}) symbols;
	struct hashmap type_by_number;
	struct hashmap symbol_by_name;
	uint32_t current_image; /* the one with TYPE_CURRENT_TASK */
	struct strpool names;
	struct arena arena;
};

/* These two copy their arguments. */
void type_table_add(struct type_table *table, const struct kernel_type *type);
void type_table_add_symbol(struct type_table *table, uint32_t image, const char *name,
			   type_ref type);
void type_table_deinit(struct type_table *table);
void type_table_forget_uses(struct type_table *table);

/* The type itself, and not a pointer to it; or NULL. Borrowed until the table changes. */
const struct kernel_type *type_table_find(struct type_table *table, type_ref type);
/* 0 if it is not known. */
type_ref type_table_of_symbol(struct type_table *table, uint32_t image, const char *name);

/* Whether `outer` has an `inner` at that offset, or is one. It gives up once it has used up *steps.
 */
bool type_table_embeds(struct type_table *table, type_ref outer, int64_t offset, type_ref inner,
		       uint64_t *steps);

struct type_access {
	type_ref type;
	int64_t offset;
	uint32_t size;	 /* 0 where only its address is taken */
	bool is_indexed; /* something unknown is added, so it must be in an array */
};

/*
 * Appends the path to what is accessed, such as "f_path.dentry" or "{next|rcu.next}", if `out` is
 * not NULL. Returns false, and appends nothing, if that is not certain. *ret_word is the type of
 * what an access of one whole word finds, or 0. It gives up once it has used up *steps.
 */
bool type_table_name_access(struct type_table *table, struct type_access access, uint64_t *steps,
			    struct buffer *out, type_ref *ret_word);
