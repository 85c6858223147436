#include "report/model/wait_table.h"

#define NO_DRAFT (NO_ID - 1)

enum {
	LONGEST_KEPT = 10,
	IDLE_LIFE_PERCENT = 90,
};

/* A path, while the samples are dealt out. */
struct draft {
	struct wait_row row; /* that it would have alone */
	struct wait_path path;
	uint64_t row_key;
	uint32_t row_index;
	bool is_nap;
	uint64_t unprompted_ns; /* of waits that a timer ended, or nothing did */
	/* These two are of the whole recording: any stall fills a range that is narrow enough. */
	uint64_t waited_ns;
	uint64_t lived_ns; /* by its threads */
};

struct drafts {
	VEC(struct draft) all;
	struct hashmap by_key;
	struct hashmap by_origin; /* a short cut to the same */
	struct hashmap seen;	  /* pairs of a path and a life */
	u32_vec of_sample;	  /* for each of the table's samples */
};

static const struct profile_input *input_of(const struct profile *profile, uint32_t thread)
{
	return &profile->inputs.data[profile->threads.data[thread].input];
}

static void add_sum(struct wait_sum *sum, struct wait_sum more)
{
	if (!sum->count || more.longest_ns > sum->longest_ns) {
		sum->longest_ns = more.longest_ns;
		sum->longest_sample = more.longest_sample;
	}
	sum->time_ns += more.time_ns;
	sum->count += more.count;
	sum->estimated_ns += more.estimated_ns;
}

static bool is_new(struct hashmap *seen, uint32_t kind, uint32_t life)
{
	const size_t known = seen->len;
	hashmap_intern(seen, hashmap_pair(kind, life), 0);
	return seen->len > known;
}

/* Returns the key of the sample's path. */
static uint64_t describe(struct wait_table *table, uint32_t sample, const struct wait *wait,
			 struct draft *ret)
{
	const struct profile *profile = table->selection->profile;
	struct wait_row row = { .comm = profile->threads.data[profile->samples.thread[sample]].comm,
				.state = wait->state,
				.place = wait_table_place(table, profile->samples.stack[sample]),
				.lock_name = wait->lock_name,
				.lock_addr = wait->lock_addr };
	const uint64_t path = row.place.path;
	if (!wait_state_is_blocked(wait->state))
		row.place = (struct place_in_code){ .frame = row.place.frame };
	*ret = (struct draft){
		.row = row,
		.is_nap = strstr(profile_text(profile, row.place.reason), "nanosleep"),
	};
	ret->row_key = hashmap_key(hashmap_key(hashmap_pair(row.comm, row.state), row.lock_name),
				   hashmap_pair(row.place.own, row.place.reason));
	return hashmap_key(ret->row_key, path);
}

/* The index of the sample's path, or NO_DRAFT. Add none after one has been found missing. */
static uint32_t find_draft(struct wait_table *table, struct drafts *drafts, uint32_t sample,
			   const struct wait *wait, bool may_add)
{
	const struct profile *profile = table->selection->profile;
	const str_id comm = profile->threads.data[profile->samples.thread[sample]].comm;
	const uint64_t origin = hashmap_key(hashmap_pair(comm, profile->samples.stack[sample]),
					    hashmap_pair(wait->state, wait->lock_name));
	uint32_t index = hashmap_get(&drafts->by_origin, origin);
	if (LIKELY(index != NO_ID))
		return index;
	struct draft draft;
	index = hashmap_intern(&drafts->by_key, describe(table, sample, wait, &draft),
			       may_add ? (uint32_t)drafts->all.len : NO_DRAFT);
	if (index == drafts->all.len)
		vec_push(&drafts->all, draft);
	hashmap_put(&drafts->by_origin, origin, index);
	return index;
}

static bool is_unprompted(const struct wait_table *table, uint32_t sample,
			  const struct draft *draft, const struct wait *wait)
{
	const struct profile *profile = table->selection->profile;
	return wait->interrupt == INTERRUPT_TIMER ||
	       (!wait->waker_tid && (!wait->interrupt || wait->interrupt == INTERRUPT_UNKNOWN) &&
		(profile->samples.time_ns[sample] >=
			 input_of(profile, profile->samples.thread[sample])->end_ns ||
		 draft->is_nap));
}

