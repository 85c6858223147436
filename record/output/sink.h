/* One recording being written: observations in, chunks out. For the main thread. */
#pragma once

#include "libcommon/base/cpu_gaps.h"
#include "record/fact_list.h"
#include "record/machine.h"
#include "record/observation.h"
#include "record/output/embed.h"

/* What every recording of a run starts from. Borrowed until the last sink is destroyed. */
struct sink_context {
	const struct objects *objects;
	const struct kernel *kernel;
	const struct settings *settings;
	struct notes *notes;
	fact_list facts;
	VEC(struct record_event) events;
};

struct sink_totals {
	uint64_t file_size;
	uint64_t samples;
	uint64_t raw_samples;
	uint64_t ends[STACK_END_COUNT]; /* of the others */
	uint64_t counters[COUNTER_COUNT];
	uint64_t user_code_size;
	struct cpu_gaps gaps;
};

struct sink;

/* The descriptor stays the caller's. */
struct sink *sink_create(const struct sink_context *context, int fd);
void sink_destroy(struct sink *sink);

/* When sampling began, or the part of it that this recording holds. */
void sink_set_start(struct sink *sink, uint64_t time_ns);
/* The verdict so far, which replaces the last. */
void sink_set_gaps(struct sink *sink, const struct cpu_gaps *gaps);
void sink_add_sample(struct sink *sink, const struct observation *observation);
void sink_add_count(struct sink *sink, enum counter counter, uint64_t time_ns, uint64_t count);
void sink_add_poke(struct sink *sink, uint32_t serial, const struct text_poke *poke);
/* No more of this process's samples will come. */
void sink_add_exit(struct sink *sink, uint32_t process_serial, uint64_t time_ns);
/* The object is about to be collected. */
void sink_forget_object(struct sink *sink, uint32_t serial);

/* Whether so much has gathered that it should be flushed before the next sample. */
bool sink_needs_flush(const struct sink *sink);
/* Whether --max-size leaves no room for another sample. */
bool sink_is_full(const struct sink *sink);
MUST_USE struct error *sink_flush(struct sink *sink);
MUST_USE struct error *sink_finish(struct sink *sink, uint64_t end_ns);
struct sink_totals sink_totals(const struct sink *sink);
