/* Adds one input to a profile, whatever its format: names its frames and interns its stacks. */
#pragma once

#include "format/layout.h"
#include "format/records.h"
#include "libcommon/unwind/unwind.h"
#include "report/replay/replay.h"

enum {
	RECENT_STACKS = 16
};

struct built_object {
	struct image *image;
	struct unwind_table *table;
	bool table_known;
};

struct built_frame {
	struct raw_frame raw;
	bool depends_on_time; /* it stands in for its JIT function until builder_finish() */
};

/* The last stack of some threads, root first. The next one usually starts the same. */
struct recent_stack {
	enum stack_end end;
	VEC(struct recent_level {
		struct raw_frame frame;
		uint32_t stack;
	}) levels;
};

struct builder {
	struct profile *profile;
	struct catalog *catalog;
	const struct replay_options *options;
	uint32_t input;
	uint64_t allowance;
	uint64_t spent; /* beyond what the frames, stacks and samples weigh */
	/* The input's own start here. */
	uint32_t first_process;
	uint32_t first_thread;
	uint32_t first_object;
	uint32_t first_frame;
	uint32_t first_stack;

	VEC(struct built_object) objects;
	VEC(struct built_frame) frames;
	VEC(bool) frame_is_root; /* a thread starts in its function */
	struct hashmap frame_by_hash;
	struct hashmap function_by_hash;
	struct hashmap frame_by_stand_in_and_function;
	bool has_stand_ins;
	uint32_t unknown_objects[2]; /* user and kernel; NO_ID until needed */
	uint32_t unknown_thread;
	struct recent_stack recent[RECENT_STACKS];
	struct buffer text;
	u32_vec path;
};

/* Adds the input. The builder borrows the first three arguments. */
void builder_init(struct builder *builder, struct profile *profile, struct catalog *catalog,
		  const struct replay_options *options, const char *path, uint64_t file_size);
/* Sorts the samples, settles JIT names and the input's times, and frees the builder. */
MUST_USE struct error *builder_finish(struct builder *builder);
/* For builder_finish(). */
void builder_join_execs(struct builder *builder);

static inline struct profile_input *builder_input(const struct builder *builder)
{
	return &builder->profile->inputs.data[builder->input];
}

/* What the input counts against its allowance so far. */
static inline uint64_t builder_weight(const struct builder *builder)
{
	const struct profile *profile = builder->profile;
	return WEIGHT_STACK_NODE * (uint64_t)(profile->stacks.len - builder->first_stack) +
	       WEIGHT_FRAME * (uint64_t)builder->frames.len +
	       32 * (profile->samples.len - builder_input(builder)->first_sample) + builder->spent;
}

/* False once the input has grown out of proportion to its file: stop adding to it. */
static inline bool builder_has_room(const struct builder *builder)
{
	return builder_weight(builder) <= builder->allowance &&
	       builder->profile->stacks.len < NO_ID / 2;
}

/* These two keep the first few thousand. */
void builder_set_fact(struct builder *builder, const char *key, const char *value);
void builder_add_note(struct builder *builder, const char *topic, uint32_t object,
		      const char *cause, const char *remedy);
/* Says what is wrong with the file, and for a cut one how much time survives. Call it last. */
void builder_add_damage(struct builder *builder, const char *what, bool is_cut, const char *remedy);

/* Each returns an index in the profile. References may be NO_ID for something lost. */
uint32_t builder_add_event(struct builder *builder, const struct record_event *event);
uint32_t builder_add_process(struct builder *builder, const struct record_process *process);
uint32_t builder_add_thread(struct builder *builder, const struct record_thread *thread);
/* Give its image all symbols before the first frame in it. */
uint32_t builder_add_object(struct builder *builder, const struct object_info *info);
uint32_t builder_unknown_object(struct builder *builder, bool in_kernel);
uint32_t builder_frame(struct builder *builder, struct raw_frame frame);
/* `parent` itself if that is as deep as a stack can be. */
uint32_t builder_call(struct builder *builder, uint32_t parent, uint32_t frame);
/* Frames are leaf first. `thread` is only a hint for speed. */
uint32_t builder_stack(struct builder *builder, uint32_t thread, enum stack_end end,
		       const struct raw_frame *frames, size_t count);
/* The frames of `inner` called from `outer`, which says why the stack ends. */
uint32_t builder_join(struct builder *builder, uint32_t outer, uint32_t inner);
void builder_add_sample(struct builder *builder, const struct record_sample *sample);

static inline struct built_object *builder_object(const struct builder *builder, uint32_t object)
{
	return &builder->objects.data[object - builder->first_object];
}

/* What the unwinder needs to know at an address in a mapping of one of the input's objects. */
struct unwind_region builder_region(struct builder *builder, struct mapping mapping,
				    uint64_t runtime_addr, uint64_t time_ns);

/* For builder_finish(): gives each sample the JIT functions of its own time. */
void builder_settle_jit_frames(struct builder *builder);
