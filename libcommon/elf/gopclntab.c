#include "libcommon/elf/gopclntab.h"

#include "libcommon/base/text.h"
#include "libcommon/elf/go_module.h"

#define MAX_TABLE_SIZE (512 * MIB)
#define MAX_RUNS_MEASURED 256 /* a hostile table could give one long series to all functions */

/* Positions in the two lists that follow a function's record. */
enum {
	SERIES_OF_INLINED_CALLS = 2,
	DATA_OF_INLINE_TREE = 3,
};

static struct cursor cursor_from(const struct go_table *table, uint64_t offset)
{
	struct cursor cursor = cursor_make(table->bytes.data, table->bytes.len);
	cursor_bytes(&cursor, offset);
	return cursor;
}

static bool read_bytes(struct binary *binary, const struct go_module *module, struct buffer *out)
{
	const struct binary_layout *layout = binary_layout(binary);
	const struct section *own = go_module_table_section(binary);
	struct section section = { .name = "Go's table", .size = module->table_size };
	if (own)
		section = *own;
	else if (!segments_to_offset(layout->segments.data, layout->segments.len,
				     module->table_vaddr, &section.file_offset))
		return false;
	if (error_discard(binary_read_section(binary, &section, MAX_TABLE_SIZE, out)))
		return false;
	buffer_text(out);
	return true;
}

bool go_table_read(struct binary *binary, struct go_table *table)
{
	*table = (struct go_table){ 0 };
	if (!go_module_is_expected(binary))
		return false;
	struct go_module module = { 0 };
	if ((!go_module_find(binary, &module) && !go_module_table_section(binary)) ||
	    !read_bytes(binary, &module, &table->bytes))
		return false;
	const size_t word = binary_layout(binary)->word_size;
	struct cursor header = cursor_from(table, 0);
	const uint32_t magic = cursor_u32(&header);
	table->is_before_1_20 = magic == GO_MAGIC_1_18;
	cursor_u16(&header); /* padding */
	table->instruction_unit = cursor_u8(&header);
	cursor_u8(&header); /* the size of a word */
	table->count = cursor_uint(&header, word);
	cursor_bytes(&header, word); /* the number of files */
	const uint64_t text_vaddr = cursor_uint(&header, word);
	table->text_vaddr = module.text_vaddr ?: text_vaddr;
	table->inline_trees_vaddr = module.inline_trees_vaddr;
	table->names = cursor_uint(&header, word);
	table->units = cursor_uint(&header, word);
	table->files = cursor_uint(&header, word);
	table->series = cursor_uint(&header, word);
	table->functions = cursor_uint(&header, word);
	return !header.failed && (magic == GO_MAGIC_1_18 || magic == GO_MAGIC_1_20) &&
	       table->instruction_unit && table->text_vaddr &&
	       table->text_vaddr <= UINT64_MAX - UINT32_MAX && table->names <= table->units &&
	       table->units <= table->bytes.len && table->count <= table->bytes.len;
}

void go_table_deinit(struct go_table *table)
{
	buffer_deinit(&table->bytes);
}

const char *go_table_name(const struct go_table *table, uint32_t offset)
{
	return offset < table->units - table->names
		       ? (const char *)table->bytes.data + table->names + offset
		       : "";
}

const char *go_table_file(const struct go_table *table, const struct go_function *function,
			  int32_t file)
{
	const uint64_t index = (uint64_t)function->first_file + (uint32_t)file;
	struct cursor entry = cursor_from(table, table->units + index * sizeof(uint32_t));
	const uint64_t offset = table->files + cursor_u32(&entry);
	return file >= 0 && !entry.failed && offset < MIN(table->series, table->bytes.len)
		       ? (const char *)table->bytes.data + offset
		       : "";
}

/* The index has two numbers for each function, and one more that ends the last. */
static struct cursor index_entry(const struct go_table *table, uint64_t index)
{
	return cursor_from(table, table->functions + index * 2 * sizeof(uint32_t));
}

/* Passes over a list of 32-bit numbers, and returns one of them. */
static uint32_t pick(struct cursor *cursor, uint32_t count, uint32_t index, uint32_t if_absent)
{
	struct cursor list = cursor_slice(cursor, (uint64_t)count * sizeof(uint32_t));
	cursor_bytes(&list, index * sizeof(uint32_t));
	const uint32_t value = cursor_u32(&list);
	return list.failed ? if_absent : value;
}

