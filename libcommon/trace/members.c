#include "libcommon/trace/members.h"

#include "libcommon/base/text.h"

enum {
	MAX_MEMBERS = 1024,
	MAX_NAME = 128,
	MAX_RECORD = 65535, /* a perf record's size has 16 bits */
};

/* The number after a label such as "size:". */
static bool find_number(const char *text, const char *label, uint32_t *ret)
{
	const char *at = strstr(text, label);
	if (!at)
		return false;
	char *end;
	at += strlen(label);
	const unsigned long number = strtoul(at, &end, 10);
	*ret = (uint32_t)number;
	return end > at && number <= MAX_RECORD;
}

static size_t without_spaces(const char *text, size_t length)
{
	while (length && text[length - 1] == ' ')
		length--;
	return length;
}

/* Where the bounds begin that end a declaration. They may hold any expression. */
static size_t without_bounds(const char *text, size_t length)
{
	for (size_t depth = 0; length && (depth || text[length - 1] == ']'); length--) {
		depth += text[length - 1] == ']';
		depth -= text[length - 1] == '[';
	}
	return without_spaces(text, length);
}

static bool is_number_size(uint64_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

/* From the bounds "[N]" of a fixed array, or 0. */
static uint8_t element_size_by_bounds(const char *bounds, uint32_t size)
{
	char *end;
	const unsigned long count = strtoul(bounds + 1, &end, 10);
	if (!count || !text_starts_with(end, "];") || size % count || !is_number_size(size / count))
		return 0;
	return (uint8_t)(size / count);
}

static enum member_place find_place(const char *type_name, uint32_t size)
{
	if (text_starts_with(type_name, "__data_loc") && (size == 4 || size == 2))
		return PLACE_DATA_LOC;
	if (text_starts_with(type_name, "__rel_loc") && size == 4)
		return PLACE_REL_LOC;
	return size ? PLACE_FIXED : PLACE_TAIL;
}

struct error *members_add(struct members *members, const char *line, struct arena *arena)
{
	const size_t length = strcspn(line, ";");
	const size_t declared = without_spaces(line, length);
	const size_t name_end = without_bounds(line, declared);
	size_t name_start = name_end;
	while (name_start && c_is_word_char(line[name_start - 1]))
		name_start--;
	if (name_start == name_end || name_end - name_start > MAX_NAME)
		return error_format("a field has no name, or one of over %d bytes", MAX_NAME);

	struct member member = {
		.name = arena_copy(arena, line + name_start, name_end - name_start),
		.type_name = arena_copy(arena, line, without_spaces(line, name_start)),
		.field = NO_ID,
	};
	if (!find_number(line + length, "offset:", &member.offset) ||
	    !find_number(line + length, "size:", &member.size))
		return error_format("the field %s lacks an offset and a size of at most %d",
				    member.name, MAX_RECORD);
	if (text_starts_with(member.name, "common_") && !members->list.len)
		return NULL;
	if (members->list.len == MAX_MEMBERS)
		return error_format("it has over %d fields", MAX_MEMBERS);

	uint32_t is_signed;
	if (!find_number(line + length, "signed:", &is_signed)) /* before Linux 2.6.33 */
		is_signed = c_type_parse(line, name_start, 8).is_signed;
	member.is_signed = is_signed;
	member.place = find_place(member.type_name, member.size);
	member.is_array =
		name_end < declared || member.place != PLACE_FIXED || !is_number_size(member.size);
	if (!member.is_array)
		member.element_size = (uint8_t)member.size;
	else if (member.place == PLACE_FIXED && name_end < declared)
		member.element_size = element_size_by_bounds(line + name_end, member.size);
	vec_push(&members->list, member);
	return NULL;
}

/* A format does not say how wide a long is, but any long or pointer in it tells. */
static uint8_t find_long_size(const struct members *members)
{
	vec_for_each(member, &members->list) {
		const size_t length = strlen(member->type_name);
		const struct c_type narrow = c_type_parse(member->type_name, length, 4);
		const struct c_type wide = c_type_parse(member->type_name, length, 8);
		if ((wide.is_pointer || narrow.size != wide.size) && member->element_size >= 4)
			return member->element_size;
	}
	return 8;
}

void members_finish(struct members *members)
{
	members->long_size = find_long_size(members);
	members->extension_field = NO_ID;
	vec_for_each(member, &members->list) {
		/* The first kernels with dynamic arrays had them for strings alone. */
		const char *name =
			strcmp(member->type_name, "__data_loc") == 0 ? "char" : member->type_name;
		member->type = c_type_parse(name, strlen(name), members->long_size);
		member->is_signed &= !member->type.is_pointer;
		if (!member->element_size)
			member->element_size =
				member->type.is_pointer ? members->long_size : member->type.size;
	}
}

uint32_t members_find(const struct members *members, const char *name, size_t length)
{
	for (uint32_t i = 0; i < members->list.len; i++) {
		const char *own = members->list.data[i].name;
		if (strncmp(own, name, length) == 0 && !own[length])
			return i;
	}
	return NO_ID;
}
