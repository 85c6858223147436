/* The insides of the catalog and its images, for the files of this folder alone. */
#pragma once

#include "libcommon/base/hashmap.h"
#include "libcommon/base/strpool.h"
#include "libcommon/jit/jit_symbols.h"
#include "report/symbols/catalog.h"

struct catalog {
	struct catalog_options options;
	VEC(struct image *) images;
	struct intervals kernel_parts; /* of modules and the like, by image */
	struct hashmap kernel_by_input;
	struct hashmap first_by_build_id; /* of kernels and modules */
	struct hashmap uses_by_file;	  /* how many of an input's images have read a local file */
	VEC(struct catalog_warning) warnings;
	struct strpool said;		/* the causes among the warnings */
	VEC(struct type_table *) types; /* by input; NULL until needed */
	struct sources *sources;
	struct jit_tables jit_tables;
	/* Each is made on first need. */
	struct module_index *module_index;
	struct debuginfod *debuginfod;
};

struct code_piece {
	uint64_t addr;
	size_t size;
	const uint8_t *bytes;
};

struct line_chain {
	const struct source_line *levels;
	size_t depth;
};

/* What the recording says of an object. */
struct recorded {
	struct symtab symbols;
	bool symbols_changed;
	size_t symbols_added;
	size_t sorted_symbols; /* so many first ones are as the last freezing left them */
	size_t last_found;
	struct jit_symbols jit;
	VEC(struct code_piece) code;
	struct intervals code_ranges;
	VEC(struct line_chain) chains;
	struct intervals chain_ranges;
	VEC(struct text_poke) pokes;
	bool pokes_changed;
	struct cfi_section cfi[CFI_KIND_COUNT];
};

/* Functions by their name up to ".cold". */
struct families {
	const struct symtab *symtab; /* the table that is indexed, or NULL */
	struct hashmap first;	     /* by the hash of that name: the lowest symbol */
	u32_vec next;		     /* by symbol: the next with that hash, or NO_ID */
};

struct image {
	struct catalog *catalog;
	uint32_t index;
	uint32_t input;
	struct object_info info;
	const char *kernel_release;	/* safe to put in a path, or "" */
	uint64_t recorded_here_unix_ns; /* see image_trust_sources() */
	struct arena arena;
	struct strpool strings;
	struct recorded recorded;
	struct image
		*twin; /* that kernel or module of an earlier input, whose lines serve; or NULL */
	struct local *local; /* NULL until files have been looked for */
	struct symtab all_symbols;
	bool has_all_symbols;
	struct families families;
	struct unwind_table *table;
	bool has_table;
};

struct image *image_create(struct catalog *catalog, uint32_t input, const struct object_info *info,
			   const char *kernel_release);
void image_destroy(struct image *image);
/* Frozen. */
const struct symtab *image_recorded_symbols(struct image *image);
/* The function or variable at addr, by the recording or else by a local file. Never nameless. */
const struct symbol *image_find_symbol(struct image *image, uint64_t addr);
/* Copies what the recording has of the range, and sets present[i] to 1 or 0. True if that is all.
 */
bool image_read_recorded(struct image *image, uint64_t addr, size_t size, uint8_t *bytes,
			 uint8_t *present);

/* Adds a warning, unless one has the same cause. `image` may be NULL. */
PRINTF_LIKE(4, 5)
void catalog_warn(struct catalog *catalog, const struct image *image, const char *remedy,
		  const char *cause_format, ...);
