#include "report/pack/redact_fields.h"

#include "libcommon/base/text.h"

#define TEXT_PREFIX "text-"
#define STAND_IN_ADDRESSES UINT64_C(0xdead000000000000)
/* What nobody has classed can hold anything that these stand for. */
#define REDACTS_PAYLOAD (REDACT_HOST | REDACT_PATHS | REDACT_COMMS | REDACT_KASLR | REDACT_FIELDS)

static bool is_generic(const char *text)
{
	static const char *const names[] = { "",       "[heap]", "[stack]",  "[anon]",
					     "[vdso]", "[vvar]", "[kernel]", "[unknown]" };
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (strcmp(text, names[i]) == 0)
			return true;
	return false;
}

bool redact_text_discloses(const char *text)
{
	return !is_generic(text) && !redact_is_numbered(text, TEXT_PREFIX) &&
	       redact_comm_discloses(text);
}

bool redact_is_stand_in_address(uint64_t number)
{
	return number >> 48 == STAND_IN_ADDRESSES >> 48;
}

/* A small negative number is an error or a flag. */
bool redact_may_be_kernel_address(uint64_t number)
{
	return number >> 56 == 0xff && -number > 16 * MIB;
}

/* Only an address with a name is surely one, and moving any other number would show the slide. */
static uint64_t move_address(struct redactor *redactor, const struct rebase *rebase, uint64_t addr,
			     bool is_named)
{
	uint64_t moved;
	if (is_named && redactor->redactions & REDACT_KASLR && rebase->kernel &&
	    rebase_text_addr(rebase, (uint32_t)(rebase->kernel - redactor->profile->objects.data),
			     addr, &moved))
		return moved;
	struct hashmap *numbers = &redactor->address_numbers;
	return STAND_IN_ADDRESSES | hashmap_intern(numbers, addr, (uint32_t)numbers->len + 1);
}

static void redact_number(struct redactor *redactor, const struct rebase *rebase,
			  const struct profile_schema *schema, size_t index,
			  struct field_values *values)
{
	const struct field *field = &schema->fields.data[index];
	const unsigned redactions = redactor->redactions;
	uint64_t *number = &values->values[index];
	const bool is_named = index + 1 < schema->fields.len &&
			      field[1].type == FIELD_ADDRESS_NAME &&
			      field_values_has(values, index + 1);
	const bool is_kernels = redact_may_be_kernel_address(*number) ||
				(field->type == FIELD_ADDRESS && redactor->has_short_addresses);
	if (is_named ? redactions & (REDACT_KASLR | REDACT_FIELDS)
		     : redactions & REDACT_KASLR && !(redactions & REDACT_FIELDS) && is_kernels)
		*number = move_address(redactor, rebase, *number, is_named);
	else if (redactions &
		 (field->disclosure == HOLDS_PAYLOAD ? REDACTS_PAYLOAD : REDACT_FIELDS))
		field_values_unset(values, index);
}

static void redact_text(struct redactor *redactor, const struct field *field, size_t index,
			struct field_values *values)
{
	/* A program's path gives its name away, and its name is also its file's. */
	static const unsigned removed_by[FIELD_CLASS_COUNT] = {
		[HOLDS_PAYLOAD] = REDACTS_PAYLOAD,
		[HOLDS_ADDRESS] = REDACTS_PAYLOAD,
		[HOLDS_COMM] = REDACT_COMMS,
		[HOLDS_PATH] = REDACT_PATHS | REDACT_COMMS,
	};
	const unsigned redactions = redactor->redactions;
	const char *text = field_values_text(values, index);
	if (is_generic(text) || !(redactions & (removed_by[field->disclosure] | REDACT_FIELDS)))
		return;
	if (redactions & REDACT_FIELDS || field->type == FIELD_BYTES) {
		field_values_unset(values, index);
		return;
	}
	field_values_set_text(
		values, index,
		field->disclosure == HOLDS_COMM
			? redact_task_name(redactor, text)
			: redact_numbered(redactor, TEXT_PREFIX, &redactor->text_numbers, text),
		SIZE_MAX);
}

/* One that is a text is a symbol, or one of a few fixed words. */
static void redact_measure(struct redactor *redactor, const struct field *field, size_t index,
			   struct field_values *values)
{
	if (field_storage_of(field) == STORED_TEXT && redactor->redactions & REDACT_PATHS &&
	    redact_name_has_path(OBJECT_BINARY, field_values_text(values, index)))
		field_values_set_text(
			values, index,
			redact_function(redactor, OBJECT_BINARY, field_values_text(values, index)),
			SIZE_MAX);
}

void redact_fields(struct redactor *redactor, const struct rebase *rebase,
		   const struct profile_schema *schema, struct field_values *values)
{
	for (size_t i = 0; redactor->redactions && i < schema->fields.len; i++) {
		const struct field *field = &schema->fields.data[i];
		if (!field_values_has(values, i))
			continue;
		if (field->disclosure == HOLDS_MEASURE)
			redact_measure(redactor, field, i, values);
		else if (field_storage_of(field) == STORED_NUMBER)
			redact_number(redactor, rebase, schema, i, values);
		else if (field_storage_of(field) == STORED_TEXT)
			redact_text(redactor, field, i, values);
	}
}
