/* Samples as columns of differences, and raw stacks as changes to the thread's one before. */
#include "format/writer_state.h"

static void put_stack(struct sample_history *history, struct buffer *columns, uint32_t stack,
		      uint32_t before)
{
	if (stack > history->highest_stack) {
		buffer_put_varint(&columns[SAMPLE_COLUMN_STACK],
				  (uint64_t)SAMPLE_STACK_SAME + stack - history->highest_stack);
		history->highest_stack = stack;
	} else if (stack == before) {
		buffer_put_u8(&columns[SAMPLE_COLUMN_STACK], SAMPLE_STACK_SAME);
	} else {
		buffer_put_u8(&columns[SAMPLE_COLUMN_STACK], SAMPLE_STACK_OLD);
		buffer_put_varint(&columns[SAMPLE_COLUMN_OLD_STACK], stack);
	}
}

static void put_columns(struct writer *writer, enum chunk_type type, struct sample_history *history,
			const struct record_sample *sample)
{
	struct chunk_stream *stream = &writer->streams[type];
	struct buffer *columns = stream->columns;
	if (!stream->count) {
		*history = (struct sample_history){ .step_ns = writer->step_ns };
		buffer_put_varint(&columns[SAMPLE_COLUMN_BASE], history->step_ns);
	}
	struct record_sample *before = sample_history_lane(history, sample->cpu, sample->event);
	uint64_t expected_ns = before->time_ns + history->step_ns;
	if (sample->event < writer->shapes.len && writer->shapes.data[sample->event].count) {
		const uint32_t kin = writer_put_fields(writer, type, sample);
		if (writer->shapes.data[sample->event].follows_code) {
			const struct time_guess guess =
				sample_history_guess(history, sample->cpu, sample->event, kin);
			expected_ns = guess.time_ns;
			time_guess_learn(guess, sample->time_ns);
		}
	}
	buffer_put_varint(&columns[SAMPLE_COLUMN_EVENT], sample->event);
	buffer_put_varint(&columns[SAMPLE_COLUMN_CPU], sample->cpu);
	layout_put_split(&columns[SAMPLE_COLUMN_LOW], &columns[SAMPLE_COLUMN_TIME],
			 layout_zigzag(sample->time_ns - expected_ns));
	buffer_put_delta(&columns[SAMPLE_COLUMN_PERIOD], sample->period - before->period);
	buffer_put_delta(&columns[SAMPLE_COLUMN_THREAD], (uint64_t)sample->thread - before->thread);
	put_stack(history, columns, sample->stack, before->stack);
	*before = history->last = *sample;
}

void writer_put_sample(struct writer *writer, const struct record_sample *sample)
{
	put_columns(writer, CHUNK_SAMPLES, &writer->sample_history, sample);
	writer_end_records(writer, CHUNK_SAMPLES, 1);
}

/* Words to code against a ring, where the first belongs at `position`. */
struct word_span {
	const uint8_t *bytes;
	size_t count;
	uint64_t *ring;
	size_t mask;
	size_t position;
	uint64_t addr;	 /* of the first word */
	uint64_t stride; /* 0 if they have no addresses of their own */
};

static inline uint64_t word_at(const struct word_span *span, size_t i)
{
	uint64_t word;
	memcpy(&word, span->bytes + 8 * i, 8);
	return word;
}

static inline uint64_t *ring_at(const struct word_span *span, size_t i)
{
	return &span->ring[(span->position + i) & span->mask];
}

static inline bool unchanged(const struct word_span *span, size_t i)
{
	return word_at(span, i) == *ring_at(span, i);
}

/* Up to two unchanged words cost less within a run than the start of another does. */
static inline bool run_goes_on(const struct word_span *span, size_t i)
{
	for (const size_t end = MIN(i + 3, span->count); i < end; i++)
		if (!unchanged(span, i))
			return true;
	return false;
}

