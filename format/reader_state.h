/* The reader's insides, shared by the files that make it up. */
#pragma once

#include "format/reader.h"
#include "libcommon/base/hashmap.h"

struct chunk_place {
	struct chunk_header header;
	uint64_t offset; /* of the header */
};

struct id_range {
	uint32_t file_id;
	uint32_t dense_id;
	uint32_t count;
};

/* From a file's IDs, which have gaps where chunks were lost, to the visitor's. */
struct id_map {
	VEC(struct id_range) ranges;
	uint32_t count;
};

struct read_node {
	uint32_t frame; /* the file's ID, or NO_ID */
	uint32_t depth;
};

struct reader {
	const struct byte_store *store;
	struct reader_summary summary;
	VEC(struct chunk_place) chunks;
	uint64_t allowance; /* what is left of it */
	struct error *refusal;
	bool stopped;
	bool has_dangling_id;
	bool is_excerpt;

	const struct reader_visitor *visitor;
	void *context;

	/* The chunk at hand. */
	struct chunk_header header;
	struct cursor columns[CHUNK_MAX_COLUMNS];
	bool malformed;
	uint32_t done; /* records */
	uint64_t last_addr;
	VEC(const char *) line_strings;
	uint64_t tops[STACK_TOP_SLOTS];
	uint64_t next_frame;
	struct sample_history sample_history;
	struct raw_histories raw_histories;
	VEC(struct cursor) field_columns;
	VEC(struct field_decoder *) field_decoders; /* by event, or NULL */
	u32_vec decoded_events;			    /* which have one */
	struct field_values values;

	struct id_map ids[CHUNK_TYPE_COUNT];
	struct id_map frame_ids;
	VEC(struct field_shape) shapes; /* by event */
	VEC(struct raw_frame) frames;
	VEC(struct read_node) nodes;
	struct hashmap callee_by_caller_and_slot;
	struct {
		uint64_t object, kind, size;
		struct buffer bytes;
	} cfi; /* the section being put together */
	struct buffer scratch;
};

/* Lists the chunks, and notes the damage between them. */
MUST_USE struct error *reader_scan(struct reader *reader);
/* `suspect_types` has a bit for each type of chunk that may have been lost there. */
PRINTF_LIKE(4, 5)
void reader_add_damage(struct reader *reader, uint64_t offset, uint32_t suspect_types,
		       const char *format, ...);

/* Each of these refuses the file and returns false if the limit is passed. */
bool reader_charge(struct reader *reader, uint64_t weight);
bool reader_within(struct reader *reader, uint64_t value, uint64_t limit, const char *what);

/* Whether all that was read from the chunk so far was there and made sense. */
static inline bool reader_ok(const struct reader *reader)
{
	bool failed = reader->malformed || reader->stopped;
	for (size_t i = 0; i <= SAMPLE_COLUMN_FIELDS; i++)
		failed |= reader->columns[i].failed;
	return !failed;
}

/* Gives an ID, which must be above all before it, the next dense one. */
bool reader_define(struct reader *reader, struct id_map *map, uint64_t file_id);
uint32_t reader_search_id(struct reader *reader, const struct id_map *map, uint64_t file_id);

/* The dense ID, or NO_ID. */
static inline uint32_t reader_resolve(struct reader *reader, const struct id_map *map,
				      uint64_t file_id)
{
	const struct id_range *first = map->ranges.data;
	if (LIKELY(first && file_id - first->file_id < first->count))
		return (uint32_t)file_id - first->file_id;
	return reader_search_id(reader, map, file_id);
}

static inline uint32_t reader_resolve_stack(struct reader *reader, uint64_t file_id)
{
	if (file_id < STACK_ROOT_IDS)
		return file_id < STACK_END_COUNT ? (uint32_t)file_id : END_DAMAGED;
	const uint32_t node = reader_resolve(reader, &reader->ids[CHUNK_STACKS], file_id);
	return node == NO_ID ? END_DAMAGED : node + STACK_END_COUNT;
}

/* Fills in the rest of the event in hand, before it is defined. It then borrows `fields`. */
struct field_shape reader_get_declaration(struct reader *reader, struct record_event *event,
					  struct field fields[FIELDS_MAX]);
/* These two go around the samples of a chunk. The first also ends the chunk before. */
void reader_begin_fields(struct reader *reader);
void reader_end_fields(struct reader *reader);
/* The values of the next sample of that event, or NULL. Borrowed until the next call. */
const struct field_values *reader_get_fields(struct reader *reader, uint32_t event,
					     uint32_t *ret_kin);

/* Each decodes one or more of the chunk's records, from `done` on, and says how many. */
typedef uint32_t record_decoder(struct reader *reader);
record_decoder reader_decode_fact, reader_decode_event, reader_decode_object, reader_decode_note,
	reader_decode_count, reader_decode_process, reader_decode_exit, reader_decode_thread,
	reader_decode_maps, reader_decode_symbols, reader_decode_jit_symbol, reader_decode_code,
	reader_decode_cfi, reader_decode_poke, reader_decode_lines, reader_decode_source,
	reader_decode_stacks, reader_decode_sample, reader_decode_raw_sample, reader_decode_life,
	reader_decode_command_line, reader_decode_type;
