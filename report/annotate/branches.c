/*
 * Counts how each branch went. A branch stack lists only taken branches. But if none were filtered
 * out, the code from one's target to the next one's source, a block, ran straight through: each
 * conditional branch inside it fell through, and the one at its end was taken.
 */
#include "report/annotate/annotator.h"
#include "report/model/field.h"

enum {
	/* No real block passes so many branches and patched instructions. It bounds the work. */
	MAX_BLOCK_STOPS = 1024
};

struct tally {
	const struct annotator *annotator;
	struct branch_counts *counts; /* by instruction */
	/* By instruction: where the next one starts that is a transfer, or has several forms. */
	uint64_t *next_stop;
	bool has_taken;
	bool has_judged;
	bool has_filtered;
};

static void find_stops(struct tally *tally)
{
	const annotator_instructions *all = &tally->annotator->instructions;
	for (size_t i = all->len; i--;) {
		const struct annotator_instruction *it = &all->data[i], *next = it + 1;
		const bool skips = i + 1 < all->len && next->part == it->part &&
				   it->site == NO_ID && next->site == NO_ID &&
				   next->line.flow == FLOW_NEXT;
		tally->next_stop[i] =
			skips ? tally->next_stop[i + 1] : it->line.addr + it->line.size;
	}
}

/* The instruction of this function that the frame points at, or NO_ID. */
static uint32_t instruction_of(const struct annotator *annotator, uint32_t frame, uint64_t time_ns)
{
	const struct profile_frame *it = &annotator->profile->frames.data[frame];
	return annotator->part_of_function.data[it->function] == NO_ID
		       ? NO_ID
		       : annotator_instruction_at(annotator, it->addr, time_ns);
}

/* An interrupt is listed as a branch too, from whatever instruction it hit. */
static bool can_lead_to(const struct annotator_instruction *it, uint64_t target)
{
	return it->line.flow != FLOW_NEXT &&
	       (it->line.flow != FLOW_BRANCH || it->target_kind != TARGET_CODE ||
		it->target == target);
}

static void count_taken(struct tally *tally, uint32_t instruction, uint32_t flags)
{
	struct branch_counts *counts = &tally->counts[instruction];
	const bool is_judged = flags & (BRANCH_MISPREDICTED | BRANCH_PREDICTED);
	counts->taken++;
	counts->judged += is_judged;
	counts->mispredicted += (flags & BRANCH_MISPREDICTED) != 0;
	tally->has_taken = true;
	tally->has_judged |= is_judged;
}

/* Counts the branches in [first, last) as fallen through, unless that code cannot have run so. */
static bool count_block(struct tally *tally, uint32_t first, uint32_t last, uint64_t time_ns)
{
	const struct annotator_instruction *all = tally->annotator->instructions.data;
	const uint64_t end = all[last].line.addr;
	if (all[first].part != all[last].part || all[first].line.addr > end)
		return false;
	uint32_t passed[MAX_BLOCK_STOPS];
	size_t count = 0, stops = 0;
	for (uint32_t at = first; all[at].line.addr < end;) {
		const enum flow flow = all[at].line.flow;
		if (flow == FLOW_JUMP || flow == FLOW_CALL || flow == FLOW_RETURN ||
		    ++stops > MAX_BLOCK_STOPS)
			return false;
		if (flow == FLOW_BRANCH)
			passed[count++] = at;
		at = annotator_instruction_at(tally->annotator, MIN(tally->next_stop[at], end),
					      time_ns);
	}
	for (size_t i = 0; i < count; i++) {
		tally->counts[passed[i]].reached++;
		tally->counts[passed[i]].fell_through++;
	}
	tally->has_taken |= count > 0;
	return true;
}

static void count_stack(struct tally *tally, struct branch_list list, uint64_t time_ns)
{
	const struct annotator *annotator = tally->annotator;
	const struct profile *profile = annotator->profile;
	for (size_t i = 0; i < list.len; i++) {
		const uint32_t source = instruction_of(
			annotator, profile_branch_source(profile, list.data[i]), time_ns);
		if (source == NO_ID)
			continue;
		const struct annotator_instruction *it = &annotator->instructions.data[source];
		const bool is_taken = can_lead_to(
			it,
			profile->frames.data[profile_branch_target(profile, list.data[i])].addr);
		if (is_taken)
			count_taken(tally, source, list.data[i].flags);
		tally->has_filtered |= is_taken && !list.is_whole;
		if (!list.is_whole || i + 1 == list.len)
			continue;
		const uint32_t start = instruction_of(
			annotator, profile_branch_target(profile, list.data[i + 1]), time_ns);
		if (start != NO_ID && count_block(tally, start, source, time_ns) && is_taken &&
		    it->line.flow == FLOW_BRANCH)
			tally->counts[source].reached++;
	}
}

/* For a profile in which each sample stands for one branch. */
static void count_single(struct tally *tally, const struct field_ref *verdict, size_t sample)
{
	const struct annotator *annotator = tally->annotator;
	const struct profile *profile = annotator->profile;
	const uint32_t source = instruction_of(
		annotator, profile->stacks.data[profile->samples.stack[sample]].frame,
		profile->samples.time_ns[sample]);
	if (source == NO_ID || annotator->instructions.data[source].line.flow == FLOW_NEXT)
		return;
	struct field_cell cell;
	uint32_t flags = 0;
	if (field_ref_find(verdict, sample, &cell))
		flags = field_cell_number(cell) ? BRANCH_MISPREDICTED : BRANCH_PREDICTED;
	count_taken(tally, source, flags);
}

static void count_samples(struct tally *tally)
{
	const struct profile *profile = tally->annotator->profile;
	CLEANUP(field_ref_deinit) struct field_ref verdict;
	field_ref_init(&verdict, profile, FIELD_MISPREDICTED);
	for (size_t i = 0; i < profile->samples.len; i++) {
		if (!selection_whole_has(tally->annotator->selection, i))
			continue;
		if (profile->lists_branches)
			count_single(tally, &verdict, i);
		else
			count_stack(tally, field_branches(profile, i), profile->samples.time_ns[i]);
	}
}

void branches_count(struct annotator *annotator)
{
	struct annotation *result = annotator->result;
	if (!annotator->profile->branches.len)
		return;
	const size_t count = annotator->instructions.len;
	AUTO_FREE uint64_t *next_stop = xcalloc(count, sizeof(*next_stop));
	result->branches = xcalloc(count, sizeof(*result->branches));
	struct tally tally = { .annotator = annotator,
			       .counts = result->branches,
			       .next_stop = next_stop };
	find_stops(&tally);
	count_samples(&tally);
	if (!tally.has_taken)
		return;
	vec_push(&result->columns, (struct annotation_column){ COLUMN_TAKEN, 0, "Taken" });
	if (tally.has_judged)
		vec_push(&result->columns,
			 (struct annotation_column){ COLUMN_MISPREDICTED, 0, "Mispredicted" });
	if (annotator->profile->lists_branches)
		vec_push(&result->notes,
			 "-b counts taken branches one by one; leave it out for taken shares");
	else if (tally.has_filtered)
		vec_push(&result->notes,
			 "no taken shares: a -j filter left branches out; record with -b for them");
}
