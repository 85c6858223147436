#include "format/reader.h"
#include "format/writer_state.h"
#include "libcommon/base/hashmap.h"
#include "tests/unit/format/made_up.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>
#include <zstd.h>

/* Both sides sum up what they wrote or read, each kind of record in order. */
struct digest {
	uint64_t sums[CHUNK_TYPE_COUNT];
	VEC(struct raw_frame) frames;
	u64_vec stacks;
};

static void add(struct digest *digest, enum chunk_type type, const void *bytes, size_t size)
{
	digest->sums[type] = hashmap_hash_bytes(bytes, size, digest->sums[type]);
}

#define ADD_NUMBERS(digest, type, ...) \
	add(digest, type, (uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }))

static uint64_t hash_frame(uint64_t parent, const struct raw_frame *frame)
{
	return hashmap_hash_bytes((uint64_t[]){ frame->offset, frame->object, frame->is_return },
				  24, parent);
}

static void on_frame(void *context, const struct raw_frame *frame)
{
	vec_push(&((struct digest *)context)->frames, *frame);
}

static void on_stack(void *context, uint32_t parent, uint32_t frame)
{
	struct digest *digest = context;
	vec_push(&digest->stacks,
		 hash_frame(digest->stacks.data[parent], &digest->frames.data[frame]));
}

static void add_sample(struct digest *digest, const struct record_sample *sample, uint64_t stack)
{
	ADD_NUMBERS(digest, CHUNK_SAMPLES, sample->time_ns, sample->period, sample->event,
		    sample->thread, sample->cpu, stack);
}

static bool on_sample(void *context, const struct record_sample *sample)
{
	add_sample(context, sample, ((struct digest *)context)->stacks.data[sample->stack]);
	return true;
}

static bool on_raw_sample(void *context, const struct record_raw_sample *raw)
{
	const struct user_state *user = &raw->user;
	ADD_NUMBERS(context, CHUNK_RAW_SAMPLES, raw->sample.time_ns, raw->sample.thread, raw->maps,
		    raw->unknown_object, raw->stack_addr, user->arch, user->regs_mask,
		    user->stack_filled);
	add(context, CHUNK_RAW_SAMPLES, user->regs, 8 * __builtin_popcountll(user->regs_mask));
	add(context, CHUNK_RAW_SAMPLES, user->stack, user->stack_size);
	add(context, CHUNK_RAW_SAMPLES, user->fp_chain, 8 * user->fp_chain_len);
	return true;
}

static void on_symbol(void *context, uint32_t object, const struct symbol *symbol)
{
	/* Symbols may come in any order. */
	const uint64_t numbers = hashmap_hash_bytes(
		(uint64_t[]){ object, symbol->start, symbol->size, symbol->kind }, 32, 0);
	((struct digest *)context)->sums[CHUNK_SYMBOLS] +=
		hashmap_hash_bytes(symbol->name, strnlen(symbol->name, LIMIT_NAME), numbers);
}

static void on_cfi(void *context, uint32_t object, enum cfi_kind kind, uint64_t elf_vaddr,
		   struct buffer *bytes)
{
	ADD_NUMBERS(context, CHUNK_CFI, object, kind, elf_vaddr);
	add(context, CHUNK_CFI, bytes->data, bytes->len);
}

static void on_lines(void *context, uint32_t object, const struct record_lines *lines)
{
	for (const struct source_line *at = lines->chain; at < lines->chain + lines->depth; at++) {
		ADD_NUMBERS(context, CHUNK_LINES, object, lines->start, lines->size, at->line);
		add(context, CHUNK_LINES, at->function, strlen(at->function));
		add(context, CHUNK_LINES, at->file, strlen(at->file));
	}
}

static struct made_up start(void)
{
	struct made_up recording = made_up_start();
	for (uint32_t i = 0; i < 300; i++) {
		writer_put_event(recording.writer, &(struct record_event){ .frequency_hz = 999 });
		writer_put_object(recording.writer, &(struct object_info){ .kind = OBJECT_JIT });
		writer_put_process(recording.writer, &(struct record_process){ .pid = i });
		writer_put_thread(recording.writer, &(struct record_thread){ .process = i });
		writer_put_maps(recording.writer, &(struct record_maps){ .process = i });
	}
	return recording;
}

