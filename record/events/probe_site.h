/*
 * A place in a binary to put a probe on. Finding it means parsing a file that anyone may have
 * written, so this folder only asks the question; record/probe_lookup.h answers it.
 */
#pragma once

#include "libcommon/base/error.h"
#include "record/events/probe_argument.h"

enum {
	PROBE_MAX_ARGUMENTS = 12,
	PROBE_MAX_SITES = 256,
	/* Of the stack, for the arguments that lie there. */
	PROBE_MAX_STACK_SIZE = 8192,
};

struct probe_query {
	const char *provider; /* of a USDT probe; NULL for a function */
	const char *name;     /* NULL for an address */
	uint64_t offset; /* into the function, or that address as the binary's symbols have it */
	bool is_return;
};

struct probe_site {
	uint64_t file_offset;
	uint64_t semaphore_offset; /* in the file, or 0 */
	uint32_t argument_count;
	struct probe_argument arguments[PROBE_MAX_ARGUMENTS]; /* without their names */
};

typedef VEC(struct probe_site) probe_site_vec;

/* Appends at least one site of the binary that is open as `fd`, which stays open. */
typedef struct error *probe_site_finder(int fd, const struct probe_query *query,
					probe_site_vec *out);
