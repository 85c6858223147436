#include "report/replay/input_file.h"

#include "format/layout.h"
#include "format/reader.h"
#include "libcommon/base/text.h"
#include "report/replay/perf_header.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	MAX_PARTS = 4096,
	MAX_FOLDER_DEPTH = 4,
};

bool input_starts_a_recording(const struct byte_store *store)
{
	uint8_t header[FILE_HEADER_SIZE];
	uint32_t version;
	return perf_header_matches(store) || (byte_store_read(store, 0, header, sizeof(header)) &&
					      layout_decode_file_header(header, &version));
}

/* The size of the store's first recording, if another follows it. Else the store's. */
static uint64_t measure_first(const struct byte_store *store, uint64_t *weight)
{
	const uint64_t size = perf_header_matches(store) ? perf_header_measure(store)
							 : reader_measure(store, weight);
	const struct byte_store rest = byte_store_slice(store, size, UINT64_MAX);
	return size && input_starts_a_recording(&rest) ? size : store->size;
}

static struct error *add_parts(struct input_file *file, const char *name,
			       const struct byte_store *store, const char *fault, uint64_t *weight)
{
	uint64_t offset = 0;
	for (size_t number = 1; number == 1 || offset < store->size; number++) {
		const struct byte_store rest = byte_store_slice(store, offset, UINT64_MAX);
		const uint64_t size = measure_first(&rest, weight);
		const bool is_heavy = *weight > layout_allowance(file->store.size);
		if (is_heavy && file->wrapper.is_wrapper)
			return error_format(
				"refused: it expands beyond the limit of 512 MiB plus 256 "
				"times its size; if you trust it, unpack it yourself");
		if (file->parts.len && (file->parts.len == MAX_PARTS || is_heavy))
			return error_format("too many recordings are joined in it; give them as "
					    "separate files");
		vec_push(&file->parts,
			 (struct input_part){ size == store->size
						      ? xstrdup(name)
						      : xasprintf("%s, part %zu", name, number),
					      byte_store_slice(&rest, 0, size), size, fault });
		offset += size;
	}
	return NULL;
}

static struct byte_store contents_of(const struct input_file *file,
				     const struct wrapped_file *inner)
{
	return byte_store_slice(&file->wrapper.contents, inner->offset, inner->size);
}

static struct error *add_wrapped_parts(struct input_file *file)
{
	uint64_t weight = 0, size = 0;
	const char *fault = NULL;
	vec_for_each(inner, &file->wrapper.files) {
		const struct byte_store store = contents_of(file, inner);
		fault = fault ?: inner->fault;
		if (!input_starts_a_recording(&store))
			continue;
		AUTO_FREE char *name =
			xasprintf("%s%s%s", file->name, *inner->name ? ": " : "", inner->name);
		struct error *error = add_parts(file, name, &store, TAKE(fault), &weight);
		if (error)
			return error;
		size += store.size;
	}
	if (!size)
		return fault ? error_format("cannot unpack it: %s", fault)
			     : error_format("not a recording: it unpacks to neither a .krec file "
					    "nor a perf.data");
	/* What was lost after the last recording may have been another. */
	const char **last_fault = &file->parts.data[file->parts.len - 1].fault;
	*last_fault = *last_fault ?: fault;
	vec_for_each(part, &file->parts)
		part->paid_size = (uint64_t)((unsigned __int128)part->store.size *
					     MIN(file->store.size, size) / size);
	return NULL;
}

static struct error *find_parts(struct input_file *file)
{
	struct error *error = !file->store.size || input_starts_a_recording(&file->store)
				      ? NULL
				      : wrapper_open(&file->store, &file->wrapper);
	if (error)
		return error;
	return file->wrapper.is_wrapper
		       ? add_wrapped_parts(file)
		       : add_parts(file, file->name, &file->store, NULL, &(uint64_t){ 0 });
}

static bool folder_has(const char *folder, const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
	return access(path, F_OK) == 0;
}