static void add_sample(struct wait_table *table, struct drafts *drafts, uint32_t sample)
{
	const struct wait wait = wait_table_read(table, sample);
	const uint64_t time_ns = wait.end_ns - wait.start_ns;
	const uint32_t path = find_draft(table, drafts, sample, &wait, true);
	struct draft *draft = &drafts->all.data[path];
	vec_push(&drafts->of_sample, path);
	vec_push(&table->samples, sample);
	draft->path.samples.count++;
	add_sum(&draft->path.sum, (struct wait_sum){ time_ns, wait.count, wait.longest_ns,
						     wait.is_estimate ? time_ns : 0, sample });
	draft->row.has_many_locks |= !wait.lock_name && wait.lock_addr != draft->row.lock_addr;
	draft->unprompted_ns += is_unprompted(table, sample, draft, &wait) ? time_ns : 0;
	const uint32_t index = lives_of_sample(&table->lives, sample);
	draft->waited_ns += table->selection->profile->samples.period[sample];
	if (is_new(&drafts->seen, path, index) && index != NO_ID)
		draft->lived_ns +=
			table->lives.all.data[index].end_ns - table->lives.all.data[index].start_ns;
}

/* Adds what the selected threads waited at the same places outside the selection. */
static void add_unselected(struct wait_table *table, struct drafts *drafts)
{
	const struct lives *lives = &table->lives;
	const struct profile_samples *samples = &lives->profile->samples;
	AUTO_FREE bool *is_selected = xcalloc(lives->all.len + 1, sizeof(bool));
	hashmap_for_each(pair, &drafts->seen)
		if ((uint32_t)pair->key != NO_ID)
			is_selected[(uint32_t)pair->key] = true;
	for (uint32_t sample = 0; sample < samples->len; sample++) {
		const uint32_t life = lives_of_sample(lives, sample);
		if (selection_whole_has(table->selection, sample) || life == NO_ID ||
		    !is_selected[life] || samples->event[sample] != lives->wait_event)
			continue;
		const struct wait wait = lives_read_wait(lives, sample);
		const uint32_t path = find_draft(table, drafts, sample, &wait, false);
		if (hashmap_get(&drafts->seen, hashmap_pair(path, life)) != NO_ID)
			drafts->all.data[path].waited_ns += wait.end_ns - wait.start_ns;
	}
}

static bool is_idle(const struct profile *profile, const struct draft *draft)
{
	const struct wait_row *row = &draft->row;
	const uint64_t time_ns = draft->path.sum.time_ns;
	const struct profile_stack *stack =
		&profile->stacks.data[profile->samples.stack[draft->path.sum.longest_sample]];
	const bool is_kernel_thread = stack->end == END_NO_USER && stack->depth > 1;
	if (row->state != WAIT_SLEEPING || row->place.takes_lock || row->lock_addr >> 63)
		return false;
	/* Without the program's own frames, nothing says what a futex stands for. */
	const bool may_be_lock =
		row->place.own ? row->place.mentions_lock
			       : !row->place.reason ||
					 strstr(profile_text(profile, row->place.reason), "futex");
	return is_kernel_thread || row->place.awaits_end || draft->unprompted_ns > time_ns / 2 ||
	       (!may_be_lock &&
		cost_percent(draft->waited_ns, draft->lived_ns) >= IDLE_LIFE_PERCENT);
}

static int compare_by_time(const struct wait_sum *a, const struct wait_sum *b)
{
	return COMPARE(b->time_ns, a->time_ns) ?: COMPARE(a->longest_sample, b->longest_sample);
}

static int compare_paths(const void *left, const void *right)
{
	return compare_by_time(&((const struct wait_path *)left)->sum,
			       &((const struct wait_path *)right)->sum);
}

static int compare_rows(const void *left, const void *right)
{
	const struct wait_row *a = left, *b = right;
	return COMPARE(a->is_idle, b->is_idle) ?: compare_by_time(&a->sum, &b->sum);
}

static void make_rows(struct wait_table *table, struct drafts *drafts)
{
	CLEANUP(hashmap_deinit) struct hashmap row_by_key = { 0 };
	vec_for_each(draft, &drafts->all) {
		draft->row.is_idle = is_idle(table->selection->profile, draft);
		draft->row_index =
			hashmap_intern(&row_by_key, hashmap_key(draft->row_key, draft->row.is_idle),
				       (uint32_t)table->rows.len);
		if (draft->row_index == table->rows.len)
			vec_push(&table->rows, draft->row);
		struct wait_row *row = &table->rows.data[draft->row_index];
		add_sum(&row->sum, draft->path.sum);
		row->has_many_locks |= draft->row.has_many_locks ||
				       (!row->lock_name && row->lock_addr != draft->row.lock_addr);
		row->place.is_frozen &= draft->row.place.is_frozen;
		row->path_count++;
		*(row->is_idle			      ? &table->idle_ns
		  : wait_state_is_blocked(row->state) ? &table->blocked_ns
						      : &table->runnable_ns) +=
			draft->path.sum.time_ns;
	}
}

