#include "report/replay/krec_file.h"

#include "libcommon/base/facts.h"
#include "libcommon/base/parse.h"
#include "report/replay/mapping_sets.h"

#include <inttypes.h>

enum {
	DAMAGES_SHOWN = 3
};

/* The reader counts each kind of thing from 0, and the profile from the first of this input. */
struct krec_file {
	struct builder *builder;
	const struct reader_summary *summary;
	uint32_t first_thread;
	uint32_t unknown_event;
	u32_vec events;
	u32_vec schemas; /* by event, or NO_ID */
	u32_vec leaders; /* likewise, as the reader counts them */
	bool has_tied_events;
	struct field_values values;
	u32_vec objects;
	u32_vec frames;
	u32_vec stacks;

	struct mapping_sets maps;
	uint32_t set;	  /* of the sample being unwound */
	uint64_t time_ns; /* likewise */
	struct unwinder *unwinder;
	struct raw_frame *unwound;
};

static uint32_t shifted(uint32_t id, uint32_t first)
{
	return id == NO_ID ? NO_ID : first + id;
}

static struct builder *builder_of(void *context)
{
	return ((struct krec_file *)context)->builder;
}

static uint32_t object_of(void *context, uint32_t id)
{
	return id == NO_ID ? NO_ID : ((struct krec_file *)context)->objects.data[id];
}

static struct image *image_of(void *context, uint32_t object)
{
	return builder_object(builder_of(context), object_of(context, object))->image;
}

static bool is_news(void *context, uint32_t object, enum chunk_type type, uint64_t *addr,
		    uint64_t size)
{
	return builder_lacks_piece(builder_of(context), object_of(context, object), type, addr,
				   size);
}

static void on_fact(void *context, const char *key, const char *value)
{
	builder_set_fact(builder_of(context), key, value);
}

static void scale_event(struct builder *builder, uint32_t event, size_t id, bool is_scaled)
{
	AUTO_FREE char *key =
		xasprintf("%s%zu", is_scaled ? FACT_SCALED_PREFIX : FACT_MULTIPLEXED_PREFIX, id);
	uint64_t ppm;
	if (parse_u64(profile_fact(builder->profile, builder->input, key) ?: "", &ppm) && ppm &&
	    ppm < PPM)
		builder_scale_event(builder, event, (uint32_t)ppm, is_scaled);
}

static void on_event(void *context, const struct record_event *event)
{
	struct krec_file *file = context;
	const uint32_t index = builder_add_event(file->builder, event);
	file->builder->pairing.is_done =
		profile_fact(file->builder->profile, file->builder->input, FACT_PACKED);
	for (int is_scaled = 0; is_scaled < 2 && !reader_may_lack(file->summary, CHUNK_EVENTS);
	     is_scaled++)
		scale_event(file->builder, index, file->events.len, is_scaled);
	vec_push(&file->events, index);
	vec_push(&file->schemas, builder_add_schema(file->builder, index, event));
	vec_push(&file->leaders, event->is_grouped ? event->leader : NO_ID);
}

static uint32_t event_of(const struct krec_file *file, uint32_t id)
{
	return id < file->events.len && !reader_may_lack(file->summary, CHUNK_EVENTS)
		       ? file->events.data[id]
		       : NO_ID;
}

/* An event can refer to later ones, so this waits until all are known. */
static void tie_events(struct krec_file *file)
{
	struct profile *profile = file->builder->profile;
	file->has_tied_events = true;
	for (size_t id = 0; id < file->events.len; id++) {
		uint32_t *leader = &profile->events.data[file->events.data[id]].leader;
		*leader = *leader == NO_ID ? event_of(file, file->leaders.data[id]) : *leader;
		if (file->schemas.data[id] == NO_ID)
			continue;
		vec_for_each(field, &profile->schemas.data[file->schemas.data[id]].fields)
			field->event = event_of(file, field->event);
	}
}

