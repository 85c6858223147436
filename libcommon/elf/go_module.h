/*
 * Finds the record in which Go's linker tells the runtime where everything is (moduledata). Only it
 * knows where the functions start from Go 1.26 on, and where the function table lies once an
 * external linker has merged that with other sections.
 */
#pragma once

#include "libcommon/elf/sections.h"

/* How a function table starts. */
#define GO_MAGIC_1_18 0xfffffff0U
#define GO_MAGIC_1_20 0xfffffff1U

struct go_module {
	uint64_t table_vaddr;
	uint64_t table_size;
	uint64_t text_vaddr;
	uint64_t inline_trees_vaddr;
};

/* Whether Go's linker made the binary, by its sections alone. */
bool go_module_is_expected(const struct binary *binary);
/* The function table's own section, or NULL. */
const struct section *go_module_table_section(const struct binary *binary);
MUST_USE bool go_module_find(struct binary *binary, struct go_module *ret);
