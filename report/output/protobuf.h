/* Writes the wire format of protocol buffers. A message is a buffer of fields, in any order. */
#pragma once

#include "libcommon/base/buffer.h"

/* Each appends one field. This one serves for every type that is stored as a varint. */
void protobuf_put_number(struct buffer *out, uint32_t field, uint64_t value);
void protobuf_put_fixed64(struct buffer *out, uint32_t field, uint64_t value);
void protobuf_put_bytes(struct buffer *out, uint32_t field, const void *bytes, size_t size);
/* Any text. It is written as valid UTF-8, by text_put_safe(). */
void protobuf_put_text(struct buffer *out, uint32_t field, const char *text);
/* A message or a packed list, which is emptied for its next use. */
void protobuf_put_nested(struct buffer *out, uint32_t field, struct buffer *bytes);
/* A message whose fields are numbers, numbered from 1. Zeros are left out. */
void protobuf_put_numbers(struct buffer *out, uint32_t field, const uint64_t *values, size_t count);

#define PROTOBUF_PUT_NUMBERS(out, field, ...)                               \
	protobuf_put_numbers(out, field, (const uint64_t[]){ __VA_ARGS__ }, \
			     ARRAY_SIZE(((const uint64_t[]){ __VA_ARGS__ })))
