/* Finding a file's chunks, and finding them again after damage. */
#include "format/reader_state.h"

#include <inttypes.h>

enum {
	SEARCH_BLOCK = 64 << 10,
	/* A file without its header counts as a recording if a chunk starts this early. */
	HEADLESS_REACH = 64 << 10,
};

#define ALL_TYPES UINT32_MAX

struct scan {
	struct reader *reader;
	uint64_t next_sequence;
	uint64_t expected_offset; /* where the last chunk ended */
	uint64_t limit; /* where this recording ends: at the file's end, or at another's start */
};

static bool header_at(const struct scan *scan, uint64_t offset, struct chunk_header *ret)
{
	uint8_t bytes[CHUNK_HEADER_SIZE];
	return byte_store_read(scan->reader->store, offset, bytes, sizeof(bytes)) &&
	       layout_decode_chunk_header(bytes, ret) && ret->sequence >= scan->next_sequence;
}

/* The offset of the first usable header in [from, until), or `until`. */
static uint64_t search(struct scan *scan, uint64_t from, uint64_t until, struct chunk_header *ret)
{
	const struct byte_store *store = scan->reader->store;
	struct buffer *block = &scan->reader->scratch;
	vec_reserve(block, SEARCH_BLOCK + CHUNK_HEADER_SIZE);
	/* Small steps first: the work must stay in proportion to the distance. */
	for (size_t step = 256; from < until; from += step, step = MIN(2 * step, SEARCH_BLOCK)) {
		const size_t size = (size_t)MIN(store->size - from, step + CHUNK_HEADER_SIZE);
		if (!byte_store_read(store, from, block->data, size))
			continue;
		for (size_t i = 0; i < step && i + CHUNK_HEADER_SIZE <= size; i++) {
			uint32_t version;
			if (block->data[i + 1] != 0x2a || from + i >= until)
				continue;
			if (layout_decode_file_header(block->data + i, &version))
				return scan->limit = from + i;
			if (layout_decode_chunk_header(block->data + i, ret) &&
			    ret->sequence >= scan->next_sequence)
				return from + i;
		}
	}
	return until;
}

static bool starts_a_header(const uint8_t *bytes, size_t size)
{
	for (uint32_t version = FORMAT_OLDEST_VERSION; version <= FORMAT_VERSION; version++) {
		uint8_t header[FILE_HEADER_SIZE];
		layout_encode_file_header(version, header);
		if (memcmp(bytes, header, size) == 0)
			return true;
	}
	return false;
}

static struct error *check_file_header(struct scan *scan, uint64_t *ret_first_chunk)
{
	struct reader *reader = scan->reader;
	const uint64_t size = reader->store->size;
	uint8_t bytes[FILE_HEADER_SIZE] = { 0 };
	const size_t present = (size_t)MIN(size, FILE_HEADER_SIZE);
	if (!size)
		return error_format("the file is empty; record again");
	if (!byte_store_read(reader->store, 0, bytes, present))
		return error_format("cannot read the file");
	if (present < FILE_HEADER_SIZE && starts_a_header(bytes, present))
		return error_format("cut at byte %zu, within its header; copy it again", present);
	*ret_first_chunk = FILE_HEADER_SIZE;
	if (layout_decode_file_header(bytes, &reader->summary.version)) {
		const uint32_t version = reader->summary.version;
		if (version >= FORMAT_OLDEST_VERSION && version <= FORMAT_VERSION)
			return NULL;
		return error_format("format version %u, but this krep reads versions %d to %d; "
				    "use a newer krep",
				    version, FORMAT_OLDEST_VERSION, FORMAT_VERSION);
	}
	struct chunk_header header;
	const uint64_t reach = MIN(size, HEADLESS_REACH);
	*ret_first_chunk = search(scan, 0, reach, &header);
	if (*ret_first_chunk >= MIN(reach, scan->limit))
		return error_format("not a recording: neither a .krec file nor a perf.data");
	reader->summary.version = FORMAT_VERSION;
	reader_add_damage(reader, 0, 0, "the file's header at 0x0 is damaged");
	return NULL;
}

static uint32_t type_bit(const struct chunk_header *header)
{
	return header->type < CHUNK_TYPE_COUNT ? 1U << header->type : 0;
}

