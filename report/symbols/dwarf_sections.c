#include "report/symbols/dwarf_sections.h"

#include "libcommon/base/file.h"
#include "libcommon/base/text.h"
#include "report/symbols/placement.h"

#include <gelf.h>

#define MAX_SECTION_SIZE (16384 * MIB)

/* What follows ".debug_" or ".zdebug_", or NULL. */
static const char *debug_name(const char *name)
{
	if (text_starts_with(name, ".debug_") || text_starts_with(name, ".zdebug_"))
		return strchr(name, '_') + 1;
	return NULL;
}

static bool is_needed(const char *name)
{
	static const char *const needed[] = {
		"info",	  "abbrev",   "aranges", "line", "line_str",
		"ranges", "rnglists", "addr",	 "str",	 "str_offsets"
	};
	for (size_t i = 0; name && i < ARRAY_SIZE(needed); i++)
		if (strcmp(name, needed[i]) == 0)
			return true;
	return false;
}

static void note_for_lines(struct line_sections *sections, const char *name, struct cursor bytes)
{
	if (strcmp(name, "line") == 0)
		sections->lines = bytes;
	else if (strcmp(name, "str") == 0)
		sections->strings = bytes;
	else if (strcmp(name, "line_str") == 0)
		sections->line_strings = bytes;
}

/* `module` is NULL unless the file is relocatable. */
static struct error *prepare(struct dwarf_sections *sections, struct binary *binary, size_t index,
			     const struct placed_module *module)
{
	const struct section *section = binary_section_at(binary, index);
	const char *name = debug_name(section->name);
	Elf_Scn *handle = elf_getscn(sections->elf, index);
	GElf_Shdr header;
	if (!gelf_getshdr(handle, &header) || section->type == SHT_NOBITS)
		return NULL;
	if (!is_needed(name)) {
		/* libdw would follow the link without checking where it leads. */
		if (name || strcmp(section->name, ".gnu_debugaltlink") == 0) {
			header.sh_type = SHT_NOBITS;
			gelf_update_shdr(handle, &header);
		}
		return NULL;
	}
	const bool is_compressed = header.sh_flags & SHF_COMPRESSED || section->name[1] == 'z';
	header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
	gelf_update_shdr(handle, &header);
	Elf_Data *data = elf_getdata(handle, NULL);
	if (!data)
		return error_format("%s: %s", section->name, elf_errmsg(-1));
	if (is_compressed || module) {
		struct buffer bytes = { 0 };
		struct error *error =
			binary_read_section(binary, section, MAX_SECTION_SIZE, &bytes);
		vec_push(&sections->buffers, bytes);
		if (error)
			return error;
		if (module)
			placed_module_relocate(module, section, &bytes, NULL);
		data->d_buf = bytes.data;
		data->d_size = bytes.len;
	}
	const struct cursor contents = cursor_make(data->d_buf, data->d_buf ? data->d_size : 0);
	vec_push(&sections->contents, contents);
	note_for_lines(&sections->for_lines, name, contents);
	return NULL;
}

static struct error *prepare_all(struct dwarf_sections *sections, struct binary *binary,
				 const struct object_info *info)
{
	const struct binary_layout *layout = binary_layout(binary);
	const bool is_module = info->kind == OBJECT_MODULE;
	struct placed_module module = { 0 };
	if (is_module)
		placed_module_init(&module, binary, info);
	struct error *error = NULL;
	uint64_t lowest = UINT64_MAX;
	for (size_t i = 0; i < layout->sections.len; i++) {
		const struct section *section = &layout->sections.data[i];
		if (!(section->flags & SHF_EXECINSTR))
			continue;
		if (!is_module)
			lowest = MIN(lowest, section->elf_vaddr);
		else if (module.section_addrs[i])
			lowest = MIN(lowest, module.section_addrs[i]);
		else /* Out of the way, but not at 0, which would end a list of ranges. */
			module.section_addrs[i] = 1;
	}
	for (size_t i = 0; i < layout->sections.len && !error; i++)
		error = prepare(sections, binary, i, is_module ? &module : NULL);
	sections->for_lines.lowest_code_vaddr = lowest;
	placed_module_deinit(&module);
	return error;
}

/* libelf cannot start inside a file. */
static bool read_if_inside(struct binary *binary, struct buffer *out)
{
	const struct binary_layout *layout = binary_layout(binary);
	if (layout->start &&
	    !binary_read_file(binary, 0, buffer_extend(out, layout->size), layout->size))
		out->len = 0;
	return layout->start;
}

struct error *dwarf_sections_init(struct dwarf_sections *sections, const struct found_file *file,
				  const struct object_info *info)
{
	const struct cursor empty = cursor_make(NULL, 0);
	*sections = (struct dwarf_sections){ .for_lines = { empty, empty, empty, 0 } };
	struct buffer module = { 0 };
	const bool is_expanded =
		read_if_inside(file->binary, &module) || search_expand_module(file->path, &module);
	vec_push(&sections->buffers, module);
	AUTO_CLOSE int fd = is_expanded ? -1 : file_open_regular(file->path);
	sections->elf = is_expanded ? elf_memory((char *)module.data, module.len)
				    : elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
	if (!sections->elf)
		return error_format("%s", elf_errmsg(-1));
	struct error *error = prepare_all(sections, file->binary, info);
	if (!error)
		sections->dwarf = dwarf_begin_elf(sections->elf, DWARF_C_READ, NULL);
	elf_cntl(sections->elf, ELF_C_FDDONE);
	return error;
}

void dwarf_sections_deinit(struct dwarf_sections *sections)
{
	dwarf_end(sections->dwarf);
	elf_end(sections->elf);
	vec_for_each(buffer, &sections->buffers)
		buffer_deinit(buffer);
	vec_deinit(&sections->buffers);
	vec_deinit(&sections->contents);
}

bool dwarf_sections_cut_text(const struct dwarf_sections *sections, const char *text)
{
	vec_for_each(section, &sections->contents) {
		const size_t offset = (uintptr_t)text - (uintptr_t)section->data;
		if (offset < section->size && !memchr(text, 0, section->size - offset))
			return true;
	}
	return false;
}
