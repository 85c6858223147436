/* The container's fixed parts: headers, chunk types, columns and limits. See docs/format.md. */
#pragma once

#include "format/raw_words.h"
#include "format/records.h"
#include "libcommon/base/buffer.h"
#include "libcommon/base/cursor.h"
#include "libcommon/base/error.h"

/* A flush writes its chunks in this order, and a type refers only to those before it. */
enum chunk_type {
	CHUNK_FACTS = 0,
	CHUNK_EVENTS = 1,
	CHUNK_OBJECTS = 2,
	CHUNK_NOTES = 3,
	CHUNK_COUNTS = 4,
	CHUNK_PROCESSES = 5,
	CHUNK_EXITS = 6,
	CHUNK_THREADS = 7,
	CHUNK_MAPS = 8,
	CHUNK_SYMBOLS = 9,
	CHUNK_JIT = 10,
	CHUNK_CODE = 11,
	CHUNK_CFI = 12,
	CHUNK_POKES = 13,
	CHUNK_LINES = 14,
	CHUNK_SOURCE = 15,
	CHUNK_STACKS = 16,
	CHUNK_SAMPLES = 17,
	CHUNK_RAW_SAMPLES = 18,
	CHUNK_END = 19, /* but this one is always the last */
	CHUNK_LIVES = 20,
	CHUNK_COMMAND_LINES = 21,
	CHUNK_TYPES = 22,
	CHUNK_TYPE_COUNT,
};

struct chunk_kind {
	const char *name;
	bool optional; /* a reader that does not know the type may skip it */
	/* What one record counts against a file's allowance: about the memory it takes to read. */
	uint32_t weight;
};

const struct chunk_kind *chunk_kind_of(enum chunk_type type);

enum {
	FILE_HEADER_SIZE = 24,
	CHUNK_HEADER_SIZE = 40,
	CHUNK_SIGNATURE_SIZE = 8,
	CHUNK_FLAG_OPTIONAL = 1,
	CHUNK_MAX_COLUMNS = 16, /* beside those of samples' fields, which follow */
	/* The stack IDs below this are roots, one for each present or future enum stack_end. */
	STACK_ROOT_IDS = 32,
};

/* The writer cuts what is longer, and the reader refuses it. */
enum {
	LIMIT_CHUNK_SIZE = 64 << 20, /* stored or decoded */
	LIMIT_NAME = 65535,
	LIMIT_SECTION_NAME = 1023,
	LIMIT_EVENTS = 4096,
	LIMIT_FIELD_NAME = 255,
	LIMIT_FIELD_COLUMNS = LIMIT_EVENTS * (2 + 2 * FIELDS_MAX), /* a reader skips further ones */
	LIMIT_SEGMENTS = 1024,
	LIMIT_SECTIONS = 8192,
	LIMIT_MAPPINGS = 1 << 18,
	LIMIT_INLINE_DEPTH = 256,
	LIMIT_JIT_CODE = 16 << 20,
	LIMIT_CFI_SIZE = 512 << 20,
	LIMIT_POKE_SIZE = 65535,
	LIMIT_STACK_BYTES = 65536,
	LIMIT_FP_CHAIN = 1024,
	LIMIT_MEMBERS = 65535,
};

/*
 * krec refers to no stack, and to no thread or set of mappings, from further back than so many of
 * their kind; and to no process from further back than twice that of threads. It defines them again
 * instead. So whoever follows a recording as it grows can forget the older ones.
 */
enum {
	HORIZON_STACKS = 1 << 18,
	HORIZON_THREADS = 1 << 15,
};

/* What reading costs beyond each chunk's own weight. The writer adds up the same. */
enum {
	WEIGHT_OBJECT = 4096,
	WEIGHT_OBJECT_PART = 32, /* a segment or a section */
	WEIGHT_MAPPING = 32,
	WEIGHT_MAPPING_RUN = 4,
	WEIGHT_FRAME = 160,
	WEIGHT_STACK_NODE = 48,
	WEIGHT_UNWOUND_FRAME = 4,
	WEIGHT_ANALYSED_INSTRUCTION = 4,
	WEIGHT_DECLARED_FIELD = 128,
	WEIGHT_FORMAT_BYTE = 16,
	WEIGHT_FIELD_WORD = 8,
	WEIGHT_BRANCH = 48,
	WEIGHT_MEMBER = 48,
	ALLOWANCE_PER_BYTE = 256,
};

/* The most that the records of a file of this size may weigh, decoded bytes included. */
static inline uint64_t layout_allowance(uint64_t file_size)
{
	return 512 * MIB + ALLOWANCE_PER_BYTE * file_size;
}

/* Under ulimit -v a reader allows less, since views take a multiple of what a profile does. */
uint64_t layout_readers_allowance(uint64_t file_size);
/* Says which of the two limits a file of that size has passed. */
NEW_ERROR struct error *layout_refusal(uint64_t file_size);

