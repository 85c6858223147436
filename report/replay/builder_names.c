/* The naming phase: gives each distinct frame its function, and again only for new symbols. */
#include "report/model/field.h"
#include "report/replay/builder.h"
#include "report/symbols/demangle.h"

#include <inttypes.h>

static str_id function_name(struct builder *builder, const struct profile_object *object,
			    const struct image_function *function)
{
	struct buffer *text = &builder->text;
	text->len = 0;
	if (*function->name && builder->options->no_demangle) {
		buffer_put_text(text, function->name);
	} else if (*function->name) {
		budget_charge(&builder->budget, COST_STEP, demangle_put(text, function->name));
	} else {
		buffer_put_text(text, profile_text(builder->profile, object->name));
		if (function->start || !object_traits[object->kind].is_unknown)
			buffer_printf(text, "+0x%" PRIx64, function->start - object->runtime_addr);
	}
	budget_charge(&builder->budget, COST_TEXT_BYTE, text->len);
	return strpool_add(&builder->profile->strings, buffer_text(text));
}

static uint32_t intern_function(struct builder *builder, uint32_t object,
				const struct image_function *function)
{
	struct profile *profile = builder->profile;
	uint64_t key = hashmap_key(function->start, hashmap_pair(function->jit_symbol, object));
	for (uint32_t index; (index = hashmap_get(&builder->known->function_by_hash, key)) != NO_ID;
	     key += HASHMAP_NEXT_KEY) {
		const struct profile_function *known = &profile->functions.data[index];
		if (known->object == object && known->start == function->start &&
		    known->size == function->size && known->jit_symbol == function->jit_symbol &&
		    (known->raw_name || !*function->name))
			return index;
	}
	const struct profile_object *owner = &profile->objects.data[object];
	struct profile_function fresh = {
		.object = object,
		.name = function_name(builder, owner, function),
		.raw_name = strpool_add(&profile->strings, function->name),
		.start = function->start,
		.size = function->size,
		.jit_symbol = function->jit_symbol,
	};
	builder_find_definition(builder, &fresh);
	const uint32_t index = profile_add_function(profile, fresh);
	/* The two unknown objects have one name, but a row is either kernel or user code. */
	const struct profile_function *row =
		&profile->functions.data[profile->functions.data[index].row];
	if (object_kind_is_kernel(profile->objects.data[row->object].kind) !=
	    object_kind_is_kernel(owner->kind))
		profile->functions.data[index].row = index;
	hashmap_put(&builder->known->function_by_hash, key, index);
	return index;
}

static uint32_t find_function(struct builder *builder, struct raw_frame frame, uint64_t addr,
			      uint64_t time_ns)
{
	const enum object_kind kind = builder->profile->objects.data[frame.object].kind;
	struct image_function function;
	if (object_traits[kind].is_unknown ||
	    !image_find_function(builder_object(builder, frame.object)->image,
				 addr - frame.is_return, time_ns, &function))
		function = (struct image_function){
			/* Addresses in no mapping mean nothing, so they share one row. */
			.start = kind == OBJECT_UNKNOWN_USER ? 0 : addr,
			.name = "",
			.jit_symbol = NO_ID,
		};
	return intern_function(builder, frame.object, &function);
}

static bool is_root_name(const char *name)
{
	static const char *const roots[] = {
		"_start",
		"__libc_start_main",
		"__libc_start_call_main",
		"main",
		"_dl_start_user",
		"libc_start_main_stage2",
		"start_thread",
		"thread_start",
		"clone",
		"__clone",
		"clone3",
		"__clone3",
		"__GI___clone",
		"__GI___clone3",
		"__start_context",
		"runtime.goexit",
		"runtime.mstart",
		"runtime.rt0_go",
	};
	for (size_t i = 0; *name && i < ARRAY_SIZE(roots); i++) {
		if (name[0] != roots[i][0] || name[1] != roots[i][1])
			continue;
		const size_t len = strlen(roots[i]);
		if (strncmp(name, roots[i], len) == 0 &&
		    (!name[len] || strcmp(name + len, ".abi0") == 0))
			return true;
	}
	return false;
}

/* A call can be its segment's last instruction. */
static uint64_t addr_of(const struct image *image, struct raw_frame frame)
{
	return image_offset_to_addr(image, frame.offset - frame.is_return) + frame.is_return;
}

