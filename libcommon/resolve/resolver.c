#include "libcommon/resolve/resolver.h"

#include <stdio.h>

/* Stand-ins for the tasks that have no ID of their own. */
#define TID_OUTSIDE (NO_ID - 1)
#define TID_EXITED NO_ID

enum {
	LARGE_BATCH = 64
};

void resolver_deinit(struct resolver *resolver)
{
	if (resolver->unwinder)
		unwinder_destroy(TAKE(resolver->unwinder));
	free(TAKE(resolver->frames));
}

void resolver_expect(const struct resolver *resolver, size_t samples)
{
	if (resolver->unwinder && samples >= LARGE_BATCH)
		unwinder_prefetch(resolver->unwinder);
}

static void begin(struct resolver *resolver, const struct perf_origin *origin,
		  struct resolved_sample *ret)
{
	if (UNLIKELY(!resolver->frames))
		resolver->frames = xreallocarray(NULL, STACK_MAX_DEPTH, sizeof(*resolver->frames));
	const uint32_t stand_in = origin->pid ? TID_EXITED : 0;
	struct task *task = resolver_is_of_a_process(origin)
				    ? tasks_get(resolver->tasks, origin->pid, origin->tid)
				    : tasks_get(resolver->tasks, stand_in, stand_in);
	clear_quickly(ret, sizeof(*ret));
	ret->task = task;
	ret->frames = resolver->frames;
	resolver->query.process = task->process;
	resolver->query.time_ns = origin->time_ns;
}

/* In a PID namespace, the idle task and every task outside have PID 0. Only the stack tells. */
static bool is_idling(const struct resolver *resolver, const struct resolved_sample *resolved)
{
	static const char *const idle_functions[] = {
		"do_idle",	    "cpu_startup_entry",   "default_idle",
		"native_safe_halt", "pv_native_safe_halt", "cpuidle_enter_state",
		"intel_idle",	    "poll_idle",	   "acpi_idle_do_entry",
		"cpu_do_idle",	    "default_idle_call"
	};
	const struct kernel_unit *kernel = resolver->kernel->kernel;
	for (size_t i = resolved->frame_count; kernel && i--;) {
		const struct raw_frame *frame = &resolved->frames[i];
		const struct symbol *symbol =
			symtab_find(&kernel->symtab, frame->offset - frame->is_return);
		for (size_t name = 0; symbol && name < ARRAY_SIZE(idle_functions); name++)
			if (strcmp(symbol->name, idle_functions[name]) == 0)
				return true;
	}
	return false;
}

static void describe_thread(struct resolver *resolver, struct resolved_sample *resolved)
{
	const struct task *task = resolved->task;
	resolved->pid = task->process->pid;
	resolved->tid = task->tid;
	resolved->comm = task->comm;
	if (!task->tid && resolver->in_pid_namespace && !is_idling(resolver, resolved)) {
		resolved->task = tasks_get(resolver->tasks, TID_OUTSIDE, TID_OUTSIDE);
		resolved->kind = THREAD_OUTSIDE;
		resolved->comm = "[outside]";
	} else if (!task->tid) {
		resolved->kind = THREAD_IDLE;
		resolved->comm = "swapper";
	} else if (task->tid == TID_EXITED) {
		resolved->comm = "[exited]";
	} else if (!task->comm[0]) {
		snprintf(resolver->comm, sizeof(resolver->comm), ":%u", task->tid);
		resolved->comm = resolver->comm;
	}
}

static bool find_region(void *context, uint64_t runtime_addr, struct unwind_region *ret)
{
	struct resolver *resolver = context;
	const struct mapping *mapping =
		address_space_find(&resolver->query.process->maps->space, runtime_addr);
	if (!mapping)
		return false;
	*ret = (struct unwind_region){ .mapping = *mapping };
	resolver->query.runtime_addr = runtime_addr;
	resolver->find_object(resolver->context, &resolver->query, ret);
	return true;
}

static struct raw_frame frame_at(struct resolver *resolver, uint64_t runtime_addr)
{
	struct unwind_region region;
	resolver->query.needs_table = false;
	if (!find_region(resolver, runtime_addr, &region))
		return (struct raw_frame){ runtime_addr, resolver->unknown_object, false };
	return (struct raw_frame){ runtime_addr - region.mapping.start + region.mapping.offset,
				   region.mapping.object, false };
}

