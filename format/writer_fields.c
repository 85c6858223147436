/* The fields that events declare, and samples' values of them as columns. See field_rows.h. */
#include "format/writer_state.h"

#include "format/field_rows.h"

/* One event's state in the open chunk. */
struct field_encoder {
	size_t first_column;
	struct field_rows rows;
	struct hashmap row_by_hash;
	struct listed_values {
		struct hashmap position_by_value;
		uint32_t count;
	} listed[];
};

void writer_declare_fields(struct writer *writer, const struct record_event *event)
{
	struct buffer *out = &writer->streams[CHUNK_EVENTS].columns[EVENT_COLUMN_FIELDS];
	struct field_shape shape = { .count =
					     (uint8_t)MIN(event->field_count, (size_t)FIELDS_MAX) };
	shape.follows_code = layout_follows_code(event, shape.count);
	buffer_put_varint(out, event->is_grouped ? event->leader + UINT64_C(1) : 0);
	writer_put_text(out, event->filter, LIMIT_NAME);
	writer_put_text(out, event->format, LIMIT_NAME);
	buffer_put_varint(out, shape.count);
	for (size_t i = 0; i < shape.count; i++) {
		const struct field *field = &event->fields[i];
		shape.storage[i] = (uint8_t)field_storage_of(field);
		writer_put_text(out, field->name, LIMIT_FIELD_NAME);
		buffer_put_varint(out, shape.storage[i]);
		buffer_put_varint(out, field->type);
		buffer_put_varint(out, field->disclosure);
		buffer_put_varint(out, field->type == FIELD_COUNTER ? field->event : 0);
	}
	writer_charge(writer, CHUNK_EVENTS,
		      layout_declaration_weight(shape.count, event->format ?: ""));
	vec_push(&writer->shapes, shape);
}

static struct field_encoder *encoder_for(struct chunk_stream *stream, uint32_t event,
					 size_t field_count)
{
	struct field_stream *fields = &stream->fields;
	if (event >= fields->encoders.len)
		vec_resize(&fields->encoders, event + (size_t)1);
	if (LIKELY(fields->encoders.data[event]))
		return fields->encoders.data[event];
	struct field_encoder *encoder =
		xcalloc(1, sizeof(*encoder) + field_count * sizeof(*encoder->listed));
	encoder->first_column = fields->columns.len;
	field_rows_init(&encoder->rows, field_count);
	vec_resize(&fields->columns, fields->columns.len + field_column_count(field_count));
	buffer_put_varint(&stream->columns[SAMPLE_COLUMN_FIELDS], event);
	buffer_put_varint(&stream->columns[SAMPLE_COLUMN_FIELDS], encoder->first_column);
	return fields->encoders.data[event] = encoder;
}

void field_stream_deinit(struct field_stream *fields)
{
	vec_for_each(slot, &fields->encoders) {
		struct field_encoder *encoder = *slot;
		if (!encoder)
			continue;
		for (size_t i = 0; i + 1 < encoder->rows.width; i++)
			hashmap_deinit(&encoder->listed[i].position_by_value);
		hashmap_deinit(&encoder->row_by_hash);
		field_rows_deinit(&encoder->rows);
		free(encoder);
	}
	vec_for_each(column, &fields->columns)
		buffer_deinit(column);
	vec_deinit(&fields->encoders);
	vec_deinit(&fields->columns);
	strpool_deinit(&fields->texts);
	*fields = (struct field_stream){ 0 };
}

static void put_number(struct field_stream *fields, size_t column, uint64_t number)
{
	struct buffer *out = &fields->columns.data[column];
	const size_t before = out->len;
	buffer_put_varint(out, number);
	fields->size += out->len - before;
}

