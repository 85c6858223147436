#include "record/sched/wait_stacks.h"

#include <inttypes.h>

enum {
	MAX_REMEMBERED = 1 << 16,
	MAX_KERNEL_FRAMES = 128,
	/* Beside the roles. */
	IN_SCHED_TEXT = 1 << 8,
};

static void hold(struct held_stack *stack, const struct raw_frame *frames, size_t count,
		 enum stack_end end)
{
	held_stack_clear(stack);
	vec_reserve(&stack->frames, count);
	stack->frames.len = count;
	stack->end = end;
	if (count)
		memcpy(stack->frames.data, frames, count * sizeof(*frames));
}

void held_stack_copy(struct held_stack *copy, const struct held_stack *stack)
{
	hold(copy, stack->frames.data, stack->frames.len, stack->end);
	copy->interrupt = stack->interrupt;
	copy->lock_addr = stack->lock_addr;
	copy->lock_name = stack->lock_name;
}

void held_stack_deinit(struct held_stack *stack)
{
	vec_deinit(&stack->frames);
}

void wait_stacks_deinit(struct wait_stacks *stacks)
{
	hashmap_deinit(&stacks->role_by_addr);
	strpool_deinit(&stacks->lock_names);
}

/* An enum kernel_role, perhaps with IN_SCHED_TEXT. */
static uint32_t role_of(struct wait_stacks *stacks, const struct raw_frame *frame)
{
	struct kernel_space *space = stacks->observer->resolver.kernel;
	const uint64_t addr = frame->offset - frame->is_return;
	if (!(addr >> 63) || !space->kernel)
		return ROLE_NONE;
	const uint64_t key = hashmap_key(addr, frame->object);
	uint32_t role = hashmap_get(&stacks->role_by_addr, key);
	if (LIKELY(role != NO_ID))
		return role;
	const struct symbol *function = kernel_space_find_symbol(space, addr);
	const struct mapping *sched = &space->kernel->sched_text;
	role = (function ? kernel_role_of(function->name) : ROLE_NONE) |
	       (addr >= sched->start && addr < sched->end ? IN_SCHED_TEXT : 0);
	if (stacks->role_by_addr.len >= MAX_REMEMBERED)
		hashmap_clear(&stacks->role_by_addr);
	hashmap_put(&stacks->role_by_addr, key, role);
	return role;
}

/* What is left of a stack starts within a call, as a sampled one starts within an instruction. */
static void hold_from(struct held_stack *stack, const struct raw_frame *frames, size_t first,
		      size_t count, enum stack_end end)
{
	hold(stack, frames + first, count - first, end);
	if (first < count) {
		stack->frames.data[0].offset -= frames[first].is_return;
		stack->frames.data[0].is_return = false;
	}
}

static void name_lock(struct wait_stacks *stacks, struct held_stack *stack)
{
	uint64_t offset = 0;
	const struct symbol *symbol =
		observer_find_variable(stacks->observer, stack->lock_addr, &offset);
	if (!symbol)
		return;
	AUTO_FREE char *name =
		offset ? xasprintf("%s+0x%" PRIx64, symbol->name, offset) : xstrdup(symbol->name);
	const str_id id = strpool_count(&stacks->lock_names) < MAX_REMEMBERED
				  ? strpool_add(&stacks->lock_names, name)
				  : strpool_find(&stacks->lock_names, name);
	stack->lock_name = id == NO_ID ? 0 : id;
}

