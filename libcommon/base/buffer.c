#include "libcommon/base/buffer.h"

#include <stdio.h>

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	for (size_t room = 128;;) {
		vec_reserve(buffer, buffer->len + room);
		va_list args;
		va_start(args, format);
		const int len = vsnprintf((char *)buffer->data + buffer->len, room, format, args);
		va_end(args);
		if (len < 0)
			alloc_fail();
		if ((size_t)len < room) {
			buffer->len += (size_t)len;
			return;
		}
		room = (size_t)len + 1;
	}
}

char *buffer_text(struct buffer *buffer)
{
	vec_reserve(buffer, buffer->len + 1);
	buffer->data[buffer->len] = '\0';
	return (char *)buffer->data;
}

void buffer_deinit(struct buffer *buffer)
{
	vec_deinit(buffer);
}
