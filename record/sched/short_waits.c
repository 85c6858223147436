#include "record/sched/short_waits.h"

static struct thread_waits *get_thread(struct short_waits *waits, uint32_t tid)
{
	const uint32_t index =
		hashmap_intern(&waits->thread_by_tid, tid, (uint32_t)waits->threads.len);
	if (index == waits->threads.len)
		vec_resize(&waits->threads, index + 1U);
	return &waits->threads.data[index];
}

void short_waits_add_time(struct short_waits *waits, uint32_t tid, uint64_t duration_ns)
{
	get_thread(waits, tid)->true_ns += duration_ns;
}

void short_waits_add_sample(struct short_waits *waits, const struct observation *observation,
			    uint64_t one_in)
{
	struct observation estimate = *observation;
	estimate.period *= one_in;
	observation_pack(&estimate, &waits->held);
	struct thread_waits *thread = get_thread(waits, observation->thread.tid);
	thread->true_ns += observation->period;
	thread->estimated_ns += estimate.period;
	thread->samples++;
}

void short_waits_release(struct short_waits *waits, uint64_t now_ns,
			 void (*emit)(void *context, const struct observation *observation),
			 void *context)
{
	for (struct cursor in = cursor_make(waits->held.data, waits->held.len); cursor_left(&in);) {
		struct observation observation = observation_unpack(&in, NULL);
		const struct thread_waits *thread = get_thread(waits, observation.thread.tid);
		if (thread->samples >= SHORT_WAITS_MIN_SAMPLES)
			observation.period = (uint64_t)((unsigned __int128)observation.period *
							thread->true_ns / thread->estimated_ns);
		observation.time_ns = now_ns;
		emit(context, &observation);
	}
	waits->held.len = waits->threads.len = 0;
	hashmap_clear(&waits->thread_by_tid);
}

void short_waits_deinit(struct short_waits *waits)
{
	vec_deinit(&waits->threads);
	hashmap_deinit(&waits->thread_by_tid);
	buffer_deinit(&waits->held);
}
