/* Writes JSON members. Commas follow from what the buffer ends with: drain it only after a value.
 */
#pragma once

#include "libcommon/base/buffer.h"

/* Appends `"key":"value"`, after a comma unless an object has just been opened. */
void json_put_text(struct buffer *out, const char *key, const char *value);
void json_put_uint(struct buffer *out, const char *key, uint64_t value);
void json_put_int(struct buffer *out, const char *key, int64_t value);
/* As a text that starts with 0x. */
void json_put_address(struct buffer *out, const char *key, uint64_t value);
void json_put_bool(struct buffer *out, const char *key, bool value);
/* Null if the value is not finite. */
void json_put_real(struct buffer *out, const char *key, double value);
/* Likewise `"key":` alone. A NULL key gives just the comma, for an element of an array. */
void json_put_key(struct buffer *out, const char *key);
/* The key, then '{' or '['. */
void json_open(struct buffer *out, const char *key, char bracket);
void json_close(struct buffer *out, char bracket);
/* Starts an object on a line of its own, as an element of an array. */
void json_open_line(struct buffer *out);
