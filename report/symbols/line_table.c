#include "report/symbols/line_table.h"

#include "libcommon/unwind/cfi.h"
#include "report/symbols/sources.h"

#include <dwarf.h>

struct program {
	const struct line_sections *sections;
	struct line_table *table;
	size_t offset_size;
	uint8_t instruction_size;
	int8_t line_base;
	uint8_t line_range;
	uint8_t opcode_base;
	const uint8_t *operand_counts;
	struct line_row state;
	size_t sequence_start;
};

struct field {
	const char *text;
	uint64_t number;
};

static const char *string_at(struct cursor section, uint64_t offset)
{
	cursor_bytes(&section, offset);
	return cursor_string(&section);
}

static struct field read_field(const struct program *program, struct cursor *header, uint64_t form)
{
	struct field field = { "", 0 };
	if (form == DW_FORM_string)
		field.text = cursor_string(header);
	else if (form == DW_FORM_line_strp || form == DW_FORM_strp)
		field.text = string_at(form == DW_FORM_strp ? program->sections->strings
							    : program->sections->line_strings,
				       cursor_uint(header, program->offset_size));
	else if (form == DW_FORM_udata)
		field.number = cursor_varint(header);
	else if (form == DW_FORM_data1 || form == DW_FORM_data2)
		field.number = cursor_uint(header, form == DW_FORM_data1 ? 1 : 2);
	else if (form == DW_FORM_data4 || form == DW_FORM_data8)
		field.number = cursor_uint(header, form == DW_FORM_data4 ? 4 : 8);
	else if (form == DW_FORM_data16 || form == DW_FORM_block)
		cursor_bytes(header, form == DW_FORM_data16 ? 16 : cursor_varint(header));
	else
		cursor_fail(header);
	return field;
}

/* From DWARF 5, each list begins with the layout of its entries. */
static void read_described_list(struct program *program, struct cursor *header, bool of_files)
{
	const unsigned field_count = cursor_u8(header);
	const struct cursor layout = *header;
	for (unsigned i = 0; i < 2 * field_count; i++)
		cursor_varint(header);
	for (uint64_t left = cursor_varint(header); left && field_count && !header->failed;
	     left--) {
		struct cursor fields = layout;
		struct line_file entry = { .name = "" };
		for (unsigned i = 0; i < field_count; i++) {
			const uint64_t content = cursor_varint(&fields);
			const struct field field =
				read_field(program, header, cursor_varint(&fields));
			if (content == DW_LNCT_path)
				entry.name = field.text;
			else if (content == DW_LNCT_directory_index)
				entry.folder = field.number;
		}
		if (of_files)
			vec_push(&program->table->files, entry);
		else
			vec_push(&program->table->folders, entry.name);
	}
}

static void read_plain_lists(struct line_table *table, struct cursor *header,
			     const char *compile_folder)
{
	vec_push(&table->folders, compile_folder ?: "");
	for (const char *name; *(name = cursor_string(header));)
		vec_push(&table->folders, name);
	vec_push(&table->files, (struct line_file){ .name = "" });
	for (const char *name; *(name = cursor_string(header));) {
		vec_push(&table->files,
			 (struct line_file){ name, .folder = cursor_varint(header) });
		cursor_varint(header); /* its time */
		cursor_varint(header); /* its size */
	}
}

static void add_row(struct program *program)
{
	struct line_table *table = program->table;
	/* Of several rows for one address, only the last covers any code. */
	if (table->rows.len > program->sequence_start &&
	    table->rows.data[table->rows.len - 1].elf_vaddr == program->state.elf_vaddr)
		table->rows.len--;
	vec_push(&table->rows, program->state);
}

static void end_sequence(struct program *program)
{
	struct line_table *table = program->table;
	const uint64_t end = program->state.elf_vaddr;
	const uint64_t start = table->rows.len > program->sequence_start
				       ? table->rows.data[program->sequence_start].elf_vaddr
				       : end;
	if (start >= program->sections->lowest_code_vaddr && start < end) {
		intervals_add(&table->sequences, start, end - start,
			      (uint32_t)table->sequence_ends.len);
		vec_push(&table->sequence_ends, (uint32_t)table->rows.len);
		program->sequence_start = table->rows.len;
	}
	table->rows.len = program->sequence_start;
	program->state = (struct line_row){ .file = 1, .line = 1 };
}

