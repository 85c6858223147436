#include "record/tasks/observer.h"

#include "record/code/user_binary.h"
#include "record/host/machine.h"
#include "record/tasks/reachable_mappings.h"

static struct object *use_object(struct observer *observer, struct process *process,
				 uint64_t time_ns, struct mapping *mapping)
{
	struct object *object = tracker_resolve(observer->tracker, process, mapping);
	object->used_ns = time_ns;
	mapping->object = object->serial;
	return object;
}

static void find_object(void *context, const struct resolver_query *query,
			struct unwind_region *region)
{
	struct observer *observer = context;
	struct object *object =
		use_object(observer, query->process, query->time_ns, &region->mapping);
	region->kind = object->info.kind;
	if (object->binary && query->needs_table)
		region->table = user_binary_table(object->binary);
	if (object->jit && query->needs_table &&
	    !(observer->unwinds && runtimes_claim(observer->runtimes, query->runtime_addr, region)))
		jit_find_table(object->jit, query->runtime_addr, query->time_ns, region);
}

static enum stack_end cross(void *context, const struct stack_copy *stack,
			    struct registers *registers, bool is_return,
			    struct unwind_result *result)
{
	const struct observer *observer = context;
	return runtimes_cross(observer->runtimes, stack, registers, is_return, result);
}

static const struct symbol *find_near(const struct observer *observer, struct raw_frame code,
				      uint64_t distance, uint64_t *ret_offset)
{
	const struct binary_cache *binaries = &observer->tracker->binaries;
	const struct object *object = objects_find(binaries->objects, code.object);
	uint64_t elf_vaddr;
	if (!object || !object->binary || !binaries->needs_symbols ||
	    !segments_to_mapped_vaddr(object->info.segments, object->info.segment_count,
				      code.offset, &elf_vaddr))
		return NULL;
	const struct symbol *symbol =
		symtab_find(user_binary_symbols(object->binary), elf_vaddr + distance);
	*ret_offset = symbol ? elf_vaddr + distance - symbol->start : 0;
	return symbol;
}

static const struct symbol *find_symbol(void *context, struct raw_frame code, uint64_t distance)
{
	uint64_t offset;
	return find_near(context, code, distance, &offset);
}

/* A binary's variables follow its code, and keep their distance from it. */
const struct symbol *observer_find_variable(struct observer *observer, uint64_t runtime_addr,
					    uint64_t *ret_offset)
{
	struct resolver *resolver = &observer->resolver;
	const struct symbol *symbol = NULL;
	if (runtime_addr >> 63) {
		symbol = kernel_space_find_symbol(resolver->kernel, runtime_addr);
		*ret_offset = symbol ? runtime_addr - symbol->start : 0;
	} else {
		const struct address_space *space = &resolver->query.process->maps->space;
		const size_t after = vec_upper_bound(&space->mappings, start, runtime_addr);
		const uint64_t start = after ? space->mappings.data[after - 1].start : 0;
		if (after && space->mappings.data[after - 1].object != MAPPING_ANONYMOUS)
			symbol = find_near(observer, resolver_frame_at(resolver, start),
					   runtime_addr - start, ret_offset);
	}
	return symbol && symbol->kind == SYMBOL_DATA && *symbol->name ? symbol : NULL;
}

void observer_init(struct observer *observer, struct tracker *tracker, struct kernel_space *kernel,
		   struct runtimes *runtimes, bool embeds_code)
{
	*observer = (struct observer){
		.tracker = tracker,
		.runtimes = runtimes,
		.embeds_code = embeds_code,
		.resolver = { .tasks = &tracker->tasks,
			      .kernel = kernel,
			      .find_object = find_object,
			      .find_symbol = find_symbol,
			      .cross = cross,
			      .context = observer,
			      .unknown_object = SERIAL_UNKNOWN_USER,
			      .in_pid_namespace = machine_self()->in_pid_namespace },
	};
}

void observer_deinit(struct observer *observer)
{
	resolver_deinit(&observer->resolver);
	vec_deinit(&observer->reachable);
	vec_deinit(&observer->mappings);
}

