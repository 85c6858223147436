/* The runtimes that generate code, and how each is made to name it. */
#pragma once

#include "libcommon/base/compiler.h"

struct jit_runtime {
	const char *file;   /* its program or library, up to any version or suffix */
	const char *remedy; /* for a process that wrote no perf map */
	/* Occurs in the command line or the environment of a process that has taken the remedy. */
	const char *flag;
	const char *second_remedy; /* for such a process, or NULL if there is nothing special */
	/* Without this flag, it keeps no frame pointers. NULL if it needs none. */
	const char *frames_flag;
};

/* The runtime that a mapped file belongs to, or NULL. */
const struct jit_runtime *jit_runtime_of(const char *path);
/* `runtime` may be NULL. */
const char *jit_runtime_remedy(const struct jit_runtime *runtime, bool has_flag);
