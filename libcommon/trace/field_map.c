#include "libcommon/trace/field_map.h"

#include "libcommon/base/cursor.h"
#include "libcommon/base/text.h"
#include "libcommon/trace/format.h"

enum {
	MAX_ELEMENTS = 8 /* of an array that gets a field for each */
};

static bool is_named(const struct member *member, const char *names)
{
	return c_word_is_among(member->name, strlen(member->name), names);
}

static enum member_shape shape_of(const struct member *member)
{
	if (!member->is_array)
		return SHAPE_NUMBERS;
	if (member->element_size == 1) {
		const bool as_text = member->uses & USED_AS_TEXT;
		const bool as_bytes = member->uses & USED_AS_BYTES;
		const bool is_text = as_text == as_bytes ? member->type.is_char : as_text;
		return is_text ? SHAPE_TEXT : SHAPE_BYTES;
	}
	const bool is_short = member->place == PLACE_FIXED && member->element_size &&
			      member->size % member->element_size == 0 &&
			      member->size / member->element_size <= MAX_ELEMENTS;
	return is_short ? SHAPE_NUMBERS : SHAPE_BYTES;
}

static enum field_class class_of_text(const struct member *member)
{
	const char *name = member->name;
	if (is_named(member, "rwbs"))
		return HOLDS_ARGUMENT;
	if (text_ends_with(name, "comm"))
		return HOLDS_COMM;
	if (strstr(name, "filename") || strstr(name, "pathname") || text_ends_with(name, "path") ||
	    is_named(member, "interp file_name fname __path_val __oldname_val __newname_val"))
		return HOLDS_PATH;
	return HOLDS_PAYLOAD;
}

static bool is_address(const struct member *member, uint8_t long_size)
{
	return member->type.is_pointer ||
	       (member->uses & USED_AS_POINTER && member->element_size >= long_size) ||
	       is_named(member, "__probe_ip __probe_func __probe_ret_ip");
}

static struct field describe_number(struct member *member, const char *system, uint8_t long_size)
{
	const bool is_raw_call = strcmp(system, "raw_syscalls") == 0;
	const bool is_call = strcmp(system, "syscalls") == 0;
	struct field field = { .disclosure = HOLDS_ARGUMENT };
	/* Before Linux 4.6 the number was "nr", which is also the name of some arguments. */
	member->is_call_number = (is_raw_call && is_named(member, "id")) ||
				 (is_call && is_named(member, "__syscall_nr")) ||
				 (is_call && is_named(member, "nr") && member->offset == 8);
	if (member->is_call_number)
		return (struct field){ .type = FIELD_SYSCALL, .disclosure = HOLDS_MEASURE };
	if (is_address(member, long_size)) {
		member->is_signed = false;
		member->has_names = !is_call && !strstr(member->type_name, "__user");
		return (struct field){ .type = FIELD_ADDRESS, .disclosure = HOLDS_ADDRESS };
	}
	if (is_raw_call && is_named(member, "args")) {
		field.type = FIELD_WORD;
		return field;
	}
	/* The kernel declares all arguments unsigned, and some kernels the result too. */
	if (is_call || is_raw_call)
		member->is_signed |= member->type.is_signed || is_named(member, "ret");
	member->is_int_argument = is_call && member->type.is_signed && member->type.size == 4 &&
				  member->size == 8 && !member->is_array;
	field.type = member->is_signed ? FIELD_SIGNED : FIELD_UNSIGNED;
	return field;
}

static struct field describe(struct member *member, const char *system, uint8_t long_size)
{
	member->shape = shape_of(member);
	member->count = 1;
	if (member->shape == SHAPE_TEXT)
		return (struct field){ .type = FIELD_TEXT, .disclosure = class_of_text(member) };
	if (member->shape == SHAPE_BYTES)
		return (struct field){ .type = FIELD_BYTES, .disclosure = HOLDS_PAYLOAD };
	member->count = (uint8_t)(member->size / member->element_size);
	return describe_number(member, system, long_size);
}

static void add_fields(struct member *member, struct field field, struct arena *arena,
		       field_vec *fields)
{
	member->field = (uint32_t)fields->len;
	for (unsigned i = 0; i < member->count; i++) {
		field.name = member->name;
		if (member->is_array && member->shape == SHAPE_NUMBERS) {
			AUTO_FREE char *name = xasprintf("%s[%u]", member->name, i);
			field.name = arena_copy(arena, name, strlen(name));
		}
		vec_push(fields, field);
		if (member->has_names)
			vec_push(fields, (struct field){ field.name, FIELD_ADDRESS_NAME,
							 HOLDS_MEASURE, 0 });
	}
}

