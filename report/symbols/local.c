#include "report/symbols/local.h"

#include "libcommon/elf/symbols.h"
#include "libcommon/unwind/extents.h"
#include "report/symbols/kernel_file.h"
#include "report/symbols/placement.h"

#include <sys/stat.h>

/* Each image reads its files for itself, so a recording could name one until memory runs out. */
#define MAX_USES_OF_A_FILE 64

static struct local *local_of(struct image *image)
{
	if (!image->local)
		image->local = xcalloc(1, sizeof(*image->local));
	return image->local;
}

void image_adopt_binary(struct image *image, struct binary *binary, const char *path)
{
	struct local *local = local_of(image);
	found_file_deinit(&local->files.code);
	local->files.code = (struct found_file){ xstrdup(path ?: ""), binary };
}

/* A vmlinux is of no use without knowing where KASLR put it. */
static void place_kernel(struct image *image, struct local *local)
{
	const struct found_file *file =
		local->files.debug.binary ? &local->files.debug : &local->files.code;
	uint64_t text_vaddr = 0;
	if (!file->binary)
		return;
	placement_find_symbols(file->binary, (const char *const[]){ "_stext" }, 1, &text_vaddr);
	/* One that was extracted from a vmlinuz has no symbols, but its text starts there too. */
	vec_for_each(section, &binary_layout(file->binary)->sections)
		if (!text_vaddr && strcmp(section->name, ".text") == 0)
			text_vaddr = section->elf_vaddr;
	local->kernel_slide = image->info.runtime_addr - text_vaddr;
	if (text_vaddr && image->info.runtime_addr)
		return;
	if (text_vaddr)
		catalog_warn(
			image->catalog, image,
			"record where /proc/kallsyms shows addresses; --info says why it did not",
			"%s was not used: the recording lacks the kernel's address", file->path);
	else
		catalog_warn(image->catalog, image, "give an unstripped vmlinux with --vmlinux",
			     "%s was not used: it has neither symbols nor sections", file->path);
	found_file_deinit(&local->files.code);
	found_file_deinit(&local->files.debug);
	local->has_asked_for_code = true;
}

static void ration(struct image *image, struct found_file *file, bool is_debug)
{
	struct stat status;
	if (!file->binary || stat(file->path, &status))
		return;
	const uint64_t identity[] = { status.st_dev, status.st_ino, image->input, is_debug };
	const uint64_t key = hashmap_hash_bytes(identity, sizeof(identity), 0);
	const uint32_t uses = hashmap_intern(&image->catalog->uses_by_file, key, 0) + 1;
	hashmap_put(&image->catalog->uses_by_file, key, uses);
	if (uses <= MAX_USES_OF_A_FILE)
		return;
	catalog_warn(image->catalog, image, "the others have only what the recording holds",
		     "build ID %s is read from a local file for only %d of its objects",
		     build_id_format(&image->info.id).text, MAX_USES_OF_A_FILE);
	found_file_deinit(file);
}

struct local *local_find(struct image *image)
{
	struct local *local = local_of(image);
	if (!local->has_searched) {
		local->has_searched = true;
		search_files(image, &local->files);
		ration(image, &local->files.code, false);
		ration(image, &local->files.debug, true);
		if (image->info.kind == OBJECT_KERNEL)
			place_kernel(image, local);
	}
	return local;
}

void local_destroy(struct local *local)
{
	if (!local)
		return;
	kernel_file_destroy(local->kernel);
	dwarf_file_destroy(local->dwarf);
	go_lines_destroy(local->go_lines);
	symtab_deinit(&local->symbols);
	found_file_deinit(&local->files.code);
	found_file_deinit(&local->files.debug);
	free(local);
}

struct binary *local_code_file(struct image *image)
{
	struct local *local = local_find(image);
	/* Without its debug file, a kernel has not been placed. */
	if (!local->has_asked_for_code &&
	    (image->info.kind != OBJECT_KERNEL || local->files.debug.binary))
		search_code_remotely(image, &local->files);
	local->has_asked_for_code = true;
	return local->files.code.binary;
}

/* The addresses of a binary that the recorder could not read are file offsets. */
static bool goes_by_offsets(const struct image *image)
{
	return !object_kind_is_kernel(image->info.kind) && !image->info.segment_count;
}

bool local_to_vaddr(struct image *image, uint64_t addr, uint64_t *ret_elf_vaddr)
{
	*ret_elf_vaddr = addr - local_find(image)->kernel_slide;
	if (!goes_by_offsets(image))
		return true;
	const struct binary *binary = local_code_file(image);
	return binary &&
	       segments_to_vaddr(binary_layout(binary)->segments.data,
				 binary_layout(binary)->segments.len, addr, ret_elf_vaddr);
}

static void read_symbols(struct image *image, const struct found_file *file, struct symtab *symtab)
{
	if (!file->binary)
		return;
	struct error *error;
	if (image->info.kind == OBJECT_MODULE) {
		AUTO_FREE uint64_t *addrs = placement_of_module(file->binary, &image->info);
		error = binary_read_placed_symbols(file->binary, addrs, symtab);
	} else {
		error = binary_read_symbols(file->binary, symtab);
		if (!object_kind_is_kernel(image->info.kind))
			extents_measure(file->binary, symtab);
	}
	if (error)
		catalog_warn(image->catalog, image, "replace the file", "%s: %s", file->path,
			     error->message);
	error_destroy(error);
}

