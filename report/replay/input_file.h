/*
 * A file that the user named, and the recordings in it: `cat` can join several into one, and so can
 * an archive.
 */
#pragma once

#include "report/replay/wrapper.h"

#include "libcommon/base/arena.h"

/* What is wrong within one is left for its reader to find. */
struct input_part {
	char *name; /* for messages: the file's, and which part it is if there are several */
	struct byte_store store; /* a slice of the file's, or of its wrapper's contents */
	uint64_t paid_size;	 /* its share of the file's size, which limits what it expands to */
	const char *fault;	 /* of the wrapper, or NULL */
};

struct input_file {
	const char *name;   /* for messages */
	const char *folder; /* of `perf record --kcore`, or NULL */
	struct byte_store store;
	bool is_borrowed;
	struct wrapper wrapper;
	VEC(struct input_part) parts; /* at least one */
};

#define INPUT_FILE_NONE ((struct input_file){ .store.fd = -1, .wrapper.contents.fd = -1 })

/*
 * "-" is standard input, and a folder made by `perf record --kcore` stands for the file in it.
 * Borrows the path. The error starts with the name. Call input_file_close() also after one.
 */
MUST_USE struct error *input_file_open(struct input_file *file, const char *path);
/* Likewise for bytes that are open already, and stay the caller's. */
MUST_USE struct error *input_file_borrow(struct input_file *file, const char *name,
					 const struct byte_store *store);
void input_file_close(struct input_file *file);

#define AUTO_INPUT_FILE CLEANUP(input_file_close)

/* Whether the bytes begin as a .krec file or a perf.data does. */
bool input_starts_a_recording(const struct byte_store *store);

typedef VEC(const char *) path_vec;

/*
 * Appends the path; or for a folder, those of the recordings in it and beneath it, by name and in
 * the arena. A folder without any stands for itself, and opening it will say so.
 */
void input_list_files(const char *path, struct arena *arena, path_vec *out);
