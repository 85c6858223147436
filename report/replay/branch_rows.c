#include "report/replay/branch_rows.h"

#include "report/model/field.h"

/* The first three come for the source, and then again for the target. */
enum {
	END_SYMBOL,
	END_OBJECT,
	END_ADDR,
	END_FIELDS,
	AT_MISPREDICTED = 2 * END_FIELDS,
	AT_CYCLES,
	BRANCH_FIELDS,
};

static const struct field fields[BRANCH_FIELDS] = {
	{ "symbol_from", FIELD_TEXT, HOLDS_MEASURE, NO_ID },
	{ "dso_from", FIELD_TEXT, HOLDS_MEASURE, NO_ID },
	{ "addr_from", FIELD_ADDRESS, HOLDS_MEASURE, NO_ID },
	{ "symbol_to", FIELD_TEXT, HOLDS_MEASURE, NO_ID },
	{ "dso_to", FIELD_TEXT, HOLDS_MEASURE, NO_ID },
	{ "addr_to", FIELD_ADDRESS, HOLDS_MEASURE, NO_ID },
	{ FIELD_MISPREDICTED, FIELD_UNSIGNED, HOLDS_MEASURE, NO_ID },
	{ "cycles", FIELD_UNSIGNED, HOLDS_MEASURE, NO_ID },
};

bool branch_rows_have_field(const char *name)
{
	for (size_t i = 0; i < AT_CYCLES; i++)
		if (strcmp(name, fields[i].name) == 0)
			return true;
	return false;
}

static size_t add_row(struct profile *profile, struct profile_branch branch)
{
	const size_t start = profile->field_words.len;
	vec_resize(&profile->field_words, start + 1 + BRANCH_FIELDS);
	uint64_t *row = profile->field_words.data + start, *values = row + 1;
	const uint32_t ends[] = { profile_branch_source(profile, branch),
				  profile_branch_target(profile, branch) };
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		values[i * END_FIELDS + END_SYMBOL] =
			profile_frame_function(profile, ends[i])->name;
		values[i * END_FIELDS + END_OBJECT] = profile_frame_object(profile, ends[i])->name;
		values[i * END_FIELDS + END_ADDR] = profile->frames.data[ends[i]].addr;
	}
	values[AT_MISPREDICTED] = (branch.flags & BRANCH_MISPREDICTED) != 0;
	values[AT_CYCLES] = branch.flags >> BRANCH_CYCLES_SHIFT;
	row[0] = ((1U << AT_MISPREDICTED) - 1) |
		 (branch.flags & (BRANCH_MISPREDICTED | BRANCH_PREDICTED) ? 1U << AT_MISPREDICTED
									  : 0) |
		 (values[AT_CYCLES] ? 1U << AT_CYCLES : 0);
	return start;
}

struct maker {
	struct profile *profile;
	struct profile_samples rows;
	u32_vec schema_by_event; /* plus 1 */
	struct hashmap row_by_branch;
	size_t first_word;
};

static uint64_t place_of(struct maker *maker, uint16_t event, struct profile_branch branch)
{
	struct profile *profile = maker->profile;
	if (!maker->schema_by_event.data[event]) {
		struct profile_schema schema = { .event = event, .branch_field = NO_ID };
		for (size_t i = 0; i < BRANCH_FIELDS; i++)
			vec_push(&schema.fields, fields[i]);
		maker->schema_by_event.data[event] = profile_add_schema(profile, schema) + 1;
	}
	const uint32_t fresh = (uint32_t)maker->row_by_branch.len;
	const size_t row = hashmap_intern(&maker->row_by_branch,
					  hashmap_pair(branch.stack, branch.flags), fresh);
	if (row == fresh && maker->row_by_branch.len > fresh)
		add_row(profile, branch);
	return profile_field_place(maker->schema_by_event.data[event] - 1,
				   maker->first_word + row * (1 + BRANCH_FIELDS));
}

static void add_branches(struct maker *maker, size_t sample)
{
	struct profile *profile = maker->profile;
	const struct profile_samples *samples = &profile->samples;
	struct profile_samples *rows = &maker->rows;
	const struct branch_list list = field_branches(profile, sample);
	for (size_t i = list.len; i--; rows->len++) {
		const struct profile_branch branch = list.data[i];
		rows->time_ns[rows->len] = samples->time_ns[sample];
		rows->period[rows->len] = 1;
		rows->thread[rows->len] = samples->thread[sample];
		rows->stack[rows->len] = profile_intern_stack(
			profile, END_NO_USER, profile_branch_source(profile, branch));
		rows->cpu[rows->len] = samples->cpu[sample];
		rows->event[rows->len] = samples->event[sample];
		rows->fields[rows->len] = place_of(maker, samples->event[sample], branch);
	}
}

void branch_rows_make(struct profile *profile)
{
	struct maker maker = { .profile = profile, .first_word = profile->field_words.len };
	const size_t recorded_schemas = profile->schemas.len;
	vec_resize(&maker.schema_by_event, profile->events.len);
	profile_samples_reserve(&maker.rows, profile->branches.len + 1, true);
	vec_for_each(input, &profile->inputs) {
		const size_t first = maker.rows.len;
		for (size_t i = 0; i < input->sample_count; i++)
			add_branches(&maker, input->first_sample + i);
		input->first_sample = first;
		input->sample_count = maker.rows.len - first;
	}
	profile->samples_before_branches = profile->samples.len;
	profile_samples_deinit(&profile->samples);
	profile->samples = maker.rows;
	profile->lists_branches = true;
	for (size_t i = 0; i < recorded_schemas; i++)
		profile->schemas.data[i].fields.len = 0;
	vec_for_each(event, &profile->events)
		event->unit = UNIT_COUNT;
	vec_deinit(&maker.schema_by_event);
	hashmap_deinit(&maker.row_by_branch);
}
