/* The compressed files and archives that bug trackers take, read and written by libarchive. */
#pragma once

#include "format/byte_store.h"
#include "libcommon/base/vec.h"

struct wrapped_file {
	char *name; /* in its archive; "" in what is only compressed */
	uint64_t offset;
	uint64_t size;
	char *fault; /* why the rest of it could not be unpacked, or NULL */
};

/* What a wrapper holds, also within other wrappers. Start it with contents.fd at -1. */
struct wrapper {
	struct byte_store contents; /* in memory; it has each file at its offset */
	VEC(struct wrapped_file) files;
	bool is_wrapper; /* if not, it has no files */
};

/* Fails if nothing can be unpacked, or more than the limit for a file of the store's size. */
MUST_USE struct error *wrapper_open(const struct byte_store *store, struct wrapper *wrapper);
void wrapper_close(struct wrapper *wrapper);

/* Whether it ends in .gz, .zip or the like. */
bool wrapper_has_name(const char *path);
/*
 * If the path does, replaces the recording by such a file with it inside.
 * The path may be NULL, and is not opened.
 */
MUST_USE struct error *wrapper_wrap(struct byte_store *recording, const char *path);