struct raw_frame resolver_frame_at(struct resolver *resolver, uint64_t runtime_addr)
{
	/* Where a 32-bit kernel starts may be a guess, so the process has the first word. */
	if (runtime_addr >> 63 ||
	    (kernel_space_find(resolver->kernel, runtime_addr) != NO_ID &&
	     !address_space_find(&resolver->query.process->maps->space, runtime_addr)))
		return kernel_space_frame_at(resolver->kernel, runtime_addr);
	if (resolver->query.time_ns < resolver->query.process->maps_read_ns)
		return (struct raw_frame){ 0, resolver->unknown_object, false };
	return frame_at(resolver, runtime_addr);
}

static enum stack_end cross_runtime(void *context, const struct stack_copy *stack,
				    struct registers *registers, bool is_return,
				    struct unwind_result *result)
{
	const struct resolver *resolver = context;
	return resolver->cross(resolver->context, stack, registers, is_return, result);
}

static void add_unknown_frame(struct resolver *resolver, struct resolved_sample *resolved)
{
	resolver->frames[resolved->frame_count++] =
		(struct raw_frame){ 0, resolver->unknown_object, false };
}

/* Fills resolved->unwound, whose frames follow those that the sample has. */
static void walk(struct resolver *resolver, const struct user_state *user, bool by_chain,
		 struct resolved_sample *resolved)
{
	const struct unwind_space space = { find_region, resolver, resolver->unknown_object,
					    resolver->cross ? cross_runtime : NULL };
	struct unwind_result *result = &resolved->unwound;
	result->frames = resolver->frames + resolved->frame_count;
	result->max = STACK_MAX_DEPTH - resolved->frame_count;
	result->stack_pointers = by_chain ? NULL : resolver->stack_pointers;
	resolver->query.needs_table = false;
	if (by_chain)
		unwind_fp_chain(user, &space, result);
	if (!user->regs)
		return;
	if (UNLIKELY(!resolver->unwinder))
		resolver->unwinder = unwinder_create();
	resolver->query.needs_table = true;
	if (by_chain)
		unwind_mend_fp_chain(resolver->unwinder, user, &space, result);
	else if (resolver->early_walk &&
		 early_walk_take(resolver->early_walk, user, &space, result))
		resolved->is_early = true;
	else
		unwind_stack(resolver->unwinder, user, &space, result);
}

/* A precise event's IP is exact. The chain and the registers are of a later instant. */
static bool has_skid(const struct perf_sample *sample, bool by_chain)
{
	return !sample->in_kernel && (by_chain ? perf_sample_chain_has_skid(sample)
					       : sample->ip && sample->ip != sample->user_ip);
}

static void add_walked_frames(struct resolver *resolver, const struct perf_sample *sample,
			      bool by_chain, uint32_t max_chain, struct resolved_sample *resolved)
{
	const struct user_state *user = &sample->user;
	const struct unwind_result *result = &resolved->unwound;
	walk(resolver, user, by_chain, resolved);
	/* A longer chain is not the kernel's, but that of a tool which has unwound the stack. */
	const bool hit_limit = by_chain && result->count >= user->fp_chain_len &&
			       sample->kernel_chain_len + user->fp_chain_len == max_chain;
	resolved->end = hit_limit ? END_DEPTH_LIMIT : result->end;
	const bool leaf_is_ip =
		has_skid(sample, by_chain) || (!sample->in_kernel && !result->count);
	if (leaf_is_ip)
		resolver->frames[resolved->frame_count] = frame_at(resolver, sample->ip);
	resolved->frame_count += MAX(result->count, (size_t)leaf_is_ip);
}

/* The CPU keeps the calls that have not returned. Each frame is the call instruction itself. */
static void add_branch_frames(struct resolver *resolver, const struct perf_sample *sample,
			      struct resolved_sample *resolved)
{
	uint64_t leaf = sample->ip;
	if (sample->in_kernel && sample->user.fp_chain_len)
		memcpy(&leaf, sample->user.fp_chain, sizeof(leaf));
	else if (sample->in_kernel)
		leaf = sample->user_ip
			       ?: sample->branch_count ? perf_sample_branch(sample, 0).to
						       : 0;
	resolver->frames[resolved->frame_count++] = frame_at(resolver, leaf);
	for (uint32_t i = 0; i < MIN(sample->branch_count, (uint32_t)STACK_MAX_DEPTH / 4); i++) {
		const uint64_t call = perf_sample_branch(sample, i).from;
		if (call && !(call >> 63))
			resolver->frames[resolved->frame_count++] = frame_at(resolver, call);
	}
	resolved->end = END_BRANCH_STACK;
}

/*
 * Exec loads the new program's registers last. A stack to copy shows that it has. Where no copy is
 * taken, the sign is an address in the new program's code.
 */
