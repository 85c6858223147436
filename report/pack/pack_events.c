/* Packing events with their groups and fields. Each of an event's schemas becomes an event. */
#include "report/pack/packer.h"

#include "libcommon/base/facts.h"
#include "report/model/field.h"

#include <inttypes.h>

static bool is_kept(const struct packer *packer, uint32_t event)
{
	const struct filter *filter = &packer->plan.selection->filter;
	return event != NO_ID && (filter->all_events || filter->event == event);
}

/* The function that was hit at the address, or else the kernel's variable there. */
static void put_symbol_at(struct packer *packer, uint32_t event, uint64_t addr, struct buffer *out)
{
	const struct profile *profile = packer->profile;
	for (uint32_t object = 0, owner; addr >> 63 && object < profile->objects.len; object++) {
		const struct symbol *symbol =
			profile->objects.data[object].kind == OBJECT_KERNEL
				? catalog_find_target(packer->plan.catalog, object, addr,
						      profile->inputs.data[0].end_ns, &owner)
				: NULL;
		if (!symbol)
			continue;
		buffer_put_text(out, symbol->name);
		if (addr != symbol->start)
			buffer_printf(out, "+0x%" PRIx64, addr - symbol->start);
		return;
	}
	if (addr >> 63 || !strstr(profile_text(profile, profile->events.data[event].name), ":x"))
		return;
	for (size_t i = 0; i < profile->samples.len; i++) {
		const uint32_t frame = profile->stacks.data[profile->samples.stack[i]].frame;
		const struct profile_function *function = profile_frame_function(profile, frame);
		if (profile->samples.event[i] != event)
			continue;
		buffer_put_text(out, redact_function(packer->redactor,
						     profile_frame_object(profile, frame)->kind,
						     profile_text(profile, function->raw_name)));
		if (out->len && profile->frames.data[frame].addr != function->start)
			buffer_printf(out, "+0x%" PRIx64,
				      profile->frames.data[frame].addr - function->start);
		return;
	}
}

static const char *packed_name(struct packer *packer, uint32_t event, const char *name)
{
	const uint64_t addr =
		packer->options->redactions & REDACT_KASLR ? redact_event_address(name) : 0;
	AUTO_BUFFER struct buffer symbol = { 0 };
	if (addr && event != NO_ID)
		put_symbol_at(packer, event, addr, &symbol);
	return redact_event_name(packer->redactor, name, symbol.len ? buffer_text(&symbol) : NULL);
}

static void put_event(struct packer *packer, uint32_t event, const struct profile_schema *schema)
{
	const struct profile *profile = packer->profile;
	const struct profile_event *it = &profile->events.data[event];
	struct field fields[FIELDS_MAX];
	for (size_t i = 0; i < schema->fields.len; i++) {
		fields[i] = schema->fields.data[i];
		if (fields[i].type == FIELD_COUNTER)
			fields[i].name = packed_name(packer, fields[i].event, fields[i].name);
		/* The members' own samples are packed, and must not be made a second time. */
		fields[i].event = NO_ID;
	}
	const bool is_grouped = is_kept(packer, it->leader);
	const struct record_event record = {
		.name = packed_name(packer, event, profile_text(profile, it->name)),
		.unit = it->unit,
		.frequency_hz = it->frequency_hz,
		.period = it->period,
		.fields = fields,
		.field_count = schema->fields.len,
		.format = profile_text(profile, schema->format_text),
		.filter = !redact_keeps_note_text(packer->redactor)
				  ? NULL
				  : profile_text(profile, schema->filter),
		.is_grouped = is_grouped,
		.leader = is_grouped ? packer->events.data[it->leader] : 0,
	};
	const uint32_t id = writer_put_event(packer->writer, &record);
	AUTO_FREE char *key = xasprintf(FACT_SCALED_PREFIX "%u", id);
	AUTO_FREE char *value = xasprintf("%u", it->counted_ppm);
	if (it->counted_ppm)
		writer_put_fact(packer->writer, key, value);
}

void packer_put_events(struct packer *packer)
{
	const struct profile *profile = packer->profile;
	/* An event's first schema takes its place, and the others come after all events. */
	AUTO_FREE uint32_t *first_schema = xcalloc(profile->events.len + 1, sizeof(*first_schema));
	for (size_t i = profile->schemas.len; i--;)
		first_schema[profile->schemas.data[i].event] = (uint32_t)i + 1;
	uint32_t next = 0;
	for (uint32_t event = 0; event < profile->events.len; event++)
		vec_push(&packer->events, is_kept(packer, event) ? next++ : NO_ID);
	for (uint32_t event = 0; event < profile->events.len; event++)
		if (is_kept(packer, event))
			put_event(packer, event,
				  first_schema[event]
					  ? &profile->schemas.data[first_schema[event] - 1]
					  : &(struct profile_schema){ 0 });
	vec_for_each(schema, &profile->schemas) {
		const bool is_first = first_schema[schema->event] == packer->schemas.len + 1;
		const bool is_extra = !is_first && is_kept(packer, schema->event);
		vec_push(&packer->schemas, is_extra ? next++ : packer->events.data[schema->event]);
		if (is_extra)
			put_event(packer, schema->event, schema);
	}
}

uint32_t packer_get_fields(struct packer *packer, size_t sample, struct field_values *values)
{
	const struct profile *profile = packer->profile;
	const struct field_cell cell = field_cell_at(profile, sample, 0);
	field_cell_get_all(profile, cell, values);
	if (!cell.schema)
		return packer->events.data[profile->samples.event[sample]];
	redact_fields(packer->redactor, &packer->rebase, cell.schema, values);
	return packer->schemas.data[cell.schema - profile->schemas.data];
}
