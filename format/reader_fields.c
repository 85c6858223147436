/* The fields that events declare, and samples' values of them. See field_rows.h. */
#include "format/reader_state.h"

#include "format/field_rows.h"

/* One event's state in the chunk at hand. A text's value is its position in `listed`, plus 1. */
struct field_decoder {
	struct cursor *columns;
	struct field_rows rows;
	u64_vec listed[]; /* each field's new values; for a text, where it starts in its column */
};

static const char *get_text(struct reader *reader, struct cursor *in, size_t limit)
{
	const char *text = cursor_string(in);
	return reader_within(reader, strlen(text), limit, "bytes in a text") ? text : "";
}

/* A type from the future is read as the plainest of its storage, and a class as the widest. */
static struct field get_field(struct reader *reader, struct cursor *in)
{
	static const enum field_type plainest[FIELD_STORAGE_COUNT] = { FIELD_UNSIGNED, FIELD_TEXT,
								       FIELD_BRANCHES,
								       FIELD_STACK };
	struct field field = { .name = get_text(reader, in, LIMIT_FIELD_NAME) };
	const uint64_t storage = cursor_varint(in), type = cursor_varint(in);
	const uint64_t disclosure = cursor_varint(in);
	field.event = (uint32_t)cursor_varint(in);
	reader->malformed |= storage >= FIELD_STORAGE_COUNT;
	field.type = type < FIELD_TYPE_COUNT && field_traits[type].storage == storage
			     ? (enum field_type)type
			     : plainest[storage % FIELD_STORAGE_COUNT];
	field.disclosure =
		disclosure < FIELD_CLASS_COUNT ? (enum field_class)disclosure : HOLDS_PAYLOAD;
	return field;
}

/* The dense ID of an event of the same chunk as the one in hand, which may come after it. */
static uint32_t event_nearby(const struct reader *reader, uint64_t file_id)
{
	const uint64_t index = file_id - reader->header.first_id;
	return index < reader->header.count
		       ? reader->ids[CHUNK_EVENTS].count - reader->done + (uint32_t)index
		       : NO_ID;
}

struct field_shape reader_get_declaration(struct reader *reader, struct record_event *event,
					  struct field fields[FIELDS_MAX])
{
	struct cursor *in = &reader->columns[EVENT_COLUMN_FIELDS];
	struct field_shape shape = { 0 };
	if (!in->size)
		return shape;
	event->leader = event_nearby(reader, cursor_varint(in) - 1);
	event->is_grouped = event->leader != NO_ID;
	event->filter = get_text(reader, in, LIMIT_NAME);
	event->format = get_text(reader, in, LIMIT_NAME);
	const uint64_t count = cursor_varint(in);
	if (!reader_within(reader, count, FIELDS_MAX, "fields in an event") ||
	    !reader_charge(reader, layout_declaration_weight(count, event->format)))
		return shape;
	size_t branch_lists = 0;
	for (; shape.count < count; shape.count++) {
		struct field *field = &fields[shape.count];
		*field = get_field(reader, in);
		field->event = event_nearby(reader, field->event);
		shape.storage[shape.count] = (uint8_t)field_storage_of(field);
		branch_lists += field_storage_of(field) == STORED_BRANCHES;
	}
	reader->malformed |= branch_lists > 1;
	shape.follows_code = layout_follows_code(event, shape.count);
	event->fields = fields;
	event->field_count = shape.count;
	return shape;
}

void reader_end_fields(struct reader *reader)
{
	vec_for_each(event, &reader->decoded_events) {
		struct field_decoder *decoder = TAKE(reader->field_decoders.data[*event]);
		for (size_t i = 0; i + 1 < decoder->rows.width; i++)
			vec_deinit(&decoder->listed[i]);
		field_rows_deinit(&decoder->rows);
		free(decoder);
	}
	reader->decoded_events.len = 0;
}

void reader_begin_fields(struct reader *reader)
{
	reader_end_fields(reader);
	vec_resize(&reader->field_decoders, reader->shapes.len);
	struct cursor *in = &reader->columns[SAMPLE_COLUMN_FIELDS];
	for (uint64_t next = 0; cursor_left(in) && !reader->malformed;) {
		const uint32_t event =
			reader_resolve(reader, &reader->ids[CHUNK_EVENTS], cursor_varint(in));
		const uint64_t first = cursor_varint(in);
		const size_t count =
			event < reader->shapes.len ? reader->shapes.data[event].count : 0;
		/* Without an event's fields, the times of its samples and of others cannot be had.
		 */
		reader->malformed = !count || in->failed || reader->field_decoders.data[event] ||
				    first < next || first > reader->field_columns.len ||
				    field_column_count(count) > reader->field_columns.len - first;
		if (reader->malformed)
			return;
		next = first + field_column_count(count);
		struct field_decoder *decoder =
			xcalloc(1, sizeof(*decoder) + count * sizeof(*decoder->listed));
		decoder->columns = reader->field_columns.data + first;
		field_rows_init(&decoder->rows, count);
		reader->field_decoders.data[event] = decoder;
		vec_push(&reader->decoded_events, event);
	}
}

