/* Finds the files on this machine that are of an image's build. No other file is ever used. */
#pragma once

#include "report/symbols/image_state.h"

struct found_file {
	char *path; /* NULL if none was found */
	struct binary *binary;
};

struct found_files {
	struct found_file code;	 /* has the instructions */
	struct found_file debug; /* has DWARF, or failing that a full symbol table */
};

/* Fills in what `files` lacks, and warns of files of other builds. They may be the same file. */
void search_files(struct image *image, struct found_files *files);
/* Asks the debuginfod servers for the binary itself, if `files` lacks it. */
void search_code_remotely(struct image *image, struct found_files *files);
/* The file that dwz made of what several debug files share, by the link in one of them. */
struct found_file search_shared_debug_file(struct image *image, const char *debug_path,
					   const char *link, const struct build_id *id);
void found_file_deinit(struct found_file *file);

/* The contents of a compressed module. False for any other file. */
bool search_expand_module(const char *path, struct buffer *out);
