#include "report/model/wall_clock.h"

#include "libcommon/base/clock.h"

bool wall_clock_is_cpu_time(const struct profile *profile, uint32_t event)
{
	if (event >= profile->events.len)
		return false;
	const struct profile_event *it = &profile->events.data[event];
	const char *name = profile_text(profile, it->name);
	return it->unit == UNIT_CPU_NS ||
	       (it->unit == UNIT_COUNT && it->frequency_hz && !profile->lists_branches &&
		strstr(name, "cycles") && !strstr(name, "stall"));
}

uint32_t wall_clock_cpu_event(const struct profile *profile)
{
	for (uint32_t event = 0; event < profile->events.len; event++)
		if (wall_clock_is_cpu_time(profile, event))
			return event;
	return NO_ID;
}

uint64_t wall_clock_sample_ns(const struct profile *profile, size_t sample)
{
	const struct profile_event *event = &profile->events.data[profile->samples.event[sample]];
	return event->unit == UNIT_COUNT ? NS_PER_S / event->frequency_hz
					 : profile->samples.period[sample];
}

/* The time before a sample that it stands for, as far as its CPU had no other sample. */
struct stretch {
	uint64_t start_ns;
	uint32_t sample;
	double share_at_start;
};

typedef VEC(struct stretch) stretch_vec;

static int compare_stretches(const void *left, const void *right)
{
	const struct stretch *a = left, *b = right;
	return COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->sample, b->sample);
}

static bool is_busy(const struct profile *profile, uint32_t event, size_t sample)
{
	return profile->samples.event[sample] == event &&
	       profile->threads.data[profile->samples.thread[sample]].kind != THREAD_IDLE;
}

static void list_stretches(const struct profile *profile, const struct profile_input *input,
			   uint32_t event, stretch_vec *out)
{
	const struct profile_samples *samples = &profile->samples;
	CLEANUP(hashmap_deinit) struct hashmap last_by_lane = { 0 };
	for (size_t i = input->first_sample; i < input->first_sample + input->sample_count; i++) {
		if (!is_busy(profile, event, i))
			continue;
		const uint64_t lane =
			samples->cpu[i] != PROFILE_NO_CPU
				? samples->cpu[i]
				: hashmap_pair(1, profile->threads.data[samples->thread[i]].tid);
		const uint32_t last = hashmap_get(&last_by_lane, lane);
		const uint64_t end_ns = samples->time_ns[i];
		const uint64_t start_ns = end_ns - MIN(wall_clock_sample_ns(profile, i), end_ns);
		vec_push(out, (struct stretch){
				      MAX(start_ns, last == NO_ID ? 0 : samples->time_ns[last]),
				      (uint32_t)i, 0 });
		hashmap_put(&last_by_lane, lane, (uint32_t)i);
	}
}

/* One sweep adds up dt / threads. What that sum gains during a stretch is the sample's share. */
static void share_input(const struct profile *profile, const struct profile_input *input,
			uint32_t event, uint64_t *weights)
{
	AUTO_VEC stretch_vec by_end = { 0 }, by_start = { 0 };
	list_stretches(profile, input, event, &by_end);
	for (uint32_t i = 0; i < by_end.len; i++)
		vec_push(&by_start, (struct stretch){ by_end.data[i].start_ns, i, 0 });
	vec_sort(&by_start, compare_stretches);
	double sum = 0;
	uint64_t now_ns = 0;
	for (size_t started = 0, ended = 0; ended < by_end.len;) {
		struct stretch *ending = &by_end.data[ended];
		const uint64_t end_ns = profile->samples.time_ns[ending->sample];
		const bool starts =
			started < by_start.len && by_start.data[started].start_ns <= end_ns;
		const uint64_t next_ns = starts ? by_start.data[started].start_ns : end_ns;
		const size_t threads = MAX(started - ended, (size_t)1);
		sum += started > ended ? (double)(next_ns - now_ns) / (double)threads : 0;
		now_ns = next_ns;
		if (starts) {
			by_end.data[by_start.data[started++].sample].share_at_start = sum;
			continue;
		}
		const double share = end_ns > ending->start_ns
					     ? (sum - ending->share_at_start) /
						       (double)(end_ns - ending->start_ns)
					     : 1 / (double)threads;
		const double time_ns =
			(double)MIN(wall_clock_sample_ns(profile, ending->sample), UINT64_MAX / 4);
		weights[ending->sample] = (uint64_t)(MIN(share, 1.0) * time_ns + 0.5);
		ended++;
	}
}

void wall_clock_share(const struct profile *profile, uint32_t event, uint64_t *weights)
{
	if (wall_clock_is_cpu_time(profile, event))
		vec_for_each(input, &profile->inputs)
			share_input(profile, input, event, weights);
}
