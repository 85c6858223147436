#include "report/output/perfetto_sequence.h"

#include "report/model/names.h"
#include "report/output/protobuf.h"

static void finish_packet(struct perfetto_sequence *sequence, uint32_t flags)
{
	struct buffer *packet = &sequence->packet;
	protobuf_put_number(packet, PACKET_SEQUENCE_ID, sequence->id);
	protobuf_put_number(packet, PACKET_SEQUENCE_FLAGS, flags);
	if (sequence->new_entries.len)
		protobuf_put_nested(packet, PACKET_INTERNED_DATA, &sequence->new_entries);
	protobuf_put_nested(&sequence->output->text, TRACE_PACKET, packet);
}

void perfetto_sequence_init(struct perfetto_sequence *sequence, struct output *output, uint32_t id,
			    const char *event_name)
{
	*sequence = (struct perfetto_sequence){ output, output->selection->profile, .id = id };
	AUTO_BUFFER struct buffer defaults = { 0 }, of_samples = { 0 }, timebase = { 0 };
	protobuf_put_number(&defaults, DEFAULTS_CLOCK_ID, BUILTIN_CLOCK_MONOTONIC);
	if (event_name) {
		protobuf_put_text(&timebase, TIMEBASE_NAME, event_name);
		protobuf_put_nested(&of_samples, SAMPLE_DEFAULTS_TIMEBASE, &timebase);
		protobuf_put_nested(&defaults, DEFAULTS_PERF_SAMPLE, &of_samples);
	}
	protobuf_put_nested(&sequence->packet, PACKET_DEFAULTS, &defaults);
	finish_packet(sequence, SEQUENCE_STATE_CLEARED);
}

void perfetto_sequence_deinit(struct perfetto_sequence *sequence)
{
	buffer_deinit(&sequence->packet);
	buffer_deinit(&sequence->new_entries);
	strpool_deinit(&sequence->texts);
	hashmap_deinit(&sequence->iid_by_text);
	hashmap_deinit(&sequence->iid_by_object);
	hashmap_deinit(&sequence->iid_by_frame);
	hashmap_deinit(&sequence->iid_by_stack);
	hashmap_deinit(&sequence->text_iid_by_stack);
}

void perfetto_sequence_put(struct perfetto_sequence *sequence, uint64_t trace_ns, uint32_t field,
			   struct buffer *message)
{
	protobuf_put_number(&sequence->packet, PACKET_TIMESTAMP, trace_ns);
	perfetto_sequence_put_untimed(sequence, field, message);
}

void perfetto_sequence_put_untimed(struct perfetto_sequence *sequence, uint32_t field,
				   struct buffer *message)
{
	protobuf_put_nested(&sequence->packet, field, message);
	finish_packet(sequence, SEQUENCE_NEEDS_STATE);
}

/* Sets the key's IID. True if it is new, so that the caller must add the entry. */
static bool is_new(struct perfetto_sequence *sequence, struct hashmap *iids, uint64_t key,
		   uint32_t *ret_iid)
{
	*ret_iid = hashmap_intern(iids, key, sequence->last_iid + 1);
	if (*ret_iid <= sequence->last_iid)
		return false;
	sequence->last_iid++;
	return true;
}

static void add_entry(struct perfetto_sequence *sequence, enum perfetto_table table, uint32_t iid,
		      struct buffer *entry)
{
	protobuf_put_number(entry, ENTRY_IID, iid);
	protobuf_put_nested(&sequence->new_entries, table, entry);
}

static void add_text(struct perfetto_sequence *sequence, enum perfetto_table table, uint32_t iid,
		     const char *text)
{
	AUTO_BUFFER struct buffer entry = { 0 };
	protobuf_put_text(&entry, ENTRY_TEXT, text);
	add_entry(sequence, table, iid, &entry);
}

uint32_t perfetto_sequence_intern_text(struct perfetto_sequence *sequence,
				       enum perfetto_table table, const char *text)
{
	const uint64_t key = hashmap_pair(table, strpool_add(&sequence->texts, text));
	uint32_t iid;
	if (is_new(sequence, &sequence->iid_by_text, key, &iid))
		add_text(sequence, table, iid, text);
	return iid;
}

/* A path is a list of its parts. `id` may be NULL. */
static void add_mapping(struct perfetto_sequence *sequence, uint32_t iid, const char *path,
			const struct build_id *id)
{
	AUTO_BUFFER struct buffer mapping = { 0 }, entry = { 0 };
	if (id) {
		protobuf_put_bytes(&entry, ENTRY_TEXT, id->bytes, id->size);
		add_entry(sequence, INTERNED_BUILD_IDS, iid, &entry);
		protobuf_put_number(&mapping, MAPPING_BUILD_ID, iid);
	}
	AUTO_FREE char *parts = xstrdup(path);
	for (char *rest = parts, *part; (part = strsep(&rest, "/"));)
		if (*part)
			protobuf_put_number(&mapping, MAPPING_PATH_IDS,
					    perfetto_sequence_intern_text(
						    sequence, INTERNED_MAPPING_PATHS, part));
	add_entry(sequence, INTERNED_MAPPINGS, iid, &mapping);
}

