/* An input's frames and stacks. Each distinct frame is named once. */
#include "report/replay/builder.h"

#include "report/symbols/demangle.h"

#include <inttypes.h>

#define HASHED_KEY (UINT64_C(1) << 63)

static uint64_t first_key(uint64_t addr, uint32_t object, uint32_t extra)
{
	return hashmap_key(addr, hashmap_pair(extra, object));
}

static struct built_frame *built_frame(const struct builder *builder, uint32_t frame)
{
	return &builder->frames.data[frame - builder->first_frame];
}

static str_id function_name(struct builder *builder, const struct profile_object *object,
			    const struct image_function *function)
{
	struct buffer *text = &builder->text;
	text->len = 0;
	if (*function->name && builder->options->no_demangle) {
		buffer_put_text(text, function->name);
	} else if (*function->name) {
		builder->spent += demangle_put(text, function->name);
	} else {
		buffer_put_text(text, profile_text(builder->profile, object->name));
		if (function->start || object->kind > OBJECT_UNKNOWN_KERNEL)
			buffer_printf(text, "+0x%" PRIx64, function->start - object->runtime_addr);
	}
	builder->spent += text->len;
	return strpool_add(&builder->profile->strings, buffer_text(text));
}

static uint32_t intern_function(struct builder *builder, uint32_t object,
				const struct image_function *function)
{
	struct profile *profile = builder->profile;
	uint64_t key = first_key(function->start, object, function->jit_symbol);
	for (uint32_t index; (index = hashmap_get(&builder->function_by_hash, key)) != NO_ID;
	     key += HASHMAP_NEXT_KEY) {
		const struct profile_function *known = &profile->functions.data[index];
		if (known->object == object && known->start == function->start &&
		    known->size == function->size && known->jit_symbol == function->jit_symbol)
			return index;
	}
	const struct profile_object *owner = &profile->objects.data[object];
	const struct profile_function fresh = {
		.object = object,
		.name = function_name(builder, owner, function),
		.raw_name = strpool_add(&profile->strings, function->name),
		.start = function->start,
		.size = function->size,
		.jit_symbol = function->jit_symbol,
	};
	const uint32_t index = profile_add_function(profile, fresh);
	/* The two unknown objects have one name, but a row is either kernel or user code. */
	const struct profile_function *row =
		&profile->functions.data[profile->functions.data[index].row];
	if (object_kind_is_kernel(profile->objects.data[row->object].kind) !=
	    object_kind_is_kernel(owner->kind))
		profile->functions.data[index].row = index;
	hashmap_put(&builder->function_by_hash, key, index);
	return index;
}

