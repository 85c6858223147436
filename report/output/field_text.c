#include "report/output/field_text.h"

#include "libcommon/base/text.h"
#include "libcommon/trace/format.h"
#include "report/model/names.h"
#include "report/output/json.h"

#include <inttypes.h>

void field_writer_deinit(struct field_writer *writer)
{
	field_values_deinit(&writer->values);
	buffer_deinit(&writer->text);
	text_cache_deinit(&writer->json_frames);
}

bool field_text_is_traced(const struct profile *profile, size_t sample)
{
	const struct field_cell cell = field_cell_at(profile, sample, 0);
	return cell.schema && cell.schema->format_text;
}

/* Where perf script has a column for a field: what goes before and after it, and its width. */
static const struct column {
	const char *name, *before, *after;
	int width; /* if negative, that of a hexadecimal number; 0 for a text */
	enum {
		OF_ALL,
		OF_FAULTS,
		OF_OTHERS
	} events;
} columns[] = {
	{ "addr", "", "", -16, OF_ALL },	  { "symbol_daddr", " ", "", 0, OF_FAULTS },
	{ "dso_daddr", " (", ")", 0, OF_FAULTS }, { "data_src", "", " ", -16, OF_OTHERS },
	{ "op", "|OP ", "", 0, OF_OTHERS },	  { "mem", "|LVL ", "", 0, OF_OTHERS },
	{ "snoop", "|SNP ", "", 0, OF_OTHERS },	  { "tlb", "|TLB ", "", 0, OF_OTHERS },
	{ "locked", "|LCK ", "", 0, OF_OTHERS },  { "blocked", "|BLK  ", "", 0, OF_OTHERS },
	{ "weight", "", "", 16, OF_ALL },	  { "ins_lat", "", "", 16, OF_ALL },
	{ "phys_daddr", "", "", -16, OF_ALL },
};

static bool is_wanted(const struct profile *profile, struct field_cell cell,
		      const name_list *wanted)
{
	vec_for_each(name, wanted)
		if (field_index(profile, cell.schema, *name) == cell.index)
			return true;
	return false;
}

/*
 * perf says where an address lies only for a page fault, and where the data came from only for the
 * CPU's own events.
 */
static bool is_usual_column(const struct profile *profile, struct field_cell cell,
			    const struct column *column)
{
	const char *event = profile_text(profile, profile->events.data[cell.schema->event].name);
	const bool is_fault = strstr(event, "faults");
	return column->events == OF_ALL || is_fault == (column->events == OF_FAULTS);
}

/* False if the field has no column in this line. */
static bool put_column(struct buffer *out, const struct profile *profile, struct field_cell cell)
{
	const struct field *field = field_cell_field(cell);
	const struct column *column = columns;
	while (column < columns + ARRAY_SIZE(columns) && strcmp(column->name, field->name) != 0)
		column++;
	if (column == columns + ARRAY_SIZE(columns) || cell.schema->format_text ||
	    !is_usual_column(profile, cell, column))
		return false;
	if (!field_cell_is_present(cell)) {
		buffer_put_text(out,
				field->type == FIELD_SYMBOL && cell.row[0] & 1 ? " [unknown]" : "");
		return true;
	}
	buffer_put_text(out, column->before);
	if (column->width)
		buffer_printf(out, column->width < 0 ? "%*" PRIx64 : "%*" PRIu64,
			      abs(column->width), field_cell_number(cell));
	else
		field_cell_put(out, profile, cell);
	buffer_put_text(out, column->after);
	return true;
}

static void put_branches(struct buffer *out, const struct profile *profile, struct branch_list list)
{
	for (size_t i = 0; i < list.len; i++) {
		const struct profile_branch branch = list.data[i];
		buffer_printf(out, " 0x%" PRIx64 "/0x%" PRIx64 "/%c/-/-/%u",
			      profile->frames.data[profile_branch_source(profile, branch)].addr,
			      profile->frames.data[profile_branch_target(profile, branch)].addr,
			      branch.flags & BRANCH_MISPREDICTED ? 'M'
			      : branch.flags & BRANCH_PREDICTED	 ? 'P'
								 : '-',
			      branch.flags >> BRANCH_CYCLES_SHIFT);
	}
}