static void on_object(void *context, const struct object_info *info)
{
	struct krec_file *file = context;
	vec_push(&file->objects, builder_add_object(file->builder, info));
}

static void on_note(void *context, const struct record_note *note)
{
	struct builder *builder = builder_of(context);
	builder_add_note(builder, note->topic, object_of(context, note->object), note->cause,
			 note->remedy);
}

static void on_count(void *context, enum counter counter, uint64_t time_ns, uint64_t count)
{
	struct builder *builder = builder_of(context);
	builder_input(builder)->counters[counter] += count;
	if (count && (counter == COUNTER_LOST || counter == COUNTER_DROPPED))
		pairing_add_loss(&builder->pairing, time_ns);
}

static void on_process(void *context, const struct record_process *process)
{
	builder_add_process(builder_of(context), process);
}

static void on_exit_of(void *context, uint32_t process, uint64_t time_ns)
{
	builder_of(context)->programs.data[process].exit_ns = time_ns;
}

static void on_thread(void *context, const struct record_thread *thread)
{
	builder_add_thread(builder_of(context), thread);
}

static void on_life(void *context, const struct record_life *life)
{
	const struct krec_file *file = context;
	vec_push(&file->builder->profile->lives,
		 (struct profile_life){ file->first_thread + life->thread, life->start_ns,
					life->end_ns });
}

static void on_command_line(void *context, uint32_t process, const char *text)
{
	struct builder *builder = builder_of(context);
	builder->programs.data[process].command_line =
		strpool_add(&builder->profile->strings, text);
}

static void on_maps(void *context, const struct record_maps *maps)
{
	struct krec_file *file = context;
	const size_t count = builder_has_room(file->builder) ? maps->count : 0;
	mapping_sets_add(&file->maps, maps->mappings, count, &file->builder->budget);
}

static void on_symbol(void *context, uint32_t object, const struct symbol *symbol)
{
	struct image *image = image_of(context, object);
	struct symbol own = *symbol;
	/* Version 1 lets a constant run on over the strings that follow it, and does not say which
	 * are constants. */
	if (UNLIKELY(own.kind == SYMBOL_DATA) &&
	    ((struct krec_file *)context)->summary->version == 1 &&
	    object_kind_is_kernel(image_info(image)->kind))
		own.size = MIN(own.size, UINT64_C(1));
	if (builder_lacks_symbol(builder_of(context), object_of(context, object), &own))
		image_add_symbol(image, &own);
}

static void on_jit_symbol(void *context, uint32_t object, const struct jit_symbol *symbol)
{
	image_add_jit_symbol(image_of(context, object), symbol);
}

static void on_code(void *context, uint32_t object, uint64_t addr, const uint8_t *bytes,
		    size_t size)
{
	if (is_news(context, object, CHUNK_CODE, &addr, size))
		image_add_code(image_of(context, object), addr, bytes, size);
}

static void on_cfi(void *context, uint32_t object, enum cfi_kind kind, uint64_t elf_vaddr,
		   struct buffer *bytes)
{
	if (!is_news(context, object, CHUNK_CFI, &(uint64_t){ elf_vaddr }, bytes->len))
		return;
	struct cfi_section section = { elf_vaddr, *bytes };
	*bytes = (struct buffer){ 0 };
	image_add_cfi(image_of(context, object), kind, &section);
}

static void on_poke(void *context, uint32_t object, const struct text_poke *poke)
{
	if (!builder_inherited(builder_of(context), object_of(context, object)))
		image_add_poke(image_of(context, object), poke);
}

static void on_lines(void *context, uint32_t object, const struct record_lines *lines)
{
	uint64_t start = lines->start;
	if (is_news(context, object, CHUNK_LINES, &start, lines->size))
		image_add_lines(image_of(context, object), start, lines->size, lines->chain,
				lines->depth);
}

static void on_source(void *context, const char *path, uint32_t line, const char *text)
{
	catalog_add_source(builder_of(context)->catalog, path, line, text);
}

