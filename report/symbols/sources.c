/*
 * A recording may name any file as a source. So a path is opened as it stands only if a local debug
 * file of the right build names it, or if it is a script that ran on this machine and has not
 * changed since; otherwise it is looked for under --source-dir alone. Either way it must be named
 * like source code.
 */
#include "report/symbols/sources.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/file.h"
#include "libcommon/base/text.h"
#include "report/symbols/debuginfod.h"
#include "report/symbols/local.h"
#include "report/symbols/search.h"

#include <limits.h>
#include <sys/stat.h>

#define MAX_SOURCE_SIZE (64 * MIB)

struct source_file {
	struct buffer text; /* with NULs for line ends */
	u32_vec line_starts;
};

struct sources {
	struct strpool strings;
	struct hashmap packed_by_file_and_line; /* gives the text's ID */
	struct hashmap by_image_and_file;	/* indexes `files` */
	VEC(struct source_file) files;
};

struct sources *sources_create(void)
{
	return xcalloc(1, sizeof(struct sources));
}

void sources_destroy(struct sources *sources)
{
	vec_for_each(file, &sources->files) {
		buffer_deinit(&file->text);
		vec_deinit(&file->line_starts);
	}
	vec_deinit(&sources->files);
	hashmap_deinit(&sources->packed_by_file_and_line);
	hashmap_deinit(&sources->by_image_and_file);
	strpool_deinit(&sources->strings);
	free(sources);
}

void sources_tidy_path(char *path)
{
	char *const start = path + (path[0] == '/');
	char *out = start;
	size_t folders = 0; /* written so far, that a ".." may cancel */
	for (const char *in = start; *in;) {
		const size_t len = strcspn(in, "/"), whole = len + (in[len] == '/');
		const bool is_up = len == 2 && in[0] == '.' && in[1] == '.';
		if (is_up && folders) {
			for (out--, folders--; out > start && out[-1] != '/';)
				out--;
		} else if (len && !(len == 1 && in[0] == '.')) {
			memmove(out, in, whole);
			out += whole;
			folders += !is_up;
		}
		in += whole;
	}
	*out = '\0';
}

static bool is_named_like_source(const char *path)
{
	static const char endings[] =
		" c h cc cp cpp cxx c++ C H hh hpp hxx h++ ipp tcc inl inc def i "
		"ii s S asm rs go zig d di m mm swift f f90 f95 F F90 for adb "
		"ads pas pp nim ml hs cu cuh ispc y yy l ll pyx tq odin v py java kt scala groovy "
		"clj ";
	const char *ending = strrchr(text_basename(path), '.');
	if (!ending) /* the C++ library's headers */
		return strstr(path, "/include/") != NULL;
	AUTO_FREE char *word = xasprintf(" %s ", ending + 1);
	return !strchr(ending, ' ') && strstr(endings, word);
}

static bool read_file(const char *path, struct source_file *ret)
{
	AUTO_CLOSE int fd = file_open_regular(path);
	struct buffer *text = &ret->text;
	struct stat status;
	/* The kernel's files claim to be empty, and reading one may block. */
	if (fd < 0 || fstat(fd, &status) || !status.st_size ||
	    error_discard(file_read_fd(fd, MAX_SOURCE_SIZE, text)) ||
	    memchr(text->data, 0, text->len)) {
		buffer_deinit(text);
		return false;
	}
	for (char *line = buffer_text(text), *next; *line; line = next) {
		char *end = strchrnul(line, '\n');
		next = end + (*end == '\n');
		end[end > line && end[-1] == '\r' ? -1 : 0] = '\0';
		vec_push(&ret->line_starts, (uint32_t)(line - (char *)text->data));
	}
	return true;
}

/* Tries ever shorter tails of the path, since the tree was elsewhere when it was built. */
static bool read_from_source_dirs(const struct catalog_options *options, const char *path,
				  struct source_file *ret)
{
	for (const char *tail = path; tail; tail = strchr(tail, '/')) {
		tail += *tail == '/';
		if (text_starts_with(tail, "../") ||
		    (!strchr(tail, '/') && !is_named_like_source(tail)))
			continue;
		for (size_t i = 0; i < options->source_dir_count; i++) {
			AUTO_FREE char *candidate =
				xasprintf("%s/%s", options->source_dirs[i], tail);
			if (is_named_like_source(candidate) && read_file(candidate, ret))
				return true;
		}
	}
	return false;
}

static void warn_if_edited(struct image *image, const char *path)
{
	struct stat source, built;
	if (!text_starts_with(path, "/usr/") && !stat(path, &source) &&
	    !stat(local_debug_path(image), &built) && source.st_mtime > built.st_mtime)
		catalog_warn(
			image->catalog, image, "give the sources as they were with --source-dir",
			"%s has changed since it was compiled, so its lines may be out of step",
			path);
}

/* The target chose the path, so a link must not lead to another kind of file. */
static bool is_unchanged_script(const struct image *image, const char *path)
{
	struct stat status;
	AUTO_FREE char *real =
		image->recorded_here_unix_ns && *path == '/' ? realpath(path, NULL) : NULL;
	return real && text_ends_with(path, ".py") && text_ends_with(real, ".py") &&
	       !stat(real, &status) && clock_to_ns(status.st_mtim) <= image->recorded_here_unix_ns;
}

static struct source_file load(struct catalog *catalog, struct image *image, const char *file)
{
	struct source_file source = { 0 };
	AUTO_FREE char *path = xstrndup(file, PATH_MAX);
	sources_tidy_path(path);
	if (!is_named_like_source(path) ||
	    read_from_source_dirs(&catalog->options, path, &source) || !image ||
	    (is_unchanged_script(image, path) && read_file(path, &source)) ||
	    !local_names_source(image, file))
		return source;
	AUTO_FREE char *rooted =
		xasprintf("%s%s", path[0] == '/' ? catalog->options.symfs ?: "" : "", path);
	if (read_file(rooted, &source)) {
		warn_if_edited(image, rooted);
	} else if (path[0] == '/') {
		AUTO_FREE char *cached =
			debuginfod_fetch(image, &image->info.id, DEBUGINFOD_SOURCE, path);
		if (cached)
			read_file(cached, &source);
	}
	return source;
}

void catalog_add_source(struct catalog *catalog, const char *file, uint32_t line, const char *text)
{
	struct sources *sources = catalog->sources;
	const uint64_t key = hashmap_pair(strpool_add(&sources->strings, file), line);
	hashmap_put(&sources->packed_by_file_and_line, key, strpool_add(&sources->strings, text));
}

const char *catalog_source(struct catalog *catalog, uint32_t image, const char *file, uint32_t line)
{
	struct sources *sources = catalog->sources;
	const str_id name = strpool_add(&sources->strings, file);
	const str_id packed =
		hashmap_get(&sources->packed_by_file_and_line, hashmap_pair(name, line));
	if (packed != NO_ID)
		return strpool_get(&sources->strings, packed);
	if (!name)
		return NULL;
	const uint32_t id = hashmap_intern(&sources->by_image_and_file, hashmap_pair(image, name),
					   (uint32_t)sources->files.len);
	if (id == sources->files.len)
		vec_push(&sources->files, load(catalog, catalog_image(catalog, image), file));
	const struct source_file *source = &sources->files.data[id];
	if (!line || line > source->line_starts.len)
		return NULL;
	return (const char *)source->text.data + source->line_starts.data[line - 1];
}
