#include "report/model/process_tree.h"

#include "libcommon/base/clock.h"
#include "report/model/lives.h"
#include "report/model/wall_clock.h"

#define BUSY_NS (50 * NS_PER_MS)

struct draft {
	struct process_node node;
	uint32_t parent; /* these four may be NO_ID */
	uint32_t first_child;
	uint32_t last_child;
	uint32_t next_sibling;
	bool is_real; /* no stand-in for idle CPUs, or for tasks without an ID */
	bool is_chosen;
	bool is_kept;
};

struct maker {
	const struct selection *selection;
	const struct profile *profile;
	struct draft *drafts; /* by process */
	u32_vec by_start;
	struct lives lives;
};

static void describe_processes(struct maker *maker)
{
	const struct profile *profile = maker->profile;
	for (uint32_t i = 0; i < profile->processes.len; i++) {
		const struct profile_process *process = &profile->processes.data[i];
		const struct profile_input *input = &profile->inputs.data[process->input];
		const uint64_t start_ns =
			MIN(MAX(process->start_ns, input->start_ns), input->end_ns);
		maker->drafts[i] = (struct draft){
			.node = { .process = i,
				  .start_ns = start_ns,
				  .end_ns = MAX(MIN(process->exit_ns ?: UINT64_MAX, input->end_ns),
						start_ns) },
			NO_ID,
			NO_ID,
			NO_ID,
			NO_ID,
			.is_real = process->pid && process->pid < NO_ID - 1,
		};
		if (maker->drafts[i].is_real)
			vec_push(&maker->by_start, i);
	}
	CLEANUP(hashmap_deinit) struct hashmap seen = { 0 };
	for (uint32_t i = 0; i < profile->threads.len; i++) {
		const struct profile_thread *thread = &profile->threads.data[i];
		struct draft *draft = &maker->drafts[thread->process];
		if (thread->tid == thread->pid || !draft->node.comm)
			draft->node.comm = thread->comm;
		draft->node.threads +=
			hashmap_intern(&seen, hashmap_pair(thread->process, thread->tid), i) == i;
		draft->is_chosen |= filter_keeps_thread(&maker->selection->filter, profile, i);
	}
}

static void add_times(struct maker *maker, struct process_tree *tree)
{
	const struct profile *profile = maker->profile;
	const struct profile_samples *samples = &profile->samples;
	const struct lives *lives = &maker->lives;
	tree->has_cpu_time = lives->cpu_event != NO_ID;
	tree->has_waits = lives->wait_event != NO_ID;
	for (size_t i = 0; i < samples->len; i++) {
		const struct profile_thread *thread = &profile->threads.data[samples->thread[i]];
		struct process_node *node = &maker->drafts[thread->process].node;
		uint64_t from_ns, to_ns;
		filter_time_range(&maker->selection->filter, &profile->inputs.data[thread->input],
				  &from_ns, &to_ns);
		if (samples->event[i] == lives->cpu_event && samples->time_ns[i] >= from_ns &&
		    samples->time_ns[i] < to_ns)
			node->cpu_ns += wall_clock_sample_ns(profile, i);
		if (samples->event[i] != lives->wait_event)
			continue;
		const struct wait wait = lives_read_wait(lives, i);
		const uint64_t end_ns = MIN(wait.end_ns, to_ns);
		*(wait_state_is_blocked(wait.state) ? &node->blocked_ns : &node->runnable_ns) +=
			end_ns - MIN(MAX(wait.start_ns, from_ns), end_ns);
	}
}

static int compare_starts(const void *left, const void *right, void *context)
{
	const struct profile_process *all = context;
	const uint32_t i = *(const uint32_t *)left, j = *(const uint32_t *)right;
	return COMPARE(all[i].input, all[j].input) ?: COMPARE(all[i].start_ns, all[j].start_ns) ?: COMPARE(all[i].pid, all[j].pid) ?: COMPARE(i, j);
}

static bool is_above(const struct maker *maker, uint32_t process, uint32_t other)
{
	for (size_t hops = 0; other != NO_ID && hops < STACK_MAX_DEPTH;
	     hops++, other = maker->drafts[other].parent)
		if (other == process)
			return true;
	return other != NO_ID;
}

/* A parent is the process that had its PID at the fork. Those that ran before the start have no
 * order. */
static void link_parents(struct maker *maker)
{
	const struct profile_process *all = maker->profile->processes.data;
	CLEANUP(hashmap_deinit) struct hashmap latest = { 0 };
	vec_for_each(index, &maker->by_start)
		if (!all[*index].start_ns)
			hashmap_put(&latest, hashmap_pair(all[*index].input, all[*index].pid),
				    *index);
	vec_for_each(index, &maker->by_start) {
		const struct profile_process *process = &all[*index];
		const uint32_t parent =
			hashmap_get(&latest, hashmap_pair(process->input, process->parent_pid));
		hashmap_put(&latest, hashmap_pair(process->input, process->pid), *index);
		if (parent == NO_ID || is_above(maker, *index, parent))
			continue;
		struct draft *above = &maker->drafts[parent];
		maker->drafts[*index].parent = parent;
		*(above->last_child == NO_ID ? &above->first_child
					     : &maker->drafts[above->last_child].next_sibling) =
			*index;
		above->last_child = *index;
	}
}