bool builder_is_thread_root(struct builder *builder, uint32_t frame)
{
	uint8_t *verdict = &builder->known->roots.data[frame];
	if (UNLIKELY(*verdict == ROOT_UNJUDGED)) {
		const struct raw_frame raw = built_frame(builder, frame)->raw;
		struct image *image = builder_object(builder, raw.object)->image;
		struct image_function function;
		const bool is_root =
			!object_traits[image_info(image)->kind].is_unknown &&
			image_find_named_function(image, addr_of(image, raw) - raw.is_return,
						  UINT64_MAX, &function) &&
			is_root_name(function.name);
		*verdict = is_root ? ROOT_YES : ROOT_NO;
	}
	return *verdict == ROOT_YES;
}

static void name_frame(struct builder *builder, uint32_t frame)
{
	struct built_frame *built = built_frame(builder, frame);
	const struct raw_frame raw = built->raw;
	if (builder->profile->frames.data[frame].is_inlined)
		return;
	struct image *image = builder_object(builder, raw.object)->image;
	const uint64_t addr = addr_of(image, raw);
	builder->profile->frames.data[frame].addr = addr;
	builder->profile->frames.data[frame].function =
		find_function(builder, raw, addr, UINT64_MAX);
	const enum object_kind kind = builder->profile->objects.data[raw.object].kind;
	if (object_traits[kind].is_runtime)
		builder_add_runtime_line(builder, frame);
	if (kind != OBJECT_JIT)
		return;
	built->depends_on_time = image_depends_on_time(image, addr - raw.is_return);
	builder->has_stand_ins |= built->depends_on_time;
	budget_charge(&builder->budget, COST_JIT_TENANT,
		      image_jit_tenure(image, addr - raw.is_return, 0).tenants);
}

static uint32_t frame_at_time(struct builder *builder, uint32_t stand_in, uint64_t time_ns)
{
	const struct built_frame built = *built_frame(builder, stand_in);
	if (!built.depends_on_time)
		return stand_in;
	const struct profile_frame frame = builder->profile->frames.data[stand_in];
	const uint32_t function = find_function(builder, built.raw, frame.addr, time_ns);
	if (function == frame.function)
		return stand_in;
	const uint32_t fresh = (uint32_t)builder->profile->frames.len;
	const uint32_t index = hashmap_intern(&builder->frame_by_stand_in_and_function,
					      hashmap_pair(stand_in, function), fresh);
	if (index == fresh) {
		builder_push_frame(builder, built);
		built_frame(builder, index)->is_copy = true;
		builder->profile->frames.data[index].addr = frame.addr;
		builder->profile->frames.data[index].function = function;
	}
	return index;
}

/* What a stand-in is until a time. Samples come in time order. */
struct settled {
	uint64_t until_ns;
	uint32_t frame;
};

static uint32_t settle(struct builder *builder, struct settled *all, uint32_t frame,
		       uint64_t time_ns)
{
	const struct built_frame *built = built_frame(builder, frame);
	if (!built->depends_on_time)
		return frame;
	const uint32_t stand_in = built->is_copy ? builder_frame(builder, built->raw) : frame;
	struct settled *known = &all[stand_in - builder->first_frame];
	if (time_ns < known->until_ns)
		return known->frame;
	const struct raw_frame raw = built_frame(builder, stand_in)->raw;
	const struct jit_tenure tenure = image_jit_tenure(
		builder_object(builder, raw.object)->image,
		builder->profile->frames.data[stand_in].addr - raw.is_return, time_ns);
	budget_charge(&builder->budget, COST_STEP, tenure.tenants);
	*known = (struct settled){ tenure.until_ns, frame_at_time(builder, stand_in, time_ns) };
	return known->frame;
}

static uint32_t settle_stack(struct builder *builder, const bool *unsettled,
			     struct settled *settled, uint32_t stack, uint64_t time_ns)
{
	const struct profile *profile = builder->profile;
	builder->path.len = 0;
	for (; unsettled[stack]; stack = profile->stacks.data[stack].parent)
		vec_push(&builder->path, profile->stacks.data[stack].frame);
	budget_charge(&builder->budget, COST_JIT_LEVEL, builder->path.len);
	for (size_t level = builder->path.len; level-- && builder_has_room(builder);)
		stack = builder_intern_stack(
			builder, stack,
			settle(builder, settled, builder->path.data[level], time_ns));
	return stack;
}

