#include "report/replay/perf_waits.h"

#include "libcommon/base/facts.h"

#include <inttypes.h>

/* The kernel's part of the sample is about whoever ran as the wait ended. */
bool perf_waits_unpack(struct perf_sample *sample)
{
	struct cursor in = cursor_make(sample->raw, sample->raw_size);
	*sample = (struct perf_sample){ .origin = sample->origin, .user.arch = sample->user.arch };
	sample->origin.pid = cursor_u32(&in);
	sample->origin.tid = cursor_u32(&in);
	sample->period = cursor_u64(&in);
	perf_read_callchain(&in, sample);
	sample->cgroup_id = cursor_u64(&in);
	if (sample->user.fp_chain_len)
		memcpy(&sample->ip, sample->user.fp_chain, sizeof(sample->ip));
	return !in.failed;
}

void perf_waits_place(struct perf_waits *waits, const struct perf_sample *sample,
		      const struct task *task, struct record_sample *record)
{
	waits->has_any = true;
	record->period = sample->period;
	if (record->time_ns < PERF_WAITS_SUM_TIME)
		return;
	waits->has_sums = true;
	record->time_ns = task->exit_ns ?: waits->last_ns;
	record->cpu = NO_ID;
}

void perf_waits_finish(const struct perf_waits *waits, struct builder *builder)
{
	AUTO_FREE char *start = xasprintf("%" PRIu64, waits->first_ns);
	if (waits->has_any && !profile_fact(builder->profile, builder->input, FACT_START_NS))
		builder_set_fact(builder, FACT_START_NS, start);
	if (waits->has_sums)
		builder_add_note(
			builder, NOTE_OMITTED, NO_ID,
			"perf added up waits without their times, so each sum is placed where its "
			"thread or the recording ends",
			"to select waits by time, record with krec --off-cpu");
}
