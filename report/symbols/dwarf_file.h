/* Lines and inlined calls from one debug file. Only the units and functions asked about are read.
 */
#pragma once

#include "report/symbols/search.h"

struct dwarf_file;

/* NULL if the file has no DWARF, and after a warning if it cannot be used. */
struct dwarf_file *dwarf_file_open(struct image *image, const struct found_file *found);
/* Accepts NULL. */
void dwarf_file_destroy(struct dwarf_file *file);
/* As image_find_lines(). A module's addresses are those at run time. */
size_t dwarf_file_find_lines(struct dwarf_file *file, uint64_t elf_vaddr,
			     const struct source_line **ret_chain);
/* Whether a chain has had this path in it. */
bool dwarf_file_names_source(const struct dwarf_file *file, const char *path);
