#include "report/replay/perf_stream.h"

#include "format/layout.h"
#include "libcommon/base/parallel.h"
#include "libcommon/base/text.h"
#include "libcommon/linux/order.h"
#include "report/replay/perf_simpleperf.h"

#include <inttypes.h>
#include <zstd.h>

enum {
	BLOCK_SIZE = 512 << 10,
	HEAD_ROOM = 64 << 10, /* in each block, for a record that began in the one before */
	BLOCKS_AHEAD = 8,
	/* Past this many, the oldest records are taken to be complete without a round's proof. */
	MAX_BLOCKS = 1024,
	MAX_WAITING_RECORDS = 8 << 20,
	/* Copies of one stack compress far better than anything in a .krec file. */
	EXPANSION_FACTOR = 8,
};

/* Records are used where they were read, so a block lives until its last one is released. */
struct block {
	uint64_t latest_ns; /* of those waiting in it, or 0 */
	size_t start;	    /* of what is still to be split into records */
	size_t end;
	uint64_t offset; /* in the file, of what follows the head room */
	uint8_t bytes[BLOCK_SIZE];
};

struct perf_stream {
	const struct byte_store *store;
	struct perf_header *header;
	perf_record_handler *handler;
	void *context;
	struct perf_stream_result result;
	bool stopped;

	struct block *outer; /* from the file */
	uint64_t outer_end;  /* the file offset of its end */
	struct block *inner; /* decompressed */
	ZSTD_DStream *zstd;
	uint64_t expansion_left;
	VEC(struct block *) waiting;
	VEC(struct block *) spare;

	struct order order;
	size_t held; /* records that the last release kept back */
	uint64_t latest_ns;
	uint64_t proved_ns; /* the latest time of the round before */
};

static struct perf_event_header header_of(const uint8_t *record)
{
	struct perf_event_header header;
	memcpy(&header, record, sizeof(header));
	return header;
}

static void fail(struct perf_stream *stream, const char *what)
{
	const uint64_t offset = stream->outer_end - (stream->outer->end - stream->outer->start);
	if (!stream->result.fault)
		stream->result.fault = xasprintf(
			"%s at 0x%" PRIx64 ", and %s from there are unread", what, offset,
			text_size(stream->header->data_end - MIN(offset, stream->header->data_end))
				.text);
}

static void deliver(struct perf_stream *stream, const uint8_t *record)
{
	const size_t size = header_of(record).size;
	const uint32_t event = perf_header_find_event(stream->header, record, size);
	/* While a pipe had one event, every record counted as its own. */
	if (event == NO_ID)
		stream->result.skipped++;
	else if (!stream->stopped)
		stream->stopped = !stream->handler(stream->context, event, record, size);
}

static void release(struct perf_stream *stream, uint64_t up_to_ns)
{
	size_t count;
	const struct order_item *items = order_release(&stream->order, up_to_ns, &count);
	for (size_t i = 0; i < count; i++)
		deliver(stream, items[i].record);
	stream->held = stream->order.items.len - count;
	size_t kept = 0;
	vec_for_each(block, &stream->waiting) {
		if ((*block)->latest_ns > up_to_ns)
			stream->waiting.data[kept++] = *block;
		else
			vec_push(&stream->spare, *block);
	}
	stream->waiting.len = kept;
}

static struct block *take_block(struct perf_stream *stream)
{
	struct block *block = stream->spare.len ? stream->spare.data[--stream->spare.len]
						: xmalloc(sizeof(*block));
	block->latest_ns = 0;
	block->start = block->end = HEAD_ROOM;
	return block;
}

/* Moves the unfinished record at a block's end to before the bytes of a fresh one. */
static void renew(struct perf_stream *stream, struct block **current, struct block *fresh)
{
	if (stream->waiting.len >= MAX_BLOCKS ||
	    stream->order.items.len - stream->order.released > MAX_WAITING_RECORDS) {
		uint64_t up_to_ns = 0;
		for (size_t i = 0; i < stream->waiting.len / 2; i++)
			up_to_ns = MAX(up_to_ns, stream->waiting.data[i]->latest_ns);
		release(stream, up_to_ns);
	}
	struct block *old = *current;
	fresh->start = HEAD_ROOM - (old->end - old->start);
	memcpy(fresh->bytes + fresh->start, old->bytes + old->start, old->end - old->start);
	if (old->latest_ns)
		vec_push(&stream->waiting, old);
	else
		vec_push(&stream->spare, old);
	*current = fresh;
}

static void note_sample(struct perf_contents *contents, const struct perf_layout *layout,
			uint16_t misc)
{
	contents->sample_fields |= layout->sample_type;
	contents->has_guest_samples |=
		(misc & PERF_RECORD_MISC_CPUMODE_MASK) >= PERF_RECORD_MISC_GUEST_KERNEL;
}