void wait_stacks_take_wait(struct wait_stacks *stacks, const struct perf_sample *sample,
			   struct stack_method method, uint64_t argument, uint64_t contended_addr,
			   struct held_stack *ret)
{
	struct observation seen;
	observer_observe(stacks->observer, sample, method, &seen);
	size_t first = 0;
	uint32_t roles = 0;
	for (size_t i = 0; i < seen.frame_count && seen.frames[i].offset >> 63; i++) {
		const uint32_t role = role_of(stacks, &seen.frames[i]);
		roles |= 1U << role % 32;
		if (i == first && i + 1 < seen.frame_count &&
		    (role & IN_SCHED_TEXT || role == ROLE_TRACING || role == ROLE_SCHEDULER))
			first++;
	}
	hold_from(ret, seen.frames, first, seen.frame_count, seen.end);
	if (roles & 1U << ROLE_LOCK)
		ret->lock_addr = contended_addr;
	else if (roles & 1U << ROLE_FUTEX && !(roles & 1U << ROLE_FUTEXES))
		ret->lock_addr = argument;
	if (ret->lock_addr)
		name_lock(stacks, ret);
}

void wait_stacks_adopt(struct wait_stacks *stacks, const struct perf_origin *origin,
		       const struct held_stack *other, uint64_t argument, uint64_t contended_addr,
		       struct held_stack *ret)
{
	held_stack_copy(ret, other);
	const uint64_t lock_addr = other->lock_addr >> 63 ? contended_addr : argument;
	if (!other->lock_addr || other->lock_addr == lock_addr)
		return;
	struct observation seen;
	observer_observe_thread(stacks->observer, origin, 0, END_NO_USER, &seen);
	ret->lock_addr = lock_addr;
	ret->lock_name = 0;
	name_lock(stacks, ret);
}

static size_t count_tracing(struct wait_stacks *stacks, const struct raw_frame *frames,
			    size_t count)
{
	size_t first = 0;
	while (first + 1 < count && role_of(stacks, &frames[first]) == ROLE_TRACING)
		first++;
	return first;
}

void wait_stacks_take_waker(struct wait_stacks *stacks, const struct perf_sample *sample,
			    struct stack_method method, struct held_stack *ret)
{
	struct observation seen;
	observer_observe(stacks->observer, sample, method, &seen);
	hold_from(ret, seen.frames, count_tracing(stacks, seen.frames, seen.frame_count),
		  seen.frame_count, seen.end);
}

void wait_stacks_take_kernel_waker(struct wait_stacks *stacks, const struct perf_sample *sample,
				   bool is_interrupt, struct held_stack *ret)
{
	struct raw_frame frames[MAX_KERNEL_FRAMES];
	size_t count = kernel_space_frames(stacks->observer->resolver.kernel, sample, frames,
					   ARRAY_SIZE(frames));
	enum interrupt_kind kind = is_interrupt ? INTERRUPT_OTHER : INTERRUPT_NONE;
	for (size_t i = 0; is_interrupt && i < count; i++) {
		const enum kernel_role role =
			role_of(stacks, &frames[i]) & ~(uint32_t)IN_SCHED_TEXT;
		kind = kernel_role_refine(kind, role);
		count = role == ROLE_INTERRUPT ? i + 1 : count;
	}
	hold_from(ret, frames, count_tracing(stacks, frames, count), count, END_NO_USER);
	ret->interrupt = is_interrupt && !stacks->observer->resolver.kernel->kernel
				 ? INTERRUPT_UNKNOWN
				 : kind;
}

void wait_stacks_take_new_thread(struct wait_stacks *stacks, struct held_stack *ret)
{
	struct kernel_space *space = stacks->observer->resolver.kernel;
	for (size_t i = 0; !stacks->has_sought_new_thread && space->kernel &&
			   i < space->kernel->symtab.symbols.len;
	     i++)
		if (strcmp(space->kernel->symtab.symbols.data[i].name, "ret_from_fork") == 0)
			stacks->new_thread_addr = space->kernel->symtab.symbols.data[i].start;
	stacks->has_sought_new_thread = true;
	const struct raw_frame frame =
		stacks->new_thread_addr ? kernel_space_frame_at(space, stacks->new_thread_addr)
					: (struct raw_frame){ 0, space->unknown_object, false };
	hold(ret, &frame, 1, END_NO_USER);
}
