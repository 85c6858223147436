#include "report/model/field.h"

#include "libcommon/base/facts.h"
#include "libcommon/base/nearest.h"
#include "libcommon/base/text.h"
#include "libcommon/trace/abi_names.h"
#include "libcommon/trace/format.h"
#include "libcommon/trace/syscalls.h"
#include "report/model/places.h"

#include <inttypes.h>

enum {
	MAX_FIELDS_LISTED = 60
};

/* Takes "field.", or the event's name with or without its system, off the start. */
static const char *without_prefix(const char *name, const char *event)
{
	const char *colon = strchr(event, ':');
	const char *const prefixes[] = { "field", event, colon ? colon + 1 : event };
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (text_starts_with(name, prefixes[i]) && name[strlen(prefixes[i])] == '.')
			return name + strlen(prefixes[i]) + 1;
	return name;
}

uint32_t field_index(const struct profile *profile, const struct profile_schema *schema,
		     const char *name)
{
	static const char *const aliases[][2] = { { "local_weight", "weight" },
						  { "local_ins_lat", "ins_lat" } };
	name = without_prefix(name,
			      profile_text(profile, profile->events.data[schema->event].name));
	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++)
		name = strcmp(name, aliases[i][0]) == 0 ? aliases[i][1] : name;
	vec_for_each(field, &schema->fields)
		if (field->type != FIELD_ADDRESS_NAME &&
		    (strcmp(field->name, name) == 0 ||
		     (field->type == FIELD_SYSCALL && strcmp(name, FIELD_SYSCALL_ALIAS) == 0)))
			return (uint32_t)(field - schema->fields.data);
	return NO_ID;
}

const struct field *field_of_event(const struct profile *profile, uint32_t event, const char *name)
{
	vec_for_each(schema, &profile->schemas) {
		const uint32_t index = event == NO_ID || schema->event == event
					       ? field_index(profile, schema, name)
					       : NO_ID;
		if (index != NO_ID)
			return &schema->fields.data[index];
	}
	return NULL;
}

/* Offers every field, and lists the first few. Returns how many there are. */
static size_t list_fields(const struct profile *profile, uint32_t event, struct nearest *nearest,
			  struct buffer *out)
{
	CLEANUP(strpool_deinit) struct strpool seen = { 0 };
	vec_for_each(schema, &profile->schemas) {
		vec_for_each(field, &schema->fields) {
			const size_t count = strpool_count(&seen);
			if ((event != NO_ID && schema->event != event) || field_is_hidden(field) ||
			    strpool_add(&seen, field->name) != count)
				continue;
			nearest_offer(nearest, field->name);
			if (field->type == FIELD_SYSCALL)
				nearest_offer(nearest, FIELD_SYSCALL_ALIAS);
			if (count <= MAX_FIELDS_LISTED)
				buffer_printf(out, "%s%s%s", count > 1 ? ", " : "", field->name,
					      field->type == FIELD_SYSCALL
						      ? " (or " FIELD_SYSCALL_ALIAS ")"
						      : "");
		}
	}
	return strpool_count(&seen) - 1;
}

/* How to get a field that no tracepoint has, or "". */
static const char *advice_for(const char *name)
{
	static const char *const advice[][2] = {
		{ " addr symbol_daddr dso_daddr mem snoop tlb ", "; record with -d for that one" },
		{ " state waker_tid waker_comm waker_stack interrupt lock ",
		  "; record with --off-cpu for that one" },
		{ " weight ", "; record with -W for that one" },
		{ " symbol_from symbol_to dso_from dso_to mispredict ",
		  "; record with -b for that one" },
		{ " duration ",
		  "; for that one, record an entry event and its exit, such as -e "
		  "syscalls:sys_enter_read [--filter EXPR] -e syscalls:sys_exit_read" },
	};
	AUTO_FREE char *word = xasprintf(" %s ", name);
	for (size_t i = 0; i < ARRAY_SIZE(advice); i++)
		if (strstr(advice[i][0], word))
			return advice[i][1];
	return "";
}

/* The same, or what a note says of why a recorded pair has no durations. The caller frees it. */
static char *advise(const struct profile *profile, const char *name)
{
	vec_for_each(input, &profile->inputs) {
		vec_for_each(note, &input->notes) {
			const char *cause = profile_text(profile, note->cause);
			if (strcmp(name, "duration") == 0 && strstr(cause, NOTE_NO_DURATIONS))
				return xasprintf("; %s; %s", cause,
						 profile_text(profile, note->remedy));
		}
	}
	return xstrdup(advice_for(name));
}

