#include "report/replay/wrapper.h"

#include "format/layout.h"
#include "libcommon/base/file.h"
#include "libcommon/base/text.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <strings.h>
#include <unistd.h>

enum {
	BLOCK_SIZE = 16 << 10, /* a cut loses what was unpacked of the last one */
	MAX_DEPTH = 3,
	MAX_FILES = 1 << 16,
};

/* A recording is compressed already. Longer suffixes come first. */
static const struct wrapper_kind {
	const char *suffix;
	int format;
	int filter;
	const char *options;
} kinds[] = {
	{ ".tar.gz", ARCHIVE_FORMAT_TAR, ARCHIVE_FILTER_GZIP, "compression-level=0,!timestamp" },
	{ ".tgz", ARCHIVE_FORMAT_TAR, ARCHIVE_FILTER_GZIP, "compression-level=0,!timestamp" },
	{ ".tar.xz", ARCHIVE_FORMAT_TAR, ARCHIVE_FILTER_XZ, "" },
	{ ".tar.bz2", ARCHIVE_FORMAT_TAR, ARCHIVE_FILTER_BZIP2, "" },
	{ ".tar.zst", ARCHIVE_FORMAT_TAR, ARCHIVE_FILTER_ZSTD, "" },
	{ ".tar", ARCHIVE_FORMAT_TAR, ARCHIVE_FILTER_NONE, "" },
	{ ".zip", ARCHIVE_FORMAT_ZIP, ARCHIVE_FILTER_NONE, "compression=store" },
	{ ".gz", ARCHIVE_FORMAT_RAW, ARCHIVE_FILTER_GZIP, "compression-level=0,!timestamp" },
	{ ".xz", ARCHIVE_FORMAT_RAW, ARCHIVE_FILTER_XZ, "" },
	{ ".bz2", ARCHIVE_FORMAT_RAW, ARCHIVE_FILTER_BZIP2, "" },
	{ ".zst", ARCHIVE_FORMAT_RAW, ARCHIVE_FILTER_ZSTD, "" },
};

static const struct wrapper_kind *kind_by_name(const char *name)
{
	const size_t len = strlen(name);
	for (const struct wrapper_kind *kind = kinds; kind < kinds + ARRAY_SIZE(kinds); kind++)
		if (len >= strlen(kind->suffix) &&
		    strcasecmp(name + len - strlen(kind->suffix), kind->suffix) == 0)
			return kind;
	return NULL;
}

bool wrapper_has_name(const char *path)
{
	return kind_by_name(path);
}

static void free_archive_at(struct archive **archive)
{
	archive_free(*archive);
}

static const char *fault_of(struct archive *archive)
{
	return archive_error_string(archive) ?: "it is cut short or damaged";
}

struct source {
	struct byte_store store;
	uint64_t offset;
	uint8_t block[BLOCK_SIZE];
};

static la_ssize_t read_source(struct archive *archive, void *context, const void **ret)
{
	(void)archive;
	struct source *source = context;
	const size_t size = (size_t)MIN(source->store.size - source->offset, (uint64_t)BLOCK_SIZE);
	*ret = source->block;
	source->offset += size;
	return byte_store_read(&source->store, source->offset - size, source->block, size)
		       ? (la_ssize_t)size
		       : ARCHIVE_FATAL;
}

static la_int64_t seek_source(struct archive *archive, void *context, la_int64_t offset, int whence)
{
	(void)archive;
	struct source *source = context;
	const uint64_t to = (uint64_t)offset + (whence == SEEK_END   ? source->store.size
						: whence == SEEK_CUR ? source->offset
								     : 0);
	if (to > source->store.size)
		return ARCHIVE_FATAL;
	source->offset = to;
	return (la_int64_t)to;
}

static int open_source(struct archive *archive, struct source *source)
{
	archive_read_support_format_raw(archive);
	archive_read_support_format_tar(archive);
	archive_read_support_format_zip(archive);
	archive_read_support_filter_gzip(archive);
	archive_read_support_filter_xz(archive);
	archive_read_support_filter_bzip2(archive);
	/* A recording is a zstd stream itself, which libarchive would go on to unpack. */
	uint32_t magic;
	if (byte_store_read(&source->store, 0, &magic, sizeof(magic)) &&
	    (magic == 0xfd2fb528 || magic == 0x184d2a50))
		archive_read_append_filter(archive, ARCHIVE_FILTER_ZSTD);
	archive_read_set_read_callback(archive, read_source);
	archive_read_set_seek_callback(archive, seek_source);
	archive_read_set_callback_data(archive, source);
	return archive_read_open1(archive);
}

static struct error *too_large(void)
{
	return error_format("refused: it unpacks to more than %d files, or 512 MiB plus 256 times "
			    "its size; if you trust it, unpack it yourself",
			    MAX_FILES);
}

static struct error *append_file(struct wrapper *wrapper, struct archive *archive, uint64_t limit,
				 struct wrapped_file *file)
{
	uint8_t block[BLOCK_SIZE];
	la_ssize_t got;
	while ((got = archive_read_data(archive, block, sizeof(block))) > 0) {
		file->size += (uint64_t)got;
		wrapper->contents.size += (uint64_t)got;
		if (wrapper->contents.size > limit)
			return too_large();
		const int errnum = file_write_all(wrapper->contents.fd, block, (size_t)got);
		if (errnum)
			return error_errno(errnum, "cannot unpack it");
	}
	file->fault = got ? xstrdup(fault_of(archive)) : NULL;
	return NULL;
}

