/* What events and the values of their fields disclose, in a recording or a perf.data. */
#include "report/pack/audit.h"

#include "report/pack/redact_fields.h"

void audit_event_init(struct audit *audit, struct audited_event *ret, const char *name,
		      const struct field *fields, size_t count)
{
	*ret = (struct audited_event){ 0 };
	if (redact_event_has_path(name))
		audit_add_text(audit, DISCLOSES_PATHS, name);
	else
		audit_add_text(audit,
			       redact_event_has_program(name) ? DISCLOSES_COMMS : REMAINS_EVENTS,
			       name);
	if (redact_may_be_kernel_address(redact_event_address(name))) {
		audit->findings[DISCLOSES_KERNEL_LAYOUT].count++;
		audit->findings[DISCLOSES_KERNEL_LAYOUT].bytes += sizeof(uint64_t);
	}
	for (size_t i = 0; i < count; i++) {
		struct field field = fields[i];
		if (field.type != FIELD_COUNTER)
			audit_add_text(audit, REMAINS_EVENTS, field.name);
		field.name = xasprintf("%s.%s (%s)", name, field.name,
				       field_class_name(field.disclosure));
		vec_push(&ret->fields, field);
	}
}

void audit_event_deinit(struct audited_event *event)
{
	vec_for_each(field, &event->fields)
		free((char *)field->name);
	vec_deinit(&event->fields);
}

/* Returns the bytes that it discloses. */
static size_t audit_text(struct audit *audit, const struct field *field, const char *text)
{
	if (!redact_text_discloses(text))
		return 0;
	audit_add_text(audit,
		       field->disclosure == HOLDS_COMM	 ? DISCLOSES_COMMS
		       : field->disclosure == HOLDS_PATH ? DISCLOSES_PATHS
							 : DISCLOSES_FIELD_TEXTS,
		       text);
	return strlen(text);
}

static size_t audit_number(struct audit *audit, uint64_t number, bool is_rebased)
{
	const bool is_kernels = redact_may_be_kernel_address(number);
	if (redact_is_stand_in_address(number) || (is_kernels && is_rebased))
		return 0;
	audit->findings[DISCLOSES_KERNEL_LAYOUT].count += is_kernels;
	audit->findings[DISCLOSES_KERNEL_LAYOUT].bytes += is_kernels ? sizeof(number) : 0;
	return sizeof(number);
}

void audit_add_values(struct audit *audit, struct audited_event *event,
		      const struct field_values *values, bool claims_rebase)
{
	for (size_t i = 0; i < event->fields.len; i++) {
		const struct field *field = &event->fields.data[i];
		if (!field_values_has(values, i) || field_storage_of(field) >= STORED_BRANCHES)
			continue;
		if (field->disclosure == HOLDS_MEASURE) {
			if (field_storage_of(field) == STORED_TEXT)
				audit_add_name(audit, OBJECT_BINARY, field_values_text(values, i));
			continue;
		}
		const bool is_named = i + 1 < event->fields.len &&
				      field[1].type == FIELD_ADDRESS_NAME &&
				      field_values_has(values, i + 1);
		const size_t size =
			field_storage_of(field) == STORED_TEXT
				? audit_text(audit, field, field_values_text(values, i))
				: audit_number(audit, values->values[i], claims_rebase && is_named);
		audit->findings[DISCLOSES_FIELDS].bytes += size;
		if (size && !(event->listed >> i & 1))
			audit_add_text(audit, DISCLOSES_FIELDS, field->name);
		event->listed |= (uint64_t)(size > 0) << i;
	}
}
