#include "record/output/flight.h"

#include <zstd.h>

#define BLOCK_SIZE MIB

enum entry_kind {
	ENTRY_SAMPLE,
	ENTRY_COUNT,
	ENTRY_POKE,
	ENTRY_EXIT,
	ENTRY_LIFE,
	ENTRY_COMMAND_LINE,
};

/*
 * A poke's is followed by its old and new bytes, and a command line's by its text. Then comes a
 * packed observation for a sample, and one that has just the thread for a life or a command line.
 */
struct entry {
	enum entry_kind kind;
	uint32_t subject; /* a counter, an object or a process */
	uint64_t time_ns;
	uint64_t value; /* a count, an address, the start of a life, or the size of a text */
	uint32_t poke_size;
	uint32_t time_unknown;
};

struct block {
	uint64_t newest_ns;
	size_t raw_size;
	struct buffer packed;
};

struct flight {
	struct sink input;
	uint64_t window_ns;
	size_t budget;
	ZSTD_CCtx *compressor;
	VEC(struct block) blocks; /* oldest first */
	size_t packed_size;
	uint64_t dropped_until_ns;
	struct buffer open;
	uint64_t newest_ns;
	struct buffer scratch;
};

void flight_destroy(struct flight *flight)
{
	if (!flight)
		return;
	vec_for_each(block, &flight->blocks)
		buffer_deinit(&block->packed);
	vec_deinit(&flight->blocks);
	buffer_deinit(&flight->open);
	buffer_deinit(&flight->scratch);
	ZSTD_freeCCtx(flight->compressor);
	free(flight);
}

static void drop_old_blocks(struct flight *flight)
{
	size_t dropped = 0;
	vec_for_each(block, &flight->blocks) {
		if (block->newest_ns + flight->window_ns >= flight->newest_ns &&
		    flight->packed_size <= flight->budget)
			break;
		flight->dropped_until_ns = block->newest_ns;
		flight->packed_size -= block->packed.len;
		buffer_deinit(&block->packed);
		dropped++;
	}
	vec_splice(&flight->blocks, 0, dropped, 0);
}

static void close_block(struct flight *flight)
{
	vec_reserve(&flight->scratch, ZSTD_compressBound(flight->open.len));
	const size_t size =
		ZSTD_compressCCtx(flight->compressor, flight->scratch.data, flight->scratch.cap,
				  flight->open.data, flight->open.len, 1);
	if (ZSTD_isError(size))
		alloc_fail();
	struct block block = { .newest_ns = flight->newest_ns, .raw_size = flight->open.len };
	buffer_put(&block.packed, flight->scratch.data, size);
	vec_push(&flight->blocks, block);
	flight->packed_size += size;
	flight->open.len = 0;
	drop_old_blocks(flight);
}

static void add_entry(struct flight *flight, struct entry entry)
{
	if (flight->open.len >= BLOCK_SIZE)
		close_block(flight);
	flight->newest_ns = MAX(flight->newest_ns, entry.time_ns);
	buffer_put(&flight->open, &entry, sizeof(entry));
}

static void add_sample(struct sink *input, const struct observation *observation)
{
	struct flight *flight = (struct flight *)input;
	add_entry(flight, (struct entry){ .kind = ENTRY_SAMPLE, .time_ns = observation->time_ns });
	observation_pack(observation, &flight->open);
}

static void add_count(struct sink *input, enum counter counter, uint64_t time_ns, uint64_t count)
{
	struct flight *flight = (struct flight *)input;
	add_entry(flight, (struct entry){ ENTRY_COUNT, counter, time_ns, count, 0, 0 });
}

static void add_poke(struct sink *input, uint32_t serial, const struct text_poke *poke)
{
	struct flight *flight = (struct flight *)input;
	add_entry(flight, (struct entry){ ENTRY_POKE, serial, poke->time_ns, poke->runtime_addr,
					  poke->size, poke->time_unknown });
	buffer_put(&flight->open, poke->old_bytes, poke->size);
	buffer_put(&flight->open, poke->new_bytes, poke->size);
	buffer_put_uint(&flight->open, 0, -flight->open.len % 8);
}

static void add_exit(struct sink *input, uint32_t process_serial, uint64_t time_ns)
{
	struct flight *flight = (struct flight *)input;
	add_entry(flight, (struct entry){ .kind = ENTRY_EXIT,
					  .subject = process_serial,
					  .time_ns = time_ns });
}

