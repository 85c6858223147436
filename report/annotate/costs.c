/* Gives instructions their samples: those taken on them, and those taken in what they called. */
#include "report/annotate/annotator.h"

#include <inttypes.h>

/* Samples with one stack, and no poke between them. */
struct bunch {
	uint32_t stack;
	uint64_t time_ns;
	struct cost cost;
};

struct call {
	uint32_t instruction;
	uint32_t function;
	uint64_t weight;
};

struct counter_state {
	struct annotator *annotator;
	/* By stack: the deepest node on its path whose parent is one of our frames, or NO_ID. */
	uint32_t *called;
	uint32_t *last_bunch; /* by instruction, so that recursion counts once */
	VEC(struct bunch) bunches;
	VEC(struct call) calls;
	struct hashmap call_by_pair;
	uint64_t strays;
};

static const struct profile_frame *frame_of(const struct annotator *annotator, uint32_t stack)
{
	return &annotator->profile->frames.data[annotator->profile->stacks.data[stack].frame];
}

static bool is_ours(const struct annotator *annotator, uint32_t stack)
{
	return !profile_stack_is_root(stack) &&
	       annotator->part_of_function.data[frame_of(annotator, stack)->function] != NO_ID;
}

static void find_calls(struct counter_state *state)
{
	const struct profile *profile = state->annotator->profile;
	state->called = xcalloc(profile->stacks.len, sizeof(*state->called));
	AUTO_FREE bool *ours = xcalloc(profile->stacks.len, sizeof(bool));
	for (uint32_t i = 0; i < profile->stacks.len; i++) {
		const uint32_t parent = profile->stacks.data[i].parent;
		const uint32_t own = annotator_own_stack(state->annotator, i);
		ours[i] = is_ours(state->annotator, own);
		state->called[i] = parent == NO_ID	      ? NO_ID
				   : ours[parent] && own == i ? i
							      : state->called[parent];
	}
}

static void gather_bunches(struct counter_state *state)
{
	const struct annotator *annotator = state->annotator;
	const struct profile_samples *samples = &annotator->profile->samples;
	struct hashmap by_stack_and_era = { 0 };
	for (size_t i = 0; i < samples->len; i++) {
		const uint32_t stack = annotator_own_stack(annotator, samples->stack[i]);
		if (!selection_whole_has(annotator->selection, i) ||
		    (state->called[stack] == NO_ID && !is_ours(annotator, stack)))
			continue;
		const size_t era = vec_upper_bound(&annotator->pokes, time_ns, samples->time_ns[i]);
		const uint32_t bunch =
			hashmap_intern(&by_stack_and_era, hashmap_pair(stack, (uint32_t)era),
				       (uint32_t)state->bunches.len);
		if (bunch >= state->bunches.len)
			vec_push(&state->bunches,
				 (struct bunch){ .stack = stack, .time_ns = samples->time_ns[i] });
		cost_add(&state->bunches.data[bunch].cost, selection_cost(annotator->selection, i));
	}
	hashmap_deinit(&by_stack_and_era);
}

/*
 * A frame with others beneath it points past a call or a system call, or at an instruction that
 * was interrupted. In the kernel's own callchains only the code can tell which.
 */
static uint32_t calling_instruction(const struct annotator *annotator,
				    const struct profile_frame *frame, uint64_t time_ns)
{
	if (annotator->result->is_by_line)
		return annotator_instruction_of(annotator, frame, time_ns);
	const uint32_t before = annotator_instruction_at(annotator, frame->addr - 1, time_ns);
	const uint32_t at = annotator_instruction_at(annotator, frame->addr, time_ns);
	if (before == NO_ID || at == NO_ID || before == at)
		return before == NO_ID ? at : before;
	const struct annotation_line *line = &annotator->instructions.data[before].line;
	/* A call that has just been patched away is still on the stacks that entered it. */
	const bool called = frame->is_return && (line->flow == FLOW_CALL || line->patched);
	return called || line->flow == FLOW_SYSCALL ? before : at;
}

static void count_call(struct counter_state *state, uint32_t instruction, uint32_t function,
		       uint64_t weight)
{
	const uint32_t call =
		hashmap_intern(&state->call_by_pair, hashmap_pair(instruction, function),
			       (uint32_t)state->calls.len);
	if (call >= state->calls.len)
		vec_push(&state->calls, (struct call){ instruction, function, 0 });
	state->calls.data[call].weight += weight;
}

