/* One body of kernel code: its symbols, its identity, and a copy of the pages captured so far. */
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/base/hashmap.h"
#include "libcommon/linux/kallsyms.h"
#include "record/code/btf.h"

struct kernel_code {
	struct kernel_unit *unit;
	struct build_id id;
	VEC(struct module_section) sections; /* it owns the names */
	uint64_t sysfs_inode;		     /* tells this load of a module from the next */
	bool was_captured;		     /* all at once, successfully or not */

	VEC(struct code_page {
		uint64_t runtime_addr;
		uint8_t *bytes;
	}) pages;
	struct hashmap page_by_addr;
	struct btf *types; /* NULL until needed */
};

/* Takes over the unit. For a module it reads the rest from sysfs. */
struct kernel_code *kernel_code_create(struct kernel_unit *unit);
void kernel_code_destroy(struct kernel_code *code);
/* The result borrows from the code. */
struct object_info kernel_code_describe(const struct kernel_code *code);
/* Where a module's section starts, or 0. */
uint64_t kernel_code_section(const struct kernel_code *code, const char *name);

/* Read on first need; without any if there is no BTF. `kernel` is NULL for the kernel itself. */
const struct btf *kernel_code_types(struct kernel_code *code, const struct btf *kernel);

/* Copies the pages of the range that it lacks. The broker must have /proc/kcore. */
void kernel_code_capture(struct kernel_code *code, uint64_t runtime_addr, uint64_t size);
/* Copies all its text, once. A module that has meanwhile been unloaded gets none. */
void kernel_code_capture_all(struct kernel_code *code);
void kernel_code_drop_pages(struct kernel_code *code);

/* Reads the copy. False unless all of the range was captured. */
MUST_USE bool kernel_code_read(const struct kernel_code *code, uint64_t runtime_addr, void *out,
			       size_t size);
/* Changes the copy. False if none of the range was captured. */
bool kernel_code_write(struct kernel_code *code, uint64_t runtime_addr, const void *bytes,
		       size_t size);

/* Reads the captured text again, and reports each run of bytes that has changed. */
void kernel_code_compare(struct kernel_code *code,
			 void (*on_change)(void *context, const struct text_poke *change),
			 void *context);
