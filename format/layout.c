#include "format/layout.h"

#include "libcommon/base/text.h"

#include <zlib.h>

/* Both headers are zstd skippable frames: a magic number, then the length of the rest. */
static const uint8_t file_signature[] = "\x5b\x2a\x4d\x18\x10\0\0\0KREC\r\n\x1a\n";
static const uint8_t chunk_signature[] = "\x5c\x2a\x4d\x18\x20\0\0\0";

static const struct chunk_kind kinds[CHUNK_TYPE_COUNT] = {
	[CHUNK_FACTS] = { "facts", true, 64 },
	[CHUNK_EVENTS] = { "events", false, 64 },
	[CHUNK_OBJECTS] = { "objects", false, WEIGHT_OBJECT },
	[CHUNK_NOTES] = { "notes", true, 64 },
	[CHUNK_COUNTS] = { "counts", true, 8 },
	[CHUNK_PROCESSES] = { "processes", false, 64 },
	[CHUNK_EXITS] = { "exits", true, 8 },
	[CHUNK_THREADS] = { "threads", false, 128 },
	[CHUNK_MAPS] = { "maps", false, 64 },
	[CHUNK_SYMBOLS] = { "symbols", true, 96 },
	[CHUNK_JIT] = { "jit", true, 160 },
	[CHUNK_CODE] = { "code", true, 64 },
	[CHUNK_CFI] = { "cfi", true, 64 },
	[CHUNK_POKES] = { "pokes", false, 96 },
	[CHUNK_LINES] = { "lines", true, 64 },
	[CHUNK_SOURCE] = { "source", true, 96 },
	[CHUNK_STACKS] = { "stacks", false, 64 },
	[CHUNK_SAMPLES] = { "samples", false, 32 },
	[CHUNK_RAW_SAMPLES] = { "raw_samples", false, 128 },
	[CHUNK_END] = { "end", false, 0 },
	[CHUNK_LIVES] = { "lives", true, 32 },
	[CHUNK_COMMAND_LINES] = { "command_lines", true, 64 },
	[CHUNK_TYPES] = { "types", true, 128 },
};

const struct chunk_kind *chunk_kind_of(enum chunk_type type)
{
	return &kinds[type];
}

uint64_t layout_chunk_weight(const struct chunk_header *header)
{
	const uint64_t each = header->type < CHUNK_TYPE_COUNT ? kinds[header->type].weight : 0;
	/* Version 1 repeats whole sets of mappings, which take time to read but share memory. */
	return header->decoded_size / (header->type == CHUNK_MAPS ? 4 : 1) + each * header->count;
}

uint64_t layout_readers_allowance(uint64_t file_size)
{
	return MIN(layout_allowance(file_size), alloc_limit() / 3);
}

struct error *layout_refusal(uint64_t file_size)
{
	if (layout_readers_allowance(file_size) == layout_allowance(file_size))
		return error_format(
			"refused: it expands beyond the limit of 512 MiB plus 256 times its "
			"size, which no real recording does");
	return error_format("refused: it expands beyond the limit of %s, a third of what ulimit "
			    "allows; raise ulimit -v and -d to read it",
			    text_size(layout_readers_allowance(file_size)).text);
}

uint32_t layout_crc(const void *bytes, size_t size)
{
	return (uint32_t)crc32_z(0, bytes, size);
}

static uint8_t *store(uint8_t *at, uint32_t value, size_t size)
{
	memcpy(at, &value, size);
	return at + size;
}

void layout_encode_file_header(uint32_t version, uint8_t out[FILE_HEADER_SIZE])
{
	uint8_t *at = mempcpy(out, file_signature, sizeof(file_signature) - 1);
	at = store(at, version, 4);
	store(at, layout_crc(out, FILE_HEADER_SIZE - 4), 4);
}

bool layout_decode_file_header(const uint8_t bytes[FILE_HEADER_SIZE], uint32_t *ret_version)
{
	struct cursor cursor = cursor_make(bytes + sizeof(file_signature) - 1, 4);
	*ret_version = cursor_u32(&cursor);
	uint8_t expected[FILE_HEADER_SIZE];
	layout_encode_file_header(*ret_version, expected);
	return memcmp(bytes, expected, sizeof(expected)) == 0;
}

void layout_encode_chunk_header(const struct chunk_header *header, uint8_t out[CHUNK_HEADER_SIZE])
{
	uint8_t *at = mempcpy(out, chunk_signature, CHUNK_SIGNATURE_SIZE);
	at = store(at, header->type, 2);
	at = store(at, header->flags, 2);
	at = store(at, header->sequence, 4);
	at = store(at, header->first_id, 4);
	at = store(at, header->count, 4);
	at = store(at, header->stored_size, 4);
	at = store(at, header->decoded_size, 4);
	at = store(at, header->payload_crc, 4);
	store(at, layout_crc(out, CHUNK_HEADER_SIZE - 4), 4);
}

bool layout_decode_chunk_header(const uint8_t bytes[CHUNK_HEADER_SIZE], struct chunk_header *ret)
{
	if (memcmp(bytes, chunk_signature, CHUNK_SIGNATURE_SIZE) != 0)
		return false;
	struct cursor cursor = cursor_make(bytes, CHUNK_HEADER_SIZE);
	cursor_bytes(&cursor, CHUNK_SIGNATURE_SIZE);
	ret->type = cursor_u16(&cursor);
	ret->flags = cursor_u16(&cursor);
	ret->sequence = cursor_u32(&cursor);
	ret->first_id = cursor_u32(&cursor);
	ret->count = cursor_u32(&cursor);
	ret->stored_size = cursor_u32(&cursor);
	ret->decoded_size = cursor_u32(&cursor);
	ret->payload_crc = cursor_u32(&cursor);
	return cursor_u32(&cursor) == layout_crc(bytes, CHUNK_HEADER_SIZE - 4);
}

void raw_histories_start_chunk(struct raw_histories *histories)
{
	memset(histories->used, 0, sizeof(histories->used));
	histories->words = (struct raw_words){ 0 };
}

struct raw_history *raw_histories_get(struct raw_histories *histories, uint8_t slot)
{
	if (!histories->slots[slot])
		histories->slots[slot] = xcalloc(1, sizeof(struct raw_history));
	else if (!histories->used[slot])
		memset(histories->slots[slot], 0, sizeof(struct raw_history));
	histories->used[slot] = true;
	return histories->slots[slot];
}

void raw_histories_deinit(struct raw_histories *histories)
{
	for (size_t slot = 0; slot < RAW_SLOTS; slot++)
		free(histories->slots[slot]);
	*histories = (struct raw_histories){ 0 };
}
