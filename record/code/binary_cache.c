#include "record/code/binary_cache.h"

#include "libcommon/base/text.h"
#include "libcommon/elf/sections.h"
#include "libcommon/jit/jit_files.h"
#include "record/code/user_binary.h"
#include "record/host/machine.h"
#include "record/sandbox/requests.h"

#include <unistd.h>

/* For symbols and unwind tables. */
#define BINARY_MEMORY_BUDGET (256 * MIB)

enum {
	MAX_FAILURES = 8
};

uint32_t binary_cache_intern(struct binary_cache *cache, uint64_t key, const struct perf_mmap *mmap,
			     uint64_t mapped_ns)
{
	uint32_t id = hashmap_get(&cache->file_by_key, key);
	if (id != NO_ID)
		return id;
	if (cache->free_slots.len) {
		id = cache->free_slots.data[--cache->free_slots.len];
	} else {
		id = (uint32_t)cache->files.len;
		vec_resize(&cache->files, id + 1U);
	}
	struct mapped_file *file = &cache->files.data[id];
	*file = (struct mapped_file){
		.key = key, .mmap = *mmap, .mapped_ns = mapped_ns, .whole = NO_ID
	};
	file->mmap.path = xstrndup(mmap->path, text_undeleted_length(mmap->path));
	hashmap_put(&cache->file_by_key, key, id);
	return id;
}

/* Copies under another name are other objects, so that each is reported under its own. */
static uint64_t identity_key(const struct mapped_file *file, uint64_t content)
{
	const char *name = text_basename(file->mmap.path);
	return hashmap_hash_bytes(name, strlen(name), content);
}

static struct object *find_object(const struct binary_cache *cache, uint64_t key)
{
	return objects_find(cache->objects, hashmap_get(&cache->serial_by_identity, key));
}

/* The object for a file that has been opened, or NULL if reading it hangs. */
static struct object *adopt(struct binary_cache *cache, const struct mapped_file *file,
			    struct locate_job *job)
{
	const uint64_t file_key = identity_key(file, job->file_key);
	struct object *object = find_object(cache, file_key);
	if (object)
		return object;
	struct object_info info = { 0 };
	struct user_binary *binary = user_binary_create(TAKE(job->binary), cache->guard, &info);
	if (!binary)
		return NULL;
	/* The size tells a stripped copy from the whole one. */
	const char *member = job->member_suffix ?: "";
	const uint64_t content_key = identity_key(
		file,
		hashmap_hash_bytes(info.id.bytes, info.id.size,
				   hashmap_hash_bytes(member, strlen(member), job->file_size)));
	object = info.id.size ? find_object(cache, content_key) : NULL;
	if (object && object->binary && object->binary->failure) {
		/* The copy that it had may have been overwritten. */
		user_binary_destroy(object->binary);
		object->binary = TAKE(binary);
	} else if (!object) {
		info.kind = mapped_files_is_vdso(&file->mmap) ? OBJECT_VDSO : OBJECT_BINARY;
		AUTO_FREE char *path = xasprintf("%s%s", file->mmap.path, job->member_suffix ?: "");
		info.path = path;
		object = objects_add(cache->objects, &info);
		object->binary = TAKE(binary);
	}
	user_binary_destroy(binary);
	/* Now rather than at the next flush, by when the file may have been overwritten. */
	if (cache->needs_symbols && object->binary)
		user_binary_symbols(object->binary);
	hashmap_put(&cache->serial_by_identity, file_key, object->serial);
	hashmap_put(&cache->serial_by_identity, content_key, object->serial);
	return object;
}

static const char *remedy_for_unreadable(const char *path, bool is_not_elf)
{
	if (!is_not_elf)
		return machine_self()->is_root
			       ? "give krep a copy with --symfs"
			       : "give krep a copy with --symfs, or run krec with sudo";
	return text_ends_with(path, ".dll") ? "if that is .NET's, set DOTNET_ReadyToRun=0 and "
					      "DOTNET_PerfMapEnabled=1 to have its code named"
					    : "its code has no names";
}

