/* The decoding of every record but stacks and samples. */
#include "format/reader_state.h"

#include "format/x86_columns.h"

/* Calls the visitor, if it wants the record and the record was whole. */
#define VISIT(reader, callback, ...)                                                 \
	do {                                                                         \
		if ((reader)->visitor->callback && reader_ok(reader))                \
			(reader)->visitor->callback((reader)->context, __VA_ARGS__); \
	} while (0)

static uint64_t get_number(struct reader *reader)
{
	return cursor_varint(&reader->columns[COLUMN_ROWS]);
}

static uint32_t get_below(struct reader *reader, uint64_t bound)
{
	const uint64_t value = get_number(reader);
	reader->malformed |= value >= bound;
	return value < bound ? (uint32_t)value : 0;
}

static uint32_t get_u32(struct reader *reader)
{
	return get_below(reader, (uint64_t)UINT32_MAX + 1);
}

/* A value of an enum that may grow: one from the future reads as 0. */
static uint32_t get_enum(struct reader *reader, uint32_t count)
{
	const uint64_t value = get_number(reader);
	return value < count ? (uint32_t)value : 0;
}

static size_t get_count(struct reader *reader, uint64_t limit, const char *what)
{
	const uint64_t count = get_number(reader);
	return reader_within(reader, count, limit, what) ? (size_t)count : 0;
}

static uint64_t get_following(struct reader *reader)
{
	return reader->last_addr += cursor_delta(&reader->columns[COLUMN_ROWS]);
}

static const char *get_text_in(struct reader *reader, size_t column)
{
	struct cursor *cursor = &reader->columns[column];
	const size_t start = cursor->pos;
	const char *text = cursor_string(cursor);
	if (!cursor->failed)
		reader_within(reader, cursor->pos - start - 1, LIMIT_NAME, "bytes in a name");
	return text;
}

static const char *get_text(struct reader *reader)
{
	return get_text_in(reader, COLUMN_ROWS);
}

static const uint8_t *get_bytes(struct reader *reader, uint64_t size)
{
	return cursor_bytes(&reader->columns[COLUMN_BYTES], size);
}

static uint32_t mention(struct reader *reader, enum chunk_type type, uint32_t id)
{
	if (LIKELY(!reader->is_excerpt) || type != CHUNK_OBJECTS || id == NO_ID)
		return id;
	const struct reader_mention fresh = { reader->header.sequence, id };
	const size_t count = reader->summary.mentions.len;
	if (!count || memcmp(&reader->summary.mentions.data[count - 1], &fresh, sizeof(fresh)) != 0)
		vec_push(&reader->summary.mentions, fresh);
	return id;
}

static uint32_t get_reference(struct reader *reader, enum chunk_type type)
{
	return mention(reader, type,
		       reader_resolve(reader, &reader->ids[type], get_number(reader)));
}

static void define_record(struct reader *reader)
{
	struct id_map *ids = &reader->ids[reader->header.type];
	if (reader_ok(reader) &&
	    reader_define(reader, ids, (uint64_t)reader->header.first_id + reader->done))
		mention(reader, reader->header.type, ids->count - 1);
}

uint32_t reader_decode_fact(struct reader *reader)
{
	const char *key = get_text(reader);
	const char *value = get_text(reader);
	VISIT(reader, fact, key, value);
	return 1;
}

uint32_t reader_decode_event(struct reader *reader)
{
	struct record_event event = { .name = get_text(reader) };
	event.unit = get_enum(reader, EVENT_UNIT_COUNT);
	event.frequency_hz = get_number(reader);
	event.period = get_number(reader);
	struct field fields[FIELDS_MAX];
	const struct field_shape shape = reader_get_declaration(reader, &event, fields);
	define_record(reader);
	if (reader->shapes.len < reader->ids[CHUNK_EVENTS].count)
		vec_push(&reader->shapes, shape);
	VISIT(reader, event, &event);
	return 1;
}

static void get_build_id(struct reader *reader, struct build_id *id)
{
	const uint32_t coded = get_below(reader, 2 * BUILD_ID_MAX + 2);
	const uint8_t *bytes = cursor_bytes(&reader->columns[COLUMN_ROWS], coded / 2);
	if (!bytes)
		return;
	id->size = (uint8_t)(coded / 2);
	id->is_content_hash = coded & 1;
	memcpy(id->bytes, bytes, id->size);
}

