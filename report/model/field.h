/*
 * Finds a field of a sample by the name that a user gave, and says how its value reads. A name is
 * "count", or "field.pid" or "sched_wakeup.pid" where a plain one would mean something else.
 * Events can share a name, and one event can have other fields in another input.
 */
#pragma once

#include "libcommon/base/error.h"
#include "report/model/profile.h"

/* Another name for whichever field holds a system call's number. */
#define FIELD_SYSCALL_ALIAS "syscall"

/* One value of one sample. */
struct field_cell {
	const struct profile_schema *schema;
	const uint64_t *row; /* the bits that say which are present, then each field's value */
	uint32_t index;
};

/* A name, looked up once for all samples. It lasts until the profile gains an input. */
struct field_ref {
	const struct profile *profile;
	uint8_t *index_by_schema; /* FIELDS_MAX where there is none */
};

/* The name's index among the schema's fields, or NO_ID. */
uint32_t field_index(const struct profile *profile, const struct profile_schema *schema,
		     const char *name);
/* The first field of that name in the event, or in any for NO_ID. NULL if there is none. */
const struct field *field_of_event(const struct profile *profile, uint32_t event, const char *name);
/*
 * "unknown WHAT 'NAME'", with the nearest name, and the list of the fields of the event, or of all
 * for NO_ID. `others` are the names that are valid beside fields, and end with NULL.
 */
NEW_ERROR struct error *field_unknown(const struct profile *profile, uint32_t event,
				      const char *what, const char *name,
				      const char *const *others);
/* Fails unless the field is a number of which sums make sense. */
MUST_USE struct error *field_check_quantity(const struct profile *profile, uint32_t event,
					    const char *name, const char *const *others);

void field_ref_init(struct field_ref *ref, const struct profile *profile, const char *name);
void field_ref_deinit(struct field_ref *ref);

/* Its schema is NULL for a sample without fields. */
static inline struct field_cell field_cell_at(const struct profile *profile, size_t sample,
					      uint32_t index)
{
	const uint64_t place = profile->samples.fields ? profile->samples.fields[sample] : 0;
	if (!place)
		return (struct field_cell){ 0 };
	return (struct field_cell){ &profile->schemas.data[profile_place_schema(place)],
				    profile->field_words.data + profile_place_row(place), index };
}

static inline bool field_cell_is_present(struct field_cell cell)
{
	return cell.schema && cell.index < cell.schema->fields.len && cell.row[0] >> cell.index & 1;
}

/* A bit for each field of the cell's sample that holds a stack. */
static inline uint64_t field_cell_stacks(struct field_cell cell)
{
	return cell.schema ? cell.schema->stack_fields & cell.row[0] : 0;
}

/* Both are false if the sample has no such value. The second is slow. */
static inline bool field_ref_find(const struct field_ref *ref, size_t sample,
				  struct field_cell *ret)
{
	*ret = field_cell_at(ref->profile, sample, 0);
	if (ret->schema)
		ret->index = ref->index_by_schema[ret->schema - ref->profile->schemas.data];
	return field_cell_is_present(*ret);
}

/*
 * A count that a group's leader read is sorted and filtered by the leader's fields. These give the
 * sample or the event that has them, which for any other is itself. field_find() goes by the first.
 */
size_t field_owner(const struct profile *profile, size_t sample);
uint32_t field_owning_event(const struct profile *profile, uint32_t event);

bool field_find(const struct profile *profile, const char *name, size_t sample,
		struct field_cell *ret);

/* The rest is for values that are present. */
static inline const struct field *field_cell_field(struct field_cell cell)
{
	return &cell.schema->fields.data[cell.index];
}

/* In two's complement, if the field's type is signed. For a text it is its str_id. */
static inline uint64_t field_cell_number(struct field_cell cell)
{
	return field_number(field_cell_field(cell)->type, cell.row[1 + cell.index]);
}

static inline bool field_cell_is_negative(struct field_cell cell)
{
	return field_traits[field_cell_field(cell)->type].is_signed &&
	       field_cell_number(cell) >> 63;
}

/* Cells with the same key read the same. Nothing that is written may depend on it. */
uint64_t field_cell_key(struct field_cell cell);
/*
 * Appends the value as tables show it, by name where it has one. Any bytes but NUL. Returns whether
 * that is just the number in decimal.
 */
bool field_cell_put(struct buffer *out, const struct profile *profile, struct field_cell cell);
/* Replaces `values` by all those of the cell's sample. */
void field_cell_get_all(const struct profile *profile, struct field_cell cell,
			struct field_values *values);

/* The branches of a sample, newest first. Borrowed. */
struct branch_list {
	const struct profile_branch *data;
	size_t len;
	bool is_whole; /* none were filtered out, so the code between two ran straight through */
};

struct branch_list field_branches(const struct profile *profile, size_t sample);
