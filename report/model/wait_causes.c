#include "report/model/wait_causes.h"

#include "libcommon/base/parallel.h"

enum {
	MOMENTS = 500,
	MAX_DEPTH = 8,
	MIN_STACKS_TO_SHARE = 10,
	MAX_WAKERS_TO_SHARE = 4096,
	MIN_WAITS_FOR_A_THREAD = 1 << 14,
	MAX_HOPS = 2048, /* a long queue passes a lock on this often */
	/* The causes that are rarer are not kept. */
	MIN_MOMENTS = MOMENTS / 100,
};

static int compare_wakers(const void *left, const void *right)
{
	const struct waker_share *a = left, *b = right;
	return COMPARE(b->time_ns, a->time_ns) ?: COMPARE(a->sample, b->sample);
}

static bool is_unended(const struct profile *profile, uint32_t sample)
{
	const uint32_t input = profile->threads.data[profile->samples.thread[sample]].input;
	return profile->samples.time_ns[sample] >= profile->inputs.data[input].end_ns;
}

/* Whoever kills a thread ends its wait, but is not what it waited for. */
static bool is_fatal(const struct lives *lives, struct place_cache *places, uint32_t sample,
		     const struct wait *wait)
{
	if (wait->waker_stack == NO_ID)
		return false;
	const struct place_in_code waker =
		place_cache_find(places, lives->profile, wait->waker_stack);
	const uint32_t index = waker.sends_signal ? lives_of_sample(lives, sample) : NO_ID;
	if (index == NO_ID)
		return waker.ends_threads;
	const struct life *life = &lives->all.data[index];
	const struct profile *profile = lives->profile;
	for (uint32_t i = lives_count_until(lives, life->waits, profile->samples.time_ns[sample]);
	     i < life->waits.count; i++)
		if (lives_read_wait(lives, lives->samples.data[life->waits.first + i]).state ==
		    WAIT_SLEEPING)
			return false;
	return life->end_ns <
	       profile->inputs.data[profile->threads.data[life->thread].input].end_ns;
}

static bool is_kin(const struct waker_share *stackless, const struct waker_share *other)
{
	return other->stack != NO_ID && !other->is_fatal &&
	       (stackless->is_thread ? other->is_thread && other->comm == stackless->comm
				     : other->interrupt != INTERRUPT_NONE);
}

/* Stacks are taken at every Nth waking, so those that were are a fair sample of the rest. */
static void share_out(struct wait_causes *causes, struct waker_share *stackless)
{
	struct waker_share known = { 0 }, rest = *stackless;
	vec_for_each(other, &causes->wakers) {
		known.time_ns += is_kin(stackless, other) ? other->time_ns : 0;
		known.count += is_kin(stackless, other) ? other->count : 0;
	}
	if (known.count < MIN_STACKS_TO_SHARE)
		return;
	vec_for_each(other, &causes->wakers) {
		if (!is_kin(stackless, other) || !other->time_ns)
			continue;
		const uint64_t time_ns = (uint64_t)((unsigned __int128)rest.time_ns *
						    other->time_ns / known.time_ns);
		const uint64_t count =
			(uint64_t)((unsigned __int128)rest.count * other->count / known.count);
		known.time_ns -= other->time_ns;
		known.count -= other->count;
		rest.time_ns -= time_ns;
		rest.count -= count;
		other->time_ns += time_ns;
		other->estimated_ns += time_ns;
		other->count += count;
	}
	*stackless = rest;
}

struct waker_job {
	struct wait_causes *causes;
	const struct wait_table *table;
	struct place_cache *places;
	const uint32_t *samples;
	size_t count;
};

