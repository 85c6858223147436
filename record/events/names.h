/* The events that the kernel defines for every machine, under the names that perf users know. */
#pragma once

#include "libcommon/base/compiler.h"

struct named_event {
	char name[40];
	const char *alias; /* or NULL */
	uint32_t type;
	uint64_t config;
};

/* The index-th of them. False past the last. */
bool event_names_get(size_t index, struct named_event *ret);