uint32_t reader_decode_object(struct reader *reader)
{
	struct object_info info = { .kind = get_enum(reader, OBJECT_KIND_COUNT) };
	info.arch = get_enum(reader, ARCH_COUNT);
	info.path = get_text(reader);
	get_build_id(reader, &info.id);
	info.runtime_addr = get_number(reader);
	info.size = get_number(reader);
	info.loaded_ns = get_number(reader);
	info.entry_vaddr = get_number(reader);
	info.pid = get_u32(reader);
	AUTO_VEC VEC(struct segment) segments = { 0 };
	for (size_t left = get_count(reader, LIMIT_SEGMENTS, "segments in a binary"); left--;) {
		struct segment segment = { .file_offset = get_number(reader) };
		segment.elf_vaddr = get_number(reader);
		segment.file_size = get_number(reader);
		segment.executable = get_number(reader) & 1;
		vec_push(&segments, segment);
	}
	AUTO_VEC VEC(struct module_section) sections = { 0 };
	for (size_t left = get_count(reader, LIMIT_SECTIONS, "sections in a module"); left--;) {
		struct module_section section = { .name = get_text(reader) };
		section.runtime_addr =
			info.runtime_addr + cursor_delta(&reader->columns[COLUMN_ROWS]);
		vec_push(&sections, section);
	}
	reader_charge(reader, WEIGHT_OBJECT_PART * (segments.len + sections.len));
	info.segments = segments.data;
	info.segment_count = segments.len;
	info.sections = sections.data;
	info.section_count = sections.len;
	define_record(reader);
	VISIT(reader, object, &info);
	return 1;
}

uint32_t reader_decode_note(struct reader *reader)
{
	struct record_note note = {
		.object = reader_resolve(reader, &reader->ids[CHUNK_OBJECTS], get_u32(reader) - 1),
	};
	note.topic = get_text(reader);
	note.cause = get_text(reader);
	note.remedy = get_text(reader);
	VISIT(reader, note, &note);
	return 1;
}

uint32_t reader_decode_count(struct reader *reader)
{
	const uint64_t counter = get_number(reader);
	const uint64_t time_ns = get_following(reader);
	const uint64_t count = get_number(reader);
	if (counter < COUNTER_COUNT)
		VISIT(reader, count, (enum counter)counter, time_ns, count);
	return 1;
}

uint32_t reader_decode_process(struct reader *reader)
{
	struct record_process process = { .pid = get_u32(reader) };
	process.parent_pid = get_u32(reader);
	process.start_ns = get_following(reader);
	define_record(reader);
	VISIT(reader, process, &process);
	return 1;
}

uint32_t reader_decode_exit(struct reader *reader)
{
	const uint32_t process = get_reference(reader, CHUNK_PROCESSES);
	const uint64_t time_ns = get_following(reader);
	if (process != NO_ID)
		VISIT(reader, exit, process, time_ns);
	return 1;
}

uint32_t reader_decode_thread(struct reader *reader)
{
	struct record_thread thread = { .kind = get_enum(reader, THREAD_KIND_COUNT) };
	thread.process = get_reference(reader, CHUNK_PROCESSES);
	thread.tid = get_u32(reader);
	thread.comm = get_text(reader);
	thread.cgroup = get_text(reader);
	define_record(reader);
	VISIT(reader, thread, &thread);
	return 1;
}

uint32_t reader_decode_life(struct reader *reader)
{
	struct record_life life = { .thread = get_reference(reader, CHUNK_THREADS) };
	life.end_ns = get_following(reader);
	const uint64_t length_ns = get_number(reader);
	life.start_ns = life.end_ns - MIN(length_ns, life.end_ns);
	if (life.thread != NO_ID)
		VISIT(reader, life, &life);
	return 1;
}

uint32_t reader_decode_command_line(struct reader *reader)
{
	const uint32_t process = get_reference(reader, CHUNK_PROCESSES);
	const char *text = get_text(reader);
	if (process != NO_ID)
		VISIT(reader, command_line, process, text);
	return 1;
}

uint32_t reader_decode_maps(struct reader *reader)
{
	struct record_maps maps = { .process = get_reference(reader, CHUNK_PROCESSES) };
	maps.time_ns = get_following(reader);
	AUTO_VEC VEC(struct mapping) mappings = { 0 };
	uint64_t end = 0;
	size_t left = get_count(reader, LIMIT_MAPPINGS, "mappings in a process");
	for (; left && !reader->malformed && !reader->columns[COLUMN_ROWS].failed; left--) {
		struct mapping mapping = { .start = end + get_number(reader) };
		mapping.end = mapping.start + get_number(reader);
		mapping.offset = get_number(reader);
		mapping.object = get_reference(reader, CHUNK_OBJECTS);
		reader->malformed |= mapping.start < end || mapping.end < mapping.start;
		end = mapping.end;
		if (mapping.object != NO_ID)
			vec_push(&mappings, mapping);
	}
	maps.mappings = mappings.data;
	maps.count = mappings.len;
	define_record(reader);
	VISIT(reader, maps, &maps);
	return 1;
}

