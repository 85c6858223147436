#include "record/lookahead.h"

#include "record/code/user_binary.h"
#include "record/host/thread.h"
#include "record/rings/drain.h"

#include <stdatomic.h>

enum {
	/* With fewer, the main thread keeps up by itself. */
	MIN_CPUS = 32,
	CPUS_PER_THREAD = 16,
	MAX_THREADS = 31,
	/* Waking a thread costs about as much as a few samples. */
	RECORDS_PER_THREAD = 64,
	RECORDS_PER_TURN = 16,
	PREFETCH_DISTANCE = 2,
	/* Holds a usual sample's fields up to its stack. */
	SAMPLE_START_SIZE = 384,
};

struct lookahead {
	struct lookahead_input input;
	struct crew *crew;
	const struct order_item *items;
	size_t count;
	atomic_size_t next; /* the first item that no thread has taken */
	struct preview previews[LOOKAHEAD_SLICE];
	VEC(struct early_walker *) walkers; /* by member; NULL until it has work */
};

/* A process's code, as far as that is known without loading anything. */
struct loaded_code {
	const struct binary_cache *binaries;
	const struct address_space *space;
	struct prefetch_list *wanted;
};

size_t lookahead_thread_count(size_t sampled_cpus, size_t usable_cpus)
{
	if (sampled_cpus < MIN_CPUS || !usable_cpus)
		return 0;
	return MIN(MIN(sampled_cpus / CPUS_PER_THREAD, usable_cpus - 1), (size_t)MAX_THREADS);
}

struct lookahead *lookahead_create(const struct lookahead_input *input, size_t thread_count)
{
	struct lookahead *lookahead = xcalloc(1, sizeof(*lookahead));
	lookahead->input = *input;
	lookahead->crew = crew_create(THREAD_UNWIND, thread_count);
	vec_resize(&lookahead->walkers, 1 + thread_count);
	return lookahead;
}

void lookahead_destroy(struct lookahead *lookahead)
{
	if (!lookahead)
		return;
	crew_destroy(lookahead->crew);
	vec_for_each(walker, &lookahead->walkers)
		early_walker_destroy(*walker);
	vec_deinit(&lookahead->walkers);
	free(lookahead);
}

static bool find_loaded_region(void *context, uint64_t runtime_addr, struct unwind_region *ret)
{
	const struct loaded_code *code = context;
	const struct mapping *mapping = address_space_find(code->space, runtime_addr);
	if (!mapping)
		return false;
	*ret = (struct unwind_region){ .mapping = *mapping };
	prefetch_list_add(code->wanted, mapping);
	const struct object *object = binary_cache_find_open(code->binaries, &ret->mapping);
	if (object) {
		ret->mapping.object = object->serial;
		ret->kind = object->info.kind;
		ret->table = object->binary->table;
	}
	return true;
}

/* The stream of a sample that the recorder will unwind, or NULL. */
static const struct stream *decode(const struct lookahead_input *input,
				   const struct queue_entry *entry, struct perf_sample *ret)
{
	const struct stream *stream =
		entry->kind == ENTRY_SAMPLE ? drain_decode_sample(input->table, entry, ret) : NULL;
	if (!stream || stream->role != STREAM_SAMPLES ||
	    stream->method.user_frames != USER_FRAMES_UNWOUND ||
	    (input->table->target->filtered && !lineage_holds(input->lineage, &ret->origin)))
		return NULL;
	return stream;
}

static void list_task(const struct tasks *tasks, const struct task *task,
		      struct prefetch_list *list)
{
	const struct process *process = task->process;
	prefetch_list_add_slot(list, &tasks->task_by_tid, task->tid);
	prefetch_list_add(list, &tasks->tasks.data[hashmap_get(&tasks->task_by_tid, task->tid)]);
	prefetch_list_add(list, task);
	prefetch_list_add(list, &task->tag);
	prefetch_list_add(list, process);
	prefetch_list_add(list, &process->runtime_tag);
	prefetch_list_add(list, process->maps);
}

static void make_preview(const struct lookahead_input *input, struct early_walker *walker,
			 const struct queue_entry *entry, struct preview *ret)
{
	const struct stream *stream = decode(input, entry, &ret->sample);
	const struct task *task =
		stream ? tasks_find(&input->tracker->tasks, ret->sample.origin.tid) : NULL;
	ret->stream = NULL;
	if (!task)
		return;
	struct loaded_code code = { &input->tracker->binaries, &task->process->maps->space,
				    &ret->wanted };
	const struct unwind_space space = { find_loaded_region, &code, SERIAL_UNKNOWN_USER, NULL };
	struct early_walk *walk = &ret->stack.walk;
	ret->wanted.count = 0;
	list_task(&input->tracker->tasks, task, &ret->wanted);
	if (ret->sample.kernel_chain_len)
		prefetch_list_add(&ret->wanted, ret->sample.kernel_chain);
	if (!early_walk_make(walker, &ret->sample.user, &space, walk))
		return;
	const struct file_sink *file = input->destination->file.sink;
	ret->stack.callers = file ? file_sink_find_prefix(file, walk->end, walk->frames,
							  walk->frame_count, &ret->wanted)
				  : (struct stack_prefix){ 0 };
	ret->stream = stream;
}

static void work(void *context, size_t member)
{
	struct lookahead *lookahead = context;
	struct early_walker **walker = &lookahead->walkers.data[member];
	*walker = *walker ?: early_walker_create();
	/* The main thread must see each item taken. The others leave theirs to those with room. */
	while (!member || !early_walker_is_full(*walker)) {
		const size_t first = atomic_fetch_add(&lookahead->next, RECORDS_PER_TURN);
		const size_t end = MIN(first + RECORDS_PER_TURN, lookahead->count);
		if (first >= end)
			return;
		for (size_t i = first; i < end; i++) {
			if (i + 1 < end)
				queue_entry_prefetch(lookahead->items[i + 1].record);
			make_preview(&lookahead->input, *walker, lookahead->items[i].record,
				     &lookahead->previews[i]);
		}
	}
}

struct preview *lookahead_run(struct lookahead *lookahead, const struct order_item *items,
			      size_t count)
{
	if (count < (size_t)2 * RECORDS_PER_THREAD)
		return NULL;
	lookahead->items = items;
	lookahead->count = count;
	lookahead->next = 0;
	vec_for_each(walker, &lookahead->walkers)
		if (*walker)
			early_walker_clear(*walker);
	crew_run(lookahead->crew, count / RECORDS_PER_THREAD - 1, work, lookahead);
	return lookahead->previews;
}

/* All of it is in other CPUs' caches, and the first step tells where the rest is. */
void lookahead_prefetch(const struct lookahead *lookahead, size_t index)
{
	if (index + 2 * PREFETCH_DISTANCE >= lookahead->count)
		return;
	const struct preview *preview = &lookahead->previews[index + PREFETCH_DISTANCE];
	cache_prefetch_range(preview + PREFETCH_DISTANCE, sizeof(*preview));
	if (!preview->stream) {
		cache_prefetch_range(lookahead->items[index + PREFETCH_DISTANCE].record,
				     SAMPLE_START_SIZE);
		return;
	}
	const struct early_walk *walk = &preview->stack.walk;
	prefetch_list_issue(&preview->wanted);
	cache_prefetch_range(walk->frames, walk->frame_count * sizeof(struct raw_frame));
	cache_prefetch_range(walk->lookups, walk->lookup_count * sizeof(struct region_lookup));
}

struct crew_usage lookahead_usage(const struct lookahead *lookahead)
{
	return crew_usage(lookahead->crew);
}
