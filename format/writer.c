/* Closing, compressing and writing chunks. The records' codings are in the other writer files. */
#include "format/writer_state.h"

#include "libcommon/base/file.h"

#include <errno.h>

enum {
	/* A column this long gets a zstd block, and so an entropy table, of its own. */
	OWN_BLOCK_SIZE = 96,
	/* Buffers that grew beyond this for one flush are given back. */
	KEPT_BUFFER_SIZE = 1 << 20,
	/* So many samples between two flushes leave little time for compressing them. */
	HURRIED_CHUNK_SIZE = 1 << 19,
};

struct writer *writer_create_with(int (*write)(void *context, const void *bytes, size_t size),
				  void *context, enum writer_effort effort)
{
	struct writer *writer = xcalloc(1, sizeof(*writer));
	writer->write = write;
	writer->context = context;
	writer->effort = effort;
	writer->zstd = ZSTD_createCCtx();
	if (!writer->zstd)
		alloc_fail();
	writer->streams[CHUNK_STACKS].first_id = STACK_ROOT_IDS;
	return writer;
}

static int write_to_descriptor(void *context, const void *bytes, size_t size)
{
	return file_write_all((int)(intptr_t)context, bytes, size);
}

struct writer *writer_create(int fd, enum writer_effort effort)
{
	return writer_create_with(write_to_descriptor, (void *)(intptr_t)fd, effort);
}

void writer_destroy(struct writer *writer)
{
	if (!writer)
		return;
	for (enum chunk_type type = 0; type < CHUNK_TYPE_COUNT; type++) {
		struct chunk_stream *stream = &writer->streams[type];
		for (size_t i = 0; i < CHUNK_MAX_COLUMNS; i++)
			buffer_deinit(&stream->columns[i]);
		field_stream_deinit(&stream->fields);
		vec_deinit(&stream->closed);
		buffer_deinit(&stream->payloads);
	}
	ZSTD_freeCCtx(writer->zstd);
	error_destroy(writer->failure);
	buffer_deinit(&writer->scratch);
	vec_deinit(&writer->shapes);
	vec_deinit(&writer->symbols);
	buffer_deinit(&writer->symbol_names);
	strpool_deinit(&writer->line_strings);
	stack_table_deinit(&writer->stacks);
	raw_histories_deinit(&writer->raw_histories);
	hashmap_deinit(&writer->raw_slot_by_thread);
	free(writer);
}

void writer_allow_only(struct writer *writer, uint32_t types)
{
	writer->banned_types = ~types;
}

static void empty_buffer(struct buffer *buffer)
{
	if (buffer->cap > KEPT_BUFFER_SIZE)
		buffer_deinit(buffer);
	buffer->len = 0;
}

static size_t open_size(const struct chunk_stream *stream)
{
	size_t size = stream->fields.size;
	for (size_t i = 0; i < CHUNK_MAX_COLUMNS; i++)
		size += stream->columns[i].len;
	return size;
}

static int compression_level(const struct writer *writer, enum chunk_type type, size_t size)
{
	if (writer->effort == WRITER_SMALL)
		return type == CHUNK_CODE ? 11 : 16;
	return (type == CHUNK_STACKS || type == CHUNK_SAMPLES) && size >= HURRIED_CHUNK_SIZE ? 1
											     : 3;
}

static void compress(struct writer *writer, const struct buffer *bytes, ZSTD_EndDirective end,
		     struct buffer *out)
{
	ZSTD_inBuffer input = { bytes->data, bytes->len, 0 };
	for (size_t unwritten = 1; unwritten || input.pos < input.size;) {
		vec_reserve(out, out->len + 128 * KIB);
		ZSTD_outBuffer output = { out->data, out->cap, out->len };
		unwritten = ZSTD_compressStream2(writer->zstd, &output, &input, end);
		if (ZSTD_isError(unwritten))
			alloc_fail();
		out->len = output.pos;
		if (end == ZSTD_e_continue)
			unwritten = 0;
	}
}

