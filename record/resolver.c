#include "record/resolver.h"

#include "record/machine.h"
#include "record/user/binary.h"
#include "record/user/reach.h"
#include "record/user/stack_holes.h"

#include <stdio.h>

/* Stand-ins for the tasks that have no ID of their own. */
#define TID_OUTSIDE (NO_ID - 1)
#define TID_EXITED NO_ID

enum {
	LARGE_BATCH = 64
};

struct resolver {
	struct resolver_options options;
	struct unwinder *unwinder;
	bool in_pid_namespace;
	struct stack_holes holes;
	u32_vec reached;
	VEC(struct mapping) mappings;
	struct raw_frame frames[STACK_MAX_DEPTH];

	/* Of the sample in hand. */
	struct process *process;
	uint64_t time_ns;
	bool needs_tables;
};

struct resolver *resolver_create(const struct resolver_options *options)
{
	struct resolver *resolver = xcalloc(1, sizeof(*resolver));
	resolver->options = *options;
	resolver->unwinder = unwinder_create();
	resolver->in_pid_namespace = machine_in_pid_namespace();
	return resolver;
}

void resolver_destroy(struct resolver *resolver)
{
	if (!resolver)
		return;
	unwinder_destroy(resolver->unwinder);
	vec_deinit(&resolver->reached);
	vec_deinit(&resolver->mappings);
	free(resolver);
}

void resolver_expect(const struct resolver *resolver, size_t samples)
{
	if (resolver->options.call_graph == CALL_GRAPH_LIVE && samples >= LARGE_BATCH)
		unwinder_prefetch(resolver->unwinder);
}

struct task *resolver_find_task(struct resolver *resolver, const struct perf_origin *origin)
{
	struct tracker *tracker = resolver->options.tracker;
	if (UNLIKELY(origin->tid == TID_EXITED || origin->pid == TID_EXITED))
		return tasks_get(&tracker->tasks, TID_EXITED, TID_EXITED);
	if (!origin->pid)
		return tasks_get(&tracker->tasks, 0, 0);
	return tracker_get(tracker, origin->pid, origin->tid);
}

static bool find_region(void *context, uint64_t runtime_addr, struct unwind_region *ret)
{
	struct resolver *resolver = context;
	const struct mapping *mapping =
		address_space_find(&resolver->process->maps->space, runtime_addr);
	if (!mapping)
		return false;
	ret->mapping = *mapping;
	struct object *object =
		tracker_resolve(resolver->options.tracker, resolver->process, &ret->mapping);
	object->used_ns = resolver->time_ns;
	ret->mapping.object = object->serial;
	ret->kind = object->info.kind;
	ret->table =
		object->binary && resolver->needs_tables ? user_binary_table(object->binary) : NULL;
	if (object->jit && resolver->needs_tables)
		jit_find_table(object->jit, runtime_addr, resolver->time_ns, ret);
	return true;
}

/* In a PID namespace, the idle task and every task outside have PID 0. Only the stack tells. */
static bool is_idling(const struct resolver *resolver, const struct observation *observation)
{
	static const char *const idle_functions[] = {
		"do_idle",	    "cpu_startup_entry",   "default_idle",
		"native_safe_halt", "pv_native_safe_halt", "cpuidle_enter_state",
		"intel_idle",	    "poll_idle",	   "acpi_idle_do_entry",
		"cpu_do_idle",	    "default_idle_call"
	};
	const struct kernel_unit *kernel = resolver->options.kernel->space.kernel;
	for (size_t i = observation->frame_count; kernel && i--;) {
		const struct raw_frame *frame = &observation->frames[i];
		const struct symbol *symbol =
			symtab_find(&kernel->symtab, frame->offset - frame->is_return);
		for (size_t name = 0; symbol && name < ARRAY_SIZE(idle_functions); name++)
			if (strcmp(symbol->name, idle_functions[name]) == 0)
				return true;
	}
	return false;
}

static void describe_thread(struct resolver *resolver, struct task *task,
			    const struct perf_sample *sample, struct observation *observation)
{
	struct tracker *tracker = resolver->options.tracker;
	struct observed_thread *thread = &observation->thread;
	if (!task->tid && resolver->in_pid_namespace && !is_idling(resolver, observation))
		task = tasks_get(&tracker->tasks, TID_OUTSIDE, TID_OUTSIDE);
	const struct process *process = task->process;
	*thread = (struct observed_thread){ .key = task->serial,
					    .process_start_ns = process->fork_ns,
					    .process_serial = process->serial,
					    .pid = process->pid,
					    .parent_pid = process->parent_pid,
					    .tid = task->tid,
					    .cgroup = "" };
	memcpy(thread->comm, task->comm, sizeof(thread->comm));
	if (!task->tid) {
		thread->kind = THREAD_IDLE;
		snprintf(thread->comm, sizeof(thread->comm), "swapper");
	} else if (task->tid == TID_OUTSIDE) {
		thread->kind = THREAD_OUTSIDE;
		thread->pid = thread->tid = 0;
		snprintf(thread->comm, sizeof(thread->comm), "[outside]");
	} else if (task->tid == TID_EXITED) {
		snprintf(thread->comm, sizeof(thread->comm), "[exited]");
	} else {
		thread->cgroup = cgroups_find(&tracker->cgroups, sample->cgroup_id, process->serial,
					      task->tid);
		thread->key |= *thread->cgroup ? (sample->cgroup_id | 1U << 31) << 32 : 0;
		if (!thread->comm[0])
			snprintf(thread->comm, sizeof(thread->comm), ":%u", task->tid);
	}
}

static void add_frame(struct resolver *resolver, struct observation *observation, uint64_t offset,
		      uint32_t object)
{
	resolver->frames[observation->frame_count++] = (struct raw_frame){ offset, object, false };
}

