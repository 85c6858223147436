/* Decoding samples, and putting raw stacks together again. */
#include "format/reader_state.h"

static uint32_t get_stack(struct reader *reader, uint32_t before)
{
	struct sample_history *history = &reader->sample_history;
	const uint64_t coded = cursor_varint(&reader->columns[SAMPLE_COLUMN_STACK]);
	if (coded == SAMPLE_STACK_OLD)
		return (uint32_t)cursor_varint(&reader->columns[SAMPLE_COLUMN_OLD_STACK]);
	if (coded == SAMPLE_STACK_SAME)
		return before;
	return history->highest_stack += (uint32_t)(coded - SAMPLE_STACK_SAME);
}

/* The sample's event is still the file's. Its time may depend on its fields. */
static void get_fields(struct reader *reader, struct record_sample *sample, uint64_t error_ns)
{
	const uint32_t event = reader_resolve(reader, &reader->ids[CHUNK_EVENTS], sample->event);
	uint32_t kin;
	sample->fields = reader_get_fields(reader, event, &kin);
	if (!sample->fields || !reader->shapes.data[event].follows_code)
		return;
	const struct time_guess guess =
		sample_history_guess(&reader->sample_history, sample->cpu, sample->event, kin);
	sample->time_ns = guess.time_ns + error_ns;
	time_guess_learn(guess, sample->time_ns);
}

static inline struct record_sample get_sample(struct reader *reader)
{
	struct cursor *columns = reader->columns;
	struct sample_history *history = &reader->sample_history;
	if (UNLIKELY(!reader->done)) {
		*history = (struct sample_history){
			.step_ns = cursor_varint(&columns[SAMPLE_COLUMN_BASE]),
		};
		reader_begin_fields(reader);
	}
	struct record_sample sample = {
		.event = (uint32_t)cursor_varint(&columns[SAMPLE_COLUMN_EVENT]),
		.cpu = (uint32_t)cursor_varint(&columns[SAMPLE_COLUMN_CPU]),
	};
	struct record_sample *before = sample_history_lane(history, sample.cpu, sample.event);
	const uint64_t error_ns = layout_unzigzag(
		layout_get_split(&columns[SAMPLE_COLUMN_LOW], &columns[SAMPLE_COLUMN_TIME]));
	sample.time_ns = before->time_ns + history->step_ns + error_ns;
	if (reader->decoded_events.len)
		get_fields(reader, &sample, error_ns);
	sample.period = before->period + cursor_delta(&columns[SAMPLE_COLUMN_PERIOD]);
	sample.thread = before->thread + (uint32_t)cursor_delta(&columns[SAMPLE_COLUMN_THREAD]);
	sample.stack = get_stack(reader, before->stack);
	*before = history->last = sample;
	sample.event = reader_resolve(reader, &reader->ids[CHUNK_EVENTS], sample.event);
	sample.thread = reader_resolve(reader, &reader->ids[CHUNK_THREADS], sample.thread);
	sample.stack = reader_resolve_stack(reader, sample.stack);
	return sample;
}

uint32_t reader_decode_sample(struct reader *reader)
{
	const struct record_sample sample = get_sample(reader);
	if (reader->visitor->sample && reader_ok(reader))
		reader->stopped = !reader->visitor->sample(reader->context, &sample);
	return 1;
}

struct ring {
	uint64_t *words;
	size_t size;	 /* a power of two */
	uint64_t addr;	 /* of the first word to get */
	uint64_t stride; /* 0 if the words have no addresses of their own */
};