static uint32_t intern_mapping(struct perfetto_sequence *sequence, uint32_t index)
{
	const struct profile_object *object = &sequence->profile->objects.data[index];
	const bool has_path = object->kind == OBJECT_BINARY && object->path;
	uint32_t iid;
	if (is_new(sequence, &sequence->iid_by_object, index, &iid))
		add_mapping(sequence, iid,
			    profile_text(sequence->profile, has_path ? object->path : object->name),
			    object->id.size && !object->id.is_content_hash ? &object->id : NULL);
	return iid;
}

static void add_frame(struct perfetto_sequence *sequence, uint32_t iid, const char *name,
		      uint32_t mapping_iid, uint64_t addr)
{
	AUTO_BUFFER struct buffer frame = { 0 };
	protobuf_put_number(&frame, FRAME_FUNCTION_NAME_ID,
			    perfetto_sequence_intern_text(sequence, INTERNED_FUNCTION_NAMES, name));
	protobuf_put_number(&frame, FRAME_MAPPING_ID, mapping_iid);
	protobuf_put_number(&frame, FRAME_REL_PC, addr);
	add_entry(sequence, INTERNED_FRAMES, iid, &frame);
}

/* Each inlined function is a frame of its own. */
static uint32_t intern_frame(struct perfetto_sequence *sequence, uint32_t index, uint32_t level)
{
	const struct profile *profile = sequence->profile;
	const struct profile_frame *frame = &profile->frames.data[index];
	uint32_t iid;
	if (is_new(sequence, &sequence->iid_by_frame, hashmap_pair(index, level), &iid))
		add_frame(sequence, iid, profile_text(profile, frame_name(profile, index, level)),
			  intern_mapping(sequence, profile_frame_function(profile, index)->object),
			  frame->addr - frame->is_return);
	return iid;
}

/* Perfetto drops a stack that has a frame without a mapping. */
static uint32_t intern_truncation(struct perfetto_sequence *sequence)
{
	uint32_t iid;
	if (is_new(sequence, &sequence->iid_by_frame, hashmap_pair(NO_ID, 0), &iid)) {
		add_mapping(sequence, iid, NAME_TRUNCATED, NULL);
		add_frame(sequence, iid, NAME_TRUNCATED, iid, 0);
	}
	return iid;
}

uint32_t perfetto_sequence_intern_callstack(struct perfetto_sequence *sequence, uint32_t stack)
{
	uint32_t iid;
	if (!is_new(sequence, &sequence->iid_by_stack, stack, &iid))
		return iid;
	const struct profile *profile = sequence->profile;
	const struct profile_stack *node = &profile->stacks.data[stack];
	AUTO_VEC u32_vec from_leaf = { 0 };
	for (; node->depth; node = &profile->stacks.data[node->parent])
		for (uint32_t level = frame_levels(profile, node->frame); level--;)
			vec_push(&from_leaf, intern_frame(sequence, node->frame, level));
	if (stack_end_is_truncated(node->end))
		vec_push(&from_leaf, intern_truncation(sequence));
	AUTO_BUFFER struct buffer callstack = { 0 };
	for (size_t i = from_leaf.len; i--;)
		protobuf_put_number(&callstack, CALLSTACK_FRAME_IDS, from_leaf.data[i]);
	add_entry(sequence, INTERNED_CALLSTACKS, iid, &callstack);
	return iid;
}

uint32_t perfetto_sequence_intern_stack_text(struct perfetto_sequence *sequence, uint32_t stack)
{
	uint32_t iid;
	if (!is_new(sequence, &sequence->text_iid_by_stack, stack, &iid))
		return iid;
	const struct profile *profile = sequence->profile;
	const struct profile_stack *node = &profile->stacks.data[stack];
	AUTO_BUFFER struct buffer text = { 0 };
	for (; node->depth; node = &profile->stacks.data[node->parent])
		for (uint32_t level = frame_levels(profile, node->frame); level--;)
			buffer_printf(
				&text, "%s%s", text.len ? " < " : "",
				profile_text(profile, frame_name(profile, node->frame, level)));
	if (stack_end_is_truncated(node->end))
		buffer_printf(&text, "%s%s", text.len ? " < " : "", NAME_TRUNCATED);
	add_text(sequence, INTERNED_ANNOTATION_STRINGS, iid, buffer_text(&text));
	return iid;
}
