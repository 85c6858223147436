/* The kernel's symbols that an event names, looked up in the text of /proc/kallsyms. */
#pragma once

#include "libcommon/base/error.h"

/* The address of the one symbol of that name. */
MUST_USE struct error *kernel_symbols_find(const char *kallsyms, const char *name, uint64_t *ret);
/* Fails unless exactly one function has that name. Its address may be hidden. */
MUST_USE struct error *kernel_symbols_check_function(const char *kallsyms, const char *name);
/* Whether a function is known to start at that address. */
bool kernel_symbols_has_start(const char *kallsyms, uint64_t runtime_addr);