/* A text's value is its ID in the chunk's pool, plus 1. */
static void put_value(struct field_stream *fields, struct field_encoder *encoder, size_t field,
		      bool is_text, uint64_t value, uint64_t reference)
{
	const size_t tags = encoder->first_column + FIELD_COLUMN_TAGS + 2 * field;
	struct listed_values *listed = &encoder->listed[field];
	if (value == reference) {
		put_number(fields, tags, FIELD_TAG_SAME);
		return;
	}
	const uint32_t position = hashmap_intern(&listed->position_by_value, value, listed->count);
	const uint64_t step = layout_zigzag(value - reference);
	/* A counter's small step compresses better than the far place where it has been before. */
	if (position != listed->count && (is_text || position < 126 || position <= step)) {
		put_number(fields, tags, FIELD_TAG_LISTED + (uint64_t)position);
		return;
	}
	listed->count++;
	put_number(fields, tags, FIELD_TAG_NEW);
	if (!is_text) {
		put_number(fields, tags + 1, step);
		return;
	}
	const char *text = strpool_get(&fields->texts, (str_id)(value - 1));
	buffer_put_string(&fields->columns.data[tags + 1], text);
	fields->size += strlen(text) + 1;
}

static void put_new_row(struct field_stream *fields, struct field_encoder *encoder,
			const struct field_shape *shape, const uint64_t *row)
{
	const uint64_t *reference = field_rows_get(&encoder->rows, encoder->rows.last);
	put_number(fields, encoder->first_column + FIELD_COLUMN_ROW, FIELD_ROW_NEW);
	put_number(fields, encoder->first_column + FIELD_COLUMN_PRESENT, row[0] ^ reference[0]);
	for (size_t i = 0; i < shape->count; i++) {
		if (row[0] >> i & 1 && shape->storage[i] != STORED_BRANCHES)
			put_value(fields, encoder, i, shape->storage[i] == STORED_TEXT, row[1 + i],
				  reference[1 + i]);
		if (!i)
			reference = field_rows_reference(&encoder->rows, row);
	}
}

static void put_row(struct field_stream *fields, struct field_encoder *encoder,
		    const struct field_shape *shape, const uint64_t *row)
{
	struct field_rows *rows = &encoder->rows;
	const size_t size = rows->width * sizeof(*row);
	const uint32_t fresh = field_rows_count(rows);
	uint32_t index =
		hashmap_intern(&encoder->row_by_hash, hashmap_hash_bytes(row, size, 0), fresh);
	if (index != fresh && memcmp(field_rows_get(rows, index), row, size) == 0) {
		put_number(fields, encoder->first_column + FIELD_COLUMN_ROW, index);
	} else {
		put_new_row(fields, encoder, shape, row);
		index = field_rows_add(rows, row);
	}
	field_rows_use(rows, index);
}

static void put_branches(struct field_stream *fields, size_t tags,
			 const struct field_values *values)
{
	const size_t count = MIN(values->branches.len, (size_t)FIELD_MAX_BRANCHES);
	put_number(fields, tags, count);
	for (size_t i = 0; i < count; i++) {
		put_number(fields, tags, values->branches.data[i].stack);
		put_number(fields, tags + 1, values->branches.data[i].flags);
	}
}

uint32_t writer_put_fields(struct writer *writer, enum chunk_type type,
			   const struct record_sample *sample)
{
	static const struct field_values none;
	const struct field_values *values = sample->fields ?: &none;
	const struct field_shape *shape = &writer->shapes.data[sample->event];
	struct field_stream *fields = &writer->streams[type].fields;
	struct field_encoder *encoder =
		encoder_for(&writer->streams[type], sample->event, shape->count);

	uint64_t row[FIELD_ROW_MAX_WORDS] = { values->present & UINT64_MAX >> (64 - shape->count) };
	for (size_t i = 0; i < shape->count; i++) {
		if (!field_values_has(values, i))
			continue;
		if (shape->storage[i] == STORED_NUMBER || shape->storage[i] == STORED_STACK)
			row[1 + i] = values->values[i];
		else if (shape->storage[i] == STORED_TEXT)
			row[1 + i] = strpool_add(&fields->texts, field_values_text(values, i)) +
				     UINT64_C(1);
		else
			put_branches(fields, encoder->first_column + FIELD_COLUMN_TAGS + 2 * i,
				     values);
	}
	put_row(fields, encoder, shape, row);
	writer_charge(writer, type, field_values_weight(values, shape->count));
	return encoder->rows.last_kin;
}
