/* Checking and unpacking chunks. The records' codings are in the other reader files. */
#include "format/reader_state.h"
#include "libcommon/base/parallel.h"
#include "libcommon/base/text.h"

#include <inttypes.h>
#include <zstd.h>

enum {
	DAMAGES_KEPT = 100,
	PIECE_SIZE = 512 << 10,
	BATCH_SIZE_FOR_A_THREAD = 2 << 20,
	MAX_BATCHED_CHUNKS = 1 << 16,
};

static record_decoder *const decoders[CHUNK_TYPE_COUNT] = {
	[CHUNK_FACTS] = reader_decode_fact,
	[CHUNK_EVENTS] = reader_decode_event,
	[CHUNK_OBJECTS] = reader_decode_object,
	[CHUNK_NOTES] = reader_decode_note,
	[CHUNK_COUNTS] = reader_decode_count,
	[CHUNK_PROCESSES] = reader_decode_process,
	[CHUNK_EXITS] = reader_decode_exit,
	[CHUNK_THREADS] = reader_decode_thread,
	[CHUNK_MAPS] = reader_decode_maps,
	[CHUNK_SYMBOLS] = reader_decode_symbols,
	[CHUNK_JIT] = reader_decode_jit_symbol,
	[CHUNK_CODE] = reader_decode_code,
	[CHUNK_CFI] = reader_decode_cfi,
	[CHUNK_POKES] = reader_decode_poke,
	[CHUNK_LINES] = reader_decode_lines,
	[CHUNK_SOURCE] = reader_decode_source,
	[CHUNK_STACKS] = reader_decode_stacks,
	[CHUNK_SAMPLES] = reader_decode_sample,
	[CHUNK_RAW_SAMPLES] = reader_decode_raw_sample,
	[CHUNK_LIVES] = reader_decode_life,
	[CHUNK_COMMAND_LINES] = reader_decode_command_line,
	[CHUNK_TYPES] = reader_decode_type,
};

struct error *reader_open(const struct byte_store *store, struct reader **ret)
{
	AUTO_READER struct reader *reader = xcalloc(1, sizeof(*reader));
	reader->store = store;
	reader->allowance = layout_readers_allowance(store->size);
	struct error *error = reader_scan(reader);
	if (!error)
		*ret = TAKE(reader);
	return error;
}

void reader_take_as_excerpt(struct reader *reader)
{
	reader->is_excerpt = reader->summary.finished = true;
	free(TAKE(reader->summary.cut));
}

uint64_t reader_measure(const struct byte_store *store, uint64_t *weight)
{
	AUTO_READER struct reader *reader = NULL;
	if (error_discard(reader_open(store, &reader)) || !reader)
		return store->size;
	*weight += layout_readers_allowance(store->size) - reader->allowance;
	return reader->summary.size;
}

void reader_destroy(struct reader *reader)
{
	if (!reader)
		return;
	vec_for_each(damage, &reader->summary.damages)
		free(damage->what);
	vec_deinit(&reader->summary.damages);
	free(reader->summary.cut);
	vec_deinit(&reader->summary.mentions);
	vec_deinit(&reader->chunks);
	vec_deinit(&reader->line_strings);
	raw_histories_deinit(&reader->raw_histories);
	for (enum chunk_type type = 0; type < CHUNK_TYPE_COUNT; type++)
		vec_deinit(&reader->ids[type].ranges);
	reader_end_fields(reader);
	vec_deinit(&reader->field_columns);
	vec_deinit(&reader->field_decoders);
	vec_deinit(&reader->decoded_events);
	field_values_deinit(&reader->values);
	vec_deinit(&reader->shapes);
	vec_deinit(&reader->frame_ids.ranges);
	vec_deinit(&reader->frames);
	vec_deinit(&reader->nodes);
	hashmap_deinit(&reader->callee_by_caller_and_slot);
	buffer_deinit(&reader->cfi.bytes);
	buffer_deinit(&reader->scratch);
	free(reader);
}

const struct reader_summary *reader_summary(const struct reader *reader)
{
	return &reader->summary;
}

void reader_add_damage(struct reader *reader, uint64_t offset, uint32_t suspect_types,
		       const char *format, ...)
{
	struct reader_summary *summary = &reader->summary;
	summary->suspect_types |= suspect_types;
	if (summary->damage_count++ >= DAMAGES_KEPT)
		return;
	const size_t at = vec_upper_bound(&summary->damages, offset, offset);
	vec_splice(&summary->damages, at, 0, 1);
	va_list args;
	va_start(args, format);
	summary->damages.data[at] = (struct reader_damage){ offset, xvasprintf(format, args) };
	va_end(args);
}