static void on_type(void *context, const struct kernel_type *type)
{
	const struct builder *builder = builder_of(context);
	type_table_add(catalog_types(builder->catalog, builder->input), type);
}

static void on_symbol_type(void *context, uint32_t object, const char *name, type_ref type)
{
	const struct builder *builder = builder_of(context);
	type_table_add_symbol(catalog_types(builder->catalog, builder->input),
			      object_of(context, object), name, type);
}

static void on_frame(void *context, const struct raw_frame *frame)
{
	struct krec_file *file = context;
	struct builder *builder = file->builder;
	struct raw_frame own = *frame;
	own.object = builder_has_room(builder) ? object_of(file, frame->object) : NO_ID;
	/* A JIT symbol that was lost may have taken the place of one that was not. */
	if (own.object != NO_ID && reader_may_lack(file->summary, CHUNK_JIT) &&
	    builder->profile->objects.data[own.object].kind == OBJECT_JIT)
		own.object = NO_ID;
	vec_push(&file->frames, builder_frame(builder, own));
}

static void on_stack(void *context, uint32_t parent, uint32_t frame)
{
	struct krec_file *file = context;
	const uint32_t own = frame != NO_ID ? file->frames.data[frame]
					    : builder_frame(file->builder,
							    (struct raw_frame){ .object = NO_ID });
	vec_push(&file->stacks, builder_call(file->builder, file->stacks.data[parent], own));
}

static uint64_t add_fields(struct krec_file *file, const struct record_sample *read)
{
	const uint32_t schema = read->event == NO_ID ? NO_ID : file->schemas.data[read->event];
	if (schema == NO_ID)
		return 0;
	const struct field_values *values = read->fields;
	const uint64_t stacks =
		values ? values->present & file->builder->profile->schemas.data[schema].stack_fields
		       : 0;
	if (values && (values->branches.len || stacks)) {
		field_values_borrow(&file->values, values);
		vec_for_each(branch, &file->values.branches)
			branch->stack = file->stacks.data[branch->stack];
		for (uint64_t left = stacks; left; left &= left - 1) {
			uint64_t *value = &file->values.values[__builtin_ctzll(left)];
			*value = file->stacks.data[*value];
		}
		values = &file->values;
	}
	return builder_add_fields(file->builder, schema, values);
}

static bool add_sample(struct krec_file *file, const struct record_sample *read, uint32_t stack)
{
	if (UNLIKELY(!file->has_tied_events))
		tie_events(file);
	if (UNLIKELY(read->event == NO_ID) && file->unknown_event == NO_ID)
		file->unknown_event = builder_add_event(
			file->builder, &(struct record_event){ .name = "unknown" });
	const struct record_sample sample = {
		.time_ns = read->time_ns,
		.period = read->period,
		.event =
			read->event == NO_ID ? file->unknown_event : file->events.data[read->event],
		.thread = shifted(read->thread, file->first_thread),
		.cpu = read->cpu,
		.stack = stack,
	};
	if (file->builder->schemas.len || file->builder->counted_ppm.len)
		builder_add_fielded_sample(file->builder, &sample, add_fields(file, read));
	else
		builder_add_sample(file->builder, &sample);
	return builder_has_room(file->builder);
}

static bool on_sample(void *context, const struct record_sample *sample)
{
	struct krec_file *file = context;
	return add_sample(file, sample, file->stacks.data[sample->stack]);
}

static bool find_region(void *context, uint64_t runtime_addr, struct unwind_region *ret)
{
	struct krec_file *file = context;
	const struct mapping *found = mapping_sets_find(&file->maps, file->set, runtime_addr);
	if (!found)
		return false;
	struct mapping mapping = *found;
	mapping.object = object_of(file, mapping.object);
	*ret = builder_region(file->builder, mapping, runtime_addr, file->time_ns);
	return true;
}

