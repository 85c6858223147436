/* Puts a kernel's or a module's file where the loader put it. */
#pragma once

#include "libcommon/elf/symbols.h"

/* The values of some symbols in .symtab; 0 for those that it lacks. */
void placement_find_symbols(struct binary *binary, const char *const *names, size_t count,
			    uint64_t *ret_values);

/* Where each section of a module's file was loaded, or 0 if that is unknown. The caller frees it.
 */
ALLOCATES uint64_t *placement_of_module(const struct binary *binary,
					const struct object_info *info);

struct placed_module {
	struct binary *binary; /* borrowed */
	uint64_t *section_addrs;
	struct elf_symbols symbols;
	struct arena names;
	/* The address of a symbol that the module imports, or 0. May be NULL. */
	uint64_t (*find_import)(void *context, const char *name);
	void *context;
};

enum certainty {
	BYTE_SURE,
	BYTE_UNSURE,
	BYTE_IMPORTED, /* right if find_import() was */
};

void placed_module_init(struct placed_module *module, struct binary *binary,
			const struct object_info *info);
void placed_module_deinit(struct placed_module *module);
/*
 * Applies a section's relocations to its bytes. `certainty`, which may be NULL, has an enum
 * certainty for each of them, and starts as zeros.
 */
void placed_module_relocate(const struct placed_module *module, const struct section *section,
			    struct buffer *bytes, uint8_t *certainty);
