#include "report/replay/wait_parts.h"

#include "libcommon/sched/waits.h"
#include "report/model/field.h"

static bool has_waits(const struct profile *profile)
{
	vec_for_each(schema, &profile->schemas)
		if (schema->is_of_waits)
			return true;
	return false;
}

/* The last part has the waker. Each has the stack and the lock, unless they were found late. */
static bool continues(const struct profile *profile, size_t earlier, size_t later)
{
	const struct profile_samples *samples = &profile->samples;
	return field_cell_is_present(field_cell_at(profile, later, WAIT_FIELD_CONTINUES)) &&
	       samples->time_ns[later] - samples->period[later] == samples->time_ns[earlier];
}

void wait_parts_join(struct profile *profile, size_t first)
{
	struct profile_samples *samples = &profile->samples;
	if (!has_waits(profile))
		return;
	CLEANUP(hashmap_deinit) struct hashmap last_by_tid = { 0 };
	AUTO_FREE bool *is_joined = xcalloc(samples->len - first + 1, sizeof(bool));
	for (size_t i = first; i < samples->len; i++) {
		const struct field_cell cell = field_cell_at(profile, i, 0);
		if (!cell.schema || !cell.schema->is_of_waits)
			continue;
		const uint32_t tid = profile->threads.data[samples->thread[i]].tid;
		const uint32_t last = hashmap_get(&last_by_tid, tid);
		if (last != NO_ID && continues(profile, last, i)) {
			samples->period[i] += samples->period[last];
			is_joined[last - first] = true;
		}
		hashmap_put(&last_by_tid, tid, (uint32_t)i);
	}
	size_t kept = first;
	for (size_t i = first; i < samples->len; i++)
		if (!is_joined[i - first])
			profile_samples_move(samples, i, kept++);
	samples->len = kept;
}