static bool has_cfi(const struct builder *builder, const struct raw_frame *frame)
{
	struct image *image = builder_object(builder, frame->object)->image;
	return image_has_cfi_at(image,
				image_offset_to_addr(image, frame->offset - frame->is_return));
}

/* Cuts a stack where it would rest on something lost, and on guesses in its place. */
static void allow_for_damage(const struct krec_file *file, struct unwind_result *result)
{
	const struct builder *builder = file->builder;
	if ((result->end == END_UNMAPPED || result->end == END_NO_STACK) &&
	    reader_may_lack(file->summary, CHUNK_OBJECTS))
		result->end = END_DAMAGED;
	const bool may_lack_rules = reader_may_lack(file->summary, CHUNK_CFI) ||
				    reader_may_lack(file->summary, CHUNK_CODE);
	for (size_t i = 0; i < result->count; i++) {
		struct raw_frame *frame = &result->frames[i];
		const enum object_kind kind = builder->profile->objects.data[frame->object].kind;
		if (kind == OBJECT_JIT && reader_may_lack(file->summary, CHUNK_JIT)) {
			frame->object = NO_ID;
		} else if (kind != OBJECT_JIT && may_lack_rules && !has_cfi(builder, frame)) {
			result->count = i + 1;
			result->end = END_DAMAGED;
		}
	}
}

static bool is_exact_leaf(const struct builder *builder, struct profile_stack stack)
{
	const uint32_t object =
		stack.depth == 1 ? built_frame(builder, stack.frame)->raw.object : NO_ID;
	return object != NO_ID &&
	       !object_kind_is_kernel(builder->profile->objects.data[object].kind);
}

static bool on_raw_sample(void *context, const struct record_raw_sample *raw)
{
	struct krec_file *file = context;
	struct builder *builder = file->builder;
	if (!file->unwinder) {
		file->unwinder = unwinder_create();
		file->unwound = xcalloc(STACK_MAX_DEPTH, sizeof(*file->unwound));
	}
	uint32_t inner = file->stacks.data[raw->sample.stack];
	const struct profile_stack kernel = builder->profile->stacks.data[inner];
	struct unwind_result result = {
		.frames = file->unwound,
		.max = (size_t)(STACK_MAX_DEPTH - kernel.depth),
		.end = kernel.depth == STACK_MAX_DEPTH ? END_DEPTH_LIMIT : END_DAMAGED,
	};
	/* With kernel frames lost, joining the two halves would hide the gap. */
	if (raw->maps != NO_ID && result.max && kernel.end != END_DAMAGED) {
		const struct unwind_space space = {
			.find = find_region,
			.context = file,
			.unknown_object = raw->unknown_object == NO_ID
						  ? builder_unknown_object(builder, false)
						  : object_of(file, raw->unknown_object),
		};
		file->set = raw->maps;
		file->time_ns = raw->sample.time_ns;
		unwind_stack(file->unwinder, &raw->user, &space, &result);
		budget_charge(&builder->budget, COST_UNWOUND_FRAME, result.count);
		budget_charge(&builder->budget, COST_ANALYSED_INSTRUCTION, result.decoded);
		if (UNLIKELY(file->summary->suspect_types))
			allow_for_damage(file, &result);
	}
	const size_t replaced = result.count && is_exact_leaf(builder, kernel);
	const uint32_t outer = builder_stack(builder, raw->sample.thread, result.end,
					     result.frames + replaced, result.count - replaced);
	return add_sample(file, &raw->sample, builder_join(builder, outer, inner));
}

static void report_damage(struct builder *builder, const struct reader_summary *summary)
{
	if (summary->damage_count) {
		AUTO_BUFFER struct buffer what = { 0 };
		buffer_put_text(&what, "damaged: ");
		const size_t shown = MIN(summary->damages.len, (size_t)DAMAGES_SHOWN);
		for (size_t i = 0; i < shown; i++)
			buffer_printf(&what, "%s; ", summary->damages.data[i].what);
		if (summary->damage_count > shown)
			buffer_printf(&what, "and %" PRIu64 " more; ",
				      summary->damage_count - shown);
		buffer_put_text(&what, "showing the rest");
		builder_add_damage(builder, buffer_text(&what), false,
				   "copy the file again; --verify lists the damage");
	}
	if (summary->cut) {
		AUTO_FREE char *what = xasprintf("cut short: %s", summary->cut);
		builder_add_damage(
			builder, what, true,
			"copy the file again, unless krec itself was killed or out of space");
	}
}

