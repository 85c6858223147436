#include "report/replay/input_file.h"

#include "format/layout.h"
#include "format/reader.h"
#include "report/replay/perf_header.h"

#include <unistd.h>

enum {
	MAX_PARTS = 4096
};

static bool starts_a_recording(const struct source *source)
{
	uint8_t header[FILE_HEADER_SIZE];
	uint32_t version;
	return perf_header_matches(source) || (source_read(source, 0, header, sizeof(header)) &&
					       layout_decode_file_header(header, &version));
}

/* The size of the source's first recording, if another follows it. Else the source's. */
static uint64_t measure_first(const struct source *source, uint64_t *weight)
{
	const uint64_t size = perf_header_matches(source) ? perf_header_measure(source)
							  : reader_measure(source, weight);
	const struct source rest = source_slice(source, size, UINT64_MAX);
	return size && starts_a_recording(&rest) ? size : source->size;
}

struct error *input_parts_find(const char *name, const struct source *source, input_part_vec *out)
{
	uint64_t offset = 0, weight = 0;
	for (size_t number = 1; number == 1 || offset < source->size; number++) {
		const struct source rest = source_slice(source, offset, UINT64_MAX);
		const uint64_t size = measure_first(&rest, &weight);
		if (number > 1 && (number > MAX_PARTS || weight > layout_allowance(source->size)))
			return error_format(
				"%s: too many recordings are joined in it; give them as "
				"separate files",
				name);
		vec_push(out, (struct input_part){ size == source->size ? xstrdup(name)
									: xasprintf("%s, part %zu",
										    name, number),
						   source_slice(&rest, 0, size) });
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
				     .source.fd = -1 };
	if (folder_has(path, "data.0"))
		return error_format("%s: written by perf record --threads; join its parts with "
				    "perf inject -i FOLDER -o FILE",
				    path);
	AUTO_FREE char *inner = folder_has(path, "data") ? xasprintf("%s/data", path) : NULL;
	struct error *error = source_open(inner ?: path, &file->source);
	return error ? error_prefix(error, "%s", file->name)
		     : input_parts_find(file->name, &file->source, &file->parts);
}

void input_file_close(struct input_file *file)
{
	input_parts_deinit(&file->parts);
	source_close(&file->source);
}
