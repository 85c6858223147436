#include "libcommon/elf/decompress.h"

#include <limits.h>
#include <lzma.h>
#include <zstd.h>
#define ZLIB_CONST
#include <zlib.h>

#define STEP (256 * KIB)

static bool make_room(struct buffer *out, size_t max_len)
{
	vec_reserve(out, out->len + STEP);
	return out->len <= max_len;
}

static bool from_zlib(const uint8_t *bytes, size_t size, size_t max_len, struct buffer *out)
{
	const int either_header = 32;
	z_stream stream = { .next_in = bytes, .avail_in = (unsigned)MIN(size, UINT_MAX) };
	int status = inflateInit2(&stream, MAX_WBITS + either_header);
	while (status == Z_OK && make_room(out, max_len)) {
		stream.next_out = out->data + out->len;
		stream.avail_out = STEP;
		status = inflate(&stream, Z_NO_FLUSH);
		out->len += STEP - stream.avail_out;
	}
	inflateEnd(&stream);
	return status == Z_STREAM_END;
}

static bool from_zstd(const uint8_t *bytes, size_t size, size_t max_len, struct buffer *out)
{
	ZSTD_DCtx *context = ZSTD_createDCtx();
	if (!context)
		alloc_fail();
	ZSTD_inBuffer input = { bytes, size, 0 };
	bool done = false;
	while (!done && make_room(out, max_len)) {
		ZSTD_outBuffer output = { out->data + out->len, STEP, 0 };
		const size_t wanted = ZSTD_decompressStream(context, &output, &input);
		out->len += output.pos;
		/* Linkers compress a section as many frames. */
		done = !wanted && input.pos == size;
		if (ZSTD_isError(wanted) || (input.pos == size && !output.pos))
			break;
	}
	ZSTD_freeDCtx(context);
	return done;
}

static bool from_xz(const uint8_t *bytes, size_t size, size_t max_len, struct buffer *out)
{
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret status = lzma_stream_decoder(&stream, 128 * MIB, 0);
	stream.next_in = bytes;
	stream.avail_in = size;
	while (status == LZMA_OK && make_room(out, max_len)) {
		stream.next_out = out->data + out->len;
		stream.avail_out = STEP;
		status = lzma_code(&stream, LZMA_FINISH);
		out->len += STEP - stream.avail_out;
	}
	lzma_end(&stream);
	return status == LZMA_STREAM_END;
}

static const struct format {
	const char *magic;
	bool (*read)(const uint8_t *bytes, size_t size, size_t max_len, struct buffer *out);
} formats[] = {
	[COMPRESSION_ZLIB] = { "\x1f\x8b", from_zlib },
	[COMPRESSION_ZSTD] = { "\x28\xb5\x2f\xfd", from_zstd },
	[COMPRESSION_XZ] = { "\3757zXZ", from_xz },
};

bool decompress_detect(const uint8_t *bytes, size_t size, enum compression *ret)
{
	for (enum compression i = 0; i < ARRAY_SIZE(formats); i++) {
		const size_t len = strlen(formats[i].magic);
		if (size >= len && memcmp(bytes, formats[i].magic, len) == 0) {
			*ret = i;
			return true;
		}
	}
	return false;
}

bool decompress(enum compression compression, const uint8_t *bytes, size_t size, size_t max_size,
		struct buffer *out)
{
	const size_t max_len = out->len + max_size;
	return formats[compression].read(bytes, size, max_len, out) && out->len <= max_len;
}
