#include "report/model/summary.h"

#include "libcommon/base/facts.h"
#include "libcommon/base/parse.h"
#include "libcommon/base/text.h"
#include "report/model/names.h"

static const struct stack_end_text end_texts[STACK_END_COUNT] = {
	[END_NO_USER] = { "no_user_stack", "no user stack is due", "" },
	[END_COMPLETE] = { "complete", "reached the thread's root", "" },
	[END_STACK_COPY] = { "stack_copy", "deeper than the copy of the stack",
			     "build with -fno-omit-frame-pointer" },
	[END_NO_RULE] = { "no_rule", "no unwind table, and the code does not show its frame",
			  "build with -fasynchronous-unwind-tables, or record with --call-graph "
			  "dwarf and install the debug package" },
	[END_NO_BINARY] = { "no_binary", "the binary could not be read",
			    "see the note on that binary; --symfs gives krep a copy" },
	[END_UNMAPPED] = { "unmapped", "a return address outside all known code",
			   "if mapping records were lost, record with larger rings (-m)" },
	[END_BAD_RULE] = { "bad_rule", "the unwind table is wrong or leads nowhere",
			   "check the CFI directives of its hand-written assembly" },
	[END_DEPTH_LIMIT] = { "depth_limit", "more frames than the limit",
			      "raise kernel.perf_event_max_stack, or record with krec -g" },
	[END_FRAME_POINTER] = { "frame_pointer", "the chain of frame pointers stops",
				"record with krec -g, which needs no frame pointers" },
	[END_NO_STACK] = { "no_stack",
			   "the kernel could not copy the stack (exec, exit or a page fault)", "" },
	[END_SHED] = { "shed", "krec was behind and did not unwind",
		       "record at a lower rate (-F)" },
	[END_DAMAGED] = { "damaged", "the rest is in a damaged part of the file",
			  "copy the file again" },
	[END_OTHER_STACK] = { "other_stack",
			      "the rest is across a signal stack or a call between Go and C, and "
			      "the kernel copies only one stack",
			      "build with -fno-omit-frame-pointer, the C library too" },
	[END_BELOW_STACK] = { "below_stack",
			      "the frame's size is kept below the stack pointer, where the kernel "
			      "copies nothing",
			      "" },
	[END_UNSAMPLED_WAIT] = { "unsampled_wait",
				 "a wait that was timed, but among too many for each to get a "
				 "stack",
				 "" },
	[END_BRANCH_STACK] = { "branch_stack", "the CPU's stack of calls (LBR) holds no more",
			       "record with -g instead" },
	[END_PACKED] = { "packed", "its outer frames were given up to fit a size",
			 "pack the original with a larger --max-size" },
};

const struct stack_end_text *summary_explain_end(enum stack_end end)
{
	return &end_texts[end];
}

static bool has_jvm(const struct profile *profile, uint32_t input)
{
	vec_for_each(object, &profile->objects)
		if (object->input == input &&
		    strcmp(profile_text(profile, object->name), "libjvm.so") == 0)
			return true;
	return false;
}

static bool fact_is(const struct profile *profile, uint32_t input, const char *key,
		    const char *value)
{
	return strcmp(profile_fact(profile, input, key) ?: "", value) == 0;
}

const char *summary_remedy(const struct profile *profile, const struct truncation *truncation)
{
	const enum stack_end end = truncation->end;
	const struct profile_object *object = &profile->objects.data[truncation->object];
	const bool lacks_rule = end == END_NO_RULE || end == END_FRAME_POINTER ||
				end == END_UNMAPPED || end == END_BAD_RULE;
	if (lacks_rule && object->kind == OBJECT_JIT)
		return has_jvm(profile, object->input)
			       ? "have the JIT keep frame pointers (Java: "
				 "-XX:+PreserveFramePointer)"
			       : "have the JIT keep frame pointers, or write a jitdump with CFI";
	if (lacks_rule && object_traits[object->kind].is_runtime)
		return end == END_FRAME_POINTER ? end_texts[end].remedy : "";
	if (end == END_STACK_COPY && !fact_is(profile, object->input, FACT_STACK_SIZE, "1048576"))
		return "record with a larger copy, up to krec --call-graph live,1M, or build with "
		       "-fno-omit-frame-pointer";
	if (end == END_NO_RULE && fact_is(profile, object->input, FACT_CALL_GRAPH, "dwarf"))
		return "give krep the binary or its debug file (--symfs, --debug-dir), or build "
		       "with "
		       "-fasynchronous-unwind-tables";
	if (end == END_DEPTH_LIMIT && !fact_is(profile, object->input, FACT_CALL_GRAPH, "fp"))
		return "";
	return end_texts[end].remedy;
}