/* Of each use of a string in a lines chunk. */
static inline uint64_t layout_line_string_weight(size_t length)
{
	return 16 + length / 4;
}

/* Of an event's fields, and of its format once that is parsed. */
static inline uint64_t layout_declaration_weight(uint64_t field_count, const char *format)
{
	return WEIGHT_DECLARED_FIELD * field_count + WEIGHT_FORMAT_BYTE * strlen(format);
}

/* How an event's fields are stored. */
struct field_shape {
	bool follows_code; /* its samples come as code runs, and not as a timer does */
	uint8_t count;
	uint8_t storage[FIELDS_MAX]; /* enum field_storage */
};

static inline bool layout_follows_code(const struct record_event *event, size_t field_count)
{
	return field_count && event->period == 1;
}

struct chunk_header {
	uint16_t type; /* enum chunk_type, or one from the future */
	uint16_t flags;
	uint32_t sequence;
	uint32_t first_id;
	uint32_t count;
	uint32_t stored_size;
	uint32_t decoded_size;
	uint32_t payload_crc; /* of the stored bytes */
};

/* What a chunk weighs by its header alone. */
uint64_t layout_chunk_weight(const struct chunk_header *header);

uint32_t layout_crc(const void *bytes, size_t size);
void layout_encode_file_header(uint32_t version, uint8_t out[FILE_HEADER_SIZE]);
/* False if the bytes are not an intact header. */
bool layout_decode_file_header(const uint8_t bytes[FILE_HEADER_SIZE], uint32_t *ret_version);
void layout_encode_chunk_header(const struct chunk_header *header, uint8_t out[CHUNK_HEADER_SIZE]);
bool layout_decode_chunk_header(const uint8_t bytes[CHUNK_HEADER_SIZE], struct chunk_header *ret);

/* Most types keep their records in one column, and bulk bytes in a second. */
enum {
	COLUMN_ROWS,
	COLUMN_BYTES,
};

enum {
	EVENT_COLUMN_FIELDS = 1
};

enum code_coding {
	CODE_PLAIN,
	CODE_X86,
	CODE_CODING_COUNT
};

enum code_column {
	CODE_COLUMN_CALLS = COLUMN_BYTES + 1,
	CODE_COLUMN_DATA,
	CODE_COLUMN_JUMP_LOW,
	CODE_COLUMN_JUMP_HIGH,
};

enum type_column {
	TYPE_COLUMN_NAMES = COLUMN_BYTES,
	TYPE_COLUMN_PLACES,
	TYPE_COLUMN_REFS,
};

/* What a record of a types chunk starts with: this, or one more than an enum type_kind. */
enum {
	TYPE_RECORD_SYMBOL = 0
};

enum symbol_column {
	SYMBOL_COLUMN_GROUPS,
	SYMBOL_COLUMN_GAP,
	SYMBOL_COLUMN_SIZE,
	SYMBOL_COLUMN_SHARED,
	SYMBOL_COLUMN_NAMES,
};

enum stack_column {
	STACK_COLUMN_BASE,
	STACK_COLUMN_LENGTH,
	STACK_COLUMN_PARENT,
	STACK_COLUMN_STEP,
	STACK_COLUMN_LOW, /* the low bytes of the other columns' numbers, which do not compress */
	STACK_COLUMN_FRAME,
	STACK_COLUMN_NEAR,
	STACK_COLUMN_OBJECT,
	STACK_COLUMN_MIDDLE,
	STACK_COLUMN_TOP,
};

/* How a stack node names its frame. From STEP_LISTED on: + 4 * slot + enum listed_step. */
enum stack_step {
	STEP_KNOWN = 0,
	STEP_NEW_SAMPLED = 1,
	STEP_NEW_RETURN = 2,
	STEP_LISTED = 3,
};

/* Each return frame has a list of the return frames seen below it. All but the first fill a slot.
 */
enum listed_step {
	LISTED_SEEN = 0,
	LISTED_KNOWN = 1,
	LISTED_NEW = 2,
	LISTED_NEW_NEAR = 3,
};

enum {
	STACK_TOP_SLOTS = 64
};

enum sample_column {
	SAMPLE_COLUMN_BASE,
	SAMPLE_COLUMN_EVENT,
	SAMPLE_COLUMN_CPU,
	SAMPLE_COLUMN_LOW,
	SAMPLE_COLUMN_TIME,
	SAMPLE_COLUMN_PERIOD,
	SAMPLE_COLUMN_THREAD,
	SAMPLE_COLUMN_STACK,
	SAMPLE_COLUMN_OLD_STACK,
	RAW_COLUMN_ROWS,
	RAW_COLUMN_RUNS,
	RAW_COLUMN_WORDS,
	RAW_COLUMN_TAGS,
	SAMPLE_COLUMN_FIELDS, /* where each event's own columns start */
};

