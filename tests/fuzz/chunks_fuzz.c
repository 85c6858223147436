/*
 * A recording behind its checksums and compression. The input is a row of chunks, each a type (1
 * byte), a first ID, a count and a size (2 bytes each), and the decoded payload.
 */
#include "format/layout.h"
#include "tests/fuzz/fuzz.h"

/* A zstd frame of one stored block. */
static void put_frame(struct buffer *out, const struct cursor *payload)
{
	buffer_put(out, "\x28\xb5\x2f\xfd\x00\x38", 6);
	buffer_put_uint(out, payload->size << 3 | 1, 3);
	buffer_put(out, payload->data, payload->size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_BUFFER struct buffer file = { 0 };
	AUTO_BUFFER struct buffer frame = { 0 };
	layout_encode_file_header(FORMAT_VERSION, buffer_extend(&file, FILE_HEADER_SIZE));
	struct cursor in = cursor_make(data, size);
	for (uint32_t sequence = 0; cursor_left(&in); sequence++) {
		struct chunk_header header = { cursor_u8(&in), CHUNK_FLAG_OPTIONAL, sequence };
		header.first_id = cursor_u16(&in);
		header.count = cursor_u16(&in);
		const size_t wanted = cursor_u16(&in);
		const struct cursor payload = cursor_slice(&in, MIN(wanted, cursor_left(&in)));
		frame.len = 0;
		put_frame(&frame, &payload);
		header.stored_size = (uint32_t)frame.len;
		header.decoded_size = (uint32_t)payload.size;
		header.payload_crc = layout_crc(frame.data, frame.len);
		layout_encode_chunk_header(&header, buffer_extend(&file, CHUNK_HEADER_SIZE));
		buffer_put(&file, frame.data, frame.len);
	}
	fuzz_replay(file.data, file.len);
	return 0;
}
