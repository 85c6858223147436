/* Where a data address lies: in which mapping and, for static data, in which variable. */
#pragma once

#include "libcommon/resolve/resolver.h"

/* Borrowed until the resolver's next call. */
struct data_place {
	const char *mapping; /* a file's name, "[heap]", "[stack]", "[anon]", "[kernel]" or
				"[unknown]" */
	const char *symbol;  /* mangled, or NULL */
};

/* In the process of the sample that the resolver has just resolved. */
struct data_place data_place_find(struct resolver *resolver, uint64_t runtime_addr);