bool reader_charge(struct reader *reader, uint64_t weight)
{
	if (LIKELY(weight <= reader->allowance)) {
		reader->allowance -= weight;
		return true;
	}
	reader->stopped = true;
	if (!reader->refusal)
		reader->refusal = layout_refusal(reader->store->size);
	return false;
}

bool reader_within(struct reader *reader, uint64_t value, uint64_t limit, const char *what)
{
	if (LIKELY(value <= limit))
		return true;
	reader->stopped = true;
	if (!reader->refusal)
		reader->refusal = error_format("refused: it has %" PRIu64 " %s, and the format's "
					       "limit is %" PRIu64,
					       value, what, limit);
	return false;
}

bool reader_define(struct reader *reader, struct id_map *map, uint64_t file_id)
{
	struct id_range *last = map->ranges.len ? &map->ranges.data[map->ranges.len - 1] : NULL;
	const uint64_t next = last ? (uint64_t)last->file_id + last->count : 0;
	if (UNLIKELY(file_id < next || file_id >= NO_ID - STACK_ROOT_IDS)) {
		reader->malformed = true;
		return false;
	}
	if (last && file_id == next)
		last->count++;
	else
		vec_push(&map->ranges, (struct id_range){ (uint32_t)file_id, map->count, 1 });
	map->count++;
	return true;
}

uint32_t reader_search_id(struct reader *reader, const struct id_map *map, uint64_t file_id)
{
	const size_t after = vec_upper_bound(&map->ranges, file_id, file_id);
	const struct id_range *range = after ? &map->ranges.data[after - 1] : NULL;
	if (range && file_id - range->file_id < range->count)
		return range->dense_id + (uint32_t)(file_id - range->file_id);
	reader->has_dangling_id |= file_id != NO_ID;
	return NO_ID;
}

static bool is_unwanted(const struct reader *reader, uint16_t type)
{
	/* Unwinding a raw sample takes its mappings, and the code that has no CFI. */
	if (reader->summary.totals[CHUNK_RAW_SAMPLES].records)
		return false;
	return (type == CHUNK_MAPS && !reader->visitor->maps) ||
	       ((type == CHUNK_CODE || type == CHUNK_TYPES) && reader->visitor->skips_code);
}

/* Chunks are checked and decompressed in batches, on every core, and then decoded in turn. */
struct batch {
	const struct reader *reader;
	VEC(struct batched_chunk {
		const struct chunk_place *place;
		size_t offset;	   /* in `decoded` */
		const char *fault; /* what is wrong with it, or NULL */
	}) chunks;
	u64_vec piece_ends; /* one thread takes the chunks up to each */
	struct buffer decoded;
};

static const char *unpack(const struct batch *batch, const struct batched_chunk *chunk,
			  struct buffer *stored, ZSTD_DCtx **zstd)
{
	const struct chunk_header *header = &chunk->place->header;
	vec_reserve(stored, header->stored_size);
	if (!byte_store_read(batch->reader->store, chunk->place->offset + CHUNK_HEADER_SIZE,
			     stored->data, header->stored_size))
		return "cannot be read";
	if (layout_crc(stored->data, header->stored_size) != header->payload_crc)
		return "fails its checksum";
	if (is_unwanted(batch->reader, header->type))
		return NULL;
	if (!(*zstd = *zstd ?: ZSTD_createDCtx()))
		alloc_fail();
	if (ZSTD_findFrameCompressedSize(stored->data, header->stored_size) !=
		    header->stored_size ||
	    ZSTD_decompressDCtx(*zstd, batch->decoded.data + chunk->offset, header->decoded_size,
				stored->data, header->stored_size) != header->decoded_size)
		return "does not decompress";
	return NULL;
}

static void unpack_piece(void *context, size_t piece)
{
	const struct batch *batch = context;
	AUTO_BUFFER struct buffer stored = { 0 };
	ZSTD_DCtx *zstd = NULL;
	for (size_t i = piece ? batch->piece_ends.data[piece - 1] : 0;
	     i < batch->piece_ends.data[piece]; i++)
		batch->chunks.data[i].fault = unpack(batch, &batch->chunks.data[i], &stored, &zstd);
	ZSTD_freeDCtx(zstd);
}