static bool shows_new_program(const struct process *process, const struct perf_sample *sample,
			      struct stack_method method)
{
	const struct user_state *user = &sample->user;
	if (!sample->in_kernel || method.copies_stack)
		return !sample->in_kernel || user->stack_size;
	uint64_t runtime_addr = sample->user_ip;
	if (user->fp_chain_len)
		memcpy(&runtime_addr, user->fp_chain, sizeof(runtime_addr));
	return user->fp_chain_len > 1 || address_space_find(&process->maps->space, runtime_addr);
}

static void add_user_frames(struct resolver *resolver, const struct perf_sample *sample,
			    struct stack_method method, struct resolved_sample *resolved)
{
	const struct user_state *user = &sample->user;
	struct process *process = resolved->task->process;
	const bool wants_stack = method.user_frames != USER_FRAMES_LEAF;
	const bool by_chain = !user->regs || method.user_frames <= USER_FRAMES_CHAIN;

	process->in_exec = process->in_exec && !shows_new_program(process, sample, method);
	if (process->in_exec && (user->regs || user->fp_chain_len <= 1)) {
		/* The registers are those of the program that exec is replacing. */
		resolved->end = END_NO_USER;
	} else if (sample->origin.time_ns < process->maps_read_ns) {
		add_unknown_frame(resolver, resolved);
		resolved->end = wants_stack ? END_UNMAPPED : END_NO_USER;
	} else if (method.user_frames == USER_FRAMES_BRANCHES) {
		add_branch_frames(resolver, sample, resolved);
	} else if (by_chain ? !user->fp_chain_len : sample->is_shed) {
		resolver->frames[resolved->frame_count++] =
			frame_at(resolver, sample->in_kernel ? sample->user_ip : sample->ip);
		resolved->end = sample->is_shed	      ? END_SHED
				: method.copies_stack ? END_NO_STACK
						      : END_NO_USER;
	} else if (method.user_frames == USER_FRAMES_RAW && user->regs) {
		resolved->is_raw = true;
		if (has_skid(sample, false))
			resolver->frames[resolved->frame_count++] = frame_at(resolver, sample->ip);
	} else {
		add_walked_frames(resolver, sample, by_chain, method.max_chain, resolved);
	}
}

void resolver_resolve(struct resolver *resolver, const struct perf_sample *sample,
		      struct stack_method method, struct resolved_sample *ret)
{
	begin(resolver, &sample->origin, ret);
	ret->frame_count = kernel_space_frames(resolver->kernel, sample, resolver->frames,
					       STACK_MAX_DEPTH / 2);
	ret->kernel_frame_count = ret->frame_count;
	describe_thread(resolver, ret);

	ret->is_deferred = sample->deferred_cookie && method.user_frames == USER_FRAMES_CHAIN &&
			   !sample->user.fp_chain_len && !sample->in_guest;
	const bool has_user_part =
		!sample->in_kernel || sample->user.fp_chain_len ||
		(sample->branch_count && method.user_frames == USER_FRAMES_BRANCHES) ||
		(sample->user.regs && method.user_frames != USER_FRAMES_LEAF && !ret->is_deferred);
	if (has_user_part && !sample->in_guest && resolver_is_of_a_process(&sample->origin))
		add_user_frames(resolver, sample, method, ret);
	resolver->early_walk = NULL;
	if (ret->is_deferred)
		ret->end = END_NO_STACK;
	if (!ret->frame_count && !ret->is_raw)
		add_unknown_frame(resolver, ret);
}

void resolver_resolve_thread(struct resolver *resolver, const struct perf_origin *origin,
			     enum stack_end end, struct resolved_sample *ret)
{
	begin(resolver, origin, ret);
	describe_thread(resolver, ret);
	add_unknown_frame(resolver, ret);
	ret->end = end;
}

void resolver_resolve_deferred(struct resolver *resolver, const struct perf_sideband *record,
			       enum arch arch, struct resolved_sample *ret)
{
	const struct user_state user = { .arch = arch,
					 .fp_chain = record->deferred.chain,
					 .fp_chain_len = record->deferred.len };
	begin(resolver, &record->origin, ret);
	describe_thread(resolver, ret);
	walk(resolver, &user, true, ret);
	ret->frame_count = ret->unwound.count;
	ret->end = ret->unwound.end;
}

void resolver_unwind_raw(struct resolver *resolver, const struct perf_sample *sample,
			 struct resolved_sample *resolved)
{
	walk(resolver, &sample->user, false, resolved);
}
