/*
 * Functions that share their code because the compiler or the linker found them identical. No
 * sample can tell which of them ran, so their symbol is named "A [folded with B]", or "A [folded
 * with B | C | others]". Being a name, that travels wherever names do.
 */
#pragma once

#include "libcommon/base/symtab.h"

/*
 * The name for `kept` among all symbols at its address, best first. It is kept->name itself where
 * the others are only its aliases.
 */
const char *folding_name(const struct symbol *kept, const struct symbol *all, size_t count,
			 struct arena *arena);

static inline bool folding_is_shared(const char *name)
{
	return strstr(name, " [folded with ");
}

/*
 * Steps through the functions in a name. *ret_length is that of the one at `at`, which starts as
 * the name. Returns where the next one starts, or NULL.
 */
const char *folding_next(const char *at, size_t *ret_length);
