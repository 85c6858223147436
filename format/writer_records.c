/* The coding of every record but stacks and samples. */
#include "format/writer_state.h"

#include "format/x86_columns.h"
#include "libcommon/base/clock.h"

static struct buffer *rows_of(struct writer *writer, enum chunk_type type)
{
	return &writer->streams[type].columns[COLUMN_ROWS];
}

static struct buffer *bytes_of(struct writer *writer, enum chunk_type type)
{
	return &writer->streams[type].columns[COLUMN_BYTES];
}

void writer_put_text(struct buffer *out, const char *text, size_t limit)
{
	if (text)
		buffer_put(out, text, strnlen(text, limit));
	buffer_put_u8(out, 0);
}

static void put_text(struct buffer *out, const char *text)
{
	writer_put_text(out, text, LIMIT_NAME);
}

/* An address or a time, as its difference from the one in the chunk's record before. */
static void put_following(struct writer *writer, enum chunk_type type, uint64_t value)
{
	buffer_put_delta(rows_of(writer, type), value - writer->streams[type].last_addr);
	writer->streams[type].last_addr = value;
}

void writer_put_fact(struct writer *writer, const char *key, const char *value)
{
	put_text(rows_of(writer, CHUNK_FACTS), key);
	put_text(rows_of(writer, CHUNK_FACTS), value);
	writer_end_records(writer, CHUNK_FACTS, 1);
}

void writer_put_note(struct writer *writer, const struct record_note *note)
{
	struct buffer *rows = rows_of(writer, CHUNK_NOTES);
	buffer_put_varint(rows, (uint32_t)(note->object + 1));
	put_text(rows, note->topic);
	put_text(rows, note->cause);
	put_text(rows, note->remedy);
	writer_end_records(writer, CHUNK_NOTES, 1);
}

void writer_put_count(struct writer *writer, enum counter counter, uint64_t time_ns, uint64_t count)
{
	buffer_put_varint(rows_of(writer, CHUNK_COUNTS), counter);
	put_following(writer, CHUNK_COUNTS, time_ns);
	buffer_put_varint(rows_of(writer, CHUNK_COUNTS), count);
	writer_end_records(writer, CHUNK_COUNTS, 1);
}

uint32_t writer_put_event(struct writer *writer, const struct record_event *event)
{
	struct buffer *rows = rows_of(writer, CHUNK_EVENTS);
	put_text(rows, event->name);
	buffer_put_varint(rows, event->unit);
	buffer_put_varint(rows, event->frequency_hz);
	buffer_put_varint(rows, event->period);
	writer_declare_fields(writer, event);
	if (!writer->step_ns && event->frequency_hz)
		writer->step_ns = NS_PER_S / event->frequency_hz;
	else if (!writer->step_ns && event->unit == UNIT_CPU_NS)
		writer->step_ns = event->period;
	return writer_end_records(writer, CHUNK_EVENTS, 1);
}

uint32_t writer_put_object(struct writer *writer, const struct object_info *info)
{
	struct buffer *rows = rows_of(writer, CHUNK_OBJECTS);
	buffer_put_varint(rows, info->kind);
	buffer_put_varint(rows, info->arch);
	put_text(rows, info->path);
	buffer_put_varint(rows, 2U * info->id.size + info->id.is_content_hash);
	buffer_put(rows, info->id.bytes, info->id.size);
	buffer_put_varint(rows, info->runtime_addr);
	buffer_put_varint(rows, info->size);
	buffer_put_varint(rows, info->loaded_ns);
	buffer_put_varint(rows, info->entry_vaddr);
	buffer_put_varint(rows, info->pid);
	const size_t segments = MIN(info->segment_count, (size_t)LIMIT_SEGMENTS);
	buffer_put_varint(rows, segments);
	for (size_t i = 0; i < segments; i++) {
		buffer_put_varint(rows, info->segments[i].file_offset);
		buffer_put_varint(rows, info->segments[i].elf_vaddr);
		buffer_put_varint(rows, info->segments[i].file_size);
		buffer_put_varint(rows, info->segments[i].executable);
	}
	const size_t sections = MIN(info->section_count, (size_t)LIMIT_SECTIONS);
	buffer_put_varint(rows, sections);
	for (size_t i = 0; i < sections; i++) {
		writer_put_text(rows, info->sections[i].name, LIMIT_SECTION_NAME);
		buffer_put_delta(rows, info->sections[i].runtime_addr - info->runtime_addr);
	}
	writer_charge(writer, CHUNK_OBJECTS, WEIGHT_OBJECT_PART * (segments + sections));
	return writer_end_records(writer, CHUNK_OBJECTS, 1);
}

