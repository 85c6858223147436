/* pprof's profile.proto, gzipped. A profile's fields may come in any order, so it is streamed. */
#include "libcommon/base/text.h"
#include "report/model/field.h"
#include "report/model/groups.h"
#include "report/model/names.h"
#include "report/output/heading.h"
#include "report/output/protobuf.h"
#include "report/output/views.h"

#include <zlib.h>

/* Field numbers. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_TIME = 9,
	PROFILE_DURATION = 10,
	PROFILE_PERIOD_TYPE = 11,
	PROFILE_PERIOD = 12,
	PROFILE_COMMENT = 13,
	PROFILE_DEFAULT_SAMPLE_TYPE = 14,
};
enum {
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES = 2,
	SAMPLE_LABEL = 3
};
enum {
	LOCATION_ID = 1,
	LOCATION_MAPPING = 2,
	LOCATION_ADDRESS = 3,
	LOCATION_LINE = 4
};

struct mapping_use {
	uint32_t object;
	uint64_t samples;
	uint64_t end_addr; /* 0 if no location is in it */
	bool has_lines;
};

struct encoder {
	struct output *output;
	const struct profile *profile;
	z_stream gzip;
	struct buffer plain; /* fields of the profile that are not yet compressed */
	struct buffer message, inner;
	struct strpool strings;
	struct hashmap name_pairs, function_by_names;
	bool *frame_used; /* a frame's location has its index plus one as ID */
	struct mapping_use *mappings;
};

static uint32_t string_id(struct encoder *encoder, const char *text)
{
	AUTO_BUFFER struct buffer safe = { 0 };
	text_put_safe(&safe, text);
	return strpool_add(&encoder->strings, buffer_text(&safe));
}

/* Compresses what has gathered, once that is worth it or with Z_FINISH. */
static bool compress_plain(struct encoder *encoder, int flush)
{
	if (encoder->plain.len < 64 * KIB && flush != Z_FINISH)
		return true;
	struct buffer *out = &encoder->output->text;
	encoder->gzip.next_in = encoder->plain.data;
	encoder->gzip.avail_in = (uInt)encoder->plain.len;
	do {
		encoder->gzip.next_out = buffer_extend(out, 64 * KIB);
		encoder->gzip.avail_out = 64 * KIB;
		deflate(&encoder->gzip, flush);
		out->len -= encoder->gzip.avail_out;
	} while (!encoder->gzip.avail_out);
	encoder->plain.len = 0;
	return output_drain(encoder->output);
}

static void put_label(struct encoder *encoder, struct buffer *out, const char *key,
		      const char *value)
{
	const uint32_t key_id = string_id(encoder, key), value_id = string_id(encoder, value);
	if (value_id)
		PROTOBUF_PUT_NUMBERS(out, SAMPLE_LABEL, key_id, value_id);
}

static void put_labels(struct encoder *encoder, struct buffer *out, uint32_t index)
{
	const struct profile *profile = encoder->profile;
	const struct profile_thread *thread = &profile->threads.data[index];
	AUTO_FREE char *pid = xasprintf("%u", thread->pid);
	put_label(encoder, out, "host",
		  profile_text(profile, profile->inputs.data[thread->input].host));
	put_label(encoder, out, "comm", names_comm(profile, index));
	put_label(encoder, out, "pid", pid);
	put_label(encoder, out, "cgroup", profile_text(profile, thread->cgroup));
}

static void put_sample(struct encoder *encoder, uint32_t stack, struct cost cost,
		       const struct buffer *labels)
{
	const struct profile *profile = encoder->profile;
	const struct profile_stack *node = &profile->stacks.data[stack];
	encoder->mappings[profile_frame_function(profile, node->frame)->object].samples +=
		cost.samples;
	for (; node->depth; node = &profile->stacks.data[node->parent]) {
		encoder->frame_used[node->frame] = true;
		buffer_put_varint(&encoder->inner, node->frame + UINT64_C(1));
	}
	if (stack_end_is_truncated(node->end))
		buffer_put_varint(&encoder->inner, profile->frames.len + 1);
	protobuf_put_nested(&encoder->message, SAMPLE_LOCATIONS, &encoder->inner);
	buffer_put_varint(&encoder->inner, cost.samples);
	if (encoder->output->selection->filter.weight != WEIGHT_SAMPLES)
		buffer_put_varint(&encoder->inner, cost.weight);
	protobuf_put_nested(&encoder->message, SAMPLE_VALUES, &encoder->inner);
	buffer_put(&encoder->message, labels->data, labels->len);
	protobuf_put_nested(&encoder->plain, PROFILE_SAMPLE, &encoder->message);
}

