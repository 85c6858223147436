/* A growing run of bytes: the cursor's counterpart, and a string builder. All zeros is empty. */
#pragma once

#include "libcommon/base/vec.h"

struct buffer {
	uint8_t *data;
	size_t len;
	size_t cap;
};

/* Appends `size` bytes for the caller to fill. */
static inline uint8_t *buffer_extend(struct buffer *buffer, size_t size)
{
	vec_reserve(buffer, buffer->len + size);
	buffer->len += size;
	return buffer->data + (buffer->len - size);
}

static inline void buffer_put(struct buffer *buffer, const void *bytes, size_t size)
{
	if (size)
		memcpy(buffer_extend(buffer, size), bytes, size);
}

/* The low `size` bytes of the value, little-endian. */
static inline void buffer_put_uint(struct buffer *buffer, uint64_t value, size_t size)
{
	buffer_put(buffer, &value, size);
}

static inline void buffer_put_u8(struct buffer *buffer, uint8_t value)
{
	*buffer_extend(buffer, 1) = value;
}

/* Unsigned LEB128. */
static inline void buffer_put_varint(struct buffer *buffer, uint64_t value)
{
	vec_reserve(buffer, buffer->len + 10);
	for (; value >= 0x80; value >>= 7)
		buffer->data[buffer->len++] = (uint8_t)(value | 0x80);
	buffer->data[buffer->len++] = (uint8_t)value;
}

/* A two's-complement difference, zigzag-coded. */
static inline void buffer_put_delta(struct buffer *buffer, uint64_t difference)
{
	buffer_put_varint(buffer, difference << 1 ^ -(difference >> 63));
}

/* The text and its NUL. */
static inline void buffer_put_string(struct buffer *buffer, const char *text)
{
	buffer_put(buffer, text, strlen(text) + 1);
}

/* The text without its NUL. */
static inline void buffer_put_text(struct buffer *buffer, const char *text)
{
	buffer_put(buffer, text, strlen(text));
}

/* Formatted text, without a NUL. */
PRINTF_LIKE(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);
/* The contents as a C string, valid until the next change. `len` stays as it is. */
char *buffer_text(struct buffer *buffer);
void buffer_deinit(struct buffer *buffer);

#define AUTO_BUFFER CLEANUP(buffer_deinit)