void field_text_put(struct field_writer *writer, struct buffer *out, const struct profile *profile,
		    size_t sample, const name_list *wanted)
{
	struct field_cell cell = field_cell_at(profile, sample, 0);
	if (!cell.schema)
		return;
	struct buffer *text = &writer->text;
	text->len = 0;
	if (cell.schema->format) {
		field_cell_get_all(profile, cell, &writer->values);
		if (trace_format_print(cell.schema->format, &writer->values, text))
			cell.index = cell.schema->traced_count;
		while (text->len && text->data[text->len - 1] == '\n')
			text->len--;
	}
	for (; cell.index < cell.schema->fields.len; cell.index++) {
		const struct field *field = field_cell_field(cell);
		const bool is_usual =
			profile->lists_branches ||
			(cell.schema->is_of_waits && field->type != FIELD_STACK) ||
			(cell.schema->format ? cell.index < cell.schema->traced_count
					     : field->disclosure != HOLDS_MEASURE &&
						       strcmp(field->name, "dso_daddr") != 0);
		if (put_column(text, profile, cell) || !field_cell_is_present(cell) ||
		    field_is_hidden(field) || !(is_usual || is_wanted(profile, cell, wanted)))
			continue;
		buffer_printf(text, "%s%s=", text->len ? " " : "", field->name);
		if (field_storage_of(field) == STORED_BRANCHES)
			put_branches(text, profile, field_branches(profile, sample));
		else
			field_cell_put(text, profile, cell);
	}
	text_put_safe(out, buffer_text(text));
}

static void put_json_frame(struct buffer *out, const char *key, const struct profile *profile,
			   uint32_t frame)
{
	json_open(out, key, '{');
	json_put_text(out, "sym",
		      profile_text(profile, profile_frame_function(profile, frame)->name));
	json_put_text(out, "dso",
		      profile_text(profile, profile_frame_object(profile, frame)->name));
	json_put_address(out, "addr", profile->frames.data[frame].addr);
	json_close(out, '}');
}

static void put_json_branches(struct buffer *out, const char *key, const struct profile *profile,
			      struct branch_list list)
{
	json_open(out, key, '[');
	for (size_t i = 0; i < list.len; i++) {
		const struct profile_branch branch = list.data[i];
		json_open(out, NULL, '{');
		put_json_frame(out, "from", profile, profile_branch_source(profile, branch));
		put_json_frame(out, "to", profile, profile_branch_target(profile, branch));
		if (branch.flags & (BRANCH_MISPREDICTED | BRANCH_PREDICTED))
			json_put_bool(out, "mispredicted", branch.flags & BRANCH_MISPREDICTED);
		else
			json_put_text(out, "mispredicted", NULL);
		json_put_uint(out, "cycles", branch.flags >> BRANCH_CYCLES_SHIFT);
		json_close(out, '}');
	}
	json_close(out, ']');
}

/* Elements of an array, each with a comma after it. */
static void make_json_frames(struct buffer *out, const void *context, uint32_t frame)
{
	const struct profile *profile = context;
	const struct profile_object *object = profile_frame_object(profile, frame);
	for (uint32_t level = frame_levels(profile, frame); level--;) {
		const struct profile_line *line = frame_line(profile, frame, level);
		buffer_put_u8(out, '{');
		json_put_text(out, "sym", profile_text(profile, frame_name(profile, frame, level)));
		json_put_text(out, "dso", profile_text(profile, object->name));
		json_put_address(out, "addr", profile->frames.data[frame].addr);
		json_put_bool(out, "kernel", object_kind_is_kernel(object->kind));
		json_put_bool(out, "inlined", level > 0 || profile->frames.data[frame].is_inlined);
		json_put_text(out, "file",
			      line && line->file ? profile_text(profile, line->file) : NULL);
		json_put_uint(out, "line", line ? line->line : 0);
		buffer_put_text(out, "},");
	}
}

