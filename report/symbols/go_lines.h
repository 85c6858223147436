/* Lines and inlined calls from Go's own tables, for code that has no DWARF. */
#pragma once

#include "libcommon/elf/binary.h"

struct go_lines;

/* NULL if the binary, which may be NULL and must outlive the result, has no such tables. */
struct go_lines *go_lines_open(struct binary *binary);
/* Accepts NULL. */
void go_lines_destroy(struct go_lines *lines);
/* As image_find_lines(). */
size_t go_lines_find(struct go_lines *lines, uint64_t elf_vaddr,
		     const struct source_line **ret_chain);
/* Whether a chain has had this path in it. */
bool go_lines_name_source(const struct go_lines *lines, const char *path);
