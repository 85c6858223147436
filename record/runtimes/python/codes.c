#include "record/runtimes/python/codes.h"

#include "libcommon/base/buffer.h"
#include "libcommon/base/cursor.h"

#define NO_LINE_IN_PAIRS ((uint32_t)-128)

enum {
	/* The kinds of entry in a table of locations. Those before these stay on the line. */
	LOCATION_ONE_LINE = 10,
	LOCATION_NO_COLUMNS = 13,
	LOCATION_NONE = 15,
	LOCATION_STARTS = 0x80,
	/* Python keeps the bytes of a file's name that are no text as these. */
	ESCAPED_BYTES = 0xdc00,
};

static void put_character(struct buffer *out, uint32_t point)
{
	if (point < 0x80 || (point & ~0x7fU) == ESCAPED_BYTES + 0x80) {
		buffer_put_u8(out, (uint8_t)point);
		return;
	}
	const unsigned more = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
	buffer_put_u8(out, (uint8_t)(0xff80U >> more | point >> 6 * more));
	for (unsigned i = more; i--;)
		buffer_put_u8(out, (uint8_t)(0x80 | (point >> 6 * i & 0x3f)));
}

static const char *decode_text(struct cursor in, uint8_t width, struct buffer *out)
{
	while (width && width <= sizeof(uint32_t) && cursor_left(&in) >= width)
		put_character(out, (uint32_t)cursor_uint(&in, width));
	return buffer_text(out);
}

static void add_span(struct python_codes *codes, const struct known_code *code, uint32_t end,
		     uint32_t line)
{
	if (codes->spans.len > code->first_span &&
	    codes->spans.data[codes->spans.len - 1].line == line)
		codes->spans.len--;
	vec_push(&codes->spans, (struct line_span){ end, line });
}

/* A signed byte, to be added. */
static uint32_t read_step(struct cursor *in)
{
	return (cursor_u8(in) ^ 0x80U) - 0x80U;
}

/* 3.9: pairs of steps in bytes and in lines, each to where the next line starts. */
static void read_steps(struct python_codes *codes, const struct known_code *code, struct cursor in,
		       uint32_t line)
{
	const bool is_whole = in.size < PYTHON_MAX_LINES;
	for (uint32_t end = 0; cursor_left(&in) >= 2; line += read_step(&in)) {
		const uint8_t size = cursor_u8(&in);
		if (size)
			add_span(codes, code, end += size, line);
	}
	if (is_whole)
		add_span(codes, code, UINT32_MAX, line);
}

/* 3.10: pairs of a size in bytes and a step to its line. Its frames count instructions. */
static void read_pairs(struct python_codes *codes, const struct known_code *code, struct cursor in,
		       uint32_t line)
{
	for (uint32_t end = 0; cursor_left(&in) >= 2;) {
		const uint8_t size = cursor_u8(&in);
		const uint32_t step = read_step(&in);
		line += step == NO_LINE_IN_PAIRS ? 0 : step;
		if (size)
			add_span(codes, code, (end += size) / 2,
				 step == NO_LINE_IN_PAIRS ? 0 : line);
	}
}

/* Six bits to a byte, with the sign in the lowest bit. */
static uint32_t read_signed(struct cursor *in)
{
	uint32_t value = 0;
	for (unsigned shift = 0, byte = 64; byte & 64 && shift < 32; shift += 6)
		value |= ((byte = cursor_u8(in)) & 63) << shift;
	return value & 1 ? -(value >> 1) : value >> 1;
}

/* From 3.11: entries that each start with a byte of their kind and their count of instructions. */
static void read_locations(struct python_codes *codes, const struct known_code *code,
			   struct cursor in, uint32_t line)
{
	for (uint32_t end = 0; cursor_left(&in);) {
		const uint8_t head = cursor_u8(&in);
		const uint32_t kind = head >> 3 & 15;
		if (!(head & LOCATION_STARTS))
			continue;
		if (kind >= LOCATION_ONE_LINE && kind != LOCATION_NONE)
			line += kind < LOCATION_NO_COLUMNS ? kind - LOCATION_ONE_LINE
							   : read_signed(&in);
		add_span(codes, code, end += 2 * ((head & 7U) + 1),
			 kind == LOCATION_NONE ? 0 : line);
	}
}

bool python_codes_add(struct python_codes *codes, struct routines *routines,
		      const struct python_layout *layout, uint64_t key, const void *bytes,
		      size_t size)
{
	struct cursor in = cursor_make(bytes, size);
	const uint32_t first_line = cursor_u32(&in);
	const uint16_t name_size = cursor_u16(&in), file_size = cursor_u16(&in);
	const uint16_t lines_size = cursor_u16(&in);
	const uint8_t name_width = cursor_u8(&in), file_width = cursor_u8(&in);
	AUTO_BUFFER struct buffer name_text = { 0 }, file_text = { 0 };
	const char *name = decode_text(cursor_slice(&in, name_size), name_width, &name_text);
	const char *file = decode_text(cursor_slice(&in, file_size), file_width, &file_text);
	const struct cursor lines = cursor_slice(&in, lines_size);
	if (in.failed || python_codes_find(codes, key))
		return !in.failed;

	struct known_code code = { NO_ID, .first_span = (uint32_t)codes->spans.len };
	(layout->minor == 9    ? read_steps
	 : layout->minor == 10 ? read_pairs
			       : read_locations)(codes, &code, lines, first_line);
	code.span_count = (uint32_t)codes->spans.len - code.first_span;
	uint32_t last_line = first_line;
	for (size_t i = code.first_span; i < codes->spans.len; i++)
		last_line = MAX(last_line, codes->spans.data[i].line);
	/* From 3.13, a frame of the interpreter's own checks what __init__ returns. */
	if (strcmp(name, "__init__") != 0 || strcmp(file, name) != 0)
		code.routine = routines_add_source(routines, *name ? name : "<unnamed>", file,
						   first_line, last_line);
	hashmap_put(&codes->index_by_key, key, (uint32_t)codes->all.len);
	vec_push(&codes->all, code);
	return true;
}

const struct known_code *python_codes_find(const struct python_codes *codes, uint64_t key)
{
	const uint32_t index = hashmap_get(&codes->index_by_key, key);
	return index == NO_ID ? NULL : &codes->all.data[index];
}

uint64_t python_codes_addr(const struct python_codes *codes, const struct routines *routines,
			   const struct known_code *code, int32_t position)
{
	const struct routine *routine = &routines->all.data[code->routine];
	if (position < 0)
		return routine->start;
	const struct {
		const struct line_span *data;
		size_t len;
	} spans = { code->span_count ? &codes->spans.data[code->first_span] : NULL,
		    code->span_count };
	const size_t index = vec_upper_bound(&spans, end, (uint32_t)position);
	return routine_line_addr(routine, index < spans.len ? spans.data[index].line : 0);
}

size_t python_codes_memory(const struct python_codes *codes)
{
	return codes->all.cap * sizeof(struct known_code) +
	       codes->spans.cap * sizeof(struct line_span) +
	       codes->index_by_key.cap * sizeof(struct hashmap_slot);
}

void python_codes_deinit(struct python_codes *codes)
{
	vec_deinit(&codes->all);
	vec_deinit(&codes->spans);
	hashmap_deinit(&codes->index_by_key);
}