static uint32_t find_function(struct builder *builder, struct raw_frame frame, uint64_t addr,
			      uint64_t time_ns)
{
	const enum object_kind kind = builder->profile->objects.data[frame.object].kind;
	struct image_function function;
	if (kind <= OBJECT_UNKNOWN_KERNEL ||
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

static uint32_t add_frame(struct builder *builder, struct built_frame built, uint64_t addr,
			  uint32_t function)
{
	const str_id name = builder->profile->functions.data[function].raw_name;
	vec_push(&builder->frame_is_root, is_root_name(profile_text(builder->profile, name)));
	vec_push(&builder->frames, built);
	vec_push(&builder->profile->frames, (struct profile_frame){
						    .addr = addr,
						    .function = function,
						    .is_return = built.raw.is_return,
					    });
	return (uint32_t)builder->profile->frames.len - 1;
}

static uint32_t name_frame(struct builder *builder, struct raw_frame frame)
{
	struct profile *profile = builder->profile;
	struct image *image = builder_object(builder, frame.object)->image;
	/* A call can be its segment's last instruction. */
	const uint64_t addr =
		image_offset_to_addr(image, frame.offset - frame.is_return) + frame.is_return;
	const uint32_t function = find_function(builder, frame, addr, UINT64_MAX);
	const struct built_frame built = {
		.raw = frame,
		.depends_on_time = profile->objects.data[frame.object].kind == OBJECT_JIT &&
				   image_depends_on_time(image, addr - frame.is_return),
	};
	builder->has_stand_ins |= built.depends_on_time;
	if (profile->objects.data[frame.object].kind == OBJECT_JIT)
		builder->spent += 4 * image_jit_tenure(image, addr - frame.is_return, 0).tenants;
	return add_frame(builder, built, addr, function);
}

uint32_t builder_frame(struct builder *builder, struct raw_frame frame)
{
	if (UNLIKELY(frame.object == NO_ID))
		frame = (struct raw_frame){ .object = builder_unknown_object(builder, false) };
	/* Nearly every frame fits in a key, which spares the cache miss of comparing it. */
	const uint64_t low = frame.offset + (UINT64_C(1) << 39);
	const bool fits = !(low >> 40) && !(frame.object >> 22);
	uint64_t key = fits ? (uint64_t)frame.object << 41 | low << 1 | frame.is_return
			    : first_key(frame.offset, frame.object, frame.is_return) | HASHED_KEY;
	for (;; key = (key + HASHMAP_NEXT_KEY) | HASHED_KEY) {
		const uint32_t fresh = (uint32_t)builder->profile->frames.len;
		const uint32_t index = hashmap_intern(&builder->frame_by_hash, key, fresh);
		if (index == fresh)
			return name_frame(builder, frame);
		if (fits || raw_frame_equal(&built_frame(builder, index)->raw, &frame))
			return index;
	}
}

uint32_t builder_call(struct builder *builder, uint32_t parent, uint32_t frame)
{
	struct profile *profile = builder->profile;
	const struct profile_stack above = profile->stacks.data[parent];
	if (UNLIKELY(above.depth >= STACK_MAX_DEPTH))
		return parent;
	/* A frame-pointer chain does not say if it is whole. main's caller often has no name. */
	if (above.end == END_FRAME_POINTER && above.depth <= 1 &&
	    builder->frame_is_root.data[frame - builder->first_frame])
		parent = above.depth ? profile_intern_stack(profile, END_COMPLETE, above.frame)
				     : END_COMPLETE;
	return profile_intern_stack(profile, parent, frame);
}

uint32_t builder_stack(struct builder *builder, uint32_t thread, enum stack_end end,
		       const struct raw_frame *frames, size_t count)
{
	struct recent_stack *recent = &builder->recent[thread % RECENT_STACKS];
	const size_t reach = recent->end == end ? MIN(recent->levels.len, count) : 0;
	size_t depth = 0;
	while (depth < reach &&
	       raw_frame_equal(&recent->levels.data[depth].frame, &frames[count - 1 - depth]))
		depth++;
	uint32_t stack = depth ? recent->levels.data[depth - 1].stack : end;
	if (depth == count)
		return stack;
	vec_reserve(&recent->levels, count);
	for (; depth < count; depth++) {
		const struct raw_frame frame = frames[count - 1 - depth];
		stack = builder_call(builder, stack, builder_frame(builder, frame));
		recent->levels.data[depth] = (struct recent_level){ frame, stack };
	}
	recent->end = end;
	recent->levels.len = count;
	return stack;
}

/* Fills builder->path with the stack's frames, leaf first. */
static void list_frames(struct builder *builder, uint32_t stack)
{
	const struct profile_stack *stacks = builder->profile->stacks.data;
	builder->spent += stacks[stack].depth;
	builder->path.len = 0;
	for (; !profile_stack_is_root(stack); stack = stacks[stack].parent)
		vec_push(&builder->path, stacks[stack].frame);
}

uint32_t builder_join(struct builder *builder, uint32_t outer, uint32_t inner)
{
	list_frames(builder, inner);
	for (size_t i = builder->path.len; i--;)
		outer = builder_call(builder, outer, builder->path.data[i]);
	return outer;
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
	return index == fresh ? add_frame(builder, built, frame.addr, function) : index;
}

/* What a stand-in is until a time. Samples come in time order. */
struct settled {
	uint64_t until_ns;
	uint32_t frame;
};

static uint32_t settle(struct builder *builder, struct settled *all, uint32_t stand_in,
		       uint64_t time_ns)
{
	struct settled *known = &all[stand_in - builder->first_frame];
	if (time_ns < known->until_ns)
		return known->frame;
	const struct raw_frame raw = built_frame(builder, stand_in)->raw;
	const struct jit_tenure tenure = image_jit_tenure(
		builder_object(builder, raw.object)->image,
		builder->profile->frames.data[stand_in].addr - raw.is_return, time_ns);
	builder->spent += tenure.tenants;
	*known = (struct settled){ tenure.until_ns, frame_at_time(builder, stand_in, time_ns) };
	return known->frame;
}

void builder_settle_jit_frames(struct builder *builder)
{
	struct profile *profile = builder->profile;
	AUTO_FREE bool *unsettled = xcalloc(profile->stacks.len, sizeof(bool));
	for (size_t i = builder->first_stack; i < profile->stacks.len; i++)
		unsettled[i] = unsettled[profile->stacks.data[i].parent] ||
			       built_frame(builder, profile->stacks.data[i].frame)->depends_on_time;
	AUTO_FREE struct settled *settled = xcalloc(builder->frames.len, sizeof(*settled));
	struct profile_samples *samples = &profile->samples;
	for (size_t i = builder_input(builder)->first_sample;
	     i < samples->len && builder_has_room(builder); i++) {
		uint32_t stack = samples->stack[i];
		builder->path.len = 0;
		for (; unsettled[stack]; stack = profile->stacks.data[stack].parent)
			vec_push(&builder->path, profile->stacks.data[stack].frame);
		builder->spent += 4 * builder->path.len;
		for (size_t level = builder->path.len; level-- && builder_has_room(builder);)
			stack = profile_intern_stack(profile, stack,
						     settle(builder, settled,
							    builder->path.data[level],
							    samples->time_ns[i]));
		samples->stack[i] = stack;
	}
}