void field_text_put_json_stack(struct field_writer *writer, struct buffer *out, const char *key,
			       const struct profile *profile, uint32_t stack)
{
	json_open(out, key, '[');
	for (const struct profile_stack *node = &profile->stacks.data[stack]; node->depth;
	     node = &profile->stacks.data[node->parent])
		text_cache_put(&writer->json_frames, out, make_json_frames, profile, node->frame);
	out->len -= out->data[out->len - 1] == ',';
	json_close(out, ']');
}

static const char *text_of(struct field_writer *writer, const struct profile *profile,
			   struct field_cell cell)
{
	writer->text.len = 0;
	field_cell_put(&writer->text, profile, cell);
	return buffer_text(&writer->text);
}

static void put_json_value(struct field_writer *writer, struct buffer *out, const char *key,
			   const struct profile *profile, size_t sample, struct field_cell cell)
{
	const struct field *field = field_cell_field(cell);
	if (!field_cell_is_present(cell))
		json_put_text(out, key, NULL);
	else if (field_storage_of(field) == STORED_BRANCHES)
		put_json_branches(out, key, profile, field_branches(profile, sample));
	else if (field_storage_of(field) == STORED_TEXT)
		json_put_text(out, key, profile_text(profile, (str_id)field_cell_number(cell)));
	else if (field_storage_of(field) == STORED_STACK)
		field_text_put_json_stack(writer, out, key, profile,
					  (uint32_t)field_cell_number(cell));
	else if (field->type == FIELD_LOCK)
		json_put_text(out, key, text_of(writer, profile, cell));
	else if (field->type == FIELD_ADDRESS)
		json_put_address(out, key, field_cell_number(cell));
	else if (field_traits[field->type].is_signed)
		json_put_int(out, key, (int64_t)field_cell_number(cell));
	else
		json_put_uint(out, key, field_cell_number(cell));
}

static void put_json_names(struct field_writer *writer, struct buffer *out,
			   const struct profile *profile, struct field_cell cell)
{
	bool any = false;
	for (cell.index = 0; cell.index < cell.schema->fields.len; cell.index++) {
		const struct field *field = field_cell_field(cell);
		writer->text.len = 0;
		if (!field_cell_is_present(cell) || field->type == FIELD_WORD ||
		    (field_storage_of(field) != STORED_NUMBER && field->type != FIELD_BYTES) ||
		    field_cell_put(&writer->text, profile, cell))
			continue;
		const char *name = buffer_text(&writer->text);
		if (field->type == FIELD_BYTES
			    ? !strcmp(name, profile_text(profile, (str_id)field_cell_number(cell)))
			    : *name == '0' && !strpbrk(name, ":|"))
			continue;
		if (!any)
			json_open(out, "field_names", '{');
		json_put_text(out, field->name, name);
		any = true;
	}
	if (any)
		json_close(out, '}');
}

void field_text_put_json(struct field_writer *writer, struct buffer *out,
			 const struct profile *profile, size_t sample)
{
	struct field_cell cell = field_cell_at(profile, sample, 0);
	json_open(out, "fields", '{');
	bool in_array = false;
	for (; cell.schema && cell.index < cell.schema->fields.len; cell.index++) {
		const struct field *field = field_cell_field(cell);
		if (field_is_hidden(field))
			continue;
		/* The elements of an array follow each other, from "name[0]" on. */
		const bool starts_array = text_ends_with(field->name, "[0]");
		if (in_array && (starts_array || !text_ends_with(field->name, "]"))) {
			json_close(out, ']');
			in_array = false;
		}
		if (starts_array) {
			AUTO_FREE char *name =
				xstrndup(field->name, strlen(field->name) - strlen("[0]"));
			json_open(out, name, '[');
			in_array = true;
		}
		put_json_value(writer, out, in_array ? NULL : field->name, profile, sample, cell);
	}
	buffer_put_text(out, in_array ? "]}" : "}");
	if (cell.schema)
		put_json_names(writer, out, profile, cell);
}