/* One that has a name, and 0, which pprof would take for no value, are texts. */
static void put_field_label(struct encoder *encoder, struct buffer *out, struct field_cell cell)
{
	static const char *const taken[] = { "host", "comm", "pid", "cgroup" };
	const struct field *field = field_cell_field(cell);
	AUTO_BUFFER struct buffer key = { 0 }, text = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(taken); i++)
		buffer_put_text(&key, strcmp(field->name, taken[i]) == 0 ? "field." : "");
	buffer_put_text(&key, field->name);
	if (!field_cell_put(&text, encoder->profile, cell) || !field_cell_number(cell))
		put_label(encoder, out, buffer_text(&key), buffer_text(&text));
	else
		PROTOBUF_PUT_NUMBERS(
			out, SAMPLE_LABEL, string_id(encoder, buffer_text(&key)), 0,
			field_cell_number(cell),
			field->type == FIELD_DURATION ? string_id(encoder, "nanoseconds") : 0);
}

/* A field is a label if -s names it, or names no field at all. */
static bool is_label(const struct encoder *encoder, struct field_cell cell)
{
	const struct sort_keys *keys = &encoder->output->options.keys;
	if (!field_cell_is_present(cell) || field_is_hidden(field_cell_field(cell)) ||
	    field_storage_of(field_cell_field(cell)) >= STORED_BRANCHES)
		return false;
	for (size_t i = 0; i < keys->len; i++)
		if (keys->keys[i]->scope == SCOPE_SAMPLE &&
		    field_index(encoder->profile, cell.schema, keys->keys[i]->name) == cell.index)
			return true;
	return !sort_keys_have_scope(keys, SCOPE_SAMPLE);
}

static void put_samples_with_fields(struct encoder *encoder)
{
	const struct selection *selection = encoder->output->selection;
	const struct profile *profile = encoder->profile;
	AUTO_VEC VEC(struct alike {
		size_t sample;
		struct cost cost;
	}) kinds = { 0 };
	CLEANUP(hashmap_deinit) struct hashmap kind_by_key = { 0 };
	selection_for_each(sample, selection) {
		uint64_t key = hashmap_pair(profile->samples.thread[sample],
					    profile->samples.stack[sample]);
		struct field_cell cell = field_cell_at(profile, sample, 0);
		for (; cell.schema && cell.index < cell.schema->fields.len; cell.index++)
			key = is_label(encoder, cell) ? hashmap_key(key, field_cell_key(cell))
						      : key;
		const uint32_t index = hashmap_intern(&kind_by_key, key, (uint32_t)kinds.len);
		if (index >= kinds.len)
			vec_push(&kinds, (struct alike){ .sample = sample });
		cost_add(&kinds.data[index].cost, selection_cost(selection, sample));
	}
	AUTO_BUFFER struct buffer labels = { 0 };
	for (size_t i = 0; i < kinds.len && compress_plain(encoder, Z_NO_FLUSH); i++) {
		const size_t sample = kinds.data[i].sample;
		labels.len = 0;
		put_labels(encoder, &labels, profile->samples.thread[sample]);
		struct field_cell cell = field_cell_at(profile, sample, 0);
		for (; cell.schema && cell.index < cell.schema->fields.len; cell.index++)
			if (is_label(encoder, cell))
				put_field_label(encoder, &labels, cell);
		put_sample(encoder, profile->samples.stack[sample], kinds.data[i].cost, &labels);
	}
}

static void put_samples(struct encoder *encoder)
{
	const struct selection *selection = encoder->output->selection;
	const struct sort_keys keys = sort_keys_of("host,comm,pid,cgroup");
	CLEANUP(stack_groups_deinit) struct stack_groups groups;
	stack_groups_init(&groups, selection, &keys);
	vec_for_each(group, &groups.groups) {
		AUTO_BUFFER struct buffer labels = { 0 };
		for (uint32_t entry = group->first; entry < group->end; entry++) {
			const uint32_t stack = groups.stacks.data[entry].stack;
			if (!selection_keeps_stack(selection, stack))
				continue;
			if (!labels.len)
				put_labels(encoder, &labels, group->place.thread);
			put_sample(encoder, stack,
				   stack_costs_sum(&groups.stacks, entry, entry + 1), &labels);
			if (!compress_plain(encoder, Z_NO_FLUSH))
				return;
		}
	}
}

