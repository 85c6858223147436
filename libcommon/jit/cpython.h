/*
 * CPython's trampolines. With -X perf or -X perf_jit, each Python function is entered through its
 * own copy of a few instructions, so that it shows in the native stack. A perf map has no CFI for
 * them, the early ones keep no frame pointer, and a jitdump comes too late, so we know them by
 * heart.
 */
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/jit/jit_symbols.h"

/* Whether the name is one that CPython gives to a trampoline. */
bool cpython_is_trampoline_name(const char *name);
/* Appends a .debug_frame for the symbol's code, placed at elf_vaddr, if it is a trampoline. */
bool cpython_write_cfi(enum arch arch, const struct jit_symbol *symbol, uint64_t elf_vaddr,
		       struct buffer *out);
/* Adds a symbol for each trampoline, if this memory is filled with them. */
bool cpython_find_trampolines(enum arch arch, uint64_t runtime_addr, const struct buffer *memory,
			      struct jit_symbols *symbols);
