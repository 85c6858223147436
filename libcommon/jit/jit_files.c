#include "libcommon/jit/jit_files.h"

#include "libcommon/base/text.h"
#include "libcommon/linux/lines.h"

#define JITDUMP_MAGIC 0x4a695444U
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
	JITDUMP_HEADER_SIZE = 40,
	JITDUMP_RECORD_HEADER_SIZE = 16,
	JITDUMP_MAX_RECORD_SIZE = 16 << 20,
	JITDUMP_FLAG_ARCH_TIMESTAMP = 1,
	JITDUMP_CODE_LOAD = 0,
	JITDUMP_CODE_MOVE = 1,
	JITDUMP_UNWINDING = 4,
	JITDUMP_MAX_TYPE = 255, /* far above those in use */
	JITDUMP_LOAD_SIZE = 56, /* before its name and code */
	JITDUMP_LONG_NAME = 4096,
};

static bool is_valid_range(const struct jit_symbol *symbol)
{
	return symbol->size && symbol->size <= UINT64_MAX - symbol->start;
}

bool jit_files_next_map_entry(struct cursor *in, struct buffer *name, struct jit_symbol *ret)
{
	for (struct cursor line; lines_next(in, &line);) {
		if (span_starts_with(lines_rest(&line), BYTE_ORDER_MARK))
			cursor_bytes(&line, strlen(BYTE_ORDER_MARK));
		*ret = (struct jit_symbol){ .start = lines_number(&line, 16),
					    .time_is_rough = true };
		if (!lines_is_blank(cursor_u8(&line)))
			continue;
		ret->size = lines_number(&line, 16);
		if (!lines_is_blank(cursor_u8(&line)))
			continue;
		struct span rest = lines_rest(&line);
		while (rest.len && lines_is_blank((uint8_t)rest.text[rest.len - 1]))
			rest.len--;
		if (line.failed || !rest.len || !is_valid_range(ret))
			continue;
		name->len = 0;
		buffer_put(name, rest.text, rest.len);
		ret->name = buffer_text(name);
		return true;
	}
	return false;
}

static void read_dump_header(struct cursor *in, struct jitdump_state *state)
{
	struct cursor header = *in;
	const uint32_t magic = cursor_u32(&header);
	cursor_u32(&header); /* version */
	const uint32_t size = cursor_u32(&header);
	cursor_bytes(&header, 20); /* machine, padding, pid, time */
	const uint64_t flags = cursor_u64(&header);
	if (header.failed)
		return;
	state->malformed = magic != JITDUMP_MAGIC || size < JITDUMP_HEADER_SIZE || size > 4096;
	state->foreign_clock = flags & JITDUMP_FLAG_ARCH_TIMESTAMP;
	state->started = !state->malformed && size <= cursor_left(in);
	if (state->started)
		cursor_bytes(in, size);
}

/* The .eh_frame in an unwinding record. Its header follows it, whatever the specification says. */
static struct cursor read_unwinding(struct cursor record)
{
	const uint64_t size = cursor_u64(&record), header_size = cursor_u64(&record);
	const bool is_mapped = cursor_u64(&record);
	const bool is_usable = is_mapped && header_size <= size && size <= JIT_MAX_CFI_SIZE;
	return cursor_slice(&record, is_usable ? size - header_size : 0);
}

static bool read_code(struct cursor record, uint32_t type, struct jit_symbol *ret,
		      uint64_t *ret_moved_from)
{
	cursor_bytes(&record, 16); /* pid, tid, and the address once more */
	*ret_moved_from = type == JITDUMP_CODE_MOVE ? cursor_u64(&record) : 0;
	ret->start = cursor_u64(&record);
	ret->size = cursor_u64(&record);
	cursor_u64(&record); /* index */
	ret->name = type == JITDUMP_CODE_LOAD ? cursor_string(&record) : "";
	ret->code = type == JITDUMP_CODE_LOAD ? cursor_bytes(&record, ret->size) : NULL;
	return !record.failed && is_valid_range(ret);
}

static bool looks_like_load(struct cursor record)
{
	const uint32_t type = cursor_u32(&record), size = cursor_u32(&record);
	cursor_bytes(&record, 16); /* time, pid and tid */
	const uint64_t addr = cursor_u64(&record), same_addr = cursor_u64(&record);
	const uint64_t code_size = cursor_u64(&record);
	return type == JITDUMP_CODE_LOAD && addr && addr == same_addr && code_size &&
	       code_size < size && size <= JITDUMP_MAX_RECORD_SIZE &&
	       size - code_size > JITDUMP_LOAD_SIZE && size - code_size < JITDUMP_LONG_NAME;
}

/* A forked child that flushes its parent's buffer repeats it, from the middle of a record. */
static void skip_damage(struct cursor *in, struct jitdump_state *state)
{
	while (cursor_left(in) >= JITDUMP_LOAD_SIZE && !looks_like_load(*in))
		cursor_u8(in);
	state->malformed = cursor_left(in) < JITDUMP_LOAD_SIZE;
	state->had_damage = true;
}

bool jit_files_next_dump_entry(struct cursor *in, struct jitdump_state *state,
			       struct jit_symbol *ret, uint64_t *ret_moved_from)
{
	if (!state->started)
		read_dump_header(in, state);
	else if (state->malformed)
		skip_damage(in, state);
	/* CFI comes before its code, and stays on the input until that has come too. */
	struct cursor ahead = *in, cfi = { 0 };
	while (state->started && !state->malformed &&
	       cursor_left(&ahead) >= JITDUMP_RECORD_HEADER_SIZE) {
		const struct cursor before = ahead;
		const uint32_t type = cursor_u32(&ahead), size = cursor_u32(&ahead);
		const uint64_t time = cursor_u64(&ahead);
		if (type > JITDUMP_MAX_TYPE || size < JITDUMP_RECORD_HEADER_SIZE ||
		    size > JITDUMP_MAX_RECORD_SIZE) {
			*in = before;
			skip_damage(in, state);
			ahead = *in;
			cfi = (struct cursor){ 0 };
			continue;
		}
		if (size > cursor_left(&before))
			break;
		const struct cursor record =
			cursor_slice(&ahead, size - JITDUMP_RECORD_HEADER_SIZE);
		const bool is_code = type == JITDUMP_CODE_LOAD || type == JITDUMP_CODE_MOVE;
		*ret = (struct jit_symbol){
			.since_ns = state->foreign_clock ? 0 : time,
			.time_is_rough = state->foreign_clock,
			.cfi = cfi.data,
			.cfi_size = type == JITDUMP_CODE_LOAD ? (uint32_t)cfi.size : 0,
		};
		if (type == JITDUMP_UNWINDING) {
			*in = before;
			cfi = read_unwinding(record);
		}
		if (is_code || !cfi.size || ahead.pos - in->pos > JITDUMP_MAX_RECORD_SIZE) {
			*in = ahead;
			cfi = (struct cursor){ 0 };
		}
		if (is_code && read_code(record, type, ret, ret_moved_from))
			return true;
	}
	return false;
}

bool jit_files_is_dump_path(const char *path)
{
	const char *name = text_basename(path);
	if (!text_starts_with(name, "jit-"))
		return false;
	const char *suffix = name + 4 + strspn(name + 4, "0123456789");
	return text_starts_with(suffix, ".dump") &&
	       text_undeleted_length(suffix) == strlen(".dump");
}