static void translate_symbols(struct image *image, struct local *local)
{
	const struct binary *binary = goes_by_offsets(image) ? local_code_file(image) : NULL;
	size_t kept = 0;
	vec_for_each(each, &local->symbols.symbols) {
		struct symbol symbol = *each;
		symbol.start += local->kernel_slide;
		if (goes_by_offsets(image) &&
		    !(binary && segments_to_offset(binary_layout(binary)->segments.data,
						   binary_layout(binary)->segments.len,
						   symbol.start, &symbol.start)))
			continue;
		symbol.size = MIN(symbol.size, UINT64_MAX - symbol.start);
		/* Per-CPU variables have offsets for addresses. */
		if (image->info.kind != OBJECT_KERNEL || symbol.start >= image->info.runtime_addr)
			local->symbols.symbols.data[kept++] = symbol;
	}
	local->symbols.symbols.len = kept;
}

const struct symtab *local_symbols(struct image *image)
{
	struct local *local = local_find(image);
	if (local->has_symbols)
		return &local->symbols;
	local->has_symbols = true;
	if (goes_by_offsets(image))
		local_code_file(image);
	const struct found_files *files = &local->files;
	read_symbols(image, &files->code, &local->symbols);
	if (files->debug.path && strcmp(files->debug.path, files->code.path ?: "") != 0)
		read_symbols(image, &files->debug, &local->symbols);
	translate_symbols(image, local);
	symtab_freeze(&local->symbols);
	return &local->symbols;
}

/* True if the file's section was taken. */
static bool take_if_larger(struct binary *binary, enum cfi_kind kind, struct cfi_section *section)
{
	struct cfi_section other = { 0 };
	if (binary)
		error_discard(binary_read_cfi(binary, kind, &other));
	const bool is_larger = other.bytes.len > section->bytes.len;
	buffer_deinit(is_larger ? &section->bytes : &other.bytes);
	if (is_larger)
		*section = other;
	return is_larger;
}

void local_improve_cfi(struct image *image, struct object_info *info,
		       struct cfi_section sections[CFI_KIND_COUNT])
{
	const struct found_files *files = &local_find(image)->files;
	if (!info->segment_count && local_code_file(image))
		binary_describe(files->code.binary, info);
	if (!sections[CFI_EH_FRAME].bytes.len &&
	    take_if_larger(files->code.binary, CFI_EH_FRAME, &sections[CFI_EH_FRAME]))
		take_if_larger(files->code.binary, CFI_EH_FRAME_HDR, &sections[CFI_EH_FRAME_HDR]);
	if (!take_if_larger(files->debug.binary, CFI_DEBUG_FRAME, &sections[CFI_DEBUG_FRAME]) &&
	    !sections[CFI_DEBUG_FRAME].bytes.len)
		take_if_larger(files->code.binary, CFI_DEBUG_FRAME, &sections[CFI_DEBUG_FRAME]);
}

size_t local_find_lines(struct image *image, uint64_t addr, const struct source_line **ret_chain)
{
	const uint64_t offset = addr - image->info.runtime_addr;
	if (image->twin && offset < image->info.size)
		return local_find_lines(image->twin, image->twin->info.runtime_addr + offset,
					ret_chain);
	struct local *local = local_find(image);
	if (!local->has_dwarf) {
		local->has_dwarf = true;
		local->dwarf = dwarf_file_open(image, &local->files.debug);
	}
	uint64_t elf_vaddr;
	if ((!local->dwarf && !local->files.code.binary) ||
	    !local_to_vaddr(image, addr, &elf_vaddr))
		return 0;
	const size_t depth =
		local->dwarf ? dwarf_file_find_lines(local->dwarf, elf_vaddr, ret_chain) : 0;
	if (depth)
		return depth;
	if (!local->has_go_lines) {
		local->has_go_lines = true;
		local->go_lines = go_lines_open(local->files.code.binary);
	}
	return local->go_lines ? go_lines_find(local->go_lines, elf_vaddr, ret_chain) : 0;
}

bool local_read_code(struct image *image, uint64_t addr, size_t size, uint8_t *bytes,
		     uint8_t *unsure)
{
	if (object_kind_is_kernel(image->info.kind))
		return image_read_original(image, addr, size, bytes, unsure);
	uint64_t elf_vaddr;
	memset(unsure, 0, size);
	return local_code_file(image) && local_to_vaddr(image, addr, &elf_vaddr) &&
	       binary_read(local_code_file(image), elf_vaddr, bytes, size);
}

bool local_names_source(const struct image *image, const char *file)
{
	const struct local *local = (image->twin ?: image)->local;
	return local && ((local->dwarf && dwarf_file_names_source(local->dwarf, file)) ||
			 (local->go_lines && go_lines_name_source(local->go_lines, file)));
}

const char *local_debug_path(const struct image *image)
{
	const struct local *local = (image->twin ?: image)->local;
	return local ? local->files.debug.path ?: local->files.code.path ?: "" : "";
}
