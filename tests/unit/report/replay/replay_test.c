#include "format/layout.h"
#include "libcommon/linux/perf_record.h"
#include "report/replay/replay.h"
#include "report/replay/sample_order.h"
#include "tests/unit/format/made_up.h"
#include "tests/unit/report/replay/replays.h"
#include "tests/unit/unit.h"

static void assert_refused(const void *bytes, size_t size, const char *words)
{
	struct replay *replay = replay_create(&(struct replay_options){ 0 });
	assert_error(replay_add_memory(replay, "x.krec", bytes, size), words);
	replay_destroy(replay);
}

TEST(an_empty_foreign_or_newer_file_is_refused_in_plain_words)
{
	uint8_t header[FILE_HEADER_SIZE];
	layout_encode_file_header(FORMAT_VERSION + 1, header);
	assert_refused("", 0, "x.krec: the file is empty");
	assert_refused("#!/bin/sh\n", 10, "not a recording");
	assert_refused(header, sizeof(header), "use a newer krep");
	assert_refused("2ELIFREP", 8, "big-endian");
	assert_refused("PERFILE2h", 9, "header is cut");
}

TEST(jit_names_written_after_their_samples_apply_by_time)
{
	struct made_up recording = with_one_thread(OBJECT_JIT);
	put_sample(recording.writer, 30, END_COMPLETE, 0x100, 0x108);
	put_sample(recording.writer, 10, END_COMPLETE, 0x100, 0x108);
	assert_ok(writer_flush(recording.writer));
	writer_put_jit_symbol(recording.writer, 0,
			      &(struct jit_symbol){ 0x100, 16, 5, false, "old" });
	writer_put_jit_symbol(recording.writer, 0,
			      &(struct jit_symbol){ 0x100, 16, 20, false, "new" });
	made_up_finish(&recording);
	struct replay *replay = replay_of(recording.bytes.data, recording.bytes.len);
	const struct profile *profile = replay_profile(replay);
	const uint32_t *stacks = profile->samples.stack;
	ck_assert_str_eq(name_at(profile, stacks[0]), "old");
	ck_assert_str_eq(name_at(profile, profile->stacks.data[stacks[0]].parent), "old");
	ck_assert_str_eq(name_at(profile, stacks[1]), "new");
	replay_destroy(replay);
	buffer_deinit(&recording.bytes);
}

TEST(a_frame_pointer_chain_is_complete_only_if_it_starts_in_a_known_root)
{
	struct made_up recording = with_one_thread(OBJECT_BINARY);
	writer_put_symbol(recording.writer, 0, &(struct symbol){ 0x100, 16, "main" });
	put_sample(recording.writer, 1, END_FRAME_POINTER, 0x200, 0x110);
	put_sample(recording.writer, 2, END_FRAME_POINTER, 0x200, 0x111);
	put_sample(recording.writer, 3, END_STACK_COPY, 0x200, 0x110);
	made_up_finish(&recording);
	struct replay *replay = replay_of(recording.bytes.data, recording.bytes.len);
	const struct profile *profile = replay_profile(replay);
	const enum stack_end expected[] = { END_COMPLETE, END_FRAME_POINTER, END_STACK_COPY };
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
		ck_assert_int_eq(profile->stacks.data[profile->samples.stack[i]].end, expected[i]);
	ck_assert_str_eq(name_at(profile, profile->samples.stack[0]), "app+0x200");
	replay_destroy(replay);
	buffer_deinit(&recording.bytes);
}

static void put_perf_record(struct buffer *file, uint32_t type, const void *body, size_t size)
{
	const struct perf_event_header header = { type, PERF_RECORD_MISC_KERNEL,
						  (uint16_t)(sizeof(header) + size) };
	buffer_put(file, &header, sizeof(header));
	buffer_put(file, body, size);
}

TEST(a_deferred_user_chain_joins_each_perf_sample_with_its_cookie_and_no_other)
{
	enum {
		HEADER_ATTR = 64
	};
	const uint64_t ip = 0xffffffff81000100, task = 0x700000007, user_deferred = (uint64_t)-640;
	const struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.sample_period = 1,
		.sample_type =
			PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN,
		.sample_id_all = 1,
	};
	AUTO_BUFFER struct buffer file = { 0 };
	buffer_put(&file, "PERFILE2\x10\0\0\0\0\0\0\0", 16);
	put_perf_record(&file, HEADER_ATTR, &attr, sizeof(attr));
	const uint64_t cookies[] = { 5, 6, 5 };
	for (size_t i = 0; i < ARRAY_SIZE(cookies); i++) {
		const uint64_t sample[] = {
			ip, task,	   i + 1,     4, (uint64_t)PERF_CONTEXT_KERNEL,
			ip, user_deferred, cookies[i]
		};
		put_perf_record(&file, PERF_RECORD_SAMPLE, sample, sizeof(sample));
	}
	const uint64_t chain[] = { 5, 1, 0x401000, task, 9 };
	put_perf_record(&file, PERF_RECORD_DEFERRED_CHAIN, chain, sizeof(chain));

	struct replay *replay = replay_of(file.data, file.len);
	ck_assert_ptr_nonnull(replay);
	const struct profile *profile = replay_profile(replay);
	ck_assert_uint_eq(profile->samples.len, ARRAY_SIZE(cookies));
	for (size_t i = 0; i < ARRAY_SIZE(cookies); i++) {
		const struct profile_stack *leaf = &profile->stacks.data[profile->samples.stack[i]];
		ck_assert_uint_eq(profile->frames.data[leaf->frame].addr, ip);
		if (cookies[i] == chain[0])
			ck_assert_uint_eq(
				profile->frames.data[profile->stacks.data[leaf->parent].frame].addr,
				chain[2]);
		else
			ck_assert_uint_eq(leaf->parent, END_NO_STACK);
	}
	replay_destroy(replay);
}

TEST(samples_sort_stably_whether_slightly_or_wholly_out_of_order)
{
	for (uint64_t seed = 4, disorder = 10; disorder < 1000000; disorder *= 1000) {
		struct profile *profile = profile_create();
		struct profile_samples *samples = &profile->samples;
		profile_reserve_samples(profile, 5000);
		uint64_t times[5000];
		for (uint32_t i = 0; i < ARRAY_SIZE(times); i++) {
			samples->time_ns[i] = times[i] = i + unit_random(&seed) % disorder;
			samples->stack[samples->len++] = i;
		}
		sample_order_sort(samples, 0);
		for (size_t i = 1; i < samples->len; i++)
			ck_assert(samples->time_ns[i] == times[samples->stack[i]] &&
				  (COMPARE(samples->time_ns[i], samples->time_ns[i - 1])
					   ?: COMPARE(samples->stack[i], samples->stack[i - 1])) >
					  0);
		profile_destroy(profile);
	}
}
