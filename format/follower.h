/*
 * Follows a recording as it is written, within bounded memory. It keeps the last chunks of samples
 * as they came, and those of the earlier chunks that they or later ones can refer to. An *excerpt*
 * is those chunks put together, for the ordinary reader.
 *
 * Stacks, threads and processes have their horizons (layout.h). Objects have none, so once their
 * symbols and code pass a budget, the chunks go that the samples have not needed for longest.
 */
#pragma once

#include "format/reader.h"

#define FOLLOWER_OBJECT_BUDGET (48 * MIB)

/* Set `flushes`; the rest start as zeros. */
struct follower {
	uint32_t flushes;	/* whose samples are kept */
	uint32_t version;	/* 0 before the file's header */
	bool has_ended;		/* by its end marker; another recording may follow */
	bool has_dropped_names; /* of objects that are still in use */
	uint64_t sample_chunks; /* these two count all that have come */
	uint64_t chunk_count;
	uint64_t next_sequence;
	uint64_t excerpts;
	struct buffer pending; /* the start of a chunk */
	VEC(struct followed_chunk {
		struct chunk_header header;
		uint8_t *payload;
		uint64_t number; /* in the order of coming */
		uint64_t needed; /* by which excerpt last; UINT64_MAX for the head of the recording
				  */
	}) chunks;
	u64_vec excerpted; /* the numbers of the last excerpt's chunks */
};

/* Takes the next bytes. After an error it takes no more, but still has what came before. */
MUST_USE struct error *follower_feed(struct follower *follower, const void *bytes, size_t size);
/* Replaces `out`. Read it with reader_take_as_excerpt(). */
void follower_excerpt(struct follower *follower, struct buffer *out);
/* Tells it which objects of the last excerpt the samples need, by the reader's IDs. */
void follower_keep(struct follower *follower, const struct reader_summary *summary,
		   const bool *is_needed);
void follower_deinit(struct follower *follower);