/* pprof shortens a name as it likes if the raw one is the same, so that is given only if not. */
static uint32_t function_id(struct encoder *encoder, const char *name, const char *raw_name,
			    const char *file)
{
	const uint32_t name_id = string_id(encoder, name), file_id = string_id(encoder, file);
	const uint32_t raw_id = strcmp(name, raw_name) == 0 ? 0 : string_id(encoder, raw_name);
	const uint32_t names = hashmap_intern(&encoder->name_pairs, hashmap_pair(name_id, raw_id),
					      (uint32_t)encoder->name_pairs.len);
	const uint32_t fresh = (uint32_t)encoder->function_by_names.len + 1;
	const uint32_t id =
		hashmap_intern(&encoder->function_by_names, hashmap_pair(names, file_id), fresh);
	if (id == fresh)
		PROTOBUF_PUT_NUMBERS(&encoder->plain, PROFILE_FUNCTION, id, name_id, raw_id,
				     file_id);
	return id;
}

static void put_location(struct encoder *encoder, uint32_t index)
{
	const struct profile *profile = encoder->profile;
	const struct profile_frame *frame = &profile->frames.data[index];
	const struct profile_function *function = profile_frame_function(profile, index);
	struct mapping_use *mapping = &encoder->mappings[function->object];
	mapping->end_addr = MAX(mapping->end_addr, frame->addr + 1 ?: frame->addr);
	mapping->has_lines |= frame->line_count > 0;
	protobuf_put_number(&encoder->message, LOCATION_ID, index + UINT64_C(1));
	protobuf_put_number(&encoder->message, LOCATION_MAPPING, function->object + UINT64_C(1));
	/* pprof wants a caller's address to lie within its call. */
	protobuf_put_number(&encoder->message, LOCATION_ADDRESS, frame->addr - frame->is_return);
	for (uint32_t level = frame_levels(profile, index); level--;) {
		const struct profile_line *line = frame_line(profile, index, level);
		const uint32_t id = function_id(
			encoder, profile_text(profile, frame_name(profile, index, level)),
			level ? "" : profile_text(profile, function->raw_name),
			line ? profile_text(profile, line->file) : "");
		PROTOBUF_PUT_NUMBERS(&encoder->message, LOCATION_LINE, id, line ? line->line : 0);
	}
	protobuf_put_nested(&encoder->plain, PROFILE_LOCATION, &encoder->message);
}

static void put_locations(struct encoder *encoder)
{
	const size_t count = encoder->profile->frames.len;
	for (uint32_t frame = 0; frame < count && compress_plain(encoder, Z_NO_FLUSH); frame++)
		if (encoder->frame_used[frame])
			put_location(encoder, frame);
	const uint32_t truncated = function_id(encoder, NAME_TRUNCATED, "", "");
	protobuf_put_number(&encoder->message, LOCATION_ID, count + 1);
	PROTOBUF_PUT_NUMBERS(&encoder->message, LOCATION_LINE, truncated);
	protobuf_put_nested(&encoder->plain, PROFILE_LOCATION, &encoder->message);
}

static int compare_mappings(const void *left, const void *right)
{
	const struct mapping_use *a = left, *b = right;
	return COMPARE(b->samples, a->samples) ?: COMPARE(a->object, b->object);
}

/* pprof takes the first mapping for the program. A binary's is at 0, as addresses are its own. */
static void put_mappings(struct encoder *encoder)
{
	const struct profile *profile = encoder->profile;
	qsort(encoder->mappings, profile->objects.len, sizeof(*encoder->mappings),
	      compare_mappings);
	for (const struct mapping_use *use = encoder->mappings;
	     use < encoder->mappings + profile->objects.len; use++) {
		const struct profile_object *object = &profile->objects.data[use->object];
		if (!use->end_addr)
			continue;
		const uint32_t path = string_id(
			encoder, profile_text(profile, object->kind == OBJECT_BINARY && object->path
							       ? object->path
							       : object->name));
		const uint32_t id = string_id(encoder, object->id.is_content_hash
							       ? ""
							       : build_id_format(&object->id).text);
		const uint64_t start =
			object_kind_is_kernel(object->kind) ? object->runtime_addr : 0;
		PROTOBUF_PUT_NUMBERS(&encoder->plain, PROFILE_MAPPING, use->object + UINT64_C(1),
				     start, MAX(use->end_addr, start + object->size), 0, path, id,
				     true, use->has_lines, use->has_lines, use->has_lines);
	}
}

