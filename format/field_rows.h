/*
 * What the values of an event's fields are coded against, within one chunk. A sample's values are a
 * row. Most rows have occurred before, and cost one number. In a new one, most values are those of
 * the latest row that had the same first field, such as the same system call.
 */
#pragma once

#include "format/layout.h"
#include "libcommon/base/fields.h"
#include "libcommon/base/hashmap.h"

/* An event's columns in a chunk of samples: these two, and then two for each field. */
enum field_column {
	FIELD_COLUMN_ROW,
	FIELD_COLUMN_PRESENT,
	FIELD_COLUMN_TAGS,
	FIELD_COLUMN_DATA,
};

enum {
	FIELD_ROW_NEW = 0,
	FIELD_TAG_SAME = 0,
	FIELD_TAG_NEW = 1,
	FIELD_TAG_LISTED = 2, /* + the value's position among the field's new ones */
	/* The bits that say which fields are present, then a number for each, or 0. */
	FIELD_ROW_MAX_WORDS = 1 + FIELDS_MAX,
};

static inline size_t field_column_count(size_t field_count)
{
	return FIELD_COLUMN_TAGS + 2 * field_count;
}

struct field_rows {
	size_t width;  /* of a row, in words */
	u64_vec words; /* the first row is all zeros, and the distinct ones follow */
	uint32_t last;
	/* Rows with the same first field are of one kin. Those count up as they first occur. */
	uint32_t last_kin;
	struct hashmap kin_by_first;
	u32_vec latest_by_kin;
};

static inline void field_rows_init(struct field_rows *rows, size_t field_count)
{
	*rows = (struct field_rows){ .width = 1 + field_count };
	vec_resize(&rows->words, rows->width);
}

static inline void field_rows_deinit(struct field_rows *rows)
{
	vec_deinit(&rows->words);
	hashmap_deinit(&rows->kin_by_first);
	vec_deinit(&rows->latest_by_kin);
}

static inline uint32_t field_rows_count(const struct field_rows *rows)
{
	return (uint32_t)(rows->words.len / rows->width);
}

/* Borrowed until a row is added. */
static inline const uint64_t *field_rows_get(const struct field_rows *rows, uint32_t index)
{
	return rows->words.data + index * rows->width;
}

/* What the other fields of a row are coded against, once it has its first. */
static inline const uint64_t *field_rows_reference(const struct field_rows *rows,
						   const uint64_t *row)
{
	const uint32_t kin = hashmap_get(&rows->kin_by_first, row[1]);
	return field_rows_get(rows, kin == NO_ID ? rows->last : rows->latest_by_kin.data[kin]);
}

static inline uint32_t field_rows_add(struct field_rows *rows, const uint64_t *row)
{
	vec_splice(&rows->words, rows->words.len, 0, rows->width);
	memcpy(rows->words.data + rows->words.len - rows->width, row, rows->width * sizeof(*row));
	return field_rows_count(rows) - 1;
}

/* Makes the row that of the sample in hand. */
static inline void field_rows_use(struct field_rows *rows, uint32_t index)
{
	rows->last = index;
	rows->last_kin = hashmap_intern(&rows->kin_by_first, field_rows_get(rows, index)[1],
					(uint32_t)rows->latest_by_kin.len);
	if (rows->last_kin == rows->latest_by_kin.len)
		vec_push(&rows->latest_by_kin, index);
	rows->latest_by_kin.data[rows->last_kin] = index;
}

/* What a sample's values count against a file's allowance. */
static inline uint64_t field_values_weight(const struct field_values *values, size_t field_count)
{
	return WEIGHT_FIELD_WORD * (4 + field_count) + WEIGHT_BRANCH * values->branches.len +
	       values->texts.len / 4;
}
