#include "format/layout.h"
#include "libcommon/base/file.h"
#include "tests/unit/report/replay/replays.h"
#include "tests/unit/unit.h"

/* From the leaf up, each frame is the true one or unknown, and only a lost part may be missing. */
static bool stack_is_true(const struct profile *read, uint32_t stack, const struct profile *intact,
			  uint32_t true_stack)
{
	for (; !profile_stack_is_root(stack); stack = read->stacks.data[stack].parent) {
		if (profile_stack_is_root(true_stack))
			return false;
		const struct profile_frame *frame =
			&read->frames.data[read->stacks.data[stack].frame];
		const uint64_t true_addr =
			intact->frames.data[intact->stacks.data[true_stack].frame].addr;
		const bool has_name = read->functions.data[frame->function].raw_name;
		const bool is_placed =
			profile_frame_object(read, read->stacks.data[stack].frame)->kind >
			OBJECT_UNKNOWN_KERNEL;
		if ((is_placed && frame->addr != true_addr) ||
		    (has_name && strcmp(name_at(read, stack), name_at(intact, true_stack)) != 0))
			return false;
		true_stack = intact->stacks.data[true_stack].parent;
	}
	return stack == true_stack || stack == END_DAMAGED;
}

/* Returns how many samples survive. */
static size_t check_against(const struct profile *intact, const uint8_t *bytes, size_t size)
{
	struct replay *replay = replay_of(bytes, size);
	if (!replay)
		return 0;
	const struct profile *read = replay_profile(replay);
	bool is_true = !read->inputs.data[0].finished || read->inputs.data[0].damaged_chunks;
	for (size_t i = 0, j = 0; i < read->samples.len && is_true; i++) {
		while (j < intact->samples.len &&
		       (intact->samples.time_ns[j] != read->samples.time_ns[i] ||
			intact->samples.cpu[j] != read->samples.cpu[i]))
			j++;
		const uint32_t tid = read->threads.data[read->samples.thread[i]].tid;
		is_true = j < intact->samples.len &&
			  (tid == NO_ID ||
			   tid == intact->threads.data[intact->samples.thread[j]].tid) &&
			  stack_is_true(read, read->samples.stack[i], intact,
					intact->samples.stack[j]);
		if (!is_true)
			ck_abort_msg(
				"sample %zu is not true; %s", i,
				profile_text(read,
					     read->inputs.data[0]
						     .notes.data[read->inputs.data[0].notes.len - 1]
						     .cause));
	}
	ck_assert(is_true);
	const size_t count = read->samples.len;
	replay_destroy(replay);
	return count;
}

TEST(a_file_cut_at_any_byte_keeps_its_earlier_samples_and_invents_none)
{
	AUTO_BUFFER struct buffer file = made_up_profile(1, 4, 15);
	struct replay *intact = replay_of(file.data, file.len);
	size_t before = 0;
	for (size_t size = 0; size < file.len; size++) {
		const size_t count = check_against(replay_profile(intact), file.data, size);
		ck_assert_uint_ge(count, before);
		before = count;
	}
	ck_assert_uint_eq(before, 60);
	replay_destroy(intact);
}

TEST(a_recording_joined_to_one_that_is_cut_at_any_byte_is_read_whole)
{
	AUTO_BUFFER struct buffer first = made_up_profile(1, 2, 5);
	AUTO_BUFFER struct buffer second = made_up_profile(2, 2, 5);
	for (size_t size = FILE_HEADER_SIZE; size <= first.len; size++) {
		AUTO_BUFFER struct buffer joined = { 0 };
		buffer_put(&joined, first.data, size);
		buffer_put(&joined, second.data, second.len);
		struct replay *replay = replay_of(joined.data, joined.len);
		ck_assert_ptr_nonnull(replay);
		const struct profile *profile = replay_profile(replay);
		ck_assert_msg(profile->inputs.len == 2, "cut at %zu of %zu", size, first.len);
		const struct profile_input *inputs = profile->inputs.data;
		ck_assert(inputs[0].finished == (size == first.len));
		ck_assert(inputs[1].finished && !inputs[1].damaged_chunks);
		ck_assert_uint_eq(inputs[1].sample_count, 10);
		replay_destroy(replay);
	}
}

TEST(ten_thousand_corruptions_give_no_stack_that_the_intact_file_lacks)
{
	enum {
		ROUNDS = 10000
	};
	AUTO_BUFFER struct buffer file = made_up_profile(2, 4, 15);
	struct replay *intact = replay_of(file.data, file.len);
	uint64_t seed = 3, survivors = 0;
	for (unsigned round = 0; round < ROUNDS; round++) {
		AUTO_FREE uint8_t *copy = xmemdup(file.data, file.len);
		const size_t at = unit_random(&seed) % file.len;
		const size_t most = 1 + unit_random(&seed) % (round % 2 ? 300 : 4);
		const size_t span = MIN(most, file.len - at), dropped = round % 5 ? 0 : span;
		memmove(copy + at, copy + at + dropped, file.len - at - dropped);
		for (size_t i = 0; i < span - dropped; i++)
			copy[at + i] ^= (uint8_t)(1 + unit_random(&seed) % 255);
		survivors += check_against(replay_profile(intact), copy, file.len - dropped);
	}
	ck_assert_uint_gt(survivors, ROUNDS * 50);
	replay_destroy(intact);
}

static void put_range(struct buffer *out, const struct buffer *file, size_t from, size_t to)
{
	buffer_put(out, file->data + from, to - from);
}

/* Real stacks, which krep has to unwind. Each chunk in turn is damaged, removed, doubled or late.
 */
static void harm_each_chunk(const char *path)
{
	AUTO_BUFFER struct buffer file = { 0 }, copy = { 0 };
	assert_ok(file_read(path, 16 * MIB, &file));
	struct replay *intact = replay_of(file.data, file.len);
	AUTO_VEC u32_vec starts = { 0 };
	struct chunk_header header;
	for (size_t at = FILE_HEADER_SIZE; at < file.len;
	     at += CHUNK_HEADER_SIZE + header.stored_size) {
		ck_assert(layout_decode_chunk_header(file.data + at, &header));
		vec_push(&starts, at);
	}
	vec_push(&starts, file.len);
	size_t survivors = 0;
	for (size_t i = 0; i + 2 < starts.len; i++) {
		const size_t start = starts.data[i], end = starts.data[i + 1],
			     next_end = starts.data[i + 2];
		file.data[end - 1] ^= 1;
		survivors += check_against(replay_profile(intact), file.data, file.len);
		file.data[end - 1] ^= 1;
		copy.len = 0;
		put_range(&copy, &file, 0, i % 3 == 1 ? end : start);
		if (i % 3 == 2)
			put_range(&copy, &file, end, next_end);
		if (i % 3)
			put_range(&copy, &file, start, end);
		put_range(&copy, &file, i % 3 == 2 ? next_end : end, file.len);
		survivors += check_against(replay_profile(intact), copy.data, copy.len);
	}
	ck_assert_uint_gt(survivors, starts.len * replay_profile(intact)->samples.len);
	replay_destroy(intact);
}

TEST(no_lost_chunk_makes_the_unwinder_invent_or_skip_a_frame_on_x86_64)
{
	harm_each_chunk("testdata/v1/x86_64-raw.krec");
}

TEST(no_lost_chunk_makes_the_unwinder_invent_or_skip_a_frame_on_arm64)
{
	harm_each_chunk("testdata/v1/aarch64-raw.krec");
}