static struct buffer *column_at(struct chunk_stream *stream, size_t index)
{
	return index < CHUNK_MAX_COLUMNS ? &stream->columns[index]
					 : &stream->fields.columns.data[index - CHUNK_MAX_COLUMNS];
}

static void close_chunk(struct writer *writer, enum chunk_type type)
{
	struct chunk_stream *stream = &writer->streams[type];
	size_t columns = CHUNK_MAX_COLUMNS + stream->fields.columns.len;
	while (columns && !stream->fields.columns.len && !stream->columns[columns - 1].len)
		columns--;
	AUTO_BUFFER struct buffer directory = { 0 };
	buffer_put_varint(&directory, columns);
	for (size_t i = 0; i < columns; i++)
		buffer_put_varint(&directory, column_at(stream, i)->len);
	const size_t decoded_size = directory.len + open_size(stream);

	ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel,
			       compression_level(writer, type, decoded_size));
	/* A tagged word, a call's target and many an instruction have four bytes. */
	const bool has_short_matches = type == CHUNK_RAW_SAMPLES || type == CHUNK_CODE;
	ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_minMatch, has_short_matches ? 4 : 0);
	ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_checksumFlag, 1);
	ZSTD_CCtx_setPledgedSrcSize(writer->zstd, decoded_size);
	const size_t start = stream->payloads.len;
	compress(writer, &directory, columns ? ZSTD_e_continue : ZSTD_e_end, &stream->payloads);
	for (size_t i = 0; i < columns; i++) {
		struct buffer *column = column_at(stream, i);
		const ZSTD_EndDirective between =
			column->len >= OWN_BLOCK_SIZE ? ZSTD_e_flush : ZSTD_e_continue;
		compress(writer, column, i + 1 == columns ? ZSTD_e_end : between,
			 &stream->payloads);
		empty_buffer(column);
	}

	field_stream_deinit(&stream->fields);
	const size_t stored_size = stream->payloads.len - start;
	const struct chunk_header header = {
		.type = (uint16_t)type,
		.flags = chunk_kind_of(type)->optional ? CHUNK_FLAG_OPTIONAL : 0,
		.first_id = stream->first_id,
		.count = stream->count,
		.stored_size = (uint32_t)stored_size,
		.decoded_size = (uint32_t)decoded_size,
		.payload_crc = layout_crc(stream->payloads.data + start, stored_size),
	};
	const uint64_t weight = layout_chunk_weight(&header) + stream->weight;
	vec_push(&stream->closed, (struct closed_chunk){ header, weight });
	writer->weight_closed += weight;
	stream->weight = 0;
	stream->first_id += stream->count;
	stream->count = 0;
	stream->last_addr = 0;
}

uint32_t writer_end_records(struct writer *writer, enum chunk_type type, uint32_t count)
{
	struct chunk_stream *stream = &writer->streams[type];
	stream->count += count;
	const uint64_t next_id = (uint64_t)stream->first_id + stream->count;
	/* Nothing refers to a sample, so theirs are the only numbers that may wrap. */
	if (UNLIKELY(next_id >= NO_ID) && type < CHUNK_SAMPLES && !writer->failure)
		writer->failure = error_errno(EOVERFLOW, "a recording cannot hold more %s",
					      chunk_kind_of(type)->name);
	if (UNLIKELY(open_size(stream) >= WRITER_CHUNK_SIZE))
		close_chunk(writer, type);
	return (uint32_t)next_id - 1;
}

static void write_scratch(struct writer *writer)
{
	if (!writer->failure && writer->scratch.len) {
		const int errnum =
			writer->write(writer->context, writer->scratch.data, writer->scratch.len);
		if (errnum)
			writer->failure = error_errno(errnum, "cannot write the recording");
		else
			writer->bytes_written += writer->scratch.len;
	}
	empty_buffer(&writer->scratch);
}

static void write_chunk(struct writer *writer, struct closed_chunk chunk, const uint8_t *payload)
{
	chunk.header.sequence = writer->sequence++;
	layout_encode_chunk_header(&chunk.header,
				   buffer_extend(&writer->scratch, CHUNK_HEADER_SIZE));
	buffer_put(&writer->scratch, payload, chunk.header.stored_size);
	writer->weight_written += chunk.weight;
	if (writer->scratch.len >= KEPT_BUFFER_SIZE)
		write_scratch(writer);
}

