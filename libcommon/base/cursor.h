/*
 * Bounds-checked reading of little-endian bytes. A read past the end gives zeros and marks the
 * cursor as failed for good, so a parser can read a whole record and check once.
 */
#pragma once

#include "libcommon/base/compiler.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "only little-endian hosts are supported");

struct cursor {
	const uint8_t *data;
	size_t size;
	size_t pos; /* after a failure, where it happened */
	bool failed;
};

static inline struct cursor cursor_make(const void *data, size_t size)
{
	return (struct cursor){ .data = size ? data : (const void *)"", .size = size };
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return cursor->size - cursor->pos;
}

/* Also for a value that was read but makes no sense. */
static inline void cursor_fail(struct cursor *cursor)
{
	cursor->failed = true;
	cursor->size = cursor->pos;
}

/* The next `size` bytes, borrowed and not aligned, or NULL. */
static inline const uint8_t *cursor_bytes(struct cursor *cursor, uint64_t size)
{
	if (UNLIKELY(size > cursor_left(cursor))) {
		cursor_fail(cursor);
		return NULL;
	}
	cursor->pos += (size_t)size;
	return cursor->data + (cursor->pos - (size_t)size);
}

/* A cursor over the next `size` bytes. If they are not there, both cursors fail. */
static inline struct cursor cursor_slice(struct cursor *cursor, uint64_t size)
{
	const uint8_t *bytes = cursor_bytes(cursor, size);
	struct cursor slice = cursor_make(bytes, bytes ? (size_t)size : 0);
	slice.failed = cursor->failed;
	return slice;
}

/* An unsigned integer of 1 to 8 bytes. */
static inline uint64_t cursor_uint(struct cursor *cursor, size_t size)
{
	uint64_t value = 0;
	const uint8_t *bytes = cursor_bytes(cursor, size);
	if (LIKELY(bytes))
		memcpy(&value, bytes, size);
	return value;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
	return (uint8_t)cursor_uint(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
	return (uint16_t)cursor_uint(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
	return (uint32_t)cursor_uint(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
	return cursor_uint(cursor, 8);
}

/* Unsigned LEB128, of at most ten bytes. */
static inline uint64_t cursor_varint(struct cursor *cursor)
{
	uint64_t value = 0;
	for (unsigned shift = 0; shift < 70 && cursor->pos < cursor->size; shift += 7) {
		const uint8_t byte = cursor->data[cursor->pos++];
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	cursor_fail(cursor);
	return 0;
}

/* A zigzag-coded difference, in two's complement: add it to the value before. */
static inline uint64_t cursor_delta(struct cursor *cursor)
{
	const uint64_t coded = cursor_varint(cursor);
	return coded >> 1 ^ -(coded & 1);
}

/* A NUL-terminated string, borrowed. "" on failure. */
static inline const char *cursor_string(struct cursor *cursor)
{
	const char *text = (const char *)cursor->data + cursor->pos;
	return cursor_bytes(cursor, strnlen(text, cursor_left(cursor)) + 1) ? text : "";
}
