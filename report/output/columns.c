#include "report/output/columns.h"

#include "libcommon/base/text.h"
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
	for (size_t i = 0; i < columns->keys->len; i++)
		write_cell(columns, output, i, columns->keys->keys[i]->heading);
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

void columns_put_json(struct buffer *out, const struct sort_keys *keys,
		      const struct profile *profile, struct place place)
{
	AUTO_BUFFER struct buffer scratch = { 0 };
	for (size_t i = 0; i < keys->len; i++)
		json_put_text(out, keys->keys[i]->name,
			      data_cell(&scratch, keys->keys[i], profile, place));
	if (sort_keys_have(keys, "sym"))
		json_put_bool(
			out, "kernel",
			object_kind_is_kernel(profile_frame_object(profile, place.frame)->kind));
}

void columns_put_csv_headings(struct buffer *out, const struct sort_keys *keys)
{
	for (size_t i = 0; i < keys->len; i++)
		buffer_printf(out, ",%s", keys->keys[i]->name);
}

void columns_put_csv(struct buffer *out, const struct sort_keys *keys,
		     const struct profile *profile, struct place place)
{
	AUTO_BUFFER struct buffer scratch = { 0 };
	for (size_t i = 0; i < keys->len; i++) {
		buffer_put_u8(out, ',');
		escape_csv(out, data_cell(&scratch, keys->keys[i], profile, place));
	}
}
