/* Every image of a profile, and the places where this machine may have files that match them. */
#pragma once

#include "libcommon/base/progress.h"
#include "report/symbols/image.h"
#include "report/symbols/type_table.h"

/* Strings and arrays are borrowed until catalog_destroy(). All zeros gives the defaults. */
struct catalog_options {
	const char *vmlinux;
	const char *symfs;
	const char *const *debug_dirs;
	size_t debug_dir_count;
	const char *const *source_dirs;
	size_t source_dir_count;
	bool no_debuginfod;
	struct progress *progress;
};

/* Something that the user should hear once, such as a debug file of another build. */
struct catalog_warning {
	uint32_t image; /* or NO_ID */
	char *cause;
	char *remedy;
};

struct catalog;

struct catalog *catalog_create(const struct catalog_options *options);
void catalog_destroy(struct catalog *catalog);

/*
 * Adds an image with a copy of `info`; they are numbered from 0. Kernel images of one `input`
 * share an address space. `kernel_release` helps to find a vmlinux or a module, and may be NULL.
 */
struct image *catalog_add(struct catalog *catalog, uint32_t input, const struct object_info *info,
			  const char *kernel_release);
struct image *catalog_image(const struct catalog *catalog, uint32_t index);

/*
 * The function or variable that code of image `from` means by an address at some time: its own,
 * or for kernel code any in that kernel's space. NULL if none is known; else *ret_image is its.
 */
const struct symbol *catalog_find_target(struct catalog *catalog, uint32_t from, uint64_t addr,
					 uint64_t time_ns, uint32_t *ret_image);

/* Those of an input's kernel and modules. Borrowed until the catalog is destroyed. */
struct type_table *catalog_types(struct catalog *catalog, uint32_t input);

/* A line of source that a packed recording carries. */
void catalog_add_source(struct catalog *catalog, const char *file, uint32_t line, const char *text);
/* A line's text without its newline, from the recording or a local file, or NULL. Borrowed. */
const char *catalog_source(struct catalog *catalog, uint32_t image, const char *file,
			   uint32_t line);

/* The warnings so far, oldest first. Borrowed until the next call on the catalog or an image. */
const struct catalog_warning *catalog_warnings(const struct catalog *catalog, size_t *ret_count);
