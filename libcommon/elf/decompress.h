/* The compression formats that ELF sections and kernel modules come in. */
#pragma once

#include "libcommon/base/buffer.h"

enum compression {
	COMPRESSION_ZLIB, /* or gzip */
	COMPRESSION_ZSTD,
	COMPRESSION_XZ,
};

/* Recognises a gzip, zstd or xz file by its first bytes. */
bool decompress_detect(const uint8_t *bytes, size_t size, enum compression *ret);
/*
 * Appends the contents of one stream. False if it is malformed, cut, or larger than max_size.
 * Memory grows with what comes out, not with what a header claims.
 */
MUST_USE bool decompress(enum compression compression, const uint8_t *bytes, size_t size,
			 size_t max_size, struct buffer *out);