/* Applies the changed runs to the ring, then appends its `count` words from `position` on. */
static void get_words(struct reader *reader, struct ring ring, uint64_t position, size_t count)
{
	struct cursor *runs = &reader->columns[RAW_COLUMN_RUNS];
	for (uint64_t at = 0, changed; (changed = cursor_varint(runs)); at += changed) {
		const uint64_t same = cursor_varint(runs);
		if (same > count - at || changed > count - at - same) {
			reader->malformed = true;
			break;
		}
		at += same;
		for (uint64_t i = at; i < at + changed; i++)
			reader->malformed |= !raw_words_get(
				&reader->raw_histories.words, &reader->columns[RAW_COLUMN_TAGS],
				&reader->columns[RAW_COLUMN_WORDS], ring.addr + i * ring.stride,
				&ring.words[(position + i) & (ring.size - 1)]);
	}
	const size_t start = (size_t)(position & (ring.size - 1));
	const size_t first = MIN(count, ring.size - start);
	buffer_put(&reader->scratch, ring.words + start, 8 * first);
	buffer_put(&reader->scratch, ring.words, 8 * (count - first));
}

static void get_user_state(struct reader *reader, struct raw_history *history,
			   struct user_state *user)
{
	const size_t reg_count = (size_t)__builtin_popcountll(user->regs_mask);
	const uint64_t sp = history->stack_addr;
	reader->scratch.len = 0;
	vec_reserve(&reader->scratch, 1);
	get_words(reader, (struct ring){ history->regs, RAW_REG_WORDS, sp, 0 }, 0, reg_count);
	get_words(reader, (struct ring){ history->fp_chain, LIMIT_FP_CHAIN, sp, 0 },
		  -user->fp_chain_len, user->fp_chain_len);
	get_words(reader, (struct ring){ history->stack, RAW_STACK_WORDS, sp, 8 }, sp / 8,
		  user->stack_size / 8);
	const uint8_t *tail =
		cursor_bytes(&reader->columns[RAW_COLUMN_WORDS], user->stack_size % 8);
	if (tail)
		buffer_put(&reader->scratch, tail, user->stack_size % 8);
	user->regs = reader->scratch.data;
	user->fp_chain = user->regs + 8 * reg_count;
	user->stack = user->fp_chain + 8 * user->fp_chain_len;
}

uint32_t reader_decode_raw_sample(struct reader *reader)
{
	if (!reader->done)
		raw_histories_start_chunk(&reader->raw_histories);
	struct record_raw_sample raw = { .sample = get_sample(reader) };
	struct cursor *rows = &reader->columns[RAW_COLUMN_ROWS];
	const uint8_t slot = cursor_u8(rows);
	const bool is_fresh = !reader->raw_histories.used[slot];
	struct raw_history *history = raw_histories_get(&reader->raw_histories, slot);
	const uint64_t flags = cursor_varint(rows);
	history->maps += (uint32_t)cursor_delta(rows);
	history->unknown_object += (uint32_t)cursor_delta(rows);
	history->regs_mask ^= cursor_varint(rows);
	raw.stack_addr = history->stack_addr + cursor_delta(rows);
	const uint64_t size = history->stack_end -
			      (flags & 1 ? history->stack_addr : raw.stack_addr) +
			      cursor_delta(rows);
	const uint64_t chain = cursor_varint(rows);
	history->stack_addr = raw.stack_addr;
	history->stack_end = raw.stack_addr + size;
	if (!reader_ok(reader) ||
	    !reader_within(reader, size, LIMIT_STACK_BYTES, "bytes in a raw stack") ||
	    !reader_within(reader, chain, LIMIT_FP_CHAIN, "words in a frame-pointer chain") ||
	    !reader_charge(reader, layout_raw_weight(size, chain, is_fresh)))
		return 0;
	raw.maps = reader_resolve(reader, &reader->ids[CHUNK_MAPS], history->maps);
	raw.unknown_object =
		reader_resolve(reader, &reader->ids[CHUNK_OBJECTS], history->unknown_object);
	raw.user = (struct user_state){
		.arch = flags / 2 < ARCH_COUNT ? (enum arch)(flags / 2) : ARCH_UNKNOWN,
		.regs_mask = history->regs_mask,
		.stack_size = (size_t)size,
		.stack_filled = flags & 1,
		.fp_chain_len = (size_t)chain,
	};
	get_user_state(reader, history, &raw.user);
	if (reader->visitor->raw_sample && reader_ok(reader))
		reader->stopped = !reader->visitor->raw_sample(reader->context, &raw);
	return 1;
}