struct error *input_file_open(struct input_file *file, const char *path)
{
	*file = INPUT_FILE_NONE;
	file->name = strcmp(path, "-") == 0 ? "standard input" : path;
	file->folder = folder_has(path, "kcore_dir") ? path : NULL;
	if (folder_has(path, "data.0"))
		return error_format("%s: written by perf record --threads; join its parts with "
				    "perf inject -i FOLDER -o FILE",
				    path);
	if (folder_has(path, ".") && !folder_has(path, "data"))
		return error_format("%s: not a recording, but a folder that has none", path);
	AUTO_FREE char *inner = folder_has(path, "data") ? xasprintf("%s/data", path) : NULL;
	struct error *error = byte_store_open(inner ?: path, &file->store) ?: find_parts(file);
	return error ? error_prefix(error, "%s", file->name) : NULL;
}

struct error *input_file_borrow(struct input_file *file, const char *name,
				const struct byte_store *store)
{
	*file = INPUT_FILE_NONE;
	file->name = name;
	file->store = *store;
	file->is_borrowed = true;
	struct error *error = find_parts(file);
	return error ? error_prefix(error, "%s", name) : NULL;
}

void input_file_close(struct input_file *file)
{
	vec_for_each(part, &file->parts)
		free(part->name);
	vec_deinit(&file->parts);
	wrapper_close(&file->wrapper);
	if (!file->is_borrowed)
		byte_store_close(&file->store);
}

static bool wraps_a_recording(const struct byte_store *store)
{
	struct input_file file = INPUT_FILE_NONE;
	bool may_hold = error_discard(wrapper_open(store, &file.wrapper));
	vec_for_each(inner, &file.wrapper.files) {
		const struct byte_store contents = contents_of(&file, inner);
		may_hold |= inner->fault || input_starts_a_recording(&contents);
	}
	wrapper_close(&file.wrapper);
	return may_hold;
}

/* One that is only called like a recording, or cannot be read, is not passed over in silence. */
static bool may_be_recording(const char *path)
{
	AUTO_BYTE_STORE struct byte_store store = { .fd = -1 };
	const bool is_wrapper = wrapper_has_name(path);
	return text_ends_with(path, ".krec") ||
	       (is_wrapper && strstr(text_basename(path), ".krec.")) ||
	       error_discard(byte_store_open(path, &store)) || input_starts_a_recording(&store) ||
	       (is_wrapper && wraps_a_recording(&store));
}

static bool is_folder_of_perf(const char *path)
{
	return folder_has(path, "data") &&
	       (folder_has(path, "kcore_dir") || folder_has(path, "data.0"));
}

/* Such as latest.krec, whose target is listed under its own name. */
static bool links_into(const char *path, const char *top)
{
	AUTO_FREE char *target = realpath(path, NULL);
	return target && top && text_starts_with(target, top) && target[strlen(top)] == '/' &&
	       !strstr(target + strlen(top), "/.") && !text_ends_with(target, ".old");
}

static void list_folder(const char *top, const char *folder, size_t depth, struct arena *arena,
			path_vec *out)
{
	AUTO_FREE struct dirent **entries = NULL;
	const int count = scandir(folder, &entries, NULL, versionsort);
	for (int i = 0; i < count; i++) {
		AUTO_FREE struct dirent *entry = entries[i];
		AUTO_FREE char *path = xasprintf(
			"%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/", entry->d_name);
		struct stat status;
		/* krec and perf keep the file that they replace as NAME.old. */
		if (entry->d_name[0] == '.' || text_ends_with(path, ".old") ||
		    stat(path, &status) != 0 || (entry->d_type == DT_LNK && links_into(path, top)))
			continue;
		if (S_ISREG(status.st_mode) ? may_be_recording(path) : is_folder_of_perf(path))
			vec_push(out, arena_copy(arena, path, strlen(path)));
		else if (S_ISDIR(status.st_mode) && depth < MAX_FOLDER_DEPTH &&
			 entry->d_type != DT_LNK)
			list_folder(top, path, depth + 1, arena, out);
	}
}

void input_list_files(const char *path, struct arena *arena, path_vec *out)
{
	const size_t before = out->len;
	AUTO_FREE char *top = realpath(path, NULL);
	if (strcmp(path, "-") != 0 && !is_folder_of_perf(path) && !folder_has(path, "data.0"))
		list_folder(top, path, 0, arena, out);
	if (out->len == before)
		vec_push(out, path);
}
