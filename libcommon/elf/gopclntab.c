#include "libcommon/elf/gopclntab.h"

#include "libcommon/elf/sections.h"

#include <dwarf.h>

#define MAGIC_GO_1_18 0xfffffff0U
#define MAGIC_GO_1_20 0xfffffff1U
#define MAX_TABLE_SIZE (512 * MIB)
#define MAX_CFI_SIZE (128 * MIB)

enum function_flag {
	IS_OUTERMOST = 1,
	SWITCHES_STACKS = 2,
};

struct table {
	struct buffer bytes;
	uint32_t magic;
	uint64_t text_vaddr;
	uint64_t count;
	/* Offsets in `bytes`. */
	uint64_t names, names_end, values, functions;
};

struct function {
	uint64_t start;
	uint32_t size;
	uint32_t name;	      /* from `names` */
	uint32_t frame_sizes; /* from `values` */
	uint8_t flags;
};

static struct cursor cursor_from(const struct table *table, uint64_t offset)
{
	struct cursor cursor = cursor_make(table->bytes.data, table->bytes.len);
	cursor_bytes(&cursor, offset);
	return cursor;
}

/* The caller frees the bytes, also on failure. */
static bool read_table(struct binary *binary, struct table *table)
{
	const struct section *section = binary_find_section(binary, ".gopclntab");
	section = section ?: binary_find_section(binary, ".data.rel.ro.gopclntab");
	if (!section ||
	    error_discard(binary_read_section(binary, section, MAX_TABLE_SIZE, &table->bytes)))
		return false;
	const size_t word = binary_layout(binary)->word_size;
	struct cursor header = cursor_from(table, 0);
	table->magic = (uint32_t)cursor_u64(&header);
	table->count = cursor_uint(&header, word);
	cursor_bytes(&header, word); /* the number of files */
	table->text_vaddr = cursor_uint(&header, word);
	table->names = cursor_uint(&header, word);
	table->names_end = cursor_uint(&header, word);
	cursor_bytes(&header, word); /* the files */
	table->values = cursor_uint(&header, word);
	table->functions = cursor_uint(&header, word);
	return !header.failed && (table->magic == MAGIC_GO_1_18 || table->magic == MAGIC_GO_1_20) &&
	       table->text_vaddr && table->text_vaddr <= UINT64_MAX - UINT32_MAX &&
	       table->names <= table->names_end && table->names_end <= table->bytes.len;
}

/* False past the last one, and for one that makes no sense. */
static bool read_function(const struct table *table, uint64_t index, struct function *ret)
{
	struct cursor entry = cursor_from(table, table->functions + index * 2 * sizeof(uint32_t));
	const uint32_t start = cursor_u32(&entry);
	struct cursor fields = cursor_from(table, table->functions + cursor_u32(&entry));
	const uint32_t end = cursor_u32(&entry), own_start = cursor_u32(&fields);
	*ret = (struct function){ table->text_vaddr + start, end - start,
				  .name = cursor_u32(&fields) };
	cursor_bytes(&fields, 2 * sizeof(uint32_t));
	ret->frame_sizes = cursor_u32(&fields);
	cursor_bytes(&fields, (table->magic == MAGIC_GO_1_18 ? 4 : 5) * sizeof(uint32_t) + 1);
	ret->flags = cursor_u8(&fields);
	return index < table->count && !entry.failed && !fields.failed && own_start == start &&
	       start <= end && ret->name < table->names_end - table->names;
}

void gopclntab_add_symbols(struct binary *binary, struct symtab *symtab)
{
	struct table table = { 0 };
	if (read_table(binary, &table)) {
		const char *names = arena_copy(&symtab->names, table.bytes.data + table.names,
					       table.names_end - table.names);
		struct function function;
		for (uint64_t i = 0; read_function(&table, i, &function); i++)
			vec_push(&symtab->symbols, (struct symbol){ function.start, function.size,
								    names + function.name,
								    .binding = BINDING_GLOBAL });
	}
	buffer_deinit(&table.bytes);
}

enum {
	RSP = 7,
	RIP = 16,
	RETURN_ADDRESS_SIZE = 8,
};

/* These two leave their goroutine for good, and it may soon be running elsewhere. */
static bool is_outermost(struct table *table, const struct function *function)
{
	const char *name = buffer_text(&table->bytes) + table->names + function->name;
	return function->flags & IS_OUTERMOST || strcmp(name, "runtime.mcall") == 0 ||
	       strcmp(name, "runtime.morestack") == 0;
}

/* The table has pairs: by how much the frame's size changes, and for how many bytes of code. */
static void write_frame_sizes(const struct table *table, const struct function *function,
			      struct buffer *out)
{
	struct cursor pairs = cursor_from(table, table->values + function->frame_sizes);
	uint64_t frame_size = UINT64_MAX;
	for (uint64_t at = 0, length = 0; out->len < MAX_CFI_SIZE; at += length) {
		const uint64_t change = cursor_delta(&pairs);
		if (!change || at >= function->size)
			return;
		if (length) {
			buffer_put_u8(out, length > UINT8_MAX ? DW_CFA_advance_loc4
							      : DW_CFA_advance_loc1);
			buffer_put_uint(out, length, length > UINT8_MAX ? 4 : 1);
		}
		frame_size += change;
		buffer_put_u8(out, DW_CFA_def_cfa_offset);
		buffer_put_varint(out, frame_size + RETURN_ADDRESS_SIZE);
		length = cursor_varint(&pairs);
	}
}

static void write_entry(struct table *table, const struct function *function, struct buffer *out)
{
	const size_t start = out->len;
	buffer_put_uint(out, 0, 8); /* the length, and the CIE's offset */
	buffer_put_uint(out, function->start, 8);
	buffer_put_uint(out, function->size, 8);
	if (is_outermost(table, function))
		buffer_put(out, (const uint8_t[]){ DW_CFA_undefined, RIP }, 2);
	else if (function->flags & SWITCHES_STACKS)
		buffer_put(out, (const uint8_t[]){ DW_CFA_def_cfa_offset, 0 }, 2);
	else
		write_frame_sizes(table, function, out);
	const uint32_t length = (uint32_t)(out->len - start - sizeof(length));
	memcpy(out->data + start, &length, sizeof(length));
}

void gopclntab_write_cfi(struct binary *binary, struct buffer *out)
{
	/* Version 3, with the factors 1 and -4 by which the unwinder knows Go. */
	static const uint8_t cie[] = {
		3, 0, 1, 0x7c, RIP, DW_CFA_def_cfa, RSP, RETURN_ADDRESS_SIZE, DW_CFA_offset + RIP, 2
	};
	struct table table = { 0 };
	if (binary_layout(binary)->arch == ARCH_X86_64 && read_table(binary, &table)) {
		buffer_put_uint(out, sizeof(uint32_t) + sizeof(cie), 4);
		buffer_put_uint(out, UINT32_MAX, 4);
		buffer_put(out, cie, sizeof(cie));
		struct function function;
		for (uint64_t i = 0; out->len < MAX_CFI_SIZE && read_function(&table, i, &function);
		     i++)
			if (function.frame_sizes) /* C code has none */
				write_entry(&table, &function, out);
	}
	buffer_deinit(&table.bytes);
}