size_t field_map_build(struct members *members, const char *system, struct arena *arena,
		       field_vec *fields)
{
	size_t left_out = 0;
	bool has_int_arguments = false;
	vec_for_each(member, &members->list) {
		const struct field field = describe(member, system, members->long_size);
		const size_t needed = (size_t)member->count * (member->has_names ? 2 : 1);
		const bool needs_extension = has_int_arguments || member->is_int_argument;
		if (fields->len + needed + needs_extension > TRACE_MAX_FIELDS) {
			left_out += member->count;
			continue;
		}
		has_int_arguments = needs_extension;
		add_fields(member, field, arena, fields);
	}
	if (has_int_arguments) {
		members->extension_field = (uint32_t)fields->len;
		vec_push(fields,
			 (struct field){ FIELD_SIGN_EXTENDED, FIELD_UNSIGNED, HOLDS_ARGUMENT, 0 });
	}
	return left_out;
}

/* The cursor has failed if the member's bytes are not all in the record. */
static struct cursor locate(const struct member *member, const uint8_t *raw, size_t size)
{
	struct cursor record = cursor_make(raw, size);
	cursor_bytes(&record, member->offset);
	if (member->place == PLACE_FIXED)
		return cursor_slice(&record, member->size);
	if (member->place == PLACE_TAIL)
		return cursor_slice(&record, cursor_left(&record));

	const uint64_t location = cursor_uint(&record, member->size);
	if (member->place == PLACE_DATA_LOC)
		record.pos = 0;
	cursor_bytes(&record, location & 0xffff);
	return cursor_slice(&record, member->size == 2 ? cursor_left(&record) : location >> 16);
}

static void set_bytes(struct field_values *values, size_t field, const uint8_t *bytes, size_t size)
{
	size = MIN(size, (size_t)FIELD_MAX_TEXT / 2);
	field_values_set(values, field, values->texts.len);
	uint8_t *text = buffer_extend(&values->texts, 2 * size + 1);
	for (size_t i = 0; i < size; i++) {
		*text++ = (uint8_t) "0123456789abcdef"[bytes[i] >> 4];
		*text++ = (uint8_t) "0123456789abcdef"[bytes[i] & 15];
	}
	*text = 0;
}

static bool is_negative_int(uint64_t number)
{
	return number >> 31 == UINT64_MAX >> 31;
}

static uint64_t read_number(struct cursor *bytes, const struct member *member)
{
	/* With a constant size, the commonest reads are one instruction. */
	if (member->element_size == 8)
		return cursor_u64(bytes);
	return c_narrow(member->element_size == 4 ? cursor_u32(bytes)
						  : cursor_uint(bytes, member->element_size),
			member->element_size, member->is_signed);
}

void field_map_read(const struct members *members, const uint8_t *raw, size_t size,
		    struct field_values *values)
{
	uint64_t extended = 0;
	vec_for_each(member, &members->list) {
		if (member->field == NO_ID)
			continue;
		struct cursor bytes = locate(member, raw, size);
		if (bytes.failed)
			continue;
		if (member->shape == SHAPE_TEXT)
			field_values_set_text(values, member->field, (const char *)bytes.data,
					      bytes.size);
		else if (member->shape == SHAPE_BYTES)
			set_bytes(values, member->field, bytes.data, bytes.size);
		for (uint32_t i = 0; member->shape == SHAPE_NUMBERS && i < member->count; i++) {
			const uint32_t field = member_field(member, i);
			uint64_t number = read_number(&bytes, member);
			if (member->is_call_number)
				number = (uint32_t)number;
			else if (member->is_int_argument && is_negative_int(number))
				extended |= UINT64_C(1) << field;
			else if (member->is_int_argument && number <= UINT32_MAX)
				number = c_narrow(number, 4, true);
			field_values_set(values, field, number);
		}
	}
	if (extended)
		field_values_set(values, members->extension_field, extended);
}

uint64_t field_map_recorded(const struct members *members, const struct member *member,
			    uint32_t element, const struct field_values *values)
{
	const uint32_t field = member_field(member, element);
	const uint64_t number = values->values[field];
	if (member->is_call_number)
		return field_number(FIELD_SYSCALL, number);
	if (!member->is_int_argument || !is_negative_int(number))
		return number;
	const bool was_extended = field_values_has(values, members->extension_field) &&
				  values->values[members->extension_field] >> field & 1;
	return was_extended ? number : (uint32_t)number;
}
