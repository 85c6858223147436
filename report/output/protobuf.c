#include "report/output/protobuf.h"

#include "libcommon/base/text.h"

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_FIXED64 = 1,
	WIRE_BYTES = 2,
};

static void put_tag(struct buffer *out, uint32_t field, enum wire_type type)
{
	buffer_put_varint(out, field << 3 | type);
}

void protobuf_put_number(struct buffer *out, uint32_t field, uint64_t value)
{
	put_tag(out, field, WIRE_VARINT);
	buffer_put_varint(out, value);
}

void protobuf_put_fixed64(struct buffer *out, uint32_t field, uint64_t value)
{
	put_tag(out, field, WIRE_FIXED64);
	buffer_put_uint(out, value, sizeof(value));
}

void protobuf_put_bytes(struct buffer *out, uint32_t field, const void *bytes, size_t size)
{
	put_tag(out, field, WIRE_BYTES);
	buffer_put_varint(out, size);
	buffer_put(out, bytes, size);
}

void protobuf_put_text(struct buffer *out, uint32_t field, const char *text)
{
	AUTO_BUFFER struct buffer safe = { 0 };
	text_put_safe(&safe, text);
	protobuf_put_nested(out, field, &safe);
}

void protobuf_put_nested(struct buffer *out, uint32_t field, struct buffer *bytes)
{
	protobuf_put_bytes(out, field, bytes->data, bytes->len);
	bytes->len = 0;
}

void protobuf_put_numbers(struct buffer *out, uint32_t field, const uint64_t *values, size_t count)
{
	AUTO_BUFFER struct buffer message = { 0 };
	for (uint32_t i = 0; i < count; i++)
		if (values[i])
			protobuf_put_number(&message, i + 1, values[i]);
	protobuf_put_nested(out, field, &message);
}
