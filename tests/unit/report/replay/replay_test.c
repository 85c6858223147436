#include "format/layout.h"
#include "report/replay/perf_header.h"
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
			      &(struct jit_symbol){ 0x100, 16, 5, false, .name = "old" });
	writer_put_jit_symbol(recording.writer, 0,
			      &(struct jit_symbol){ 0x100, 16, 20, false, .name = "new" });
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

TEST(an_exec_continues_a_process_and_a_reused_pid_does_not)
{
	static const struct {
		uint64_t start_ns;
		uint64_t exit_ns;
		uint32_t joined;
	} programs[] = {
		{ 10, 20, 1 },
		{ 20, 30, 1 }, /* as format 1 has it */
		{ 40, 50, 2 },
		{ 40, 0, 2 },
	};
	struct made_up recording = with_one_thread(OBJECT_BINARY);
	for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
		const uint32_t process = writer_put_process(
			recording.writer, &(struct record_process){ 7, 1, programs[i].start_ns });
		writer_put_thread(recording.writer,
				  &(struct record_thread){ .process = process, .tid = 7 });
		if (programs[i].exit_ns)
			writer_put_exit(recording.writer, process, programs[i].exit_ns);
	}
	made_up_finish(&recording);
	struct replay *replay = replay_of(recording.bytes.data, recording.bytes.len);
	const struct profile *profile = replay_profile(replay);
	ck_assert_uint_eq(profile->processes.len, 3);
	for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
		ck_assert_uint_eq(profile->threads.data[i + 1].process, programs[i].joined);
	ck_assert(profile->processes.data[1].exit_ns == 30 && !profile->processes.data[2].exit_ns);
	replay_destroy(replay);
	buffer_deinit(&recording.bytes);
}

static void put_record_in(struct buffer *file, uint16_t mode, uint32_t type, const void *body,
			  size_t size)
{
	const struct perf_event_header header = { type, mode, (uint16_t)(sizeof(header) + size) };
	buffer_put(file, &header, sizeof(header));
	buffer_put(file, body, size);
}

static void put_perf_record(struct buffer *file, uint32_t type, const void *body, size_t size)
{
	put_record_in(file, PERF_RECORD_MISC_KERNEL, type, body, size);
}

/* Starts a perf.data in the pipe's layout, with one event that has callchains. */
static struct buffer start_perf_data(uint64_t more_fields)
{
	const struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_CALLCHAIN | more_fields,
		.sample_id_all = 1,
	};
	struct buffer file = { 0 };
	buffer_put(&file, "PERFILE2\x10\0\0\0\0\0\0\0", 16);
	put_perf_record(&file, PERF_TOOL_ATTR, &attr, sizeof(attr));
	return file;
}

TEST(only_a_chain_of_just_the_kernels_limit_was_cut_by_it)
{
	for (uint64_t length = 126; length <= 128; length++) {
		AUTO_BUFFER struct buffer file = start_perf_data(0);
		uint64_t sample[5 + 128] = { 0x1100, 0x700000007, 1, 1 + length,
					     (uint64_t)PERF_CONTEXT_USER };
		for (uint64_t i = 0; i < length; i++)
			sample[5 + i] = 0x1100;
		const uint64_t mapping[] = {
			0x700000007, 0x1000, 0x1000, 0, 0x6e6f6e612f2f /* "//anon" */,
			0x700000007, 0
		};
		put_record_in(&file, PERF_RECORD_MISC_USER, PERF_RECORD_MMAP, mapping,
			      sizeof(mapping));
		put_record_in(&file, PERF_RECORD_MISC_USER, PERF_RECORD_SAMPLE, sample,
			      8 * (5 + length));
		struct replay *replay = replay_of(file.data, file.len);
		const struct profile *profile = replay_profile(replay);
		ck_assert_int_eq(profile->stacks.data[profile->samples.stack[0]].end,
				 length == 127 ? END_DEPTH_LIMIT : END_FRAME_POINTER);
		replay_destroy(replay);
	}
}