static struct object *add_unreadable(struct binary_cache *cache, const struct mapped_file *file,
				     const char *why, bool is_not_elf)
{
	const struct perf_mmap *mmap = &file->mmap;
	const uint64_t key =
		identity_key(file, hashmap_hash_bytes(mmap->id.bytes, mmap->id.size, mmap->inode));
	struct object *object = find_object(cache, key);
	if (object)
		return object;
	object = objects_add(
		cache->objects,
		&(struct object_info){ .kind = OBJECT_BINARY, .path = mmap->path, .id = mmap->id });
	hashmap_put(&cache->serial_by_identity, key, object->serial);
	/* A JIT maps its dump only to announce it. */
	if (why && !jit_files_is_dump_path(mmap->path))
		notes_add(cache->notes, NOTE_BINARY, object->serial,
			  remedy_for_unreadable(mmap->path, is_not_elf), "cannot read %s: %s",
			  mmap->path, why);
	return object;
}

static uint64_t loaded_size(const struct binary_layout *layout)
{
	uint64_t size = 0;
	vec_for_each(segment, &layout->segments)
		size = MAX(size, segment->file_offset + segment->file_size);
	return size;
}

static struct object *open_file(struct binary_cache *cache, struct mapped_file *file, uint32_t pid,
				const struct mapping *mapping)
{
	/* The kernel's own pages, such as [vsyscall] and [uprobes]. */
	if (file->mmap.path[0] != '/' && !mapped_files_is_vdso(&file->mmap))
		return add_unreadable(cache, file, NULL, false);
	struct locate_job *job = xcalloc(1, sizeof(*job));
	job->mmap = file->mmap;
	job->mmap.path = xstrdup(file->mmap.path);
	job->mmap.pid = pid;
	job->mmap.start = mapping->start;
	job->mmap.end = mapping->end;
	job->mmap.file_offset = mapping->offset;
	job->mapped_unix_ns = file->mapped_ns ? machine_to_unix_ns(file->mapped_ns) : 0;
	job->key = file->whole == NO_ID ? file->key : cache->files.data[file->whole].key;
	vec_for_each(stuck, &cache->abandoned)
		if ((*stuck)->device && job->stuck.count < MAX_STUCK_DEVICES)
			job->stuck.devices[job->stuck.count++] = (*stuck)->device;
	if (!guard_run(cache->guard, locate_run, job)) {
		vec_push(&cache->abandoned, job);
		file->is_stuck = true;
		file->failures = MAX_FAILURES;
		return add_unreadable(cache, file, "its file system does not answer", false);
	}
	file->is_stuck = job->is_stuck;
	const bool was_opened = job->binary;
	file->part_start = was_opened ? binary_layout(job->binary)->start : 0;
	file->part_size = was_opened ? loaded_size(binary_layout(job->binary)) : 0;
	file->holds_jit_code =
		!was_opened && !file->mmap.id.size && text_starts_with(file->mmap.path, "/memfd:");
	struct object *object = was_opened ? adopt(cache, file, job) : NULL;
	if (!object && !file->holds_jit_code)
		object = add_unreadable(
			cache, file, was_opened ? "its file system does not answer" : job->failure,
			job->is_not_elf);
	locate_job_destroy(job);
	return object;
}

static struct object *resolve(struct binary_cache *cache, struct mapped_file *file, uint32_t pid,
			      const struct mapping *mapping)
{
	if (LIKELY(file->object && file->object->binary) || file->holds_jit_code)
		return file->object;
	/* Another process that maps it may still be there to lead to it. */
	if (!file->object || (file->failed_pid != pid && file->failures < MAX_FAILURES)) {
		file->failed_pid = pid;
		file->failures++;
		file->object = open_file(cache, file, pid, mapping);
		if (file->object)
			file->object->in_use = true;
	}
	return file->object;
}

static bool is_in_other_part(const struct mapped_file *file, const struct mapping *mapping)
{
	return UNLIKELY(mapping->offset - file->part_start >= file->part_size) && file->part_size;
}

static struct mapped_file *other_part(struct binary_cache *cache, uint32_t whole,
				      uint64_t file_offset)
{
	const struct mapped_file first = cache->files.data[whole];
	const uint32_t id = binary_cache_intern(cache, hashmap_key(first.key, file_offset),
						&first.mmap, first.mapped_ns);
	cache->files.data[id].whole = whole;
	return &cache->files.data[id];
}

