/*
 * What this machine's files add to an image. The first call looks for them, and each part is read
 * on first need. Addresses are the image's; this is where they are translated to the files'.
 */
#pragma once

#include "report/symbols/dwarf_file.h"
#include "report/symbols/go_lines.h"
#include "report/symbols/search.h"

struct local {
	struct found_files files;
	bool has_searched;
	bool has_asked_for_code;
	uint64_t kernel_slide; /* a runtime address less its ELF address */
	struct symtab symbols;
	bool has_symbols;
	struct dwarf_file *dwarf;
	bool has_dwarf;
	struct go_lines *go_lines;
	bool has_go_lines;
	struct kernel_file *kernel;
};

struct local *local_find(struct image *image);
/* Accepts NULL. */
void local_destroy(struct local *local);
/* The file that has the image's instructions, if need be from debuginfod, or NULL. */
struct binary *local_code_file(struct image *image);

bool local_to_vaddr(struct image *image, uint64_t addr, uint64_t *ret_elf_vaddr);
/* Frozen, and empty if there is no file. */
const struct symtab *local_symbols(struct image *image);
/* Replaces sections by better ones, and gives `info` segments if it has none. */
void local_improve_cfi(struct image *image, struct object_info *info,
		       struct cfi_section sections[CFI_KIND_COUNT]);
size_t local_find_lines(struct image *image, uint64_t addr, const struct source_line **ret_chain);
/* As image_read_original(), but for any kind of image. */
bool local_read_code(struct image *image, uint64_t addr, size_t size, uint8_t *bytes,
		     uint8_t *unsure);
/* Whether a line that came from a local file was in that source file. */
bool local_names_source(const struct image *image, const char *file);
/* Of the file that lines come from, or "". */
const char *local_debug_path(const struct image *image);