static void add_wakers(void *context, size_t piece)
{
	(void)piece;
	const struct waker_job *job = context;
	struct wait_causes *causes = job->causes;
	const struct wait_table *table = job->table;
	const uint32_t *samples = job->samples;
	CLEANUP(hashmap_deinit) struct hashmap by_key = { 0 };
	for (size_t i = 0; i < job->count; i++) {
		const struct wait wait = wait_table_read(table, samples[i]);
		struct waker_share share = { .comm = wait.waker_comm,
					     .is_thread = wait.waker_tid,
					     .interrupt = wait.interrupt,
					     .stack = wait.waker_stack,
					     .sample = samples[i] };
		share.is_unended = !share.is_thread && !share.interrupt &&
				   is_unended(table->selection->profile, samples[i]);
		share.is_fatal = is_fatal(&table->lives, job->places, samples[i], &wait);
		const bool is_told_by_stack =
			share.stack != NO_ID &&
			(share.is_thread || share.interrupt == INTERRUPT_OTHER);
		const uint64_t key = hashmap_key(
			hashmap_pair(share.comm, 8 * share.interrupt + 4U * share.is_fatal +
							 2U * share.is_thread + share.is_unended),
			is_told_by_stack
				? place_cache_find(job->places, table->lives.profile, share.stack)
					  .path
				: 0);
		const uint32_t index = hashmap_intern(&by_key, key, (uint32_t)causes->wakers.len);
		if (index == causes->wakers.len)
			vec_push(&causes->wakers, share);
		struct waker_share *sum = &causes->wakers.data[index];
		if (wait.longest_ns > sum->longest_ns) {
			sum->longest_ns = wait.longest_ns;
			sum->sample = share.sample;
			sum->stack = share.stack;
		}
		sum->time_ns += wait.end_ns - wait.start_ns;
		sum->count += wait.count;
	}
	for (size_t i = 0; causes->wakers.len <= MAX_WAKERS_TO_SHARE && i < causes->wakers.len;
	     i++) {
		struct waker_share *share = &causes->wakers.data[i];
		if (share->stack == NO_ID &&
		    (share->is_thread || share->interrupt == INTERRUPT_UNKNOWN))
			share_out(causes, share);
	}
	vec_sort(&causes->wakers, compare_wakers);
	while (causes->wakers.len > 1 && !causes->wakers.data[causes->wakers.len - 1].time_ns)
		causes->wakers.len--;
}

struct node {
	struct cause cause;
	uint32_t parent; /* or NO_ID */
	uint32_t moments;
};

struct tree {
	struct wait_table *table;
	VEC(struct node) nodes;
	struct hashmap by_key;
};

static uint32_t visit(struct tree *tree, uint32_t parent, struct cause cause)
{
	const uint64_t what =
		hashmap_pair(cause.comm, (uint32_t)cause.is_spread << 24 | cause.kind << 16 |
						 cause.state << 8 | cause.interrupt);
	const uint64_t where =
		hashmap_key(hashmap_pair(cause.place.own, cause.place.reason),
			    hashmap_pair(cause.lock_name,
					 cause.kind == CAUSE_WAITING ? cause.place.caller : 0));
	const uint32_t index =
		hashmap_intern(&tree->by_key, hashmap_key(hashmap_key(what, where), parent),
			       (uint32_t)tree->nodes.len);
	cause.depth = parent == NO_ID ? 0 : tree->nodes.data[parent].cause.depth + 1;
	if (index == tree->nodes.len)
		vec_push(&tree->nodes, (struct node){ cause, parent, 0 });
	tree->nodes.data[index].moments++;
	return index;
}

/* Before a thread was born, whatever it does later waited for the thread that made it. */
static const struct life *life_at(const struct lives *lives, uint32_t index, uint64_t time_ns)
{
	for (size_t hops = 0; index != NO_ID && hops < MAX_DEPTH; hops++) {
		const struct life *life = &lives->all.data[index];
		if (time_ns >= life->start_ns)
			return life;
		const uint32_t first =
			life->waits.count ? lives->samples.data[life->waits.first] : NO_ID;
		const bool is_birth =
			first != NO_ID && lives_read_wait(lives, first).state == WAIT_WOKEN;
		index = is_birth ? lives_waker_of(lives, first) : NO_ID;
	}
	return NULL;
}

static struct cause cause_of_sample(struct wait_table *table, enum cause_kind kind, uint32_t sample)
{
	const struct profile *profile = table->selection->profile;
	return (struct cause){ .kind = kind,
			       .comm = profile->threads.data[profile->samples.thread[sample]].comm,
			       .place = wait_table_place(table, profile->samples.stack[sample]),
			       .sample = sample };
}