/* Each run of changed words as its length and the unchanged words before it; then a zero. */
static void put_words(struct writer *writer, struct word_span span)
{
	struct buffer *columns = writer->streams[CHUNK_RAW_SAMPLES].columns;
	vec_reserve(&columns[RAW_COLUMN_TAGS], columns[RAW_COLUMN_TAGS].len + 4 * span.count);
	for (size_t i = 0;;) {
		const size_t same_start = i;
		while (i < span.count && unchanged(&span, i))
			i++;
		if (i == span.count)
			break;
		const size_t start = i;
		for (; run_goes_on(&span, i); i++) {
			*ring_at(&span, i) = word_at(&span, i);
			raw_words_put(&writer->raw_histories.words, &columns[RAW_COLUMN_TAGS],
				      &columns[RAW_COLUMN_WORDS], word_at(&span, i),
				      span.addr + i * span.stride);
		}
		buffer_put_varint(&columns[RAW_COLUMN_RUNS], i - start);
		buffer_put_varint(&columns[RAW_COLUMN_RUNS], start - same_start);
	}
	buffer_put_u8(&columns[RAW_COLUMN_RUNS], 0);
}

static uint8_t slot_of_thread(struct writer *writer, uint32_t thread)
{
	struct hashmap *slots = &writer->raw_slot_by_thread;
	if (!writer->streams[CHUNK_RAW_SAMPLES].count) {
		hashmap_clear(slots);
		raw_histories_start_chunk(&writer->raw_histories);
	}
	return (uint8_t)hashmap_intern(slots, thread, (uint32_t)(slots->len % RAW_SLOTS));
}

void writer_expect_frames(struct writer *writer, size_t count, size_t new_count)
{
	/* At worst, no part of the stack has been seen before. */
	writer_charge(writer, CHUNK_RAW_SAMPLES,
		      (WEIGHT_UNWOUND_FRAME + WEIGHT_STACK_NODE) * count +
			      WEIGHT_FRAME * new_count);
}

void writer_put_raw_sample(struct writer *writer, const struct record_raw_sample *raw)
{
	struct chunk_stream *stream = &writer->streams[CHUNK_RAW_SAMPLES];
	const uint8_t slot = slot_of_thread(writer, raw->sample.thread);
	const bool is_fresh = !writer->raw_histories.used[slot];
	struct raw_history *before = raw_histories_get(&writer->raw_histories, slot);
	put_columns(writer, CHUNK_RAW_SAMPLES, &writer->raw_sample_history, &raw->sample);

	const struct user_state *user = &raw->user;
	const size_t size = MIN(user->stack_size, (size_t)LIMIT_STACK_BYTES);
	const size_t chain = MIN(user->fp_chain_len, (size_t)LIMIT_FP_CHAIN);
	const uint64_t regs_mask = user->regs ? user->regs_mask : 0;
	const bool filled = user->stack_filled || size < user->stack_size;
	struct buffer *rows = &stream->columns[RAW_COLUMN_ROWS];
	buffer_put_u8(rows, slot);
	buffer_put_varint(rows, 2U * user->arch + filled);
	buffer_put_delta(rows, (uint64_t)raw->maps - before->maps);
	buffer_put_delta(rows, (uint64_t)raw->unknown_object - before->unknown_object);
	buffer_put_varint(rows, regs_mask ^ before->regs_mask);
	buffer_put_delta(rows, raw->stack_addr - before->stack_addr);
	/* A copy that filled its room keeps its size, and one that did not keeps its end. */
	buffer_put_delta(
		rows, size - (before->stack_end - (filled ? before->stack_addr : raw->stack_addr)));
	buffer_put_varint(rows, chain);
	before->maps = raw->maps;
	before->unknown_object = raw->unknown_object;
	before->regs_mask = regs_mask;
	before->stack_addr = raw->stack_addr;
	before->stack_end = raw->stack_addr + size;

	put_words(writer,
		  (struct word_span){ user->regs,
				      user->regs ? (size_t)__builtin_popcountll(regs_mask) : 0,
				      before->regs, RAW_REG_WORDS - 1, 0, raw->stack_addr, 0 });
	put_words(writer, (struct word_span){ user->fp_chain, chain, before->fp_chain,
					      LIMIT_FP_CHAIN - 1, -chain, raw->stack_addr, 0 });
	put_words(writer,
		  (struct word_span){ user->stack, size / 8, before->stack, RAW_STACK_WORDS - 1,
				      raw->stack_addr / 8, raw->stack_addr, 8 });
	if (size % 8)
		buffer_put(&stream->columns[RAW_COLUMN_WORDS], user->stack + size / 8 * 8,
			   size % 8);
	writer_charge(writer, CHUNK_RAW_SAMPLES, layout_raw_weight(size, chain, is_fresh));
	writer_end_records(writer, CHUNK_RAW_SAMPLES, 1);
}