static void add_leaf(struct resolver *resolver, uint64_t runtime_addr,
		     struct observation *observation)
{
	struct unwind_region region;
	resolver->needs_tables = false;
	if (find_region(resolver, runtime_addr, &region))
		add_frame(resolver, observation,
			  runtime_addr - region.mapping.start + region.mapping.offset,
			  region.mapping.object);
	else
		add_frame(resolver, observation, runtime_addr, SERIAL_UNKNOWN_USER);
}

static bool goes_by_chain(const struct resolver *resolver, const struct user_state *user)
{
	return !user->regs || resolver->options.call_graph == CALL_GRAPH_FP;
}

static struct unwind_result unwind(struct resolver *resolver, const struct perf_sample *sample,
				   const struct observation *observation)
{
	const struct user_state *user = &sample->user;
	const struct unwind_space space = { find_region, resolver, SERIAL_UNKNOWN_USER };
	struct unwind_result result = { .frames = resolver->frames + observation->frame_count,
					.max = STACK_MAX_DEPTH - observation->frame_count };
	resolver->needs_tables = !goes_by_chain(resolver, user);
	if (resolver->needs_tables) {
		unwind_stack(resolver->unwinder, user, &space, &result);
		if (result.end == END_NO_STACK && result.missing_size)
			stack_holes_fill(&resolver->holes, resolver->options.tracker->files.guard,
					 sample->origin.tid, sample->user_sp + user->stack_size,
					 result.missing_size, resolver->time_ns);
		return result;
	}
	unwind_fp_chain(user, &space, &result);
	resolver->needs_tables = true;
	unwind_mend_fp_chain(resolver->unwinder, user, &space, &result);
	return result;
}

static void list_mappings(struct resolver *resolver, struct observation *observation)
{
	struct process *process = resolver->process;
	reach_list(&process->maps->space, &observation->user, observation->stack_addr,
		   &resolver->reached);
	resolver->mappings.len = 0;
	vec_for_each(index, &resolver->reached) {
		struct mapping mapping = process->maps->space.mappings.data[*index];
		struct object *object =
			tracker_resolve(resolver->options.tracker, process, &mapping);
		object->used_ns = resolver->time_ns;
		mapping.object = object->serial;
		vec_push(&resolver->mappings, mapping);
	}
	observation->mappings = resolver->mappings.data;
	observation->mapping_count = resolver->mappings.len;
}

static void keep_raw(struct resolver *resolver, const struct perf_sample *sample,
		     struct observation *observation)
{
	observation->is_raw = true;
	observation->user = sample->user;
	observation->stack_addr = sample->user_sp;
	list_mappings(resolver, observation);
	/* Unwinding it here too tells whose code to store, and what code krep will analyse. */
	if (resolver->options.embeds_code)
		observation->hint_count = unwind(resolver, sample, observation).count;
}

static void add_user_stack(struct resolver *resolver, const struct perf_sample *sample, bool shed,
			   struct observation *observation)
{
	const enum call_graph mode = resolver->options.call_graph;
	const struct user_state *user = &sample->user;
	struct process *process = resolver->process;
	const bool by_chain = goes_by_chain(resolver, user);
	const uint64_t ip = by_chain && !sample->in_kernel ? sample->ip : sample->user_ip ?: sample->ip;
	process->in_exec = process->in_exec && sample->in_kernel && !user->stack_size;
	if (process->in_exec && (user->regs || user->fp_chain_len <= 1)) {
		/* The registers are those of the program that exec is replacing. */
		observation->end = END_NO_USER;
	} else if (!tracker_maps_are_known(process, resolver->time_ns)) {
		add_frame(resolver, observation, 0, SERIAL_UNKNOWN_USER);
		observation->end = mode == CALL_GRAPH_NONE ? END_NO_USER : END_UNMAPPED;
	} else if (by_chain ? !user->fp_chain_len : shed) {
		add_leaf(resolver, ip, observation);
		observation->end = shed			     ? END_SHED
				   : mode == CALL_GRAPH_NONE ? END_NO_USER
							     : END_NO_STACK;
	} else if (mode == CALL_GRAPH_DWARF && user->regs) {
		keep_raw(resolver, sample, observation);
	} else {
		const struct unwind_result result = unwind(resolver, sample, observation);
		const bool hit_limit = by_chain && result.count >= user->fp_chain_len &&
				       sample->kernel_chain_len + user->fp_chain_len >=
					       resolver->options.max_chain;
		size_t outer = result.count;
		if (mode == CALL_GRAPH_FP && outer && perf_sample_chain_has_skid(sample)) {
			add_leaf(resolver, sample->ip, observation);
			outer--;
		}
		observation->frame_count += outer;
		observation->end = hit_limit ? END_DEPTH_LIMIT : result.end;
	}
}

void resolver_observe(struct resolver *resolver, struct task *task,
		      const struct perf_sample *sample, bool shed, struct observation *ret)
{
	*ret = (struct observation){ .time_ns = sample->origin.time_ns,
				     .cpu = sample->origin.cpu,
				     .frames = resolver->frames };
	ret->frame_count = kernel_space_frames(&resolver->options.kernel->space, sample,
					       resolver->frames, STACK_MAX_DEPTH / 2);
	describe_thread(resolver, task, sample, ret);

	resolver->process = task->process;
	resolver->time_ns = sample->origin.time_ns;
	const bool has_user_part =
		!sample->in_kernel || sample->user.regs || sample->user.fp_chain_len;
	if (has_user_part && !sample->in_guest && task->tid && task->tid != TID_EXITED)
		add_user_stack(resolver, sample, shed, ret);
	if (!ret->frame_count && !ret->is_raw)
		add_frame(resolver, ret, 0, SERIAL_UNKNOWN_USER);
}