/* Takes at least one chunk. */
static void unpack_batch(struct batch *batch, const struct chunk_place *next)
{
	const struct reader *reader = batch->reader;
	const size_t room =
		MIN(BATCH_SIZE_FOR_A_THREAD * parallel_width(), (size_t)LIMIT_CHUNK_SIZE);
	size_t decoded_size = 0, piece_size = 0;
	batch->chunks.len = batch->piece_ends.len = 0;
	for (; next < reader->chunks.data + reader->chunks.len && decoded_size < room &&
	       batch->chunks.len < MAX_BATCHED_CHUNKS;
	     next++) {
		const size_t size =
			is_unwanted(reader, next->header.type) ? 0 : next->header.decoded_size;
		if (piece_size >= PIECE_SIZE) {
			vec_push(&batch->piece_ends, batch->chunks.len);
			piece_size = 0;
		}
		vec_push(&batch->chunks, (struct batched_chunk){ next, decoded_size, NULL });
		decoded_size += size;
		piece_size += next->header.stored_size + size;
	}
	vec_push(&batch->piece_ends, batch->chunks.len);
	vec_reserve(&batch->decoded, decoded_size + 1);
	parallel_for(batch->piece_ends.len, unpack_piece, batch);
}

static void split_columns(struct reader *reader, const uint8_t *decoded)
{
	struct cursor payload = cursor_make(decoded, reader->header.decoded_size);
	const uint64_t count = cursor_varint(&payload);
	struct cursor sizes = payload;
	for (uint64_t i = 0; i < count && !payload.failed; i++)
		cursor_varint(&payload);
	for (size_t i = 0; i < CHUNK_MAX_COLUMNS; i++)
		reader->columns[i] = cursor_slice(&payload, i < count ? cursor_varint(&sizes) : 0);
	const uint64_t end = MIN(count, (uint64_t)CHUNK_MAX_COLUMNS + LIMIT_FIELD_COLUMNS);
	reader->field_columns.len = 0;
	for (size_t i = CHUNK_MAX_COLUMNS; i < end && !payload.failed; i++)
		vec_push(&reader->field_columns, cursor_slice(&payload, cursor_varint(&sizes)));
	reader->malformed = payload.failed;
}

static void read_chunk(struct reader *reader, const struct batched_chunk *chunk,
		       const uint8_t *decoded)
{
	const struct chunk_place *place = chunk->place;
	const struct chunk_header *header = &place->header;
	const bool known = header->type < CHUNK_TYPE_COUNT;
	const bool is_skipped = is_unwanted(reader, header->type);
	if (header->type == CHUNK_MAPS && !is_skipped &&
	    !reader_charge(reader, layout_chunk_weight(header)))
		return;
	const char *fault = chunk->fault;
	if (!fault && !is_skipped && known && decoders[header->type]) {
		reader->header = *header;
		reader->last_addr = 0;
		reader->has_dangling_id = false;
		split_columns(reader, decoded);
		for (reader->done = 0; reader->done < header->count && reader_ok(reader);)
			reader->done += decoders[header->type](reader);
		if (!reader_ok(reader) && !reader->stopped)
			fault = "is malformed";
		else if (reader->has_dangling_id && !reader->summary.damage_count &&
			 !reader->is_excerpt)
			fault = "refers to something that the file does not define";
	}
	if (fault && known)
		reader->summary.damaged_bytes += header->stored_size;
	if (fault)
		reader_add_damage(reader, place->offset, known ? 1U << header->type : 0,
				  "chunk %u (%s) at 0x%" PRIx64 " %s, and has %u record%s",
				  header->sequence,
				  known ? chunk_kind_of(header->type)->name : "unknown",
				  place->offset, fault, header->count, text_plural(header->count));
}

static int compare_places(const void *left, const void *right)
{
	const struct chunk_place *a = left, *b = right;
	return COMPARE(a->header.type, b->header.type) ?: COMPARE(a->offset, b->offset);
}

struct error *reader_read(struct reader *reader, const struct reader_visitor *visitor,
			  void *context, struct progress *progress)
{
	reader->visitor = visitor;
	reader->context = context;
	vec_sort(&reader->chunks, compare_places);
	uint64_t bytes_read = 0;
	struct batch batch = { .reader = reader };
	for (size_t done = 0; done < reader->chunks.len && !reader->stopped;
	     done += batch.chunks.len) {
		unpack_batch(&batch, &reader->chunks.data[done]);
		for (size_t i = 0; i < batch.chunks.len && !reader->stopped; i++) {
			const struct batched_chunk *chunk = &batch.chunks.data[i];
			progress_update(progress, "reading: %" PRIu64 "%%",
					100 * bytes_read / reader->store->size);
			read_chunk(reader, chunk, batch.decoded.data + chunk->offset);
			bytes_read += chunk->place->header.stored_size;
		}
	}
	vec_deinit(&batch.chunks);
	vec_deinit(&batch.piece_ends);
	buffer_deinit(&batch.decoded);
	return TAKE(reader->refusal);
}
