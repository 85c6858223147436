#include "report/output/columns.h"

#include "libcommon/base/text.h"
#include "report/model/field.h"
#include "report/output/escape.h"
#include "report/output/json.h"

/* A longer cell pushes the rest of its own row along, rather than widening every row. */
enum {
	MAX_COLUMN_WIDTH = 48,
	/* Likewise for the rows after the first screenful. */
	TOP_ROWS = 40,
	MAX_LOWER_WIDTH = 24,
};

void columns_init(struct columns *columns, const struct sort_keys *keys)
{
	*columns = (struct columns){ .keys = keys };
	for (size_t i = 0; i < keys->len; i++)
		columns->widths[i] = strlen(keys->keys[i]->heading);
}

void columns_deinit(struct columns *columns)
{
	buffer_deinit(&columns->raw);
	buffer_deinit(&columns->safe);
}

static const char *cell(struct columns *columns, size_t column, const struct profile *profile,
			struct place place)
{
	columns->raw.len = columns->safe.len = 0;
	sort_key_put(&columns->raw, columns->keys->keys[column], profile, place);
	text_put_safe(&columns->safe, buffer_text(&columns->raw));
	return buffer_text(&columns->safe);
}

void columns_measure(struct columns *columns, const struct profile *profile, struct place place)
{
	const size_t limit = columns->rows++ < TOP_ROWS ? MAX_COLUMN_WIDTH : MAX_LOWER_WIDTH;
	for (size_t i = 0; i + 1 < columns->keys->len; i++) {
		const size_t width = output_width(cell(columns, i, profile, place));
		columns->widths[i] = MAX(columns->widths[i], width <= limit ? width : 0);
	}
}

static void write_cell(const struct columns *columns, struct output *output, size_t column,
		       const char *text)
{
	buffer_put_text(&output->text, "  ");
	buffer_put_text(&output->text, text);
	if (column + 1 < columns->keys->len)
		output_pad(output, text, columns->widths[column]);
	else
		buffer_put_u8(&output->text, '\n');
}

void columns_write_headings(const struct columns *columns, struct output *output)
{
	for (size_t i = 0; i < columns->keys->len; i++) {
		AUTO_BUFFER struct buffer safe = { 0 };
		text_put_safe(&safe, columns->keys->keys[i]->heading);
		write_cell(columns, output, i, buffer_text(&safe));
	}
}

void columns_write(struct columns *columns, struct output *output, const struct profile *profile,
		   struct place place)
{
	for (size_t i = 0; i < columns->keys->len; i++)
		write_cell(columns, output, i, cell(columns, i, profile, place));
}

static const char *data_cell(struct buffer *scratch, const struct sort_key *key,
			     const struct profile *profile, struct place place)
{
	if (strcmp(key->name, "sym") == 0)
		return key->text(profile, place);
	scratch->len = 0;
	sort_key_put(scratch, key, profile, place);
	return buffer_text(scratch);
}

/* A field can be called what one of the table's own columns is. */
static const char *data_name(struct buffer *scratch, const struct sort_key *key)
{
	AUTO_FREE char *word = xasprintf(" %s ", key->name);
	const bool is_taken =
		strstr(" event kernel self total group stats ipc was includes under ", word) ||
		text_starts_with(key->name, "self_") || text_starts_with(key->name, "total_");
	scratch->len = 0;
	buffer_printf(scratch, "%s%s", is_taken ? "field." : "", key->name);
	return buffer_text(scratch);
}

/* A number stays one, and no value is `nothing`. */
static void put_field(struct buffer *out, const struct sort_key *key, const struct profile *profile,
		      struct place place, void (*escape)(struct buffer *out, const char *text),
		      const char *nothing)
{
	AUTO_BUFFER struct buffer text = { 0 };
	struct field_cell cell;
	if (!field_find(profile, key->name, place.sample, &cell))
		buffer_put_text(out, nothing);
	else if (field_cell_put(&text, profile, cell))
		buffer_put(out, text.data, text.len);
	else
		escape(out, buffer_text(&text));
}

void columns_put_json(struct buffer *out, const struct sort_keys *keys,
		      const struct profile *profile, struct place place)
{
	AUTO_BUFFER struct buffer scratch = { 0 };
	for (size_t i = 0; i < keys->len; i++) {
		const struct sort_key *key = keys->keys[i];
		json_put_key(out,
			     key->scope == SCOPE_SAMPLE ? data_name(&scratch, key) : key->name);
		if (key->scope == SCOPE_SAMPLE)
			put_field(out, key, profile, place, escape_json, "null");
		else
			escape_json(out, data_cell(&scratch, key, profile, place));
	}
	if (sort_keys_have(keys, "sym"))
		json_put_bool(
			out, "kernel",
			object_kind_is_kernel(profile_frame_object(profile, place.frame)->kind));
}

void columns_put_csv_headings(struct buffer *out, const struct sort_keys *keys)
{
	AUTO_BUFFER struct buffer scratch = { 0 };
	for (size_t i = 0; i < keys->len; i++) {
		buffer_put_u8(out, ',');
		escape_csv(out, data_name(&scratch, keys->keys[i]));
	}
}

void columns_put_csv(struct buffer *out, const struct sort_keys *keys,
		     const struct profile *profile, struct place place)
{
	AUTO_BUFFER struct buffer scratch = { 0 };
	for (size_t i = 0; i < keys->len; i++) {
		buffer_put_u8(out, ',');
		if (keys->keys[i]->scope == SCOPE_SAMPLE)
			put_field(out, keys->keys[i], profile, place, escape_csv, "");
		else
			escape_csv(out, data_cell(&scratch, keys->keys[i], profile, place));
	}
}
