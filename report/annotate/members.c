/* Gives instructions their self cost in the other events of the group. */
#include "report/annotate/annotator.h"

static void count_member(const struct annotator *annotator, const struct selection *selection,
			 struct annotation_member *member)
{
	const struct profile *profile = annotator->profile;
	for (size_t i = 0; i < profile->samples.len; i++) {
		if (!selection_whole_has(selection, i))
			continue;
		const struct profile_frame *leaf =
			&profile->frames.data[profile->stacks
						      .data[annotator_own_stack(
							      annotator, profile->samples.stack[i])]
						      .frame];
		if (annotator->part_of_function.data[leaf->function] == NO_ID)
			continue;
		const uint32_t at =
			annotator_instruction_of(annotator, leaf, profile->samples.time_ns[i]);
		cost_add(&member->self, selection_cost(selection, i));
		if (at != NO_ID)
			cost_add(&member->by_instruction[at], selection_cost(selection, i));
	}
}

void members_count(struct annotator *annotator)
{
	const struct profile *profile = annotator->profile;
	struct annotation *result = annotator->result;
	struct filter filter = annotator->selection->filter;
	result->group = event_group_of(profile, filter.event);
	/* Ratios are of what was counted. */
	if (filter.weight != WEIGHT_PERIOD)
		result->group.ratio_count = 0;
	AUTO_SELECTION struct selection *selection = NULL;
	for (uint32_t i = 1; i < result->group.len; i++) {
		filter.event = result->group.events[i];
		if (selection)
			selection_refilter(selection, &filter);
		else
			selection = selection_create(profile, &filter);
		struct annotation_member member = {
			.name = profile_text(profile, profile->events.data[filter.event].name),
			.whole = selection->whole,
			.by_instruction = xcalloc(annotator->instructions.len, sizeof(struct cost)),
		};
		count_member(annotator, selection, &member);
		vec_push(&result->members, member);
		vec_push(&result->columns,
			 (struct annotation_column){ COLUMN_EVENT, i - 1, member.name });
	}
	if (result->group.left_out)
		vec_push(&result->notes,
			 annotator_format(annotator, "there is no room for %zu more events",
					  result->group.left_out));
}