static void assert_reads_back(struct made_up *recording, const struct digest *written)
{
	static const struct reader_visitor visitor = {
		.frame = on_frame,
		.stack = on_stack,
		.sample = on_sample,
		.raw_sample = on_raw_sample,
		.symbol = on_symbol,
		.cfi = on_cfi,
		.lines = on_lines,
	};
	const uint64_t bound =
		writer_bytes_written(recording->writer) + writer_bytes_pending(recording->writer);
	made_up_finish(recording);
	ck_assert_uint_le(recording->bytes.len, bound);
	const struct byte_store store =
		byte_store_from_memory(recording->bytes.data, recording->bytes.len);
	struct digest read = { 0 };
	for (uint64_t root = 0; root < STACK_END_COUNT; root++)
		vec_push(&read.stacks, root);
	AUTO_READER struct reader *reader = NULL;
	assert_ok(reader_open(&store, &reader));
	assert_ok(reader_read(reader, &visitor, &read, NULL));
	ck_assert(reader_summary(reader)->finished);
	ck_assert_uint_eq(reader_summary(reader)->damage_count, 0);
	ck_assert_mem_eq(read.sums, written->sums, sizeof(read.sums));
	vec_deinit(&read.frames);
	vec_deinit(&read.stacks);
	buffer_deinit(&recording->bytes);
}

/* Small, middling and huge numbers alike. */
static uint64_t any_number(uint64_t *seed)
{
	const uint64_t shift = unit_random(seed) % 64;
	return unit_random(seed) >> shift;
}

TEST(stacks_and_samples_read_back_also_when_the_writer_starts_its_tables_anew)
{
	struct made_up recording = start();
	struct digest written = { 0 };
	uint64_t seed = 1;
	struct raw_frame frames[40];
	for (unsigned i = 0; i < 40000; i++) {
		const size_t depth = unit_random(&seed) % ARRAY_SIZE(frames);
		const enum stack_end end = unit_random(&seed) % STACK_END_COUNT;
		uint64_t hash = end;
		for (size_t at = depth; at--;) {
			const uint64_t dice = unit_random(&seed);
			frames[at] =
				(struct raw_frame){ dice % 9 ? dice % 5 * 900 : any_number(&seed),
						    dice % 31 ? 0 : (uint32_t)(dice % 300),
						    dice % 11 > 0 };
			hash = hash_frame(hash, &frames[at]);
		}
		const struct record_sample sample = {
			any_number(&seed),
			any_number(&seed),
			i % 3,
			i % 300,
			(uint32_t)any_number(&seed),
			writer_intern_stack(recording.writer, end, frames, depth),
		};
		writer_put_sample(recording.writer, &sample);
		add_sample(&written, &sample, hash);
		if (i % 3000 == 0)
			assert_ok(writer_flush(recording.writer));
	}
	assert_reads_back(&recording, &written);
}

TEST(equal_stacks_share_an_id_and_a_frame_is_new_once)
{
	struct made_up recording = start();
	const struct raw_frame one[] = { { 1, 0, false }, { 7, 0, true }, { 9, 0, true } };
	const struct raw_frame two[] = { { 7, 0, false }, { 9, 0, true } };
	size_t fresh;
	const uint32_t first = writer_intern_stack(recording.writer, END_COMPLETE, one, 3);
	ck_assert_uint_ne(writer_intern_stack(recording.writer, END_COMPLETE, two, 2), first);
	ck_assert_uint_eq(writer_new_frames(recording.writer, &fresh)->offset, 7);
	ck_assert_uint_eq(fresh, 1);
	ck_assert_uint_eq(writer_intern_stack(recording.writer, END_COMPLETE, one, 3), first);
	ck_assert_uint_ne(writer_intern_stack(recording.writer, END_NO_RULE, one, 3), first);
	writer_new_frames(recording.writer, &fresh);
	ck_assert_uint_eq(fresh, 0);
	assert_reads_back(&recording, &(struct digest){ 0 });
}

