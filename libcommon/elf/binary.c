#include "libcommon/base/clock.h"
#include "libcommon/base/file.h"
#include "libcommon/base/hashmap.h"
#include "libcommon/base/text.h"
#include "libcommon/elf/decompress.h"
#include "libcommon/elf/sections.h"

#include <errno.h>
#include <gelf.h>
#include <sys/auxv.h>
#include <sys/stat.h>

/* Limits, far above real use. */
#define MAX_SECTIONS ((size_t)1 << 17)
#define MAX_PROGRAM_HEADERS 1024
#define MAX_SECTION_NAMES (16 * MIB)
#define MAX_NOTE_AREAS 32
#define MAX_HASHED (256 * MIB)

enum {
	COMPRESSED_WITH_ZSTD = 2 /* ELFCOMPRESS_ZSTD, which older headers lack */
};

struct binary {
	int fd; /* or -1, and then `image` holds the file */
	uint8_t *image;
	uint64_t whole_size;  /* of the file behind fd */
	uint64_t modified_ns; /* when it was opened */
	struct binary_layout layout;
	struct buffer section_names;
	struct build_id content_hash;
	unsigned note_areas_read;
};

static bool file_holds(const struct binary *binary, uint64_t file_offset, uint64_t size)
{
	return file_offset <= binary->layout.size && size <= binary->layout.size - file_offset;
}

/* Once the file is overwritten in place, its bytes are another program's. */
static bool is_unchanged(const struct binary *binary)
{
	struct stat status;
	return file_stat(binary->fd, &status) && (uint64_t)status.st_size == binary->whole_size &&
	       clock_to_ns(status.st_mtim) == binary->modified_ns;
}

bool binary_read_file(struct binary *binary, uint64_t file_offset, void *out, size_t size)
{
	if (!file_holds(binary, file_offset, size))
		return false;
	if (!binary->image)
		return file_read_at(binary->fd, binary->layout.start + file_offset, out, size) &&
		       is_unchanged(binary);
	if (size)
		memcpy(out, binary->image + file_offset, size);
	return true;
}

static void find_build_id(struct binary *binary, uint64_t file_offset, uint64_t size,
			  uint64_t alignment)
{
	struct build_id *id = &binary->layout.gnu_build_id;
	uint8_t bytes[4096];
	size = MIN(size, sizeof(bytes));
	if (id->size || binary->note_areas_read++ >= MAX_NOTE_AREAS ||
	    !binary_read_file(binary, file_offset, bytes, size))
		return;
	const size_t mask = alignment == 8 ? 7 : 3;
	for (struct cursor notes = cursor_make(bytes, size); cursor_left(&notes);) {
		const uint32_t name_size = cursor_u32(&notes);
		const uint32_t id_size = cursor_u32(&notes);
		const uint32_t type = cursor_u32(&notes);
		const uint8_t *name = cursor_bytes(&notes, name_size);
		cursor_bytes(&notes, -notes.pos & mask);
		const uint8_t *contents = cursor_bytes(&notes, id_size);
		if (!notes.failed && type == NT_GNU_BUILD_ID && name_size == 4 &&
		    memcmp(name, "GNU", 4) == 0) {
			id->size = (uint8_t)MIN(id_size, BUILD_ID_MAX);
			memcpy(id->bytes, contents, id->size);
			return;
		}
		cursor_bytes(&notes, -notes.pos & mask);
	}
}

static void read_program_headers(struct binary *binary, Elf *elf, size_t count)
{
	struct binary_layout *layout = &binary->layout;
	GElf_Phdr header;
	for (size_t i = 0; i < count && gelf_getphdr(elf, (int)i, &header); i++) {
		const struct segment segment = { header.p_offset, header.p_vaddr, header.p_filesz,
						 header.p_flags & PF_X };
		if (header.p_type == PT_LOAD && header.p_filesz)
			vec_push(&layout->segments, segment);
		else if (header.p_type == PT_GNU_EH_FRAME)
			layout->eh_frame_hdr = segment;
		else if (header.p_type == PT_DYNAMIC)
			layout->dynamic = segment;
		else if (header.p_type == PT_NOTE)
			find_build_id(binary, header.p_offset, header.p_filesz, header.p_align);
	}
}

