#include "report/model/lives.h"

#include "libcommon/base/clock.h"
#include "report/model/field.h"
#include "report/model/wall_clock.h"

/* A sample that is further from a moment says nothing of it. */
#define NEAR_NS (20 * NS_PER_MS)

static uint32_t index_in(const str_id *ids, uint32_t count, uint64_t id, uint32_t fallback)
{
	for (uint32_t i = 0; i < count; i++)
		if (ids[i] == id)
			return i;
	return fallback;
}

static uint64_t value_of(struct field_cell cell, uint32_t field)
{
	return cell.row[0] >> field & 1 ? cell.row[1 + field] : 0;
}

struct wait lives_read_wait(const struct lives *lives, size_t sample)
{
	return lives_read_part(lives, sample, (struct wait_span){ 0, UINT64_MAX });
}

struct wait lives_read_part(const struct lives *lives, size_t sample, struct wait_span range)
{
	const struct wait_span span = lives_span(lives, sample, range);
	const uint64_t length_ns = span.end_ns - span.start_ns;
	const struct field_cell cell = field_cell_at(lives->profile, sample, 0);
	if (!cell.schema || !cell.schema->is_of_waits)
		return (struct wait){ span.start_ns, span.end_ns,	  WAIT_SLEEPING, 1,
				      length_ns,     .waker_stack = NO_ID };
	const uint64_t merged = value_of(cell, WAIT_FIELD_MERGED);
	return (struct wait){
		.start_ns = span.start_ns,
		.end_ns = span.end_ns,
		.state = index_in(lives->state_ids, WAIT_STATE_COUNT,
				  value_of(cell, WAIT_FIELD_STATE), WAIT_SLEEPING),
		.count = MIN(merged ?: 1, UINT32_MAX),
		.longest_ns = MIN(value_of(cell, WAIT_FIELD_LONGEST) ?: length_ns, length_ns),
		.is_estimate = merged,
		.waker_tid = (uint32_t)value_of(cell, WAIT_FIELD_WAKER_TID),
		.waker_comm = (str_id)value_of(cell, WAIT_FIELD_WAKER_COMM),
		.waker_stack = (uint32_t)value_of(cell, WAIT_FIELD_WAKER_STACK) ?: NO_ID,
		.interrupt = index_in(lives->interrupt_ids, INTERRUPT_KIND_COUNT,
				      value_of(cell, WAIT_FIELD_INTERRUPT), INTERRUPT_OTHER),
		.lock_addr = value_of(cell, WAIT_FIELD_LOCK),
		.lock_name = (str_id)value_of(cell, WAIT_FIELD_LOCK_NAME),
	};
}

static uint64_t key_of(const struct profile *profile, uint32_t thread)
{
	return hashmap_pair(profile->threads.data[thread].input, profile->threads.data[thread].tid);
}

static bool has_id(const struct profile *profile, uint32_t thread)
{
	const struct profile_thread *it = &profile->threads.data[thread];
	return it->kind == THREAD_TASK && it->tid && it->tid != NO_ID;
}

static int compare_lives(const void *left, const void *right, void *context)
{
	const struct life *a = left, *b = right;
	return COMPARE(key_of(context, a->thread), key_of(context, b->thread)) ?: COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->end_ns, b->end_ns) ?: COMPARE(a->thread, b->thread);
}

uint32_t lives_find(const struct lives *lives, uint32_t input, uint32_t tid, uint64_t time_ns)
{
	const uint64_t key = hashmap_pair(input, tid);
	const struct life *all = lives->all.data;
	size_t low = 0, high = lives->all.len;
	while (low < high) {
		const size_t middle = low + (high - low) / 2;
		const uint64_t there = key_of(lives->profile, all[middle].thread);
		if (there < key || (there == key && all[middle].start_ns <= time_ns))
			low = middle + 1;
		else
			high = middle;
	}
	if (low && key_of(lives->profile, all[low - 1].thread) == key)
		return (uint32_t)low - 1;
	return low < lives->all.len && key_of(lives->profile, all[low].thread) == key
		       ? (uint32_t)low
		       : NO_ID;
}

static uint32_t find_by_sample(const struct lives *lives, size_t sample)
{
	const struct profile *profile = lives->profile;
	const uint32_t thread = profile->samples.thread[sample];
	return has_id(profile, thread) ? lives_find(lives, profile->threads.data[thread].input,
						    profile->threads.data[thread].tid,
						    profile->samples.time_ns[sample])
				       : NO_ID;
}

uint32_t lives_waker_of(const struct lives *lives, size_t sample)
{
	const struct profile *profile = lives->profile;
	const struct wait wait = lives_read_wait(lives, sample);
	const uint64_t woken_ns = wait_state_is_blocked(wait.state) ? wait.end_ns : wait.start_ns;
	const uint32_t index =
		lives_find(lives, profile->threads.data[profile->samples.thread[sample]].input,
			   wait.waker_tid, woken_ns);
	/* A thread wakes its parent a little after its exit record. */
	return index != NO_ID && woken_ns >= lives->all.data[index].start_ns &&
			       woken_ns - MIN(woken_ns, lives->all.data[index].end_ns) < NS_PER_S
		       ? index
		       : NO_ID;
}

static bool belongs(const struct lives *lives, size_t sample)
{
	const struct profile_samples *samples = &lives->profile->samples;
	return (samples->event[sample] == lives->wait_event ||
		samples->event[sample] == lives->cpu_event) &&
	       has_id(lives->profile, samples->thread[sample]);
}

