#include "report/model/state_lanes.h"

#include "report/model/field.h"
#include "report/model/places.h"

enum {
	BUSY_WAKER_PERCENT = 90
};

static enum lane_state state_of_sleep(const struct profile *profile, uint8_t *by_stack,
				      uint32_t stack)
{
	if (!by_stack[stack])
		by_stack[stack] =
			places_find(profile, stack).takes_lock ? LANE_LOCKED : LANE_ASLEEP;
	return by_stack[stack];
}

void state_lanes_init(struct state_lanes *lanes, const struct profile *profile)
{
	const struct profile_samples *samples = &profile->samples;
	*lanes = (struct state_lanes){ .states = xcalloc(samples->len + 1, 1),
				       .input_has_states =
					       xcalloc(profile->inputs.len + 1, sizeof(bool)) };
	lives_init(&lanes->lives, profile);
	vec_for_each(life, &profile->lives)
		lanes->input_has_states[profile->threads.data[life->thread].input] = true;
	AUTO_FREE uint8_t *by_stack = xcalloc(profile->stacks.len, 1);
	for (size_t i = 0; i < samples->len; i++) {
		if (samples->event[i] != lanes->lives.wait_event)
			continue;
		const struct profile_schema *schema = field_cell_at(profile, i, 0).schema;
		lanes->input_has_states[profile->threads.data[samples->thread[i]].input] |=
			schema && schema->is_of_waits;
		const struct wait wait = lives_read_wait(&lanes->lives, i);
		const bool is_kernel_lock = wait.lock_addr >> 63;
		lanes->states[i] = !wait_state_is_blocked(wait.state)	? LANE_RUNNABLE
				   : wait.state == WAIT_UNINTERRUPTIBLE ? LANE_UNINTERRUPTIBLE
				   : wait.state == WAIT_STOPPED		? LANE_ASLEEP
				   : is_kernel_lock			? LANE_LOCKED
						    : (uint8_t)state_of_sleep(profile, by_stack,
									      samples->stack[i]);
	}
}

void state_lanes_deinit(struct state_lanes *lanes)
{
	lives_deinit(&lanes->lives);
	free(TAKE(lanes->states));
	free(TAKE(lanes->input_has_states));
	vec_deinit(&lanes->lanes);
}

static uint64_t origin_of(const struct state_lanes *lanes, uint32_t thread)
{
	const struct profile *profile = lanes->lives.profile;
	return profile->inputs.data[profile->threads.data[thread].input].start_ns;
}

static uint64_t since(uint64_t origin_ns, uint64_t time_ns)
{
	return time_ns - MIN(origin_ns, time_ns);
}

static struct lane_span intersect(struct lane_span a, struct lane_span b)
{
	const uint64_t from_ns = MAX(a.from_ns, b.from_ns);
	return (struct lane_span){ from_ns, MAX(MIN(a.to_ns, b.to_ns), from_ns) };
}

static uint64_t length_of(struct lane_span span)
{
	return span.to_ns - span.from_ns;
}

static struct lane_span span_of_wait(const struct profile_samples *samples, uint32_t sample,
				     uint64_t origin_ns)
{
	const uint64_t to_ns = since(origin_ns, samples->time_ns[sample]);
	return (struct lane_span){ since(samples->period[sample], to_ns), to_ns };
}

struct lane_span state_lanes_span(const struct state_lanes *lanes, uint32_t sample)
{
	const struct profile_samples *samples = &lanes->lives.profile->samples;
	struct lane_span span =
		span_of_wait(samples, sample, origin_of(lanes, samples->thread[sample]));
	if (samples->event[sample] != lanes->lives.wait_event)
		span.from_ns = span.to_ns;
	return span;
}

/* Goes through the waits of one life that lie in a span. */
struct walk {
	const struct lives *lives;
	uint64_t origin_ns;
	struct lane_span rest; /* of the span, within the life */
	uint32_t next;	       /* among lives.samples */
	uint32_t end;
	uint32_t sample;
	uint64_t overlap_ns;
};

