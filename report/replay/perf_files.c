#include "report/replay/perf_files.h"

#include "libcommon/base/facts.h"
#include "libcommon/base/file.h"
#include "libcommon/elf/container.h"
#include "libcommon/elf/sections.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

uint32_t perf_files_add(struct perf_files *files, const struct perf_mmap *mmap)
{
	const struct perf_mapped_file file = {
		.path = strpool_add(&files->paths, mmap->path),
		.id = mmap->id,
		.inode = mmap->inode,
		.inode_generation = mmap->inode_generation,
		.file_offset = mmap->file_offset,
		.is_vdso32 = mmap->end <= UINT32_MAX && strcmp(mmap->path, "[vdso]") == 0,
		.object = NO_ID,
	};
	const uint64_t numbers[] = { file.path,	   file.inode,	   file.inode_generation,
				     mmap->device, file.is_vdso32, file.file_offset };
	const uint64_t hash = hashmap_hash_bytes(file.id.bytes, file.id.size,
						 hashmap_hash_bytes(numbers, sizeof(numbers), 0));
	const uint32_t index =
		hashmap_intern(&files->file_by_hash, hash, (uint32_t)files->files.len);
	if (index == files->files.len) {
		budget_charge(&files->builder->budget, COST_MAPPED_FILE, 1);
		budget_charge(&files->builder->budget, COST_TEXT_BYTE, strlen(mmap->path));
		vec_push(&files->files, file);
	}
	return index;
}

char *perf_files_cache_path(const struct build_id *id, const char *name)
{
	const char *cache = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
	if (id->size < 2 || (!cache && !home))
		return NULL;
	const struct build_id_text hex = build_id_format(id);
	return xasprintf("%s%s/.build-id/%.2s/%s/%s", cache ?: home, cache ? "" : "/.debug",
			 hex.text, hex.text + 2, name);
}

int perf_files_open(const char *path)
{
	struct stat status;
	if (!path || stat(path, &status) < 0 || !S_ISREG(status.st_mode) || !status.st_size)
		return -1;
	return open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

static struct binary *binary_from(int fd)
{
	struct binary *binary = NULL;
	return fd < 0 || error_discard(binary_open(fd, &binary)) ? NULL : binary;
}

/* Destroys a binary of another build. */
static struct binary *keep_if_built_as(struct binary *binary, const struct build_id *id)
{
	struct object_info info = { 0 };
	if (!binary)
		return NULL;
	binary_describe(binary, &info);
	if (perf_header_same_id(id, &info.id))
		return binary;
	binary_destroy(binary);
	return NULL;
}

/* A rebuilt file often gets its predecessor's inode, but not its generation or its age. */
bool perf_files_is_mapped_file(const struct perf_files *files, const struct perf_mapped_file *file,
			       int fd)
{
	struct stat status;
	if (fstat(fd, &status) < 0 || status.st_ino != file->inode ||
	    (files->written_s && status.st_mtime > files->written_s))
		return false;
	long generation = 0;
	return !file->inode_generation || ioctl(fd, FS_IOC_GETVERSION, &generation) < 0 ||
	       (uint32_t)generation == (uint32_t)file->inode_generation;
}

/* perf inject can leave a mapping with neither a build ID nor an inode. */
static bool is_unchanged_here(const struct perf_files *files, int fd)
{
	struct stat status;
	return perf_header_is_from_here(files->header) && fstat(fd, &status) == 0 &&
	       status.st_ctime <= files->written_s;
}

static void warn_of_paths(struct perf_files *files)
{
	if (!files->warned_of_paths)
		builder_add_note(files->builder, NOTE_BINARY, NO_ID,
				 "binaries for which the perf.data has no build ID were taken from "
				 "their recorded paths, by inode or age",
				 "record with --buildid-mmap to rule out a changed binary");
	files->warned_of_paths = true;
}

static struct binary *open_without_id(struct perf_files *files, const struct perf_mapped_file *file,
				      const char *path, bool trusted)
{
	AUTO_CLOSE int fd = perf_files_open(path);
	if (fd >= 0 && !trusted &&
	    !(file->inode ? perf_files_is_mapped_file(files, file, fd)
			  : is_unchanged_here(files, fd)))
		file_close(&fd);
	struct binary *binary = binary_from(fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0));
	if (!binary && fd >= 0) {
		budget_charge(&files->builder->budget, COST_SEARCHED_BYTE,
			      MIN(file->file_offset, 512 * MIB));
		binary = container_open_mapped(fd, file->file_offset);
	}
	if (binary)
		warn_of_paths(files);
	return binary;
}

