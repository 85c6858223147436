/*
 * Opens a debug file for libdw, with the sections that lines and inlines need made ready: libdw
 * would decompress all of them, skip those in zstd, and leave a module's unrelocated.
 */
#pragma once

#include "report/symbols/line_table.h"
#include "report/symbols/search.h"

#include <elfutils/libdw.h>

struct dwarf_sections {
	Dwarf *dwarf; /* NULL if libdw finds no DWARF in the file */
	struct line_sections for_lines;
	Elf *elf;
	VEC(struct buffer) buffers;
	VEC(struct cursor) contents; /* of each section that was made ready */
};

/* `info` says where a module's sections were loaded. Call _deinit() after an error too. */
MUST_USE struct error *dwarf_sections_init(struct dwarf_sections *sections,
					   const struct found_file *file,
					   const struct object_info *info);
void dwarf_sections_deinit(struct dwarf_sections *sections);
/* Whether a text from libdw starts in one of the sections, and runs off its end. */
bool dwarf_sections_cut_text(const struct dwarf_sections *sections, const char *text);