static struct walk walk_start(const struct state_lanes *lanes, uint32_t index,
			      struct lane_span span)
{
	const struct life *life = &lanes->lives.all.data[index];
	const uint64_t origin_ns = origin_of(lanes, life->thread);
	span = intersect(span, (struct lane_span){ since(origin_ns, life->start_ns),
						   since(origin_ns, life->end_ns) });
	return (struct walk){ &lanes->lives, origin_ns, span,
			      life->waits.first + lives_count_until(&lanes->lives, life->waits,
								    origin_ns + span.from_ns),
			      .end = life->waits.first + life->waits.count };
}

/* No time counts twice, even where a file's waits overlap. */
static bool walk_on(struct walk *walk)
{
	if (walk->next == walk->end || !length_of(walk->rest))
		return false;
	walk->sample = walk->lives->samples.data[walk->next++];
	const struct lane_span wait =
		span_of_wait(&walk->lives->profile->samples, walk->sample, walk->origin_ns);
	const struct lane_span part = intersect(wait, walk->rest);
	walk->overlap_ns = length_of(part);
	walk->rest.from_ns = MIN(part.to_ns, walk->rest.to_ns);
	return true;
}

struct lane_cell state_lanes_cell(const struct state_lanes *lanes, uint32_t life,
				  struct lane_span span)
{
	struct walk walk = walk_start(lanes, life, span);
	struct lane_cell cell = { { [LANE_RUNNING] = length_of(walk.rest) } };
	while (walk_on(&walk)) {
		cell.time_ns[lanes->states[walk.sample]] += walk.overlap_ns;
		cell.time_ns[LANE_RUNNING] -= walk.overlap_ns;
	}
	return cell;
}

uint64_t lane_cell_lived_ns(const struct lane_cell *cell)
{
	uint64_t sum_ns = 0;
	for (enum lane_state state = 0; state < LANE_STATE_COUNT; state++)
		sum_ns += cell->time_ns[state];
	return sum_ns;
}

enum lane_state lane_cell_state(const struct lane_cell *cell)
{
	const uint64_t *time_ns = cell->time_ns, lived_ns = lane_cell_lived_ns(cell);
	enum lane_state held = LANE_RUNNABLE;
	for (enum lane_state state = held; state < LANE_ASLEEP; state++)
		held = time_ns[state] > time_ns[held] ? state : held;
	if (!lived_ns)
		return LANE_STATE_COUNT;
	if (time_ns[held] > time_ns[LANE_RUNNING] && time_ns[held] >= lived_ns / 4)
		return held;
	return time_ns[LANE_RUNNING] > (lived_ns - 1) / 100 ? LANE_RUNNING : LANE_ASLEEP;
}

static uint64_t awake_ns(const struct state_lane *lane)
{
	return lane_cell_lived_ns(&lane->sum) - lane->sum.time_ns[LANE_ASLEEP];
}

static int compare_lanes(const void *left, const void *right)
{
	const struct state_lane *a = left, *b = right;
	return COMPARE(awake_ns(b), awake_ns(a)) ?: COMPARE(a->life, b->life);
}

/* A thread may have had the wanted name before its last one. */
static bool keeps_life(const struct lives *lives, const struct life *life, const bool *thread_kept,
		       bool by_name)
{
	const uint32_t count = by_name ? life->waits.count + life->runs.count : 0;
	bool is_kept = thread_kept[life->thread];
	for (uint32_t i = 0; i < count && !is_kept; i++) {
		const uint32_t at = i < life->waits.count
					    ? life->waits.first + i
					    : life->runs.first + (i - life->waits.count);
		is_kept = thread_kept[lives->profile->samples.thread[lives->samples.data[at]]];
	}
	return is_kept;
}

void state_lanes_choose(struct state_lanes *lanes, const struct filter *filter,
			struct lane_span range)
{
	const struct lives *lives = &lanes->lives;
	const struct profile *profile = lives->profile;
	AUTO_FREE bool *thread_kept = xcalloc(profile->threads.len + 1, sizeof(bool));
	for (uint32_t i = 0; i < profile->threads.len; i++)
		thread_kept[i] = lanes->input_has_states[profile->threads.data[i].input] &&
				 filter_keeps_thread(filter, profile, i);
	lanes->range = range;
	lanes->lanes.len = 0;
	for (uint32_t i = 0; i < lives->all.len; i++) {
		if (!keeps_life(lives, &lives->all.data[i], thread_kept,
				filter->comms.len || filter->cgroups.len))
			continue;
		const struct state_lane lane = { i, state_lanes_cell(lanes, i, range) };
		if (lane_cell_lived_ns(&lane.sum))
			vec_push(&lanes->lanes, lane);
	}
	vec_sort(&lanes->lanes, compare_lanes);
}

