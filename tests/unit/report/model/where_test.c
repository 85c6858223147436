#include "report/model/selection.h"
#include "report/model/where.h"
#include "tests/unit/report/replay/fielded.h"
#include "tests/unit/unit.h"

static const struct profile *make_profile(void)
{
	static const struct field fields[] = { { "n", FIELD_SIGNED },
					       { "w", FIELD_WORD },
					       { "u", FIELD_UNSIGNED },
					       { "pid", FIELD_SYSCALL } };
	const int64_t on_x86 = (int64_t)ARCH_X86_64 << 32, on_arm = (int64_t)ARCH_ARM64 << 32;
	struct made_up recording = fielded_start();
	writer_put_event(recording.writer,
			 &(struct record_event){ "sys:one", .fields = fields, 4 });
	writer_put_event(recording.writer, &(struct record_event){ "plain" });
	const struct fielded_sample samples[] = {
		{ 1, 0, 0, { -5, -2, -1, on_x86 + 1 } },
		{ 2, 0, 1, { 0, 0xffff888000000000, 8, on_arm + 64 } },
		{ 3, 0, 2, { 4096, 7, 2000000, on_arm + 63 }, 0x20 },
		{ 4, 0, 0, { FIELDED_ABSENT, 0xfffffff9, 0, on_x86 + 9999 } },
		{ 5, 1, 1 },
	};
	for (size_t i = 0; i < ARRAY_SIZE(samples); i++)
		fielded_put(&recording, samples[i]);
	return replay_profile(fielded_load(&recording));
}

TEST(an_expression_keeps_the_samples_for_which_it_holds)
{
	/* With the samples, counted from 1, that each keeps. */
	static const char *const cases[][2] = {
		{ "n < 0", "1" },
		{ "n >= -5", "123" },
		{ "n > -5", "23" },
		{ "n <= 0", "12" },
		{ "n != 0", "13" },
		{ "!(n == 0)", "1345" },
		{ "n = 4K", "3" },
		{ "n == 010000", "3" },
		{ "n & 0x1000", "13" },
		{ "n == null", "45" },
		{ "n != null", "123" },
		{ "u > 8", "13" },
		{ "u > -1", "1234" },
		{ "u == 2ms", "3" },
		{ "u >= 1.5us && u < 1s", "3" },
		{ "w == -2", "1" },
		{ "w < 0", "12" },
		{ "(int)w < 0", "14" },
		{ "((int) w == -7)", "4" },
		{ "w >= 0xffff800000000000", "12" },
		{ "w ~ \"0xffff*\"", "2" },
		{ "pid == write", "12" },
		{ "pid == 64", "2" },
		{ "pid ~ 'r?a[cd]'", "3" },
		{ "pid == 10", "5" },
		{ "syscall !~ \"w*\"", "34" },
		{ "one.n == 0", "2" },
		{ "sys:one.n==0", "2" },
		{ "comm == b", "25" },
		{ "common_pid == 12 || event == plain", "35" },
		{ "sym == \u201cb\u201d", "3" },
		{ "n == 0 || n < 0 && u == 0", "2" },
		{ "(n == 0 || n < 0) && u > 8", "1" },
		{ "!!(n==0)\r\n", "2" },
	};
	const struct profile *profile = make_profile();
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const char *text = cases[i][0];
		const struct filter filter = { .all_events = true, .wheres = { &text, 1 } };
		assert_ok(filter_check_fields(&filter, profile, NO_ID));
		AUTO_SELECTION struct selection *selection = selection_create(profile, &filter);
		char kept[8] = "";
		selection_for_each(sample, selection)
			kept[strlen(kept)] = (char)('1' + sample);
		ck_assert_msg(!strcmp(kept, cases[i][1]), "%s keeps %s", text, kept);
	}
}

TEST(a_mistake_is_named_with_its_place)
{
	static const char *const cases[][2] = {
		{ "", "a field's name at the end" },
		{ "n", "one of == !=" },
		{ "n && u", "one of == != " },
		{ "n > abc", "a whole number such as 4096, 0x1000, 4K or 250us at 'abc'" },
		{ "n > 1.5", "a whole number" },
		{ "(n > 1", "closing parenthesis" },
		{ "n > 1)", "&& or || at ')'" },
		{ "comm == \"a", "closing quote" },
		{ "nn > 1", "did you mean n? The fields are: n, w, u, pid" },
		{ "comm > 1", "comm is not a number" },
		{ "tid == me", "tid is a number" },
		{ "duration > 1", "record an entry event and its exit" },
	};
	const struct profile *profile = make_profile();
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const char *text = cases[i][0];
		assert_error(filter_check_fields(&(struct filter){ .wheres = { &text, 1 } },
						 profile, NO_ID),
			     cases[i][1]);
	}
}

TEST(nesting_and_length_are_limited)
{
	AUTO_BUFFER struct buffer deep = { 0 }, wide = { 0 };
	for (int i = 0; i < 100000; i++) {
		buffer_put_text(&deep, "!(");
		buffer_put_text(&wide, "n == 1 || ");
	}
	AUTO_WHERE struct where first = { 0 }, second = { 0 };
	assert_error(where_parse(buffer_text(&deep), &first), "no deeper nesting");
	assert_error(where_parse(buffer_text(&wide), &second), "no more comparisons");
}