/* Gives each of those samples the JIT functions of its own time. */
static void settle_jit_frames(struct builder *builder, size_t first_sample, size_t end_sample)
{
	struct profile *profile = builder->profile;
	AUTO_FREE bool *unsettled = xcalloc(profile->stacks.len, sizeof(bool));
	for (size_t i = builder->first_stack; i < profile->stacks.len; i++)
		unsettled[i] = unsettled[profile->stacks.data[i].parent] ||
			       built_frame(builder, profile->stacks.data[i].frame)->depends_on_time;
	AUTO_FREE struct settled *settled =
		xcalloc(builder->known->frames.len - builder->first_frame, sizeof(*settled));
	struct profile_samples *samples = &profile->samples;
	for (size_t i = first_sample; i < end_sample && builder_has_room(builder); i++) {
		const uint64_t time_ns = samples->time_ns[i];
		samples->stack[i] =
			settle_stack(builder, unsettled, settled, samples->stack[i], time_ns);
		const struct field_cell cell = field_cell_at(profile, i, 0);
		for (uint64_t left = field_cell_stacks(cell); left; left &= left - 1) {
			uint64_t *stack =
				&profile->field_words.data[profile_place_row(samples->fields[i]) +
							   1 + (size_t)__builtin_ctzll(left)];
			const uint32_t own = settle_stack(builder, unsettled, settled,
							  (uint32_t)*stack, time_ns);
			*stack = builder_has_room(builder) ? own : *stack;
		}
		const struct branch_list list = field_branches(profile, i);
		for (size_t n = 0; n < list.len; n++) {
			uint32_t *stack =
				&profile->branches.data[list.data + n - profile->branches.data]
					 .stack;
			const uint32_t own =
				settle_stack(builder, unsettled, settled, *stack, time_ns);
			*stack = builder_has_room(builder) ? own : *stack;
		}
	}
}

/* One file of a binary can have names that another lacks, and their order must not matter. */
static void name_earlier_inputs(struct builder *builder)
{
	const struct profile *profile = builder->profile;
	for (uint32_t frame = 0; frame < builder->first_frame; frame++) {
		const struct raw_frame raw = built_frame(builder, frame)->raw;
		const struct built_object *object = builder_object(builder, raw.object);
		struct image_function function;
		if (object->has_new_symbols && builder_inherited(builder, raw.object) &&
		    !profile_frame_function(profile, frame)->raw_name &&
		    image_find_function(object->image,
					profile->frames.data[frame].addr - raw.is_return,
					UINT64_MAX, &function) &&
		    *function.name)
			name_frame(builder, frame);
	}
}

/* For the frames of earlier commits. Returns whether that concerns any stand-in. */
static bool apply_new_symbols(struct builder *builder)
{
	bool concerns_earlier_inputs = false;
	vec_for_each(object, &builder->known->objects) {
		const size_t count = image_symbol_count(object->image);
		object->has_new_symbols = count != object->symbol_count;
		object->symbol_count = count;
		concerns_earlier_inputs |=
			object->has_new_symbols && object->input == builder->input &&
			builder_inherited(builder,
					  (uint32_t)(object - builder->known->objects.data));
	}
	if (concerns_earlier_inputs)
		name_earlier_inputs(builder);
	bool has_stand_in = false;
	for (uint32_t frame = builder->first_frame;
	     frame < builder->first_unnamed_frame && builder_has_room(builder); frame++) {
		const struct built_frame *built = built_frame(builder, frame);
		if (built->is_copy || !builder_object(builder, built->raw.object)->has_new_symbols)
			continue;
		name_frame(builder, frame);
		has_stand_in |= built->depends_on_time;
	}
	return has_stand_in;
}

void builder_name_frames(struct builder *builder, size_t first_sample)
{
	struct profile *profile = builder->profile;
	const bool unsettles_earlier = apply_new_symbols(builder);
	for (uint32_t frame = builder->first_unnamed_frame; frame < profile->frames.len; frame++) {
		/* The input is refused then, but its profile must still be whole. */
		if (UNLIKELY(!builder_has_room(builder)))
			built_frame(builder, frame)->raw =
				(struct raw_frame){ .object = builder_unknown_object(builder,
										     false) };
		name_frame(builder, frame);
	}
	if (unsettles_earlier)
		settle_jit_frames(builder, builder_input(builder)->first_sample, first_sample);
	if (builder->has_stand_ins)
		settle_jit_frames(builder, first_sample, profile->samples.len);
	builder->first_unnamed_frame = (uint32_t)profile->frames.len;
}
