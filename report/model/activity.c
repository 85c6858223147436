#include "report/model/activity.h"

struct lane_order {
	const struct profile *profile;
	struct sort_keys keys;
};

static int compare_lanes(const void *left, const void *right, void *context)
{
	const struct activity_lane *a = left, *b = right;
	const struct lane_order *order = context;
	const int by_cost = order->keys.keys[0]->scope == SCOPE_CPU
				    ? 0
				    : COMPARE(b->cost.weight, a->cost.weight);
	return by_cost ?: sort_keys_compare(&order->keys, order->profile, a->place, b->place);
}

/* The time that a sample stands for, from the start of the first bucket. Both ends are in it. */
struct span {
	uint64_t first_ns;
	uint64_t last_ns;
	uint64_t weight; /* the part of the sample's that falls inside the buckets */
};

static bool span_of(const struct activity *activity, const struct selection *selection,
		    size_t sample, struct span *ret)
{
	const struct profile *profile = selection->profile;
	const struct profile_samples *samples = &profile->samples;
	const uint32_t input = profile->threads.data[samples->thread[sample]].input;
	uint64_t end_ns = samples->time_ns[sample];
	if (selection->clipped_waits) {
		uint64_t from_ns, to_ns;
		filter_time_range(&selection->filter, &profile->inputs.data[input], &from_ns,
				  &to_ns);
		end_ns = MIN(end_ns, to_ns);
	}
	const uint64_t time_ns = end_ns - profile->inputs.data[input].start_ns;
	const bool is_wait = profile->events.data[samples->event[sample]].unit == UNIT_OFF_CPU_NS;
	const uint64_t wait_ns =
		is_wait ? MIN((selection->clipped_waits ?: samples->period)[sample], time_ns) : 0;
	const uint64_t limit_ns = activity->bucket_ns * activity->bucket_count;
	if (time_ns < activity->from_ns)
		return false;
	ret->first_ns = MAX(time_ns - wait_ns, activity->from_ns) - activity->from_ns;
	ret->last_ns = MIN(time_ns - activity->from_ns, limit_ns - 1);
	ret->weight = selection_cost(selection, sample).weight;
	if (ret->first_ns >= limit_ns)
		return false;
	if (ret->last_ns - ret->first_ns < wait_ns)
		ret->weight = (uint64_t)((unsigned __int128)ret->weight *
					 (ret->last_ns - ret->first_ns) / wait_ns);
	return true;
}

/* The buckets hold differences from their predecessors, so that a long wait costs no more. */
static void add_between(uint64_t *buckets, size_t first, size_t end, uint64_t weight)
{
	buckets[first] += weight;
	buckets[end] -= weight;
}

static void add_span(const struct activity *activity, uint64_t *buckets, struct span span)
{
	const size_t first = span.first_ns / activity->bucket_ns,
		     last = span.last_ns / activity->bucket_ns;
	if (first < last) {
		const uint64_t len_ns = span.last_ns - span.first_ns;
		const uint64_t head_ns = activity->bucket_ns - span.first_ns % activity->bucket_ns;
		const uint64_t head = (uint64_t)((unsigned __int128)span.weight * head_ns / len_ns);
		const uint64_t each =
			(uint64_t)((unsigned __int128)span.weight * activity->bucket_ns / len_ns);
		add_between(buckets, first, first + 1, head);
		add_between(buckets, first + 1, last, each);
		span.weight -= head + each * (last - first - 1);
	}
	add_between(buckets, last, last + 1, span.weight);
}

static uint32_t class_of(const struct sort_key *key, const uint32_t *classes, struct place place)
{
	return classes[key->scope == SCOPE_CPU ? place.cpu : place.thread];
}

static struct place place_of(const struct profile *profile, size_t sample)
{
	return (struct place){ .thread = profile->samples.thread[sample],
			       .cpu = profile->samples.cpu[sample] };
}

static void choose_lanes(struct activity *activity, const struct selection *selection,
			 const struct sort_key *key, const uint32_t *classes, size_t class_count)
{
	vec_resize(&activity->lanes, class_count);
	selection_for_each(sample, selection) {
		struct span span;
		if (!span_of(activity, selection, sample, &span))
			continue;
		const struct place place = place_of(selection->profile, sample);
		struct activity_lane *lane = &activity->lanes.data[class_of(key, classes, place)];
		lane->place = place;
		cost_add(&lane->cost, (struct cost){ span.weight, 1 });
	}
	size_t used = 0;
	vec_for_each(lane, &activity->lanes)
		if (lane->cost.samples)
			activity->lanes.data[used++] = *lane;
	struct lane_order order = { selection->profile, { { key }, 1 } };
	qsort_r(activity->lanes.data, used, sizeof(*activity->lanes.data), compare_lanes, &order);
	activity->lanes.len = MIN(used, (size_t)ACTIVITY_MAX_LANES);
	activity->lanes_left_out = used - activity->lanes.len;
}

static uint64_t integrate(uint64_t *buckets, size_t count)
{
	uint64_t peak = buckets[0];
	for (size_t i = 1; i < count; i++) {
		buckets[i] += buckets[i - 1];
		peak = MAX(peak, buckets[i]);
	}
	return peak;
}

void activity_init(struct activity *activity, const struct selection *selection,
		   const struct sort_key *key, uint64_t from_ns, uint64_t to_ns,
		   size_t bucket_count)
{
	const struct profile *profile = selection->profile;
	uint64_t last_ns = to_ns ? to_ns - 1 : 0;
	for (size_t i = 0; !to_ns && i < profile->inputs.len; i++)
		last_ns = MAX(last_ns,
			      profile->inputs.data[i].end_ns - profile->inputs.data[i].start_ns);
	bucket_count = MAX(bucket_count, (size_t)1);
	const uint64_t len_ns = MIN(MAX(last_ns, from_ns) - from_ns, UINT64_MAX / 2);
	*activity = (struct activity){ .from_ns = from_ns,
				       .bucket_ns = len_ns / bucket_count + 1,
				       .bucket_count = bucket_count,
				       .sum = xcalloc(bucket_count + 1, sizeof(uint64_t)) };

	const struct sort_keys keys = { { key }, 1 };
	const size_t count = key->scope == SCOPE_CPU ? UINT16_MAX + 1 : profile->threads.len;
	size_t class_count;
	AUTO_FREE uint32_t *classes =
		sort_keys_classify(&keys, key->scope, profile, count, &class_count);
	choose_lanes(activity, selection, key, classes, class_count);
	AUTO_FREE uint64_t **buckets_of = xcalloc(class_count, sizeof(*buckets_of));
	vec_for_each(lane, &activity->lanes) {
		lane->buckets = xcalloc(bucket_count + 1, sizeof(uint64_t));
		buckets_of[class_of(key, classes, lane->place)] = lane->buckets;
	}
	selection_for_each(sample, selection) {
		struct span span;
		if (!span_of(activity, selection, sample, &span))
			continue;
		add_span(activity, activity->sum, span);
		uint64_t *buckets = buckets_of[class_of(key, classes, place_of(profile, sample))];
		if (buckets)
			add_span(activity, buckets, span);
	}
	integrate(activity->sum, bucket_count);
	vec_for_each(lane, &activity->lanes) {
		const uint64_t peak = integrate(lane->buckets, bucket_count);
		activity->peak = MAX(activity->peak, peak);
	}
}

void activity_deinit(struct activity *activity)
{
	vec_for_each(lane, &activity->lanes)
		free(lane->buckets);
	vec_deinit(&activity->lanes);
	free(TAKE(activity->sum));
}