static void execute_standard(struct program *program, struct cursor *code, uint8_t opcode)
{
	struct line_row *state = &program->state;
	switch (opcode) {
	case 0: {
		struct cursor operands = cursor_slice(code, cursor_varint(code));
		const uint8_t extended = cursor_u8(&operands);
		if (extended == DW_LNE_end_sequence)
			end_sequence(program);
		else if (extended == DW_LNE_set_address)
			state->elf_vaddr = cursor_uint(&operands, MIN(cursor_left(&operands), 8));
		break;
	}
	case DW_LNS_copy:
		add_row(program);
		break;
	case DW_LNS_advance_pc:
		state->elf_vaddr += cursor_varint(code) * program->instruction_size;
		break;
	case DW_LNS_advance_line:
		state->line += (uint32_t)cfi_read_signed(code);
		break;
	case DW_LNS_set_file:
		state->file = (uint32_t)cursor_varint(code);
		break;
	case DW_LNS_const_add_pc:
		state->elf_vaddr += (uint64_t)((UINT8_MAX - program->opcode_base) /
					       program->line_range * program->instruction_size);
		break;
	case DW_LNS_fixed_advance_pc:
		state->elf_vaddr += cursor_u16(code);
		break;
	default:
		for (unsigned i = 0; i < program->operand_counts[opcode - 1]; i++)
			cursor_varint(code);
	}
}

static void run(struct program *program, struct cursor code)
{
	end_sequence(program);
	while (cursor_left(&code)) {
		const uint8_t opcode = cursor_u8(&code);
		if (opcode < program->opcode_base) {
			execute_standard(program, &code, opcode);
			continue;
		}
		const int special = opcode - program->opcode_base;
		program->state.elf_vaddr +=
			(uint64_t)(special / program->line_range * program->instruction_size);
		program->state.line +=
			(uint32_t)(program->line_base + special % program->line_range);
		add_row(program);
	}
}

void line_table_init(struct line_table *table, const struct line_sections *sections,
		     uint64_t offset, const char *compile_folder)
{
	*table = (struct line_table){ 0 };
	struct program program = { sections, table, .offset_size = 4 };
	struct cursor section = sections->lines;
	cursor_bytes(&section, offset);
	uint64_t length = cursor_u32(&section);
	if (length == UINT32_MAX)
		length = cursor_uint(&section, program.offset_size = 8);
	struct cursor unit = cursor_slice(&section, length);
	const uint16_t version = cursor_u16(&unit);
	if (version >= 5)
		cursor_u16(&unit); /* the sizes of addresses and segments */
	struct cursor header = cursor_slice(&unit, cursor_uint(&unit, program.offset_size));
	program.instruction_size = cursor_u8(&header);
	cursor_bytes(&header, version >= 4 ? 2 : 1); /* operations per instruction, is_stmt */
	program.line_base = (int8_t)cursor_u8(&header);
	program.line_range = cursor_u8(&header);
	program.opcode_base = cursor_u8(&header);
	program.operand_counts = cursor_bytes(&header, program.opcode_base - 1U);
	if (header.failed || version < 2 || version > 5 || !program.line_range)
		return;
	if (version >= 5) {
		read_described_list(&program, &header, false);
		read_described_list(&program, &header, true);
	} else {
		read_plain_lists(table, &header, compile_folder);
	}
	run(&program, unit);
}

void line_table_deinit(struct line_table *table)
{
	vec_deinit(&table->folders);
	vec_deinit(&table->files);
	vec_deinit(&table->rows);
	vec_deinit(&table->sequence_ends);
	intervals_deinit(&table->sequences);
}

const struct line_row *line_table_find(struct line_table *table, uint64_t elf_vaddr)
{
	const uint32_t id = intervals_lowest(&table->sequences, elf_vaddr);
	if (id == NO_ID)
		return NULL;
	const uint32_t first = id ? table->sequence_ends.data[id - 1] : 0;
	const VEC(const struct line_row) rows = { table->rows.data + first,
						  table->sequence_ends.data[id] - first, 0 };
	const size_t after = vec_upper_bound(&rows, elf_vaddr, elf_vaddr);
	return after ? &rows.data[after - 1] : NULL;
}

static void put_component(struct buffer *path, const char *component)
{
	if (component[0] == '/')
		path->len = 0;
	else if (path->len)
		buffer_put_u8(path, '/');
	buffer_put_text(path, component);
}

const char *line_table_path(struct line_table *table, uint64_t file, struct strpool *paths)
{
	if (file >= table->files.len || !*table->files.data[file].name)
		return "";
	struct line_file *entry = &table->files.data[file];
	if (entry->path)
		return entry->path;
	AUTO_BUFFER struct buffer path = { 0 };
	if (entry->folder < table->folders.len) {
		const char *folder = table->folders.data[entry->folder];
		/* -ffile-prefix-map makes "./" of the top of the tree, wherever the compiler ran.
		 */
		if (entry->folder &&
		    !(folder[0] == '.' && folder[1] == '/' && table->folders.data[0][0] == '.'))
			put_component(&path, table->folders.data[0]);
		put_component(&path, folder);
	}
	put_component(&path, entry->name);
	sources_tidy_path(buffer_text(&path));
	return entry->path = strpool_get(paths, strpool_add(paths, (const char *)path.data));
}
