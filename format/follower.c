#include "format/follower.h"

#include <inttypes.h>

#define SAMPLE_BUDGET (256 * MIB) /* by weight */

enum {
	MAX_NOTICES = 256, /* later chunks of facts and notes */
	/* Memory is given back in steps, so that each chunk is not looked at each time. */
	TIDY_INTERVAL = 64,
};

enum lifetime {
	LIVES_WITH_OBJECTS, /* also a type from the future */
	LIVES_WITH_SAMPLES,
	LIVES_WITH_PROCESSES,
	LIVES_TO_HORIZON,
	LIVES_AS_NOTICE,
};

static const struct {
	enum lifetime lifetime;
	uint32_t horizon;
} rules[CHUNK_TYPE_COUNT] = {
	[CHUNK_FACTS] = { LIVES_AS_NOTICE, 0 },
	[CHUNK_NOTES] = { LIVES_AS_NOTICE, 0 },
	[CHUNK_COUNTS] = { LIVES_WITH_SAMPLES, 0 },
	[CHUNK_SAMPLES] = { LIVES_WITH_SAMPLES, 0 },
	[CHUNK_RAW_SAMPLES] = { LIVES_WITH_SAMPLES, 0 },
	[CHUNK_LIVES] = { LIVES_WITH_SAMPLES, 0 },
	[CHUNK_EXITS] = { LIVES_WITH_PROCESSES, 0 },
	[CHUNK_COMMAND_LINES] = { LIVES_WITH_PROCESSES, 0 },
	[CHUNK_PROCESSES] = { LIVES_TO_HORIZON, 2 * HORIZON_THREADS },
	[CHUNK_THREADS] = { LIVES_TO_HORIZON, HORIZON_THREADS },
	[CHUNK_MAPS] = { LIVES_TO_HORIZON, HORIZON_THREADS },
	[CHUNK_STACKS] = { LIVES_TO_HORIZON, HORIZON_STACKS + 4 * STACK_MAX_DEPTH },
};

static enum lifetime lifetime_of(const struct followed_chunk *chunk)
{
	return chunk->header.type < CHUNK_TYPE_COUNT ? rules[chunk->header.type].lifetime
						     : LIVES_WITH_OBJECTS;
}

static bool holds_samples(const struct chunk_header *header)
{
	return header->type == CHUNK_SAMPLES || header->type == CHUNK_RAW_SAMPLES;
}

/* What it costs to keep and to read. Even an empty one costs something. */
static uint64_t weight_of(const struct followed_chunk *chunk)
{
	return MAX(layout_chunk_weight(&chunk->header), (uint64_t)chunk->header.stored_size) + KIB;
}

static void drop(struct followed_chunk *chunk)
{
	free(TAKE(chunk->payload));
}

/* The index of the last chunk of samples that is not wanted any more, plus one; or 0. */
static size_t find_window(const struct follower *follower)
{
	uint64_t weight = 0, flushes = 0;
	size_t end = follower->chunks.len;
	for (bool was_samples = false; end; end--) {
		const struct followed_chunk *chunk = &follower->chunks.data[end - 1];
		const bool is_samples = holds_samples(&chunk->header);
		flushes += is_samples && !(was_samples && chunk->header.decoded_size > MIB);
		if ((is_samples && flushes > follower->flushes) || weight > SAMPLE_BUDGET)
			break;
		weight += lifetime_of(chunk) == LIVES_WITH_SAMPLES ? weight_of(chunk) : 0;
		was_samples = is_samples;
	}
	return end;
}

/* Goes back from where the window starts, and counts what lies between. */
static void drop_before_window(struct follower *follower)
{
	uint64_t behind[CHUNK_TYPE_COUNT] = { 0 }, notices = 0, with_processes = 0;
	for (size_t i = find_window(follower); i--;) {
		struct followed_chunk *chunk = &follower->chunks.data[i];
		const enum lifetime lifetime = lifetime_of(chunk);
		bool is_due = lifetime == LIVES_WITH_SAMPLES;
		if (lifetime == LIVES_TO_HORIZON) {
			is_due = behind[chunk->header.type] >= rules[chunk->header.type].horizon;
			behind[chunk->header.type] += MAX(chunk->header.count, 1U);
		} else if (lifetime == LIVES_WITH_PROCESSES) {
			is_due = behind[CHUNK_PROCESSES] >= rules[CHUNK_PROCESSES].horizon ||
				 ++with_processes > 4 * HORIZON_THREADS;
		} else if (lifetime == LIVES_AS_NOTICE) {
			is_due = chunk->needed != UINT64_MAX && ++notices > MAX_NOTICES;
		}
		if (is_due)
			drop(chunk);
	}
}

static int compare_needs(const void *left, const void *right)
{
	const struct followed_chunk *a = *(struct followed_chunk *const *)left,
				    *b = *(struct followed_chunk *const *)right;
	return COMPARE(b->needed, a->needed) ?: COMPARE(b->number, a->number);
}