static struct cause cause_of_run(struct wait_table *table, const struct life *life,
				 uint64_t time_ns)
{
	const uint32_t sample = lives_run_near(&table->lives, life, time_ns);
	if (sample == NO_ID)
		return (struct cause){
			.kind = CAUSE_RUNNING,
			.comm = table->selection->profile->threads.data[life->thread].comm,
			.sample = NO_ID
		};
	struct cause cause = cause_of_sample(table, CAUSE_RUNNING, sample);
	cause.place.reason = cause.place.own ? 0 : cause.place.reason;
	return cause;
}

static bool is_same_queue(struct wait_table *table, uint32_t sample, uint32_t other)
{
	const uint32_t *stacks = table->selection->profile->samples.stack;
	const struct wait a = lives_read_wait(&table->lives, sample),
			  b = lives_read_wait(&table->lives, other);
	const struct place_in_code here = wait_table_place(table, stacks[sample]),
				   there = wait_table_place(table, stacks[other]);
	if (a.state != b.state || !b.waker_tid)
		return false;
	if (a.lock_addr || b.lock_addr)
		return a.lock_addr == b.lock_addr;
	/* Where stacks do not reach the program, the name of the threads must do. */
	const struct profile *profile = table->selection->profile;
	return here.path == there.path && here.reason == there.reason &&
	       (here.own || profile->threads.data[profile->samples.thread[sample]].comm ==
				    profile->threads.data[profile->samples.thread[other]].comm);
}

static void follow(struct tree *tree, uint32_t sample, uint64_t time_ns)
{
	struct wait_table *table = tree->table;
	const struct lives *lives = &table->lives;
	const uint32_t waiter = lives_of_sample(lives, sample);
	uint32_t node = NO_ID;
	for (size_t hops = 0, depth = 0; hops < MAX_HOPS && depth < MAX_DEPTH; hops++) {
		const struct wait wait = lives_read_wait(lives, sample);
		if (!wait_state_is_blocked(wait.state) || (!wait.interrupt && !wait.waker_tid) ||
		    is_fatal(lives, &table->places, sample, &wait))
			return;
		const struct life *waker = life_at(lives, lives_waker_of(lives, sample), time_ns);
		if (wait.interrupt || !waker) {
			visit(tree, node,
			      (struct cause){ .kind = wait.interrupt ? CAUSE_INTERRUPT
								     : CAUSE_UNRECORDED,
					      .comm = wait.waker_comm,
					      .interrupt = wait.interrupt,
					      .sample = NO_ID });
			return;
		}
		const uint32_t next = lives_wait_at(lives, waker, time_ns);
		if (next == NO_ID) {
			visit(tree, node, cause_of_run(table, waker, time_ns));
			return;
		}
		/* Merged waits have no exact place in time, and so can seem to wait for each other.
		 */
		const struct wait its = lives_read_wait(lives, next);
		const uint32_t its_waker =
			wait_state_is_blocked(its.state) ? lives_waker_of(lives, next) : NO_ID;
		if (its_waker != NO_ID &&
		    (its_waker == waiter || its_waker == lives_of_sample(lives, sample)))
			break;
		if (!is_same_queue(table, sample, next)) {
			struct cause cause = cause_of_sample(table, CAUSE_WAITING, next);
			cause.state = wait_state_is_blocked(its.state) ? its.state : WAIT_PREEMPTED;
			cause.lock_name = its.lock_name;
			if (!wait_state_is_blocked(its.state))
				cause.place = (struct place_in_code){ .frame = cause.place.frame };
			node = visit(tree, node, cause);
			depth++;
		}
		if (wait.count > 1 && its.count > 1)
			break;
		sample = next;
	}
	if (node == NO_ID)
		visit(tree, node, (struct cause){ .kind = CAUSE_UNCLEAR, .sample = NO_ID });
}

static bool is_rare(const struct node *node)
{
	return cost_percent(node->moments, MOMENTS) < CAUSE_MIN_PERCENT &&
	       node->cause.kind <= CAUSE_RUNNING;
}