static void take_kernel_record(struct perf_stream *stream, struct block *block,
			       const uint8_t *record, struct perf_event_header header)
{
	const bool known = header.type && header.type <= PERF_RECORD_DEFERRED_CHAIN;
	const uint32_t event =
		known ? perf_header_find_event(stream->header, record, header.size) : NO_ID;
	if (event == NO_ID) {
		stream->result.skipped++;
		return;
	}
	const struct perf_layout *layout = &stream->header->events.data[event].layout;
	if (header.type == PERF_RECORD_SAMPLE)
		note_sample(&stream->result.contents, layout, header.misc);
	const uint64_t time_ns = perf_decode_origin(layout, record, header.size).time_ns;
	if (!time_ns || time_ns == UINT64_MAX) {
		deliver(stream, record);
		return;
	}
	order_add(&stream->order, time_ns, record);
	block->latest_ns = MAX(block->latest_ns, time_ns);
	stream->latest_ns = MAX(stream->latest_ns, time_ns);
}

/* Each release goes over the records held back, so wait until enough new ones pay for that. */
static bool worth_sorting(const struct perf_stream *stream)
{
	return stream->order.items.len - stream->order.released > stream->held + stream->held / 8;
}

static void take_record(struct perf_stream *stream, struct block *block, const uint8_t *record)
{
	const struct perf_event_header header = header_of(record);
	if (header.type <= PERF_TOOL_LAST_KNOWN)
		stream->result.contents.has_type[header.type] = true;
	if (header.type < PERF_TOOL_FIRST) {
		take_kernel_record(stream, block, record, header);
	} else if (header.type == PERF_TOOL_FINISHED_ROUND) {
		/* Every ring was read since the round before, so nothing older is still to come. */
		if (worth_sorting(stream))
			release(stream, stream->proved_ns);
		stream->proved_ns = stream->latest_ns;
	} else if (header.type <= PERF_TOOL_LAST_KNOWN) {
		perf_header_apply(stream->header, cursor_make(record, header.size));
	} else if (header.type >= SIMPLEPERF_FIRST_RECORD &&
		   header.type <= SIMPLEPERF_LAST_RECORD) {
		perf_simpleperf_apply(stream->header, cursor_make(record, header.size));
	} else {
		stream->result.skipped++;
	}
}

/* The block's next whole record, or NULL. */
static const uint8_t *next_record(struct perf_stream *stream, struct block *block)
{
	const size_t left = block->end - block->start;
	if (left < sizeof(struct perf_event_header) || stream->stopped || stream->result.fault)
		return NULL;
	const uint8_t *record = block->bytes + block->start;
	const size_t size = header_of(record).size;
	if (UNLIKELY(memcmp(record, "PERFILE2", 8) == 0)) {
		fail(stream, "another perf.data, which must be given as a file of its own, starts");
		return NULL;
	}
	if (size < sizeof(struct perf_event_header)) {
		fail(stream, "a record without a size");
		return NULL;
	}
	if (size > left)
		return NULL;
	block->start += size;
	return record;
}

/* All compressed records are one zstd stream, which they cut at any byte. */
static void take_compressed(struct perf_stream *stream, struct cursor bytes)
{
	if (!stream->zstd && !(stream->zstd = ZSTD_createDStream()))
		alloc_fail();
	ZSTD_inBuffer input = { bytes.data + bytes.pos, cursor_left(&bytes), 0 };
	for (bool filled = false;
	     (input.pos < input.size || filled) && !stream->stopped && !stream->result.fault;) {
		if (stream->inner->end == BLOCK_SIZE)
			renew(stream, &stream->inner, take_block(stream));
		struct block *block = stream->inner;
		ZSTD_outBuffer output = { block->bytes, BLOCK_SIZE, block->end };
		if (ZSTD_isError(ZSTD_decompressStream(stream->zstd, &output, &input)))
			fail(stream, "compressed data that does not decompress");
		else if (output.pos - block->end > stream->expansion_left)
			fail(stream, "compressed data that expands beyond the limit");
		stream->expansion_left -= output.pos - block->end;
		block->end = output.pos;
		filled = output.pos == BLOCK_SIZE;
		for (const uint8_t *record; (record = next_record(stream, block));)
			take_record(stream, block, record);
	}
}

/* Passes over the bytes that follow some records and that their headers do not count. */
static void skip_payload(struct perf_stream *stream, uint64_t size)
{
	const size_t here = (size_t)MIN(size, stream->outer->end - stream->outer->start);
	stream->outer->start += here;
	stream->outer_end += MIN(size - here, stream->header->data_end - stream->outer_end);
}

/* perf's follows its record. simpleperf counts it in the record's own size. */
static void take_tracing_data(struct perf_stream *stream, struct cursor body)
{
	const uint32_t size = cursor_u32(&body);
	if (cursor_left(&body) > sizeof(uint32_t)) {
		perf_tracing_read(&stream->header->tracing,
				  cursor_slice(&body, cursor_left(&body)));
		return;
	}
	const uint64_t offset = stream->outer_end - (stream->outer->end - stream->outer->start);
	const size_t held = (size_t)MIN(size, MIN(stream->header->data_end - offset, 64 * MIB));
	AUTO_FREE uint8_t *bytes = xmalloc(held + 1);
	if (byte_store_read(stream->store, offset, bytes, held))
		perf_tracing_read(&stream->header->tracing, cursor_make(bytes, held));
	skip_payload(stream, size);
}