struct object *binary_cache_resolve(struct binary_cache *cache, uint32_t pid,
				    struct mapping *mapping)
{
	struct mapped_file *file = &cache->files.data[mapping->object];
	struct object *object = resolve(cache, file, pid, mapping);
	if (is_in_other_part(file, mapping)) {
		file = other_part(cache, mapping->object, mapping->offset);
		object = resolve(cache, file, pid, mapping);
	}
	mapping->offset -= file->part_start;
	return object;
}

const struct object *binary_cache_find_open(const struct binary_cache *cache,
					    struct mapping *mapping)
{
	if (mapping->object == MAPPING_ANONYMOUS)
		return NULL;
	const struct mapped_file *file = &cache->files.data[mapping->object];
	if (!file->object || !file->object->binary || is_in_other_part(file, mapping))
		return NULL;
	mapping->offset -= file->part_start;
	return file->object;
}

static int compare_by_use(const void *left, const void *right)
{
	const struct object *a = *(struct object *const *)left, *b = *(struct object *const *)right;
	return COMPARE(b->used_ns, a->used_ns) ?: COMPARE(a->serial, b->serial);
}

/* The most recently sampled binaries keep their tables; so do the first few, however large. */
static void limit_memory(struct binary_cache *cache)
{
	AUTO_VEC VEC(struct object *) loaded = { 0 };
	vec_for_each(object, &cache->objects->all)
		if ((*object)->binary)
			vec_push(&loaded, *object);
	vec_sort(&loaded, compare_by_use);
	size_t total = 0;
	for (size_t i = 0; i < loaded.len; i++) {
		total += user_binary_memory(loaded.data[i]->binary);
		if (total > BINARY_MEMORY_BUDGET && i >= 4)
			user_binary_shrink(loaded.data[i]->binary);
	}
}

static void forget_collected_objects(struct binary_cache *cache)
{
	AUTO_VEC u64_vec stale = { 0 };
	hashmap_for_each(slot, &cache->serial_by_identity)
		if (!objects_find(cache->objects, slot->value))
			vec_push(&stale, (uint64_t)slot->key);
	vec_for_each(key, &stale)
		hashmap_remove(&cache->serial_by_identity, *key);
}

/* A disk that was merely slow must not cost names for the rest of the recording. */
static void retry_after_stalls(struct binary_cache *cache)
{
	const size_t count = cache->abandoned.len;
	for (size_t i = count; i--;) {
		if (!cache->abandoned.data[i]->is_over)
			continue;
		locate_job_destroy(cache->abandoned.data[i]);
		vec_splice(&cache->abandoned, i, 1, 0);
	}
	if (cache->abandoned.len == count)
		return;
	vec_for_each(file, &cache->files)
		if (file->is_stuck)
			file->failures = file->failed_pid = 0;
}

void binary_cache_collect(struct binary_cache *cache, const struct tasks *tasks, uint64_t now_ns)
{
	retry_after_stalls(cache);
	vec_for_each(process, &tasks->processes)
		vec_for_each(mapping, &(*process)->maps->space.mappings)
			if (mapping->object != MAPPING_ANONYMOUS)
				cache->files.data[mapping->object].is_mapped = true;
	vec_for_each(file, &cache->files)
		if (file->mmap.path && file->whole != NO_ID)
			file->is_mapped = cache->files.data[file->whole].is_mapped;
	vec_for_each(object, &cache->objects->all)
		if (object_traits[(*object)->info.kind].is_elf)
			(*object)->in_use = false;
	AUTO_VEC u64_vec keys = { 0 };
	vec_for_each(file, &cache->files) {
		if (file->is_mapped)
			vec_push(&keys, (uint64_t)file->key);
		if (file->is_mapped && file->object)
			file->object->in_use = true;
		if (!file->is_mapped && file->mmap.path) {
			hashmap_remove(&cache->file_by_key, file->key);
			free((char *)TAKE(file->mmap.path));
			vec_push(&cache->free_slots, (uint32_t)(file - cache->files.data));
		}
		file->is_mapped = false;
	}
	request_keep_files(&keys, now_ns);
	forget_collected_objects(cache);
	limit_memory(cache);
}

void binary_cache_deinit(struct binary_cache *cache)
{
	vec_for_each(file, &cache->files)
		free((char *)file->mmap.path);
	vec_deinit(&cache->files);
	vec_deinit(&cache->free_slots);
	vec_deinit(&cache->abandoned);
	hashmap_deinit(&cache->file_by_key);
	hashmap_deinit(&cache->serial_by_identity);
}