static int compare_ends(const void *left, const void *right, void *context)
{
	const struct draft *drafts = context;
	const uint32_t i = *(const uint32_t *)left, j = *(const uint32_t *)right;
	return COMPARE(drafts[i].node.end_ns, drafts[j].node.end_ns) ?: COMPARE(i, j);
}

/* Whether the process is known to have had work of its own for a good while up to that time. */
static bool was_busy(const struct maker *maker, uint32_t process, uint64_t time_ns)
{
	const struct lives *lives = &maker->lives;
	const struct profile_process *it = &maker->profile->processes.data[process];
	const uint32_t index = lives_find(lives, it->input, it->pid, time_ns);
	if (!lives->has_states || index == NO_ID || maker->drafts[process].node.threads > 1)
		return false;
	const struct sample_range waits = lives->all.data[index].waits;
	for (uint32_t i = MIN(lives_count_until(lives, waits, time_ns) + 1, waits.count); i--;) {
		const struct wait wait =
			lives_read_wait(lives, lives->samples.data[waits.first + i]);
		if (wait.end_ns + BUSY_NS < time_ns)
			break;
		if (wait_state_is_blocked(wait.state) && wait.start_ns <= time_ns)
			return false;
	}
	return true;
}

static void mark_deciding_children(struct maker *maker, const struct draft *parent)
{
	AUTO_VEC u32_vec ended = { 0 };
	for (uint32_t child = parent->first_child; child != NO_ID;
	     child = maker->drafts[child].next_sibling)
		if (maker->profile->processes.data[child].exit_ns)
			vec_push(&ended, child);
	if (ended.len)
		qsort_r(ended.data, ended.len, sizeof(*ended.data), compare_ends, maker->drafts);
	uint64_t until_ns = parent->node.end_ns;
	for (size_t i = ended.len; i--;) {
		struct process_node *child = &maker->drafts[ended.data[i]].node;
		if (child->end_ns > until_ns ||
		    was_busy(maker, parent->node.process, child->end_ns))
			continue;
		child->is_deciding = true;
		until_ns = child->start_ns;
	}
}

static bool is_in_range(const struct maker *maker, const struct process_node *node)
{
	uint64_t from_ns, to_ns;
	filter_time_range(
		&maker->selection->filter,
		&maker->profile->inputs.data[maker->profile->processes.data[node->process].input],
		&from_ns, &to_ns);
	return node->end_ns >= from_ns && node->start_ns < to_ns;
}

/* A chain starts at a process that has ended, below one that has not. */
static void visit(struct maker *maker, struct draft *draft, u32_vec *order)
{
	const struct profile_process *all = maker->profile->processes.data;
	const struct draft *parent = draft->parent == NO_ID ? NULL : &maker->drafts[draft->parent];
	draft->node.depth = parent ? parent->node.depth + 1 : 0;
	draft->is_chosen |= parent && parent->is_chosen;
	if (!parent || !all[draft->parent].exit_ns)
		draft->node.is_deciding =
			all[draft->node.process].exit_ns && draft->first_child != NO_ID;
	if (draft->node.is_deciding)
		mark_deciding_children(maker, draft);
	const bool is_kept = draft->is_chosen && is_in_range(maker, &draft->node);
	for (uint32_t at = draft->node.process;
	     is_kept && at != NO_ID && !maker->drafts[at].is_kept; at = maker->drafts[at].parent)
		maker->drafts[at].is_kept = true;
	vec_push(order, draft->node.process);
}

static void walk_from(struct maker *maker, uint32_t root, u32_vec *order)
{
	for (uint32_t at = root;;) {
		visit(maker, &maker->drafts[at], order);
		if (maker->drafts[at].first_child != NO_ID) {
			at = maker->drafts[at].first_child;
			continue;
		}
		while (at != root && maker->drafts[at].next_sibling == NO_ID)
			at = maker->drafts[at].parent;
		if (at == root)
			return;
		at = maker->drafts[at].next_sibling;
	}
}

void process_tree_init(struct process_tree *tree, const struct selection *selection)
{
	const struct profile *profile = selection->profile;
	AUTO_FREE struct draft *drafts = xcalloc(profile->processes.len + 1, sizeof(*drafts));
	struct maker maker = { selection, profile, .drafts = drafts };
	*tree = (struct process_tree){ 0 };
	lives_init(&maker.lives, profile);
	describe_processes(&maker);
	add_times(&maker, tree);
	if (maker.by_start.len)
		qsort_r(maker.by_start.data, maker.by_start.len, sizeof(uint32_t), compare_starts,
			profile->processes.data);
	link_parents(&maker);
	AUTO_VEC u32_vec order = { 0 };
	vec_for_each(index, &maker.by_start)
		if (drafts[*index].parent == NO_ID)
			walk_from(&maker, *index, &order);
	vec_for_each(index, &order) {
		if (drafts[*index].is_kept)
			vec_push(&tree->nodes, drafts[*index].node);
		tree->has_chain |= drafts[*index].is_kept && drafts[*index].node.is_deciding;
	}
	vec_deinit(&maker.by_start);
	lives_deinit(&maker.lives);
}

void process_tree_deinit(struct process_tree *tree)
{
	vec_deinit(&tree->nodes);
}
