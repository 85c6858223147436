/* Finds on this machine what a perf.data only names: binaries and the vdso. */
#pragma once

#include "report/replay/builder.h"
#include "report/replay/perf_header.h"

/* Set the first three members; the rest start as zeros. */
struct perf_files {
	struct builder *builder;
	const struct perf_header *header;
	int64_t written_s; /* when the perf.data last changed, or 0 */

	struct strpool paths;
	VEC(struct perf_mapped_file {
		str_id path;
		struct build_id id;
		uint64_t inode;
		uint64_t inode_generation;
		uint64_t file_offset;  /* of the mapping */
		uint64_t member_start; /* of the binary, if that lies inside the file */
		bool is_vdso32;
		uint32_t object; /* NO_ID until a sample needs it */
	}) files;
	struct hashmap file_by_hash;
	struct hashmap object_by_id_hash;
	struct hashmap dump_by_process; /* its jitdump among the files, by its serial */
	bool warned_of_paths;
};

/* The index of the file that a record maps. Nothing is opened yet. */
uint32_t perf_files_add(struct perf_files *files, const struct perf_mmap *mmap);
/*
 * Turns a mapping of one of the files into one of its object in the profile, which the first call
 * looks for and adds.
 */
void perf_files_resolve(struct perf_files *files, struct mapping *mapping);
/* Whether an open file is the one that was mapped, as far as its inode tells. */
bool perf_files_is_mapped_file(const struct perf_files *files, const struct perf_mapped_file *file,
			       int fd);
void perf_files_deinit(struct perf_files *files);

/* A path in perf's cache of binaries, or NULL. The caller frees it. */
char *perf_files_cache_path(const struct build_id *id, const char *name);
/* Opens a regular file for reading, and never blocks on anything else. Returns -1 on failure. */
int perf_files_open(const char *path);
