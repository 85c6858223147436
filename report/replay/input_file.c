#include "report/replay/input_file.h"

#include "format/layout.h"
#include "format/reader.h"
#include "report/replay/perf_header.h"

#include <unistd.h>

enum {
	MAX_PARTS = 4096
};

static bool starts_a_recording(const struct byte_store *store)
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
	return size && starts_a_recording(&rest) ? size : store->size;
}

struct error *input_parts_find(const char *name, const struct byte_store *store,
			       input_part_vec *out)
{
	uint64_t offset = 0, weight = 0;
	for (size_t number = 1; number == 1 || offset < store->size; number++) {
		const struct byte_store rest = byte_store_slice(store, offset, UINT64_MAX);
		const uint64_t size = measure_first(&rest, &weight);
		if (number > 1 && (number > MAX_PARTS || weight > layout_allowance(store->size)))
			return error_format(
				"%s: too many recordings are joined in it; give them as "
				"separate files",
				name);
		vec_push(out, (struct input_part){
				      size == store->size ? xstrdup(name)
							  : xasprintf("%s, part %zu", name, number),
				      byte_store_slice(&rest, 0, size) });
		offset += size;
	}
	return NULL;
}

void input_parts_deinit(input_part_vec *parts)
{
	vec_for_each(part, parts)
		free(part->name);
	vec_deinit(parts);
}

static bool folder_has(const char *folder, const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
	return access(path, F_OK) == 0;
}

struct error *input_file_open(struct input_file *file, const char *path)
{
	*file = (struct input_file){ .name = strcmp(path, "-") == 0 ? "standard input" : path,
				     .folder = folder_has(path, "kcore_dir") ? path : NULL,
				     .store.fd = -1 };
	if (folder_has(path, "data.0"))
		return error_format("%s: written by perf record --threads; join its parts with "
				    "perf inject -i FOLDER -o FILE",
				    path);
	AUTO_FREE char *inner = folder_has(path, "data") ? xasprintf("%s/data", path) : NULL;
	struct error *error = byte_store_open(inner ?: path, &file->store);
	return error ? error_prefix(error, "%s", file->name)
		     : input_parts_find(file->name, &file->store, &file->parts);
}

void input_file_close(struct input_file *file)
{
	input_parts_deinit(&file->parts);
	byte_store_close(&file->store);
}