bool go_table_function(const struct go_table *table, uint64_t index, struct go_function *ret)
{
	struct cursor entry = index_entry(table, index);
	const uint32_t start = cursor_u32(&entry);
	struct cursor fields = cursor_from(table, table->functions + cursor_u32(&entry));
	const uint32_t end = cursor_u32(&entry), own_start = cursor_u32(&fields);
	const uint32_t name = cursor_u32(&fields);
	*ret = (struct go_function){ table->text_vaddr + start, end - start,
				     .name = go_table_name(table, name) };
	cursor_bytes(&fields, 2 * sizeof(uint32_t)); /* about arguments and deferred calls */
	ret->frame_sizes = cursor_u32(&fields);
	ret->files = cursor_u32(&fields);
	ret->lines = cursor_u32(&fields);
	const uint32_t series_count = cursor_u32(&fields);
	ret->first_file = cursor_u32(&fields);
	if (!table->is_before_1_20)
		cursor_u32(&fields); /* the first line */
	cursor_u8(&fields);	     /* which of the runtime's special functions it is */
	ret->flags = cursor_u8(&fields);
	cursor_u8(&fields); /* padding */
	const uint8_t data_count = cursor_u8(&fields);
	ret->inlined_calls = pick(&fields, series_count, SERIES_OF_INLINED_CALLS, 0);
	ret->inline_tree = pick(&fields, data_count, DATA_OF_INLINE_TREE, UINT32_MAX);
	return index < table->count && !entry.failed && !fields.failed && own_start == start &&
	       start <= end && name < table->units - table->names;
}

bool go_table_find(const struct go_table *table, uint64_t elf_vaddr, struct go_function *ret)
{
	uint64_t low = 0, high = table->count;
	while (low < high) {
		const uint64_t middle = low + (high - low) / 2;
		struct cursor entry = index_entry(table, middle);
		if (table->text_vaddr + cursor_u32(&entry) <= elf_vaddr)
			low = middle + 1;
		else
			high = middle;
	}
	return low && go_table_function(table, low - 1, ret) && elf_vaddr - ret->start < ret->size;
}

struct go_run go_run_begin(const struct go_table *table, const struct go_function *function,
			   uint32_t series)
{
	return (struct go_run){
		.value = -1,
		.rest = series ? cursor_from(table, table->series + series) : cursor_make(NULL, 0),
		.function_size = function->size,
		.instruction_unit = table->instruction_unit,
	};
}

/* A series has pairs: by how much the value changes, and for how much code it then holds. */
bool go_run_next(struct go_run *run)
{
	const uint32_t change = (uint32_t)cursor_delta(&run->rest);
	/* Only the first change may be none; any other such ends the series. */
	if (!change && run->end)
		cursor_fail(&run->rest);
	const uint64_t length =
		(uint64_t)(uint32_t)cursor_varint(&run->rest) * run->instruction_unit;
	if (run->rest.failed || run->end >= run->function_size)
		return false;
	run->value = (int32_t)((uint32_t)run->value + change);
	run->start = run->end;
	run->end = (uint32_t)MIN(run->end + length, run->function_size);
	return true;
}

/* Without the padding, as the symbol table would have it. */
static uint32_t size_of_code(const struct go_table *table, const struct go_function *function)
{
	struct go_run run = go_run_begin(table, function, function->frame_sizes);
	for (unsigned runs = 0; go_run_next(&run); runs++)
		if (runs == MAX_RUNS_MEASURED)
			return function->size;
	return run.end ?: function->size;
}

/* Go's functions are local symbols, which strip can take while it leaves the others. */
static bool has_go_symbols(const struct symtab *symtab)
{
	vec_for_each(symbol, &symtab->symbols)
		if (text_starts_with(symbol->name, "runtime.goexit"))
			return true;
	return false;
}

void go_table_add_symbols(struct binary *binary, struct symtab *symtab)
{
	CLEANUP(go_table_deinit) struct go_table table = { 0 };
	if (!go_module_is_expected(binary) || has_go_symbols(symtab) ||
	    !go_table_read(binary, &table))
		return;
	const char *own = go_table_name(&table, 0);
	const char *names = arena_copy(&symtab->names, own, table.units - table.names);
	struct go_function function;
	for (uint64_t i = 0; go_table_function(&table, i, &function); i++)
		vec_push(&symtab->symbols,
			 (struct symbol){ function.start, size_of_code(&table, &function),
					  names + (function.name - own),
					  .binding = BINDING_GLOBAL });
}