/* Or a thread that does a little of many things would seem to be no cause at all. */
static void sum_rare_places(struct tree *tree)
{
	const size_t count = tree->nodes.len;
	AUTO_VEC u32_vec sum_of = { 0 };
	vec_resize(&sum_of, count);
	for (size_t i = 0; i < count; i++) {
		const struct node node = tree->nodes.data[i];
		if (!is_rare(&node))
			continue;
		sum_of.data[i] = visit(tree, node.parent,
				       (struct cause){ .kind = node.cause.kind,
						       .comm = node.cause.comm,
						       .state = node.cause.state,
						       .is_spread = true,
						       .sample = node.cause.sample });
		tree->nodes.data[sum_of.data[i]].moments += node.moments - 1;
	}
	/* A sum that is rare too says less than its parts. */
	for (size_t i = 0; i < count; i++)
		if (sum_of.data[i] && !is_rare(&tree->nodes.data[sum_of.data[i]]))
			tree->nodes.data[i].moments = 0;
	for (size_t i = count; i < tree->nodes.len; i++)
		if (is_rare(&tree->nodes.data[i]))
			tree->nodes.data[i].moments = 0;
}

static void list_below(struct wait_causes *causes, struct tree *tree, uint32_t parent)
{
	for (;;) {
		uint32_t best = NO_ID;
		for (uint32_t i = 0; i < tree->nodes.len; i++) {
			const struct node *node = &tree->nodes.data[i];
			if (node->parent == parent && node->moments >= MIN_MOMENTS &&
			    (best == NO_ID || node->moments > tree->nodes.data[best].moments))
				best = i;
		}
		if (best == NO_ID)
			return;
		struct node *node = &tree->nodes.data[best];
		node->cause.percent = cost_percent(node->moments, MOMENTS);
		node->moments = 0;
		vec_push(&causes->chain, node->cause);
		list_below(causes, tree, best);
	}
}

/* Anywhere in its share of the time, or it could beat with a periodic wait. */
static uint64_t moment_ns(uint64_t moment, uint64_t all_ns)
{
	const uint64_t within = moment * 40503 % 65536;
	return (uint64_t)((unsigned __int128)all_ns * (moment * 65536 + within) /
			  (MOMENTS * UINT64_C(65536)));
}

static void add_chain(struct wait_causes *causes, struct wait_table *table, const uint32_t *samples,
		      size_t count, uint64_t all_ns)
{
	uint64_t passed_ns = 0;
	struct tree tree = { .table = table };
	uint64_t at_ns = moment_ns(0, all_ns);
	for (size_t i = 0, moment = 0; i < count; i++) {
		const struct wait_span wait =
			lives_span(&table->lives, samples[i], wait_table_range(table, samples[i]));
		for (; moment < MOMENTS && at_ns - passed_ns < wait.end_ns - wait.start_ns;
		     at_ns = moment_ns(++moment, all_ns))
			follow(&tree, samples[i], wait.start_ns + (at_ns - passed_ns));
		passed_ns += wait.end_ns - wait.start_ns;
	}
	sum_rare_places(&tree);
	list_below(causes, &tree, NO_ID);
	vec_deinit(&tree.nodes);
	hashmap_deinit(&tree.by_key);
}

void wait_causes_init(struct wait_causes *causes, struct wait_table *table,
		      const struct wait_path *path)
{
	*causes = (struct wait_causes){ 0 };
	const uint32_t *samples = table->samples.data + path->samples.first;
	const bool is_large = path->samples.count >= MIN_WAITS_FOR_A_THREAD;
	CLEANUP(place_cache_deinit) struct place_cache own_places = { 0 };
	struct waker_job job = { causes, table, is_large ? &own_places : &table->places, samples,
				 path->samples.count };
	struct parallel_task task = { 0 };
	if (is_large)
		parallel_start(&task, add_wakers, &job);
	else
		add_wakers(&job, 0);
	add_chain(causes, table, samples, path->samples.count, path->sum.time_ns);
	parallel_finish(&task);
}

void wait_causes_deinit(struct wait_causes *causes)
{
	vec_deinit(&causes->wakers);
	vec_deinit(&causes->chain);
}