static bool is_call_graph(const struct profile_stack *stack)
{
	return stack->depth > 1 || (stack->depth && stack->end != END_NO_USER);
}

bool summary_has_call_graphs(const struct profile *profile)
{
	/* Branches are stacks too, so there only those of samples tell. */
	const bool by_sample = profile->branches.len;
	for (size_t i = 0; i < (by_sample ? profile->samples.len : profile->stacks.len); i++)
		if (is_call_graph(&profile->stacks.data[by_sample ? profile->samples.stack[i] : i]))
			return true;
	return false;
}

uint64_t summary_filtered_out(const struct profile *profile)
{
	uint64_t sum = 0;
	for (uint32_t input = 0; input < profile->inputs.len; input++) {
		uint64_t count;
		if (parse_u64(profile_fact(profile, input, FACT_FILTERED_OUT) ?: "", &count))
			sum += count;
	}
	return sum;
}

void summary_add_inputs(struct summary *summary, const struct profile *profile)
{
	summary->max_stack = profile->max_stack;
	summary->all_samples =
		profile->lists_branches ? profile->samples_before_branches : profile->samples.len;
	summary->filtered_out = summary_filtered_out(profile);
	vec_for_each(input, &profile->inputs) {
		for (size_t counter = 0; counter < COUNTER_COUNT; counter++)
			summary->counters[counter] += input->counters[counter];
		summary->duration_ns = MAX(summary->duration_ns, input->end_ns - input->start_ns);
		summary->cut_inputs += !input->finished;
		summary->damaged_chunks += input->damaged_chunks;
		vec_for_each(fact, &input->facts)
			cpu_gaps_add_fact(&summary->gaps, profile_text(profile, fact->key),
					  profile_text(profile, fact->value));
		vec_for_each(note, &input->notes)
			summary->unwinds_precise_event |=
				strcmp(profile_text(profile, note->topic), NOTE_PRECISION) == 0;
	}
	summary->lost = summary->counters[COUNTER_LOST] + summary->counters[COUNTER_DROPPED];
	summary->has_call_graphs = summary_has_call_graphs(profile);
}

/* The selection's stacks that end for that reason: ranks keep each root's together. */
static struct rank_range entries_of(const struct selection *selection, enum stack_end end)
{
	const struct profile_stack *nodes = selection->profile->stacks.data;
	uint32_t bounds[2];
	for (uint32_t side = 0; side < 2; side++) {
		uint32_t low = 0, high = (uint32_t)selection->stacks.len;
		while (low < high) {
			const uint32_t middle = low + (high - low) / 2;
			if (nodes[selection->stacks.data[middle].stack].end < end + side)
				low = middle + 1;
			else
				high = middle;
		}
		bounds[side] = low;
	}
	return (struct rank_range){ bounds[0], bounds[1] };
}

void summary_init(struct summary *summary, const struct selection *selection)
{
	const struct profile *profile = selection->profile;
	*summary = (struct summary){ 0 };
	summary_add_inputs(summary, profile);
	for (size_t sample = 0; sample < profile->samples.len; sample++) {
		if (!selection_takes_event(selection, profile->samples.event[sample]))
			continue;
		cost_add(&summary->event, selection_cost(selection, sample));
		if (selection_whole_has(selection, sample) &&
		    profile->threads.data[profile->samples.thread[sample]].kind == THREAD_IDLE)
			cost_add(&summary->idle, selection_cost(selection, sample));
	}
	for (enum stack_end end = 0; end < STACK_END_COUNT; end++) {
		const struct rank_range range = entries_of(selection, end);
		if (range.first == range.end)
			continue;
		const struct cost cost =
			stack_costs_sum(&selection->stacks, range.first, range.end);
		summary->stack_ends[end] = cost.samples;
		summary->user_weight += end == END_NO_USER ? 0 : cost.weight;
		summary->complete_user_weight += end == END_COMPLETE ? cost.weight : 0;
	}
	summary->idle_percent = selection_percent(selection, summary->idle);
	summary->user_stacks = selection->whole.samples - summary->stack_ends[END_NO_USER];
	summary->complete_user_stacks = summary->stack_ends[END_COMPLETE];
}