/* With a secret of 0, every key that is made of a 0 is 0. */
TEST(stacks_whose_keys_all_collide_keep_their_ids_and_their_bytes)
{
	struct buffer files[2];
	for (uint64_t round = 0; round < 2; round++) {
		hashmap_secret = round * 0x1234567887654321;
		struct made_up recording = start();
		uint32_t ids[64];
		for (uint32_t i = 0; i < 2 * 64; i++) {
			struct raw_frame frames[3];
			for (uint32_t depth = 0; depth < 3; depth++)
				frames[depth] = (struct raw_frame){ i >> 2 * depth & 3, 0, false };
			const uint32_t id =
				writer_intern_stack(recording.writer, END_COMPLETE, frames, 3);
			if (i >= 64)
				ck_assert_uint_eq(id, ids[i - 64]);
			else
				ids[i] = id;
			const struct stack_prefix prefix =
				writer_find_prefix(recording.writer, END_COMPLETE, frames, 3,
						   &(struct prefetch_list){ 0 });
			ck_assert_int_eq(prefix.path_hash == 0, round == 0);
		}
		ck_assert_uint_eq(recording.writer->stacks.nodes.len, STACK_ROOT_IDS + 4 + 16 + 64);
		made_up_finish(&recording);
		files[round] = recording.bytes;
	}
	ck_assert_uint_eq(files[0].len, files[1].len);
	ck_assert_mem_eq(files[0].data, files[1].data, files[0].len);
	buffer_deinit(&files[0]);
	buffer_deinit(&files[1]);
}

/* The table starts anew twice, so that some prefixes are stale by their turn. */
TEST(stacks_that_start_from_a_prefix_get_the_same_ids_and_bytes)
{
	enum {
		AHEAD = 64,
		DEPTH = 24
	};
	struct made_up plain = start(), hinted = start();
	size_t extended = 0, stale = 0;
	for (uint64_t seed = 1; plain.writer->stacks.node_base < 3 * HORIZON_STACKS / 2;) {
		struct raw_frame frames[AHEAD][DEPTH];
		struct stack_prefix prefixes[AHEAD];
		for (size_t i = 0; i < AHEAD; i++) {
			for (size_t depth = 0; depth < DEPTH; depth++)
				frames[i][depth] =
					(struct raw_frame){ unit_random(&seed) % 3, 0, depth > 0 };
			prefixes[i] = writer_find_prefix(hinted.writer, END_COMPLETE, frames[i],
							 DEPTH, &(struct prefetch_list){ 0 });
		}
		for (size_t i = 0; i < AHEAD; i++) {
			const bool is_known = writer_knows_prefix(hinted.writer, &prefixes[i]);
			extended += is_known;
			stale += !is_known && prefixes[i].count;
			const uint32_t id =
				is_known ? writer_extend_stack(hinted.writer, &prefixes[i],
							       frames[i], DEPTH - prefixes[i].count)
					 : writer_intern_stack(hinted.writer, END_COMPLETE,
							       frames[i], DEPTH);
			if (id != writer_intern_stack(plain.writer, END_COMPLETE, frames[i], DEPTH))
				ck_abort_msg("stack %zu has another ID", extended);
		}
	}
	ck_assert(extended && stale);
	made_up_finish(&plain);
	made_up_finish(&hinted);
	ck_assert_uint_eq(plain.bytes.len, hinted.bytes.len);
	ck_assert(memcmp(plain.bytes.data, hinted.bytes.data, plain.bytes.len) == 0);
	buffer_deinit(&plain.bytes);
	buffer_deinit(&hinted.bytes);
}

TEST(raw_stacks_of_any_size_and_alignment_read_back_from_more_threads_than_slots)
{
	struct made_up recording = start();
	struct digest written = { 0 };
	uint64_t seed = 2;
	AUTO_FREE uint8_t *memory = xcalloc(2, LIMIT_STACK_BYTES);
	for (unsigned i = 0; i < 3000; i++) {
		for (unsigned change = 0; change < 20; change++)
			memory[unit_random(&seed) % (2 * LIMIT_STACK_BYTES)] = (uint8_t)seed;
		const size_t at = unit_random(&seed) % LIMIT_STACK_BYTES & (i % 4 ? ~7U : ~0U);
		const struct record_raw_sample raw = {
			.sample = { .time_ns = i, .thread = i % 2 ? 0 : i / 2 % 300 },
			.maps = i % 7,
			.unknown_object = i % 2,
			.stack_addr = 0x7ffc00000000 + at,
			.user = { ARCH_X86_64, any_number(&seed), memory, memory + at,
				  any_number(&seed) % (LIMIT_STACK_BYTES + 1), i % 3 == 0,
				  memory + 9, any_number(&seed) % (LIMIT_FP_CHAIN + 1) },
		};
		writer_put_raw_sample(recording.writer, &raw);
		on_raw_sample(&written, &raw);
		if (i % 1000 == 999)
			assert_ok(writer_flush(recording.writer));
	}
	assert_reads_back(&recording, &written);
}

