#include "report/symbols/search.h"

#include "libcommon/base/facts.h"
#include "libcommon/base/file.h"
#include "libcommon/base/text.h"
#include "libcommon/elf/container.h"
#include "libcommon/elf/decompress.h"
#include "libcommon/elf/sections.h"
#include "report/symbols/debuginfod.h"
#include "report/symbols/module_index.h"

#include <dirent.h>
#include <limits.h>
#include <unistd.h>
#include <zlib.h>

#define MAX_MODULE_SIZE (1024 * MIB)

struct search {
	struct image *image;
	const struct catalog_options *options;
	struct build_id id;
	struct found_files *files;
	const char *root;	 /* --symfs, or "" */
	VEC(char *) debug_roots; /* each is laid out like /usr/lib/debug */
	char *other_build;	 /* the first file that was refused */
	/* From the binary's .gnu_debuglink, once that has been read. */
	char *link;
	uint32_t link_crc;
};

bool search_expand_module(const char *path, struct buffer *out)
{
	AUTO_CLOSE int fd = strstr(text_basename(path), ".ko.") ? file_open_regular(path) : -1;
	AUTO_BUFFER struct buffer stored = { 0 };
	uint8_t magic[8];
	enum compression compression;
	return fd >= 0 && file_read_at(fd, 0, magic, sizeof(magic)) &&
	       decompress_detect(magic, sizeof(magic), &compression) &&
	       !error_discard(file_read_fd(fd, MAX_MODULE_SIZE, &stored)) &&
	       decompress(compression, stored.data, stored.len, MAX_MODULE_SIZE, out);
}

/* An ELF file, which may be a compressed module, or NULL. */
static struct binary *open_binary(const char *path)
{
	struct binary *binary = NULL;
	AUTO_BUFFER struct buffer module = { 0 };
	if (search_expand_module(path, &module)) {
		error_discard(binary_open_memory(module.data, module.len, &binary));
	} else {
		const int fd = file_open_regular(path);
		if (fd >= 0)
			error_discard(binary_open(fd, &binary));
	}
	if (binary && binary_layout(binary)->type == ET_CORE)
		binary_destroy(TAKE(binary));
	return binary;
}

static struct binary *open_again(const char *path, const struct binary *binary)
{
	const uint64_t start = binary_layout(binary)->start;
	if (!start)
		return open_binary(path);
	AUTO_CLOSE int fd = file_open_regular(path);
	return container_open_next(fd, start);
}

void found_file_deinit(struct found_file *file)
{
	free(file->path);
	binary_destroy(file->binary);
	*file = (struct found_file){ 0 };
}

static bool has_code(const struct binary *binary)
{
	const struct binary_layout *layout = binary_layout(binary);
	vec_for_each(section, &layout->sections)
		if (section->flags & SHF_EXECINSTR && section->type != SHT_NOBITS)
			return true;
	return !layout->sections.len;
}

/* How much a file tells beyond what a stripped binary does. */
enum worth {
	WORTH_NOTHING,
	WORTH_SYMBOLS,
	WORTH_DWARF,
};

static enum worth worth_of(const struct binary *binary)
{
	if (binary && binary_find_section(binary, ".debug_info"))
		return WORTH_DWARF;
	return binary && binary_find_section(binary, ".symtab") ? WORTH_SYMBOLS : WORTH_NOTHING;
}

static bool has_dwarf(const struct search *search)
{
	return worth_of(search->files->debug.binary) == WORTH_DWARF;
}

/* Takes over a binary that is known to be of the right build. */
static void keep(struct search *search, const char *path, struct binary *binary)
{
	struct found_files *files = search->files;
	const bool is_best_debug = worth_of(binary) > worth_of(files->debug.binary);
	if (!files->code.binary && has_code(binary)) {
		files->code = (struct found_file){ xstrdup(path), binary };
		binary = is_best_debug ? open_again(path, binary) : NULL;
	}
	if (binary && is_best_debug) {
		found_file_deinit(&files->debug);
		files->debug = (struct found_file){ xstrdup(path), TAKE(binary) };
	}
	binary_destroy(binary);
}

static bool has_crc(const char *path, uint32_t wanted)
{
	AUTO_CLOSE int fd = file_open_regular(path);
	AUTO_FREE uint8_t *bytes = xmalloc(MIB);
	uLong crc = 0;
	for (ssize_t got; fd >= 0 && (got = read(fd, bytes, MIB)) > 0;)
		crc = crc32(crc, bytes, (uInt)got);
	return crc == wanted;
}