/* A program runs without section headers, so whatever is wrong with them is no error. */
static void read_section_headers(struct binary *binary, Elf *elf)
{
	size_t count, names_index;
	GElf_Shdr header;
	if (elf_getshdrnum(elf, &count) || elf_getshdrstrndx(elf, &names_index) ||
	    !gelf_getshdr(elf_getscn(elf, names_index), &header))
		return;
	const struct section names = { .name = "the section names",
				       .file_offset = header.sh_offset,
				       .size = header.sh_size };
	error_discard(
		binary_read_section(binary, &names, MAX_SECTION_NAMES, &binary->section_names));
	const char *text = buffer_text(&binary->section_names);
	for (size_t i = 0; i < count && gelf_getshdr(elf_getscn(elf, i), &header); i++) {
		const struct section section = {
			.name = text + MIN(header.sh_name, binary->section_names.len),
			.flags = header.sh_flags,
			.elf_vaddr = header.sh_addr,
			.file_offset = header.sh_offset,
			.size = header.sh_size,
			.alignment = header.sh_addralign,
			.type = header.sh_type,
			.link = header.sh_link,
			.info = header.sh_info,
		};
		vec_push(&binary->layout.sections, section);
		if (section.type == SHT_NOTE)
			find_build_id(binary, section.file_offset, section.size, section.alignment);
	}
}

union header {
	Elf32_Ehdr narrow;
	Elf64_Ehdr wide;
};

static struct error *check_header(struct binary *binary, union header *ret)
{
	if (!binary_read_file(binary, 0, ret, sizeof(*ret)) ||
	    memcmp(ret->wide.e_ident, ELFMAG, SELFMAG) != 0)
		return error_format("not an ELF file");
	if (ret->wide.e_ident[EI_DATA] != ELFDATA2LSB)
		return error_format("not a little-endian ELF file");
	binary->layout.word_size = ret->wide.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	return NULL;
}

/* A large count stands in the first section's header. */
static uint64_t count_sections(struct binary *binary, const union header *header)
{
	const bool wide = binary->layout.word_size == 8;
	const uint64_t table = wide ? header->wide.e_shoff : header->narrow.e_shoff;
	uint64_t count = wide ? header->wide.e_shnum : header->narrow.e_shnum;
	const size_t field = wide ? offsetof(Elf64_Shdr, sh_size) : offsetof(Elf32_Shdr, sh_size);
	if (!table || !file_holds(binary, table, field))
		return 0;
	return count || binary_read_file(binary, table + field, &count, binary->layout.word_size)
		       ? count
		       : 0;
}

static enum arch arch_of_header(const GElf_Ehdr *header)
{
	const bool wide = header->e_ident[EI_CLASS] == ELFCLASS64;
	switch (header->e_machine) {
	case EM_X86_64:
		return wide ? ARCH_X86_64 : ARCH_UNKNOWN;
	case EM_386:
		return wide ? ARCH_UNKNOWN : ARCH_I386;
	case EM_AARCH64:
		return wide ? ARCH_ARM64 : ARCH_UNKNOWN;
	default:
		return ARCH_UNKNOWN;
	}
}

/* Returns where the copy starts, or 0 if there is none. */
static uint32_t copy_table(struct binary *binary, uint64_t file_offset, size_t size,
			   struct buffer *out)
{
	const size_t at = out->len;
	if (!file_offset || !file_holds(binary, file_offset, size) ||
	    !binary_read_file(binary, file_offset, buffer_extend(out, size), size))
		out->len = at;
	return out->len > at ? (uint32_t)at : 0;
}

/*
 * libelf gets the headers alone: it cannot start inside a file, and it sizes a file by a call that
 * krec's sandbox forbids. Returns where they ended.
 */
static uint64_t copy_headers(struct binary *binary, union header header, size_t section_count,
			     struct buffer *out)
{
	const bool wide = binary->layout.word_size == 8;
	const uint64_t table = wide ? header.wide.e_shoff : header.narrow.e_shoff;
	const size_t table_size = section_count * (wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr));
	buffer_extend(out, sizeof(header));
	const uint32_t programs =
		copy_table(binary, wide ? header.wide.e_phoff : header.narrow.e_phoff,
			   wide ? header.wide.e_phnum * sizeof(Elf64_Phdr)
				: header.narrow.e_phnum * sizeof(Elf32_Phdr),
			   out);
	const uint32_t sections = copy_table(binary, table, table_size, out);
	if (wide) {
		header.wide.e_phoff = programs;
		header.wide.e_shoff = sections;
		header.wide.e_shnum = sections ? header.wide.e_shnum : 0;
	} else {
		header.narrow.e_phoff = programs;
		header.narrow.e_shoff = sections;
		header.narrow.e_shnum = sections ? header.narrow.e_shnum : 0;
	}
	memcpy(out->data, &header, sizeof(header));
	return table + table_size;
}

