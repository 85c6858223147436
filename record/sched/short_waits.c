#include "record/sched/short_waits.h"

/* A longer wait keeps its own place in time, even if its stack is borrowed. */
#define MAX_MERGED_NS NS_PER_MS
/* After this long, the thread may well be doing something else. */
#define STALE_NS (200 * NS_PER_MS)

enum {
	MAX_MERGED_KINDS = 16,
	MAX_EXAMPLES = 64,
	LEAST_LENGTH_BITS = 14, /* waits of up to 16 µs are alike */
};

/* How long a thread waits for a CPU says nothing of where it blocked. Lengths go by fours. */
static uint32_t kind_of(const struct time_away *away)
{
	const uint64_t length_ns = away->state == WAIT_PREEMPTED ? 0 : away->blocked_ns;
	const int bits = 64 - __builtin_clzll(length_ns >> LEAST_LENGTH_BITS << 1 | 1);
	return (uint32_t)bits / 2 * WAIT_STATE_COUNT + away->state;
}

static struct wait_example *find_example(const struct short_waits *waits, uint64_t kind)
{
	vec_for_each(example, &waits->examples)
		if (example->kind == kind)
			return example;
	return NULL;
}

static bool is_same_waker(const struct waker *a, const struct waker *b)
{
	return a->tid == b->tid && a->is_interrupt == b->is_interrupt;
}

static void learn(struct short_waits *waits, const struct wait *wait, uint64_t kind)
{
	const bool has_waker_stack = wait->away.has_waking && wait->waker_stack->frames.len;
	if (!wait->stack->frames.len && !has_waker_stack)
		return;
	if (!find_example(waits, kind))
		vec_push(&waits->examples, (struct wait_example){ .kind = kind });
	struct wait_example *example = find_example(waits, kind);
	if (wait->stack->frames.len) {
		example->time_ns = wait->away.start_ns;
		held_stack_copy(&example->stack, wait->stack);
	}
	if (has_waker_stack) {
		example->waker = wait->waker;
		held_stack_copy(&example->waker_stack, wait->waker_stack);
	}
}

static void borrow(const struct short_waits *waits, struct wait *wait, uint64_t kind)
{
	const struct wait_example *example = find_example(waits, kind);
	wait->stack = example && wait->away.start_ns < example->time_ns + STALE_NS ? &example->stack
										   : NULL;
	wait->waker_stack = example && is_same_waker(&example->waker, &wait->waker)
				    ? &example->waker_stack
				    : NULL;
}

void short_waits_flush(struct short_waits *waits, struct wait_writer *writer,
		       const struct waiter *waiter)
{
	if (!waits->merged.len)
		return;
	uint64_t running_ns = waits->last_ns - waits->first_ns;
	vec_for_each(merged, &waits->merged)
		running_ns -= time_away_length(&merged->sum.away);
	uint64_t at_ns = waits->first_ns;
	vec_for_each(merged, &waits->merged) {
		merged->sum.away.start_ns = at_ns;
		borrow(waits, &merged->sum, merged->kind);
		wait_writer_put(writer, waiter, &merged->sum);
		at_ns += time_away_length(&merged->sum.away) +
			 running_ns / MAX(waits->merged.len - 1, (size_t)1);
	}
	waits->merged.len = 0;
}

static struct wait *find_sum(const struct short_waits *waits, const struct wait *wait,
			     uint64_t kind)
{
	vec_for_each(merged, &waits->merged)
		if (merged->kind == kind && merged->sum.away.has_waking == wait->away.has_waking &&
		    (!wait->away.has_waking || is_same_waker(&merged->sum.waker, &wait->waker)))
			return &merged->sum;
	return NULL;
}

static void merge(struct short_waits *waits, struct wait_writer *writer,
		  const struct waiter *waiter, const struct wait *wait, uint64_t kind)
{
	const struct time_away *away = &wait->away;
	const uint64_t end_ns = away->start_ns + time_away_length(away);
	struct wait *sum = find_sum(waits, wait, kind);
	if (end_ns > waits->first_ns + MERGE_SPAN_NS || away->start_ns < waits->last_ns ||
	    (!sum && waits->merged.len == MAX_MERGED_KINDS)) {
		short_waits_flush(waits, writer, waiter);
		sum = NULL;
	}
	if (!waits->merged.len)
		waits->first_ns = away->start_ns;
	waits->last_ns = end_ns;
	if (!sum) {
		vec_push(&waits->merged,
			 (struct merged_waits){
				 kind,
				 { .away = { .state = away->state, .has_waking = away->has_waking },
				   .waker = wait->waker } });
		sum = &waits->merged.data[waits->merged.len - 1].sum;
	}
	sum->merged++;
	sum->away.blocked_ns += away->blocked_ns;
	sum->away.runnable_ns += away->runnable_ns;
	sum->longest_blocked_ns = MAX(sum->longest_blocked_ns, away->blocked_ns);
	sum->longest_runnable_ns = MAX(sum->longest_runnable_ns, away->runnable_ns);
}

void short_waits_add(struct short_waits *waits, struct wait_writer *writer,
		     const struct waiter *waiter, const struct wait *wait, bool is_rationed)
{
	const struct time_away *away = &wait->away;
	const bool has_stack = wait->stack->frames.len;
	const uint64_t kind = wait->place_key
				      ? hashmap_key(hashmap_key(wait->place_key, away->state),
						    wait->stack->lock_addr)
				      : kind_of(away);
	const bool may_borrow = !wait->continues && away->state != WAIT_WOKEN &&
				(away->blocked_ns ?: away->runnable_ns) < LONG_WAIT_NS;
	if (waits->examples.len >= MAX_EXAMPLES) {
		short_waits_flush(waits, writer, waiter);
		short_waits_deinit(waits);
	}
	if (may_borrow)
		learn(waits, wait, kind_of(away));
	if (may_borrow && time_away_length(away) < MAX_MERGED_NS && (is_rationed || !has_stack)) {
		if (wait->place_key)
			learn(waits, wait, kind);
		merge(waits, writer, waiter, wait, kind);
		return;
	}
	short_waits_flush(waits, writer, waiter);
	struct wait own = *wait;
	if (may_borrow && !has_stack) {
		borrow(waits, &own, kind);
		own.waker_stack =
			wait->waker_stack->frames.len ? wait->waker_stack : own.waker_stack;
		own.merged = 1;
	}
	wait_writer_put(writer, waiter, &own);
}

void short_waits_deinit(struct short_waits *waits)
{
	vec_for_each(example, &waits->examples) {
		held_stack_deinit(&example->stack);
		held_stack_deinit(&example->waker_stack);
	}
	vec_deinit(&waits->examples);
	vec_deinit(&waits->merged);
}