struct error *field_unknown(const struct profile *profile, uint32_t event, const char *what,
			    const char *name, const char *const *others)
{
	struct nearest nearest = { .wanted = name };
	AUTO_BUFFER struct buffer choices = { 0 }, fields = { 0 }, text = { 0 };
	const size_t count = list_fields(profile, event, &nearest, &fields);
	for (; *others; others++) {
		nearest_offer(&nearest, *others);
		buffer_printf(&choices, "%s%s", choices.len ? ", " : "", *others);
	}
	AUTO_FREE char *advice = advise(profile, name);
	buffer_printf(&text, "unknown %s '%s'%s", what, name, advice);
	if (nearest.best && !*advice)
		buffer_printf(&text, "; did you mean %s?", nearest.best);
	else if (choices.len && !*advice)
		buffer_printf(&text, "; choose from: %s%s", buffer_text(&choices),
			      count ? "." : "");
	else
		buffer_put_text(&text, count ? "." : "");
	if (count)
		buffer_printf(&text, " The fields%s%s are: %s%s", event == NO_ID ? "" : " of ",
			      event == NO_ID
				      ? ""
				      : profile_text(profile, profile->events.data[event].name),
			      buffer_text(&fields),
			      count > MAX_FIELDS_LISTED ? ", and more that --info lists" : "");
	else if (!choices.len && !*advice)
		buffer_put_text(&text, "; these samples have no fields");
	return error_format("%s", buffer_text(&text));
}

struct error *field_check_quantity(const struct profile *profile, uint32_t event, const char *name,
				   const char *const *others)
{
	const struct field *field = field_of_event(profile, event, name);
	if (!field)
		return field_unknown(profile, event, "field", name, others);
	return field_traits[field->type].is_quantity
		       ? NULL
		       : error_format("%s is no amount (its type is %s); sort by it with -s %s",
				      name, field_traits[field->type].name, name);
}

void field_ref_init(struct field_ref *ref, const struct profile *profile, const char *name)
{
	*ref = (struct field_ref){ profile, xmalloc(profile->schemas.len + 1) };
	for (size_t i = 0; i < profile->schemas.len; i++) {
		const uint32_t index = field_index(profile, &profile->schemas.data[i], name);
		ref->index_by_schema[i] = (uint8_t)MIN(index, (uint32_t)FIELDS_MAX);
	}
}

void field_ref_deinit(struct field_ref *ref)
{
	free(TAKE(ref->index_by_schema));
}

size_t field_owner(const struct profile *profile, size_t sample)
{
	const struct profile_samples *samples = &profile->samples;
	const uint32_t leader = profile->events.data[samples->event[sample]].leader;
	if (leader == NO_ID || leader == samples->event[sample])
		return sample;
	/* The members' samples follow the leader's, and have its time. */
	for (size_t at = sample;
	     at-- && sample - at <= FIELDS_MAX && samples->time_ns[at] == samples->time_ns[sample];)
		if (samples->event[at] == leader && samples->thread[at] == samples->thread[sample])
			return at;
	return sample;
}

uint32_t field_owning_event(const struct profile *profile, uint32_t event)
{
	const uint32_t leader =
		event < profile->events.len ? profile->events.data[event].leader : NO_ID;
	vec_for_each(schema, &profile->schemas)
		for (size_t i = 0; schema->event == leader && i < schema->fields.len; i++)
			if (schema->fields.data[i].type == FIELD_COUNTER)
				return leader;
	return event;
}

bool field_find(const struct profile *profile, const char *name, size_t sample,
		struct field_cell *ret)
{
	*ret = field_cell_at(profile, field_owner(profile, sample), 0);
	if (ret->schema)
		ret->index = field_index(profile, ret->schema, name);
	return field_cell_is_present(*ret);
}

/* The name of an address, or 0. */
static str_id name_of(struct field_cell cell)
{
	cell.index++;
	return field_cell_is_present(cell) && field_cell_field(cell)->type == FIELD_ADDRESS_NAME
		       ? (str_id)field_cell_number(cell)
		       : 0;
}