/* pprof's own name for CPU time lets it merge and compare ours with its own. */
static void put_types(struct encoder *encoder)
{
	const struct selection *selection = encoder->output->selection;
	const enum event_unit unit = output_event(selection).unit;
	const uint32_t samples = string_id(encoder, "samples"), count = string_id(encoder, "count");
	const uint32_t type =
		string_id(encoder, selection->filter.weight >= WEIGHT_FIELD
					   ? filter_weight_name(&selection->filter)
				   : unit == UNIT_CPU_NS ? "cpu"
							 : output_event_name(selection));
	const uint32_t unit_id =
		selection_weighs_time(selection) ? string_id(encoder, "nanoseconds") : count;
	PROTOBUF_PUT_NUMBERS(&encoder->plain, PROFILE_SAMPLE_TYPE, samples, count);
	if (selection->filter.weight == WEIGHT_SAMPLES)
		return;
	PROTOBUF_PUT_NUMBERS(&encoder->plain, PROFILE_SAMPLE_TYPE, type, unit_id);
	PROTOBUF_PUT_NUMBERS(&encoder->plain, PROFILE_PERIOD_TYPE, type, unit_id);
	protobuf_put_number(&encoder->plain, PROFILE_PERIOD,
			    selection->whole.weight / MAX(selection->whole.samples, 1U));
	protobuf_put_number(&encoder->plain, PROFILE_DEFAULT_SAMPLE_TYPE, type);
}

static void put_description(struct encoder *encoder)
{
	AUTO_SUMMARY struct summary summary = { 0 };
	summary_add_inputs(&summary, encoder->profile);
	protobuf_put_number(&encoder->plain, PROFILE_TIME,
			    encoder->profile->inputs.data[0].start_unix_ns);
	protobuf_put_number(&encoder->plain, PROFILE_DURATION, summary.duration_ns);
	AUTO_BUFFER struct buffer machine = { 0 }, faults = { 0 };
	heading_put_machine(&machine, encoder->profile);
	protobuf_put_number(&encoder->plain, PROFILE_COMMENT,
			    string_id(encoder, buffer_text(&machine)));
	summary_put_faults(&faults, &summary);
	AUTO_FREE char *warning = xasprintf("Warning: %s", buffer_text(&faults));
	if (faults.len)
		protobuf_put_number(&encoder->plain, PROFILE_COMMENT, string_id(encoder, warning));
}

void pprof_write(struct output *output)
{
	const struct profile *profile = output->selection->profile;
	struct encoder encoder = { .output = output,
				   .profile = profile,
				   .frame_used = xcalloc(profile->frames.len + 1, sizeof(bool)),
				   .mappings = xcalloc(profile->objects.len + 1,
						       sizeof(struct mapping_use)) };
	for (uint32_t object = 0; object < profile->objects.len; object++)
		encoder.mappings[object].object = object;
	const int gzip_window_bits = 16 + MAX_WBITS, level = 3, memory_level = 8;
	if (deflateInit2(&encoder.gzip, level, Z_DEFLATED, gzip_window_bits, memory_level,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		alloc_fail();
	put_types(&encoder);
	(profile->schemas.len ? put_samples_with_fields : put_samples)(&encoder);
	put_locations(&encoder);
	put_mappings(&encoder);
	put_description(&encoder);
	for (str_id id = 0;
	     id < strpool_count(&encoder.strings) && compress_plain(&encoder, Z_NO_FLUSH); id++) {
		buffer_put_text(&encoder.message, strpool_get(&encoder.strings, id));
		protobuf_put_nested(&encoder.plain, PROFILE_STRING, &encoder.message);
	}
	compress_plain(&encoder, Z_FINISH);

	deflateEnd(&encoder.gzip);
	buffer_deinit(&encoder.plain);
	buffer_deinit(&encoder.message);
	buffer_deinit(&encoder.inner);
	strpool_deinit(&encoder.strings);
	hashmap_deinit(&encoder.name_pairs);
	hashmap_deinit(&encoder.function_by_names);
	free(encoder.frame_used);
	free(encoder.mappings);
}
