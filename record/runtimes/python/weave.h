/*
 * Puts runs of Python frames among the native ones. Each takes the place of the evaluator's frame
 * that executes it: the one that holds its marker, or else the one that comes in its turn.
 */
#pragma once

#include "record/runtimes/python/build.h"

struct python_run {
	uint32_t end;	 /* of its frames, among all Python frames */
	uint64_t marker; /* or 0 */
};

typedef VEC(struct raw_frame) raw_frame_vec;

/* Everything is innermost first. There is at least one native frame, and one run. */
struct weave {
	const struct python_build *build;
	const struct raw_frame *native;
	const uint64_t *stack_pointers; /* or NULL */
	size_t native_count;
	enum stack_end native_end;
	const struct raw_frame *python;
	const struct python_run *runs;
	size_t run_count;
	enum python_end python_end;
	struct raw_frame gap; /* stands for native frames that are not known */
};

/* Replaces `out`, and returns how the stack then ends. */
enum stack_end weave_frames(const struct weave *weave, raw_frame_vec *out);