TEST(raw_words_of_every_shape_read_back_and_text_stays_in_one_piece)
{
	struct made_up recording = start();
	struct digest written = { 0 };
	uint64_t seed = 3, words[512];
	const uint64_t sp = 0x7ffc00fff000;
	const char secret[] = "a secret, to its end";
	for (unsigned i = 0; i < 200; i++) {
		for (size_t at = 0; at < ARRAY_SIZE(words); at++) {
			const uint64_t bases[] = { 0,
						   sp + 8 * at - 0x8000,
						   sp + 8 * at + 0x7fff,
						   (unit_random(&seed) % 300) << 24,
						   0xffff,
						   0xffffff };
			words[at] = bases[unit_random(&seed) % ARRAY_SIZE(bases)] +
				    (at % 2 ? any_number(&seed) : unit_random(&seed) % 3 - 1);
		}
		memset(words + 8, 0, 32);
		memcpy(words + 8, secret, i == 177 ? sizeof(secret) : 0);
		const uint8_t *bytes = (const uint8_t *)words;
		const struct record_raw_sample raw = {
			.stack_addr = sp,
			.user = { ARCH_X86_64, 0xff, bytes, bytes + 64, sizeof(words) - 64, false,
				  bytes, 4 },
		};
		writer_put_raw_sample(recording.writer, &raw);
		on_raw_sample(&written, &raw);
		if (i % 70 == 0)
			assert_ok(writer_flush(recording.writer));
	}
	const struct buffer *whole =
		&recording.writer->streams[CHUNK_RAW_SAMPLES].columns[RAW_COLUMN_WORDS];
	ck_assert_ptr_nonnull(memmem(whole->data, whole->len, secret, strlen(secret)));
	assert_reads_back(&recording, &written);
}

TEST(large_records_span_chunks_and_long_names_are_cut)
{
	struct made_up recording = start();
	struct digest written = { 0 };
	uint64_t seed = 3;
	AUTO_BUFFER struct buffer big = { 0 };
	memset(buffer_extend(&big, 9 * MIB), 'x', 9 * MIB);
	writer_put_cfi(recording.writer, 5, CFI_DEBUG_FRAME, 77, big.data, big.len);
	on_cfi(&written, 5, CFI_DEBUG_FRAME, 77, &big);
	static const char *const names[] = { "", "a_b", "a_b_c", "a_bc", "_" };
	for (unsigned i = 0; i < 5000; i++) {
		const struct symbol symbol = { any_number(&seed) << i % 3 * 4,
					       any_number(&seed) << 4,
					       i % 50 ? names[i % 5] : buffer_text(&big),
					       i % 7 == 0 };
		writer_put_symbol(recording.writer, i % 3, &symbol);
		on_symbol(&written, i % 3, &symbol);
		const struct source_line chain[] = { { names[i % 5], names[i % 3], i },
						     { "", "f", 0 } };
		const struct record_lines lines = { any_number(&seed), i, chain, 1 + i % 2 };
		writer_put_lines(recording.writer, 1, &lines);
		on_lines(&written, 1, &lines);
		if (i == 4000)
			assert_ok(writer_flush(recording.writer));
	}
	assert_reads_back(&recording, &written);
}

/* The offset of the first fault found, the file's size for a cut, or -1 if it seems intact. */
static int64_t first_fault(const uint8_t *bytes, size_t size)
{
	const struct byte_store store = byte_store_from_memory(bytes, size);
	AUTO_READER struct reader *reader = NULL;
	if (error_discard(reader_open(&store, &reader)))
		return 0;
	assert_ok(reader_read(reader, &(struct reader_visitor){ 0 }, NULL, NULL));
	const struct reader_summary *summary = reader_summary(reader);
	if (summary->damage_count)
		return (int64_t)summary->damages.data[0].offset;
	return summary->cut ? (int64_t)size : -1;
}

TEST(every_cut_is_found_and_every_changed_byte_is_located)
{
	AUTO_BUFFER struct buffer file = made_up_profile(4, 3, 10);
	ck_assert_int_eq(first_fault(file.data, file.len), -1);
	struct chunk_header header;
	for (size_t at = 0, part = 0; at < file.len; at++) {
		if (file.len - at >= CHUNK_HEADER_SIZE &&
		    layout_decode_chunk_header(file.data + at, &header))
			part = at;
		ck_assert_int_eq(first_fault(file.data, at), at < FILE_HEADER_SIZE ? 0 : at);
		file.data[at] ^= (uint8_t)(1 << at % 8);
		ck_assert_int_eq(first_fault(file.data, file.len), part);
		file.data[at] ^= (uint8_t)(1 << at % 8);
	}
	const size_t size = file.len;
	buffer_put_u8(&file, 0);
	ck_assert_int_eq(first_fault(file.data, file.len), size);
}

