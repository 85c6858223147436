/* The fields of an input's events, and the rows that hold their values. */
#include "report/replay/builder.h"

#include "libcommon/base/facts.h"
#include "libcommon/sched/waits.h"
#include "libcommon/trace/format.h"
#include "report/symbols/demangle.h"

enum {
	MAX_SCHEMAS = 1 << 20
};

/* The format serves only if it describes the fields that were recorded. */
static void adopt_format(struct builder *builder, struct profile_schema *schema)
{
	const struct profile *profile = builder->profile;
	const char *text = profile_text(profile, schema->format_text);
	const char *name = profile_text(profile, profile->events.data[schema->event].name);
	AUTO_FREE char *system = xstrndup(name, strcspn(name, ":"));
	budget_charge(&builder->budget, COST_FORMAT_BYTE, strlen(text));
	if (!*text || !builder_has_room(builder) ||
	    error_discard(trace_format_parse(system, text, strlen(text), &schema->format)))
		return;
	const field_vec *traced = trace_format_fields(schema->format);
	bool agrees = traced->len <= schema->fields.len;
	for (size_t i = 0; agrees && i < traced->len; i++)
		agrees = strcmp(traced->data[i].name, schema->fields.data[i].name) == 0 &&
			 field_storage_of(&traced->data[i]) ==
				 field_storage_of(&schema->fields.data[i]);
	if (agrees)
		schema->traced_count = (uint32_t)traced->len;
	else
		trace_format_destroy(TAKE(schema->format));
}

uint32_t builder_add_schema(struct builder *builder, uint32_t event,
			    const struct record_event *declared)
{
	struct profile *profile = builder->profile;
	if (profile->schemas.len >= MAX_SCHEMAS)
		budget_exhaust(&builder->budget);
	if ((!declared->field_count && !*(declared->format ?: "") &&
	     !pairing_may_involve(declared->name)) ||
	    !builder_has_room(builder))
		return NO_ID;
	struct profile_schema schema = { .event = event,
					 .format_text =
						 strpool_add(&profile->strings, declared->format),
					 .filter = strpool_add(&profile->strings, declared->filter),
					 .branch_field = NO_ID };
	budget_charge(&builder->budget, COST_DECLARED_FIELD, declared->field_count);
	for (uint32_t i = 0; i < declared->field_count; i++) {
		struct field field = declared->fields[i];
		field.name = profile_text(profile, strpool_add(&profile->strings, field.name));
		vec_push(&schema.fields, field);
		if (field_storage_of(&field) == STORED_BRANCHES)
			schema.branch_field = i;
		schema.stack_fields |= (uint64_t)(field_storage_of(&field) == STORED_STACK) << i;
	}
	schema.is_of_waits = profile->events.data[event].unit == UNIT_OFF_CPU_NS &&
			     declared->field_count >= WAIT_FIELD_COUNT;
	for (size_t i = 0; schema.is_of_waits && i < WAIT_FIELD_COUNT; i++)
		schema.is_of_waits = declared->fields[i].type == wait_fields[i].type &&
				     strcmp(declared->fields[i].name, wait_fields[i].name) == 0;
	adopt_format(builder, &schema);
	const uint32_t index = profile_add_schema(profile, schema);
	const size_t spare = pairing_add_schema(&builder->pairing, index, declared);
	vec_push(&builder->schemas,
		 (struct built_schema){ (uint32_t)declared->field_count,
					(uint32_t)(declared->field_count + spare) });
	return index;
}

static str_id intern_text(struct builder *builder, enum field_type type, const char *text)
{
	struct strpool *strings = &builder->profile->strings;
	const size_t known = strpool_count(strings);
	const str_id raw = strpool_add(strings, text);
	budget_charge(&builder->budget, raw == known ? COST_TEXT_BYTE : COST_HASHED_BYTE,
		      strlen(text));
	if (type != FIELD_SYMBOL || builder->options->no_demangle)
		return raw;
	str_id shown = hashmap_get(&builder->shown_by_symbol, raw);
	if (shown == NO_ID) {
		builder->text.len = 0;
		budget_charge(&builder->budget, COST_STEP, demangle_put(&builder->text, text));
		budget_charge(&builder->budget, COST_TEXT_BYTE, builder->text.len);
		shown = strpool_add_len(strings, buffer_text(&builder->text), FIELD_MAX_TEXT);
		hashmap_put(&builder->shown_by_symbol, raw, shown);
	}
	return shown;
}