uint32_t state_lanes_find(const struct state_lanes *lanes, uint32_t life)
{
	for (uint32_t i = 0; i < lanes->lanes.len; i++)
		if (lanes->lanes.data[i].life == life)
			return i;
	return NO_ID;
}

uint32_t state_lanes_include(struct state_lanes *lanes, uint32_t life)
{
	const uint32_t index = state_lanes_find(lanes, life);
	if (index != NO_ID)
		return index;
	vec_push(&lanes->lanes,
		 (struct state_lane){ life, state_lanes_cell(lanes, life, lanes->range) });
	return (uint32_t)lanes->lanes.len - 1;
}

uint32_t state_lanes_main_wait(const struct state_lanes *lanes, uint32_t life,
			       struct lane_span span, enum lane_state state)
{
	uint32_t best = NO_ID;
	uint64_t most_ns = 0;
	for (struct walk walk = walk_start(lanes, life, span); walk_on(&walk);) {
		if (walk.overlap_ns > most_ns &&
		    (state == LANE_STATE_COUNT || lanes->states[walk.sample] == state)) {
			most_ns = walk.overlap_ns;
			best = walk.sample;
		}
	}
	return best;
}

uint32_t state_lanes_next_wait(const struct state_lanes *lanes, uint32_t life, uint64_t time_ns,
			       bool backwards)
{
	const struct lives *lives = &lanes->lives;
	const struct life *it = &lives->all.data[life];
	const uint32_t ended =
		lives_count_until(lives, it->waits, origin_of(lanes, it->thread) + time_ns);
	for (uint32_t i = ended - backwards; i < it->waits.count; i += backwards ? UINT32_MAX : 1) {
		const uint32_t sample = lives->samples.data[it->waits.first + i];
		const struct lane_span span = state_lanes_span(lanes, sample);
		if (length_of(span) && (backwards || span.from_ns >= time_ns))
			return sample;
	}
	return NO_ID;
}

uint32_t state_lanes_woken_wait(const struct state_lanes *lanes, uint32_t sample)
{
	const uint32_t life = lives_of_sample(&lanes->lives, sample);
	if (life == NO_ID || lives_read_wait(&lanes->lives, sample).state != WAIT_WOKEN)
		return sample;
	const uint64_t woken_ns = state_lanes_span(lanes, sample).from_ns;
	const uint32_t before = state_lanes_next_wait(lanes, life, woken_ns, true);
	return before != NO_ID && lanes->states[before] != LANE_RUNNABLE &&
			       state_lanes_span(lanes, before).to_ns == woken_ns
		       ? before
		       : sample;
}

struct lane_spot state_lanes_waker(const struct state_lanes *lanes, uint32_t sample)
{
	struct lane_span span = state_lanes_span(lanes, sample);
	if (lanes->states[sample] == LANE_RUNNABLE)
		span.to_ns = span.from_ns;
	const struct wait wait = lives_read_wait(&lanes->lives, sample);
	struct lane_spot spot = { wait.waker_tid && !wait.interrupt
					  ? lives_waker_of(&lanes->lives, sample)
					  : NO_ID,
				  span.to_ns, NO_ID };
	if (spot.life == NO_ID)
		return spot;
	const struct lane_cell cell = state_lanes_cell(lanes, spot.life, span);
	if (cost_percent(cell.time_ns[LANE_RUNNING], lane_cell_lived_ns(&cell)) <
	    BUSY_WAKER_PERCENT)
		spot.sample = state_lanes_main_wait(lanes, spot.life, span, LANE_STATE_COUNT);
	if (spot.sample != NO_ID)
		spot.time_ns = intersect(span, state_lanes_span(lanes, spot.sample)).to_ns - 1;
	return spot;
}