enum {
	SAMPLE_STACK_OLD = 0,
	SAMPLE_STACK_SAME = 1,
	SAMPLE_LANES = 256,
	SAMPLE_GAP_BITS = 12,
	RAW_SLOTS = 256,
	RAW_STACK_WORDS = LIMIT_STACK_BYTES / 8,
	RAW_REG_WORDS = 64,
};

/* What the samples of one chunk are coded against. All zeros at its start, but for step_ns. */
struct sample_history {
	uint64_t step_ns;
	uint32_t highest_stack;
	struct record_sample last;
	struct record_sample lanes[SAMPLE_LANES];
	bool lane_used[SAMPLE_LANES];
	/* For events that follow code. */
	struct cpu_history {
		uint64_t time_ns;
		uint32_t kind;
	} cpus[SAMPLE_LANES];
	uint32_t usual_gaps_ns[1 << SAMPLE_GAP_BITS];
};

/* The sample before on this CPU and event, or the very last one if there is none yet. */
static inline struct record_sample *sample_history_lane(struct sample_history *history,
							uint32_t cpu, uint32_t event)
{
	const uint32_t lane = (cpu + 67 * event) % SAMPLE_LANES;
	if (UNLIKELY(!history->lane_used[lane])) {
		history->lane_used[lane] = true;
		history->lanes[lane] = history->last;
	}
	return &history->lanes[lane];
}

/* The same code takes about the same time, so the gap between two kinds of sample has a usual size.
 */
struct time_guess {
	struct cpu_history *cpu;
	uint32_t *gap_ns;
	uint64_t time_ns;
};

/* `kin` tells rows of the event apart, as field_rows.h says. */
static inline struct time_guess sample_history_guess(struct sample_history *history, uint32_t cpu,
						     uint32_t event, uint32_t kin)
{
	struct cpu_history *before = &history->cpus[cpu % SAMPLE_LANES];
	const uint32_t kind = 4099 * kin + event;
	uint32_t *gap_ns = &history->usual_gaps_ns[(65599 * before->kind + kind) * 2654435761U >>
						   (32 - SAMPLE_GAP_BITS)];
	before->kind = kind;
	return (struct time_guess){ before, gap_ns,
				    (before->time_ns ?: history->last.time_ns) + *gap_ns };
}

/* Each step is small, so the gap stays near the median whatever the outliers. */
static inline void time_guess_learn(struct time_guess guess, uint64_t time_ns)
{
	const uint64_t usual = *guess.gap_ns, reach = usual / 16 + 1;
	const uint64_t gap = MIN(time_ns - (guess.time_ns - usual), UINT64_C(1) << 30);
	*guess.gap_ns = (uint32_t)(!usual || gap < usual / 4 ? gap
				   : gap > usual	     ? usual + MIN((gap - usual) / 4, reach)
						 : usual - MIN((usual - gap) / 4, reach));
	guess.cpu->time_ns = time_ns;
}

/* What raw samples of one thread are coded against. The arrays are rings. */
struct raw_history {
	uint32_t maps;
	uint32_t unknown_object;
	uint64_t regs_mask;
	uint64_t stack_addr;
	uint64_t stack_end;
	uint64_t regs[RAW_REG_WORDS];
	uint64_t fp_chain[LIMIT_FP_CHAIN];
	uint64_t stack[RAW_STACK_WORDS]; /* by address */
};

/* A raw sample's bytes take time to copy and to unwind, though no memory. */
static inline uint64_t layout_raw_weight(uint64_t stack_size, uint64_t chain,
					 bool has_fresh_history)
{
	return (stack_size + 8 * chain + (has_fresh_history ? sizeof(struct raw_history) : 0)) / 32;
}

/* All zeros is an empty set. */
struct raw_histories {
	struct raw_history *slots[RAW_SLOTS];
	bool used[RAW_SLOTS]; /* in this chunk */
	struct raw_words words;
};

void raw_histories_start_chunk(struct raw_histories *histories);

/* The slot's history, all zeros on its first use in a chunk. */
struct raw_history *raw_histories_get(struct raw_histories *histories, uint8_t slot);
void raw_histories_deinit(struct raw_histories *histories);

static inline uint64_t layout_zigzag(uint64_t difference)
{
	return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t layout_unzigzag(uint64_t coded)
{
	return coded >> 1 ^ -(coded & 1);
}

/* A number as its low byte in one column and the rest in another, where it compresses better. */
static inline void layout_put_split(struct buffer *low, struct buffer *high, uint64_t value)
{
	buffer_put_u8(low, (uint8_t)value);
	buffer_put_varint(high, value >> 8);
}

static inline uint64_t layout_get_split(struct cursor *low, struct cursor *high)
{
	return cursor_u8(low) | cursor_varint(high) << 8;
}
