/* Go's own table of functions, which strip leaves in. Go 1.18 and later. */
#pragma once

#include "libcommon/elf/binary.h"

void gopclntab_add_symbols(struct binary *binary, struct symtab *symtab);
/*
 * Appends a .debug_frame for an x86-64 program, or nothing. It is like the one that Go's linker
 * writes, but marks the outermost functions, and has a CFA offset of 0 in those that switch stacks.
 */
void gopclntab_write_cfi(struct binary *binary, struct buffer *out);