/* A branch whose ends were lost keeps its place, so that its neighbours do not seem to meet. */
static uint64_t add_branches(struct builder *builder, const struct field_values *values)
{
	struct profile *profile = builder->profile;
	const uint64_t first = profile->branches.len;
	budget_charge(&builder->budget, COST_BRANCH, values->branches.len);
	vec_for_each(branch, &values->branches) {
		uint32_t stack = branch->stack;
		if (profile->stacks.data[stack].depth != 2 ||
		    profile->stacks.data[stack].end != END_NO_USER) {
			const uint32_t lost =
				builder_frame(builder, (struct raw_frame){ .object = NO_ID });
			stack = builder_call(builder, builder_call(builder, END_NO_USER, lost),
					     lost);
		}
		vec_push(&profile->branches, (struct profile_branch){ stack, branch->flags });
	}
	return first << 16 | values->branches.len;
}

uint64_t builder_add_fields(struct builder *builder, uint32_t schema,
			    const struct field_values *values)
{
	if (schema == NO_ID)
		return 0;
	struct profile *profile = builder->profile;
	const struct built_schema built = builder->schemas.data[schema - builder->first_schema];
	const struct field *fields = profile->schemas.data[schema].fields.data;
	const size_t start = profile->field_words.len;
	budget_charge(&builder->budget, COST_FIELD_WORD, 2 + built.width);
	vec_resize(&profile->field_words, start + 1 + built.width);
	uint64_t *row = profile->field_words.data + start;
	for (size_t i = 0; values && i < built.recorded; i++) {
		if (!field_values_has(values, i))
			continue;
		const enum field_storage storage = field_storage_of(&fields[i]);
		if (storage == STORED_STACK && profile_stack_is_root((uint32_t)values->values[i]))
			continue;
		row[0] |= UINT64_C(1) << i;
		row[1 + i] = storage == STORED_NUMBER || storage == STORED_STACK ? values->values[i]
			     : storage == STORED_TEXT ? intern_text(builder, fields[i].type,
								    field_values_text(values, i))
						      : add_branches(builder, values);
	}
	return profile_field_place(schema, start);
}

void builder_scale_event(struct builder *builder, uint32_t event, uint32_t counted_ppm,
			 bool is_scaled)
{
	uint32_t *least = &builder->profile->events.data[event].counted_ppm;
	*least = *least ? MIN(*least, counted_ppm) : counted_ppm;
	if (is_scaled)
		return;
	vec_resize(&builder->counted_ppm, MAX(builder->counted_ppm.len, event + (size_t)1));
	builder->counted_ppm.data[event] = counted_ppm;
}

static uint64_t scaled(const struct builder *builder, uint32_t event, uint64_t count)
{
	const uint32_t ppm =
		event < builder->counted_ppm.len ? builder->counted_ppm.data[event] : 0;
	return ppm ? (uint64_t)(((unsigned __int128)count * PPM + ppm / 2) / ppm) : count;
}

void builder_add_fielded_sample(struct builder *builder, const struct record_sample *sample,
				uint64_t place)
{
	struct profile *profile = builder->profile;
	struct record_sample own = *sample;
	own.period = scaled(builder, own.event, own.period);
	if (own.event != NO_ID)
		builder_add_sample(builder, &own);
	if (!place)
		return;
	if (own.event != NO_ID)
		profile->samples.fields[profile->samples.len - 1] = place;
	const field_vec *fields = &profile->schemas.data[profile_place_schema(place)].fields;
	for (size_t i = 0; i < fields->len; i++) {
		if (fields->data[i].type != FIELD_COUNTER || fields->data[i].event == NO_ID)
			continue;
		uint64_t *count = &profile->field_words.data[profile_place_row(place) + 1 + i];
		own.event = fields->data[i].event;
		own.period = *count = scaled(builder, own.event, *count);
		if (own.period)
			builder_add_sample(builder, &own);
	}
}