static void add_life(struct sink *input, const struct observed_thread *thread, uint64_t start_ns,
		     uint64_t end_ns)
{
	struct flight *flight = (struct flight *)input;
	add_entry(flight,
		  (struct entry){ .kind = ENTRY_LIFE, .time_ns = end_ns, .value = start_ns });
	observation_pack(&(struct observation){ .thread = *thread }, &flight->open);
}

static void add_command_line(struct sink *input, const struct observed_thread *thread,
			     const char *text, uint64_t time_ns)
{
	struct flight *flight = (struct flight *)input;
	add_entry(flight, (struct entry){ .kind = ENTRY_COMMAND_LINE,
					  .time_ns = time_ns,
					  .value = strlen(text) + 1 });
	buffer_put_string(&flight->open, text);
	buffer_put_uint(&flight->open, 0, -flight->open.len % 8);
	observation_pack(&(struct observation){ .thread = *thread }, &flight->open);
}

/* The recorder keeps objects for as long as the window lasts. */
static void forget_object(struct sink *input, uint32_t serial)
{
	(void)input;
	(void)serial;
}

struct flight *flight_create(uint64_t window_ns, size_t budget)
{
	struct flight *flight = xmalloc(sizeof(*flight));
	*flight = (struct flight){ .input = { add_sample, add_count, add_poke, add_exit, add_life,
					      add_command_line, forget_object },
				   .window_ns = window_ns,
				   .budget = budget,
				   .compressor = ZSTD_createCCtx() };
	if (!flight->compressor)
		alloc_fail();
	return flight;
}

struct sink *flight_input(struct flight *flight)
{
	return &flight->input;
}

uint64_t flight_start_ns(const struct flight *flight, uint64_t end_ns)
{
	return MAX(end_ns - MIN(end_ns, flight->window_ns), flight->dropped_until_ns);
}

static void play_block(const struct buffer *block, uint64_t start_ns, struct sink *sink)
{
	struct cursor in = cursor_make(block->data, block->len);
	struct field_values fields = { 0 };
	for (const uint8_t *bytes; (bytes = cursor_bytes(&in, sizeof(struct entry)));) {
		struct entry entry;
		memcpy(&entry, bytes, sizeof(entry));
		struct text_poke poke = { entry.time_ns, entry.value,	  NULL,
					  NULL,		 entry.poke_size, entry.time_unknown };
		poke.old_bytes = cursor_bytes(&in, poke.size);
		poke.new_bytes = cursor_bytes(&in, poke.size);
		const char *text = (const char *)cursor_bytes(
			&in, entry.kind == ENTRY_COMMAND_LINE ? entry.value : 0);
		cursor_bytes(&in, -in.pos % 8);
		const struct observation observation =
			entry.kind == ENTRY_SAMPLE || entry.kind >= ENTRY_LIFE
				? observation_unpack(&in, &fields)
				: (struct observation){ 0 };
		if (entry.time_ns < start_ns)
			continue;
		if (entry.kind == ENTRY_SAMPLE)
			sink->add_sample(sink, &observation);
		else if (entry.kind == ENTRY_COUNT)
			sink->add_count(sink, entry.subject, entry.time_ns, entry.value);
		else if (entry.kind == ENTRY_POKE)
			sink->add_poke(sink, entry.subject, &poke);
		else if (entry.kind == ENTRY_LIFE)
			sink->add_life(sink, &observation.thread, entry.value, entry.time_ns);
		else if (entry.kind == ENTRY_COMMAND_LINE)
			sink->add_command_line(sink, &observation.thread, text, entry.time_ns);
		else
			sink->add_exit(sink, entry.subject, entry.time_ns);
	}
}

void flight_play(struct flight *flight, uint64_t start_ns, struct sink *sink)
{
	vec_for_each(block, &flight->blocks) {
		vec_reserve(&flight->scratch, block->raw_size);
		flight->scratch.len = ZSTD_decompress(flight->scratch.data, block->raw_size,
						      block->packed.data, block->packed.len);
		if (flight->scratch.len != block->raw_size)
			alloc_fail();
		play_block(&flight->scratch, start_ns, sink);
	}
	play_block(&flight->open, start_ns, sink);
}