/* Nothing but its own tables says where a binary inside a file ends. */
static void measure(struct binary_layout *layout, uint64_t end)
{
	vec_for_each(segment, &layout->segments)
		end = MAX(end, segment->file_offset + segment->file_size);
	vec_for_each(section, &layout->sections)
		if (section->type != SHT_NOBITS)
			end = MAX(end, section->file_offset + section->size);
	layout->size = MIN(layout->size, end);
}

static struct error *read_headers(struct binary *binary)
{
	union header raw_header;
	struct error *error = check_header(binary, &raw_header);
	if (error)
		return error;
	/* libelf allocates for every section as it opens a file. */
	const uint64_t section_count = count_sections(binary, &raw_header);
	if (section_count > MAX_SECTIONS)
		return error_format("more than %zu sections", MAX_SECTIONS);
	elf_version(EV_CURRENT);
	AUTO_BUFFER struct buffer headers = { 0 };
	const uint64_t headers_end = copy_headers(binary, raw_header, section_count, &headers);
	Elf *elf = elf_memory((char *)headers.data, headers.len);
	GElf_Ehdr header;
	if (!elf || !gelf_getehdr(elf, &header)) {
		error = error_format("malformed ELF file: %s", elf_errmsg(-1));
	} else if (header.e_phnum > MAX_PROGRAM_HEADERS) {
		error = error_format("more than %d program headers", MAX_PROGRAM_HEADERS);
	} else {
		binary->layout.arch = arch_of_header(&header);
		binary->layout.type = header.e_type;
		binary->layout.entry_vaddr = header.e_entry;
		read_program_headers(binary, elf, header.e_phnum);
		read_section_headers(binary, elf);
		if (binary->layout.start)
			measure(&binary->layout, headers_end);
	}
	elf_end(elf);
	return error;
}

static struct error *finish_opening(struct binary initial, struct binary **ret)
{
	struct binary *binary = xmemdup(&initial, sizeof(initial));
	struct error *error = read_headers(binary);
	if (error)
		binary_destroy(binary);
	else
		*ret = binary;
	return error;
}

struct error *binary_open(int fd, struct binary **ret)
{
	return binary_open_at(fd, 0, ret);
}

struct error *binary_open_at(int fd, uint64_t start, struct binary **ret)
{
	struct stat status;
	const bool failed = !file_stat(fd, &status);
	if (failed || !S_ISREG(status.st_mode)) {
		file_close(&fd);
		return failed ? error_errno(errno, "cannot stat")
			      : error_format("not a regular file");
	}
	const uint64_t size = (uint64_t)status.st_size;
	return finish_opening(
		(struct binary){ .fd = fd,
				 .whole_size = size,
				 .layout = { .start = start, .size = size - MIN(size, start) },
				 .modified_ns = clock_to_ns(status.st_mtim) },
		ret);
}

struct error *binary_open_memory(const void *bytes, size_t size, struct binary **ret)
{
	return finish_opening(
		(struct binary){ .fd = -1, .image = xmemdup(bytes, size), .layout.size = size },
		ret);
}

struct binary *binary_open_own_vdso(void)
{
	const Elf64_Ehdr *vdso = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	struct binary *binary = NULL;
	if (!vdso ||
	    error_discard(binary_open_memory(
		    vdso, vdso->e_shoff + (size_t)vdso->e_shnum * vdso->e_shentsize, &binary)))
		return NULL;
	return binary;
}

void binary_destroy(struct binary *binary)
{
	if (!binary)
		return;
	file_close(&binary->fd);
	free(binary->image);
	vec_deinit(&binary->layout.segments);
	vec_deinit(&binary->layout.sections);
	buffer_deinit(&binary->section_names);
	free(binary);
}