static bool is_same_build(const struct search *search, const char *path, struct binary *binary)
{
	if (!search->id.is_content_hash)
		return build_id_equal(&binary_layout(binary)->gnu_build_id, &search->id);
	if (search->link && !has_code(binary))
		return has_crc(path, search->link_crc);
	struct object_info info;
	binary_describe(binary, &info);
	return build_id_equal(&info.id, &search->id);
}

static PRINTF_LIKE(2, 3) void consider(struct search *search, const char *path_format, ...)
{
	if (search->files->code.binary && has_dwarf(search))
		return;
	va_list args;
	va_start(args, path_format);
	AUTO_FREE char *path = xvasprintf(path_format, args);
	va_end(args);
	struct binary *binary = open_binary(path);
	if (binary && is_same_build(search, path, binary))
		keep(search, path, TAKE(binary));
	else if (binary && !search->other_build)
		search->other_build = TAKE(path);
	binary_destroy(binary);
}

/* A file that is found so has the outer file's path. */
static void consider_members(struct search *search, const char *folder, const char *outer)
{
	AUTO_FREE char *path = xasprintf("%s/%s", folder, outer + (outer[0] == '/'));
	AUTO_CLOSE int fd = search->files->code.binary ? -1 : file_open_regular(path);
	struct binary *member;
	for (uint64_t from = 1; fd >= 0 && (member = container_open_next(fd, from));) {
		from = binary_layout(member)->start + 1;
		if (is_same_build(search, path, member)) {
			keep(search, path, member);
			return;
		}
		binary_destroy(member);
	}
}

static void consider_container(struct search *search, const char *member_path)
{
	AUTO_FREE char *outer = xstrndup(member_path, container_outer_length(member_path));
	if (outer[0] != '/')
		return;
	consider_members(search, search->root, outer);
	if (*search->root)
		consider_members(search, search->root, text_basename(outer));
	for (size_t i = 0; i < search->options->debug_dir_count; i++)
		consider_members(search, search->options->debug_dirs[i], text_basename(outer));
}

static void consider_by_build_id(struct search *search)
{
	if (search->id.is_content_hash || search->id.size < 2)
		return;
	const struct build_id_text id = build_id_format(&search->id);
	vec_for_each(root, &search->debug_roots) {
		consider(search, "%s/.build-id/%.2s/%s.debug", *root, id.text, id.text + 2);
		consider(search, "%s/.build-id/%.2s/%s", *root, id.text, id.text + 2);
	}
	const char *home = getenv("HOME");
	if (home && !*search->root) { /* perf's cache */
		consider(search, "%s/.debug/.build-id/%.2s/%s/elf", home, id.text, id.text + 2);
		consider(search, "%s/.debug/.build-id/%.2s/%s/debug", home, id.text, id.text + 2);
		consider(search, "%s/.debug/.build-id/%.2s/%s/vdso", home, id.text, id.text + 2);
	}
}

static char *folder_of(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? xstrndup(path, (size_t)(slash - path)) : xstrdup(".");
}

static void consider_debug_link(struct search *search, const char *recorded_folder)
{
	const struct found_file *code = &search->files->code;
	const struct section *section =
		code->binary ? binary_find_section(code->binary, ".gnu_debuglink") : NULL;
	AUTO_BUFFER struct buffer bytes = { 0 };
	if (!section || error_discard(binary_read_section(code->binary, section, PATH_MAX, &bytes)))
		return;
	struct cursor cursor = cursor_make(bytes.data, bytes.len);
	search->link = xstrdup(text_basename(cursor_string(&cursor)));
	cursor_bytes(&cursor, -cursor.pos % sizeof(uint32_t));
	search->link_crc = cursor_u32(&cursor);
	AUTO_FREE char *folder = folder_of(code->path);
	consider(search, "%s/%s", folder, search->link);
	consider(search, "%s/.debug/%s", folder, search->link);
	vec_for_each(root, &search->debug_roots) {
		consider(search, "%s%s/%s", *root, recorded_folder, search->link);
		consider(search, "%s/%s", *root, search->link);
	}
}

/* A program that --redact renamed has only its build ID left to be known by. */
static void consider_any_name(struct search *search, const char *folder)
{
	DIR *entries = opendir(folder);
	if (!entries)
		return;
	char *other_build = TAKE(search->other_build);
	for (const struct dirent *entry; (entry = readdir(entries));)
		consider(search, "%s/%s", folder, entry->d_name);
	closedir(entries);
	free(search->other_build);
	search->other_build = other_build;
}