TEST(without_a_copy_of_the_stack_an_exec_is_over_once_the_user_ip_is_in_the_new_program)
{
	const uint64_t task = 0x700000007, ip = 0xffffffff81000100;
	AUTO_BUFFER struct buffer file = start_perf_data(0);
	const uint64_t exec[] = { task, 'a', task, 0 };
	const uint64_t mapping[] = {
		task, 0x1000, 0x1000, 0, 0x6e6f6e612f2f /* "//anon" */, task, 0
	};
	put_record_in(&file, PERF_RECORD_MISC_COMM_EXEC, PERF_RECORD_COMM, exec, sizeof(exec));
	put_record_in(&file, PERF_RECORD_MISC_USER, PERF_RECORD_MMAP, mapping, sizeof(mapping));
	const struct {
		uint64_t user_ip;
		uint32_t depth;
	} rows[] = { { 0x5000, 1 }, { 0x1100, 2 }, { 0x5000, 2 } };
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		const uint64_t sample[] = { ip,
					    task,
					    1 + i,
					    4,
					    PERF_CONTEXT_KERNEL,
					    ip,
					    PERF_CONTEXT_USER,
					    rows[i].user_ip };
		put_perf_record(&file, PERF_RECORD_SAMPLE, sample, sizeof(sample));
	}
	struct replay *replay = replay_of(file.data, file.len);
	const struct profile *profile = replay_profile(replay);
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		ck_assert_uint_eq(profile->stacks.data[profile->samples.stack[i]].depth,
				  rows[i].depth);
	replay_destroy(replay);
}

TEST(an_empty_chain_does_not_blame_a_copy_of_the_stack_that_was_never_asked_for)
{
	AUTO_BUFFER struct buffer file = start_perf_data(0);
	const uint64_t sample[] = { 0x1000, 0x700000007, 1, 0 };
	put_record_in(&file, PERF_RECORD_MISC_USER, PERF_RECORD_SAMPLE, sample, sizeof(sample));
	struct replay *replay = replay_of(file.data, file.len);
	const struct profile *profile = replay_profile(replay);
	ck_assert_int_eq(profile->stacks.data[profile->samples.stack[0]].end, END_NO_USER);
	replay_destroy(replay);
}

TEST(the_leaf_is_the_exact_ip_even_if_the_chain_starts_in_the_other_mode)
{
	const uint64_t exact = 0xffffffff81000100, late = exact + 0x40, task = 0x700000007;
	const uint64_t kernel = (uint64_t)PERF_CONTEXT_KERNEL, user = (uint64_t)PERF_CONTEXT_USER;
	const struct {
		uint64_t ip;
		uint64_t chain[5]; /* its length first */
		uint64_t stack[3];
	} rows[] = {
		{ 0x1000, { 2, user, 0x1040 }, { 0x1000 } },
		{ 0x1000, { 4, kernel, late, user, 0x1040 }, { 0x1000 } },
		{ exact, { 4, kernel, late, user, 0x1040 }, { exact, 0x1040 } },
		{ exact, { 2, user, 0x1040 }, { exact, 0x1040 } },
	};
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		AUTO_BUFFER struct buffer file = start_perf_data(0);
		uint64_t sample[8] = { rows[i].ip, task, 1 };
		memcpy(sample + 3, rows[i].chain, sizeof(rows[i].chain));
		put_record_in(&file,
			      rows[i].ip == exact ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
			      PERF_RECORD_SAMPLE, sample, 8 * (4 + rows[i].chain[0]));
		struct replay *replay = replay_of(file.data, file.len);
		const struct profile *profile = replay_profile(replay);
		uint32_t stack = profile->samples.stack[0];
		for (const uint64_t *addr = rows[i].stack; *addr; addr++) {
			ck_assert(!profile_stack_is_root(stack));
			ck_assert_uint_eq(
				profile->frames.data[profile->stacks.data[stack].frame].addr,
				*addr);
			stack = profile->stacks.data[stack].parent;
		}
		ck_assert(profile_stack_is_root(stack));
		replay_destroy(replay);
	}
}

TEST(a_hardware_trace_gets_a_note_and_a_branch_stack_does_not)
{
	AUTO_BUFFER struct buffer file = start_perf_data(PERF_SAMPLE_BRANCH_STACK);
	const uint64_t sample[] = { 0x1000, 0x700000007, 1, 0, 1, 0x1000, 0x2000, 0 };
	const uint64_t trace[5] = { 8 };
	put_record_in(&file, PERF_RECORD_MISC_USER, PERF_RECORD_SAMPLE, sample, sizeof(sample));
	put_perf_record(&file, PERF_TOOL_AUXTRACE, trace, sizeof(trace));
	buffer_put(&file, "a packet", 8);
	struct replay *replay = replay_of(file.data, file.len);
	const struct profile *profile = replay_profile(replay);
	ck_assert_uint_eq(profile->inputs.data[0].notes.len, 1);
	ck_assert_str_eq(profile_text(profile, profile->inputs.data[0].notes.data[0].cause),
			 "in the perf.data but not shown: a hardware trace");
	replay_destroy(replay);
}

TEST(a_deferred_user_chain_joins_each_perf_sample_with_its_cookie_and_no_other)
{
	const uint64_t ip = 0xffffffff81000100, task = 0x700000007, user_deferred = (uint64_t)-640;
	AUTO_BUFFER struct buffer file = start_perf_data(0);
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
