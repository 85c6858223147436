#include "report/output/json.h"

#include "report/output/escape.h"

#include <inttypes.h>
#include <math.h>

void json_put_key(struct buffer *out, const char *key)
{
	if (!out->len || !strchr("{[", out->data[out->len - 1]))
		buffer_put_u8(out, ',');
	if (key) {
		escape_json(out, key);
		buffer_put_u8(out, ':');
	}
}

void json_put_text(struct buffer *out, const char *key, const char *value)
{
	json_put_key(out, key);
	escape_json(out, value);
}

void json_put_uint(struct buffer *out, const char *key, uint64_t value)
{
	json_put_key(out, key);
	char digits[20];
	size_t first = sizeof(digits);
	do
		digits[--first] = (char)('0' + value % 10);
	while (value /= 10);
	buffer_put(out, digits + first, sizeof(digits) - first);
}

void json_put_int(struct buffer *out, const char *key, int64_t value)
{
	json_put_key(out, key);
	buffer_printf(out, "%" PRId64, value);
}

void json_put_address(struct buffer *out, const char *key, uint64_t value)
{
	json_put_key(out, key);
	buffer_printf(out, "\"0x%" PRIx64 "\"", value);
}

void json_put_bool(struct buffer *out, const char *key, bool value)
{
	json_put_key(out, key);
	buffer_put_text(out, value ? "true" : "false");
}

void json_put_real(struct buffer *out, const char *key, double value)
{
	json_put_key(out, key);
	if (isfinite(value))
		buffer_printf(out, "%.4f", value);
	else
		buffer_put_text(out, "null");
}

void json_open(struct buffer *out, const char *key, char bracket)
{
	json_put_key(out, key);
	buffer_put_u8(out, (uint8_t)bracket);
}

void json_close(struct buffer *out, char bracket)
{
	buffer_put_u8(out, (uint8_t)bracket);
}

void json_open_line(struct buffer *out)
{
	json_put_key(out, NULL);
	buffer_put_text(out, "\n{");
}