uint32_t reader_decode_symbols(struct reader *reader)
{
	struct cursor *columns = reader->columns;
	const uint32_t object = get_reference(reader, CHUNK_OBJECTS);
	const uint64_t kind = get_number(reader);
	const uint32_t shift = get_below(reader, 64);
	const uint32_t count = get_below(reader, (uint64_t)reader->header.count - reader->done + 1);
	reader->malformed |= !count;
	struct buffer *name = &reader->scratch;
	name->len = 0;
	uint64_t end = 0;
	for (uint32_t i = 0; i < count && reader_ok(reader); i++) {
		const uint64_t start = end + cursor_delta(&columns[SYMBOL_COLUMN_GAP]);
		const uint64_t size = cursor_varint(&columns[SYMBOL_COLUMN_SIZE]);
		const uint64_t shared = cursor_varint(&columns[SYMBOL_COLUMN_SHARED]);
		end = start + size;
		reader->malformed |= shared > name->len;
		name->len = (size_t)MIN(shared, name->len);
		reader_charge(reader, name->len);
		buffer_put_text(name, get_text_in(reader, SYMBOL_COLUMN_NAMES));
		reader_within(reader, name->len, LIMIT_NAME, "bytes in a name");
		const struct symbol symbol = {
			.start = start << shift,
			.size = size << shift,
			.name = buffer_text(name),
			.kind = kind == SYMBOL_FUNCTION ? SYMBOL_FUNCTION : SYMBOL_DATA,
			.binding = BINDING_GLOBAL,
		};
		if (object != NO_ID)
			VISIT(reader, symbol, object, &symbol);
	}
	return count;
}

uint32_t reader_decode_jit_symbol(struct reader *reader)
{
	const uint32_t object = get_reference(reader, CHUNK_OBJECTS);
	const uint64_t flags = get_number(reader);
	struct jit_symbol symbol = { .time_is_rough = flags & 1, .start = get_following(reader) };
	symbol.size = get_number(reader);
	symbol.since_ns = get_number(reader);
	symbol.name = get_text(reader);
	if (flags & 2)
		symbol.code = get_bytes(reader, symbol.size);
	if (flags & 4) {
		const uint64_t size = get_number(reader);
		symbol.cfi = get_bytes(reader, size);
		symbol.cfi_size = symbol.cfi && size <= JIT_MAX_CFI_SIZE ? (uint32_t)size : 0;
	}
	if (object != NO_ID)
		VISIT(reader, jit_symbol, object, &symbol);
	return 1;
}

uint32_t reader_decode_code(struct reader *reader)
{
	const uint32_t object = get_reference(reader, CHUNK_OBJECTS);
	const uint64_t addr = get_following(reader);
	const size_t size = get_below(reader, (uint64_t)reader->header.decoded_size + 1);
	const bool is_x86 = get_below(reader, CODE_CODING_COUNT) == CODE_X86;
	if (is_x86)
		x86_columns_get(reader->columns, addr, size, &reader->scratch);
	const uint8_t *bytes = is_x86 ? reader->scratch.data : get_bytes(reader, size);
	if (object != NO_ID)
		VISIT(reader, code, object, addr, bytes, size);
	return 1;
}

uint32_t reader_decode_cfi(struct reader *reader)
{
	const uint32_t object = get_reference(reader, CHUNK_OBJECTS);
	const uint64_t kind = get_number(reader);
	const uint64_t elf_vaddr = get_number(reader);
	const uint64_t size = get_count(reader, LIMIT_CFI_SIZE, "bytes in a CFI section");
	const uint64_t offset = get_number(reader);
	const uint64_t piece = get_number(reader);
	const uint8_t *bytes = get_bytes(reader, piece);
	reader->malformed |= offset > size || piece > size - offset;
	if (!reader_ok(reader) || object == NO_ID || kind > CFI_DEBUG_FRAME)
		return 1;
	struct buffer *section = &reader->cfi.bytes;
	if (!offset)
		section->len = 0;
	else if (offset != section->len || object != reader->cfi.object ||
		 kind != reader->cfi.kind || size != reader->cfi.size)
		return 1;
	reader->cfi.object = object;
	reader->cfi.kind = kind;
	reader->cfi.size = size;
	buffer_put(section, bytes, (size_t)piece);
	if (size && section->len == size) {
		VISIT(reader, cfi, object, (enum cfi_kind)kind, elf_vaddr, section);
		section->len = 0;
	}
	return 1;
}