static void consider_binary(struct search *search)
{
	const char *recorded = search->image->info.path;
	AUTO_FREE char *path = xstrndup(recorded, text_undeleted_length(recorded));
	AUTO_FREE char *folder = folder_of(path);
	const char *name = text_basename(path);
	if (!search->files->code.binary && path[0] == '/')
		consider(search, "%s%s", search->root, path);
	if (*search->root)
		consider(search, "%s/%s", search->root, name);
	consider_container(search, path);
	consider_by_build_id(search);
	vec_for_each(root, &search->debug_roots) {
		consider(search, "%s/%s", *root, name);
		consider(search, "%s/%s", *root, path + (path[0] == '/'));
	}
	if (text_starts_with(path, REDACTED_PROGRAM_PREFIX)) {
		consider_any_name(search, search->root);
		for (size_t i = 0; i < search->options->debug_dir_count; i++)
			consider_any_name(search, search->options->debug_dirs[i]);
	}
	consider_debug_link(search, folder);
	vec_for_each(root, &search->debug_roots) {
		consider(search, "%s/%s.debug", *root, name);
		consider(search, "%s/%s.debug", *root, path + (path[0] == '/'));
	}
}

static void consider_given_vmlinux(struct search *search)
{
	struct image *image = search->image;
	const char *path = search->options->vmlinux;
	struct binary *binary = open_binary(path);
	if (!binary) {
		catalog_warn(image->catalog, image, "give the uncompressed vmlinux, not a vmlinuz",
			     "--vmlinux %s is not a readable ELF file", path);
	} else if (!search->id.size) {
		catalog_warn(image->catalog, image, "make sure that it is the kernel that ran",
			     "%s is used unchecked: the recording has no build ID for its kernel",
			     path);
		keep(search, path, binary);
	} else if (is_same_build(search, path, binary)) {
		keep(search, path, binary);
	} else {
		catalog_warn(image->catalog, image, "give the vmlinux of the kernel that ran",
			     "%s was not used: its build ID is not the kernel's, %s", path,
			     build_id_format(&search->id).text);
		binary_destroy(binary);
	}
}

static void consider_kernel(struct search *search)
{
	const char *release = search->image->kernel_release;
	if (search->options->vmlinux)
		consider_given_vmlinux(search);
	if (!search->id.size)
		return;
	consider_by_build_id(search);
	for (size_t i = 0; i <= search->debug_roots.len; i++) {
		const char *root =
			i < search->debug_roots.len ? search->debug_roots.data[i] : search->root;
		consider(search, "%s/boot/vmlinux-%s", root, release);
		consider(search, "%s/lib/modules/%s/vmlinux", root, release);
		consider(search, "%s/lib/modules/%s/build/vmlinux", root, release);
		consider(search, "%s/vmlinux-%s", root, release);
		consider(search, "%s/vmlinux", root);
	}
	consider(search, "vmlinux");
}

static void consider_modules_under(struct search *search, const char *folder)
{
	if (search->files->code.binary && has_dwarf(search))
		return;
	AUTO_VEC module_paths paths = { 0 };
	module_index_find(&search->image->catalog->module_index, folder, search->image->info.path,
			  &paths);
	vec_for_each(path, &paths)
		consider(search, "%s", *path);
}

static void consider_module(struct search *search)
{
	const struct catalog_options *options = search->options;
	const char *release = search->image->kernel_release;
	consider_by_build_id(search);
	for (size_t i = 0; *release && i <= search->debug_roots.len; i++) {
		const char *root =
			i < search->debug_roots.len ? search->debug_roots.data[i] : search->root;
		AUTO_FREE char *folder = xasprintf("%s/lib/modules/%s", root, release);
		consider_modules_under(search, folder);
	}
	for (size_t i = 0; i < options->debug_dir_count; i++)
		consider_modules_under(search, options->debug_dirs[i]);
	if (options->vmlinux) { /* it may lie at the top of a build tree, or in a package's boot/ */
		AUTO_FREE char *tree = folder_of(options->vmlinux);
		AUTO_FREE char *package = xasprintf("%s/../lib/modules/%s", tree, release);
		consider_modules_under(search, package);
		consider_modules_under(search, tree);
	}
}

static void consider_remote(struct search *search, enum debuginfod_kind kind)
{
	AUTO_FREE char *path = debuginfod_fetch(search->image, &search->id, kind, NULL);
	if (path)
		consider(search, "%s", path);
}

static void search_deinit(struct search *search)
{
	vec_for_each(root, &search->debug_roots)
		free(*root);
	vec_deinit(&search->debug_roots);
	free(search->other_build);
	free(search->link);
}

