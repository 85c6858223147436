/*
 * The file that a recording goes to. Until the recording has begun it has no name, so however krec
 * ends before that, nothing is left and nothing has changed. While krec writes it, a lock keeps
 * other krecs from taking its name.
 */
#pragma once

#include "libcommon/base/error.h"

enum output_naming {
	OUTPUT_REPLACES, /* a finished file at the path, which becomes PATH.old */
	OUTPUT_IS_NEW,
};

struct output_file {
	int fd;
	char *path; /* as the user gave it, until the file turns out to have another */
	enum output_naming naming;
	bool is_stream;
};

/* "-" is standard output. Call output_file_close() also after an error. */
MUST_USE struct error *output_file_open(struct output_file *file, const char *path,
					enum output_naming naming);
/* Gives it its name, or if that is taken, the first free one of NAME-2, NAME-3 and so on. */
MUST_USE struct error *output_file_commit(struct output_file *file);
/* Corrects `path` if someone has moved the file since then. Fails if they have removed it. */
MUST_USE struct error *output_file_locate(struct output_file *file);
/* The error is a write that failed late. */
MUST_USE struct error *output_file_close(struct output_file *file);

/* The path with the date and time before its suffix. The caller frees it. */
char *output_file_dated_name(const char *path);