static void accept(struct reader *reader, const struct chunk_place *place)
{
	const struct chunk_header *header = &place->header;
	const bool known = header->type < CHUNK_TYPE_COUNT;
	if (!known && !(header->flags & CHUNK_FLAG_OPTIONAL) && !reader->refusal)
		reader->refusal =
			error_format("chunk %u at 0x%" PRIx64 " is of type %u, which this "
				     "krep does not know and may not skip; use a newer krep",
				     header->sequence, place->offset, header->type);
	struct chunk_totals *totals =
		known ? &reader->summary.totals[header->type] : &reader->summary.skipped;
	totals->chunks++;
	totals->records += header->count;
	totals->stored_bytes += CHUNK_HEADER_SIZE + (uint64_t)header->stored_size;
	totals->decoded_bytes += header->decoded_size;
	reader_within(reader, MAX(header->stored_size, header->decoded_size), LIMIT_CHUNK_SIZE,
		      "bytes in a chunk");
	reader_within(reader, reader->summary.totals[CHUNK_EVENTS].records, LIMIT_EVENTS, "events");
	/* Maps are weighed if they are read, which few files need. */
	if (header->type != CHUNK_MAPS)
		reader_charge(reader, layout_chunk_weight(header));
	vec_push(&reader->chunks, *place);
}

/* Takes the chunk if it is whole, and moves `place` on to the next. False if there is none. */
static bool step_over(struct scan *scan, struct chunk_place *place)
{
	struct reader *reader = scan->reader;
	const struct chunk_place this = *place;
	const uint64_t payload = this.offset + CHUNK_HEADER_SIZE;
	const uint64_t end = payload + this.header.stored_size;
	const uint64_t missing = this.header.sequence - scan->next_sequence;
	/* A gap just after stray bytes has been reported with them. */
	if (missing && this.offset == scan->expected_offset)
		reader_add_damage(reader, this.offset, 0,
				  "%" PRIu64 " chunk%s missing before chunk %u at 0x%" PRIx64,
				  missing, missing == 1 ? " is" : "s are", this.header.sequence,
				  this.offset);
	scan->expected_offset = end;
	if (missing)
		reader->summary.suspect_types = ALL_TYPES;
	scan->next_sequence = (uint64_t)this.header.sequence + 1;
	/* Another recording may have been joined to one that is cut within its end marker. */
	if (this.header.type == CHUNK_END && end < scan->limit)
		search(scan, payload, end, &place->header);
	if (this.header.type == CHUNK_END && end <= scan->limit) {
		accept(reader, &this);
		reader->summary.finished = true;
		if (end < scan->limit)
			reader_add_damage(reader, end, 0,
					  "%" PRIu64 " bytes follow the end marker, at 0x%" PRIx64,
					  scan->limit - end, end);
		scan->limit = end;
		return false;
	}
	/* Bytes may have been dropped from this chunk, so the search starts within it. */
	const bool in_step = header_at(scan, end, &place->header);
	place->offset = in_step ? end : search(scan, payload, scan->limit, &place->header);
	const bool is_last = place->offset == scan->limit;
	if (place->offset >= end)
		accept(reader, &this);
	if (place->offset < end && is_last)
		reader->summary.cut =
			xasprintf("chunk %u at 0x%" PRIx64 " needs %u bytes, %" PRIu64 " remain",
				  this.header.sequence, this.offset, this.header.stored_size,
				  scan->limit - payload);
	else if (place->offset < end)
		reader_add_damage(reader, this.offset, type_bit(&this.header),
				  "chunk %u at 0x%" PRIx64 " is too short", this.header.sequence,
				  this.offset);
	else if (place->offset - end >= (is_last ? CHUNK_HEADER_SIZE : 1))
		reader_add_damage(reader, end, 0,
				  "%" PRIu64 " bytes at 0x%" PRIx64
				  " are no chunk, or one out of order",
				  place->offset - end, end);
	return !is_last;
}

struct error *reader_scan(struct reader *reader)
{
	struct scan scan = { .reader = reader, .limit = reader->store->size };
	uint64_t first = 0;
	struct error *error = check_file_header(&scan, &first);
	if (error)
		return error;
	scan.expected_offset = first;
	struct chunk_place place = { 0 };
	place.offset = search(&scan, first, scan.limit, &place.header);
	bool more = place.offset < scan.limit;
	if (place.offset - first >= (more ? 1 : CHUNK_HEADER_SIZE))
		reader_add_damage(reader, first, 0,
				  "%" PRIu64 " bytes at 0x%" PRIx64
				  " are no chunk, or one out of order",
				  place.offset - first, first);
	while (more && !reader->refusal)
		more = step_over(&scan, &place);
	if (!reader->summary.finished && !reader->summary.cut)
		reader->summary.cut =
			xasprintf("it stops at 0x%" PRIx64 " without an end marker", scan.limit);
	reader->summary.size = scan.limit;
	return TAKE(reader->refusal);
}