static uint64_t get_value(struct reader *reader, struct field_decoder *decoder, size_t field,
			  bool is_text, uint64_t reference)
{
	struct cursor *tags = &decoder->columns[FIELD_COLUMN_TAGS + 2 * field], *data = tags + 1;
	u64_vec *listed = &decoder->listed[field];
	const uint64_t tag = cursor_varint(tags);
	if (tag == FIELD_TAG_NEW && is_text) {
		vec_push(listed, data->pos);
		get_text(reader, data, FIELD_MAX_TEXT);
	} else if (tag == FIELD_TAG_NEW) {
		vec_push(listed, reference + cursor_delta(data));
	}
	const uint64_t position = tag == FIELD_TAG_NEW ? listed->len - 1 : tag - FIELD_TAG_LISTED;
	reader->malformed |=
		tags->failed || data->failed ||
		(tag == FIELD_TAG_SAME ? is_text && !reference : position >= listed->len);
	if (tag == FIELD_TAG_SAME || reader->malformed)
		return reference;
	return is_text ? position + 1 : listed->data[position];
}

static uint32_t get_new_row(struct reader *reader, struct field_decoder *decoder,
			    const struct field_shape *shape)
{
	const uint64_t *reference = field_rows_get(&decoder->rows, decoder->rows.last);
	uint64_t row[FIELD_ROW_MAX_WORDS] = {
		(reference[0] ^ cursor_varint(&decoder->columns[FIELD_COLUMN_PRESENT])) &
		UINT64_MAX >> (64 - shape->count)
	};
	for (size_t i = 0; i < shape->count; i++) {
		if (row[0] >> i & 1 && shape->storage[i] != STORED_BRANCHES)
			row[1 + i] = get_value(reader, decoder, i, shape->storage[i] == STORED_TEXT,
					       reference[1 + i]);
		if (!i)
			reference = field_rows_reference(&decoder->rows, row);
	}
	reader->malformed |= decoder->columns[FIELD_COLUMN_PRESENT].failed;
	return field_rows_add(&decoder->rows, row);
}

static void get_branches(struct reader *reader, struct cursor *tags)
{
	const uint64_t count = cursor_varint(tags);
	if (!reader_within(reader, count, FIELD_MAX_BRANCHES, "branches in a sample"))
		return;
	for (uint64_t i = 0; i < count; i++) {
		const uint32_t stack = reader_resolve_stack(reader, cursor_varint(tags));
		vec_push(&reader->values.branches,
			 (struct branch){ .stack = stack,
					  .flags = (uint32_t)cursor_varint(tags + 1) });
	}
	reader->malformed |= tags[0].failed || tags[1].failed;
}

const struct field_values *reader_get_fields(struct reader *reader, uint32_t event,
					     uint32_t *ret_kin)
{
	struct field_decoder *decoder =
		event < reader->field_decoders.len ? reader->field_decoders.data[event] : NULL;
	if (!decoder)
		return NULL;
	const struct field_shape *shape = &reader->shapes.data[event];
	uint64_t index = cursor_varint(&decoder->columns[FIELD_COLUMN_ROW]);
	if (index == FIELD_ROW_NEW)
		index = get_new_row(reader, decoder, shape);
	reader->malformed |= decoder->columns[FIELD_COLUMN_ROW].failed ||
			     index >= field_rows_count(&decoder->rows);
	if (reader->malformed || reader->stopped)
		return NULL;
	field_rows_use(&decoder->rows, (uint32_t)index);
	*ret_kin = decoder->rows.last_kin;

	const uint64_t *row = field_rows_get(&decoder->rows, (uint32_t)index);
	struct field_values *values = &reader->values;
	field_values_clear(values);
	values->present = row[0];
	for (size_t i = 0; i < shape->count; i++) {
		struct cursor *tags = &decoder->columns[FIELD_COLUMN_TAGS + 2 * i];
		values->values[i] = row[1 + i];
		if (shape->storage[i] == STORED_TEXT && field_values_has(values, i))
			field_values_set_text(values, i,
					      (const char *)tags[1].data +
						      decoder->listed[i].data[row[1 + i] - 1],
					      FIELD_MAX_TEXT);
		else if (shape->storage[i] == STORED_BRANCHES && field_values_has(values, i))
			get_branches(reader, tags);
		else if (shape->storage[i] == STORED_STACK && field_values_has(values, i))
			values->values[i] = reader_resolve_stack(reader, row[1 + i]);
	}
	return reader_charge(reader, field_values_weight(values, shape->count)) ? values : NULL;
}