/* Leaves out the ELF header, which strip rewrites. */
static void hash_contents(struct binary *binary)
{
	const size_t step = 64 * KIB;
	AUTO_FREE uint8_t *bytes = xmalloc(step);
	uint64_t hash[2] = { 0 };
	size_t budget = MAX_HASHED;
	vec_for_each(segment, &binary->layout.segments) {
		uint64_t done = segment->file_offset ? 0 : sizeof(Elf64_Ehdr);
		hash[0] ^= segment->elf_vaddr + segment->file_size;
		while (done < segment->file_size && budget >= step) {
			const size_t size = MIN(step, segment->file_size - done);
			if (!binary_read_file(binary, segment->file_offset + done, bytes, size))
				break;
			hash[0] = hashmap_hash_bytes(bytes, size, hash[0]);
			hash[1] = hashmap_hash_bytes(hash, sizeof(hash), size);
			done += size;
			budget -= size;
		}
	}
	binary->content_hash = (struct build_id){ .size = sizeof(hash), .is_content_hash = true };
	memcpy(binary->content_hash.bytes, hash, sizeof(hash));
}

void binary_describe(struct binary *binary, struct object_info *info)
{
	const struct binary_layout *layout = &binary->layout;
	if (!layout->gnu_build_id.size && !binary->content_hash.size)
		hash_contents(binary);
	info->arch = layout->arch;
	info->id = layout->gnu_build_id.size ? layout->gnu_build_id : binary->content_hash;
	info->entry_vaddr = layout->entry_vaddr;
	info->segments = layout->segments.data;
	info->segment_count = layout->segments.len;
}

bool binary_read(struct binary *binary, uint64_t elf_vaddr, void *out, size_t size)
{
	vec_for_each(segment, &binary->layout.segments) {
		const uint64_t within = elf_vaddr - segment->elf_vaddr;
		if (within < segment->file_size)
			return size <= segment->file_size - within &&
			       binary_read_file(binary, segment->file_offset + within, out, size);
	}
	return false;
}

const struct binary_layout *binary_layout(const struct binary *binary)
{
	return &binary->layout;
}

const struct section *binary_find_section(const struct binary *binary, const char *name)
{
	vec_for_each(section, &binary->layout.sections) {
		const bool matches = text_starts_with(section->name, ".zdebug_")
					     ? strcmp(section->name + 2, name + 1) == 0
					     : strcmp(section->name, name) == 0;
		if (matches && section->type != SHT_NOBITS && section->size)
			return section;
	}
	return NULL;
}

const struct section *binary_section_at(const struct binary *binary, uint64_t index)
{
	return index < binary->layout.sections.len ? &binary->layout.sections.data[index] : NULL;
}

static bool expand_section(const struct binary *binary, const struct section *section,
			   const struct buffer *stored, size_t max_size, struct buffer *out)
{
	struct cursor cursor = cursor_make(stored->data, stored->len);
	uint32_t method = ELFCOMPRESS_ZLIB;
	if (section->flags & SHF_COMPRESSED) {
		method = cursor_u32(&cursor);
		cursor_bytes(&cursor, 3U * binary->layout.word_size - sizeof(method));
	} else {
		cursor_bytes(&cursor, strlen("ZLIB") + sizeof(uint64_t));
	}
	return (method == ELFCOMPRESS_ZLIB || method == COMPRESSED_WITH_ZSTD) &&
	       decompress(method == ELFCOMPRESS_ZLIB ? COMPRESSION_ZLIB : COMPRESSION_ZSTD,
			  cursor.data + cursor.pos, cursor_left(&cursor), max_size, out);
}

struct error *binary_read_section(struct binary *binary, const struct section *section,
				  size_t max_size, struct buffer *out)
{
	if (section->size > max_size)
		return error_format("%.64s is larger than %s", section->name,
				    text_size(max_size).text);
	if (section->type == SHT_NOBITS || !file_holds(binary, section->file_offset, section->size))
		return error_format("%.64s lies outside the file", section->name);
	const bool compressed =
		section->flags & SHF_COMPRESSED || text_starts_with(section->name, ".zdebug_");
	const size_t old_len = out->len;
	AUTO_BUFFER struct buffer stored = { 0 };
	struct error *error = NULL;
	if (!binary_read_file(binary, section->file_offset,
			      buffer_extend(compressed ? &stored : out, section->size),
			      section->size))
		error = error_format("%.64s could not be read, or the file has changed",
				     section->name);
	else if (compressed && !expand_section(binary, section, &stored, max_size, out))
		error = error_format("%.64s could not be decompressed", section->name);
	if (error)
		out->len = old_len;
	return error;
}
