/*
 * Stores the types that kernel code can reach from its parameters, from what its callees return and
 * from its variables. Following every pointer would reach most of the kernel's, so the nearest come
 * first, within a budget.
 */
#pragma once

#include "format/writer.h"
#include "libcommon/base/strpool.h"
#include "record/code/btf.h"

/* Before compression, which leaves about a third. */
#define TYPE_STORE_BUDGET 800000

/* Set `writer`; the rest start as zeros. */
struct type_store {
	struct writer *writer;
	uint64_t size; /* of what has been stored, at most */
	uint64_t limit;
	struct hashmap number_by_id;
	struct strpool names;
	VEC(struct stored_type {
		str_id name; /* a typedef's, for a struct without one */
		bool is_written;
		uint8_t reach; /* one more than the pointers that have been followed from it */
	}) types;
	VEC(struct type_root {
		const struct btf *btf;
		uint32_t serial;
		uint32_t id;
		uint8_t reach;
	}) roots; /* since the last flush */
};

/* The kernel or a module. Its BTF is borrowed until the next flush. */
struct typed_object {
	const struct btf *btf;
	uint32_t serial;
	uint32_t id; /* in the recording */
};

/* Says which type a function or a variable has. Call it once for each. */
void type_store_name(struct type_store *store, struct typed_object object, const char *symbol);
/* Asks for a variable's type or a function's result, and if its code is stored its parameters. */
void type_store_want(struct type_store *store, struct typed_object object, const char *symbol,
		     bool has_code);
/* Of the kernel: both of those for TYPE_CURRENT_TASK. */
void type_store_add_current(struct type_store *store, struct typed_object kernel);
/* Stores what has been asked for, until `size` reaches the limit. False if that left some out. */
bool type_store_flush(struct type_store *store, uint64_t limit);
/* Stores every type of the object's own. */
void type_store_put_all(struct type_store *store, struct typed_object object);
void type_store_deinit(struct type_store *store);