void writer_put_symbol(struct writer *writer, uint32_t object, const struct symbol *symbol)
{
	vec_push(&writer->symbols,
		 (struct pending_symbol){ symbol->start, symbol->size, object,
					  (uint32_t)writer->symbol_names.len, symbol->kind });
	put_text(&writer->symbol_names, symbol->name);
	if (writer->symbol_names.len + writer->symbols.len * 8 >= WRITER_CHUNK_SIZE)
		writer_encode_symbols(writer);
}

static int compare_symbols(const void *left, const void *right)
{
	const struct pending_symbol *a = left, *b = right;
	return COMPARE(a->object, b->object)
		       ?: COMPARE(a->start, b->start) ?: COMPARE(a->name, b->name);
}

/* Symbols of one object and kind, in order of address. */
static void encode_symbol_group(struct writer *writer, const struct pending_symbol *symbols,
				size_t count)
{
	struct buffer *columns = writer->streams[CHUNK_SYMBOLS].columns;
	uint64_t sizes = 0;
	for (size_t i = 0; i < count; i++)
		sizes |= symbols[i].size | symbols[i].start;
	const unsigned shift = (unsigned)__builtin_ctzll(sizes | 64);
	buffer_put_varint(&columns[SYMBOL_COLUMN_GROUPS], symbols->object);
	buffer_put_varint(&columns[SYMBOL_COLUMN_GROUPS], symbols->kind);
	buffer_put_varint(&columns[SYMBOL_COLUMN_GROUPS], shift);
	buffer_put_varint(&columns[SYMBOL_COLUMN_GROUPS], count);
	uint64_t end = 0;
	const char *before = "";
	for (const struct pending_symbol *symbol = symbols; symbol < symbols + count; symbol++) {
		buffer_put_delta(&columns[SYMBOL_COLUMN_GAP], (symbol->start >> shift) - end);
		buffer_put_varint(&columns[SYMBOL_COLUMN_SIZE], symbol->size >> shift);
		end = (symbol->start >> shift) + (symbol->size >> shift);
		const char *name = (const char *)writer->symbol_names.data + symbol->name;
		size_t shared = 0;
		while (name[shared] && name[shared] == before[shared])
			shared++;
		/* Sharing whole words only leaves zstd the same words to match. */
		while (shared && name[shared - 1] != '_')
			shared--;
		buffer_put_varint(&columns[SYMBOL_COLUMN_SHARED], shared);
		buffer_put_string(&columns[SYMBOL_COLUMN_NAMES], name + shared);
		writer_charge(writer, CHUNK_SYMBOLS, shared);
		before = name;
	}
	writer_end_records(writer, CHUNK_SYMBOLS, (uint32_t)count);
}

void writer_encode_symbols(struct writer *writer)
{
	const struct pending_symbol *symbols = writer->symbols.data;
	const size_t count = writer->symbols.len;
	for (size_t i = 1; i < count; i++) {
		if (compare_symbols(&symbols[i - 1], &symbols[i]) > 0) {
			vec_sort(&writer->symbols, compare_symbols);
			break;
		}
	}
	for (size_t start = 0, end = 0; start < count; start = end) {
		while (end < count && symbols[end].object == symbols[start].object &&
		       symbols[end].kind == symbols[start].kind)
			end++;
		encode_symbol_group(writer, symbols + start, end - start);
	}
	vec_deinit(&writer->symbols);
	buffer_deinit(&writer->symbol_names);
}

void writer_put_jit_symbol(struct writer *writer, uint32_t object, const struct jit_symbol *symbol)
{
	struct buffer *rows = rows_of(writer, CHUNK_JIT);
	const bool has_code = symbol->code && symbol->size <= LIMIT_JIT_CODE;
	buffer_put_varint(rows, object);
	buffer_put_varint(rows, 4U * !!symbol->cfi_size + 2U * has_code + symbol->time_is_rough);
	put_following(writer, CHUNK_JIT, symbol->start);
	buffer_put_varint(rows, symbol->size);
	buffer_put_varint(rows, symbol->since_ns);
	put_text(rows, symbol->name);
	if (has_code)
		buffer_put(bytes_of(writer, CHUNK_JIT), symbol->code, (size_t)symbol->size);
	if (symbol->cfi_size) {
		buffer_put_varint(rows, symbol->cfi_size);
		buffer_put(bytes_of(writer, CHUNK_JIT), symbol->cfi, symbol->cfi_size);
	}
	writer_end_records(writer, CHUNK_JIT, 1);
}