/* Sets *ret_path, which the caller frees, to where it was found. */
static struct binary *find_binary(struct perf_files *files, const struct perf_mapped_file *file,
				  const struct object_info *info, char **ret_path)
{
	const bool is_vdso = info->kind == OBJECT_VDSO;
	const char *symfs = files->builder->options->catalog.symfs;
	char *paths[] = {
		symfs ? xasprintf("%s/%s", symfs, info->path) : NULL,
		info->path[0] == '/' ? xstrdup(info->path) : NULL,
		perf_files_cache_path(&info->id, is_vdso ? "vdso" : "elf"),
	};
	struct binary *binary = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		if (!binary && info->id.size)
			binary =
				keep_if_built_as(binary_from(perf_files_open(paths[i])), &info->id);
		else if (!binary)
			binary = open_without_id(files, file, paths[i], i == 0);
		if (binary && !*ret_path)
			*ret_path = TAKE(paths[i]);
		free(paths[i]);
	}
	if (binary || !is_vdso)
		return binary;
	if (info->id.size)
		return keep_if_built_as(binary_open_own_vdso(), &info->id);
	return perf_header_is_from_here(files->header) && !file->is_vdso32 ? binary_open_own_vdso()
									   : NULL;
}

static uint32_t add_missing(struct perf_files *files, const struct object_info *info)
{
	const uint32_t object = builder_add_object(files->builder, info);
	AUTO_FREE char *cause =
		info->id.size
			? xasprintf("%s with build ID %s was not found", info->path,
				    build_id_format(&info->id).text)
			: xasprintf(
				  "%s is missing or has changed, and the perf.data has no build ID "
				  "for it",
				  info->path);
	builder_add_note(
		files->builder, NOTE_BINARY, object, cause,
		"run krep --pack on the recording's machine, or point --symfs at its files");
	return object;
}

static char *member_path(const char *recorded, const char *found_at, uint64_t start)
{
	AUTO_CLOSE int fd = perf_files_open(found_at);
	AUTO_FREE char *suffix = container_member_suffix(fd, start);
	return xasprintf("%s%s", recorded, suffix);
}

static uint32_t add_object(struct perf_files *files, struct perf_mapped_file *file)
{
	struct builder *builder = files->builder;
	const char *path = strpool_get(&files->paths, file->path);
	struct object_info info = {
		.kind = strcmp(path, "[vdso]") == 0 ? OBJECT_VDSO : OBJECT_BINARY,
		.arch = files->header->arch,
		.path = path,
		.id = file->id,
	};
	if (!info.id.size)
		info.id = perf_header_build_id(files->header, file->is_vdso32 ? "[vdso32]" : path);
	const uint64_t id_hash = hashmap_hash_bytes(info.id.bytes, info.id.size, file->path);
	uint32_t object = info.id.size ? hashmap_get(&files->object_by_id_hash, id_hash) : NO_ID;
	if (object != NO_ID)
		return object;
	budget_charge(&builder->budget, COST_FILE_LOOKUP, 1);
	AUTO_FREE char *found_at = NULL;
	struct binary *binary = find_binary(files, file, &info, &found_at);
	if (binary) {
		binary_describe(binary, &info);
		file->member_start = binary_layout(binary)->start;
		AUTO_FREE char *inner =
			file->member_start ? member_path(path, found_at, file->member_start) : NULL;
		info.path = inner ?: path;
		/* perf can note one file in several ways: with and without its generation. */
		const uint64_t real_hash =
			hashmap_hash_bytes(info.id.bytes, info.id.size, file->path);
		object = hashmap_get(&files->object_by_id_hash, real_hash);
		if (object == NO_ID) {
			object = builder_add_object(builder, &info);
			if (!builder_inherited(builder, object))
				image_adopt_binary(builder_object(builder, object)->image,
						   TAKE(binary), found_at ?: path);
			hashmap_put(&files->object_by_id_hash, real_hash, object);
		}
		binary_destroy(binary);
	} else {
		object = add_missing(files, &info);
	}
	hashmap_put(&files->object_by_id_hash, id_hash, object);
	return object;
}

void perf_files_resolve(struct perf_files *files, struct mapping *mapping)
{
	struct perf_mapped_file *it = &files->files.data[mapping->object];
	if (UNLIKELY(it->object == NO_ID))
		it->object = add_object(files, it);
	mapping->object = it->object;
	mapping->offset -= it->member_start;
}

void perf_files_deinit(struct perf_files *files)
{
	strpool_deinit(&files->paths);
	vec_deinit(&files->files);
	hashmap_deinit(&files->file_by_hash);
	hashmap_deinit(&files->object_by_id_hash);
	hashmap_deinit(&files->dump_by_process);
}