/* Before the chunk rather than after it, so that every prefix of the file is within its limit. */
static void pad_for(struct writer *writer, const struct closed_chunk *chunk)
{
	/* A zstd frame of the one byte that says "no columns", with its checksum. */
	static const uint8_t nothing[] = { 0x28, 0xb5, 0x2f, 0xfd, 0x24, 0x01, 0x09,
					   0x00, 0x00, 0x00, 0x68, 0x27, 0x05, 0xdb };
	while (!writer->failure &&
	       writer->weight_written + chunk->weight >
		       layout_allowance(writer->bytes_written + writer->scratch.len +
					CHUNK_HEADER_SIZE + chunk->header.stored_size)) {
		const struct chunk_header header = {
			.type = CHUNK_COUNTS,
			.flags = CHUNK_FLAG_OPTIONAL,
			.stored_size = sizeof(nothing),
			.decoded_size = 1,
			.payload_crc = layout_crc(nothing, sizeof(nothing)),
		};
		write_chunk(writer, (struct closed_chunk){ header, layout_chunk_weight(&header) },
			    nothing);
		writer->weight_closed += layout_chunk_weight(&header);
	}
}

static void write_stream(struct writer *writer, struct chunk_stream *stream)
{
	size_t at = 0;
	vec_for_each(chunk, &stream->closed) {
		if (writer->banned_types >> chunk->header.type & 1)
			break;
		pad_for(writer, chunk);
		write_chunk(writer, *chunk, stream->payloads.data + at);
		at += chunk->header.stored_size;
	}
	stream->closed.len = 0;
	empty_buffer(&stream->payloads);
}

struct error *writer_flush(struct writer *writer)
{
	if (!writer->bytes_written)
		layout_encode_file_header(FORMAT_VERSION,
					  buffer_extend(&writer->scratch, FILE_HEADER_SIZE));
	writer_encode_symbols(writer);
	for (enum chunk_type type = 0; type < CHUNK_TYPE_COUNT; type++) {
		if (writer->streams[type].count)
			close_chunk(writer, type);
		if (type != CHUNK_END)
			write_stream(writer, &writer->streams[type]);
	}
	write_stream(writer, &writer->streams[CHUNK_END]);
	write_scratch(writer);
	if (!writer->failure)
		return NULL;
	struct error *error = error_format("%s", writer->failure->message);
	error->errnum = writer->failure->errnum;
	return error;
}

struct error *writer_finish(struct writer *writer)
{
	close_chunk(writer, CHUNK_END);
	return writer_flush(writer);
}

uint64_t writer_bytes_written(const struct writer *writer)
{
	return writer->bytes_written;
}

uint64_t writer_bytes_pending(const struct writer *writer)
{
	/* A header, a directory, and zstd's own framing of each column. */
	const uint64_t overhead = CHUNK_HEADER_SIZE + 32 + 8 * CHUNK_MAX_COLUMNS;
	uint64_t bytes = FILE_HEADER_SIZE + 2 * overhead + writer->symbol_names.len +
			 writer->symbols.len * sizeof(*writer->symbols.data);
	uint64_t weight = writer->weight_closed;
	for (enum chunk_type type = 0; type < CHUNK_TYPE_COUNT; type++) {
		const struct chunk_stream *stream = &writer->streams[type];
		bytes += stream->payloads.len + stream->closed.len * CHUNK_HEADER_SIZE;
		if (!stream->count)
			continue;
		const size_t size = open_size(stream);
		bytes += overhead + 8 * stream->fields.columns.len + size + size / 128;
		weight += size + stream->weight +
			  (uint64_t)stream->count * chunk_kind_of(type)->weight;
	}
	const uint64_t excess = weight - MIN(weight, layout_allowance(writer->bytes_written));
	return bytes + excess / (ALLOWANCE_PER_BYTE - 1);
}
