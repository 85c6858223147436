/* The file that a recording goes to. Nothing at its path changes until the recording has begun. */
#pragma once

#include "libcommon/base/error.h"

struct output_file {
	int fd;
	char *path;	 /* as the user gave it */
	char *temporary; /* where it is until output_file_commit(); NULL for a stream */
};

/* "-" is standard output. Call output_file_close() also after an error. */
MUST_USE struct error *output_file_open(struct output_file *file, const char *path);
/* Moves it to its path, and a regular file that was there to PATH.old. */
MUST_USE struct error *output_file_commit(struct output_file *file);
/* Removes the file if it was never committed. The error is a write that failed late. */
MUST_USE struct error *output_file_close(struct output_file *file);

/* The descriptor that a path such as - or /dev/fd/3 stands for, or -1. */
int output_file_descriptor(const char *path);
/* Whether a recording to this path takes standard output. */
bool output_file_is_stdout(const char *path);
/* A free name like the path, with the date and time before its suffix. The caller frees it. */
char *output_file_dated_name(const char *path);