static void take_outer_record(struct perf_stream *stream, const uint8_t *record)
{
	const struct perf_event_header header = header_of(record);
	struct cursor body = cursor_make(record + sizeof(header), header.size - sizeof(header));
	switch (header.type) {
	case PERF_TOOL_COMPRESSED:
		take_compressed(stream, body);
		break;
	case PERF_TOOL_COMPRESSED2: {
		const uint64_t size = cursor_u64(&body);
		take_compressed(stream, cursor_slice(&body, size));
		break;
	}
	case PERF_TOOL_TRACING_DATA:
		take_tracing_data(stream, body);
		break;
	case PERF_TOOL_AUXTRACE:
		stream->result.contents.has_type[PERF_TOOL_AUXTRACE] = true;
		skip_payload(stream, cursor_u64(&body));
		break;
	default:
		take_record(stream, stream->outer, record);
	}
}

/* While one thread takes the records of some blocks, others read the next. */
struct read_ahead {
	struct perf_stream *stream;
	struct block *ready[BLOCKS_AHEAD];
	size_t ready_count;
	struct block *next[BLOCKS_AHEAD];
	size_t next_count;
};

static void take_blocks(struct read_ahead *ahead)
{
	struct perf_stream *stream = ahead->stream;
	for (size_t i = 0; i < ahead->ready_count; i++) {
		struct block *block = ahead->ready[i];
		/* A payload has been skipped, or the stream has ended. */
		const uint64_t skipped = stream->outer_end - block->offset;
		if (!block->end)
			fail(stream, "bytes that cannot be read");
		if (stream->stopped || stream->result.fault ||
		    HEAD_ROOM + MIN(skipped, (uint64_t)BLOCK_SIZE) >= block->end) {
			vec_push(&stream->spare, block);
			continue;
		}
		renew(stream, &stream->outer, block);
		block->start += skipped;
		stream->outer_end = block->offset + (block->end - HEAD_ROOM);
		for (const uint8_t *record; (record = next_record(stream, block));)
			take_outer_record(stream, record);
	}
}

static void read_or_take(void *context, size_t piece)
{
	struct read_ahead *ahead = context;
	struct block *block = piece ? ahead->next[piece - 1] : NULL;
	if (!block)
		take_blocks(ahead);
	else if (!byte_store_read(ahead->stream->store, block->offset, block->bytes + HEAD_ROOM,
				  block->end - HEAD_ROOM))
		block->end = 0;
}

static void read_blocks(struct perf_stream *stream, struct progress *progress)
{
	const uint64_t data_end = stream->header->data_end;
	struct read_ahead ahead = { .stream = stream };
	for (uint64_t offset = stream->outer_end;; offset = MAX(offset, stream->outer_end)) {
		for (ahead.next_count = 0; ahead.next_count < BLOCKS_AHEAD && offset < data_end &&
					   !stream->stopped && !stream->result.fault;) {
			struct block *block = ahead.next[ahead.next_count++] = take_block(stream);
			block->offset = offset;
			block->end +=
				(size_t)MIN((uint64_t)BLOCK_SIZE - HEAD_ROOM, data_end - offset);
			offset += block->end - HEAD_ROOM;
		}
		if (!ahead.next_count && !ahead.ready_count)
			break;
		progress_update(progress, "reading: %" PRIu64 "%%",
				100 * stream->outer_end / data_end);
		parallel_for(1 + ahead.next_count, read_or_take, &ahead);
		memcpy(ahead.ready, ahead.next, sizeof(ahead.ready));
		ahead.ready_count = ahead.next_count;
	}
	if (stream->outer->start < stream->outer->end && !stream->result.fault) {
		/* With its trailer in place, the file has its full length. */
		stream->result.is_cut = !stream->header->has_trailer;
		fail(stream, stream->result.is_cut ? "it stops within a record"
						   : "a record that overruns the data");
	}
}

struct perf_stream_result perf_stream_read(const struct byte_store *store,
					   struct perf_header *header, perf_record_handler *handler,
					   void *context, struct progress *progress)
{
	struct perf_stream stream = {
		.store = store,
		.header = header,
		.handler = handler,
		.context = context,
		.outer_end = header->data_start,
		.expansion_left = EXPANSION_FACTOR * layout_allowance(store->size),
	};
	stream.outer = take_block(&stream);
	stream.inner = take_block(&stream);
	read_blocks(&stream, progress);
	release(&stream, UINT64_MAX);

	vec_for_each(block, &stream.spare)
		free(*block);
	vec_deinit(&stream.spare);
	vec_deinit(&stream.waiting);
	free(stream.outer);
	free(stream.inner);
	ZSTD_freeDStream(stream.zstd);
	order_deinit(&stream.order);
	return stream.result;
}