static void describe(struct observer *observer, const struct resolved_sample *resolved,
		     const struct perf_origin *origin, uint64_t cgroup_id, struct observation *ret)
{
	const struct process *process = resolved->task->process;
	*ret = (struct observation){
		.time_ns = origin->time_ns,
		.cpu = origin->cpu,
		.thread = { .key = resolved->task->serial,
			    .process_start_ns = process->fork_ns,
			    .process_serial = process->serial,
			    .pid = resolved->pid,
			    .parent_pid = process->parent_pid,
			    .tid = resolved->tid,
			    .kind = resolved->kind,
			    .cgroup = "" },
		.end = resolved->end,
		.frames = resolved->frames,
		.frame_count = resolved->frame_count,
	};
	struct observed_thread *thread = &ret->thread;
	strncpy(thread->comm, resolved->comm, sizeof(thread->comm) - 1);
	if (resolver_is_of_a_process(origin))
		thread->cgroup = cgroup_paths_find(&observer->tracker->cgroups, cgroup_id,
						   process->serial, resolved->tid);
	thread->key |= *thread->cgroup ? (cgroup_id | 1U << 31) << 32 : 0;
}

static void keep_raw(struct observer *observer, const struct perf_sample *sample,
		     struct resolved_sample *resolved, struct observation *observation)
{
	struct process *process = resolved->task->process;
	reachable_mappings_list(&process->maps->space, &sample->user, sample->user_sp,
				&observer->reachable);
	observer->mappings.len = 0;
	vec_for_each(index, &observer->reachable) {
		struct mapping mapping = process->maps->space.mappings.data[*index];
		use_object(observer, process, sample->origin.time_ns, &mapping);
		vec_push(&observer->mappings, mapping);
	}
	observation->is_raw = true;
	observation->user = sample->user;
	observation->stack_addr = sample->user_sp;
	observation->mappings = observer->mappings.data;
	observation->mapping_count = observer->mappings.len;

	/* Unwinding it here too tells whose code to store, and what code krep will analyse. */
	if (observer->embeds_code)
		resolver_unwind_raw(&observer->resolver, sample, resolved);
	observation->hint_count = resolved->unwound.count;
}

static struct process *refresh_task(struct observer *observer, const struct perf_origin *origin)
{
	return resolver_is_of_a_process(origin)
		       ? tracker_refresh(observer->tracker, origin->pid, origin->tid)->process
		       : NULL;
}

void observer_observe(struct observer *observer, const struct perf_sample *sample,
		      struct stack_method method, struct observation *ret)
{
	struct resolved_sample resolved;
	struct runtime_sample occasion = observer->occasion;
	occasion.sample = sample;
	occasion.method = method;
	occasion.extras = occasion.extras ?: &(extra_vec){ 0 };
	runtimes_begin(observer->runtimes, refresh_task(observer, &sample->origin), &occasion,
		       &observer->resolver);
	observer->unwinds = method.user_frames > USER_FRAMES_CHAIN;
	const struct early_stack *early = TAKE(observer->early);
	const bool may_be_rewritten = observer->runtimes->current;
	observer->resolver.early_walk = early ? &early->walk : NULL;
	resolver_resolve(&observer->resolver, sample, occasion.method, &resolved);
	runtimes_rewrite(observer->runtimes, &occasion, &resolved);
	describe(observer, &resolved, &sample->origin, sample->cgroup_id, ret);
	observer->early_count += resolved.is_early;
	if (early && resolved.is_early && !may_be_rewritten)
		ret->prefix = &early->callers;
	if (resolved.is_raw)
		keep_raw(observer, sample, &resolved, ret);
	if (UNLIKELY(resolved.unwound.missing_size) && resolved.unwound.end == END_NO_STACK &&
	    method.user_frames != USER_FRAMES_CHAIN)
		stack_holes_fill(&observer->holes, observer->tracker->binaries.guard,
				 sample->origin.tid, sample->user_sp + sample->user.stack_size,
				 resolved.unwound.missing_size, sample->origin.time_ns);
}

void observer_observe_thread(struct observer *observer, const struct perf_origin *origin,
			     uint64_t cgroup_id, enum stack_end end, struct observation *ret)
{
	struct resolved_sample resolved;
	refresh_task(observer, origin);
	resolver_resolve_thread(&observer->resolver, origin, end, &resolved);
	describe(observer, &resolved, origin, cgroup_id, ret);
}