void writer_put_code(struct writer *writer, uint32_t object, enum arch arch, uint64_t addr,
		     const uint8_t *bytes, size_t size)
{
	const bool is_x86 = arch == ARCH_X86_64 || arch == ARCH_I386;
	for (size_t done = 0, piece; done < size; done += piece) {
		piece = MIN(size - done, (size_t)WRITER_CHUNK_SIZE);
		buffer_put_varint(rows_of(writer, CHUNK_CODE), object);
		put_following(writer, CHUNK_CODE, addr + done);
		buffer_put_varint(rows_of(writer, CHUNK_CODE), piece);
		buffer_put_varint(rows_of(writer, CHUNK_CODE), is_x86 ? CODE_X86 : CODE_PLAIN);
		if (is_x86)
			x86_columns_put(writer->streams[CHUNK_CODE].columns, addr + done,
					bytes + done, piece);
		else
			buffer_put(bytes_of(writer, CHUNK_CODE), bytes + done, piece);
		writer_end_records(writer, CHUNK_CODE, 1);
	}
}

void writer_put_cfi(struct writer *writer, uint32_t object, enum cfi_kind kind, uint64_t elf_vaddr,
		    const void *bytes, size_t size)
{
	if (kind == CFI_EH_FRAME_HDR)
		return;
	size = MIN(size, (size_t)LIMIT_CFI_SIZE);
	for (size_t done = 0, piece; done < size; done += piece) {
		piece = MIN(size - done, (size_t)WRITER_CHUNK_SIZE);
		const uint64_t fields[] = { object, kind, elf_vaddr, size, done, piece };
		for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
			buffer_put_varint(rows_of(writer, CHUNK_CFI), fields[i]);
		buffer_put(bytes_of(writer, CHUNK_CFI), (const uint8_t *)bytes + done, piece);
		writer_end_records(writer, CHUNK_CFI, 1);
	}
}

void writer_put_poke(struct writer *writer, uint32_t object, const struct text_poke *poke)
{
	struct buffer *rows = rows_of(writer, CHUNK_POKES);
	for (size_t done = 0, piece; done < poke->size; done += piece) {
		piece = MIN(poke->size - done, (size_t)LIMIT_POKE_SIZE);
		buffer_put_varint(rows, object);
		buffer_put_varint(rows, poke->time_unknown);
		buffer_put_varint(rows, poke->time_ns);
		put_following(writer, CHUNK_POKES, poke->runtime_addr + done);
		buffer_put_varint(rows, piece);
		buffer_put(bytes_of(writer, CHUNK_POKES), poke->old_bytes + done, piece);
		buffer_put(bytes_of(writer, CHUNK_POKES), poke->new_bytes + done, piece);
		writer_end_records(writer, CHUNK_POKES, 1);
	}
}

/* The number of a string in this chunk; the next free number brings its text along. */
static void put_line_string(struct writer *writer, const char *text)
{
	const size_t known = strpool_count(&writer->line_strings);
	const str_id id = text ? strpool_add_len(&writer->line_strings, text, LIMIT_NAME) : 0;
	buffer_put_varint(rows_of(writer, CHUNK_LINES), id == known ? 0 : (uint64_t)id + 1);
	if (id == known)
		put_text(bytes_of(writer, CHUNK_LINES), text);
	writer_charge(writer, CHUNK_LINES,
		      layout_line_string_weight(text ? strnlen(text, LIMIT_NAME) : 0));
}

void writer_put_lines(struct writer *writer, uint32_t object, const struct record_lines *lines)
{
	if (!lines->depth)
		return;
	if (!writer->streams[CHUNK_LINES].count) {
		strpool_deinit(&writer->line_strings);
		writer->line_strings = (struct strpool){ 0 };
	}
	struct buffer *rows = rows_of(writer, CHUNK_LINES);
	const size_t depth = MIN(lines->depth, (size_t)LIMIT_INLINE_DEPTH);
	buffer_put_varint(rows, object);
	put_following(writer, CHUNK_LINES, lines->start);
	buffer_put_varint(rows, lines->size);
	buffer_put_varint(rows, depth);
	for (size_t i = lines->depth - depth; i < lines->depth; i++) {
		put_line_string(writer, lines->chain[i].function);
		put_line_string(writer, lines->chain[i].file);
		buffer_put_varint(rows, lines->chain[i].line);
	}
	writer_end_records(writer, CHUNK_LINES, 1);
}

void writer_put_source(struct writer *writer, const char *file, uint32_t line, const char *text)
{
	put_text(rows_of(writer, CHUNK_SOURCE), file);
	buffer_put_varint(rows_of(writer, CHUNK_SOURCE), line);
	put_text(bytes_of(writer, CHUNK_SOURCE), text);
	writer_end_records(writer, CHUNK_SOURCE, 1);
}