static struct search search_start(struct image *image, const struct build_id *id,
				  struct found_files *files)
{
	const struct catalog_options *options = &image->catalog->options;
	struct search search = { image, options, *id, files, .root = options->symfs ?: "" };
	for (size_t i = 0; i < options->debug_dir_count; i++) {
		vec_push(&search.debug_roots, xstrdup(options->debug_dirs[i]));
		/* An unpacked debug package. */
		vec_push(&search.debug_roots,
			 xasprintf("%s/usr/lib/debug", options->debug_dirs[i]));
	}
	vec_push(&search.debug_roots, xasprintf("%s/usr/lib/debug", search.root));
	return search;
}

/* Distributions ship every binary with a link to a debug file that few people install. */
static bool is_from_distribution(const char *path)
{
	static const char *const folders[] = { "/usr/", "/lib", "/bin/", "/sbin/" };
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		if (text_starts_with(path, folders[i]))
			return !text_starts_with(path, "/usr/local/");
	return false;
}

static void warn_of_gaps(const struct search *search)
{
	struct image *image = search->image;
	const char *remedy =
		"for source lines, put the matching file under --debug-dir or --symfs, "
		"or set DEBUGINFOD_URLS";
	if (has_dwarf(search))
		return;
	if (search->other_build)
		catalog_warn(image->catalog, image, remedy,
			     "%s was not used: it is not the recorded build (%s %s)",
			     search->other_build,
			     search->id.is_content_hash ? "content hash" : "build ID",
			     build_id_format(&search->id).text);
	else if (search->link && image->info.kind == OBJECT_BINARY &&
		 !is_from_distribution(image->info.path))
		catalog_warn(image->catalog, image, remedy,
			     "the debug file of %s, %s, was not found", image->info.path,
			     search->link);
}

void search_files(struct image *image, struct found_files *files)
{
	struct object_info info = image->info;
	struct found_file given = files->code;
	if (given.binary)
		binary_describe(given.binary, &info);
	CLEANUP(search_deinit) struct search search = search_start(image, &info.id, files);
	if (worth_of(given.binary) && binary_layout(given.binary)->start)
		keep(&search, given.path, open_again(given.path, given.binary));
	else if (worth_of(given.binary))
		consider(&search, "%s", given.path);
	if (info.kind == OBJECT_KERNEL)
		consider_kernel(&search);
	else if (info.kind == OBJECT_MODULE && info.id.size)
		consider_module(&search);
	else if (info.kind == OBJECT_BINARY && info.id.size)
		consider_binary(&search);
	else if (info.kind == OBJECT_VDSO)
		consider_by_build_id(&search);
	else
		return;
	if (!has_dwarf(&search))
		consider_remote(&search, DEBUGINFOD_DEBUG_FILE);
	warn_of_gaps(&search);
}

void search_code_remotely(struct image *image, struct found_files *files)
{
	CLEANUP(search_deinit) struct search search = search_start(image, &image->info.id, files);
	if (!files->code.binary)
		consider_remote(&search, DEBUGINFOD_BINARY);
}

struct found_file search_shared_debug_file(struct image *image, const char *debug_path,
					   const char *link, const struct build_id *id)
{
	struct found_files files = { 0 };
	CLEANUP(search_deinit) struct search search = search_start(image, id, &files);
	AUTO_FREE char *real_path = realpath(debug_path, NULL);
	AUTO_FREE char *folder = folder_of(real_path ?: debug_path);
	const char *usual = "/usr/lib/debug/";
	const char *below_root = text_starts_with(link, usual) ? link + strlen(usual) : link;
	AUTO_VEC VEC(char *) paths = { 0 };
	vec_push(&paths, link[0] == '/' ? xasprintf("%s%s", search.root, link)
					: xasprintf("%s/%s", folder, link));
	vec_push(&paths, xasprintf("%s/%s", folder, text_basename(link)));
	const struct build_id_text text = build_id_format(id);
	vec_for_each(root, &search.debug_roots) {
		vec_push(&paths, xasprintf("%s/%s", *root, below_root));
		vec_push(&paths, xasprintf("%s/%s", *root, text_basename(link)));
		vec_push(&paths,
			 xasprintf("%s/.build-id/%.2s/%s.debug", *root, text.text, text.text + 2));
	}
	struct found_file found = { 0 };
	for (size_t i = 0; i <= paths.len && !found.path; i++) {
		found.path = i < paths.len
				     ? TAKE(paths.data[i])
				     : debuginfod_fetch(image, id, DEBUGINFOD_DEBUG_FILE, NULL);
		found.binary = found.path ? open_binary(found.path) : NULL;
		if (!found.binary || !is_same_build(&search, found.path, found.binary))
			found_file_deinit(&found);
	}
	vec_for_each(path, &paths)
		free(*path);
	return found;
}
