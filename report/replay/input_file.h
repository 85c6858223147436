/* A file that the user named, and the recordings in it: `cat` can join several into one. */
#pragma once

#include "format/byte_store.h"
#include "libcommon/base/vec.h"

struct input_part {
	char *name; /* for messages: the file's, and the part's number if there are several */
	struct byte_store store; /* a slice of the file's */
};

typedef VEC(struct input_part) input_part_vec;

/*
 * Appends at least one part, and the parts cover the store. What is wrong within one is left for
 * its reader to find. Fails if together they expand beyond the limit for one file.
 */
MUST_USE struct error *input_parts_find(const char *name, const struct byte_store *store,
					input_part_vec *out);
void input_parts_deinit(input_part_vec *parts);

#define AUTO_PARTS CLEANUP(input_parts_deinit)

struct input_file {
	const char *name;   /* for messages */
	const char *folder; /* of `perf record --kcore`, or NULL */
	struct byte_store store;
	input_part_vec parts;
};

/*
 * "-" is standard input, and a folder made by `perf record --kcore` stands for the file in it.
 * Borrows the path. The error starts with the name. Call input_file_close() also after one.
 */
MUST_USE struct error *input_file_open(struct input_file *file, const char *path);
void input_file_close(struct input_file *file);

#define AUTO_INPUT_FILE CLEANUP(input_file_close)