static void describe_input(struct builder *builder, const struct reader_summary *summary)
{
	struct profile_input *input = builder_input(builder);
	input->format_version = summary->version;
	input->finished = summary->finished;
	input->damaged_chunks = (uint32_t)MIN(summary->damage_count, UINT32_MAX);
	input->counters[COUNTER_SKIPPED] += summary->skipped.records;
	for (enum chunk_type type = 0; type < CHUNK_TYPE_COUNT; type++) {
		const struct profile_part part = {
			strpool_add(&builder->profile->strings, chunk_kind_of(type)->name),
			summary->totals[type].stored_bytes,
		};
		if (part.bytes && type != CHUNK_END)
			vec_push(&input->parts, part);
	}
	/* Nothing tells when the samples of a lost chunk were taken. */
	if (reader_may_lack(summary, CHUNK_SAMPLES) ||
	    reader_may_lack(summary, CHUNK_RAW_SAMPLES) || reader_may_lack(summary, CHUNK_COUNTS))
		builder->pairing.is_hopeless = true;
	report_damage(builder, summary);
}

struct error *krec_file_replay(struct builder *builder, struct reader *reader)
{
	const struct chunk_totals *totals = reader_summary(reader)->totals;
	const struct reader_visitor visitor = {
		.fact = on_fact,
		.event = on_event,
		.object = on_object,
		.note = on_note,
		.count = on_count,
		.process = on_process,
		.exit = on_exit_of,
		.thread = on_thread,
		.maps = totals[CHUNK_RAW_SAMPLES].records ? on_maps : NULL,
		.symbol = on_symbol,
		.jit_symbol = on_jit_symbol,
		.code = on_code,
		.cfi = on_cfi,
		.poke = on_poke,
		.lines = on_lines,
		.source = on_source,
		.frame = on_frame,
		.stack = on_stack,
		.sample = on_sample,
		.raw_sample = on_raw_sample,
		.life = on_life,
		.command_line = on_command_line,
		.type = on_type,
		.symbol_type = on_symbol_type,
		.skips_code = builder->options->no_code,
	};
	struct profile *profile = builder->profile;
	struct krec_file file = {
		.builder = builder,
		.summary = reader_summary(reader),
		.first_thread = (uint32_t)profile->threads.len,
		.unknown_event = NO_ID,
	};
	profile_reserve_samples(profile, profile->samples.len + totals[CHUNK_SAMPLES].records +
						 totals[CHUNK_RAW_SAMPLES].records);
	builder->flavour = totals[CHUNK_RAW_SAMPLES].records ? FLAVOUR_RAW : FLAVOUR_RESOLVED;
	vec_reserve(&file.stacks, STACK_END_COUNT + totals[CHUNK_STACKS].records);
	for (uint32_t root = 0; root < STACK_END_COUNT; root++)
		vec_push(&file.stacks, root);

	struct error *error =
		reader_read(reader, &visitor, &file, builder->options->catalog.progress);
	if (!file.has_tied_events)
		tie_events(&file);
	describe_input(builder, file.summary);
	vec_deinit(&file.schemas);
	vec_deinit(&file.leaders);
	vec_deinit(&file.values.branches);
	vec_deinit(&file.events);
	vec_deinit(&file.objects);
	vec_deinit(&file.frames);
	vec_deinit(&file.stacks);
	mapping_sets_deinit(&file.maps);
	if (file.unwinder)
		unwinder_destroy(file.unwinder);
	free(file.unwound);
	return error;
}