/* Returns the length that a wait must exceed from now on. */
static uint64_t keep_if_long(struct wait_table *table, uint32_t sample)
{
	const struct wait wait = wait_table_read(table, sample);
	u32_vec *longest = &table->longest;
	size_t at = longest->len;
	while (wait.count == 1 && at &&
	       wait_table_read(table, longest->data[at - 1]).longest_ns < wait.longest_ns)
		at--;
	if (wait.count == 1 && at < LONGEST_KEPT) {
		vec_splice(longest, at, 0, 1);
		longest->data[at] = sample;
		longest->len = MIN(longest->len, (size_t)LONGEST_KEPT);
	}
	return longest->len < LONGEST_KEPT
		       ? 0
		       : wait_table_read(table, longest->data[LONGEST_KEPT - 1]).longest_ns;
}

static void count_threads(struct wait_table *table, const struct drafts *drafts)
{
	CLEANUP(hashmap_deinit) struct hashmap counted = { 0 };
	hashmap_for_each(pair, &drafts->seen) {
		const uint32_t row = drafts->all.data[pair->key >> 32].row_index;
		table->rows.data[row].threads += is_new(&counted, row, (uint32_t)pair->key);
		table->threads += is_new(&counted, NO_ID, (uint32_t)pair->key);
	}
}

/* Puts the samples in the order of their paths, and finds the longest. */
static void deal_samples(struct wait_table *table, struct drafts *drafts)
{
	uint32_t next = 0;
	vec_for_each(draft, &drafts->all) {
		draft->path.samples.first = next;
		next += draft->path.samples.count;
		draft->path.samples.count = 0;
	}
	AUTO_VEC u32_vec in_time_order = table->samples;
	table->samples = (u32_vec){ 0 };
	vec_resize(&table->samples, in_time_order.len);
	const uint64_t *periods = table->selection->profile->samples.period;
	uint64_t bar_ns = 0;
	for (size_t i = 0; i < in_time_order.len; i++) {
		const uint32_t sample = in_time_order.data[i];
		struct draft *draft = &drafts->all.data[drafts->of_sample.data[i]];
		table->samples.data[draft->path.samples.first + draft->path.samples.count++] =
			sample;
		if (!draft->row.is_idle && (!bar_ns || periods[sample] > bar_ns))
			bar_ns = keep_if_long(table, sample);
	}
}

static void deal_paths(struct wait_table *table, const struct drafts *drafts)
{
	uint32_t next = 0;
	vec_for_each(row, &table->rows) {
		row->first_path = next;
		next += row->path_count;
		row->path_count = 0;
	}
	vec_resize(&table->paths, next);
	vec_for_each(draft, &drafts->all) {
		struct wait_row *row = &table->rows.data[draft->row_index];
		struct wait_path *path = &table->paths.data[row->first_path + row->path_count++];
		*path = draft->path;
		path->stack = table->selection->profile->samples.stack[path->sum.longest_sample];
	}
	vec_for_each(row, &table->rows)
		qsort(table->paths.data + row->first_path, row->path_count,
		      sizeof(*table->paths.data), compare_paths);
	vec_sort(&table->rows, compare_rows);
}

void wait_table_init(struct wait_table *table, const struct selection *selection)
{
	*table = (struct wait_table){ .selection = selection };
	lives_init(&table->lives, selection->profile);
	wait_table_refill(table);
}

void wait_table_refill(struct wait_table *table)
{
	const struct selection *selection = table->selection;
	const struct profile *profile = selection->profile;
	table->rows.len = table->paths.len = table->samples.len = table->longest.len = 0;
	table->runnable_ns = table->blocked_ns = table->idle_ns = table->threads = 0;
	vec_resize(&table->ranges, profile->inputs.len);
	for (size_t i = 0; i < profile->inputs.len; i++)
		filter_time_range(&selection->filter, &profile->inputs.data[i],
				  &table->ranges.data[i].start_ns, &table->ranges.data[i].end_ns);
	struct drafts drafts = { 0 };
	AUTO_FREE bool *through = selection_stacks_through_code(selection);
	for (uint32_t sample = 0; sample < profile->samples.len; sample++)
		if (selection_whole_has(selection, sample) &&
		    profile->samples.event[sample] == table->lives.wait_event &&
		    through[profile->samples.stack[sample]])
			add_sample(table, &drafts, sample);
	add_unselected(table, &drafts);
	make_rows(table, &drafts);
	count_threads(table, &drafts);
	deal_samples(table, &drafts);
	deal_paths(table, &drafts);
	vec_deinit(&drafts.all);
	hashmap_deinit(&drafts.by_key);
	hashmap_deinit(&drafts.by_origin);
	hashmap_deinit(&drafts.seen);
	vec_deinit(&drafts.of_sample);
}

void wait_table_deinit(struct wait_table *table)
{
	lives_deinit(&table->lives);
	vec_deinit(&table->ranges);
	vec_deinit(&table->rows);
	vec_deinit(&table->paths);
	vec_deinit(&table->samples);
	vec_deinit(&table->longest);
	place_cache_deinit(&table->places);
}