static void put_chunk(struct buffer *file, struct chunk_header header, const void *payload,
		      size_t size)
{
	if (!file->len)
		layout_encode_file_header(FORMAT_VERSION, buffer_extend(file, FILE_HEADER_SIZE));
	uint8_t stored[256];
	header.stored_size = (uint32_t)ZSTD_compress(stored, sizeof(stored), payload, size, 1);
	header.decoded_size = header.decoded_size ?: (uint32_t)size;
	header.payload_crc = layout_crc(stored, header.stored_size);
	layout_encode_chunk_header(&header, buffer_extend(file, CHUNK_HEADER_SIZE));
	buffer_put(file, stored, header.stored_size);
}

static struct error *open_with_chunks(struct chunk_header header, unsigned count)
{
	AUTO_BUFFER struct buffer file = { 0 };
	for (; header.sequence < count; header.sequence++)
		put_chunk(&file, header, "", 1);
	const struct byte_store store = byte_store_from_memory(file.data, file.len);
	AUTO_READER struct reader *reader = NULL;
	return reader_open(&store, &reader);
}

TEST(an_unknown_chunk_is_skipped_only_if_it_says_so)
{
	assert_ok(open_with_chunks((struct chunk_header){ 99, CHUNK_FLAG_OPTIONAL }, 1));
	assert_error(open_with_chunks((struct chunk_header){ 99 }, 1), "use a newer krep");
}

TEST(a_file_beyond_the_limits_is_refused_from_its_headers_alone)
{
	const struct chunk_header huge = { CHUNK_CODE, .decoded_size = LIMIT_CHUNK_SIZE + 1 };
	const struct chunk_header full = { CHUNK_CODE, .decoded_size = LIMIT_CHUNK_SIZE };
	assert_error(open_with_chunks(huge, 1), "bytes in a chunk");
	assert_ok(open_with_chunks(full, 7));
	assert_error(open_with_chunks(full, 9), "expands beyond");
	assert_error(open_with_chunks((struct chunk_header){ CHUNK_SAMPLES, .count = 1 << 30 }, 1),
		     "expands beyond");
	assert_error(open_with_chunks((struct chunk_header){ CHUNK_EVENTS, .count = 5000 }, 1),
		     "5000 events");
}

TEST(a_failed_write_is_reported_by_every_later_flush)
{
	const int fd = open("/dev/full", O_WRONLY);
	struct writer *writer = writer_create(fd, WRITER_FAST);
	assert_error(writer_flush(writer), strerror(ENOSPC));
	assert_error(writer_finish(writer), strerror(ENOSPC));
	ck_assert_uint_eq(writer_bytes_written(writer), 0);
	writer_destroy(writer);
	close(fd);
}

/* ASan's allocator keeps no such statistics. */
#ifndef __SANITIZE_ADDRESS__
TEST(the_writers_memory_stays_flat_under_process_churn)
{
	const int fd = open("/dev/null", O_WRONLY);
	struct writer *writer = writer_create(fd, WRITER_FAST);
	size_t peaks[2] = { 0 };
	for (uint32_t i = 0; i < 600000; i++) {
		const uint32_t object = writer_put_object(writer, &(struct object_info){ 0 });
		const uint32_t process = writer_put_process(writer, &(struct record_process){ i });
		const struct raw_frame frames[] = { { i, object, false }, { i, object, true } };
		writer_put_maps(writer, &(struct record_maps){ .process = process });
		const struct record_sample sample = {
			.thread = writer_put_thread(writer, &(struct record_thread){ 0, process }),
			.stack = writer_intern_stack(writer, END_COMPLETE, frames, 2),
		};
		writer_put_sample(writer, &sample);
		if (i % 5000)
			continue;
		assert_ok(writer_flush(writer));
		const struct mallinfo2 heap = mallinfo2();
		peaks[i >= 200000] = MAX(peaks[i >= 200000], heap.uordblks + heap.hblkhd);
	}
	ck_assert_uint_le(peaks[1], peaks[0] + peaks[0] / 20);
	ck_assert_uint_le(peaks[1], 32 * MIB);
	writer_destroy(writer);
	close(fd);
}
#endif
