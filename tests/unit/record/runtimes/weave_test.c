#include "libcommon/base/buffer.h"
#include "record/runtimes/python/weave.h"
#include "tests/unit/unit.h"

enum {
	PYTHON_BINARY = 5,
	OTHER = 6
};

/*
 * A frame is a letter: E an evaluator, T its handler, h a helper in Python's binary, and other
 * small letters native code elsewhere. A run is a digit, whose marker lies in that native frame, or
 * '-' for none. The runs' frames are called P, Q, R and so on.
 */
static const struct row {
	const char *native;
	enum stack_end end;
	const char *runs;
	const char *expected;
} rows[] = {
	{ "cEhEm", END_COMPLETE, "13", "cPhQm" },
	/* An evaluator that has only just started stays native. */
	{ "EhEm", END_COMPLETE, "2", "EhPm" },
	{ "EhEm", END_COMPLETE, "-", "EhPm" },
	{ "cTEm", END_COMPLETE, "2", "cPm" },
	/* The evaluator is inlined, or its part has no name. */
	{ "chm", END_COMPLETE, "1", "cPm" },
	{ "cEh", END_STACK_COPY, "199", "cPh?QR" },
	{ "cEh", END_STACK_COPY, "---", "cPh?QR" },
	/* Frame pointers have skipped an evaluator, so nothing tells which run is whose. */
	{ "cEhEm", END_FRAME_POINTER, "---", "cPQR" },
	{ "cm", END_FRAME_POINTER, "--", "c?PQ" },
	{ "cEhEm", END_COMPLETE, "---", "cPQRm" },
};

TEST(runs_take_the_places_of_their_evaluators)
{
	struct python_build build = { .serial = PYTHON_BINARY };
	vec_push(&build.ranges, (struct python_range){ 'E', 'E' + 1, false });
	vec_push(&build.ranges, (struct python_range){ 'T', 'T' + 1, true });
	for (const struct row *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
		struct raw_frame native[8], python[8];
		uint64_t stack_pointers[8];
		struct python_run runs[8];
		for (size_t i = 0; row->native[i]; i++) {
			native[i] =
				(struct raw_frame){ (uint8_t)row->native[i],
						    strchr("ETh", row->native[i]) ? PYTHON_BINARY
										  : OTHER };
			stack_pointers[i] = 1000 + 100 * i;
		}
		for (uint32_t i = 0; row->runs[i]; i++) {
			python[i] = (struct raw_frame){ 'P' + i };
			runs[i] = (struct python_run){
				i + 1, row->runs[i] == '-'
					       ? 0
					       : 1050 + 100 * (uint64_t)(row->runs[i] - '0')
			};
		}
		AUTO_VEC raw_frame_vec out = { 0 };
		const enum stack_end end = weave_frames(
			&(struct weave){ &build, native, stack_pointers, strlen(row->native),
					 row->end, python, runs, strlen(row->runs), PYTHON_END_ROOT,
					 .gap = { '?' } },
			&out);
		AUTO_BUFFER struct buffer text = { 0 };
		vec_for_each(frame, &out)
			buffer_put_u8(&text, (uint8_t)frame->offset);
		ck_assert_str_eq(buffer_text(&text), row->expected);
		ck_assert_int_eq(end, row->end);
	}
	python_build_deinit(&build);
}
