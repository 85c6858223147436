/* One recording being written: observations in, chunks out. For the main thread. */
#pragma once

#include "libcommon/base/cpu_gaps.h"
#include "record/host/machine.h"
#include "record/output/embed.h"
#include "record/output/sink.h"
#include "record/output/sink_context.h"

struct sink_totals {
	uint64_t file_size;
	uint64_t samples;
	uint64_t raw_samples;
	uint64_t ends[STACK_END_COUNT]; /* of the others */
	uint64_t counters[COUNTER_COUNT];
	uint64_t user_code_size;
	struct cpu_gaps gaps;
};

struct file_sink;

/* The bytes go to a function, which returns 0 or an errno. */
struct file_sink *file_sink_create(const struct sink_context *context,
				   int (*write)(void *target, const void *bytes, size_t size),
				   void *target);
void file_sink_destroy(struct file_sink *sink);

/* When sampling began, or the part of it that this recording holds. */
void file_sink_set_start(struct file_sink *sink, uint64_t time_ns);
/* The verdict so far, which replaces the last. */
void file_sink_set_gaps(struct file_sink *sink, const struct cpu_gaps *gaps);
/* The way in. It flushes by itself when much has gathered, and takes nothing once it has stopped.
 */
struct sink *file_sink_input(struct file_sink *sink);
/* It stops when --max-size leaves no room for another sample, and when a write fails. */
bool file_sink_is_full(const struct file_sink *sink);
bool file_sink_has_failed(const struct file_sink *sink);
void file_sink_flush(struct file_sink *sink);
/* The failure, if there was one, now the caller's. */
MUST_USE struct error *file_sink_take_error(struct file_sink *sink);
MUST_USE struct error *file_sink_finish(struct file_sink *sink, uint64_t end_ns);
struct sink_totals file_sink_totals(const struct file_sink *sink);
/*
 * As writer_find_prefix(), for an observation's `prefix`. It holds until an object is forgotten.
 */
struct stack_prefix file_sink_find_prefix(const struct file_sink *sink, enum stack_end end,
					  const struct raw_frame *frames, size_t count,
					  struct prefetch_list *list);