/* A cut file lacks those of the threads that were alive, and an older file has none. */
static void add_unrecorded(struct lives *lives)
{
	const struct profile *profile = lives->profile;
	const struct profile_samples *samples = &profile->samples;
	CLEANUP(hashmap_deinit) struct hashmap life_by_task = { 0 };
	const size_t recorded = lives->all.len;
	for (uint32_t i = 0; i < recorded; i++) {
		const struct profile_thread *thread =
			&profile->threads.data[lives->all.data[i].thread];
		hashmap_put(&life_by_task, hashmap_pair(thread->process, thread->tid), i);
	}
	for (size_t sample = 0; sample < samples->len; sample++) {
		if (!belongs(lives, sample))
			continue;
		const struct profile_thread *thread =
			&profile->threads.data[samples->thread[sample]];
		const uint32_t index =
			hashmap_intern(&life_by_task, hashmap_pair(thread->process, thread->tid),
				       (uint32_t)lives->all.len);
		const uint64_t end_ns = samples->time_ns[sample];
		const bool is_wait = samples->event[sample] == lives->wait_event;
		if (index == lives->all.len)
			vec_push(&lives->all,
				 (struct life){
					 .start_ns = end_ns -
						     (is_wait ? MIN(samples->period[sample], end_ns)
							      : 0) });
		if (index >= recorded) {
			lives->all.data[index].thread = samples->thread[sample];
			lives->all.data[index].end_ns = end_ns;
		}
	}
}

/* A flight recorder writes a life again at each dump. */
static void sort_and_join(struct lives *lives)
{
	struct life *all = lives->all.data;
	size_t kept = 0;
	if (!all)
		return;
	qsort_r(all, lives->all.len, sizeof(*all), compare_lives, (void *)lives->profile);
	for (size_t i = 0; i < lives->all.len; i++) {
		kept -= kept && all[kept - 1].start_ns == all[i].start_ns &&
			key_of(lives->profile, all[kept - 1].thread) ==
				key_of(lives->profile, all[i].thread);
		all[kept++] = all[i];
	}
	lives->all.len = kept;
}

static struct sample_range *range_of(struct lives *lives, size_t sample)
{
	struct life *life = &lives->all.data[lives_of_sample(lives, sample)];
	return lives->profile->samples.event[sample] == lives->wait_event ? &life->waits
									  : &life->runs;
}

static void deal_samples(struct lives *lives)
{
	const size_t count = lives->profile->samples.len;
	vec_resize(&lives->of_sample, count);
	for (size_t sample = 0; sample < count; sample++) {
		lives->of_sample.data[sample] = find_by_sample(lives, sample);
		if (belongs(lives, sample))
			range_of(lives, sample)->count++;
	}
	uint32_t next = 0;
	vec_for_each(life, &lives->all) {
		const uint32_t waits = life->waits.count, runs = life->runs.count;
		life->waits = (struct sample_range){ next, 0 };
		life->runs = (struct sample_range){ next + waits, 0 };
		next += waits + runs;
	}
	vec_resize(&lives->samples, next);
	for (uint32_t sample = 0; sample < count; sample++) {
		struct sample_range *range =
			belongs(lives, sample) ? range_of(lives, sample) : NULL;
		if (range)
			lives->samples.data[range->first + range->count++] = sample;
	}
}

void lives_init(struct lives *lives, const struct profile *profile)
{
	*lives = (struct lives){ .profile = profile,
				 .wait_event = profile_find_event(profile, UNIT_OFF_CPU_NS),
				 .cpu_event = wall_clock_cpu_event(profile) };
	for (size_t i = 0; i < WAIT_STATE_COUNT; i++)
		lives->state_ids[i] = strpool_find(&profile->strings, wait_state_names[i]);
	for (size_t i = 0; i < INTERRUPT_KIND_COUNT; i++)
		lives->interrupt_ids[i] = strpool_find(&profile->strings, interrupt_names[i]);
	vec_for_each(schema, &profile->schemas)
		lives->has_states |= schema->is_of_waits;
	vec_for_each(it, &profile->lives)
		if (has_id(profile, it->thread))
			vec_push(&lives->all,
				 (struct life){ it->thread, it->start_ns, .end_ns = it->end_ns });
	add_unrecorded(lives);
	sort_and_join(lives);
	deal_samples(lives);
}

void lives_deinit(struct lives *lives)
{
	vec_deinit(&lives->all);
	vec_deinit(&lives->samples);
	vec_deinit(&lives->of_sample);
}

uint32_t lives_count_until(const struct lives *lives, struct sample_range range, uint64_t time_ns)
{
	uint32_t low = 0, high = range.count;
	while (low < high) {
		const uint32_t middle = low + (high - low) / 2;
		if (lives->profile->samples.time_ns[lives->samples.data[range.first + middle]] <=
		    time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

uint32_t lives_wait_at(const struct lives *lives, const struct life *life, uint64_t time_ns)
{
	const struct profile_samples *samples = &lives->profile->samples;
	const uint32_t ended = lives_count_until(lives, life->waits, time_ns);
	if (ended == life->waits.count)
		return NO_ID;
	const uint32_t sample = lives->samples.data[life->waits.first + ended];
	return samples->time_ns[sample] - time_ns <= samples->period[sample] ? sample : NO_ID;
}

uint32_t lives_run_near(const struct lives *lives, const struct life *life, uint64_t time_ns)
{
	const uint32_t after = lives_count_until(lives, life->runs, time_ns);
	uint32_t best = NO_ID;
	uint64_t least_ns = NEAR_NS;
	for (uint32_t i = after - (after > 0); i < MIN(after + 1, life->runs.count); i++) {
		const uint32_t sample = lives->samples.data[life->runs.first + i];
		const uint64_t at_ns = lives->profile->samples.time_ns[sample];
		const uint64_t distance_ns = MAX(at_ns, time_ns) - MIN(at_ns, time_ns);
		if (distance_ns < least_ns) {
			least_ns = distance_ns;
			best = sample;
		}
	}
	return best;
}