uint32_t reader_decode_poke(struct reader *reader)
{
	const uint32_t object = get_reference(reader, CHUNK_OBJECTS);
	struct text_poke poke = { .time_unknown = get_number(reader) & 1 };
	poke.time_ns = get_number(reader);
	poke.runtime_addr = get_following(reader);
	poke.size =
		(uint32_t)get_count(reader, LIMIT_POKE_SIZE, "bytes in a change to kernel text");
	poke.old_bytes = get_bytes(reader, poke.size);
	poke.new_bytes = get_bytes(reader, poke.size);
	if (object != NO_ID)
		VISIT(reader, poke, object, &poke);
	return 1;
}

static const char *get_line_string(struct reader *reader)
{
	const uint32_t number = get_below(reader, reader->line_strings.len + 1);
	if (!number)
		vec_push(&reader->line_strings, get_text_in(reader, COLUMN_BYTES));
	const char *text = reader->line_strings.data[(number ?: reader->line_strings.len) - 1];
	reader_charge(reader, layout_line_string_weight(strlen(text)));
	return text;
}

uint32_t reader_decode_lines(struct reader *reader)
{
	if (!reader->done) {
		reader->line_strings.len = 0;
		vec_push(&reader->line_strings, "");
	}
	struct source_line chain[LIMIT_INLINE_DEPTH];
	const uint32_t object = get_reference(reader, CHUNK_OBJECTS);
	struct record_lines lines = { .start = get_following(reader), .chain = chain };
	lines.size = get_number(reader);
	lines.depth = get_count(reader, LIMIT_INLINE_DEPTH, "levels of inlining");
	for (size_t i = 0; i < lines.depth; i++) {
		chain[i].function = get_line_string(reader);
		chain[i].file = get_line_string(reader);
		chain[i].line = get_u32(reader);
	}
	if (object != NO_ID && lines.depth)
		VISIT(reader, lines, object, &lines);
	return 1;
}

uint32_t reader_decode_source(struct reader *reader)
{
	const char *file = get_text(reader);
	const uint32_t line = get_u32(reader);
	const char *text = get_text_in(reader, COLUMN_BYTES);
	VISIT(reader, source, file, line, text);
	return 1;
}

static type_ref get_type_ref(struct reader *reader)
{
	const uint64_t ref = cursor_varint(&reader->columns[TYPE_COLUMN_REFS]);
	reader->malformed |= ref > UINT32_MAX;
	return (type_ref)ref;
}

static void decode_symbol_type(struct reader *reader)
{
	const uint32_t object = get_reference(reader, CHUNK_OBJECTS);
	const char *name = get_text_in(reader, TYPE_COLUMN_NAMES);
	const type_ref type = get_type_ref(reader);
	if (object != NO_ID)
		VISIT(reader, symbol_type, object, name, type);
}

uint32_t reader_decode_type(struct reader *reader)
{
	const uint64_t tag = get_number(reader);
	if (tag == TYPE_RECORD_SYMBOL) {
		decode_symbol_type(reader);
		return 1;
	}
	struct kernel_type type = { .number = (uint32_t)get_following(reader) };
	type.kind = (enum type_kind)MIN(tag - 1, (uint64_t)TYPE_KIND_COUNT);
	type.size = get_u32(reader);
	size_t left = get_count(reader, LIMIT_MEMBERS, "members in a type");
	type.name = get_text_in(reader, TYPE_COLUMN_NAMES);
	type.target = get_type_ref(reader);
	reader_charge(reader, WEIGHT_MEMBER * left);
	AUTO_VEC VEC(struct type_member) members = { 0 };
	for (uint32_t end = 0; left && reader_ok(reader); left--) {
		struct type_member member = { .name = get_text_in(reader, TYPE_COLUMN_NAMES) };
		member.bit_offset =
			end + (uint32_t)cursor_delta(&reader->columns[TYPE_COLUMN_PLACES]);
		member.bit_size = (uint32_t)cursor_varint(&reader->columns[TYPE_COLUMN_PLACES]);
		member.type = get_type_ref(reader);
		end = type.kind == TYPE_STRUCT ? member.bit_offset + member.bit_size : 0;
		vec_push(&members, member);
	}
	type.members = members.data;
	type.member_count = members.len;
	if (type.kind < TYPE_KIND_COUNT)
		VISIT(reader, type, &type);
	return 1;
}