/* Appends the files that the store holds, unless it is no wrapper. */
static struct error *unpack(struct wrapper *wrapper, struct byte_store store, uint64_t limit)
{
	struct source source = { .store = store };
	CLEANUP(free_archive_at) struct archive *archive = archive_read_new();
	if (!archive)
		alloc_fail();
	const size_t first = wrapper->files.len;
	struct archive_entry *entry;
	int status = open_source(archive, &source);
	while (status >= ARCHIVE_WARN &&
	       (status = archive_read_next_header(archive, &entry)) >= ARCHIVE_WARN &&
	       status != ARCHIVE_EOF && status != ARCHIVE_RETRY) {
		const bool is_raw = archive_format(archive) == ARCHIVE_FORMAT_RAW;
		if (is_raw && archive_filter_code(archive, 0) == ARCHIVE_FILTER_NONE)
			return NULL;
		if (wrapper->files.len == MAX_FILES)
			return too_large();
		const char *name = is_raw ? "" : archive_entry_pathname(entry) ?: "?";
		vec_push(&wrapper->files,
			 (struct wrapped_file){ .name = xstrdup(name),
						.offset = wrapper->contents.size });
		struct wrapped_file *file = &wrapper->files.data[wrapper->files.len - 1];
		struct error *error = append_file(wrapper, archive, limit, file);
		if (error)
			return error;
	}
	wrapper->is_wrapper = true;
	if (status == ARCHIVE_EOF)
		return NULL;
	if (wrapper->files.len == first)
		return error_format(
			"cannot unpack it: %s; copy the file again, or unpack it yourself",
			fault_of(archive));
	char **fault = &wrapper->files.data[wrapper->files.len - 1].fault;
	*fault = *fault ?: xstrdup(fault_of(archive));
	return NULL;
}

struct error *wrapper_open(const struct byte_store *store, struct wrapper *wrapper)
{
	const uint64_t limit = layout_allowance(store->size);
	struct error *error =
		byte_store_create(&wrapper->contents) ?: unpack(wrapper, *store, limit);
	/* Such as the .gz in the .zip that a build server makes of whatever it is given. */
	for (size_t depth = 1, i = 0; depth < MAX_DEPTH; depth++) {
		for (const size_t end = wrapper->files.len; i < end && !error; i++) {
			const struct wrapped_file file = wrapper->files.data[i];
			const size_t before = wrapper->files.len;
			if (!file.size || !kind_by_name(file.name))
				continue;
			error = unpack(wrapper,
				       byte_store_slice(&wrapper->contents, file.offset, file.size),
				       limit);
			for (size_t inner = before; inner < wrapper->files.len; inner++) {
				AUTO_FREE char *name = wrapper->files.data[inner].name;
				wrapper->files.data[inner].name =
					*name ? xasprintf("%s/%s", file.name, name)
					      : xstrndup(file.name,
							 strlen(file.name) -
								 strlen(strrchr(file.name, '.')));
				wrapper->files.data[i].size = 0;
			}
		}
	}
	return error;
}

void wrapper_close(struct wrapper *wrapper)
{
	vec_for_each(file, &wrapper->files) {
		free(file->name);
		free(file->fault);
	}
	vec_deinit(&wrapper->files);
	byte_store_close(&wrapper->contents);
}

static bool write_entry(struct archive *archive, const char *name,
			const struct byte_store *recording)
{
	struct archive_entry *entry = archive_entry_new();
	archive_entry_set_pathname(entry, name);
	archive_entry_set_mode(entry, AE_IFREG | 0600);
	archive_entry_set_size(entry, (la_int64_t)recording->size);
	bool is_good = archive_write_header(archive, entry) >= ARCHIVE_WARN;
	archive_entry_free(entry);
	uint8_t block[BLOCK_SIZE];
	for (uint64_t at = 0; at < recording->size && is_good; at += BLOCK_SIZE) {
		const size_t size = (size_t)MIN(recording->size - at, (uint64_t)BLOCK_SIZE);
		is_good = byte_store_read(recording, at, block, size) &&
			  archive_write_data(archive, block, size) == (la_ssize_t)size;
	}
	return is_good;
}

struct error *wrapper_wrap(struct byte_store *recording, const char *path)
{
	const struct wrapper_kind *kind = path ? kind_by_name(path) : NULL;
	if (!kind)
		return NULL;
	AUTO_FREE char *stem =
		xstrndup(text_basename(path), strlen(text_basename(path)) - strlen(kind->suffix));
	AUTO_FREE char *name =
		xasprintf("%s%s", stem, text_ends_with(stem, ".krec") ? "" : ".krec");
	AUTO_BYTE_STORE struct byte_store wrapped = { .fd = -1 };
	struct error *error = byte_store_create(&wrapped);
	if (error)
		return error;
	CLEANUP(free_archive_at) struct archive *archive = archive_write_new();
	if (!archive)
		alloc_fail();
	if (archive_write_set_format(archive, kind->format) ||
	    archive_write_add_filter(archive, kind->filter) ||
	    archive_write_set_options(archive, kind->options) ||
	    archive_write_set_bytes_in_last_block(archive, 1) ||
	    archive_write_open_fd(archive, wrapped.fd) || !write_entry(archive, name, recording) ||
	    archive_write_close(archive))
		return error_format("cannot make a %s file: %s", kind->suffix, fault_of(archive));
	byte_store_close(recording);
	*recording = wrapped;
	wrapped.fd = -1;
	byte_store_measure(recording);
	return NULL;
}