void writer_put_type(struct writer *writer, const struct kernel_type *type)
{
	struct buffer *columns = writer->streams[CHUNK_TYPES].columns;
	const size_t count = MIN(type->member_count, (size_t)LIMIT_MEMBERS);
	buffer_put_varint(&columns[COLUMN_ROWS], type->kind + UINT64_C(1));
	put_following(writer, CHUNK_TYPES, type->number);
	buffer_put_varint(&columns[COLUMN_ROWS], type->size);
	buffer_put_varint(&columns[COLUMN_ROWS], count);
	put_text(&columns[TYPE_COLUMN_NAMES], type->name);
	buffer_put_varint(&columns[TYPE_COLUMN_REFS], type->target);
	uint32_t end = 0;
	for (size_t i = 0; i < count; i++) {
		const struct type_member *member = &type->members[i];
		writer_put_text(&columns[TYPE_COLUMN_NAMES], member->name, LIMIT_FIELD_NAME);
		buffer_put_delta(&columns[TYPE_COLUMN_PLACES], (uint64_t)member->bit_offset - end);
		buffer_put_varint(&columns[TYPE_COLUMN_PLACES], member->bit_size);
		buffer_put_varint(&columns[TYPE_COLUMN_REFS], member->type);
		end = type->kind == TYPE_STRUCT ? member->bit_offset + member->bit_size : 0;
	}
	writer_charge(writer, CHUNK_TYPES, WEIGHT_MEMBER * count);
	writer_end_records(writer, CHUNK_TYPES, 1);
}

void writer_put_symbol_type(struct writer *writer, uint32_t object, const char *name, type_ref type)
{
	struct buffer *columns = writer->streams[CHUNK_TYPES].columns;
	buffer_put_varint(&columns[COLUMN_ROWS], TYPE_RECORD_SYMBOL);
	buffer_put_varint(&columns[COLUMN_ROWS], object);
	put_text(&columns[TYPE_COLUMN_NAMES], name);
	buffer_put_varint(&columns[TYPE_COLUMN_REFS], type);
	writer_end_records(writer, CHUNK_TYPES, 1);
}

uint32_t writer_put_process(struct writer *writer, const struct record_process *process)
{
	buffer_put_varint(rows_of(writer, CHUNK_PROCESSES), process->pid);
	buffer_put_varint(rows_of(writer, CHUNK_PROCESSES), process->parent_pid);
	put_following(writer, CHUNK_PROCESSES, process->start_ns);
	return writer_end_records(writer, CHUNK_PROCESSES, 1);
}

void writer_put_exit(struct writer *writer, uint32_t process, uint64_t time_ns)
{
	buffer_put_varint(rows_of(writer, CHUNK_EXITS), process);
	put_following(writer, CHUNK_EXITS, time_ns);
	writer_end_records(writer, CHUNK_EXITS, 1);
}

uint32_t writer_put_thread(struct writer *writer, const struct record_thread *thread)
{
	struct buffer *rows = rows_of(writer, CHUNK_THREADS);
	buffer_put_varint(rows, thread->kind);
	buffer_put_varint(rows, thread->process);
	buffer_put_varint(rows, thread->tid);
	put_text(rows, thread->comm);
	put_text(rows, thread->cgroup);
	return writer_end_records(writer, CHUNK_THREADS, 1);
}

void writer_put_life(struct writer *writer, const struct record_life *life)
{
	buffer_put_varint(rows_of(writer, CHUNK_LIVES), life->thread);
	put_following(writer, CHUNK_LIVES, life->end_ns);
	buffer_put_varint(rows_of(writer, CHUNK_LIVES), life->end_ns - life->start_ns);
	writer_end_records(writer, CHUNK_LIVES, 1);
}

void writer_put_command_line(struct writer *writer, uint32_t process, const char *text)
{
	buffer_put_varint(rows_of(writer, CHUNK_COMMAND_LINES), process);
	put_text(rows_of(writer, CHUNK_COMMAND_LINES), text);
	writer_end_records(writer, CHUNK_COMMAND_LINES, 1);
}

uint32_t writer_put_maps(struct writer *writer, const struct record_maps *maps)
{
	struct buffer *rows = rows_of(writer, CHUNK_MAPS);
	const size_t count = MIN(maps->count, (size_t)LIMIT_MAPPINGS);
	buffer_put_varint(rows, maps->process);
	put_following(writer, CHUNK_MAPS, maps->time_ns);
	buffer_put_varint(rows, count);
	uint64_t end = 0;
	for (size_t i = 0; i < count; i++) {
		const struct mapping *mapping = &maps->mappings[i];
		buffer_put_varint(rows, mapping->start - end);
		buffer_put_varint(rows, mapping->end - mapping->start);
		buffer_put_varint(rows, mapping->offset);
		buffer_put_varint(rows, mapping->object);
		end = mapping->end;
	}
	writer_charge(writer, CHUNK_MAPS, (WEIGHT_MAPPING + WEIGHT_MAPPING_RUN) * count);
	return writer_end_records(writer, CHUNK_MAPS, 1);
}