uint64_t field_cell_key(struct field_cell cell)
{
	return hashmap_key(cell.row[1 + cell.index],
			   hashmap_key((uintptr_t)field_cell_field(cell), name_of(cell)));
}

static bool put_traced_name(struct buffer *out, const struct profile *profile,
			    struct field_cell cell)
{
	if (cell.index >= cell.schema->traced_count)
		return false;
	CLEANUP(field_values_deinit) struct field_values values = { 0 };
	const uint64_t value = cell.row[1 + cell.index];
	if (field_storage_of(field_cell_field(cell)) == STORED_TEXT)
		field_values_set_text(&values, cell.index, profile_text(profile, (str_id)value),
				      SIZE_MAX);
	else
		field_values_set(&values, cell.index, value);
	return trace_format_put_name(cell.schema->format, &values, cell.index, out);
}

static const char *syscall_name(uint64_t value)
{
	return value >> 32 < ARCH_COUNT ? syscalls_name((enum arch)(value >> 32), (uint32_t)value)
					: NULL;
}

bool field_cell_put(struct buffer *out, const struct profile *profile, struct field_cell cell)
{
	const enum field_type type = field_cell_field(cell)->type;
	const uint64_t number = field_cell_number(cell);
	const char *name = type == FIELD_SYSCALL ? syscall_name(cell.row[1 + cell.index])
			   : name_of(cell)	 ? profile_text(profile, name_of(cell))
						 : NULL;
	/* Beyond these, a register or a result more likely holds a pointer than a count. */
	const bool looks_like_pointer = type == FIELD_WORD
						? number + (UINT64_C(1) << 32) > UINT64_C(1) << 36
						: type == FIELD_RESULT && (int64_t)number >> 44 > 0;
	if (name) {
		buffer_put_text(out, name);
	} else if (type == FIELD_RESULT && abi_errno_name(-number)) {
		buffer_printf(out, "-%s", abi_errno_name(-number));
	} else if (put_traced_name(out, profile, cell)) {
		return false;
	} else if (field_traits[type].storage == STORED_TEXT) {
		buffer_put_text(out, profile_text(profile, (str_id)number));
	} else if (field_traits[type].storage == STORED_BRANCHES) {
		buffer_printf(out, "%" PRIu64 " branches", number & UINT16_MAX);
	} else if (field_traits[type].storage == STORED_STACK) {
		places_put_path(out, profile, (uint32_t)number, SIZE_MAX);
	} else if (type == FIELD_ADDRESS || type == FIELD_LOCK || looks_like_pointer) {
		buffer_printf(out, "0x%" PRIx64, number);
	} else {
		buffer_printf(out, field_traits[type].is_signed ? "%" PRId64 : "%" PRIu64, number);
		return true;
	}
	return false;
}

static struct branch_list list_of(const struct profile *profile, struct field_cell cell)
{
	const uint64_t value = field_cell_number(cell);
	const size_t len = value & UINT16_MAX;
	return (struct branch_list){ len ? profile->branches.data + (value >> 16) : NULL, len,
				     field_cell_field(cell)->type == FIELD_ALL_BRANCHES };
}

void field_cell_get_all(const struct profile *profile, struct field_cell cell,
			struct field_values *values)
{
	field_values_clear(values);
	for (cell.index = 0; cell.schema && cell.index < cell.schema->fields.len; cell.index++) {
		if (!field_cell_is_present(cell))
			continue;
		const enum field_storage storage = field_storage_of(field_cell_field(cell));
		const uint64_t value = cell.row[1 + cell.index];
		field_values_set(values, cell.index, value);
		if (storage == STORED_TEXT)
			field_values_set_text(values, cell.index,
					      profile_text(profile, (str_id)value), SIZE_MAX);
		if (storage != STORED_BRANCHES)
			continue;
		const struct branch_list list = list_of(profile, cell);
		for (size_t i = 0; i < list.len; i++)
			vec_push(&values->branches, (struct branch){ .stack = list.data[i].stack,
								     .flags = list.data[i].flags });
	}
}

struct branch_list field_branches(const struct profile *profile, size_t sample)
{
	struct field_cell cell = field_cell_at(profile, sample, 0);
	cell.index = cell.schema ? cell.schema->branch_field : NO_ID;
	return field_cell_is_present(cell) ? list_of(profile, cell) : (struct branch_list){ 0 };
}