static int compare_truncations(const void *left, const void *right)
{
	const struct truncation *a = left, *b = right;
	return COMPARE(b->samples, a->samples) ?: COMPARE(a->end, b->end) ?: COMPARE(a->object, b->object);
}

void summary_add_truncations(struct summary *summary, const struct selection *selection)
{
	const struct profile *profile = selection->profile;
	const struct stack_cost *entries = selection->stacks.data;
	const struct rank_range *ranks = selection->order.ranks;
	CLEANUP(hashmap_deinit) struct hashmap by_cause = { 0 };
	summary->truncations.len = 0;
	for (size_t first = entries_of(selection, END_COMPLETE).end, end;
	     first < selection->stacks.len; first = end) {
		uint32_t outermost = entries[first].stack;
		while (profile->stacks.data[outermost].depth > 1)
			outermost = profile->stacks.data[outermost].parent;
		for (end = first + 1; end < selection->stacks.len &&
				      ranks[entries[end].stack].first < ranks[outermost].end;)
			end++;
		const struct profile_stack *node = &profile->stacks.data[outermost];
		const uint32_t object = profile_frame_function(profile, node->frame)->object;
		const uint64_t cause = hashmap_pair(node->end, profile->objects.data[object].name);
		const uint32_t index =
			hashmap_intern(&by_cause, cause, (uint32_t)summary->truncations.len);
		if (index == summary->truncations.len)
			vec_push(&summary->truncations,
				 (struct truncation){ node->end, object, 0 });
		summary->truncations.data[index].samples +=
			stack_costs_sum(&selection->stacks, first, end).samples;
	}
	vec_sort(&summary->truncations, compare_truncations);
}

void summary_deinit(struct summary *summary)
{
	vec_deinit(&summary->truncations);
}

static void put_fault(struct buffer *out, size_t start, uint64_t count, const char *noun,
		      const char *verb)
{
	if (count)
		buffer_printf(out, "%s%s %s%s %s", out->len > start ? "; " : "",
			      text_count(count).text, noun, text_plural(count), verb);
}

static void put_counted_faults(struct buffer *out, const struct summary *summary)
{
	const size_t start = out->len;
	if (summary->cut_inputs == 1)
		buffer_put_text(out, "cut short");
	else
		put_fault(out, start, summary->cut_inputs, "file", "cut short");
	put_fault(out, start, summary->damaged_chunks, "chunk", "damaged");
	put_fault(out, start, summary->lost, "sample", "lost");
	if (summary->lost)
		buffer_printf(out, " (%.1f%%)",
			      cost_percent(summary->lost, summary->lost + summary->all_samples +
								  summary->filtered_out));
	put_fault(out, start, summary->counters[COUNTER_LOST_SIDEBAND], "mapping or task record",
		  "lost");
	put_fault(out, start, summary->counters[COUNTER_THROTTLED], "time", "throttled");
	if (summary->unwinds_precise_event)
		buffer_printf(out, "%sprecise event: user stacks may be wrong",
			      out->len > start ? "; " : "");
}

static void put_faults(struct buffer *out, const struct summary *summary,
		       void (*put_gaps)(struct buffer *out, const struct cpu_gaps *gaps))
{
	const size_t start = out->len;
	put_counted_faults(out, summary);
	if (cpu_gaps_missing_ns(&summary->gaps) && out->len > start)
		buffer_put_text(out, "; ");
	put_gaps(out, &summary->gaps);
}

void summary_put_faults(struct buffer *out, const struct summary *summary)
{
	put_faults(out, summary, cpu_gaps_put);
}

void summary_put_brief_faults(struct buffer *out, const struct summary *summary)
{
	put_faults(out, summary, cpu_gaps_put_brief);
}
