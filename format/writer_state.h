/* The writer's insides, shared by the files that make it up. */
#pragma once

#include "format/layout.h"
#include "format/writer.h"
#include "libcommon/base/strpool.h"

#include <zstd.h>

/* A chunk is closed once it has about this many bytes. */
enum {
	WRITER_CHUNK_SIZE = 4 << 20
};

struct closed_chunk {
	struct chunk_header header;
	uint64_t weight;
};

/* The values of fields in an open chunk of samples. All zeros is an empty one. */
struct field_stream {
	VEC(struct field_encoder *) encoders; /* by event; NULL until it has a sample */
	VEC(struct buffer) columns;
	size_t size; /* of all of those */
	struct strpool texts;
};

/* The chunks of one type since the last flush. */
struct chunk_stream {
	uint32_t first_id; /* of the open chunk */
	uint32_t count;	   /* of its records */
	struct buffer columns[CHUNK_MAX_COLUMNS];
	struct field_stream fields;
	uint64_t last_addr; /* for the types whose rows hold a difference */
	uint64_t weight;    /* of the open chunk, beyond what its header will tell */
	VEC(struct closed_chunk) closed;
	struct buffer payloads; /* of the closed chunks, compressed */
};

struct pending_symbol {
	uint64_t start;
	uint64_t size;
	uint32_t object;
	uint32_t name; /* an offset in symbol_names */
	enum symbol_kind kind;
};

struct known_frame {
	struct raw_frame frame;
	uint32_t callee_count;
	uint32_t last_callee;
};

struct stack_node {
	uint32_t frame;
	uint32_t parent;
};

/* The stacks seen lately. Indices count from the bases; the first nodes are the roots. */
struct stack_table {
	uint32_t frame_base;
	uint32_t node_base;
	VEC(struct known_frame) frames;
	VEC(struct stack_node) nodes;
	struct hashmap frame_by_hash;
	/* The first node of each run, by the hash of its path. The others follow their parents. */
	struct hashmap node_by_path;
	struct hashmap slot_by_caller_and_callee;
	VEC(struct raw_frame) new_frames;
	uint64_t tops[STACK_TOP_SLOTS];
};

struct writer {
	int (*write)(void *context, const void *bytes, size_t size);
	void *context;
	enum writer_effort effort;
	uint32_t banned_types;
	ZSTD_CCtx *zstd;
	struct error *failure;
	uint64_t bytes_written;
	uint64_t weight_closed; /* of all chunks, written or not */
	uint64_t weight_written;
	uint32_t sequence;
	struct chunk_stream streams[CHUNK_TYPE_COUNT];
	struct buffer scratch;

	VEC(struct pending_symbol) symbols;
	struct buffer symbol_names;
	struct strpool line_strings;
	struct stack_table stacks;
	VEC(struct field_shape) shapes; /* by event */
	uint64_t step_ns;
	struct sample_history sample_history;
	struct sample_history raw_sample_history;
	struct raw_histories raw_histories;
	struct hashmap raw_slot_by_thread;
};

/* Adds to what the record being put will cost a reader. */
static inline void writer_charge(struct writer *writer, enum chunk_type type, uint64_t weight)
{
	writer->streams[type].weight += weight;
}

/* Counts records that were just put in the columns, and returns the ID of the last. */
uint32_t writer_end_records(struct writer *writer, enum chunk_type type, uint32_t count);
/* Codes the pending symbols, and forgets them. */
void writer_encode_symbols(struct writer *writer);
void stack_table_deinit(struct stack_table *table);
/* Appends at most `limit` bytes of a text, which may be NULL, and a NUL. */
void writer_put_text(struct buffer *out, const char *text, size_t limit);
/* Each adds to the record being put. The second returns the kin of the sample's row. */
void writer_declare_fields(struct writer *writer, const struct record_event *event);
uint32_t writer_put_fields(struct writer *writer, enum chunk_type type,
			   const struct record_sample *sample);
/* Leaves it empty. */
void field_stream_deinit(struct field_stream *fields);
