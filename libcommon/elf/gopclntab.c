/* Function names from .gopclntab, in the layout of Go 1.18 and later. */
#include "libcommon/elf/symbols.h"

#define MAGIC_GO_1_18 0xfffffff0U
#define MAGIC_GO_1_20 0xfffffff1U

static struct cursor cursor_from(const struct buffer *bytes, uint64_t offset)
{
	struct cursor cursor = cursor_make(bytes->data, bytes->len);
	cursor_bytes(&cursor, offset);
	return cursor;
}

void gopclntab_add_symbols(struct binary *binary, struct symtab *symtab)
{
	const struct section *section =
		binary_find_section(binary, ".gopclntab")
			?: binary_find_section(binary, ".data.rel.ro.gopclntab");
	AUTO_BUFFER struct buffer bytes = { 0 };
	if (!section ||
	    error_discard(binary_read_section(binary, section, MAX_SYMBOL_SECTION, &bytes)))
		return;
	const size_t word = binary_layout(binary)->word_size;
	struct cursor header = cursor_from(&bytes, 0);
	const uint32_t magic = (uint32_t)cursor_u64(&header);
	const uint64_t count = cursor_uint(&header, word);
	cursor_bytes(&header, word); /* the number of files */
	const uint64_t text_vaddr = cursor_uint(&header, word);
	const uint64_t names_start = cursor_uint(&header, word);
	const uint64_t names_end = cursor_uint(&header, word);
	cursor_bytes(&header, 2 * word); /* files and lines */
	const uint64_t functions_start = cursor_uint(&header, word);
	if (header.failed || (magic != MAGIC_GO_1_18 && magic != MAGIC_GO_1_20) || !text_vaddr ||
	    names_start > names_end || names_end > bytes.len)
		return;
	const size_t names_size = names_end - names_start;
	const char *names = arena_copy(&symtab->names, bytes.data + names_start, names_size);
	struct cursor index = cursor_from(&bytes, functions_start);
	uint32_t start = cursor_u32(&index);
	for (uint64_t i = 0; i < count; i++) {
		struct cursor function = cursor_from(&bytes, functions_start + cursor_u32(&index));
		const uint32_t end = cursor_u32(&index);
		const uint32_t own_start = cursor_u32(&function);
		const uint32_t name = cursor_u32(&function);
		if (index.failed || own_start != start || end < start || name >= names_size ||
		    text_vaddr > UINT64_MAX - end)
			return;
		vec_push(&symtab->symbols, (struct symbol){ .start = text_vaddr + start,
							    .size = end - start,
							    .name = names + name,
							    .binding = BINDING_GLOBAL });
		start = end;
	}
}
