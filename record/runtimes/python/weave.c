#include "record/runtimes/python/weave.h"

struct progress {
	const struct weave *weave;
	raw_frame_vec *out;
	size_t native; /* how many have been dealt with */
	size_t run;
};

static enum python_role role_at(const struct weave *weave, size_t index)
{
	return python_build_role(weave->build, &weave->native[index]);
}

/* native_count if there is none. */
static size_t find_role(const struct weave *weave, size_t from, enum python_role least)
{
	while (from < weave->native_count && role_at(weave, from) < least)
		from++;
	return from;
}

static void put_native(struct progress *progress, size_t end)
{
	for (; progress->native < end; progress->native++)
		vec_push(progress->out, progress->weave->native[progress->native]);
}

static void put_runs(struct progress *progress, size_t end)
{
	const struct weave *weave = progress->weave;
	for (size_t i = progress->run ? weave->runs[progress->run - 1].end : 0;
	     i < weave->runs[end - 1].end; i++)
		vec_push(progress->out, weave->python[i]);
	progress->run = end;
}

/* The runs up to `end` take the place of the native frame at `index`, and of its handler. */
static void replace(struct progress *progress, size_t index, size_t end)
{
	const struct weave *weave = progress->weave;
	const bool has_handler =
		index > progress->native && role_at(weave, index - 1) == PYTHON_HANDLER;
	put_native(progress, index - has_handler);
	const size_t first = progress->out->len;
	put_runs(progress, end);
	if (progress->out->len > first && !weave->native[index - has_handler].is_return) {
		progress->out->data[first].offset -= progress->out->data[first].is_return;
		progress->out->data[first].is_return = false;
	}
	progress->native = index + 1;
}

static size_t find_evaluator(const struct progress *progress, uint64_t marker)
{
	const struct weave *weave = progress->weave;
	const uint64_t *sps = weave->stack_pointers;
	for (size_t i = progress->native; i < weave->native_count; i++) {
		const enum python_role role = role_at(weave, i);
		const bool has_range =
			marker && sps && sps[i] && i + 1 < weave->native_count && sps[i + 1];
		if (has_range ? role != PYTHON_FOREIGN && sps[i] <= marker && marker < sps[i + 1]
			      : role == PYTHON_EVALUATOR_FRAME)
			return i;
	}
	return weave->native_count;
}

/*
 * Without markers. An evaluator that is starting or ending has no frame, and is the innermost.
 * False if the stack lacks evaluators that it should have: a chain of frame pointers skips them.
 */
static bool align_by_count(struct progress *progress)
{
	const struct weave *weave = progress->weave;
	size_t count = 0;
	for (size_t i = 0; i < weave->native_count; i++)
		count += role_at(weave, i) == PYTHON_EVALUATOR_FRAME;
	const bool is_all =
		weave->native_end == END_COMPLETE || weave->native_end == END_FRAME_POINTER;
	if (is_all && weave->python_end == PYTHON_END_ROOT && count == weave->run_count + 1)
		put_native(progress, find_role(weave, 0, PYTHON_EVALUATOR_FRAME) + 1);
	return !is_all || count >= weave->run_count;
}

/* All Python frames together, where the interpreter's innermost is; its outer ones are dropped. */
static void put_unaligned(struct progress *progress)
{
	const struct weave *weave = progress->weave;
	const size_t evaluator = find_role(weave, progress->native, PYTHON_EVALUATOR_FRAME);
	const size_t helper = find_role(weave, 0, PYTHON_HELPER);
	if (evaluator < weave->native_count) {
		replace(progress, evaluator, weave->run_count);
	} else if (progress->run) {
		put_runs(progress, weave->run_count);
	} else {
		put_native(progress, helper < weave->native_count ? helper + 1 : 1);
		vec_push(progress->out, weave->gap);
		put_runs(progress, weave->run_count);
	}
	if (weave->native_end != END_COMPLETE)
		progress->native = weave->native_count;
	for (size_t i = progress->native; i < weave->native_count; i++)
		if (role_at(weave, i) == PYTHON_EVALUATOR_FRAME)
			progress->native = i + 1;
}

enum stack_end weave_frames(const struct weave *weave, raw_frame_vec *out)
{
	struct progress progress = { .weave = weave, .out = out };
	out->len = 0;
	const bool can_align =
		(weave->stack_pointers && weave->runs[0].marker) || align_by_count(&progress);
	while (can_align && progress.run < weave->run_count) {
		const size_t index = find_evaluator(&progress, weave->runs[progress.run].marker);
		if (index == weave->native_count)
			break;
		replace(&progress, index, progress.run + 1);
	}
	if (progress.run < weave->run_count &&
	    (weave->native_end == END_COMPLETE || weave->native_end == END_FRAME_POINTER)) {
		put_unaligned(&progress);
	} else if (progress.run < weave->run_count) {
		/* Python's frames go on where the native ones could not be followed. */
		put_native(&progress, weave->native_count);
		vec_push(out, weave->gap);
		put_runs(&progress, weave->run_count);
	}
	if (weave->python_end == PYTHON_END_DEPTH)
		return END_DEPTH_LIMIT;
	put_native(&progress, weave->native_count);
	return weave->native_end;
}