static void drop_objects(struct follower *follower)
{
	AUTO_VEC VEC(struct followed_chunk *) order = { 0 };
	vec_for_each(chunk, &follower->chunks)
		if (lifetime_of(chunk) == LIVES_WITH_OBJECTS && chunk->needed != UINT64_MAX)
			vec_push(&order, chunk);
	vec_sort(&order, compare_needs);
	uint64_t weight = 0;
	vec_for_each(chunk, &order) {
		weight += weight_of(*chunk);
		if (weight <= FOLLOWER_OBJECT_BUDGET)
			continue;
		follower->has_dropped_names |= (*chunk)->needed > follower->excerpts;
		drop(*chunk);
	}
}

static void tidy(struct follower *follower)
{
	drop_before_window(follower);
	drop_objects(follower);
	size_t kept = 0;
	vec_for_each(chunk, &follower->chunks)
		if (chunk->payload)
			follower->chunks.data[kept++] = *chunk;
	follower->chunks.len = kept;
}

static void start_recording(struct follower *follower, uint32_t version)
{
	vec_for_each(chunk, &follower->chunks)
		drop(chunk);
	follower->chunks.len = follower->next_sequence = follower->sample_chunks = 0;
	follower->has_ended = follower->has_dropped_names = false;
	follower->version = version;
}

static void add_chunk(struct follower *follower, const struct chunk_header *header,
		      const uint8_t *payload)
{
	const bool is_head = !follower->sample_chunks && header->sequence < TIDY_INTERVAL;
	follower->next_sequence++;
	follower->sample_chunks += holds_samples(header);
	follower->has_ended = header->type == CHUNK_END;
	if (!follower->has_ended && header->count)
		vec_push(&follower->chunks,
			 (struct followed_chunk){ *header, xmemdup(payload, header->stored_size),
						  follower->chunk_count,
						  is_head ? UINT64_MAX : follower->excerpts });
	if (++follower->chunk_count % (TIDY_INTERVAL + follower->chunks.len / 8) == 0 ||
	    header->stored_size > MIB)
		tidy(follower);
}

/* Takes what is whole at the cursor. Leaves that failed if more is needed. */
static struct error *take(struct follower *follower, struct cursor *in)
{
	struct cursor ahead = *in;
	const uint8_t *bytes = cursor_bytes(&ahead, CHUNK_HEADER_SIZE);
	uint32_t version;
	struct chunk_header header;
	if (!bytes) {
		cursor_fail(in);
	} else if (layout_decode_file_header(bytes, &version)) {
		start_recording(follower, version);
		cursor_bytes(in, FILE_HEADER_SIZE);
	} else if (!follower->version) {
		return error_format("not a recording by krec, which is all that can be followed");
	} else if (!layout_decode_chunk_header(bytes, &header) ||
		   header.sequence != follower->next_sequence ||
		   header.stored_size > LIMIT_CHUNK_SIZE || !header.stored_size) {
		return error_format("damaged at chunk %" PRIu64
				    "; ssh -t does that, so leave out -t",
				    follower->next_sequence);
	} else if (cursor_bytes(in, CHUNK_HEADER_SIZE + (uint64_t)header.stored_size)) {
		add_chunk(follower, &header, bytes + CHUNK_HEADER_SIZE);
	}
	return NULL;
}

struct error *follower_feed(struct follower *follower, const void *bytes, size_t size)
{
	buffer_put(&follower->pending, bytes, size);
	struct cursor in = cursor_make(follower->pending.data, follower->pending.len);
	struct error *error = NULL;
	size_t taken = 0;
	for (; !error && !in.failed; taken = in.failed ? taken : in.pos)
		error = take(follower, &in);
	if (taken)
		vec_splice(&follower->pending, 0, taken, 0);
	return error;
}

void follower_excerpt(struct follower *follower, struct buffer *out)
{
	tidy(follower);
	follower->excerpts += 2;
	out->len = follower->excerpted.len = 0;
	layout_encode_file_header(follower->version, buffer_extend(out, FILE_HEADER_SIZE));
	vec_for_each(chunk, &follower->chunks) {
		struct chunk_header header = chunk->header;
		header.sequence = (uint32_t)follower->excerpted.len;
		vec_push(&follower->excerpted, chunk->number);
		layout_encode_chunk_header(&header, buffer_extend(out, CHUNK_HEADER_SIZE));
		buffer_put(out, chunk->payload, header.stored_size);
	}
}

/* What is needed ranks above what comes before the next excerpt, and that above all else. */
void follower_keep(struct follower *follower, const struct reader_summary *summary,
		   const bool *is_needed)
{
	vec_for_each(mention, &summary->mentions) {
		const uint64_t number = follower->excerpted.data[mention->sequence];
		const size_t after = vec_upper_bound(&follower->chunks, number, number);
		struct followed_chunk *chunk = after ? &follower->chunks.data[after - 1] : NULL;
		if (chunk && chunk->number == number && is_needed[mention->object])
			chunk->needed = MAX(chunk->needed, follower->excerpts + 1);
	}
}

void follower_deinit(struct follower *follower)
{
	start_recording(follower, 0);
	vec_deinit(&follower->chunks);
	buffer_deinit(&follower->pending);
	vec_deinit(&follower->excerpted);
}
