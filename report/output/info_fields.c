#include "report/output/info_fields.h"

#include "libcommon/base/text.h"
#include "report/output/json.h"

#define INDENT "              "

enum {
	LINE_WIDTH = 100
};

/* Inputs can give one event different fields. This is that of the first, or NULL. */
static const struct profile_schema *schema_of(const struct profile *profile, uint32_t event)
{
	vec_for_each(schema, &profile->schemas)
		if (schema->event == event)
			return schema;
	return NULL;
}

static const char *leader_of(const struct profile *profile, uint32_t event)
{
	const uint32_t leader = profile->events.data[event].leader;
	return leader == NO_ID ? NULL : profile_text(profile, profile->events.data[leader].name);
}

static void put_detail(struct buffer *out, const char *label, const char *text)
{
	buffer_printf(out, INDENT "%s", label);
	text_put_safe(out, text);
	buffer_put_u8(out, '\n');
}

void info_fields_put_text(struct buffer *out, const struct profile *profile, uint32_t event)
{
	const struct profile_schema *schema = schema_of(profile, event);
	if (leader_of(profile, event) && profile->events.data[event].leader != event)
		put_detail(out, "in the group of ", leader_of(profile, event));
	if (schema && schema->filter)
		put_detail(out, "filter: ", profile_text(profile, schema->filter));
	AUTO_BUFFER struct buffer line = { 0 };
	const char *label = "fields:";
	for (size_t i = 0; schema && i < schema->fields.len; i++) {
		const struct field *field = &schema->fields.data[i];
		if (field_is_hidden(field))
			continue;
		if (line.len &&
		    strlen(INDENT "fields: ") + line.len + strlen(field->name) > LINE_WIDTH) {
			put_detail(out, label, buffer_text(&line));
			label = "       ";
			line.len = 0;
		}
		buffer_printf(&line, " %s", field->name);
	}
	if (line.len)
		put_detail(out, label, buffer_text(&line));
}

void info_fields_put_json(struct buffer *out, const struct profile *profile, uint32_t event)
{
	const struct profile_schema *schema = schema_of(profile, event);
	if (leader_of(profile, event))
		json_put_text(out, "leader", leader_of(profile, event));
	if (!schema)
		return;
	if (schema->filter)
		json_put_text(out, "filter", profile_text(profile, schema->filter));
	json_open(out, "fields", '[');
	vec_for_each(field, &schema->fields) {
		if (field_is_hidden(field))
			continue;
		json_open(out, NULL, '{');
		json_put_text(out, "name", field->name);
		json_put_text(out, "type", field_traits[field->type].name);
		json_put_text(out, "class", field_class_name(field->disclosure));
		json_close(out, '}');
	}
	json_close(out, ']');
}
