/*
 * Finds what captured code may refer to, without a disassembler, so that only those symbols need
 * storing. It errs towards too many: a false candidate rarely hits a symbol, and costs one name.
 */
#pragma once

#include "libcommon/base/symtab.h"

/* Reports the targets of calls, jumps, PC-relative operands and the kernel's constants that lie
 * outside the code. */
void references_scan(enum arch arch, uint64_t addr, const uint8_t *code, size_t size,
		     void (*on_target)(void *context, uint64_t target), void *context);

/* Whether the compiler split `part` off the function, as NAME.cold. */
bool references_is_cold_part(const struct symbol *part, const struct symbol *function);
/* For a NAME.cold, the function NAME if there is just one; else NULL. Searches the whole table. */
const struct symbol *references_find_hot_part(const struct symtab *symtab,
					      const struct symbol *part);
