#include "libcommon/resolve/counter_log.h"

void counter_log_advance(struct counter_log *log, const struct perf_layout *layout,
			 const struct perf_sample *sample, bool is_inherited,
			 uint64_t increases[FIELDS_MAX])
{
	const uint32_t tid = is_inherited ? sample->origin.tid : 0;
	for (uint32_t i = 0; i < MIN(sample->counter_count, (uint32_t)FIELDS_MAX); i++) {
		const struct perf_counter counter = perf_sample_counter(layout, sample, i);
		const uint64_t key = hashmap_key(counter.id ?: sample->origin.id,
						 hashmap_pair(counter.id ? NO_ID : i, tid));
		const uint32_t index =
			hashmap_intern(&log->index_by_key, key, (uint32_t)log->readings.len);
		if (index == log->readings.len)
			vec_push(&log->readings, (struct counter_reading){ key, 0, tid });
		uint64_t *last = &log->readings.data[index].value;
		/* A count that falls is that of a new thread with an old ID. */
		increases[i] = counter.value - (counter.value >= *last ? *last : 0);
		*last = counter.value;
	}
}

void counter_log_collect(struct counter_log *log, const struct tasks *tasks)
{
	uint32_t kept = 0;
	vec_for_each(reading, &log->readings) {
		if (reading->tid && !tasks_find(tasks, reading->tid)) {
			hashmap_remove(&log->index_by_key, reading->key);
			continue;
		}
		hashmap_put(&log->index_by_key, reading->key, kept);
		log->readings.data[kept++] = *reading;
	}
	log->readings.len = kept;
}

void counter_log_deinit(struct counter_log *log)
{
	vec_deinit(&log->readings);
	hashmap_deinit(&log->index_by_key);
}