static void count_bunch(struct counter_state *state, uint32_t index)
{
	struct annotator *annotator = state->annotator;
	const struct bunch *bunch = &state->bunches.data[index];
	cost_add(&annotator->result->total, bunch->cost);
	if (is_ours(annotator, bunch->stack)) {
		const struct profile_frame *leaf = frame_of(annotator, bunch->stack);
		const uint32_t at = annotator_instruction_of(annotator, leaf, bunch->time_ns);
		cost_add(&annotator->result->self, bunch->cost);
		if (at == NO_ID)
			state->strays += bunch->cost.samples;
		else
			cost_add(&annotator->instructions.data[at].line.self, bunch->cost);
	}
	for (uint32_t node = state->called[bunch->stack]; node != NO_ID;) {
		const uint32_t caller = annotator_own_stack(
			annotator, annotator->profile->stacks.data[node].parent);
		const uint32_t at =
			calling_instruction(annotator, frame_of(annotator, caller), bunch->time_ns);
		if (at != NO_ID && state->last_bunch[at] != index + 1) {
			state->last_bunch[at] = index + 1;
			cost_add(&annotator->instructions.data[at].line.beneath, bunch->cost);
			count_call(state, at, frame_of(annotator, node)->function,
				   bunch->cost.weight);
		}
		node = state->called[caller];
	}
}

static int compare_calls(const void *left, const void *right)
{
	const struct call *a = left, *b = right;
	return COMPARE(a->instruction, b->instruction)
		       ?: COMPARE(b->weight, a->weight) ?: COMPARE(a->function, b->function);
}

/* Whether the instruction's own text names the function that the stacks show beneath it. */
static bool leads_to(const struct annotator *annotator, const struct annotator_instruction *it,
		     const struct profile_function *function)
{
	return it->target_kind == TARGET_CODE && it->target == function->start &&
	       (function->object == annotator->result->subject.object ||
		object_kind_is_kernel(annotator->object->kind));
}

/* Pointers, retpolines, the PLT, tail calls and faults all hide where the time went. */
static void name_callees(struct counter_state *state)
{
	struct annotator *annotator = state->annotator;
	vec_sort(&state->calls, compare_calls);
	for (size_t i = 0; i < state->calls.len; i++) {
		const struct call *call = &state->calls.data[i];
		struct annotator_instruction *it = &annotator->instructions.data[call->instruction];
		const struct profile_function *function =
			&annotator->profile->functions.data[call->function];
		if ((i && call[-1].instruction == call->instruction) ||
		    leads_to(annotator, it, function))
			continue;
		const bool calls = it->line.flow == FLOW_CALL || it->line.flow == FLOW_SYSCALL;
		const char *share = "";
		if (call->weight < it->line.beneath.weight)
			share = annotator_format(
				annotator, " (%.0f%%)",
				cost_percent(call->weight, it->line.beneath.weight));
		it->line.comment = annotator_format(
			annotator, "%s%s%s %s%s", it->line.comment, *it->line.comment ? " " : "",
			calls ? "->" : "interrupted by",
			profile_text(annotator->profile, function->name), share);
		if (it->line.flow != FLOW_BRANCH && it->line.flow != FLOW_JUMP)
			it->line.callee = annotator_add_callee(
				annotator, subject_of_function(annotator->profile, call->function),
				function->start);
	}
}

void costs_count(struct annotator *annotator)
{
	struct counter_state state = {
		.annotator = annotator,
		.last_bunch = xcalloc(annotator->instructions.len, sizeof(*state.last_bunch)),
	};
	find_calls(&state);
	gather_bunches(&state);
	for (uint32_t i = 0; i < state.bunches.len; i++)
		count_bunch(&state, i);
	name_callees(&state);
	if (state.strays)
		vec_push(&annotator->result->notes,
			 annotator_format(annotator,
					  "%" PRIu64 " samples lie beyond the code that is known",
					  state.strays));
	free(state.called);
	free(state.last_bunch);
	vec_deinit(&state.bunches);
	vec_deinit(&state.calls);
	hashmap_deinit(&state.call_by_pair);
}

void costs_list_hits(struct annotator *annotator)
{
	const struct profile_samples *samples = &annotator->profile->samples;
	AUTO_FREE bool *ours = xcalloc(annotator->profile->stacks.len, sizeof(bool));
	for (uint32_t stack = 0; stack < annotator->profile->stacks.len; stack++)
		ours[stack] = is_ours(annotator, annotator_own_stack(annotator, stack));
	for (uint32_t i = 0; i < samples->len; i++) {
		if (!ours[samples->stack[i]] || !selection_whole_has(annotator->selection, i))
			continue;
		const uint32_t at = annotator_instruction_of(
			annotator,
			frame_of(annotator, annotator_own_stack(annotator, samples->stack[i])),
			samples->time_ns[i]);
		if (at != NO_ID)
			vec_push(&annotator->result->hits, (struct annotation_hit){ i, at });
	}
}
